"""Finds the marked sections of a lab's file, and replaces what they hold."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

MARK = re.compile(r"[ \t]*//[ \t=-]*(begin|end) section[ \t]+(\w+(?:-\w+)*)")  # as in course/splice.awk
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S)


@dataclass(frozen=True)
class Section:
    line: int  # of its opening mark, from 1
    text: str  # the whole lines between its marks


def sections_of(source: str) -> dict[str, Section]:
    """Those that have both their marks, in the file's order."""
    lines = source.split("\n")
    found: dict[str, Section] = {}
    opened, first = "", 0
    for number, line in enumerate(lines, 1):
        if mark := MARK.match(line):
            if mark[1] == "end" and mark[2] == opened:
                found.setdefault(
                    opened, Section(first, "".join(f"{each}\n" for each in lines[first : number - 1]))
                )
            opened, first = mark[2] if mark[1] == "begin" else "", number
    return found


def with_sections(source: str, new: Mapping[str, Section]) -> str:
    """A new section keeps its own line numbers in messages, unless its line is 0."""
    lines = source.split("\n")
    text, copied, shift = "", 0, 0  # `shift` is how far the compiler's count is ahead of the old file's
    for name, old in sections_of(source).items():
        if section := new.get(name):
            text += "".join(f"{line}\n" for line in lines[copied : old.line])
            if section.line not in (0, old.line + shift):
                text += f"#line {section.line + 1}\n"
                shift = section.line - old.line
            text += section.text
            copied = old.line + old.text.count("\n")
            shift += section.text.count("\n") - old.text.count("\n")
    return text + "\n".join(lines[copied:])


def outside_sections(source: str) -> list[str]:
    return with_sections(source, dict.fromkeys(sections_of(source), Section(0, ""))).split("\n")
