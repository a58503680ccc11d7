"""Includes point only one way, and each header stands alone."""

import re
import shutil
from pathlib import Path

import pytest
import support

SOURCE = support.ROOT / "src"
LAYERS = ["base", "device", "kernels", "ops", "data", "model", "reference", "engines", "cases", "commands"]
FILES = sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cuh")])
GUARDED = [path for path in FILES if "#pragma once" in path.read_text()]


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
    assert [path for path in GUARDED if path in reached_from(path)] == []


def test_every_file_opens_with_its_purpose():
    assert [path for path in FILES if not path.read_text().startswith("// ")] == []


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++, whose precompiled headers chain")
def test_each_header_compiles_alone():
    """Each starts from the largest header that it includes anyway, precompiled, which saves minutes."""
    reach = {path: reached_from(path) for path in GUARDED}
    compiled, failures = {}, {}
    for index, path in enumerate(sorted(GUARDED, key=lambda path: len(reach[path]))):
        start = max(sorted(reach[path] & compiled.keys()), key=lambda other: len(reach[other]), default=None)
        Path(f"{index}.h").write_text(f'#include "{path}"\n')
        flags = [
            "-std=c++17",
            "-fpch-instantiate-templates",
            *(["-include-pch", compiled[start]] if start else []),
        ]
        done = support.run(
            "clang++", *flags, "-x", "c++-header", f"{index}.h", "-o", f"{index}.pch", code=None
        )
        if done.returncode == 0:
            compiled[path] = Path(f"{index}.pch").resolve()
        else:
            failures[path.name] = next(line for line in done.stderr.splitlines() if "error" in line)
    for file in compiled.values():
        file.unlink()
    assert failures == {}
