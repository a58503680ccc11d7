"""In float32 and float64, every engine gives the same bits as `simd`."""

import itertools
import random

import numpy as np
import pytest
from engine_support import CAPSTONE, SMALL, assert_same_bits, engine_command, state
from support import run

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator

# One hidden layer of ReLU.
SHALLOW = [
    f"{SMALL} widths=13-17-3",
    f"{SMALL} widths=1-1-2",
    f"{SMALL} widths=16-16-16 bias=0 reshuffle=1",
    f"{SMALL} widths=33-47-5 optimizer=adamw lr=0.01 decay=0.1 schedule=cosine",
    f"{SMALL} widths=15-20-1 loss=mse lr=0.01 decay=0.01",
    f"{SMALL} widths=15-20-6 loss=mse lr=0.01 bias=0",
    f"{SMALL} widths=9-40-7 loss=brier dropout=0.3",
    f"{SMALL} widths=9-24-33 smoothing=0.1",  # more outputs than a warp has lanes
    f"{SMALL} widths=9-24-70",  # more than the graph engine's head takes
    f"{SMALL} widths=1000-18-4 lr=0.01",  # the longest segments, which sm90_f32 declines
    f"{SMALL} widths=1030-18-4 lr=0.01",  # more than eight segments to a sum
    f"{SMALL} widths=7-300-4",  # a wider head than the constant shape
    f"{SMALL} widths=13-17-3 models=3 dropout=0.2 reshuffle=1",
    f"{SMALL} widths=9-24-5 loss=bce",
    f"{SMALL} widths=9-24-40 loss=bce optimizer=adamw lr=0.01",
    f"{SMALL} widths=9-24-5 weighted=1",
    f"{SMALL} widths=9-24-5 weighted=1 loss=brier",
    f"{SMALL} widths=9-24-3 held=9 held_at=17 reshuffle=1",
    f"{SMALL} widths=9-24-3 held=9 models=3",
    "rows=5 batch=1 steps=6 widths=13-17-3",
    "rows=330 batch=200 steps=3 widths=21-19-4",
]
GENERAL = [
    f"{SMALL} widths=13-3",
    f"{SMALL} widths=40-2 loss=mse lr=0.01 bias=0 optimizer=adamw",
    f"{SMALL} widths=11-35-9-18-7-4 dropout=0.2",  # more gradients than one launch takes
    f"{SMALL} widths=13-17-9-3 activation=tanh clip=0.1",
    f"{SMALL} widths=13-17-3 activation=sigmoid loss=brier",
    f"{SMALL} widths=13-17-9-70 activation=gelu dropout=0.2 optimizer=adamw lr=0.01",
    f"{SMALL} widths=13-17-3 clip=0.1 optimizer=adamw lr=0.01 models=2",
    "rows=1100 batch=1000 steps=2 widths=10-12-3",  # 100 rows on their own would have shorter segments
]

# What the persistent kernels decline.
UNFUSED = [
    f"{SMALL} widths=13-17-3 activation=identity dropout=0.2 nesterov=1 decay=0.1 schedule=invscaling",
    f"{SMALL} widths=13-17-9-3 convention=scikit-learn alpha=0.5 nesterov=1 models=2 clip=0.1",
    f"{SMALL} widths=13-17-2 convention=scikit-learn alpha=1 optimizer=adamw lr=0.01 beta2=0.9 epsilon=0.1",
    f"{SMALL} widths=9-24-3 row_weights=1 weighted=1 held=9 reshuffle=1",
    f"{SMALL} widths=19-24-2 row_weights=1 loss=mse lr=0.01 categories=4 expansion=window",
    *(f"{SMALL} widths=9-24-3 loss={name} lr=0.01" for name in ("mae", "huber", "poisson")),
    f"{SMALL} widths=9-24-40 loss=quantile row_weights=1 bias=0",
    "rows=300 batch=300 steps=3 widths=9-12-2 optimizer=lbfgs convention=scikit-learn alpha=1 models=2",
]
SHALLOW += [
    f"{SMALL} widths=15-20-3 convention=scikit-learn loss=mse lr=0.01 schedule=invscaling",
    f"{SMALL} widths=9-24-5 convention=scikit-learn loss=bce optimizer=adamw lr=0.01",
]


def random_settings(seed, shallow):
    draw = random.Random(seed)
    hidden = [draw.randint(1, 90) for _ in range(1 if shallow else draw.randint(0, 3))]
    widths = "-".join(map(str, [draw.randint(1, 150), *hidden, draw.randint(2, 20)]))
    choices = {
        "loss": ["cross-entropy", "mse", "brier"],
        "optimizer": ["sgd", "adamw"],
        "dropout": [0, 0.25],
        "bias": [0, 1],
    }
    if not shallow:
        choices |= {"activation": ["relu", "tanh", "sigmoid", "gelu"], "clip": [0, 0.5]}
    drawn = " ".join(f"{name}={draw.choice(values)}" for name, values in choices.items())
    return (
        f"rows={draw.randint(60, 140)} batch={draw.randint(1, 100)} steps=3 lr=0.01 widths={widths} {drawn}"
    )


SHALLOW += [random_settings(seed, True) for seed in range(3)]
GENERAL += [random_settings(seed, False) for seed in range(3, 6)]

TRIALS = [
    *itertools.product(["unfused", "fused", "graph", "resident"], [CAPSTONE, *SHALLOW]),
    *itertools.product(["unfused", "fused", "graph", "resident"], GENERAL),
    *itertools.product(["fused", "graph"], UNFUSED),
    *(("fused", f"{settings} precision=f64 activation=tanh") for settings in UNFUSED[-3:]),
    # Held to few SMs: the resident engine's generic kernel, and the graph engine's wide tiles.
    *(("resident", f"{settings} sms=12") for settings in SHALLOW),
    *(("graph", f"{settings} sms=1") for settings in [CAPSTONE, *SHALLOW, *GENERAL]),
    # The graph engine's kernels for sweeps, with short sums, and edges that cut their tiles.
    ("graph", "rows=150 batch=120 steps=3 widths=141-256-128-16 sms=1 optimizer=adamw lr=0.01 models=2"),
    (
        "graph",
        "rows=150 batch=127 steps=2 widths=300-128-120-3 sms=2 models=3 bias=0 activation=tanh dropout=0.2",
    ),
    ("graph", "rows=50 batch=20 steps=3 widths=1100-128-5 sms=5 decay=0.1"),  # a strip in several sections
    # Strips of two and of three segments. What they leave is a whole tile, or one input.
    ("graph", "rows=150 batch=64 steps=3 widths=272-128-3 sms=2 models=2 optimizer=adamw lr=0.01"),
    ("graph", "rows=150 batch=90 steps=3 widths=417-128-3 sms=2 models=2 reshuffle=1"),
    ("graph", "rows=150 batch=90 steps=3 widths=145-128-13 sms=1 code=75"),
    # sm90_f32: enough steps for every slot to come round, in each of its shapes.
    ("resident", "rows=250 batch=100 steps=6 widths=256-256-16 optimizer=adamw lr=0.01 smoothing=0.1"),
    ("resident", "rows=150 batch=65 steps=6 widths=890-250-9 lr=0.01 dropout=0.2 reshuffle=1"),
    (
        "resident",
        "rows=150 batch=64 steps=6 widths=590-20-3 lr=0.01 clusters=0",
    ),  # as a build for plain sm_90
    (
        "resident",
        f"{SMALL} widths=13-17-3 loss=mse optimizer=adamw lr=1000",
    ),  # moments too large for its shortcut
    *(
        ("resident", f"{SMALL} widths=33-47-5 activation={name} dropout=0.2")
        for name in ("tanh", "sigmoid", "gelu")
    ),
    # Its other configs: narrow with clipping, two passes, wide with an odd number of tiles, and two strips.
    ("resident", "rows=120 batch=50 steps=5 widths=330-140-3 lr=0.01 clip=0.1 activation=gelu"),
    ("resident", "rows=450 batch=200 steps=5 widths=40-250-5 lr=0.01 clip=0.1 loss=mse dropout=0.2"),
    ("resident", "rows=400 batch=256 steps=3 widths=520-70-3 lr=0.01 optimizer=adamw"),
    ("resident", "rows=150 batch=100 steps=5 widths=70-257-10 lr=0.01 activation=sigmoid"),
    ("resident", "rows=100 batch=40 steps=5 widths=20-390-3 lr=0.01 bias=0 clip=0.1"),
    ("resident", "rows=150 batch=70 steps=5 widths=220-500-16 lr=0.01 optimizer=adamw clip=0.3"),
    ("resident", "rows=80 batch=50 steps=3 widths=530-370-3 lr=0.01 dropout=0.1 smoothing=0.1"),
    ("resident", f"{CAPSTONE} sms=40 shared_kb=64"),  # as on a T4
    ("resident", f"{SMALL} widths=13-17-3 models=5 sms=2"),  # more models than one launch holds
    ("resident", "rows=9 batch=2 steps=1030 widths=3-4-2 sms=1 lr=0.01"),  # more steps than one launch runs
    ("graph", "rows=9 batch=2 steps=135 widths=3-4-2 schedule=cosine"),  # two whole graphs, and a rest
    ("unfused", f"{SMALL} widths=13-17-9-3 precision=f64 activation=gelu optimizer=adamw lr=0.01 clip=0.1"),
    ("fused", f"{SMALL} widths=130-17-3 precision=f64"),
]


@pytest.mark.parametrize(("engine", "settings"), TRIALS)
def test_the_same_bits_as_simd(engine, settings, device):
    assert_same_bits(state(engine, settings, device), state("simd", settings))


@pytest.mark.parametrize(
    "settings",
    [
        "rows=200 batch=128 widths=400-256-10 models=2 sms=4",
        # One strip, and a launch for each model.
        "rows=150 batch=100 widths=203-128-13 models=3 sms=1 activation=gelu dropout=0.2 decay=0.1",
        "rows=150 batch=60 widths=1030-100-3 models=2 sms=1 smoothing=0.1 activation=sigmoid",
        # The walk along the strip leaves no inputs, 63 of them, or all.
        "rows=150 batch=127 widths=128-200-1 models=2 sms=2 loss=mse bias=0 dropout=0.1",
        "rows=150 batch=127 widths=191-252-16 models=2 sms=2 loss=brier weighted=1 held=9",
        "rows=150 batch=128 widths=9-256-16 models=2 sms=2 loss=bce reshuffle=1",
        "rows=150 batch=128 widths=70-256-4 models=3 sms=4 categories=5 expansion=window",
    ],
)
def test_sm90_sweep_has_the_bits_of_simd(settings, device):
    settings += " steps=4 lr=0.01"
    assert "variant sm90_sweep" in run(*engine_command("resident", settings, device)).stderr
    assert_same_bits(np.fromfile("state.bin"), state("simd", settings))


@pytest.mark.parametrize(
    "settings",
    [CAPSTONE, f"{CAPSTONE} precision=f64", f"{CAPSTONE} models=3 clip=0.1", *SHALLOW, *GENERAL, *UNFUSED],
)
def test_simd_is_the_same_on_any_instructions_and_threads(settings):
    want = state("simd", f"{settings} threads=1", MLP_TRAIN_ISA="scalar")
    assert_same_bits(state("simd", f"{settings} threads=2", MLP_TRAIN_ISA="avx2"), want)
    assert_same_bits(state("simd", f"{settings} threads=7", MLP_TRAIN_ISA=""), want)


def test_numbers_that_are_not_finite_cross_the_exchange_buffer(device):
    """sm90_f32 takes one NaN as its sentinel, and a reader would poll that for ever."""
    run(*engine_command("resident", f"{SMALL} steps=8 widths=13-17-3 loss=mse lr=1e30", device))
    assert np.isnan(np.fromfile("state.bin")[-1])
