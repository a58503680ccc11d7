"""Which engine and which of its kernels run, and why another cannot."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from engine_support import SMALL, assert_same_bits, engine_command, state
from support import mlp_train, run
from training_support import blobs, refusal

REFUSALS = {
    "cpu": [
        ("--engine graph", "the graph engine cannot run this: it needs a GPU"),
        ("--engine resident", "the resident engine cannot run this: it needs a GPU"),
        ("--engine simd --precision f16", "needs a GPU's tensor cores"),
    ],
    "gpu": [
        ("--engine graph --precision f64", "it has no float64 mode"),
        ("--engine fused --precision f16", "it has no float16 mode"),
        ("--engine resident --hidden 50000", "5-50000-3 at batch 32 does not fit"),
    ],
}


def test_an_engine_that_cannot_run_says_why(device):
    blobs()
    for flags, reason in REFUSALS[device]:
        command = f"train --data data.csv --out model.safetensors --lr 0.1 --batch 32 --device {device}"
        assert reason in refusal(f"{command} {flags}", code=3)
    assert not Path("model.safetensors").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("sms=6 shared_kb=16", "784-256-10 at batch 128 does not fit on 6 SMs with 16 KB"),
        ("rows=30 batch=30 widths=20000-8-3", "20000-8-3 at batch 30 does not fit"),
    ],
)
def test_the_resident_engine_knows_what_does_not_fit(settings, reason):
    assert reason in run(*engine_command("resident", settings, "cpu"), code=3).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "precision", "reason"),
    [
        ("resident", "f64", "it has no float64 mode; engines that have: `fused`, `unfused`, `simd`"),
        ("graph", "f64", "it has no float64 mode; engines that have: `fused`, `unfused`, `simd`"),
        ("simd", "f16", "it has no float16 mode; engines that have: `graph`, `resident`"),
        ("unfused", "f16", "it has no float16 mode; engines that have: `graph`, `resident`"),
    ],
)
def test_an_engine_declines_what_it_has_not_declared(engine, precision, reason):
    settings = f"{SMALL} widths=13-17-3 precision={precision}"
    assert reason in run(*engine_command(engine, settings, "cpu"), code=3).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ("widths=13-17-3", "resident, variant sm90_f32"),
        ("widths=13-17-3 activation=tanh", "resident, variant sm90_f32"),
        ("widths=13-17-3 models=100", "resident, variant generic"),
        ("widths=13-64-64-64-3 sms=12", "resident, variant generic"),
        ("widths=330-150-5 precision=f16", "resident, variant sm90_f16"),
        ("widths=37-45-19 precision=f16", "resident, variant generic"),
        ("widths=20000-8-3", "graph, variant tiled_f32"),  # `resident` has no room
        ("widths=500-200-3 rows=300 batch=300 sms=2", "graph, variant tiled_f32"),  # it has, but is slower
        ("widths=13-17-3 precision=f64", "fused, variant textbook"),
    ],
)
def test_auto_names_the_kernels_that_it_takes(settings, chosen):
    """The emulator stands in for an H100."""
    assert f"{chosen}:" in run(*engine_command("auto", f"{SMALL} steps=1 {settings}", "cpu")).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "variant", "option"),
    [
        ("widths=13-17-3 clip=0.1", "sm90_f32", "widths=13-17-17"),
        ("widths=784-512-10", "sm90_f32", "widths=784-513-10"),
        ("widths=784-512-10", "sm90_f32", "widths=785-512-10"),  # eight K splits leave no blocks for the head
        ("widths=784-256-10 rows=300 batch=256", "sm90_f32", "batch=257"),
        ("widths=130-256-2 rows=300 batch=256", "sm90_f32", "widths=70-256-2"),
        ("widths=64-256-4 rows=200 batch=128 models=64", "sm90_sweep", "optimizer=adamw"),
        ("widths=64-256-4 rows=200 batch=128 models=64", "sm90_sweep", "widths=64-254-4"),
        ("widths=64-256-4 rows=200 batch=128 models=64", "sm90_sweep", "batch=129"),
        ("widths=330-150-5 precision=f16", "sm90_f16", "clip=0.1"),
        ("widths=330-150-5 precision=f16", "sm90_f16", "activation=tanh"),
        ("widths=320-512-5 precision=f16", "sm90_f16", "widths=320-513-5"),
        ("widths=200-256-128-5 precision=f16", "sm90_f16", "widths=200-256-129-5"),
        ("widths=200-256-128-5 precision=f16", "sm90_f16", "widths=30-256-128-5"),
    ],
)
def test_the_generic_kernel_takes_what_one_for_sm_90_declines(settings, variant, option):
    for added, chosen in ("", variant), (option, "generic"):
        command = engine_command("resident", f"{SMALL} steps=0 {settings} {added}", "cpu")
        assert f"variant {chosen}:" in run(*command).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ("widths=784-256-10 models=64", "resident, variant sm90_sweep"),
        ("widths=784-256-10 models=16", "graph"),
        ("widths=784-256-10 models=64 precision=f16", "resident, variant sm90_f16"),
        ("widths=784-256-128-10 precision=f16", "resident, variant sm90_f16"),
        ("widths=784-256-128-10 models=64 precision=f16", "graph"),
        ("widths=16-2048-2 batch=256 precision=f16", "graph"),
        ("widths=784-96-96-10 batch=8192 activation=gelu precision=f16", "resident"),
        ("widths=8-32-32-26 batch=8192", "resident"),
        ("widths=64-192-128-10 batch=1024", "graph"),
        ("widths=54-128-128-128-3 optimizer=adamw", "resident"),
    ],
)
def test_auto_takes_what_an_h200_ran_faster(settings, chosen):
    """Each by a tenth or more."""
    assert chosen in run(*engine_command("auto", f"rows=8192 steps=0 {settings}", "cpu")).stderr


@pytest.mark.slow
def test_graph_takes_over_if_the_cooperative_launch_is_refused(device):
    """The plan counts on more multiprocessors than there are, as it does under MPS."""
    settings = "rows=300 batch=256 widths=20-64-64-64-64-64-2 sms=1000"
    notes = run(*engine_command("auto", settings, device)).stderr
    assert "the resident engine did not start, so graph takes over" in notes and "graph, variant" in notes
    assert_same_bits(np.fromfile("state.bin"), state("simd", settings))
    assert "cooperative launch" in run(*engine_command("resident", settings, device), code=None).stderr


@pytest.mark.parametrize("command", ["train --out model", "sweep --seed 1..2 --out runs", "bench"])
def test_each_command_reports_the_variant(command, device):
    blobs()
    flags = f"{command} --data data.csv --lr 0.1 --epochs 1 --device {device} --json result.json"
    scalar = os.environ | {"MLP_TRAIN_ISA": "scalar"}
    engine, variant = ("simd", "scalar") if device == "cpu" else ("graph", "tiled_f32")
    assert f"{engine}, variant {variant}" in mlp_train(*flags.split(), "--engine", engine, env=scalar).stderr
    assert f'"engine": "{engine}"' in Path("result.json").read_text()
    assert f'"variant": "{variant}"' in json.dumps(json.loads(Path("result.json").read_text()))
