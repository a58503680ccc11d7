"""Measures sets of kernels on a GPU: each one's fused step, and what Nsight Compute counts in it.

python3 bench/kernel_sets.py [--counters] [--calls] OUT.json FOLDER ...

In place of a folder, mlp_train.cu stands for that file's own kernels.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
COUNTERS = {
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    "shared_store_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "instructions": "smsp__inst_executed.sum",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, text=True, stdout=subprocess.PIPE).stdout


def build(folder: str) -> Path:
    """Returns the folder with its two programs."""
    linked = Path("build/sets", Path(folder).name)
    kernels = "" if folder == "mlp_train.cu" else folder
    programs = linked / "cases"
    targets = [programs / "mlp_train", programs / "kernel_times"]
    output_of("make", "-s", f"KERNELS={kernels}", f"LINKED={linked}", f"-j{os.cpu_count()}", *targets)
    return ROOT / programs


def counters(program: Path, launches: int) -> list[dict[str, Any]]:
    """For each launch of the second training step, which is the one that `make analyze` follows."""
    options = ["--csv", "--page=raw", "--print-units=base", "--clock-control=none", "--cache-control=none"]
    options += ["--kernel-name-base=demangled", "--kernel-name=regex:program", "--kill=yes"]
    options += [
        f"--launch-skip={launches}",
        f"--launch-count={launches}",
        "--metrics=" + ",".join(COUNTERS.values()),
    ]
    done = subprocess.run(
        ["ncu", *options, program, "--profile", "--data=data"], cwd=ROOT, text=True, capture_output=True
    )
    rows = list(csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"')))[1:]
    if len(rows) != launches:
        raise SystemExit(f"ncu counted {len(rows)} launches of {program}:\n{done.stdout}{done.stderr}")
    return [{key: int(float(row[name].replace(",", ""))) for key, name in COUNTERS.items()} for row in rows]


def times(program: Path, with_calls: bool) -> dict[str, Any]:
    """The best of three processes: a step of short kernels waits for the CPU, and some cores are slower."""
    runs = [json.loads(output_of(program, *["--calls"] * with_calls)) for _ in range(3)]
    return {**min(runs, key=lambda run: run["step_us"]), "all_step_us": [run["step_us"] for run in runs]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counters", action="store_true", help="also run Nsight Compute")
    parser.add_argument(
        "--calls", action="store_true", help="also time each call alone; its launcher must not wait"
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="+")
    options = parser.parse_args()

    built = [build(options.folders[0])]  # and with it the harness, which the others share
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built += pool.map(build, options.folders[1:])
    readings = {}
    for folder, programs in zip(options.folders, built, strict=True):
        reading = readings[folder] = times(programs / "kernel_times", options.calls)
        if options.counters:
            reading["launches"] = counters(programs / "mlp_train", reading["launches_in_a_step"])
        calls = " ".join(f"{time:6.1f}" for time in reading["calls_us"])
        steps = f"{reading['step_us']:7.1f} us, {reading['queued_step_us']:5.1f} queued"
        print(f"{Path(folder).name:28} {steps}  {calls}", flush=True)
        options.out.write_text(json.dumps(readings, indent=1) + "\n")


if __name__ == "__main__":
    main()
