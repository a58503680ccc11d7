"""Builds and runs the program and the test drivers."""

import contextlib
import fcntl
import functools
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FULL_FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@contextlib.contextmanager
def taking_turns(name):
    """Of the tests that run in parallel, only one is inside this at a time."""
    (ROOT / "build").mkdir(exist_ok=True)
    with open(ROOT / "build" / f".{name.replace('/', '-')}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def built(target):
    """The path of a Makefile target, made if it is out of date."""
    command = ["make", "-s", "-C", ROOT, target]
    with taking_turns("make"):  # targets share their objects
        made = subprocess.run(command, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    return ROOT / target


def program():
    """The program under test: ./mlp_train, or the one that $MLP_TRAIN names."""
    return Path(os.environ["MLP_TRAIN"]) if "MLP_TRAIN" in os.environ else built("mlp_train")


def driver(name, device="cpu"):
    """tests/drivers/NAME.cu or .cpp, built: a small main over the program's own parts."""
    return built(f"build/gpu-drivers/{name}" if device.startswith("gpu") else f"build/drivers/{name}")


def cuda_program(source, device="cpu"):
    """An ordinary CUDA program, named without its .cu: built for the emulator, or by nvcc alone."""
    return built(f"build/{'native' if device == 'gpu' else 'emulated'}/{source}")


def nogpu_tool():
    built("nogpu-tool")
    return ROOT / "build/bin/nogpu"


def run(*command, code=0, **options):
    """Runs a command, and requires its exit code to be `code` unless that is None."""
    options.setdefault("text", True)
    options.setdefault("timeout", 900)
    done = subprocess.run([str(word) for word in command], capture_output=True, **options)
    assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def mlp_train(*arguments, **options):
    return run(program(), *arguments, **options)


SECTIONS = ["gemm.cuh", "bias.cuh", "relu.cuh", "softmax.cuh", "column_sum.cuh", "sgd.cuh"]


def section(file, capstone=ROOT / "mlp_train.cu"):
    """What a section of the capstone holds, as the kernel file of that name."""
    name = file.removesuffix(".cuh")
    return re.search(
        rf"begin section {name}:.*?\n\n(.*)\n// -+ end section {name} ", capstone.read_text(), re.S
    )[1]


def release():
    """The tarball of `make dist`."""
    built("dist")
    return max(ROOT.glob("build/mlp_train-*.tar.gz"), key=os.path.getmtime)
