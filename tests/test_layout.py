"""Includes point only one way, and each header stands alone."""

import re
import shutil
from pathlib import Path

import pytest
import support

SOURCE = support.ROOT / "src"
LAYERS = ["base", "device", "kernels", "ops", "data", "model", "reference", "engines", "cases", "commands"]
FILES = sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cuh")])
GUARDED = [path for path in FILES if "#pragma once" in path.read_text().splitlines()]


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
    for_learners = set((SOURCE / "device/emulator/include").iterdir())  # stand-ins for CUDA's headers
    assert not set(FILES) - reached_from(support.ROOT / "mlp_train.cu") - for_learners


def test_no_header_includes_itself_in_a_circle():
    assert [path for path in GUARDED if path in reached_from(path)] == []


def test_every_file_opens_with_its_purpose():
    assert [path for path in FILES if not path.read_text().startswith("// ")] == []


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_each_header_compiles_alone():
    """Much-used headers are precompiled, and each starts from the largest that it includes anyway."""
    reach = {path: reached_from(path) | {path} for path in GUARDED}
    precompiled, errors = {}, {}
    for index, path in enumerate(sorted(GUARDED, key=lambda path: len(reach[path]))):
        start = max(
            sorted(reach[path] & precompiled.keys()), key=lambda other: len(reach[other]), default=None
        )
        users = sum(path in others for others in reach.values())
        keep = users >= 6 and (not start or len(reach[path] - reach[start]) >= 10)
        if keep:
            flags = ["-fpch-instantiate-templates", "-o", f"{index}.pch"]
        else:
            flags = ["-fsyntax-only", *(["-include-pch", precompiled[start]] if start else [])]
        Path(f"{index}.h").write_text(f'#include "{path}"\n')
        done = support.run("clang++", "-std=c++17", *flags, "-x", "c++-header", f"{index}.h", code=None)
        if done.returncode != 0:
            errors[path.name] = next(line for line in done.stderr.splitlines() if "error" in line)
        elif keep:
            precompiled[path] = f"{index}.pch"
    assert not errors, "\n".join(f"{name}: {error}" for name, error in errors.items())
