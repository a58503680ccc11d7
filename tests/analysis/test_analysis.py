"""`make analyze`: its counts by hand and beside Nsight Compute's, its estimate, and its refusals."""

import functools
import json
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from support import ROOT, built, run, section

HARNESS = "build/harness/analysis.o"
READINGS = json.loads((Path(__file__).parent / "readings.json").read_text())
RUNGS = sorted(name for name in READINGS if name.startswith("course/ladder/"))
COUNTS = ["global_load_sectors", "global_store_sectors", "shared_load_conflicts", "shared_store_conflicts"]


def analyze(kernels, folder, *settings, code=0):
    built(HARNESS)
    where = [
        f"KERNELS={'' if kernels == 'mlp_train.cu' else kernels}",
        f"LINKED={folder}",
        f"JSON={folder}/step.json",
    ]
    return run("make", "-s", "-C", ROOT, "-o", HARNESS, "analyze", *where, *settings, code=code)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    @functools.cache
    def once(kernels):
        folder = tmp_path_factory.mktemp("analysis")
        analyze(kernels, folder)
        return json.loads((folder / "step.json").read_text())

    return once


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """The folder of an analysis of drivers/probes/, its text, and its JSON."""
    folder = tmp_path_factory.mktemp("probes")
    shutil.copytree(ROOT / "tests/drivers/probes", folder / "mine")
    (folder / "mine/shipped.cuh").write_text(section("column_sum.cuh"))
    text = analyze(folder / "mine", folder, f"SVG={folder}/step.svg", "CARD=t4").stdout
    return folder, text, json.loads((folder / "step.json").read_text())


def launches_of(step, name, *keys):
    return [tuple(kernel[key] for key in keys) for kernel in step["kernels"] if kernel["name"] == name]


def test_sectors_follow_the_stride_and_the_alignment(probed):
    got = launches_of(
        probed[2], "copyGlobal", "global_load_sectors", "ideal_load_sectors", "global_store_sectors"
    )
    assert got == [(1, 1, 4), (4, 4, 4), (8, 4, 4), (32, 4, 4), (32, 4, 4), (5, 4, 4), (16, 16, 16)]


def test_bank_conflicts_follow_the_stride_and_the_width(probed):
    got = launches_of(probed[2], "throughShared", "shared_store_conflicts", "shared_load_conflicts")
    assert got == [(0, 0), (1, 1), (31, 31), (0, 0), (31, 0), (0, 0), (4, 4)]
    assert launches_of(probed[2], "readsFour", "shared_loads", "shared_load_conflicts") == [(1, 4 * 7)]


def test_lanes_that_part_meet_again(probed):
    assert launches_of(
        probed[2], "diverges", "global_loads", "global_load_sectors", "divergent_branches"
    ) == [(8, 32, 4)]
    assert launches_of(probed[2], "takesALock", "global_store_sectors") == [(32,)]


def test_counts_go_to_the_learners_lines(probed):
    source = (ROOT / "tests/drivers/probes/column_sum.cuh").read_text().splitlines()
    (kernel,) = [kernel for kernel in probed[2]["kernels"] if kernel["name"] == "readsFour"]
    (line,) = [line for line in kernel["lines"] if line["shared_load_conflicts"] > 0]
    assert line["file"] == "column_sum.cuh" and "sum += tile" in source[line["line"] - 1]
    assert f"column_sum.cuh:{line['line']} " in probed[1]
    for kernel in probed[2]["kernels"]:
        assert all(sum(line[key] for line in kernel["lines"]) == kernel[key] for key in COUNTS)


def test_the_parts_add_up_and_the_advice_is_ranked(probed):
    folder, text, step = probed
    assert step["card"] == "T4" and step["kernels"][0]["multiprocessors_used"] == 40
    assert [call["name"] for call in step["host_calls"]] == [
        "cudaMemset"
    ]  # the cudaMalloc was in the first step
    parts = [part["estimated_us"] for part in step["kernels"] + step["host_calls"]]
    assert step["estimated_us"] == pytest.approx(sum(parts), abs=0.02)
    gains = [advice["gain_us"] for advice in step["advice"]]
    assert len(gains) == 3 and gains == sorted(gains, reverse=True)
    assert f"Estimated step: {step['estimated_us']:.1f} us" in text
    labels = [element.text for element in ET.parse(folder / "step.svg").iter()]
    assert all(any(kernel["call"] in label for label in labels if label) for kernel in step["kernels"][:3])


def test_an_unknown_card_is_refused(probed):
    assert "the cards are H100" in run(probed[0] / "analyze/mlp_train", "--card=GTX", code=2).stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_one_core_gives_the_same_figures(probed):
    again = run("taskset", "-c", "0", probed[0] / "analyze/mlp_train", "--card=T4", "--data", ROOT / "data")
    assert again.stdout == probed[1]


@pytest.mark.slow
@pytest.mark.parametrize("kernels", [name for name in READINGS if "launches" in READINGS[name]])
def test_the_counts_are_those_of_nsight_compute(analysed, kernels):
    for ours, read in zip(analysed(kernels)["kernels"], READINGS[kernels]["launches"], strict=True):
        for key in COUNTS[:2]:
            assert ours[key] == pytest.approx(read[key], rel=0.05), (ours["call"], key)
        for kind in ("load", "store"):
            # The hardware also counts passes lost to the L1 cache. Real two-way conflicts make half.
            found, counted = ours[f"shared_{kind}_conflicts"], read[f"shared_{kind}_conflicts"]
            next_to_none = counted <= 0.1 * read[f"shared_{kind}_wavefronts"]
            assert next_to_none if found == 0 else found == pytest.approx(counted, rel=0.15), ours["call"]


@pytest.mark.slow
@pytest.mark.parametrize("kernels", READINGS)
def test_the_estimate_is_near_the_measured_step(analysed, kernels):
    assert 1 / 1.5 <= analysed(kernels)["estimated_us"] / READINGS[kernels]["step_us"] <= 1.5


@pytest.mark.slow
def test_each_rung_is_faster_than_the_last_and_has_its_mark(analysed):
    estimates = {Path(rung).name: analysed(rung)["estimated_us"] for rung in RUNGS}
    assert len(estimates) == 6
    for times in (list(estimates.values()), [READINGS[rung]["queued_step_us"] for rung in RUNGS]):
        assert times == sorted(times, reverse=True)
    assert json.loads((ROOT / "course/ladder/estimates.json").read_text()) == pytest.approx(
        estimates, rel=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize(("rung", "kind"), [(0, "coalesce"), (1, "tile"), (2, "registers"), (4, "split")])
def test_the_advice_leads_up_the_ladder(analysed, rung, kind):
    assert kind in [advice["kind"] for advice in analysed(RUNGS[rung])["advice"]]


HIDDEN_LOADS = "float copy[1]; void* (*volatile move)(void*, const void*, size_t) = ::memcpy; "


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (
            "  columnSumKernel<<<",
            "static int calls; if (++calls > 2) values.rows /= 2; columnSumKernel<<<",
            "columnSum .* is wrong",
        ),
        ("__global__", '__attribute__((no_sanitize("thread"))) __global__', "would hide this code"),
        (
            "sums[col] = sum;",
            HIDDEN_LOADS + "*copy = sum; move(sums + col, copy, 4);",
            "no store that can be seen",
        ),
        (
            "sum += values(row, col);",
            "{" + HIDDEN_LOADS + "move(copy, &values(row, col), 4); sum += *copy; }",
            "less than half of its inputs",
        ),
        (
            "  columnSumKernel<<<",
            "float first; cudaMemcpy(&first, values.data, 4, cudaMemcpyDeviceToHost); columnSumKernel<<<",
            "to the host",
        ),
    ],
)
def test_work_that_is_left_out_or_hidden_gets_no_estimate(old, new, says):
    Path("mine").mkdir()
    Path("mine/column_sum.cuh").write_text(section("column_sum.cuh").replace(old, new))
    done = analyze(Path("mine").resolve(), Path.cwd(), code=2)
    assert re.search(says, done.stderr) and not Path("step.json").exists(), done.stderr
