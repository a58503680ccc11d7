"""Times what a newcomer waits for, each from a fresh copy of a commit: builds.py [COMMIT ...]"""

from __future__ import annotations

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECK = "make check CASE=1"
EDIT = "sed -i '/__global__ void gemmKernel/i // an edit' mlp_train.cu"
ALONE = "nvcc -std=c++17 -O3 -arch=sm_75 build/capstone.cu -lz"

# What is timed, and what comes before it.
BUILDS = {
    "make": ("make", ":"),
    "make NVCC=": ("make NVCC=", ":"),
    "the first verdict": (CHECK, ":"),
    "one after an edit": (CHECK, f"{CHECK} && {EDIT}"),
    "the capstone alone": (ALONE, "make capstone"),
}


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def shell(command: str, folder: str) -> None:
    """A make above this one would pass its own settings down."""
    done = subprocess.run(
        f"unset MAKEFLAGS MAKELEVEL; {command}", shell=True, cwd=folder, capture_output=True
    )
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")


def timed(commit: str, command: str, before: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        shell(before, folder)
        cpu, wall = cpu_seconds(), time.monotonic()
        shell(command, folder)
        return f"{cpu_seconds() - cpu:6.1f} CPU s {time.monotonic() - wall:6.1f} s"


def main() -> None:
    for name, (command, before) in BUILDS.items():
        if command == ALONE and not shutil.which("nvcc"):
            continue
        for commit in sys.argv[1:] or ["HEAD"]:
            print(f"{name:18} {commit:12} {timed(commit, command, before)}", flush=True)


if __name__ == "__main__":
    main()
