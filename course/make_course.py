"""Writes the course kit: a starter tree with the kernels' bodies left to write, and a Gradescope zip."""

from __future__ import annotations

import argparse
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KIT = ROOT / "course" / "autograder"
DEFAULT_SEED = 20260829

# What a learner gets. The tests and the trainer stay behind: they hold right kernels.
STARTER = [
    "CHANGELOG.md",
    "LICENSE",
    "Makefile",
    "mlp_train.cu",
    *(f"make/{name}.mk" for name in ["toolchain", "parts", "check", "analyze", "profile"]),
    *(f"course/{pattern}" for pattern in ["*.h", "*.cu", "*.cpp", "*.awk", "audits/*", "run/*"]),
    "base/**/*",
    "nogpu/**/*",
    "data/*",
    *(f"docs/{name}.md" for name in ["learning", "kernels", "emulator", "analysis", "profiling"]),
    "docs/training-step.svg",
]
STARTER_MAKEFILE = (
    "# A kernel that is still to be written uses none of its parameters.\nWARNINGS += -Wno-unused-parameter\n"
)

COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)
SECTION = re.compile(r"^// -+ begin section .*?^// -+ end section ", re.S | re.M)
DEVICE_FUNCTION = re.compile(r"\b__(?:global|device)__\b([^;{}=]*\))\s*\{")


def closing_brace(code: str, opening: int) -> int:
    depth = 0
    for at in range(opening, len(code)):
        depth += (code[at] == "{") - (code[at] == "}")
        if depth == 0:
            return at
    raise ValueError("a function's braces do not match")


def without_bodies(source: str) -> str:
    """Empties every __global__ and __device__ function. Comments, signatures and launches stay."""
    code = COMMENT_OR_LITERAL.sub(lambda found: " " * len(found.group()), source)
    kept, at = "", 0
    while found := DEVICE_FUNCTION.search(code, at):
        result = "" if re.search(r"\bvoid\s+\w+\s*\(", found.group(1)) else "  return {};\n"
        kept += source[at : found.end()] + "\n  // Write this.\n" + result
        at = closing_brace(code, found.end() - 1)
    if at == 0:
        raise ValueError("it has no kernel")
    return kept + source[at:]


def starter_files() -> dict[str, bytes]:
    files = {}
    for pattern in STARTER:
        paths = sorted(path for path in ROOT.glob(pattern) if path.is_file() and path.name[-1] not in "~#")
        if not paths:
            sys.exit(f"{ROOT / pattern}: is missing, and the starter needs it")
        files.update({path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths})
    try:
        capstone = files["mlp_train.cu"].decode()
        files["mlp_train.cu"] = SECTION.sub(lambda found: without_bodies(found[0]), capstone).encode()
    except ValueError as error:
        sys.exit(f"mlp_train.cu: a section cannot be made a starter: {error}")
    files["README.md"] = (ROOT / "course" / "starter_README.md").read_bytes()
    files["make/starter.mk"] = STARTER_MAKEFILE.encode()
    files["mlp_train.ipynb"] = (ROOT / "course" / "mlp_train.ipynb").read_bytes()
    return files


def course_settings(path: Path, seed: int) -> dict[str, Any]:
    """A teacher's course.json, checked, with the seed and each rung's estimate."""
    rungs = json.loads((ROOT / "course" / "ladder" / "estimates.json").read_text())
    try:
        usual = json.loads((KIT / "course.json").read_text())
        course = {"seed": seed, **usual, **json.loads(path.read_text(encoding="utf-8-sig")), "rung_us": rungs}
        for mark in course["speed_marks"]:
            if set(mark) not in ({"rung", "points"}, {"us", "points"}):
                raise ValueError(
                    f'a speed mark has "points", and "rung" or "us"; {json.dumps(mark)} does not'
                )
            if "rung" in mark and mark["rung"] not in rungs:
                raise ValueError(f"there is no rung {mark['rung']!r}; the rungs are {', '.join(rungs)}")
            if not all(isinstance(mark.get(key, 0), (int, float)) for key in ("us", "points")):
                raise ValueError(f'"points" and "us" are numbers; in {json.dumps(mark)} one is not')
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"{path}: {error}")
    return course


def add_course_options(parser: argparse.ArgumentParser) -> None:
    def seed(text: str) -> int:
        if not 0 <= int(text) < 2**64:
            raise argparse.ArgumentTypeError("the seed must be from 0 to 2^64 - 1")
        return int(text)

    parser.add_argument("--seed", type=seed, default=DEFAULT_SEED, help="the seed that the grading uses")
    parser.add_argument("--settings", type=Path, default=KIT / "course.json", help="your own course.json")


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    """The same files always give the same archive."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def write_tree(folder: Path, files: dict[str, bytes]) -> None:
    """Refuses to replace a kernel that someone has worked on."""
    for name, content in files.items():
        path = folder / name
        if name == "mlp_train.cu" and path.exists() and path.read_bytes() != content:
            sys.exit(f"{path}: differs from the starter's, and would be lost; move or remove {folder} first")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write into")
    add_course_options(parser)
    options = parser.parse_args()
    settings = course_settings(options.settings, options.seed)

    starter = starter_files()
    write_tree(options.out / "starter", starter)
    write_zip(options.out / "starter.zip", {f"starter/{name}": content for name, content in starter.items()})

    # The autograder's harness is the starter too, so a submission finds no answer there to include.
    grader = {f"harness/{name}": content for name, content in starter.items()}
    grader.update({name: (KIT / name).read_bytes() for name in ["setup.sh", "run_autograder", "grade.py"]})
    grader["course.json"] = (json.dumps(settings, indent=2) + "\n").encode()
    write_zip(options.out / "autograder.zip", grader)

    print(f"for learners: {options.out / 'starter'}, also as starter.zip")
    print(f"for Gradescope: {options.out / 'autograder.zip'}, with seed {options.seed}")
    if options.seed == DEFAULT_SEED:
        print("learners know that seed; pick your own with: make course SEED=N", file=sys.stderr)


if __name__ == "__main__":
    main()
