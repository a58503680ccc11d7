"""Prints a source file with all of its own headers written in: single_file.py mlp_train.cu"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s+(?:"([^"]+)"|(\w+))')
PATH_MACRO = re.compile(r'\s*#\s*define\s+(\w+)\s+"([^"]+\.(?:h|cuh))"')
CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")
ONCE = "#pragma once"
SPLIT_BUILD = ("MLP_KERNELS_ONLY", "MLP_HARNESS_ONLY")  # never defined for the whole program


def settled(directive: str) -> bool | None:
    """The value of an #if, if the split build's macros being undefined decides it."""
    word, _, condition = directive.split("//")[0].strip().partition(" ")
    condition = {"#ifdef": f"defined({condition})", "#ifndef": f"!defined({condition})"}.get(word, condition)
    terms = {term.strip() for term in condition.split("||")}
    if terms & {f"!defined({name})" for name in SPLIT_BUILD}:
        return True
    return False if terms <= {f"defined({name})" for name in SPLIT_BUILD} else None


def whole_program_lines(path: Path) -> Iterator[str]:
    """The file, without what only the split build of `make cases` compiles."""
    branches: list[bool | None] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("#if"):
            branches.append(settled(line))
        ours = line.startswith(("#if", "#el", "#endif")) and branches[-1] is not None
        if not ours and False not in branches:
            yield line
        if ours and line.startswith("#elif"):
            raise SystemExit(f"{path}: cannot follow an #elif after a test of {' or '.join(SPLIT_BUILD)}")
        if ours and line.startswith("#else"):
            branches[-1] = not branches[-1]
        if line.startswith("#endif"):
            branches.pop()


class Inliner:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.macros: dict[str, str] = {}  # for `#include MLP_DEVICE_CODE`
        self.written: set[Path] = set()
        self.guarded: set[Path] = set()
        self.depth = 0  # of #if

    def expand(self, path: Path) -> Iterator[str]:
        for line in whole_program_lines(path):
            if match := INCLUDE.match(line):
                yield from self.include((path.parent / (match[1] or self.macros[match[2]])).resolve())
                continue
            if match := PATH_MACRO.match(line):
                self.macros[match[1]] = match[2]
            elif match := CONDITIONAL.match(line):
                self.depth += 1 if match[1] == "if" else -1
            if line != ONCE:
                yield line

    def include(self, path: Path) -> Iterator[str]:
        """A header first met inside an #if may be skipped there, so it comes again, behind a guard."""
        if path in self.written:
            return
        name = path.relative_to(self.root).as_posix()
        if ONCE in path.read_text(encoding="utf-8").splitlines():
            (self.guarded if self.depth > 0 else self.written).add(path)
        guard = "MLP_" + re.sub(r"\W", "_", name).upper()
        yield f"// ---- {name} ".ljust(110, "-")
        if path in self.guarded:
            yield from (f"#ifndef {guard}", f"#define {guard}", *self.expand(path), "#endif")
        else:
            yield from self.expand(path)


def main() -> None:
    source = Path(sys.argv[1]).resolve()
    lines = [
        f"// Generated from {source.name} and its headers by `make single`: edit those, not this. To build:",
        "//   nvcc -std=c++17 -O3 -arch=sm_75 mlp_train_single.cu -lz -o mlp_train",
        "//   g++ -std=c++17 -O3 -pthread -x c++ mlp_train_single.cu -lz -o mlp_train",
        "//",
        *(f"// {line}".rstrip() for line in (source.parent / "LICENSE").read_text("utf-8").splitlines()),
        "",
        *Inliner(source.parent).expand(source),
    ]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main()
