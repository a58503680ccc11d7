"""Grades a submission: builds our harness with only its kernels, runs each case on the emulator, and
marks the speed of kernels that pass.

results.json is written first of all and then kept up to date, so a learner always gets a result.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent
CAPSTONE = "mlp_train.cu"
KERNELS = Path("kernels")  # where the submission's own files go
SECTIONS = ["bias.cuh", "column_sum.cuh", "gemm.cuh", "relu.cuh", "sgd.cuh", "softmax.cuh"]
HARNESSES = ["build/harness/cpu.o", "build/harness/analysis.o"]
MAKE = ["make", "--silent", "NVCC=", "CXX=g++"]
# Left alone, g++ takes over 1 GB for the harness. This has it collect its garbage sooner.
FRUGAL = "CXXFLAGS=--param=ggc-min-expand=20 --param=ggc-min-heapsize=65536"
MOST_OUTPUT = 20_000  # bytes of a command's output that are kept
FIRST_MARK = 9  # the marks for speed are numbered after the cases


Course = dict[str, Any]


class Report:
    """Gradescope's results.json. A case scores nothing until it has passed."""

    def __init__(self, course: Course, path: Path) -> None:
        self.path = path
        self.microseconds: float | None = None
        self.started = time.monotonic()
        self.messages: list[str] = []
        self.tests = {
            case["number"]: {"number": str(case["number"]), "name": case["name"], "max_score": case["points"]}
            for case in course["cases"]
        }
        for number, mark in enumerate(course.get("speed_marks", []), FIRST_MARK):
            name = f"as fast as {mark['rung']}" if "rung" in mark else f"at most {mark['us']} us"
            self.tests[number] = {"number": str(number), "name": name, "max_score": mark["points"]}
        self.fail_all("not run: grading stopped before this case")

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def say(self, message: str) -> None:
        self.messages.append(message)
        self.write()

    def judge(self, number: int, passed: bool, output: str) -> None:
        test = self.tests[number]
        test.update(
            score=test["max_score"] if passed else 0, status="passed" if passed else "failed", output=output
        )

    def fail_all(self, output: str) -> None:
        for number in self.tests:
            self.judge(number, False, output)
        self.write()

    def write(self) -> None:
        results: dict[str, Any] = {
            "execution_time": round(self.seconds()),
            "output": "\n\n".join(self.messages),
            "output_format": "text",
            "test_output_format": "text",
            "tests": list(self.tests.values()),
            "leaderboard": [],
        }
        if self.microseconds is not None:
            results["leaderboard"] = [{"name": "Step (us)", "value": self.microseconds, "order": "asc"}]
        self.path.parent.mkdir(exist_ok=True)
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(results, indent=2) + "\n")
        draft.replace(self.path)


def drop_privileges() -> None:
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.setgroups([])
        os.setgid(nobody.pw_gid)
        os.setuid(nobody.pw_uid)


def run(command: list[str], work: Path, seconds: float) -> tuple[int | None, str]:
    """Runs a command without privileges. Returns its exit code (None if time ran out) and its output."""
    environment = {**os.environ, "HOME": str(work), "TMPDIR": str(work), "LC_ALL": "C"}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, cwd=work, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            start_new_session=True, preexec_fn=drop_privileges,
        )  # fmt: skip
        try:
            code: int | None = process.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # all that it started, too
        process.wait()
        log.seek(0)
        output = log.read(MOST_OUTPUT).decode(errors="replace")
        return code, output + ("\n[cut short]" if log.read(1) else "")


def kernel_settings(work: Path) -> list[str]:
    return [f"KERNELS={KERNELS}"] if (work / KERNELS).exists() else []


def build(program: str, work: Path, seconds: float) -> tuple[int | None, str]:
    kept = [f"--old-file={name}" for name in HARNESSES]
    return run([*MAKE, *kept, *kernel_settings(work), program], work, seconds)


def submitted(submission: Path, name: str) -> Path | None:
    """The file of that name, in a submission of loose files, of the kernels folder or of the whole tree."""
    found = [path for path in submission.rglob(name) if is_plain_file(path) and not is_ours(path, submission)]
    return min(
        found, key=lambda path: (len(path.parts), path.parent.name != KERNELS.name, path), default=None
    )


def is_ours(path: Path, submission: Path) -> bool:
    """A copy of the repository has files of the same names: the ladder's, the tests' and the trainer's."""
    folders = [folder for folder in path.parents if submission in folder.parents]
    return any(
        folder.name in ("course", "tests", "trainer") and (folder.parent / "nogpu").is_dir()
        for folder in folders
    )


def is_plain_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path


def take_kernels(submission: Path, work: Path, report: Report) -> None:
    """Copies in the kernel files with any headers beside them, and for the other sections mlp_train.cu.

    The harness is already compiled, so nothing of that file after its last section is used.
    """
    taken = {name: path for name in SECTIONS if (path := submitted(submission, name))}
    missing = [name for name in SECTIONS if name not in taken]
    for folder in sorted({path.parent for path in taken.values()}):
        for path in sorted(folder.glob("[!.]*")):  # macOS leaves a hidden twin of each file
            if path.suffix in (".cuh", ".h", ".hpp") and path.name != "interface.h" and is_plain_file(path):
                taken.setdefault(path.name, path)
    for name, path in taken.items():
        (work / KERNELS).mkdir(exist_ok=True)
        shutil.copyfile(path, work / KERNELS / name)
    graded = [str(path.relative_to(submission)) for path in taken.values()]

    capstone = submitted(submission, CAPSTONE)
    if missing and capstone and (not taken or b"begin section" in capstone.read_bytes()):
        shutil.copyfile(capstone, work / CAPSTONE)
        sections = ", ".join(Path(name).stem for name in missing)
        graded.append(f"the sections {sections} of {capstone.relative_to(submission)}")
        missing = []
    if graded:
        report.say("Graded: " + ", ".join(graded))
    if missing:
        report.say("Not in the submission, so taken from the starter: " + ", ".join(missing))


def options_of(course: Course) -> list[str]:
    return [f"--seed={course['seed']}", *(["--tensor-cores"] if course.get("tensor_cores") else [])]


def run_cases(course: Course, work: Path, report: Report) -> str:
    """The harness keeps its own results up to date, so they hold what was earned even if time runs out."""
    results = work / "earned.json"
    numbers = ",".join(str(case["number"]) for case in course["cases"])
    command = ["build/check/mlp_train", "--keep-going", f"--case={numbers}", *options_of(course)]
    command += [f"--timeout={course['case_seconds']}", f"--gradescope={results.name}"]
    code, output = run(command, work, course["total_seconds"] - report.seconds())
    if code is None:
        report.say("The autograder's time ran out before the last cases; look for a loop that never ends.")
    elif code not in (0, 1):
        report.say(f"The harness stopped early, with exit code {code}.")
    for test in json.loads(results.read_text(encoding="utf-8"))["tests"] if results.exists() else []:
        report.judge(int(test["number"]), test["status"] == "passed", test["output"])
    report.write()
    return output


def estimate(course: Course, work: Path, seconds: float) -> tuple[float | None, str]:
    """The step's time as `make analyze` gives it, or None; and what to tell the learner."""
    deadline = time.monotonic() + seconds
    code, output = build("build/analyze/mlp_train", work, seconds)
    if code == 0:
        command = ["build/analyze/mlp_train", "--json=speed.json", *options_of(course)]
        code, output = run(command, work, deadline - time.monotonic())
    if code != 0:
        return None, "The step could not be analysed" + (" in time." if code is None else ":\n" + output)
    advice = output[output.rfind("Estimated step") :]
    return json.loads((work / "speed.json").read_text())["estimated_us"], advice


Timer = Callable[[Course, Path, float], "tuple[float | None, str]"]


def mark_speed(course: Course, work: Path, report: Report, timer: Timer) -> None:
    outcome = "not marked: only kernels that pass every case get points for speed"
    if all(report.tests[case["number"]]["status"] == "passed" for case in course["cases"]):
        report.microseconds, words = timer(course, work, course["total_seconds"] - report.seconds())
        report.say(words)
        outcome = "not marked: the reason is above"
    for number, mark in enumerate(course.get("speed_marks", []), FIRST_MARK):
        most = mark["us"] if "us" in mark else course["rung_us"][mark["rung"]] * course["speed_slack"]
        if report.microseconds is not None:
            outcome = f"the step takes {report.microseconds:.1f} us; this mark needs {most:.1f} or less"
        report.judge(number, report.microseconds is not None and report.microseconds <= most, outcome)
    report.write()


@contextlib.contextmanager
def workspace(harness: Path) -> Iterator[Path]:
    """A copy of the harness, somewhere that `nobody` can reach and write."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        work = Path(folder)
        shutil.copytree(harness, work, dirs_exist_ok=True)
        if os.getuid() == 0:
            for path in [work, *work.rglob("*")]:
                shutil.chown(path, "nobody")
        yield work


def grade(course: Course, harness: Path, submission: Path, report: Report, timer: Timer = estimate) -> str:
    """Returns the harness's whole output, which holds the seed, and so is for instructors alone."""
    with workspace(harness) as work:
        take_kernels(submission, work, report)
        code, output = build("build/check/mlp_train", work, course["compile_seconds"])
        if code != 0:
            report.say("The kernels did not compile" + (" in time" if code is None else "") + ":\n" + output)
            report.fail_all("not run: the kernels did not compile; the compiler's message is above")
            return ""
        log = run_cases(course, work, report)
        mark_speed(course, work, report, timer)
        return log


def prepare(harness: Path, *settings: str) -> None:
    """Compiles all but the kernels, and keeps just the result."""
    subprocess.run([*MAKE, *settings, *HARNESSES], cwd=harness, check=True)
    shutil.rmtree(harness / "build" / "objects")


def main() -> None:
    if sys.argv[1:] == ["--prepare"]:
        return prepare(SOURCE / "harness", FRUGAL)
    course = json.loads((SOURCE / "course.json").read_text())
    report = Report(course, SOURCE.parent / "results" / "results.json")
    try:
        print(grade(course, SOURCE / "harness", SOURCE.parent / "submission", report))
    except Exception as error:
        report.say(f"The autograder failed: {error!r}. Tell the course's staff.")
        raise


if __name__ == "__main__":
    main()
