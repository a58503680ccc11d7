"""A table of many categories takes memory by its cells, and not by its one-hot features."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import program, run

# A process starts with its parent's peak, so a small one stands between this and the program.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=open("stdout.txt", "w"))
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> (20 if sys.platform == "darwin" else 10))
"""


def peak_megabytes(command):
    return int(run(sys.executable, "-S", "-c", MEASURE, program(), *command.split()).stdout)


def write_table(path, rows, columns):
    """Each column has 250 categories, and the first decides the class."""
    codes = np.random.default_rng(0).integers(250, size=(rows, columns))
    names = np.array([f"k{code}" for code in range(250)])
    lines = (",".join([*row, "uv"[first % 2]]) for row, first in zip(names[codes], codes[:, 0], strict=True))
    Path(path).write_text("\n".join([",".join([*(f"c{i}" for i in range(columns)), "y"]), *lines]) + "\n")
    return ["uv"[first % 2] for first in codes[:, 0]]


@pytest.mark.parametrize(
    ("rows", "most"), [(50_000, 150), pytest.param(500_000, 500, marks=pytest.mark.slow)]
)
def test_memory_follows_the_cells(rows, most, device):
    """As float32, the 5,000 features of 50,000 rows would take 1,000 MB."""
    classes = write_table("data.csv", rows, 20)
    write_table("tiny.csv", 2000, 1)
    train = f"train --hidden 8 --epochs 1 --lr 0.1 --device {device} --threads 2"
    if device == "gpu":  # for CUDA's own memory
        most += peak_megabytes(f"{train} --data tiny.csv --out tiny.safetensors")
    assert peak_megabytes(f"{train} --data data.csv --out model.safetensors") < most
    for command in "eval", "predict":
        flags = f"--model model.safetensors --data data.csv --device {device} --threads 2"
        assert peak_megabytes(f"{command} {flags}") < most
    answers = np.array([line.split(",")[0] for line in Path("stdout.txt").read_text().splitlines()[1:]])
    assert np.mean(answers == classes) > 0.99
