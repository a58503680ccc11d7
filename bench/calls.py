"""Times whole calls from Python, from host arrays to the answer, beside PyTorch and onnxruntime.

The rows are 30 normal float32 columns, whose class is the sign of x0 x1. The network is 30-256-2.
"""

from __future__ import annotations

import argparse
import copy
import math
import os
import statistics
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from mlp_train import MLPClassifier

SIZES = (150, 20_000, 2_000_000)
Predictor = Callable[[np.ndarray], np.ndarray]


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(rows).standard_normal((rows, 30), np.float32)
    return x, (x[:, 0] * x[:, 1] > 0).astype(np.int64)


def median_seconds(call: Callable[[], Any]) -> float:
    """After one call to warm up, of 3 to 100 calls that take about half a second."""
    call()
    repeats = min(max(int(0.5 / timeit.timeit(call, number=1)), 3), 100)
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats))


def pytorch(model: MLPClassifier, device: str) -> Predictor:
    """All in float32, and with the scaling folded into the first layer, which spares it a pass."""
    model = copy.deepcopy(model)  # once coefs_ has been read, each call looks for changes to it
    (w1, w2), (b1, b2) = (
        [torch.tensor(each, dtype=torch.float32, device=device) for each in part]
        for part in (model.coefs_, model.intercepts_)
    )

    w2, b2 = (torch.nn.functional.pad(each, (1, 0)) for each in (w2, b2))  # the first class's logit is 0

    @torch.inference_mode()
    def predict(x: np.ndarray) -> np.ndarray:
        hidden = torch.addmm(b1, torch.from_numpy(x).to(device), w1).relu_()
        return torch.addmm(b2, hidden, w2).softmax(1).cpu().numpy()

    return predict


def onnx_runtime(model: MLPClassifier) -> Predictor:
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return lambda x: session.run(None, {"X": x})[-1]


def time_predictions(device: str) -> None:
    model = MLPClassifier(solver="adamw", max_iter=8, device=device, verbose=False).fit(*table(20_000))
    peers = {"PyTorch": pytorch(model, "cuda" if device == "gpu" else "cpu")}
    if device == "cpu":
        peers["onnxruntime"] = onnx_runtime(model)
    for rows in SIZES:
        x, _ = table(rows)
        ours = median_seconds(partial(model.predict_proba, x))
        line = f"predict_proba, {device}, {rows:9,} rows: {ours * 1e3:8.3f} ms"
        for name, peer in peers.items():
            np.testing.assert_allclose(peer(x[:100]), model.predict_proba(x[:100]), atol=1e-4)
            theirs = median_seconds(partial(peer, x))
            line += f"; {name} {theirs * 1e3:.3f} ms, ratio {ours / theirs:.2f}"
        print(line, flush=True)


def time_gpu_fits() -> None:
    for rows in SIZES:
        x, y = table(rows)
        plain = MLPClassifier(solver="adamw", max_iter=8, batch_size=128, device="gpu", verbose=False)
        whole = median_seconds(partial(plain.fit, x, y))
        steps = plain.report_["us_per_step"] * 1e-6 * 8 * math.ceil(rows / 128)
        default = median_seconds(partial(MLPClassifier(device="gpu", verbose=False).fit, x, y))
        print(
            f"fit, gpu, {rows:9,} rows: 8 epochs {whole:.4f} s, {whole / steps:.2f} times their steps; "
            f"default {default:.3f} s",
            flush=True,
        )


def time_cpu_fits() -> None:
    for recipe, rows in (("auto", 20_000), ("best", 5_000)):
        x, y = table(rows)
        for threads in sorted({1, os.cpu_count() or 1}):
            model = MLPClassifier(recipe=recipe, device="cpu", n_jobs=threads, verbose=False)
            wall, cpu = time.perf_counter(), time.process_time()
            model.fit(x, y)
            print(
                f"fit, recipe {recipe}, {rows:,} rows, {threads} threads: "
                f"{time.perf_counter() - wall:.2f} s, for {time.process_time() - cpu:.2f} CPU seconds",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    present = ["gpu", "cpu"] if torch.cuda.is_available() else ["cpu"]
    parser.add_argument("--devices", nargs="+", choices=["gpu", "cpu"], default=present)
    devices = parser.parse_args().devices
    warnings.filterwarnings("ignore", message=".*(far outside the training range|better than the base rate)")
    if "gpu" in devices:
        time_predictions("gpu")
        time_gpu_fits()
    if "cpu" in devices:
        time_cpu_fits()  # before the peers start threads that spin
        time_predictions("cpu")


if __name__ == "__main__":
    main()
