"""Times mlp_train and its peers on the same data and recipe, and prints medians, spread and ratios."""

import argparse
import json
import os
import pickle
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from . import compiled, report
from .runs import ROOT, Result, Trial, time_ours, time_wave
from .workloads import FULL_FASHION_MNIST, WORKLOADS, Workload

# The slowest to compile come last, so that they hold up no earlier wave.
GPU_PEERS = {
    "jax": "peers_jax.Scan",
    "torch-compile": "peers_torch.Compiled",
    "torch-foreach": "peers_torch.Foreach",
    "torch-eager": "peers_torch.Eager",
    "torch-autotune": "peers_torch.Autotuned",
}
CPU_PEERS = {
    "torch-cpu": "peers_torch.InPlace",
    "numpy": "peers_numpy.NumPy",
    "scikit-learn": "peers_numpy.ScikitLearn",
}
NAMES = ["mlp_train", *CPU_PEERS, *GPU_PEERS]
PRECISIONS = ["f32", "tf32", "bf16", "f16"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    for flag, choices in [("--workloads", list(WORKLOADS)), ("--peers", NAMES), ("--precisions", PRECISIONS)]:
        parser.add_argument(
            flag, nargs="+", choices=choices, default=choices, metavar="NAME", help="any of: %(choices)s"
        )
    parser.add_argument("--program", default=str(ROOT / "mlp_train"))
    parser.add_argument(
        "--out", type=Path, default=ROOT / "build/bench", help="for results.json, chart.svg and the logs"
    )
    parser.add_argument(
        "--add", action="store_true", help="keep the results in --out that are not measured again"
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(2 * (os.cpu_count() or 1), 32),
        help="peers in a wave; with 1, each autotunes undisturbed",
    )
    parser.add_argument("--timeout", type=float, default=600, help="seconds for a wave to compile")
    parser.add_argument(
        "--rehearse", action="store_true", help="run the GPU's workloads on the CPU, as a test"
    )
    return parser.parse_args()


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return names[0].split(":")[1].strip() if names else platform.machine()


class Session:
    def __init__(self, options: argparse.Namespace, workloads: dict[str, Workload], scratch: Path) -> None:
        self.options = options
        self.workloads = workloads
        self.scratch = scratch

    def device(self, workload: Workload) -> str:
        return "cpu" if workload.threads or self.options.rehearse else "gpu"

    def precisions(self, workload: Workload) -> list[str]:
        return [name for name in self.options.precisions if name == "f32" or workload.reduced]

    def ours(self) -> Iterator[Result]:
        for name, workload in self.workloads.items():
            device = self.device(workload)
            command = [self.options.program, "bench", *workload.flags(self.scratch), "--device", device]
            command += ["--threads", str(workload.threads)] if workload.threads else []
            command += ["--models", str(workload.models), "--engine", "auto"] if workload.models > 1 else []
            for precision in (name for name in self.precisions(workload) if name in ("f32", "f16")):
                labels = {"workload": name, "name": "mlp_train", "precision": precision, "ours": True}
                for row in time_ours(
                    [*command, "--precision", precision], self.scratch / "ours.json", self.options.timeout
                ):
                    if device == "cpu" or row.get("engine") != "simd":  # which has a workload of its own
                        yield labels | row

    def trials(self, peer: str) -> Iterator[Trial]:
        for name, workload in self.workloads.items():
            if (peer in CPU_PEERS) != bool(workload.threads) or (workload.models > 1 and peer != "jax"):
                continue
            problem = self.scratch / f"{name}.pickle"
            if not problem.exists():
                problem.write_bytes(pickle.dumps(workload.problem()))
            threads = str(workload.threads or 1)
            environment = dict.fromkeys(
                ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], threads
            )
            environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
            environment["TORCHINDUCTOR_COMPILE_THREADS"] = "4" if peer == "torch-autotune" else "1"
            if self.device(workload) == "cpu":
                environment["JAX_PLATFORMS"] = "cpu"
            for precision in self.precisions(workload):
                labels = {"workload": name, "name": peer, "precision": precision, "ours": False}
                arguments = [str(problem), (GPU_PEERS | CPU_PEERS)[peer], precision, self.device(workload)]
                yield Trial(
                    labels, arguments, environment, self.options.out / f"{name}-{peer}-{precision}.log"
                )

    def results(self) -> Iterator[Result]:
        if "mlp_train" in self.options.peers:
            yield from self.ours()
        trials = [trial for peer in NAMES[1:] if peer in self.options.peers for trial in self.trials(peer)]
        for first in range(0, len(trials), self.options.jobs):
            wave = trials[first : first + self.options.jobs]
            print(f"compiling peers {first + 1} to {first + len(wave)} of {len(trials)}", file=sys.stderr)
            yield from time_wave(wave, self.options.timeout)


def runnable(options: argparse.Namespace, gpu: bool) -> Iterator[tuple[str, Workload]]:
    for name in options.workloads:
        workload = WORKLOADS[name]
        if not (gpu or workload.threads or options.rehearse):
            print(f"{name}: left out, since PyTorch sees no GPU", file=sys.stderr)
        elif workload.data == "full" and not FULL_FASHION_MNIST.is_dir():
            print(
                f"{name}: left out; it needs Debian's dataset-fashion-mnist, or its files in $FASHION_MNIST",
                file=sys.stderr,
            )
        else:
            yield name, workload


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the workers are stopped
    gpu = torch.cuda.is_available() and not options.rehearse
    machine = torch.cuda.get_device_name() if gpu else processor()
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "results.json"
    results: Result = {"machine": machine, "processor": processor(), "workloads": {}, "results": []}
    if options.add and path.exists():
        results = json.loads(path.read_text())
        if results["machine"] != machine:
            print(
                f"{path} is from {results['machine']}, not this {machine}; use another --out", file=sys.stderr
            )
            return 2
    workloads = dict(runnable(options, gpu))
    results["workloads"] |= {name: workload.title for name, workload in workloads.items()}

    run, start, failures = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), time.monotonic(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for row in Session(options, workloads, Path(scratch)).results():
            failures += "error" in row
            key = (row["workload"], row["name"].split()[0], row["precision"])
            kept = [
                old
                for old in results["results"]
                if old["run"] == run or key != (old["workload"], old["name"].split()[0], old["precision"])
            ]
            results["results"] = [*kept, row | {"run": run}]
            path.with_suffix(".partial").write_text(json.dumps(results, indent=1))
            path.with_suffix(".partial").replace(path)
            outcome = row.get("error") or f"{row['us_per_step']:.2f} us"
            print(
                f"{time.monotonic() - start:4.0f} s  {key[0]}, {row['name']}, {key[2]}: {outcome}",
                file=sys.stderr,
            )
    (options.out / "chart.svg").write_text(report.chart(results), encoding="utf-8")
    print(report.table(results))
    failures += "mlp_train" in options.peers and not compiled.check(options.program)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
