"""The generic persistent kernel, on GPUs of several sizes, which make its planner choose each layout."""

import random
from pathlib import Path

import numpy as np
import pytest
from engine_support import assert_follows_float32, assert_same_bits, engine_command, state
from support import run

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator

# The planner's choices, and settings that give them. An epoch ends in a short batch, and a whole one follows.
CHOICES = [
    ("tiled=0 local in-shared", "widths=13-17-9-3 rows=50 batch=20 sms=1"),
    ("tiled=0 local in-shared turns", "widths=30-70-20-2 rows=50 batch=32 sms=4 models=7"),
    ("tiled=2", "widths=60-90-70-10 rows=100 batch=70 sms=1 shared_kb=64"),
    ("tiled=0", "widths=21-90-35-4 rows=150 batch=100 sms=6"),
    ("tiled=0", "widths=2100-12-5 rows=30 batch=17 sms=5"),  # rows longer than the block
    ("tiled=1", "widths=300-64-5 rows=150 batch=90 sms=16 shared_kb=48"),
    ("tiled=3", "widths=90-200-150-70 rows=60 batch=40 sms=7 shared_kb=48"),
    ("tiled=3 overlaps", "widths=40-130-130-130-3 rows=150 batch=100 sms=24 shared_kb=100"),
    ("tiled=1 stationary", "widths=300-40-5 rows=100 batch=60 sms=8 shared_kb=60"),
    ("tiled=1 stationary double-buffered specialized", "widths=700-60-20-10 rows=50 batch=30 sms=12"),
    # Twelve K splits.
    ("tiled=1 stationary double-buffered specialized", "widths=1300-8-3 rows=30 batch=17 sms=30"),
    # A task of one row takes the most room.
    ("tiled=0", "widths=20-32-64-5 rows=50 batch=32 sms=50"),
    (
        "tiled=2 overlaps stationary double-buffered specialized",
        "widths=300-130-130-3 rows=70 batch=40 sms=16",
    ),
    ("tiled=2 parts", "widths=10-32-32-3 rows=1800 batch=1030 sms=12 shared_kb=40"),
    ("tiled=1 parts chunks", "widths=10-64-64-3 rows=4500 batch=4200 sms=80 shared_kb=50"),
    ("tiled=1 parts", "widths=30-40-5 rows=550 batch=300 sms=12 shared_kb=24"),
    ("tiled=0 local parts", "widths=16-48-48-3 rows=1800 batch=1030 sms=10"),
]
LAYOUTS = [settings for _, settings in CHOICES]
RECIPES = ["", "activation=tanh dropout=0.2 clip=0.1 loss=mse"]


def random_settings(seed, precision):
    draw = random.Random(seed)
    hidden = [draw.randint(1, 90) for _ in range(draw.randint(0, 3))]
    widths = "-".join(map(str, [draw.randint(1, 150), *hidden, draw.choice([2, 3, 4, 5, 17, 40])]))
    batch = draw.randint(1, draw.choice([100, 400]))
    choices = {
        "sms": [1, 2, 3, 5, 12],
        "shared_kb": [100, 227],
        "models": [1, 1, 3],
        "loss": ["cross-entropy", "mse", "brier", "bce"],
        "activation": ["relu", "tanh", "sigmoid", "gelu"],
        "optimizer": ["sgd", "adamw"] if precision == "f32" else ["sgd"],
        "dropout": [0, 0.25],
        "bias": [0, 1, 1],
        "clip": [0, 0, 0.1],
    }
    drawn = " ".join(f"{name}={draw.choice(values)}" for name, values in choices.items())
    return f"widths={widths} batch={batch} rows={draw.randint(batch, 2 * batch)} {drawn}"


def layout(settings):
    run(*engine_command("resident", f"{settings} layout=1", "cpu"))
    return Path("state.bin").read_text()


@pytest.mark.parametrize(("choices", "settings"), CHOICES)
def test_the_layouts_are_what_the_other_tests_take_them_for(choices, settings):
    """If a new cost model moves one, find other settings that give it."""
    assert layout(settings) == choices


@pytest.mark.parametrize("recipe", [*RECIPES, "activation=gelu optimizer=adamw bias=0", "dropout=0.3"])
@pytest.mark.parametrize("settings", LAYOUTS)
def test_float32_has_the_bits_of_simd(settings, recipe, device):
    settings = f"{settings} {recipe} steps=4 lr=0.01"
    assert_same_bits(state("resident", settings, device), state("simd", settings))


def test_a_deep_network_finds_room_for_its_program(device):
    settings = f"widths={'-'.join(['4'] * 33)} rows=12 batch=8 steps=3 sms=4 shared_kb=64"
    assert_same_bits(state("resident", settings, device), state("simd", settings))


@pytest.mark.parametrize("seed", range(30))
def test_random_networks_have_the_bits_of_simd(seed, device):
    settings = f"{random_settings(seed, 'f32')} steps=4 lr=0.01"
    assert_same_bits(state("resident", settings, device), state("simd", settings))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_every_task_fits_the_room_that_its_stage_was_given(precision):
    """The planner emits one task of each stage. The engine emits all, and refuses one that does not fit."""
    draw = random.Random(1)
    for seed in range(40):
        card = f"sms={draw.choice([24, 40, 132])} shared_kb={draw.choice([64, 99, 227])}"
        state("resident", f"{random_settings(seed, precision)} {card} precision={precision} steps=0")


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("settings", LAYOUTS)
def test_float16_moves_the_weights_as_float32_does(settings, recipe, device):
    settings = f"{settings} {recipe} steps=3 lr=0.01"
    assert_follows_float32("resident", settings, device)


@pytest.mark.parametrize("seed", range(8))
def test_float16_has_the_same_bits_however_it_is_laid_out(seed, device):
    """So a model is the same alone and in a sweep."""
    settings = f"{random_settings(seed, 'f16')} steps=3 lr=0.01 precision=f16"
    assert_same_bits(
        state("resident", f"{settings} sms=1 shared_kb=100", device),
        state("resident", f"{settings} sms=7 shared_kb=227", device),
    )


@pytest.mark.parametrize("recipe", ["", "dropout=0.2"])
def test_float16_has_the_same_bits_however_it_spends_shared_memory(recipe, device):
    """An epoch's short last batch, and then a whole one."""
    settings = "widths=10-32-32-3 rows=18000 batch=17000 sms=107 first=1 steps=2 lr=0.01 precision=f16"
    assert layout(f"{settings} shared_kb=100") == "tiled=0 local parts"
    roomy = state("resident", f"{settings} shared_kb=100 {recipe}", device)
    for use, shared_kb in ("in-place", 48), ("accumulates", 64):
        tight = f"{settings} shared_kb={shared_kb}"
        assert layout(tight) == f"tiled=0 local parts chunks {use}"
        assert_same_bits(state("resident", f"{tight} {recipe}", device), roomy)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_model_that_diverges_leaves_nothing_in_the_workspace(precision, device):
    """Its NaNs must cross the polled exchange buffer, and the driver fails if the second run differs."""
    settings = "widths=13-70-9-3 rows=50 batch=40 sms=5 steps=8 loss=mse lr=1e30 repeats=2"
    run(*engine_command("resident", f"{settings} precision={precision}", device))
    assert np.isnan(np.fromfile("state.bin")[-1])


@pytest.mark.gpu
@pytest.mark.parametrize(
    "settings",
    [
        "widths=784-128-64-10 batch=64 steps=100",
        "widths=784-512-512-10 rows=1000 batch=64 steps=33",
        "widths=784-256-10 rows=1000 batch=256 steps=33",
        "widths=64-256-256-256-2 rows=1000 batch=256 steps=50",
        "widths=64-256-256-256-2 rows=1000 batch=256 steps=50 clip=0.5",
        "widths=32-64-64-64-4 rows=9000 batch=4096 steps=20",
        "widths=32-64-64-64-3 rows=40000 batch=16384 steps=10",  # too large to poll
        "widths=784-256-10 steps=50 sms=40 shared_kb=64 activation=tanh",  # as on a T4
    ],
)
def test_a_thousand_runs_agree(settings):
    """The driver fails if a repeat differs."""
    settings += " lr=0.01"
    assert_same_bits(state("resident", f"{settings} repeats=1000", "gpu"), state("simd", settings))
    state("resident", f"{settings} repeats=100 precision=f16 shared_kb=227", "gpu")
