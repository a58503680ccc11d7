"""Float16 on tensor cores follows float32, and repeats its own bits."""

import numpy as np
import pytest
from engine_support import assert_follows_float32, assert_same_bits, state
from support import ROOT, mlp_train
from training_support import same_bytes, train

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator


@pytest.mark.parametrize(
    ("engine", "widths", "settings"),
    [
        ("graph", "784-256-10", "first=46"),
        ("graph", "784-256-10", "sms=1"),
        ("graph", "37-45-19-70", "rows=50 batch=20 activation=tanh steps=4"),
        ("resident", "784-256-10", "first=46 steps=2"),  # on clusters
        ("resident", "330-150-16", "rows=50 batch=20 steps=3 lr=0.001 optimizer=adamw smoothing=0.1"),
        ("resident", "330-150-5", "rows=50 batch=20 steps=5 lr=0.01 sms=16 dropout=0.2 loss=mse"),
        ("resident", "896-40-3", "rows=50 batch=20 steps=2 lr=0.01 sms=16 loss=brier decay=0.1"),
        ("resident", "330-150-5", "rows=50 batch=20 steps=2 lr=0.01 weighted=1 held=9 held_at=5"),
        ("resident", "330-150-5", "rows=50 batch=20 steps=2 lr=0.01 sms=16 loss=bce"),
        ("resident", "330-500-13", "rows=50 batch=20 steps=2 lr=0.01 dropout=0.2"),  # wide
        ("resident", "330-200-100-7", "rows=50 batch=20 steps=3 lr=0.01 dropout=0.2"),  # deep
        ("resident", "330-290-128-16", "rows=50 batch=20 steps=2 lr=0.001 optimizer=adamw smoothing=0.1"),
        ("resident", "784-256-10", "sms=15"),  # too few SMs for a cluster
        ("resident", "37-45-19", "rows=50 batch=20 sms=12 steps=6 lr=0.01"),
        ("resident", "37-45-5", "rows=50 batch=20 steps=6 lr=0.01 dropout=0.2"),
        ("resident", "37-45-5", "rows=50 batch=20 steps=6 lr=0.01 sms=16 loss=mse"),
    ],
)
def test_float16_moves_the_weights_as_float32_does(engine, widths, settings, device):
    assert_follows_float32(engine, f"widths={widths} {settings}", device)


@pytest.mark.parametrize(
    "settings",
    [
        "widths=330-150-5 steps=5 dropout=0.2",  # the two configs of sm90_f16; an epoch's batches serve twice
        "widths=500-60-13 steps=4 reshuffle=1 bias=0",
        "widths=330-150-16 steps=3 smoothing=0.1",  # not the plain config
        "widths=37-45-5 steps=4 dropout=0.2",  # generic
    ],
)
def test_resident_float16_has_the_same_bits_on_fewer_sms(settings, device):
    settings += " rows=50 batch=20 lr=0.01 precision=f16"
    assert_same_bits(state("resident", f"{settings} sms=16", device), state("resident", settings, device))


@pytest.mark.parametrize("settings", ["widths=500-60-30-5 bias=0", "widths=500-60-5 optimizer=adamw"])
def test_narrow_float16_models_side_by_side_have_the_bits_of_each_alone(settings, device):
    """Each has two clusters. With 16 SMs they run in turn."""
    settings += " rows=50 batch=20 steps=2 lr=0.01 precision=f16 models=2"
    assert_same_bits(state("resident", f"{settings} sms=16", device), state("resident", settings, device))


@pytest.mark.gpu
@pytest.mark.parametrize("models", [1, 3])
@pytest.mark.parametrize(
    "widths", ["784-256-10", "784-512-10", "784-256-128-10", "784-128-64-10", "784-300-100-10"]
)
def test_float16_runs_agree(widths, models):
    """The driver fails if a repeat differs."""
    state("resident", f"widths={widths} steps=940 repeats=100 precision=f16 models={models}", "gpu")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "flags", ["--shuffle once", "--shuffle epoch --schedule cosine", "--hidden 512", "--hidden 128-64"]
)
def test_a_float16_sweep_has_the_bits_of_its_models_alone(flags):
    """Nine models do not fill their last launch, so they take turns."""
    flags += " --recipe capstone --epochs 8 --precision f16 --validation 0.1"
    mlp_train("sweep", *flags.split(), "--device", "gpu", "--seed", "1..9", "--out", "runs")
    for seed in 1, 5, 9:
        train(f"{flags} --seed {seed}", data=ROOT / "data", device="gpu")
        assert same_bytes("model.safetensors", f"runs/models/{seed}.safetensors")


@pytest.mark.gpu
@pytest.mark.parametrize("hidden", ["256", "512", "256-128"])
def test_float16_is_as_accurate_as_float32(hidden):
    def accuracy(precision, seed):
        flags = f"--recipe capstone --hidden {hidden} --schedule cosine --precision {precision} --seed {seed}"
        return train(flags, data=ROOT / "data", device="gpu")["test_accuracy"]

    single, half = (
        np.mean([accuracy(precision, seed) for seed in range(1, 6)]) for precision in ("f32", "f16")
    )
    assert single > 0.8 and abs(half - single) <= 0.003
