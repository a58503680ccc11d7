"""Grades a folder of submissions as the autograder would, and writes a CSV file with a row for each.

A submission is a folder or a zip file. Its name is the row's.
"""

from __future__ import annotations

import argparse
import csv
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from autograder import grade
from make_course import ROOT, add_course_options, course_settings, starter_files, write_tree

GPU_HARNESS = "build/harness/cuda.o"
STEPS_IN_AN_EPOCH = 47  # the cases train on 6,000 rows, in batches of 128


def measure(course: grade.Course, work: Path, seconds: float) -> tuple[float | None, str]:
    """The step's time on this machine's GPU, in the median epoch of case 7. The cases must pass there too."""
    program = "build/cases/mlp_train"
    code, output = grade.run(
        ["make", "--silent", f"--old-file={GPU_HARNESS}", *grade.kernel_settings(work), program],
        work,
        seconds,
    )
    if code == 0:
        options = ["--device=gpu", "--case=1,2,3,4,5,7", "--json=speed.json", *grade.options_of(course)]
        code, output = grade.run([program, *options], work, seconds)
    if code != 0:
        return None, "The kernels did not pass on the GPU:\n" + output
    results = json.loads((work / "speed.json").read_text())
    epochs = results["cases"][-1]["measurements"]["fused"]["epoch_ms"]
    step = round(1000 * statistics.median(epochs) / STEPS_IN_AN_EPOCH, 1)
    return step, f"Measured step: {step} us on the {results['device']}."


def measure_rungs(course: grade.Course, harness: Path) -> dict[str, float]:
    times = {}
    for rung in sorted({mark["rung"] for mark in course["speed_marks"] if "rung" in mark}):
        with grade.workspace(harness) as work:
            shutil.copytree(ROOT / "course" / "ladder" / rung, work / grade.KERNELS, dirs_exist_ok=True)
            step, words = measure(course, work, course["total_seconds"])
        if step is None:
            sys.exit(f"rung {rung}: {words}")
        times[rung] = step
        print(f"rung {rung}: {step} us", file=sys.stderr)
    return times


def graded(course: grade.Course, harness: Path, timer: grade.Timer, submission: Path) -> grade.Report:
    with tempfile.TemporaryDirectory() as folder:
        report = grade.Report(course, Path(folder) / "results.json")
        try:
            if submission.is_file():
                with zipfile.ZipFile(submission) as archive:
                    archive.extractall(submission := Path(folder) / "files")
            grade.grade(course, harness, submission.resolve(), report, timer)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            report.say(f"It could not be graded: {error}")
        return report


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def row_of(name: str, report: grade.Report) -> dict[str, object]:
    tests = list(report.tests.values())
    first_failure = [test["output"] for test in tests if test["status"] != "passed"][:1]
    return {
        "submission": as_text(name),
        "score": sum(test["score"] for test in tests),
        "max_score": sum(test["max_score"] for test in tests),
        "step_us": report.microseconds,
        **{f"{test['number']} {test['name']}": test["score"] for test in tests},
        "notes": as_text("\n".join(report.messages + first_failure)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submissions", type=Path)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--gpu", action="store_true", help="mark speed by the time on this machine's GPU")
    add_course_options(parser)
    options = parser.parse_args()
    course = course_settings(options.settings, options.seed)
    found = [
        path
        for path in sorted(options.submissions.glob("[!.]*"))
        if path.is_dir() or path.suffix.lower() == ".zip"
    ]
    if not found:
        sys.exit(
            f"{options.submissions}: holds no folder and no zip file; give each submission one of its own"
        )
    if options.csv.suffix.lower() != ".csv" or not os.access(options.csv.parent, os.W_OK):
        sys.exit(f"{options.csv}: the grades need a name that ends in .csv, in a folder that can be written")
    if options.gpu and not shutil.which("nvidia-smi"):
        sys.exit("there is no GPU here; without GPU=1, speed is marked by the estimate")

    for name in ("MAKEFLAGS", "MAKELEVEL"):  # the make above this one would pass its settings down
        os.environ.pop(name, None)
    cores = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        harness = Path(folder)
        write_tree(harness, starter_files())
        print(f"compiling the harness, for {len(found)} submissions", file=sys.stderr)
        if options.gpu:
            subprocess.run(["make", "--silent", GPU_HARNESS], cwd=harness, check=True)
        grade.prepare(harness, f"-j{cores}")
        if options.gpu:
            course["rung_us"] = measure_rungs(course, harness)
        # A submission's cases use every core, and a GPU times one at once.
        work = functools.partial(graded, course, harness, measure if options.gpu else grade.estimate)
        rows = []
        with ProcessPoolExecutor(1 if options.gpu else max(cores // 2, 1)) as pool:
            for submission, report in zip(found, pool.map(work, found), strict=True):
                rows.append(row_of(submission.stem if submission.is_file() else submission.name, report))
                print(f"{submission.name}: {rows[-1]['score']} of {rows[-1]['max_score']}", file=sys.stderr)
                with options.csv.open("w", newline="", encoding="utf-8", errors="replace") as out:
                    writer = csv.DictWriter(out, list(rows[0]))
                    writer.writeheader()
                    writer.writerows(rows)


if __name__ == "__main__":
    main()
