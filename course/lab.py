"""A lab: one self-checking .cu file with marked sections, and its course.json. docs/labs.md is the guide."""

from __future__ import annotations

import argparse
import difflib
import json
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autograder.report import Course
from autograder.sections import MARK, sections_of
from autograder.upload import Upload, decoded

ROOT = Path(__file__).resolve().parent.parent
LABS = ROOT / "course" / "labs"
DEFAULT_SEED = 20260829
OWN_SOLUTION = "solution"  # as a rung: the sections of the lab's file

DEFAULTS: Course = {
    "total_seconds": 465,
    "compile_seconds": 120,
    "case_seconds": 60,
    "arguments": "--case {number}",
    "flags": "",
    "speed_marks": [],
    "speed_slack": 1.02,
}
OF_THE_CAPSTONE: Course = {
    "arguments": "--case={number} --seed={seed} --timeout={seconds} --seal={seal}",
    "speed_case": 7,
    "first_mark": 9,
    "timed": "step",
}


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


Kind = tuple[str, Callable[[Any], bool]]
POSITIVE: Kind = ("a number above 0", lambda value: is_amount(value) and value > 0)
TEXT: Kind = ("text of one line", lambda value: isinstance(value, str) and "\n" not in value)
SWITCH: Kind = ("true or false", lambda value: isinstance(value, bool))
OBJECTS: Kind = (
    "a list of objects",
    lambda value: isinstance(value, list) and all(isinstance(each, dict) for each in value),
)
KEYS: dict[str, Kind] = {
    **dict.fromkeys(["total_seconds", "compile_seconds", "case_seconds", "speed_slack"], POSITIVE),
    **dict.fromkeys(["arguments", "flags", "passed"], TEXT),
    **dict.fromkeys(["corners", "tensor_cores"], SWITCH),
    **dict.fromkeys(["cases", "speed_marks"], OBJECTS),
    **dict.fromkeys(["seed", "speed_case"], ("a whole number", is_count)),
}


def text_of(path: Path) -> str:
    return decoded(path.read_bytes())


@dataclass(frozen=True)
class Lab:
    file: Path
    settings: Path
    folder: Path  # may hold README.md, stubs/, data/ and audits.cuh
    ladder: Path  # each folder in it with the file of a section is a rung

    @property
    def is_capstone(self) -> bool:
        return self == CAPSTONE

    def rungs(self) -> list[str]:
        names = sections_of(text_of(self.file))
        folders = {path.parent.name for name in names for path in self.ladder.glob(f"*/{name}.cuh")}
        return sorted(folders - {"stubs"}) + (
            [] if self.is_capstone or OWN_SOLUTION in folders else [OWN_SOLUTION]
        )

    def solution(self, rung: str) -> Upload:
        """As if it were submitted. The file's own sections stand for any that a rung lacks."""
        folder = self.ladder / rung
        files = {
            path.relative_to(folder).as_posix(): path.resolve()
            for path in folder.rglob("*")
            if path.is_file()
        }
        return Upload.of_files({**files, self.file.name: self.file.resolve()})


CAPSTONE = Lab(
    ROOT / "mlp_train.cu",
    ROOT / "course" / "autograder" / "course.json",
    ROOT / "course" / "starter" / "capstone",
    ROOT / "course" / "ladder",
)


def check_marks(file: Path) -> None:
    """Each `begin` must be followed by its own `end`, and no name may come twice."""
    opened, seen = "", set()
    for number, line in enumerate(text_of(file).split("\n"), 1):
        if mark := MARK.match(line):
            is_next = (
                mark.groups() == ("end", opened) if opened else mark[1] == "begin" and mark[2] not in seen
            )
            if not is_next:
                wanted = f"`end section {opened}`" if opened else "`begin section` with a new name"
                sys.exit(f"{file}:{number}: the next mark must be {wanted}")
            opened = mark[2] if mark[1] == "begin" else ""
            seen.add(mark[2])
    if opened:
        sys.exit(f"{file}: the mark `end section {opened}` is missing")


def lab_named(name: str) -> Lab:
    """One of ours, or a teacher's folder, or the file in such a folder."""
    if name in ("", "capstone"):
        return CAPSTONE
    path = (
        LABS / name if "/" not in name and (LABS / name / "course.json").exists() else Path(name).expanduser()
    )
    if not path.exists():
        ours = ", ".join(sorted(each.parent.name for each in LABS.glob("*/course.json")))
        sys.exit(f"{name}: there is no such lab or folder; the labs are {ours}")
    files = [path] if path.is_file() else sorted(path.glob("[!.]*.cu"))
    files = [file for file in files if any(map(MARK.match, text_of(file).split("\n")))]
    if len(files) != 1:
        found = (
            f"{' and '.join(file.name for file in files)} do; give LAB the path of one"
            if files
            else "none does"
        )
        sys.exit(
            f"{path}: one .cu file must have `// begin section NAME` and `// end section NAME`, and {found}"
        )
    (file,) = files
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*\.cu", file.name, re.A):
        sys.exit(f"{file}: make needs a name of letters, digits, - and _ that ends in .cu")
    check_marks(file)
    return Lab(file, file.with_name("course.json"), file.parent, file.parent)


def check_keys(given: Any, lab: Lab) -> None:
    if not isinstance(given, dict):
        raise ValueError("it must be one object, in { }")
    for key, value in given.items():
        if key not in KEYS:
            if near := difflib.get_close_matches(key, KEYS, 1, 0.8):
                raise ValueError(f'there is no key "{key}"; did you mean "{near[0]}"?')
        elif not KEYS[key][1](value):
            raise ValueError(f'"{key}" must be {KEYS[key][0]}')
    if not lab.is_capstone and (given.get("tensor_cores") or not given.get("corners", True)):
        raise ValueError('"corners" and "tensor_cores" are for the capstone alone')
    try:
        given.get("arguments", "").format(number=1, seed=1, seconds=1)
    except (LookupError, ValueError, AttributeError):
        raise ValueError('"arguments" may hold {number}, {seed} and {seconds}, and no other braces') from None


def check_cases(cases: list[dict[str, Any]], lab: Lab) -> None:
    """Fills in what a case leaves out."""
    for place, case in enumerate(cases, 1):
        case.setdefault("name", f"case {case.setdefault('number', place)}")
        if not is_count(case["number"]) or not is_amount(case.get("points")):
            raise ValueError(
                f'a case has a whole "number", and "points" of 0 or more; {json.dumps(case)} does not'
            )
        if lab.is_capstone and not 1 <= case["number"] <= 8:
            raise ValueError(f"the capstone has no case {case['number']}")
    if not cases or len({case["number"] for case in cases}) < len(cases):
        raise ValueError('"cases" must list at least one case, and none twice')


def check_speed_marks(marks: list[dict[str, Any]], lab: Lab) -> None:
    for mark in marks:
        if set(mark) not in ({"rung", "points"}, {"us", "points"}):
            raise ValueError(f'a speed mark has "points", and "rung" or "us"; {json.dumps(mark)} does not')
        if "rung" in mark and mark["rung"] not in lab.rungs():
            raise ValueError(f"there is no rung {mark['rung']!r}; the rungs are {', '.join(lab.rungs())}")
        if not all(is_amount(mark.get(key, 0)) for key in ("us", "points")):
            raise ValueError(f'"points" and "us" are numbers; in {json.dumps(mark)} one is not')


def course_of(lab: Lab, settings: Path | None, seed: int) -> Course:
    """The lab's course.json, under a teacher's own `settings`: checked, and completed for the grader."""
    course = {
        **DEFAULTS,
        "seed": seed,
        "first_mark": 1,
        "timed": "time",
        **(OF_THE_CAPSTONE if lab.is_capstone else {}),
    }
    for path in [lab.settings, *([settings] if settings else [])]:
        try:
            given = json.loads(text_of(path))
            check_keys(given, lab)
            course.update({key: value for key, value in given.items() if key in KEYS})
            check_cases(course.get("cases", []), lab)
            check_speed_marks(course["speed_marks"], lab)
        except OSError as error:
            sys.exit(f"{path}: {error.strerror}")
        except ValueError as error:
            sys.exit(f"{path}: {error}")
    course.setdefault("speed_case", course["cases"][-1]["number"])
    estimates = json.loads(text_of(lab.ladder / "estimates.json")) if lab.is_capstone else {}
    return {**course, "file": lab.file.name, "rung_us": estimates}


def add_lab_options(parser: argparse.ArgumentParser) -> None:
    def seed(text: str) -> int:
        if not 0 <= int(text) < 2**64:
            raise argparse.ArgumentTypeError("the seed must be from 0 to 2^64 - 1")
        return int(text)

    parser.add_argument("--lab", type=lab_named, default=CAPSTONE, help="a lab's name or folder")
    parser.add_argument("--seed", type=seed, default=DEFAULT_SEED, help="the seed that the grading uses")
    parser.add_argument("--settings", type=Path, help="your own course.json")
