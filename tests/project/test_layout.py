"""Includes point only one way, and each header stands alone."""

import re
import shutil

import pytest
import support

SOURCE = support.ROOT / "src"
LAYERS = [
    "base",
    "device",
    "kernels",
    "model",
    "reference",
    "training",
    "cases",
    "ops",
    "data",
    "files",
    "engines",
    "api",
    "cli",
    "analysis",
    "library",
]
FILES = sorted(path for path in SOURCE.glob("*/**/*") if path.is_file() and path.suffix != ".map")
GUARDED = [path for path in FILES if "#pragma once" in path.read_text().splitlines()]


def includes(path):
    """Device code is named from src/device/, where compile_twice.h includes it."""
    found = re.findall(r'^\s*#\s*(include|define MLP_DEVICE_CODE) "([^"]+)"', path.read_text(), re.MULTILINE)
    return [
        ((path.parent if how == "include" else SOURCE / "device") / name).resolve() for how, name in found
    ]


def layer(path):
    if path.name == "mlp_train.h":
        return LAYERS.index("library")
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


def test_the_capstone_stands_alone():
    """It reaches no tuned engine, table reader or command, and nothing of the emulator."""
    reached = reached_from(SOURCE / "capstone.cu")
    assert max(map(layer, reached)) == LAYERS.index("cases")
    assert not [path for path in reached if {"emulator", "ptx"} & set(path.relative_to(SOURCE).parts)]


def test_the_typed_core_leaves_the_process_to_its_caller():
    """Training and predicting know nothing of flags, signals or exit codes, and print nothing."""
    core = [path for path in FILES if LAYERS[layer(path)] in ("data", "files", "engines", "api")]
    forbidden = re.compile(r"\b(Flags|Options|Exit|printResult|printMessage|Progress|signal|_?exit)\b[ (:&]")
    assert [path for path in core if forbidden.search(re.sub(r'//.*|".*"', "", path.read_text()))] == []


def test_every_file_is_used():
    for_learners = set((SOURCE / "device/emulator/include").rglob("*"))  # stand-ins for CUDA's headers
    roots = [
        support.ROOT / "mlp_train.cu",
        SOURCE / "cli/cases_only.cpp",
        SOURCE / "library/library.cpp",
        SOURCE / "device/emulator/hooks.cpp",
        SOURCE / "device/emulator/pass_syntax.h",  # the translated kernels include it
        SOURCE / "training/translated.cu",
        SOURCE / "analysis/main.cpp",
    ]
    roots += (support.ROOT / "tests/drivers").glob("ops.cu")  # the general tensor operation is a library
    assert not set(FILES) - for_learners - set(roots).union(*map(reached_from, roots))


def test_no_header_includes_itself_in_a_circle():
    assert [path for path in GUARDED if path in reached_from(path)] == []


def test_every_file_opens_with_its_purpose():
    assert [path for path in FILES if not path.read_text().startswith("// ")] == []


def chains():
    """The headers in as few lists as can be, such that each includes all before it: a bipartite matching."""
    reach = {path: reached_from(path) for path in GUARDED}
    largest_first = sorted(GUARDED, key=lambda path: -len(reach[path]))
    before = {}

    def find_next(path, tried):
        for later in reversed(largest_first):
            if path in reach[later] and later not in tried:
                tried.add(later)
                if later not in before or find_next(before[later], tried):
                    before[later] = path
                    return True
        return False

    found = [[path] for path in largest_first if not find_next(path, set())]
    for chain in found:
        while chain[0] in before:
            chain.insert(0, before[chain[0]])
    return found


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
@pytest.mark.slow
def test_each_header_compiles_alone():
    """A header that follows only what it includes anyway is as good as alone, so one run serves a chain."""
    errors, compiled = set(), []
    for chain in chains():
        source = "".join(f'#include "{path}"\n' for path in chain)
        done = support.run(
            "clang++", "-std=c++17", "-fsyntax-only", "-x", "c++", "-", input=source, code=None
        )
        if done.returncode != 0:
            errors.add(next(line for line in done.stderr.splitlines() if "error" in line))
        compiled += chain
    assert sorted(compiled) == GUARDED
    assert not errors, "\n".join(sorted(errors))
