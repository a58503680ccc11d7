"""`nogpu analyze`: what it finds in a whole program, and how near its estimates are to a GPU's times."""

import functools
import json
import os
import subprocess
import xml.etree.ElementTree as ET

import pytest
from support import ROOT, nogpu_tool, run

from bench import estimates

SOURCE = ROOT / "tests/programs/analysed.cu"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("analysed") / "program"
    run(nogpu_tool(), "build", "--analyze", SOURCE, "-o", path)
    return path


def start(program, part, card="H100", **options):
    settings = {"NOGPU_CARD": card, **{f"NOGPU_{name.upper()}": str(path) for name, path in options.items()}}
    return subprocess.run([program, part], env={**os.environ, **settings}, text=True, capture_output=True)


@pytest.fixture(scope="module")
def analysed(program):
    @functools.cache
    def once(part, card="H100"):
        done = start(program, part, card, json=program.with_suffix(".json"), svg=program.with_suffix(".svg"))
        assert done.returncode == 0, done.stderr
        report = json.loads(program.with_suffix(".json").read_text())
        labels = [element.text for element in ET.parse(program.with_suffix(".svg")).iter()]
        return {**report, "stdout": done.stdout, "text": done.stderr, "labels": labels}

    return once


def advice_for(report, kind):
    """The lines of the source that it points to."""
    places = [advice["place"].split(":") for advice in report["advice"] if advice["kind"] == kind]
    assert all(file == SOURCE.name for file, _ in places)
    return "\n".join(SOURCE.read_text().splitlines()[int(line) - 1] for _, line in places)


def test_a_sample_gives_the_whole_launchs_counts_and_the_program_its_results(analysed):
    report = analysed("memory")
    launch = report["kernels"][1]
    assert 0 < launch["traced_blocks"] < 4096 and "scaled up" in report["text"]
    assert launch["global_load_sectors"] == launch["global_store_sectors"] == 2**20 // 8
    assert report["stdout"].split()[0] == str(2**20)


def test_events_give_the_estimate_and_the_report_says_so(analysed):
    report = analysed("memory")
    both = sum(launch["estimated_us"] for launch in report["kernels"][:2])
    assert float(report["stdout"].split()[1]) == pytest.approx(both, abs=0.01)
    assert "no measurement" in report["text"] and "no measurement" not in analysed("many")["text"]


def test_dram_serves_what_the_l2_cache_cannot_hold(analysed):
    assert [launch["dram_read_bytes"] for launch in analysed("memory")["kernels"][:4]] == [0] * 4
    _, large, evicted, kept = analysed("memory", "T4")["kernels"][:4]
    assert (large["dram_read_bytes"], large["dram_written_bytes"], large["limit"]) == (2**22, 2**22, "dram")
    assert (evicted["dram_read_bytes"], kept["dram_read_bytes"]) == (2**16, 0)


def test_a_small_table_stays_in_the_l1_cache(analysed):
    small, large = analysed("memory")["kernels"][5:]
    assert small["global_loads"] == large["global_loads"]
    fetched = [launch["busiest_multiprocessor"]["l2_load_sectors"] for launch in (small, large)]
    assert fetched[0] == pytest.approx(256 / 8, rel=0.1) and fetched[1] == pytest.approx(8 * 256, rel=0.1)


def test_loads_travel_together_as_far_as_nvcc_unrolls(analysed):
    report = analysed("loops")
    waits = {launch["name"]: launch["slowest_warp"]["far_waits"] for launch in report["kernels"][:8]}
    assert waits == pytest.approx(
        {
            "unrolled<1>": 800,
            "unrolled<16>": 50,
            "unrolled<1024>": 800,
            "signedStep": 200,
            "unsignedStep": 800,
            "mayAlias": 800,
            "restricted": 50,
            "chase": 800,
        },
        abs=1,
    )


def test_one_long_row_is_found_outside_the_sample(analysed):
    report = analysed("loops")
    even, uneven = report["kernels"][8:]
    assert uneven["traced_blocks"] < 4096 and uneven["estimated_us"] > 10 * even["estimated_us"]
    assert "sum += in[32 * i]" in advice_for(report, "balance")


def test_atomics_queue_unless_nvcc_can_combine_them(analysed):
    report = analysed("atomics")
    assert report["stdout"] == f"{2 * 2**16}\n"
    combined, loaded, floats = (launch["limits_us"]["atomics"] for launch in report["kernels"][:3])
    assert loaded == pytest.approx(32 * combined, rel=0.01) and floats > 2 * loaded
    assert "atomicAdd(total, 1.0F)" in advice_for(report, "atomics")
    ones, weights, floats = (launch["slowest_warp"]["wavefronts"] for launch in report["kernels"][3:])
    assert ones == 102 and weights == pytest.approx(3200, rel=0.02) and floats > 10 * weights


def test_float64_and_special_functions_have_their_own_rates(analysed):
    single, double, precise, fast = analysed("arithmetic", "T4")["kernels"]
    assert [launch["slowest_warp"]["float64_instructions"] for launch in (single, double)] == [0, 64]
    assert double["limit"] == "float64" and "x * x" in advice_for(analysed("arithmetic", "T4"), "float64")
    assert precise["instructions"] > 5 * fast["instructions"]


def test_many_launches_are_each_in_the_json_and_once_in_the_text(analysed):
    report = analysed("many")
    assert report["stdout"] == "2000\n" and len(report["kernels"]) == 2000
    assert {launch["global_load_sectors"] for launch in report["kernels"]} == {8}
    assert sum(launch["traced_blocks"] for launch in report["kernels"]) < 20
    assert report["text"].count("whole launch") == 1 and "2000 x addOne" in report["labels"]
    assert report["kernels_us"] == pytest.approx(2000 * report["kernels"][0]["estimated_us"], rel=0.01)
    assert advice_for(report, "launches")


def test_blocks_may_wait_for_each_other(analysed):
    report = analysed("waiting")
    assert report["stdout"] == "8\n2\n"
    assert [launch["name"] for launch in report["kernels"]] == ["waitForNext", "acrossGrid"]


def test_shared_memory_is_that_of_the_card(analysed, program):
    assert analysed("32", "T4")["kernels"][0]["occupancy"] == pytest.approx(2 / 32, abs=0.001)
    assert analysed("65")["kernels"][0]["shared_bytes"] == 65 * 1024
    refused = start(program, "65", "T4")
    assert refused.returncode != 0 and "the T4 allows 65536" in refused.stderr
    assert "Estimated" not in refused.stderr


def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(program, tmp_path):
    refused = start(program, "many", json=tmp_path / "missing/report.json")
    assert (refused.returncode, refused.stdout) == (2, "") and "missing" in refused.stderr


def test_the_estimates_are_near_a_gpus_times(program, tmp_path):
    """The quicker of the held-out cases. bench/estimates.py compares them all."""
    reading = json.loads(estimates.TIMES.read_text())["held_out"]
    cases = ["softmax-by-thread/2097152", "search/262144", "letters/131072", "sparse-ell/2097152"]
    cases += ["dot/10485760", "drift/2621440", "life/1536", "rank-sort/3072", "fourier/1536"]
    estimated = estimates.estimate("held_out", reading["card"], tmp_path, cases)
    assert sorted(estimated) == sorted(cases)
    for case, time in estimated.items():
        assert 1 / 1.5 <= time / reading["us"][case] <= 1.5, case
