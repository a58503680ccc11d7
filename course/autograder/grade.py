"""Grades a submission of any lab: puts its sections into the starter, builds that as `make check` does,
runs each case, and marks the speed of work that passes.

As a program, it is Gradescope's autograder.
"""

from __future__ import annotations

import json
import math
import re
import secrets
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .isolation import SYSTEM_PATH, Done, Sandbox, safest
from .report import Course, Report, limit_of, marks_of
from .sections import COMMENT_OR_LITERAL
from .submission import Submission
from .upload import Refusal, Upload, decoded

# Left alone, g++ takes over 1 GB for the harness. This has it collect its garbage sooner.
FRUGAL = "CXXFLAGS=--param=ggc-min-expand=20 --param=ggc-min-heapsize=65536"
MAKE = ["make", "--silent", "--no-print-directory", "CXX=g++", FRUGAL]
FROM_MAKE = re.compile(r"^make(\[\d+\])?: .*\n?", re.M)


@dataclass(frozen=True)
class Grader:
    course: Course
    harness: Path  # a starter whose tools are built
    sandbox: Sandbox

    def grade(self, upload: Upload, report: Report) -> str:
        """Returns all that the cases printed, which may hold the seed, and so is for instructors alone."""
        file = self.course["file"]
        submission = Submission(upload, file, decoded((self.harness / file).read_bytes()))
        report.say(*submission.account())
        if not submission.taken and not submission.choice.copies:
            raise Refusal(f"It holds neither {file} with its marks, nor the file of any section.")
        with self.sandbox.workspace(self.harness) as work:
            attempt = Attempt(self, submission, work, report)
            report.compiled = attempt.build_what_compiles()
            if not report.compiled:
                report.fail_all("not run: the kernels did not compile; the compiler's message is above")
                return ""
            log = attempt.run_cases()
            attempt.mark_speed()
            return log


@dataclass
class Attempt:
    """The grading of one submission, in a folder of its own."""

    grader: Grader
    submission: Submission
    work: Path
    report: Report
    kernels: list[str] = field(default_factory=list)  # what make is told of the submission's files
    # The lab's word for a pass gets this ending, so a section that prints that word and exits gains nothing.
    seal: str = field(default_factory=lambda: "_" + secrets.token_hex(4))

    @property
    def course(self) -> Course:
        return self.grader.course

    def run(self, command: list[str], seconds: float = math.inf) -> Done:
        left = self.course["total_seconds"] - self.report.seconds()
        return self.grader.sandbox.run(command, self.work, min(seconds, left))

    def make(self, *words: str, seconds: float = math.inf) -> Done:
        done = self.run([*MAKE, *self.kernels, *words], seconds)
        return Done(done.code, done.stdout, FROM_MAKE.sub("", done.stderr))

    def program(self, kind: str) -> str:
        return f"build/{kind}/{Path(self.course['file']).stem}"

    def sealed_starter(self) -> str:
        """A program that is not given the seal as an argument has it written into its strings."""
        starter, word = self.submission.starter, self.course.get("passed", "passed")
        if "{seal}" in self.course["arguments"]:
            return starter

        def with_seal(found: re.Match[str]) -> str:
            return found[0].replace(word, word + self.seal) if found[0].startswith('"') else found[0]

        sealed = COMMENT_OR_LITERAL.sub(with_seal, starter)
        self.seal = "" if sealed == starter else self.seal
        return sealed

    def build(self, names: list[str]) -> str:
        """With those of the submission's sections. Gives the compiler's message if it fails."""
        self.kernels = self.submission.write(self.work, self.sealed_starter(), names)
        self.grader.sandbox.hand_over(self.work)
        done = self.make("NVCC=", self.program("check"), seconds=self.course["compile_seconds"])
        if done.code is None:
            return "The time ran out."
        return (done.stderr or f"make ended with exit code {done.code}.") if done.code else ""

    def build_what_compiles(self) -> bool:
        """A section that does not compile costs only the cases that need it."""
        names = list(self.submission.taken)
        errors = self.build(names)
        if not errors:
            return True
        blamed = self.submission.blamed_by(errors)
        kept = [name for name in names if name != blamed]
        if blamed and kept and not self.build(kept):
            failures = {blamed: errors}
        elif len(names) > 1:
            kept, failures = self.add_one_by_one(names)
        else:
            kept, failures = [], dict.fromkeys(names or ["of the starter"], errors)
        for name, message in failures.items():
            self.report.say(f"The section {name} did not compile, so the starter's stands in:\n{message}")
        return bool(kept)

    def add_one_by_one(self, names: list[str]) -> tuple[list[str], dict[str, str]]:
        """For an error that shows far from its cause, as a lost brace does. What it keeps is built."""
        kept: list[str] = []
        failures: dict[str, str] = {}
        tried_beside: dict[str, int] = {}
        for name in names * 2:  # a section may use a helper of a later one
            if name not in kept and tried_beside.get(name) != len(kept):
                tried_beside[name] = len(kept)
                errors = failures[name] = self.build([*kept, name])
                kept += [] if errors else [name]
        if kept and errors and self.build(kept):
            kept = []
        return kept, {name: errors for name, errors in failures.items() if errors}

    def without_seed(self, text: str) -> str:
        return re.sub(rf"(seed\W+){self.course['seed']}\b", r"\1(hidden)", text, flags=re.I)

    def run_case(self, kind: str, number: int, *more: str) -> tuple[bool, str, Done]:
        """Whether it passed, and what to tell the learner."""
        course, seconds = self.course, self.course["case_seconds"]
        arguments = course["arguments"].format(
            number=number, seed=course["seed"], seconds=seconds, seal=self.seal
        )
        flags = ["--tensor-cores"] if course.get("tensor_cores") else []
        flags += [] if course.get("corners", True) else ["--no-corners"]
        # A program that keeps its own time can say which kernel hangs.
        limit = math.inf if "{seconds}" in course["arguments"] else seconds
        done = self.run([self.program(kind), *shlex.split(arguments), *flags, *more], limit)
        verdict = re.escape(course["passed"]) if "passed" in course else rf"\bcase {number}\b.*: passed"
        passed = done.code == 0 and re.search(verdict + self.seal, done.stdout) is not None
        done = Done(done.code, done.stdout.replace(self.seal, ""), done.stderr.replace(self.seal, ""))
        words = done.stderr if passed else done.stderr + done.stdout
        if done.code is None:
            words = "The time ran out; look for a loop that never ends.\n" + words
        elif done.code == 0 and not passed:
            words = "The program ended before it said that this case had passed.\n" + words
        elif done.code not in (0, 1):
            words += f"The program stopped with exit code {done.code}."
        return passed, self.without_seed(words), done

    def run_cases(self) -> str:
        log = ""
        for case in self.course["cases"]:
            if self.report.seconds() < self.course["total_seconds"]:
                passed, words, done = self.run_case("check", case["number"])
                self.report.judge(case["number"], passed, words)
                log += done.stdout + done.stderr
        if self.report.seconds() >= self.course["total_seconds"]:
            self.report.say(
                "The autograder's time ran out before the last cases; look for a loop that never ends."
            )
        return log

    def estimate(self) -> tuple[float | None, str]:
        """The time as `make analyze` gives it, or None; and what to tell the learner."""
        figures = self.work / "speed.json"
        settings = [
            f"SEED={self.course['seed']}",
            *["TENSOR_CORES=1"] * bool(self.course.get("tensor_cores")),
        ]
        done = self.make("NVCC=", "analyze", f"JSON={figures.name}", *settings)
        if done.code != 0 or figures.is_symlink() or not figures.is_file():
            reason = " in time." if done.code is None else ":\n" + self.without_seed(done.stderr)
            return None, f"The {self.course['timed']} could not be analysed{reason}"
        found = json.loads(figures.read_text())
        if not found["kernels"]:
            return None, "No kernel was launched, so there is nothing to time."
        text = done.stdout if "Estimated " in done.stdout else done.stderr  # a lab's stdout is its own
        advice = text[max(text.rfind("Estimated "), 0) :]
        if "harness_us" not in self.course:
            return float(found["estimated_us"]), advice
        # A lab is analysed whole, with the copies and allocations of its checks. Those are not the learner's.
        launches, calls = (
            sum(each["estimated_us"] for each in found[key]) for key in ("kernels", "host_calls")
        )
        self.report.call_microseconds = calls
        time = round(launches + max(calls - self.course["harness_us"], 0), 1)
        return time, f"Your launches, with any calls to CUDA that you added, take {time} us.\n{advice}"

    def measure(self) -> tuple[float | None, str]:
        """The same on this machine's GPU, where the cases must pass too."""
        done = self.make(self.program("cases"))
        if done.code != 0:
            return None, "The kernels did not compile for the GPU:\n" + done.stderr
        runs = [[case["number"]] for case in self.course["cases"]] + [[self.course["speed_case"], "--time"]]
        for number, *more in runs:
            passed, words, done = self.run_case("cases", number, *more)
            if not passed:
                return None, "The kernels did not pass on the GPU:\n" + words
        times = re.findall(r"^\s*time: (\d+\.?\d*) us$", done.stdout + done.stderr, re.M)
        if not times:
            return None, "With --time, the program printed no line such as `time: 12.3 us`."
        return float(times[-1]), f"Measured {self.course['timed']}: {times[-1]} us on the GPU."

    def mark_speed(self) -> None:
        course, report = self.course, self.report
        outcome = "not marked: only kernels that pass every case get points for speed"
        if all(report.passed(case["number"]) for case in course["cases"]):
            report.microseconds, words = self.measure() if self.grader.sandbox.gpu else self.estimate()
            report.say(words)
            outcome = "not marked: the reason is above"
        for number, mark in marks_of(course).items():
            most = limit_of(mark, course)
            if report.microseconds is not None:
                outcome = f"it takes {report.microseconds:.1f} us; this mark needs {most:.1f} or less"
            report.judge(number, report.microseconds is not None and report.microseconds <= most, outcome)


def main() -> None:
    source = Path(__file__).resolve().parent.parent
    if sys.argv[1:] == ["--prepare"]:
        environment = {"PATH": SYSTEM_PATH}  # as for a submission, so that the compiler is the same
        command = [*MAKE, "JOBS=1", "NVCC=", "tools"]
        subprocess.run(command, cwd=source / "harness", env=environment, check=True)
        return
    course = json.loads((source / "course.json").read_text())
    report = Report(course, source.parent / "results" / "results.json")
    try:
        grader = Grader(course, source / "harness", safest([source.parent], on_gradescope=True))
        print(grader.grade(Upload.of_folder(source.parent / "submission"), report))
    except Refusal as refusal:
        report.say(f"The submission was not graded. {refusal}")
    except BaseException as error:
        report.say(f"The autograder failed: {error!r}. Tell the course's staff.")
        raise


if __name__ == "__main__":
    main()
