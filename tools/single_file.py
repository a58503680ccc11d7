"""Prints a source file with all of its own headers written in: single_file.py SOURCE NAME [-DMACRO ...]"""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'\s*#\s*include\s+(?:"([^"]+)"|(\w+))')
PATH_MACRO = re.compile(r'\s*#\s*define\s+(\w+)\s+"([^"]+\.(?:h|cuh))"')
REOPENED = re.compile(r"^}  // namespace (\S+)\n((?:\n|//.*\n)*)namespace \1 {\n", re.MULTILINE)
TEST = re.compile(r"#if(n?)def (\w+)")
SYSTEM_HEADERS = "#include <all of them>"  # marks where they are gathered
ONCE = "#pragma once"
FOR_TOOLS = re.compile(r"// (NOLINT|clang-format o)|#pragma once")
SPLIT_BUILD = ("MLP_KERNELS_ONLY", "MLP_SEPARATE_PARTS", "MLP_TRANSLATED", "MLP_USES_TENSOR_CORES")


def settled_lines(path: Path, defined: dict[str, bool]) -> Iterator[str]:
    """The file, with each #ifdef and #ifndef of a macro in `defined` resolved."""
    branches: list[bool | None] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("#if"):
            test = TEST.match(line)
            branches.append(defined[test[2]] != bool(test[1]) if test and test[2] in defined else None)
        ours = line.startswith(("#if", "#el", "#endif")) and branches[-1] is not None
        if not ours and False not in branches:
            yield line
        if ours and line.startswith("#elif"):
            raise SystemExit(f"{path}: cannot follow an #elif after a test of {', '.join(defined)}")
        if ours and line.startswith("#else"):
            branches[-1] = not branches[-1]
        if line.startswith("#endif"):
            branches.pop()


class Inliner:
    def __init__(self, defined: dict[str, bool]) -> None:
        self.defined = defined
        self.macros: dict[str, str] = {}  # for `#include MLP_DEVICE_CODE`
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

    def expand(self, path: Path, banner: str) -> Iterator[str]:
        """The banner and the file's opening comment wait for its first code, so they follow its includes."""
        lines = list(settled_lines(path, self.defined))
        purpose = list(itertools.takewhile(lambda line: line.startswith("//"), lines))
        opening = ["", banner, *purpose, ""] if banner else []
        for line in lines[len(purpose) :]:
            if match := INCLUDE.match(line):
                yield from self.include((path.parent / (match[1] or self.macros[match[2]])).resolve())
            elif line.startswith("#include <") and not self.branches:
                yield from [] if self.system_headers else [SYSTEM_HEADERS]
                self.system_headers.add(line)
            elif not FOR_TOOLS.match(line) and (line or not opening):
                self.follow(line)
                yield from (*opening, line)
                opening = []

    def follow(self, line: str) -> None:
        if match := PATH_MACRO.match(line):
            self.macros[match[1]] = match[2]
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
    defined = dict.fromkeys(SPLIT_BUILD, False) | {word[2:]: word[1] == "D" for word in sys.argv[3:]}
    compilers = ["nvcc -arch=sm_75", *([] if defined.get("__CUDACC__") else ["g++ -pthread -x c++"])]
    inliner = Inliner(defined)
    lines = [
        *itertools.takewhile(lambda line: line.startswith("//"), settled_lines(source, defined)),
        "//",
        f"// Generated from {source} and its headers. Its licence is at the end. To build this file:",
        *(f"//   {compiler} -std=c++17 -O3 {name} -lz -o mlp_train" for compiler in compilers),
        "",
        *inliner.expand(source, ""),
        "",
        *(f"// {line}".rstrip() for line in (ROOT / "LICENSE").read_text("utf-8").splitlines()),
        "",
    ]
    headers = sorted(inliner.system_headers, key=lambda line: (".h>" not in line, line))
    text = REOPENED.sub(r"\2", "\n".join(lines)).replace(SYSTEM_HEADERS, "\n".join(headers))
    sys.stdout.buffer.write(re.sub(r"\n{3,}", "\n\n", text).encode())


if __name__ == "__main__":
    main()
