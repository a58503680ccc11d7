"""`mlp_train bench` times what can run here, and says why the rest cannot."""

import json
from pathlib import Path

import pytest
from support import mlp_train
from training_support import blobs, refusal

ENGINES = {"unfused", "fused", "graph", "resident", "simd"}
SMALL = "bench --data data.csv --hidden 8 --batch 32 --lr 0.05 --epochs 2 --json bench.json"


def bench(flags):
    blobs()
    done = mlp_train(*f"{SMALL} {flags}".split())
    return done, json.loads(Path("bench.json").read_text())


def test_every_engine_is_timed_or_excused(device):
    done, report = bench(f"--device {device}")
    timed = [row["engine"] for row in report["results"]]
    excused = {row["engine"]: row["reason"] for row in report["not_timed"]}
    assert sorted([*timed, *excused]) == sorted(ENGINES)
    assert all(f"the {name} engine is not timed: {why}" in done.stderr for name, why in excused.items())
    if device == "gpu":
        assert not excused
    else:
        assert timed == ["simd"]
        assert "emulator" in excused["fused"] and "needs a GPU" in excused["resident"]

    fastest = min(row["us_per_step"] for row in report["results"])
    lines = done.stdout.splitlines()[2 : 2 + len(timed)]
    for row, line in zip(report["results"], lines, strict=True):
        figures = [row["us_per_step"], row["us_per_step_min"], row["us_per_step_max"]]
        assert 0 < figures[1] <= figures[0] <= figures[2]
        assert row["runs"] >= 3 and 1 <= row["epochs"] <= 2
        assert line.split()[:5] == [row["engine"], *(f"{x:.2f}" for x in [*figures, figures[0] / fastest])]


def test_models_go_in_waves():
    done, report = bench("--device cpu --threads 2 --models 5 --engine auto")
    assert (report["models"], report["models_per_wave"], report["not_timed"]) == (5, 2, [])
    assert [row["engine"] for row in report["results"]] == ["simd"]
    assert "a step and model: 5 models, 2 at a time" in done.stdout


@pytest.mark.gpu
def test_a_step_is_taken_apart_without_counters():
    done, report = bench("--device gpu")
    rows = {row["engine"]: row for row in report["results"]}
    assert [len(rows[name]["kernels"]) for name in ("fused", "unfused")] == [10, 16]
    assert all(launch["us"] > 0 and launch["kernel"] in done.stdout for launch in rows["fused"]["kernels"])
    cycles = rows["resident"]["milestone_cycles"]
    assert 0 < cycles["forward_done"] < cycles["step_done"] == max(cycles.values())


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--engine fused", 3, "emulator"),
        ("--engine graph", 3, "needs a GPU"),
        ("--precision f16", 3, "tensor cores"),
        ("--engine quick", 2, "--engine takes"),
        ("--models 0", 2, "--models takes"),
        ("--epochs 0", 2, "nothing to time"),
        ("--lr 1e6", 1, "diverged at step"),
        ("--json data.csv", 2, "--json would replace it"),
    ],
)
def test_what_cannot_be_timed_is_refused(flags, code, cause):
    blobs()
    assert cause in refusal(f"{SMALL} --device cpu {flags}", code=code)
    assert not Path("bench.json").exists()
