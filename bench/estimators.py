"""Times the Python package beside scikit-learn's MLPClassifier, with the same network, batch and epochs."""

from __future__ import annotations

import time
import timeit
import warnings
from typing import Any

import numpy as np
from mlp_train import MLPClassifier
from sklearn import datasets, neural_network

SETTINGS = {
    "hidden_layer_sizes": (100,),
    "batch_size": 200,
    "max_iter": 30,
    "solver": "adam",
    "learning_rate_init": 0.001,
}


def show(name: str, model: Any, x: np.ndarray, y: np.ndarray) -> None:
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        model.fit(x, y)
        seconds.append(time.perf_counter() - start)
    row = x[:1]
    one_row = min(timeit.repeat(lambda: model.predict(row), number=200, repeat=5)) / 200
    print(
        f"{name:24} first fit {seconds[0]:.3f} s, later {np.median(seconds[1:]):.3f} s; "
        f"one row {one_row * 1e6:.0f} us; training accuracy {model.score(x, y):.3f}"
    )


def main() -> None:
    warnings.filterwarnings("ignore", message="Stochastic Optimizer")
    x, y = datasets.make_classification(20_000, 30, n_informative=15, random_state=0)
    x = x.astype(np.float32)
    show("scikit-learn", neural_network.MLPClassifier(**SETTINGS, n_iter_no_change=1000), x, y)
    ours = MLPClassifier(verbose=False).set_params(**SETTINGS)
    show("mlp_train, CPU", ours.set_params(device="cpu"), x, y)
    try:
        show("mlp_train, GPU", ours.set_params(device="gpu"), x, y)
    except RuntimeError as error:
        print(error)


if __name__ == "__main__":
    main()
