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


@dataclass(frozen=True)
class Workload:
    title: str
    data: str = "bundled"  # or "full", which brings train's default recipe, or "table"
    widths: tuple[int, ...] = capstone.WIDTHS
    batch: int = capstone.BATCH
    rows: int = 16384  # of a table
    regresses: bool = False  # on a table, by mean squared error
    tanh: bool = False
    adamw: bool = False
    dropout: float = 0  # which the peers are spared
    reshuffles: bool = False  # for each epoch, while the rate follows a cosine
    rate: float = capstone.LEARNING_RATE
    decay: float = 0
    models: int = 1
    threads: int = 0  # on the CPU if not 0
    reduced: bool = False  # whether it is also timed below float32

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Normal columns, with classes or standardised numbers from a random linear rule."""
        rng = np.random.default_rng(capstone.SEED)
        x = rng.standard_normal((self.rows, self.widths[0]), np.float32)
        y = x @ rng.standard_normal((self.widths[0], self.widths[-1]))
        return x, ((y - y.mean(0)) / y.std(0)).astype(np.float32) if self.regresses else y.argmax(1)

    def flags(self, folder: Path) -> list[str]:
        """For `mlp_train bench` or `train`. A table is written into `folder`."""
        if self.data == "full":
            return ["--data", str(FULL_FASHION_MNIST)]
        values = {
            "recipe": "capstone",
            "hidden": "-".join(map(str, self.widths[1:-1])),
            "activation": "tanh" if self.tanh else "relu",
            "loss": "mse" if self.regresses else "cross-entropy",
            "optimizer": "adamw" if self.adamw else "sgd",
            "batch": self.batch,
            "lr": self.rate,
            "weight-decay": self.decay,
            "dropout": self.dropout,
        }
        if self.reshuffles:
            values |= {"shuffle": "epoch", "schedule": "cosine"}
        if self.data == "table":
            x, labels = self.table()
            np.savez(folder / "table.npz", x_train=x, y_train=labels)
            values |= {"data": str(folder / "table.npz"), "scale": "none"}
        return [f"--{flag}={value}" for flag, value in values.items()]

    def problem(self) -> Problem:
        if self.data == "table":
            x, labels = self.table()
        else:
            x, labels = capstone.read_split(
                FULL_FASHION_MNIST if self.data == "full" else capstone.BUNDLED_DATA, "train"
            )
        rates = np.full((EPOCHS, math.ceil(len(x) / self.batch)), self.rate)
        if self.reshuffles:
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
            self.tanh,
            self.adamw,
        )


def field(width: int, batch: int) -> Workload:
    """A narrow network at a large batch, as neural fields are trained."""
    return Workload(
        f"32-{width}-{width}-{width}-3 with AdamW and mse, batch {batch:,}",
        data="table",
        widths=(32, width, width, width, 3),
        batch=batch,
        rows=max(65536, 8 * batch),
        regresses=True,
        adamw=True,
        rate=0.005,
        reduced=True,
    )


def on_a_table(shape: str, batch: int) -> Workload:
    widths = tuple(map(int, shape.split("-")))
    rows = max(Workload.rows, 4 * batch)  # a peer's wait for the device is shared among an epoch's steps
    return Workload(
        f"{shape}, batch {batch:,}", data="table", widths=widths, batch=batch, rows=rows, rate=0.01
    )


# Steps of 0.4 to 4 GFLOP, with their batches.
MIDSIZED = {
    "784-256-10": 512,
    "512-512-512-512-4": 256,
    "16-128-128-3": 8192,
    "1024-1024-1024-10": 64,
    "256-1024-10": 1024,
    "784-1024-1024-10": 128,
    "784-768-768-10": 512,
    "128-512-512-10": 2048,
}

WORKLOADS = {
    "capstone": Workload("The capstone: 784-256-10, batch 128", reduced=True),
    "tanh": Workload("The capstone with tanh", tanh=True),
    "fashion": Workload(
        "Default training on all of Fashion-MNIST", data="full", reshuffles=True, rate=0.05, decay=1e-4
    ),
    "wide": Workload("784-512-256-10, batch 256", widths=(784, 512, 256, 10), batch=256),
    "table": on_a_table("54-128-7", 64),
    "small": Workload(
        "784-128-64-10, batch 64", widths=(784, 128, 64, 10), batch=64, rate=0.02, reduced=True
    ),
    "medium": Workload("784-512-512-10, batch 64", widths=(784, 512, 512, 10), batch=64, rate=0.02),
    "deep": Workload(
        "64-256-256-256-2, batch 256",
        data="table",
        widths=(64, 256, 256, 256, 2),
        batch=256,
        rate=0.01,
        reduced=True,
    ),
    "narrow": on_a_table("32-64-64-64-4", 4096),
    "large": Workload(
        "784-2048-2048-10, batch 2,048", widths=(784, 2048, 2048, 10), batch=2048, rate=0.01, reduced=True
    ),
    **{f"{shape}@{batch}": on_a_table(shape, batch) for shape, batch in MIDSIZED.items()},
    **{f"field-{width}-{batch}": field(width, batch) for width in (64, 128) for batch in (4096, 65536)},
    "sweep-small": Workload(
        "256 models of 30-256-2 with AdamW, batch 32, per model",
        data="table",
        widths=(30, 256, 2),
        batch=32,
        rows=1024,
        adamw=True,
        dropout=0.2,
        reshuffles=True,
        rate=0.002,
        decay=0.1,
        models=256,
    ),
    "sweep-64": Workload("64 capstones at once, per model", models=64, reduced=True),
    "sweep-640": Workload("640 capstones at once, per model", models=640),
    "cpu": Workload("The capstone on two CPU threads", threads=2),
}
