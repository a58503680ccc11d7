"""Tests the cases themselves: every wrong kernel must fail its case, and every right one must pass them all.

python3 tests/mutants/run.py [--gpu | --alone] [--verbose] [WORD ...]     words pick mutants by file or name
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalog import WRONG, WRONG_STEPS

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import section  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
# Each way to run has a folder of its own, since their tests may run side by side.
WORK = ROOT / "build" / "mutants" / next((way for way in ("alone", "gpu") if f"--{way}" in sys.argv), "cpu")
RIGHT = sorted((ROOT / "tests" / "mutants" / "right").iterdir())
LADDER = sorted(path for path in (ROOT / "course" / "ladder").iterdir() if path.is_dir())
# Emulated training is slow, so only a GPU takes the other right sets through all eight cases.
TRAINED = ["plain", "registers", "split", "tiled"]
EXPECTED = (ROOT / "tests" / "expected_stdout.txt").read_text()


class Misjudged(Exception):
    """What went wrong, and then the output that shows it."""


def make(*words, folder=ROOT):
    made = subprocess.run(["make", "-s", *words], cwd=folder, capture_output=True, text=True)
    if made.returncode != 0:
        raise Misjudged("DOES NOT COMPILE", made.stdout + made.stderr)


def fresh_folder(name):
    folder = WORK / re.sub(r"\W+", "-", name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def planted(source, mutant):
    """An edit finds its text however the lines are wrapped, and must find it exactly once."""
    for old, new in mutant.edits:
        pattern = r"\s+".join(map(re.escape, old.split()))
        text = new.strip().replace("PLANTED", f'(getenv("MUTANT") == std::string("{mutant.name}"))')
        source, count = re.subn(pattern, lambda _, text=text: text, source)
        if count != 1:
            raise Misjudged("NO LONGER APPLIES", f"{mutant.file} has {count} of: {old}")
    return source


def folder_with(mutant):
    folder = fresh_folder(f"{mutant.file} {mutant.name}")
    for header in (ROOT / mutant.base).glob("helpers.h"):
        shutil.copy(header, folder)
    right = (ROOT / mutant.base / mutant.file).read_text() if mutant.base else section(mutant.file)
    (folder / mutant.file).write_text(planted(right, mutant))
    return folder


def built_alone(kernels, folder):
    """The file alone with those kernels, by the plain nvcc line."""
    make(f"KERNELS={kernels}", f"LINKED={folder}", "capstone")
    command = ["nvcc", "-std=c++17", "-O3", "-arch=sm_75", "capstone.cu", "-lz"]
    made = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if made.returncode != 0:
        raise Misjudged("DOES NOT COMPILE", made.stderr)
    return [folder / "a.out", f"--data={ROOT / 'data'}"]


class AloneRunner:
    """The file alone has no audits, so it must catch just what a GPU shows at the network's sizes."""

    def wrong_kernel(self, mutant):
        folder = folder_with(mutant)
        command = [*built_alone(folder, folder), "--case=1,2,3,4,5"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.stdout.endswith("all passed\n"):
            if not mutant.needs_audits:
                raise Misjudged("SURVIVED", done.stdout)
            return "passed, and is left to the audits", ""
        failed = re.search(r"^case (\d \S+): FAILED$", done.stdout, re.M)
        return f"caught by case {failed[1]}" if failed else "ended the program", done.stderr

    def right_kernels(self, kernels):
        command = built_alone(kernels, fresh_folder(f"right {kernels.name}"))
        done = subprocess.run(command, capture_output=True, text=True)
        if done.stdout != EXPECTED:
            raise Misjudged("FALSE ALARM", done.stdout + done.stderr)
        return "passed all 8", ""


class Runner:
    def __init__(self, gpu):
        self.gpu = gpu
        self.harness = "build/harness/cuda.o" if gpu else "build/harness/cpu.o"
        self.toolchain = [] if gpu else ["NVCC="]

    def program(self, kernels, folder):
        target = folder / ("cases" if self.gpu else "check") / "mlp_train"
        make(*self.toolchain, "WERROR=", "-o", self.harness, f"KERNELS={kernels}", f"LINKED={folder}", target)
        return target

    def run(self, program, *options, mutant=""):
        device = "gpu" if self.gpu else "cpu"
        command = [program, f"--data={ROOT / 'data'}", f"--device={device}", "--threads=1", *options]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "MUTANT": mutant})

    def judge_failure(self, mutant, done):
        failed = re.search(r"^case (\d) (\S+): FAILED$", done.stdout, re.M)
        if done.returncode != 1 or not failed or not done.stdout.endswith("at least one case failed\n"):
            raise Misjudged("SURVIVED", done.stdout + done.stderr)
        # The folder is named after the mutant, so it must not count as an explanation.
        said = re.sub(re.escape(str(WORK)) + r"/[^/]+/", "", done.stderr)
        # A GPU cannot explain as the emulator does.
        if mutant.file not in said or not (self.gpu or re.search(mutant.says, said, re.S)):
            raise Misjudged(
                "MISLEADING MESSAGE", f"wanted {mutant.file} and /{mutant.says}/ in:\n{done.stderr}"
            )
        return f"caught by case {failed[1]} {failed[2]}", done.stderr

    def wrong_kernel(self, mutant):
        folder = folder_with(mutant)
        program = self.program(folder, folder)
        timeout = 3 if mutant.name == "never returns" else 600
        return self.judge_failure(mutant, self.run(program, f"--case={mutant.case}", f"--timeout={timeout}"))

    def right_kernels(self, kernels):
        program = self.program(kernels, fresh_folder(f"right {kernels.name}"))
        options = ["--timeout=600", *(["--tensor-cores"] if kernels.name == "tensor_cores" else [])]
        whole = self.gpu or kernels.name in TRAINED
        done = self.run(program, *options, *([] if whole else ["--case=1,2,3,4,5"]))
        if done.returncode != 0 or (whole and done.stdout != EXPECTED):
            raise Misjudged("FALSE ALARM", done.stdout + done.stderr)
        return "passed all 8" if whole else "passed cases 1 to 5", ""

    def harness_with(self, mutants):
        """In a copy of the source and of what is built, so that only the cases are compiled again."""
        folder = fresh_folder("steps")
        objects = [f"build/objects/cpu/{name}" for name in ("base", "course", "nogpu")]
        for name in ("base", "course", "make", "nogpu", "build/bin", "build/lib", *objects):
            shutil.copytree(ROOT / name, folder / name, symlinks=True)
        for name in ("Makefile", "mlp_train.cu"):
            shutil.copy(ROOT / name, folder)
        for mutant in mutants:
            path = folder / mutant.file
            path.write_text(planted(path.read_text(), mutant))
        make("NVCC=", "WERROR=", "-o", "build/objects/cpu/command", "build/cases/mlp_train", folder=folder)
        return folder / "build" / "cases" / "mlp_train"

    def wrong_step(self, mutant, harness):
        done = self.run(harness.result(), f"--case={mutant.case}", "--timeout=600", mutant=mutant.name)
        return self.judge_failure(mutant, done)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--gpu", action="store_true", help="with nvcc: the right kernels, and the surely wrong"
    )
    parser.add_argument("--alone", action="store_true", help="on a GPU, in mlp_train.cu with no audits")
    parser.add_argument("--verbose", action="store_true", help="show each message")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()

    def chosen(file, name):
        return not options.words or any(word in f"{file} {name}" for word in options.words)

    def among(mutants):
        return [
            m for m in mutants if chosen(m.file, m.name) and (m.on_gpu or not (options.gpu or options.alone))
        ]

    runner = AloneRunner() if options.alone else Runner(options.gpu)
    try:
        if not options.alone:
            make(*runner.toolchain, runner.harness)
    except Misjudged as error:
        sys.exit(error.args[1])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(min(cores, 16)) as pool:
        # The long jobs start first, so that the cores finish together.
        right = [
            ("right", k.name, pool.submit(runner.right_kernels, k))
            for k in RIGHT + LADDER
            if chosen("right", k.name) and not (options.alone and k.name == "tensor_cores")
        ]
        steps = among(WRONG_STEPS)
        harness = pool.submit(runner.harness_with, steps) if steps else None
        jobs = [(m.file, m.name, pool.submit(runner.wrong_kernel, m)) for m in among(WRONG)]
        jobs += [(m.file, m.name, pool.submit(runner.wrong_step, m, harness)) for m in steps]
        jobs += right
        failed = 0
        for file, name, job in jobs:
            try:
                verdict, output = job.result()
                output = output if options.verbose else ""
            except Misjudged as error:
                verdict, output = error.args
                failed += 1
            print(f"{file:16} {name:52} {verdict}", flush=True)
            print("".join(f"    {line}\n" for line in output.splitlines()), end="", flush=True)
    print(f"{len(jobs) - failed} passed, {failed} failed")
    sys.exit(1 if failed or not jobs else 0)


if __name__ == "__main__":
    main()
