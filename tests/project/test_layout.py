"""What each wing may include, that includes point only one way, and that each header stands alone."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import support

ROOT = support.ROOT
MAY_INCLUDE = {
    "base": {"base"},
    "nogpu": {"base", "nogpu"},
    "course": {"base", "nogpu", "course"},
    "trainer": {"base", "nogpu", "trainer", "include"},
    "front": {"base", "nogpu", "course", "trainer", "front"},
}
TRAINER_LAYERS = ["device", "model", "ops", "data", "files", "engines", "api", "cli", "library"]
FILES = sorted(
    path
    for wing in MAY_INCLUDE
    for path in (ROOT / wing).rglob("*")
    if path.is_file()
    and path.suffix in (".h", ".cuh", ".cu", ".cpp", "")
    and not {"ladder", "autograder", "labs", "starter"} & set(path.relative_to(ROOT).parts)
)
GUARDED = [
    path for path in FILES if "#pragma once" in path.read_text().splitlines() and path.name != "parts.h"
]


def includes(path):
    """A quoted name is looked for beside the file, and then in the root."""
    names = re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)
    return [((path.parent if (path.parent / name).exists() else ROOT) / name).resolve() for name in names]


def wing(path):
    return path.relative_to(ROOT).parts[0]


def layer(path):
    return path.relative_to(ROOT).parts[1] if wing(path) == "trainer" else None


def reached_from(path):
    reached, waiting = set(), includes(path)
    while waiting:
        if (next_one := waiting.pop()) not in reached:
            reached.add(next_one)
            waiting += includes(next_one)
    return reached


def test_a_wing_includes_only_what_it_may():
    assert [
        (path, other)
        for path in FILES
        for other in includes(path)
        if wing(other) not in MAY_INCLUDE[wing(path)]
    ] == []


def test_a_layer_of_the_trainer_includes_only_from_those_before_it():
    pairs = [(path, other) for path in FILES for other in includes(path) if layer(path) and layer(other)]
    assert pairs and not [
        pair for pair in pairs if TRAINER_LAYERS.index(layer(pair[1])) > TRAINER_LAYERS.index(layer(pair[0]))
    ]
    assert not [pair for pair in pairs if list(map(layer, pair)) == ["library", "cli"]]


def test_the_trainer_never_reaches_a_learners_kernels():
    done = support.run(
        "make", "-C", ROOT, "-n", "-B", "build/libmlp_train.so", env={"PATH": os.environ["PATH"]}
    )
    assert "trainer/" in done.stdout and "mlp_train.cu" not in done.stdout


def test_the_typed_core_leaves_the_process_to_its_caller():
    """Training and predicting know nothing of flags, signals or exit codes, and print nothing."""
    core = [path for path in FILES if layer(path) in ("data", "files", "engines", "api")]
    forbidden = re.compile(r"\b(Flags|Options|Exit|printResult|printMessage|Progress|signal|_?exit)\b[ (:&]")
    assert [path for path in core if forbidden.search(re.sub(r'//.*|".*"', "", path.read_text()))] == []


def test_every_file_is_used():
    for_programs = {*(ROOT / "nogpu/include").rglob("*"), *(ROOT / "nogpu").glob("*.h")}
    made = [
        "front/parts.h",
        "course/main.cpp",
        "course/analyze.cpp",
        "course/checked_kernels.cu",
        "nogpu/tool/main.cpp",
        "nogpu/analysis/program.cpp",
        "nogpu/emulator/hooks.cpp",
        "nogpu/checks/host_heap.cpp",
    ]
    made += [
        "trainer/library/library.cpp",
        "tests/drivers/ops.cu",
    ]  # the general tensor operation is a library
    roots = [ROOT / name for name in made]
    assert not set(FILES) - for_programs - set(roots).union(*map(reached_from, roots))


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
    """A header that follows only what it includes anyway is as good as alone, so one run serves a chain. The
    standard headers that every part is built with are compiled once."""
    support.run(
        "clang++",
        "-std=c++17",
        "-fpch-instantiate-templates",
        "-x",
        "c++-header",
        ROOT / "make/standard.h",
        "-o",
        "standard.pch",
    )
    compile = [
        "clang++",
        "-std=c++17",
        "-fsyntax-only",
        "-include-pch",
        "standard.pch",
        f"-I{ROOT}",
        "-x",
        "c++",
    ]

    def compiled(chain):
        return support.run(*compile, "-", input="".join(f'#include "{path}"\n' for path in chain), code=None)

    all_chains = chains()
    assert sorted(path for chain in all_chains for path in chain) == GUARDED
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = [done for done in pool.map(compiled, all_chains) if done.returncode != 0]
    errors = {next(line for line in done.stderr.splitlines() if "error" in line) for done in failed}
    assert not errors, "\n".join(sorted(errors))
