"""Times what a newcomer waits for, each from a fresh copy of a commit: builds.py [COMMIT ...]"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMANDS = ["make", "make NVCC=", "make check CASE=1"]


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(commit: str, command: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        cpu, wall = cpu_seconds(), time.monotonic()
        # A make above this one would pass its own settings down.
        done = subprocess.run(
            ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", *command.split()], cwd=folder, capture_output=True
        )
        if done.returncode != 0:
            sys.exit(f"{command} failed at {commit}:\n{done.stderr.decode()}")
        return f"{cpu_seconds() - cpu:5.0f} CPU s {time.monotonic() - wall:5.0f} s"


def main() -> None:
    for command in COMMANDS:
        for commit in sys.argv[1:] or ["HEAD"]:
            print(f"{command:18} {commit:12} {timed(commit, command)}", flush=True)


if __name__ == "__main__":
    main()
