"""Grades a folder of submissions as the autograder would, and writes a CSV file with a row for each."""

from __future__ import annotations

import argparse
import csv
import dataclasses
import functools
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from autograder.grade import Grader
from autograder.isolation import safest
from autograder.report import Report
from autograder.sections import sections_of
from autograder.upload import Refusal
from class_folder import Entry, entries_of
from lab import ROOT, add_lab_options, course_of, text_of
from rehearsal import rehearsed


def graded(grader: Grader, entry: Entry) -> Report:
    report = Report(grader.course)
    try:
        grader.grade(entry.read(), report)
    except Refusal as refusal:
        report.say(f"The submission was not graded. {refusal}")
    except Exception as error:  # one submission must not cost the class its grades
        report.say(f"The grader failed on this submission: {error!r}")
    return report


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def row_of(name: str, report: Report) -> dict[str, object]:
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


def write_rows(path: Path, rows: list[dict[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as out:
        writer = csv.DictWriter(out, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submissions", type=lambda name: Path(name).expanduser())
    parser.add_argument("csv", type=lambda name: Path(name).expanduser())
    parser.add_argument("--gpu", action="store_true", help="mark speed by the time on this machine's GPU")
    add_lab_options(parser)
    options = parser.parse_args()
    lab, folder = options.lab, options.submissions
    course = course_of(lab, options.settings, options.seed)
    if not folder.is_dir():
        sys.exit(f"{folder}: is not a folder; unpack the class's uploads into one")
    entries = entries_of(folder, [lab.file.stem, *sections_of(text_of(lab.file))], options.csv)
    if not entries:
        sys.exit(f"{folder}: is empty")
    if options.csv.suffix.lower() != ".csv" or not os.access(options.csv.parent, os.W_OK):
        sys.exit(f"{options.csv}: the grades need a name that ends in .csv, in a folder that can be written")
    if options.gpu and not shutil.which("nvidia-smi"):
        sys.exit("there is no GPU here; without GPU=1, speed is marked by the estimate")

    private = [
        ROOT,
        Path.home(),
        lab.file.parent,
        folder,
        options.csv.parent,
        (options.settings or lab.settings).parent,
    ]
    sandbox = safest(private, options.gpu)
    print(f"{len(entries)} submissions, which run {sandbox.means.value}", file=sys.stderr)
    with rehearsed(lab, course, options.gpu) as trusted:
        work = functools.partial(graded, dataclasses.replace(trusted, sandbox=sandbox))
        rows = []
        # A submission's cases use every core, and a GPU times one at once.
        with ProcessPoolExecutor(1 if options.gpu else max((os.cpu_count() or 1) // 2, 1)) as pool:
            for entry, report in zip(entries, pool.map(work, entries), strict=True):
                rows.append(row_of(entry.name, report))
                print(f"{entry.name}: {rows[-1]['score']} of {rows[-1]['max_score']}", file=sys.stderr)
                write_rows(options.csv, rows)


if __name__ == "__main__":
    main()
