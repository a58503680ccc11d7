"""Grades the teacher's own solutions before any student's, to find a lab's mistakes and its rungs' times."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from autograder.grade import MAKE, Grader
from autograder.isolation import Means, Sandbox
from autograder.report import Course, Report
from autograder.upload import Refusal, Upload
from lab import OWN_SOLUTION, ROOT, Lab
from starter import starter_files, write_tree

BUILT_TOOLS = (
    ROOT / "build" / "course-tools"
)  # a starter's tools are named by their content, so they can be kept


def keep(tools: Path, place: Path) -> None:
    """Does nothing if the repository cannot be written, or another run has been quicker."""
    with contextlib.suppress(OSError):
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as folder:
            Path(shutil.copytree(tools, Path(folder, "new"), symlinks=True)).rename(place)


@contextlib.contextmanager
def trusting_grader(lab: Lab, course: Course, gpu: bool = False) -> Iterator[Grader]:
    """One that runs a submission as the teacher, in a starter whose tools are built."""
    sandbox = Sandbox(Means.TRUSTED, gpu=gpu)
    with sandbox.workspace() as harness:
        write_tree(harness, starter_files(lab, course))

        def make(*words: str) -> str:
            done = sandbox.run([*MAKE, *words], harness, math.inf)
            if done.code != 0:
                sys.exit(f"the starter's tools could not be built:\n{done.stderr}")
            return done.stdout

        tools = harness / make("tools-folder").strip()
        kept = BUILT_TOOLS / tools.name
        if kept.is_dir():
            shutil.copytree(kept, tools, symlinks=True)
        else:
            print("compiling the tools", file=sys.stderr)
        make("tools", *([] if gpu else ["NVCC="]))
        if not kept.is_dir():
            keep(tools, kept)
        yield Grader(course, harness, sandbox)


def tried(grader: Grader, upload: Upload, title: str) -> Report:
    unmarked = dataclasses.replace(grader, course={**grader.course, "speed_marks": []})
    report = Report(unmarked.course)
    try:
        unmarked.grade(upload, report)
    except Refusal as refusal:
        sys.exit(f"{title}: {refusal}")
    return report


def tried_rung(grader: Grader, lab: Lab, rung: str) -> Report:
    """Ends the program unless the rung passes, and has a time if there are marks for speed."""
    title = str(lab.file if rung == OWN_SOLUTION else lab.ladder / rung)
    report = tried(grader, lab.solution(rung), title)
    for case in grader.course["cases"]:
        if not report.passed(case["number"]):
            output = report.tests[case["number"]]["output"]
            sys.exit(
                "\n".join([f"{title}: fails case {case['number']}, and must pass", *report.messages, output])
            )
    if grader.course["speed_marks"] and report.microseconds is None:
        sys.exit(f"{title}: {report.messages[-1]}")
    print(
        f"{title}: passes" + (f", in {report.microseconds} us" if report.microseconds else ""),
        file=sys.stderr,
    )
    return report


@contextlib.contextmanager
def rehearsed(lab: Lab, course: Course, gpu: bool = False) -> Iterator[Grader]:
    """Fills in the course's `rung_us`. The capstone is known to pass, and has its ladder's estimates."""
    rungs = sorted({mark["rung"] for mark in course["speed_marks"] if "rung" in mark} - {OWN_SOLUTION})
    with trusting_grader(lab, course, gpu) as grader:
        if not lab.is_capstone:
            course["harness_us"] = math.inf  # until the lab's own calls to CUDA are known
            own = tried_rung(grader, lab, OWN_SOLUTION)
            course["harness_us"], course["rung_us"][OWN_SOLUTION] = own.call_microseconds, own.microseconds
        for rung in rungs if gpu or not lab.is_capstone else []:
            course["rung_us"][rung] = tried_rung(grader, lab, rung).microseconds
        yield grader


def check_stubs(grader: Grader, lab: Lab) -> None:
    starter = Upload.of_files({lab.file.name: grader.harness / lab.file.name})
    report = tried(grader, starter, str(lab.file))
    advice = f"write a section's stub yourself, as {lab.folder / 'stubs'}/SECTION.cuh"
    if not report.compiled:
        sys.exit(
            f"{lab.file}: does not compile once its sections are emptied; {advice}\n{report.messages[-1]}"
        )
    passed = [str(case["number"]) for case in grader.course["cases"] if report.passed(case["number"])]
    if len(passed) == len(grader.course["cases"]):
        sys.exit(f"{lab.file}: passes every case with its sections emptied; check their results, or {advice}")
    if passed:
        print(f"warning: the starter already passes these cases: {', '.join(passed)}", file=sys.stderr)
