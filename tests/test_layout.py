"""Includes point only one way, and each header stands alone."""

import os
import re
from pathlib import Path

import support

SOURCE = support.ROOT / "src"
LAYERS = ["base", "device", "kernels", "ops", "data", "model", "reference", "engines", "cases", "commands"]
HEADERS = sorted(SOURCE.rglob("*.h"))
FILES = sorted([*HEADERS, *SOURCE.rglob("*.cuh")])


def includes(path):
    """Device code is named from src/device/, where compile_twice.h includes it."""
    found = re.findall(r'^\s*#\s*(include|define MLP_DEVICE_CODE) "([^"]+)"', path.read_text(), re.MULTILINE)
    return [
        ((path.parent if how == "include" else SOURCE / "device") / name).resolve() for how, name in found
    ]


def layer(path):
    return LAYERS.index(path.relative_to(SOURCE).parts[0])


def reached_from(path):
    reached, waiting = set(), includes(path)
    while waiting:
        if (next_one := waiting.pop()) not in reached:
            reached.add(next_one)
            waiting += includes(next_one)
    return reached


def test_a_folder_includes_only_from_those_before_it():
    assert [(path, other) for path in FILES for other in includes(path) if layer(other) > layer(path)] == []


def test_the_program_uses_every_file():
    assert set(FILES) - reached_from(support.ROOT / "mlp_train.cu") == set()


def test_no_header_includes_itself_in_a_circle():
    guarded = [path for path in HEADERS if "#pragma once" in path.read_text()]
    assert [path for path in guarded if path in reached_from(path)] == []


def test_every_file_opens_with_its_purpose():
    assert [path for path in FILES if not path.read_text().startswith("// ")] == []


def test_each_header_includes_those_of_ours_that_it_needs():
    """The standard headers are precompiled, for speed; toolchains.py repeats this without them."""
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17"]
    names = {
        name
        for path in HEADERS
        for name in re.findall(r"^#include <([a-z_]+)>", path.read_text(), re.MULTILINE)
    }
    Path("standard.h").write_text("".join(f"#include <{name}>\n" for name in sorted(names)))
    support.run(*compiler, "-x", "c++-header", "standard.h", "-o", "standard.h.gch")
    assert support.headers_that_fail_alone(*compiler, "-include", "standard.h") == {}
