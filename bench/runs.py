"""Starts the timed processes: mlp_train itself, and the peers in waves.

The peers of a wave compile side by side. Only when all have finished are they timed, one at a time, so
nothing else is using the GPU or the cores.
"""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Result = dict[str, Any]


def time_ours(command: list[str], answer: Path, timeout: float) -> list[Result]:
    """Runs `mlp_train bench`, and returns one result for each engine, or one with the error."""
    try:
        done = subprocess.run(
            [*command, "--json", str(answer)], capture_output=True, text=True, timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [{"error": str(error)}]
    if done.returncode != 0:
        return [{"error": (done.stderr.splitlines() or [f"exit code {done.returncode}"])[-1]}]
    results = json.loads(answer.read_text())["results"]
    return [row | {"name": f"mlp_train {row['engine']}"} for row in results if row.get("us_per_step")]


@dataclass
class Trial:
    labels: Result  # the workload, name and precision
    arguments: list[str]  # of worker.py
    environment: dict[str, str]
    log: Path


class Worker:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        with trial.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "bench.worker", *trial.arguments],
                cwd=ROOT,
                env=os.environ | trial.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,  # so that stop() reaches its compilers too
            )

    def listen(self, deadline: float) -> Result | None:
        """Its result or its error; None if it is ready to be timed."""
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            return {"error": "it ran out of time; see --timeout"}
        line = self.process.stdout.readline()
        if not line:
            return {"error": f"it crashed; see {self.trial.log}"}
        return None if line == "ready\n" else json.loads(line)

    def start_timing(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), b"go\n")

    def stop(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def time_wave(trials: list[Trial], timeout: float) -> Iterator[Result]:
    with contextlib.ExitStack() as cleanup:
        workers = []
        for trial in trials:
            workers.append(Worker(trial))
            cleanup.callback(workers[-1].stop)
        deadline = time.monotonic() + timeout
        ready = []
        for worker in workers:
            if failure := worker.listen(deadline):
                worker.stop()
                yield worker.trial.labels | failure
            else:
                ready.append(worker)
        for worker in ready:
            worker.start_timing()
            result = worker.listen(time.monotonic() + timeout) or {}
            if "error" in result:
                worker.stop()
            yield worker.trial.labels | result
