"""Turns a lab's file into the starter's: each section becomes a stub."""

from __future__ import annotations

import re

from autograder.sections import COMMENT_OR_LITERAL, Section, sections_of, with_sections
from lab import Lab, text_of

DEVICE_FUNCTION = re.compile(r"(\b(?:void\s+)?__(?:global|device)__\b[^;{}]*\))[\sa-z]*\{")
HOST_FUNCTION = re.compile(
    r"^((?!(?:else|if|for|while|switch)\b)\w[\w:<>,*& ]*[ *&]\w+\([^;{}]*\))\s*\{", re.M
)
WRITE_THIS = "  // Write this.\n"


def closing_brace(code: str, opening: int) -> int:
    depth = 0
    for at in range(opening, len(code)):
        depth += (code[at] == "{") - (code[at] == "}")
        if depth == 0:
            return at
    return len(code)


def without_bodies(source: str) -> str:
    """Empties the kernels and __device__ functions, or with none the host functions.

    Comments outside them, signatures and launches stay. Of a section with no function, only comments stay.
    """
    code = COMMENT_OR_LITERAL.sub(lambda found: " " * len(found.group()), source)
    function = DEVICE_FUNCTION if DEVICE_FUNCTION.search(code) else HOST_FUNCTION
    if not function.search(code):
        return "".join(re.findall(r"^[ \t]*//.*\n", source, re.M)) + WRITE_THIS
    kept, at = "", 0
    while found := function.search(code, at):
        result = "" if re.search(r"\bvoid\s", found[1]) else "  return {};\n"
        kept += source[at : found.end()] + "\n" + WRITE_THIS + result
        at = closing_brace(code, found.end() - 1)
    return kept + source[at:]


def with_stubs(lab: Lab) -> str:
    """A stub is the lab's stubs/NAME.cuh, or else the section without its bodies."""
    source = text_of(lab.file)
    stubs = {}
    for name, section in sections_of(source).items():
        path = lab.folder / "stubs" / f"{name}.cuh"
        stubs[name] = Section(
            0, f"\n{text_of(path).rstrip()}\n\n" if path.exists() else without_bodies(section.text)
        )
    return with_sections(source, stubs)
