"""The workloads, each as mlp_train's flags and as the same problem for the peers."""

import itertools
import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pytorch_baseline as capstone

from .problem import Problem

FULL_FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
EPOCHS = 30
TABLE_ROWS = 16384


def synthetic_table(features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns, labelled by a random linear rule."""
    rng = np.random.default_rng(capstone.SEED)
    x = rng.standard_normal((TABLE_ROWS, features), np.float32)
    return x, (x @ rng.standard_normal((features, classes))).argmax(1)


@dataclass(frozen=True)
class Workload:
    title: str
    data: str = "bundled"  # or "full", which brings train's default recipe, or "table"
    widths: tuple[int, ...] = capstone.WIDTHS
    batch: int = capstone.BATCH
    rate: float = capstone.LEARNING_RATE
    decay: float = 0
    models: int = 1
    threads: int = 0  # on the CPU if not 0
    reduced: bool = False  # whether it is also timed below float32

    def flags(self, folder: Path) -> list[str]:
        """For `mlp_train bench` or `train`. A table is written into `folder`."""
        if self.data == "full":
            return ["--data", str(FULL_FASHION_MNIST)]
        flags = ["--recipe", "capstone", "--hidden", "-".join(map(str, self.widths[1:-1]))]
        if self.data == "table":
            x, labels = synthetic_table(self.widths[0], self.widths[-1])
            np.savez(folder / "table.npz", x_train=x, y_train=labels)
            flags += ["--data", str(folder / "table.npz"), "--scale", "none"]
        return [
            *flags,
            "--batch",
            str(self.batch),
            "--lr",
            repr(self.rate),
            "--weight-decay",
            repr(self.decay),
        ]

    def problem(self) -> Problem:
        if self.data == "table":
            x, labels = synthetic_table(self.widths[0], self.widths[-1])
        else:
            x, labels = capstone.read_split(
                FULL_FASHION_MNIST if self.data == "full" else capstone.BUNDLED_DATA, "train"
            )
        rates = np.full((EPOCHS, math.ceil(len(x) / self.batch)), self.rate)
        if self.data == "full":
            rng = np.random.default_rng(capstone.SEED)
            orders = [rng.permutation(len(x)) for _ in range(EPOCHS)]
            rates *= (1 + np.cos(np.pi * np.arange(rates.size) / rates.size)).reshape(rates.shape) / 2
        else:
            orders = [np.array(capstone.fixed_shuffle(len(x), capstone.SEED))]
        parameters = []
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(self.widths)):
            seeds = range(capstone.SEED, capstone.SEED + self.models)
            parameters.append(
                np.stack([capstone.initial_weights(layer, inputs, outputs, seed) for seed in seeds])
            )
            parameters.append(np.zeros((self.models, outputs), np.float32))
        return Problem(
            x,
            labels,
            parameters,
            np.stack(orders),
            rates.astype(np.float32),
            capstone.MOMENTUM,
            self.batch,
            self.decay,
        )


WORKLOADS = {
    "capstone": Workload("The capstone: 784-256-10, batch 128", reduced=True),
    "fashion": Workload("Default training on all of Fashion-MNIST", data="full", rate=0.05, decay=1e-4),
    "wide": Workload("784-512-256-10, batch 256", widths=(784, 512, 256, 10), batch=256),
    "table": Workload("54-128-7, batch 64", data="table", widths=(54, 128, 7), batch=64, rate=0.01),
    "sweep-64": Workload("64 capstones at once, per model", models=64, reduced=True),
    "sweep-640": Workload("640 capstones at once, per model", models=640),
    "cpu": Workload("The capstone on two CPU threads", threads=2),
}
