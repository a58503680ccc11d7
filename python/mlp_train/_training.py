"""Runs a fit on a thread of its own, so that the caller's can show progress and hear Ctrl-C."""

from __future__ import annotations

import math
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait

from tqdm import tqdm

from ._library import Model, Settings, Table

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def train(x: Table, y: Table, settings: Settings, verbose: bool | None, prints_epochs: bool) -> Model:
    lines: deque[str] = deque()
    latest = ("preparing", 0.0, "")
    cancelled = False

    def hear(task: str, fraction: float, detail: str) -> bool:
        nonlocal latest
        latest = (task, fraction, detail)
        return cancelled

    def hear_epoch(epoch: int, loss: float, score: float) -> None:
        lines.append(f"Iteration {epoch}, loss = {loss:.8f}")
        if not math.isnan(score):
            lines.append(f"Validation score: {score:f}")

    def print_epochs() -> None:
        while lines:
            print(lines.popleft())

    settings.set_progress(hear)
    if prints_epochs:
        settings.set_epoch_callback(hear_epoch)
        verbose = False
    shown = _someone_is_watching() if verbose is None else verbose
    bar = tqdm(
        total=1, bar_format=_BAR, disable=not shown, delay=0 if verbose else 1, leave=False, miniters=0
    )
    pool = ThreadPoolExecutor(1)
    job = pool.submit(Model.train, x, y, settings)
    try:
        with bar:
            while not wait([job], timeout=0.1).done:
                print_epochs()
                task, fraction, detail = latest
                bar.set_description_str(task, refresh=False)
                bar.set_postfix_str(detail, refresh=False)
                bar.update(fraction - bar.n)
    finally:
        # The library stops between steps. If that takes long, the caller goes on without waiting for it.
        cancelled = True
        pool.shutdown(wait=bool(wait([job], timeout=0.7).done))
    print_epochs()
    return job.result()
