"""A submission's scores, and Gradescope's results.json."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

Course = dict[str, Any]  # course.json, as course/lab.py completes it


def marks_of(course: Course) -> dict[int, dict[str, Any]]:
    """The marks for speed, which are numbered after the cases."""
    first = max(course["first_mark"], *(case["number"] + 1 for case in course["cases"]))
    return dict(enumerate(course["speed_marks"], first))


def limit_of(mark: dict[str, Any], course: Course) -> float:
    """The most microseconds that earn it."""
    return mark["us"] if "us" in mark else round(course["rung_us"][mark["rung"]] * course["speed_slack"], 3)


class Report:
    """A case scores nothing until it has passed. The file is kept up to date, so there is always a result."""

    def __init__(self, course: Course, path: Path | None = None) -> None:
        self.path = path
        self.timed = course["timed"]
        self.microseconds: float | None = None
        self.call_microseconds = 0.0  # of the estimate, those of calls to CUDA other than launches
        self.compiled = False
        self.started = time.monotonic()
        self.messages: list[str] = []
        self.tests = {
            case["number"]: {"number": str(case["number"]), "name": case["name"], "max_score": case["points"]}
            for case in course["cases"]
        }
        for number, mark in marks_of(course).items():
            name = f"as fast as {mark['rung']}" if "rung" in mark else f"at most {mark['us']} us"
            self.tests[number] = {"number": str(number), "name": name, "max_score": mark["points"]}
        self.fail_all("not run: grading stopped before this case")

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def say(self, *messages: str) -> None:
        self.messages += messages
        self.write()

    def judge(self, number: int, passed: bool, output: str) -> None:
        test = self.tests[number]
        test.update(
            score=test["max_score"] if passed else 0, status="passed" if passed else "failed", output=output
        )
        self.write()

    def passed(self, number: int) -> bool:
        return self.tests[number]["status"] == "passed"

    def fail_all(self, output: str) -> None:
        for test in self.tests.values():
            test.update(score=0, status="failed", output=output)
        self.write()

    def write(self) -> None:
        if self.path is None:
            return
        fastest_first = {
            "name": f"{self.timed.capitalize()} (us)",
            "value": self.microseconds,
            "order": "asc",
        }
        results = {
            "execution_time": round(self.seconds()),
            "output": "\n\n".join(self.messages).encode(errors="replace").decode(),
            "output_format": "text",
            "test_output_format": "text",
            "tests": list(self.tests.values()),
            "leaderboard": [] if self.microseconds is None else [fastest_first],
        }
        self.path.parent.mkdir(exist_ok=True)
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(results, indent=2) + "\n")
        draft.replace(self.path)
