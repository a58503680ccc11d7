"""Compares `nogpu analyze` with a GPU, on the kernels of bench/corpus/.

python3 bench/estimates.py measure [PROGRAM ...]   time them on a GPU, into tests/analysis/corpus.json
python3 bench/estimates.py compare [PROGRAM ...]   estimate them for the same card, and print the ratios
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT / "bench/corpus"
TIMES = ROOT / "tests/analysis/corpus.json"
SHORTEST_US = 10  # below this, a launch is mostly its own overhead


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def measure(program: str, folder: Path) -> dict[str, float]:
    """For each case, the better of two processes' means of 30 launches."""
    output_of("nvcc", "-std=c++17", "-O3", "-arch=native", CORPUS / f"{program}.cu", "-o", folder / program)
    lines = [line.split() for _ in range(2) for line in output_of(folder / program, "30").splitlines()]
    return {case: min(float(time) for name, time in lines if name == case) for case, _ in lines}


def estimate(program: str, card: str, folder: Path, cases: list[str] | None = None) -> dict[str, float]:
    """Of each case's second launch, which finds the caches as a measured one does."""
    report = folder / f"{program}.json"
    command = [
        "build/bin/nogpu",
        "analyze",
        f"bench/corpus/{program}.cu",
        f"--card={card}",
        f"--json={report}",
    ]
    names = [line.split()[0] for line in output_of(*command, "--", "1", *(cases or [])).splitlines()]
    launches = json.loads(report.read_text())["kernels"][1::2]
    return {name: launch["estimated_us"] for name, launch in zip(names, launches, strict=True)}


def print_ratios(program: str, estimated: dict[str, float], measured: dict[str, float]) -> None:
    errors = []
    for case, time in estimated.items():
        ratio = time / measured[case]
        print(f"{case:40} {time:8.1f} us, measured {measured[case]:8.1f} {ratio:5.2f}")
        if measured[case] >= SHORTEST_US:
            errors.append(max(ratio, 1 / ratio))
    within = [sum(error <= bound for error in errors) for bound in (1.5, 2)]
    print(
        f"{program}: of {len(errors)} cases of {SHORTEST_US} us or more, {within[0]} are within 1.5 times, "
        f"{within[1]} within 2, and the worst is off by {max(errors):.2f}\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("verb", choices=["measure", "compare"])
    parser.add_argument("programs", nargs="*", default=sorted(path.stem for path in CORPUS.glob("*.cu")))
    options = parser.parse_args()

    readings = json.loads(TIMES.read_text())
    with tempfile.TemporaryDirectory() as folder:
        for program in options.programs:
            if options.verb == "measure":
                name = output_of("nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader")
                readings[program] = {"card": name.split()[1], "us": measure(program, Path(folder))}
                TIMES.write_text(json.dumps(readings, indent=1) + "\n")
            else:
                output_of("make", "nogpu-tool")
                reading = readings[program]
                print_ratios(program, estimate(program, reading["card"], Path(folder)), reading["us"])


if __name__ == "__main__":
    main()
