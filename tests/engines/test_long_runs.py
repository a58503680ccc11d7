"""Whole training runs on a GPU, many times over: one result, and no hang."""

import os
from pathlib import Path

import numpy as np
import pytest
from engine_support import assert_same_bits, engine_command, state
from support import ROOT, run
from training_support import same_bytes, start, train, wait_for

pytestmark = pytest.mark.gpu


def test_the_whole_capstone_gives_one_model_file():
    data = ROOT / "data"
    assert train("--recipe capstone --engine simd", "want.safetensors", data)["steps"] == 940
    for engine, sms in [("unfused", ""), ("fused", ""), ("graph", ""), ("resident", ""), ("resident", "60")]:
        flags = f"--recipe capstone --engine {engine}"
        result = train(flags, data=data, device="gpu", env=os.environ | {"MLP_TRAIN_SMS": sms})
        assert result["engine"] == engine
        assert same_bytes("model.safetensors", "want.safetensors"), (engine, sms)


def test_the_steps_by_which_auto_times_two_engines_leave_no_trace():
    """The estimates for this network lie close together, and its 64,000 steps are enough to time both."""
    x = np.random.default_rng(0).standard_normal((1 << 19, 64), np.float32)
    np.savez("data.npz", x_train=x, y_train=x[:, :10].argmax(1))
    flags = "--recipe capstone --hidden 192-128 --batch 1024 --optimizer adamw --lr 0.001 --epochs 125"
    train(f"{flags} --engine graph", "want.safetensors", "data.npz", device="gpu")
    train(f"{flags} --engine auto", data="data.npz", device="gpu")
    assert same_bytes("model.safetensors", "want.safetensors")


def test_a_thousand_resident_runs_agree():
    assert_same_bits(state("resident", "steps=940 repeats=1000", "gpu"), state("simd", "steps=940"))


@pytest.mark.parametrize("settings", ["clip=1", "widths=784-257-10", "widths=784-512-10 clip=1", "batch=256"])
def test_a_thousand_runs_agree_in_each_config_of_sm90_f32(settings):
    settings += " steps=94"
    assert_same_bits(state("resident", f"{settings} repeats=1000", "gpu"), state("simd", settings))


def test_a_thousand_sweeps_agree_in_sm90_sweep():
    """Held to few multiprocessors, the engine takes that kernel for few models."""
    settings = "widths=784-256-10 models=4 sms=8 steps=48"
    notes = run(*engine_command("resident", f"{settings} repeats=1000", "gpu")).stderr
    assert "variant sm90_sweep" in notes
    assert_same_bits(np.fromfile("state.bin"), state("simd", settings))


@pytest.mark.parametrize("settings", ["models=64", "models=100 widths=784-200-10 dropout=0.2"])
def test_a_sweep_that_fills_the_chip_has_the_same_bits(settings):
    settings += " steps=94"
    assert_same_bits(state("resident", f"{settings} repeats=3", "gpu"), state("graph", settings, "gpu"))


@pytest.mark.parametrize("settings", ["optimizer=adamw lr=0.001", "widths=784-100-10 batch=50 clusters=0"])
def test_a_long_resident_run_has_the_same_bits(settings):
    """With AdamW, that is 190 million roots and quotients by sm90_f32's own routines."""
    settings += " steps=940"
    assert_same_bits(state("resident", f"{settings} repeats=20", "gpu"), state("simd", settings))


@pytest.mark.parametrize("network", ["steps=470", "steps=100 widths=784-128-64-10 batch=64 lr=0.01"])
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_resident_runs_agree_beside_another_process(precision, network):
    flags = "train --device gpu --engine graph --lr 0.001 --epochs 100000 --out other --checkpoint started"
    with start(flags) as other:
        try:
            wait_for(Path("started").exists, other)
            got = state("resident", f"{network} repeats=1000 precision={precision}", "gpu")
            assert other.poll() is None
        finally:
            other.kill()
    alone = (
        state("simd", network) if precision == "f32" else state("resident", f"{network} precision=f16", "gpu")
    )
    assert_same_bits(got, alone)
