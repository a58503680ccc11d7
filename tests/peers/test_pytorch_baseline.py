"""pytorch_baseline.py is the capstone."""

import shutil
import sys
from pathlib import Path

import support

BASELINE = support.ROOT / "pytorch_baseline.py"


def test_float64_reaches_the_reference(device):
    lines = support.run(
        sys.executable, BASELINE, "--device", device, "--precision", "f64"
    ).stdout.splitlines()
    assert sum(line.startswith("epoch ") and line.endswith(" ms") for line in lines) == 20
    assert lines[-1] == "test accuracy: 83.18%"


def test_a_damaged_file_is_named():
    shutil.copytree(support.ROOT / "data", "data")
    damaged = Path("data/t10k-images-idx3-ubyte.gz")
    damaged.write_bytes(damaged.read_bytes()[:100_000])
    assert support.run(sys.executable, BASELINE, "--data", "data", code=2).stderr.startswith(f"{damaged}: ")
