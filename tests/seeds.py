"""Runs the cases under many seeds. The shipped kernels are right, so any failure is a false alarm."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def run(options, seed, whole):
    """The cases' results under one seed. A run that wrote none counts as a failed case."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "run.json"
        command = [options.program, "--seed", str(seed), "--device", options.device, "--threads", "1"]
        command += ["--keep-going", "--timeout", "3600", "--json", results]
        done = subprocess.run(
            command + ([] if whole else ["--case", "1,2,3,4,5"]), capture_output=True, text=True
        )
        if not results.exists():
            return "nothing", [{"number": 0, "status": "failed", "failure": done.stderr, "measurements": {}}]
        written = json.loads(results.read_text())
        return written["device"], written["cases"]


def values_of(key, node):
    """Every value under that key, at any depth."""
    if isinstance(node, dict):
        if key in node:
            return node[key] if isinstance(node[key], list) else [node[key]]
        return values_of(key, list(node.values()))
    return [value for item in node for value in values_of(key, item)] if isinstance(node, list) else []


def print_margins(cases):
    """How near the right kernels came to each gate."""
    measured = {n: [case["measurements"] for case in cases if case["number"] == n] for n in range(1, 9)}
    for number in (1, 2, 4, 5):
        share = max(values_of("share_of_allowance", measured[number]))
        print(f"case {number}: at most {share:.3f} of an allowance used")
    replaced = values_of("probes_replaced", measured[4])
    print(f"case 4: {sum(count > 0 for count in replaced)} seeds had a probe cross a ReLU kink")
    if measured[7]:
        print(f"case 6: loss at most {max(values_of('loss', measured[6])):.6f}")
        gap = max(values_of("gap", measured[7] + measured[8]))
        print(f"cases 7 and 8: redone steps at most {gap:.2f} points off")
    shortfalls = [
        run["reference_accuracy_percent"] - accuracy
        for run in measured[7] + measured[8]
        for accuracy in values_of("accuracy_percent", run)
    ]
    if shortfalls:
        print(f"cases 7 and 8: free runs at most {max(shortfalls):.2f} points short")


def main():
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--early", type=int, default=200, help="seeds for cases 1 to 5 (default 200)")
    parser.add_argument("--whole", type=int, default=20, help="further seeds for all eight (default 20)")
    parser.add_argument("--first", type=int, default=1, help="the first seed (default 1)")
    parser.add_argument("--device", default="auto", help="as for the program (default auto)")
    parser.add_argument("--jobs", type=int, default=cores, help="runs at a time (default: one for each core)")
    options = parser.parse_args()

    # Neighbouring seeds share streams, so they are spaced out. The long runs go first.
    seeds = [options.first + 1009 * index for index in range(options.whole + options.early)]
    wholes = [index < options.whole for index in range(len(seeds))]
    cases, devices, alarms = [], set(), 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for count, (device, results) in enumerate(pool.map(run, [options] * len(seeds), seeds, wholes), 1):
            cases += results
            devices.add(device)
            for case in results:
                if case["status"] != "passed":
                    alarms += 1
                    print(f"seed {seeds[count - 1]}, case {case['number']}: {case['failure']}", flush=True)
            if count % 10 == 0:
                print(f"{count} of {len(seeds)} seeds", file=sys.stderr)
    if seeds and alarms == 0:
        print_margins(cases)
    print(
        f"{alarms} false alarms in {options.early} seeds of cases 1 to 5 and {options.whole} of all eight,",
        end=" ",
    )
    print("on", " and ".join(sorted(devices)))
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
