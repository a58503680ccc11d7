"""The six labs: their solutions pass, their stubs and mistakes fail, and only the fast one earns the mark.

Each lab is compiled once with all its versions, of which $VERSION picks one.
"""

import functools
import json
import os
import re
from pathlib import Path

import pytest
from autograder.sections import sections_of
from lab import LABS, lab_named
from lab_mistakes import MISTAKES
from stubs import with_stubs
from support import ROOT, built, run

NAMES = sorted(path.name for path in LABS.iterdir())


def course_of(name):
    return json.loads((LABS / name / "course.json").read_text())


def expected_stdout(name):
    return "".join(f"case {case['number']} {case['name']}: passed\n" for case in course_of(name)["cases"])


@functools.cache
def versions_of(name):
    """The section's name, which is its function's too, and its text in each version."""
    lab = lab_named(name)
    ((section, plain),) = sections_of(lab.file.read_text()).items()
    versions = {"plain": plain.text, "fast": (lab.folder / "fast" / f"{section}.cuh").read_text()}
    versions["stub"] = sections_of(with_stubs(lab))[section].text
    for title, mistake in MISTAKES[name].items():
        assert versions[mistake.solution].count(mistake.old) == 1, title
        versions[title] = versions[mistake.solution].replace(mistake.old, mistake.new)
    return section, versions


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """program(name, mode) gives a function that runs a version of that lab."""

    @functools.cache
    def compiled(name, mode):
        folder = tmp_path_factory.mktemp(name)
        section, versions = versions_of(name)
        titles = list(versions)[: None if mode == "check" else 2]
        text = ""
        for number, title in enumerate(titles):
            (folder / f"version{number}.cuh").write_text(versions[title])
            text += f'namespace version{number} {{\n#include "version{number}.cuh"\n}}\n'
        functions = ", ".join(f"version{number}::{section}" for number in range(len(titles)))
        text += f"decltype(&version0::{section}) kVersions[] = {{{functions}}};\n"
        text += f'const auto {section} = kVersions[std::atoi(std::getenv("VERSION"))];\n'
        (folder / f"{section}.cuh").write_text(text)
        environment = os.environ | {"PART": "lab", "KERNELS": str(folder), "NVCC": ""}
        spliced = run("awk", "-f", ROOT / "course/splice.awk", LABS / name / f"{name}.cu", env=environment)
        (folder / "all.cu").write_text(spliced.stdout)
        if mode == "gpu":
            compiler = ["nvcc", "-std=c++17", "-O3", "-arch=native", "-Werror", "all-warnings"]
        else:
            built("nogpu-tool")
            compiler = [ROOT / "build/bin/nogpu", "build", f"--{mode}"]
        run(*compiler, folder / "all.cu", "-o", folder / "all", env=environment)

        def run_version(title, *arguments, code=0, **variables):
            variables["VERSION"] = str(titles.index(title))
            return run(folder / "all", *arguments, code=code, env=os.environ | variables, timeout=300)

        return run_version

    return compiled


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_both_solutions_pass_with_the_same_stdout(name, device, program):
    for solution in ["plain", "fast"]:
        done = program(name, "gpu" if device == "gpu" else "check")(solution, "--seed", 77)
        assert (done.stdout, done.stderr) == (expected_stdout(name), "")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_stub_fails_every_case_at_its_section(name, program):
    (section,) = sections_of((LABS / name / f"{name}.cu").read_text()).values()
    for case in course_of(name)["cases"]:
        done = program(name, "check")("stub", "--case", case["number"], code=1)
        assert done.stdout == f"case {case['number']} {case['name']}: FAILED\n"
        assert f"{name}.cu:{section.line}: " in done.stderr and "likely cause" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "title"), [(name, title) for name in NAMES for title in MISTAKES[name]])
def test_a_mistake_fails_with_its_line(name, title, program):
    mistake, text = MISTAKES[name][title], versions_of(name)[1][title]
    report = program(name, "check")(title, code=1).stderr
    assert re.search(mistake.says, report), report
    lines = [
        text.split("\n")[int(number) - 1]
        for number in re.findall(r"(?:version\d+\.cuh:|on line )(\d+)", report)
    ]
    if mistake.line is None:
        assert lines or re.search(rf"{name}\.cu:\d+: ", report), report
    else:
        assert any(mistake.line in line for line in lines), report


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_by_the_estimate_the_plain_solution_misses_the_mark(name, program):
    course, times = course_of(name), {}
    for solution in ["plain", "fast"]:
        program(name, "analyze")(solution, "--case", course["speed_case"], NOGPU_JSON=f"{solution}.json")
        kernels = json.loads(Path(f"{solution}.json").read_text())["kernels"]
        times[solution] = sum(kernel["estimated_us"] for kernel in kernels)
    assert course["speed_marks"] == [{"rung": "fast", "points": 2}]
    assert times["plain"] > 1.2 * course["speed_slack"] * times["fast"], times


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_the_speed_case_passes_on_a_gpu_and_is_timed(name, program):
    for solution in ["plain", "fast"]:
        done = program(name, "gpu")(solution, "--case", course_of(name)["speed_case"], "--time")
        assert (
            done.stdout.endswith("speed: passed\n")
            and float(re.fullmatch(r"time: (.*) us\n", done.stderr)[1]) > 0
        )


def test_the_labs_share_their_tools_to_the_letter():
    """Each lab must stand alone as one file, so a change to one's tools goes to all."""
    texts = [(LABS / name / f"{name}.cu").read_text() for name in NAMES]
    assert len(NAMES) == 6
    assert len({text[text.index("// ==== Tools") : text.index("// ==== The cases")] for text in texts}) == 1


@pytest.mark.parametrize("name", NAMES)
def test_a_stub_is_plain_and_holds_nothing_of_a_solution(name):
    versions = versions_of(name)[1]
    assert "// Write this." in versions["stub"] and "<<<" in versions["stub"]
    assert not re.search("template|__shared__|threadIdx|atomicAdd", versions["stub"])
