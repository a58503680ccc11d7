"""A new option stops the build in each place that would otherwise ignore it, or take it for another."""

import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, run

pytestmark = pytest.mark.slow

TABLE = "trainer/engines/capabilities.h"
REFERENCE = next(ROOT.glob("*/reference/model.h")).relative_to(ROOT).as_posix()
VECTOR_UNITS = "trainer/engines/simd/units.h"
STEP = "trainer/engines/common/step.h"
STEP_WORK = "trainer/engines/common/step_work.h"


def files_that_object(header="", pattern="", replacement=""):
    """Compiles against a copy of trainer/ with one edit to a header of trainer/model."""
    shutil.copytree(ROOT / "trainer", "trainer")
    if header:
        path = Path("trainer/model", header)
        text, edits = re.subn(pattern, replacement, path.read_text(), count=1)
        assert edits == 1
        path.write_text(text)
    headers = [TABLE, REFERENCE, VECTOR_UNITS, STEP_WORK]
    Path("all.cpp").write_text("".join(f'#include "{name}"\n' for name in headers))
    made = run("g++", "-std=c++17", "-fsyntax-only", "-w", "-I.", f"-I{ROOT}", "all.cpp", code=None)
    failed = {Path(name).resolve() for name in re.findall(r"^(\S+?):\d+:\d+: error", made.stderr, re.M)}
    assert bool(failed) == (made.returncode != 0), made.stderr
    return {
        path.relative_to(Path.cwd() if Path.cwd() in path.parents else ROOT).as_posix() for path in failed
    }


def test_nothing_objects_to_the_options_that_there_are():
    assert files_that_object() == set()


@pytest.mark.parametrize(
    ("header", "struct"), [("recipe.h", "Recipe"), ("network.h", "Network"), ("dataset.h", "Dataset")]
)
def test_a_new_field_must_be_declared(header, struct):
    assert files_that_object(
        header, rf"(?s)(struct {struct} {{.*?)\n}};", r"\1\npublic: int novel = 0;};"
    ) == {TABLE}


@pytest.mark.parametrize(
    ("header", "enum", "places"),
    [
        (
            "choices.h",
            "Activation",
            {TABLE, REFERENCE, VECTOR_UNITS, "trainer/ops/activation.h"},
        ),
        ("choices.h", "Loss", {TABLE, REFERENCE, "trainer/ops/loss.h"}),
        ("choices.h", "Optimizer", {TABLE, STEP, "trainer/ops/optimizer.h"}),
        ("recipe.h", "Precision", {TABLE}),
        ("recipe.h", "Schedule", {STEP}),
        ("recipe.h", "Shuffle", {STEP}),
    ],
)
def test_a_new_alternative_must_be_handled(header, enum, places):
    assert files_that_object(header, rf"(enum class {enum} .*)kCount", r"\1kNovel, kCount") == places
