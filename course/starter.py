"""The files of a lab's starter. nogpu and the audits travel as archives, which its make unpacks."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import posixpath
import re
import sys
import tarfile
from pathlib import Path

from autograder.choice import INCLUDE
from autograder.report import Course, limit_of
from lab import DEFAULT_SEED, ROOT, Lab, text_of
from stubs import with_stubs

Files = dict[str, bytes]
PARTS = ROOT / "course" / "starter"
HANDED_OUT = ".handed-out"  # a copy of the file as the learner got it

# The tests, the ladder, the labs and the trainer stay behind: they hold right kernels.
NOGPU = [
    "LICENSE",
    "base/**/*",
    "nogpu/**/*",
    "make/toolchain.mk",
    "make/parts.mk",
    "course/*.awk",
    "course/starter/tools.mk",
]
AUDITS = [
    *(f"course/{pattern}" for pattern in ["*.h", "*.cu", "*.cpp", "audits/*", "run/*"]),
    *(f"make/{name}.mk" for name in ["check", "analyze", "profile"]),
]
GUIDES = ["docs/nogpu.md", "docs/emulator.md", "docs/analysis.md"]
CAPSTONE_GUIDES = ["docs/learning.md", "docs/kernels.md", "docs/profiling.md"]

LINK = re.compile(r"(!?)\[([^\]]*)\]\((?!\w+:)([^)#\s]*)[^)]*\)")
MAKE_TARGET = re.compile(r"(?:^|`|&& )make ([a-z][\w-]*)", re.M)
OF_THE_REPOSITORY = re.compile(r"(?<![\w/])(tests|bench|trainer|course)/")


def files_of(folder: Path, patterns: list[str]) -> Files:
    files = {}
    for pattern in patterns:
        paths = sorted(path for path in folder.glob(pattern) if path.is_file() and path.name[-1] not in "~#")
        if not paths:
            sys.exit(f"{folder / pattern}: is missing, and the starter needs it")
        files.update({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
    return files


def packed(files: Files) -> bytes:
    """The same files always give the same archive."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(data), 10**9
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(content.getvalue(), mtime=0)


def makefile(lab: Lab, course: Course, archives: Files) -> str:
    settings = {
        "LAB": lab.file.stem,
        "TOOLS": "build/tools-" + hashlib.sha256(b"".join(archives.values())).hexdigest()[:8],
        "ARCHIVES": " ".join(archives),
        "CASE": ",".join(str(case["number"]) for case in course["cases"]),
        "SEED": DEFAULT_SEED,
    }
    if lab.is_capstone:
        settings["CASE"] = "" if len(course["cases"]) == 8 else settings["CASE"]
        settings["TENSOR_CORES"] = "1" if course.get("tensor_cores") else ""
        settings["CORNERS"] = "1" if course.get("corners", True) else ""
    else:
        arguments, flags = (
            re.sub("#", r"\#", course[key].replace("$", "$$")) for key in ("arguments", "flags")
        )
        settings["SPEED_CASE"] = course["speed_case"]
        settings["ARGUMENTS"] = arguments.format(
            number="$$number", seed="$(SEED)", seconds=course["case_seconds"]
        )
        settings["FLAGS"] = flags
    lines = "".join(f"{name} = {value}".rstrip() + "\n" for name, value in settings.items())
    rules = [
        text_of(PARTS / "common.mk"),
        text_of(PARTS / ("capstone/rules.mk" if lab.is_capstone else "lab.mk")),
    ]
    return "\n".join(["# `make help` lists the targets.\n", lines, *rules])


def notebook(lab: Lab) -> bytes:
    book = json.loads(text_of(ROOT / "course" / "mlp_train.ipynb").replace("mlp_train", lab.file.stem))
    return json.dumps(book, indent=1).encode() + b"\n"


def for_learners(page: str, targets: set[str]) -> str:
    """A guide of the repository's, without what it says of targets and folders that a starter lacks."""

    def is_foreign(text: str) -> bool:
        return bool(
            OF_THE_REPOSITORY.search(LINK.sub(r"\2", text)) or set(MAKE_TARGET.findall(text)) - targets
        )

    parts = []
    for part in re.split(r"^(?=## )", page, flags=re.M):
        blocks = []
        for block in re.findall(r"```.*?```|\S.*?(?=\n\n|\n?\Z)", part, re.S):
            if block.startswith(("```", "|", "- ")):
                block = "\n".join(row for row in re.split(r"\n(?!  )", block) if not is_foreign(row))
            elif is_foreign(block):
                break  # what follows it may depend on it
            if not re.fullmatch(r"(```\w*\n```)?", block):
                blocks.append(block)
        parts += blocks if len(blocks) > 1 or not part.startswith("## ") else []
    return "\n\n".join(parts) + "\n"


def without_dead_links(name: str, files: Files) -> bytes:
    def kept(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link[3]))
        return link[0] if not link[3] or target in files else link[2]

    return LINK.sub(kept, files[name].decode(errors="replace")).encode()


def lab_files(lab: Lab) -> Files:
    """Its data, its audits, the headers that it includes, and its lesson with the pictures in that."""
    readme = lab.folder / "README.md"
    lesson = text_of(readme) if readme.exists() else f"# {lab.file.stem}\n"
    names = [name for _, name in INCLUDE.findall(with_stubs(lab))]
    names += [name for mark, _, name in LINK.findall(lesson) if mark] + ["audits.cuh"]
    paths = [lab.folder / name for name in names if ".." not in name and not name.startswith("/")]
    paths += sorted((lab.folder / "data").rglob("*"))
    files = {path.relative_to(lab.folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
    commands = text_of(PARTS / "commands.md").replace("LAB", lab.file.stem)
    return {**files, "README.md": f"{lesson.rstrip()}\n\n{commands}".encode(errors="replace")}


def marks_for_speed(lab: Lab, course: Course) -> str:
    """For the end of the guide."""
    timed = "a step" if lab.is_capstone else "your launches"
    rows = "".join(f"| {limit_of(mark, course):.1f} | {mark['points']} |\n" for mark in course["speed_marks"])
    return rows and (
        "\n## Marks for speed\n\nThey count once every case passes.\n\n"
        f"| The most that `make analyze` may give for {timed}, in µs | Points |\n|---|---|\n{rows}"
    )


def starter_files(lab: Lab, course: Course) -> Files:
    archives = {"nogpu.tar.gz": packed(files_of(ROOT, NOGPU))}
    if lab.is_capstone:
        archives["audits.tar.gz"] = packed(files_of(ROOT, AUDITS))
    rules = makefile(lab, course, archives)
    targets = set(re.findall(r"^([a-z-]+):.*## ", rules, re.M))
    guides = files_of(ROOT, GUIDES + CAPSTONE_GUIDES * lab.is_capstone)
    files = {name: for_learners(page.decode(), targets).encode() for name, page in guides.items()}
    if lab.is_capstone:
        files |= files_of(ROOT, ["data/*", "docs/training-step.svg"]) | files_of(lab.folder, ["README.md"])
    else:
        files |= lab_files(lab)
    files.update(dict.fromkeys([lab.file.name, HANDED_OUT], with_stubs(lab).encode(errors="surrogateescape")))
    files.update({**archives, "Makefile": rules.encode(), f"{lab.file.stem}.ipynb": notebook(lab)})
    return {
        name: without_dead_links(name, files) if name.endswith(".md") else data
        for name, data in files.items()
    }


def write_tree(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
