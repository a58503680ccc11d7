"""Prints a source file with all of the project's headers written in: single_file.py SOURCE NAME [FOLDER ...]

A header is looked for beside the file that includes it, then in the project's root and in each FOLDER.
"""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'\s*#\s*include\s+(["<])([^">]+)')
REOPENED = re.compile(r"^}  // namespace (\S+)\n((?:\n|//.*\n)*)namespace \1 {\n", re.MULTILINE)
ONCE = "#pragma once"
FOR_TOOLS = re.compile(r"// (NOLINT|clang-format o)|#pragma once|#line ")


class Inliner:
    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.numbers = itertools.count()
        self.branches: list[int] = []  # a number for each open branch of an #if
        self.written: dict[Path, list[list[int]]] = {}  # the branches in which each header stands
        self.system_headers: set[str] = set()

    def is_new(self, header: Path) -> bool:
        """Whether the compiler may come here without having seen it. Notes that it now has."""
        places = self.written.setdefault(header, [])
        if any(place == self.branches[: len(place)] for place in places):
            return False
        places.append(self.branches.copy())
        return True

    def header_of(self, line: str, path: Path) -> Path | None:
        """The project's header that a line of `path` includes, if it does."""
        if not (match := INCLUDE.match(line)):
            return None
        folders = [path.parent, *self.folders] if match[1] == '"' else self.folders
        return next(
            ((folder / match[2]).resolve() for folder in folders if (folder / match[2]).is_file()), None
        )

    def expand(self, path: Path, banner: str) -> Iterator[str]:
        """The banner and the file's opening comment wait for its first code, so they follow its includes."""
        lines = path.read_text(encoding="utf-8").splitlines()
        purpose = list(itertools.takewhile(lambda line: line.startswith("//"), lines))
        opening = ["", banner, *purpose, ""] if banner else []
        for line in lines[len(purpose) :]:
            if header := self.header_of(line, path):
                yield from self.include(header)
            elif line.startswith("#include <") and not self.branches:
                self.system_headers.add(line)
            elif not FOR_TOOLS.match(line) and (line or not opening):
                self.follow(line)
                yield from (*opening, line)
                opening = []

    def follow(self, line: str) -> None:
        if line.startswith(("#el", "#endif")):
            self.branches.pop()
        if line.startswith(("#if", "#el")):
            self.branches.append(next(self.numbers))

    def include(self, path: Path) -> Iterator[str]:
        """A header first met inside an #if may be skipped there, so it comes again, behind a guard."""
        once = ONCE in path.read_text(encoding="utf-8").splitlines()
        if once and not self.is_new(path):
            return
        name = os.path.relpath(path)
        guard = "MLP_" + re.sub(r"\W", "_", name).upper()
        lines = list(self.expand(path, f"// ---- {name} ".ljust(110, "-")))
        yield from (
            [f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"]
            if once and any(self.written[path])
            else lines
        )


def main() -> None:
    source, name = Path(sys.argv[1]), sys.argv[2]
    inliner = Inliner([ROOT, *map(Path, sys.argv[3:])])
    code = list(inliner.expand(source, ""))
    lines = [
        "// The full mlp_train as one generated file. The file to read is mlp_train.cu: this holds a",
        "// translated copy. The licence is at the end. Either of these builds it:",
        "//",
        *(
            f"//   {compiler} -std=c++17 -O3 {name} -lz -o mlp_train"
            for compiler in ["nvcc -arch=sm_75", "g++ -pthread -x c++"]
        ),
        "",
        *sorted(inliner.system_headers, key=lambda line: (".h>" not in line, line)),
        *code,
        "",
        *(f"// {line}".rstrip() for line in (ROOT / "LICENSE").read_text("utf-8").splitlines()),
        "",
    ]
    text = REOPENED.sub(r"\2", "\n".join(lines))
    sys.stdout.buffer.write(re.sub(r"\n{3,}", "\n\n", text).encode())


if __name__ == "__main__":
    main()
