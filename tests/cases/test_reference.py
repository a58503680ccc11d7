"""The capstone's float64 reference against values computed apart from it; ours as the engines' judge."""

import functools
import itertools
import json
import math

import pytest
import support

# From a NumPy float64 run of the recipe, written apart from this project.
LABELS = [3, 2, 9, 7, 0, 0, 3, 2, 1, 7, 6, 5]
W1 = [0.0336773581802845, 0.05235026404261589, 0.002542872214689851, 0.05956615135073662]
W2 = [-0.1018003523349762, 0.12631210684776306, -0.02034519426524639, 0.01404911745339632]
LOGITS = [
    0.33091492982233983, 0.4937255847897001, -0.27437722648545393, 0.45823598303277663, -0.09160798643280038,
    -1.180302549135619, -0.4955655706316697, 1.0141077089318993, -0.4442842585043147, 1.2088545713425445,
]  # fmt: skip
GRADIENTS = {
    ("dW1", 2317): 0.0030271907811134434,
    ("db1", 138): 0.0015362343757852881,
    ("dW2", 2298): -0.01733684859566155,
    ("db2", 4): 0.006398766266959772,
}
LOSS_BEFORE_STEP = {
    1: 2.38722499819127,
    2: 2.053362438579998,
    3: 1.7670543815615383,
    47: 0.5937390350560733,
    48: 0.6007074326758111,
    470: 0.15848997762253086,
    940: 0.11602244331605119,
}

KERNEL_TOLERANCE = 8 * math.sqrt(784 * 32) * 2.0**-23  # case 4's


def ask(*words, **options):
    driver = support.driver("reference", "gpu" if "gpu" in words else "cpu")
    return json.loads(support.run(driver, *words, **options).stdout)


def golden(steps, threads):
    return json.loads(
        support.run(support.cuda_program("build/golden"), support.ROOT / "data", steps, threads).stdout
    )


def test_matches_an_independent_run():
    got = golden(940, 2)
    assert got["labels"] == LABELS
    assert got["W1"][:4] == W1
    assert got["W2"][:4] == W2
    assert got["logits"] == pytest.approx(LOGITS, rel=0, abs=1e-13)
    for (tensor, index), wanted in GRADIENTS.items():
        assert got[tensor][index] == pytest.approx(wanted, rel=0, abs=1e-15)
    for step, wanted in LOSS_BEFORE_STEP.items():
        assert got["losses"][step - 1] == pytest.approx(wanted, rel=0, abs=1e-9)
    assert round(got["accuracy"], 2) == 83.18


def test_threads_change_no_bit():
    assert golden(3, 1) == golden(3, 5)


@functools.cache
def gradient_errors(device):
    return ask("gradients", device)


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        *itertools.product(
            ["relu", "tanh", "sigmoid", "gelu"], ["cross-entropy", "smoothed", "mse", "bce", "brier"]
        ),
        *itertools.product(["identity"], ["mae", "huber", "poisson", "quantile"]),
    ],
)
def test_gradients_agree_three_ways(device, activation, loss):
    """With one hidden layer, with two, and with no bias."""
    for errors in gradient_errors(device)[f"{activation} {loss}"]:
        assert {"f32 fused", "f32 unfused", "f32 simd", "f64 fused", "f64 simd"} <= errors.keys()
        assert 0 < errors["differences"] < 1e-4
        for engine, error in errors.items():
            if engine != "differences":
                assert error < (KERNEL_TOLERANCE if engine.startswith("f32") else 1e-11), engine


@pytest.mark.parametrize(
    "where, engine, steps",
    [
        ("cpu", "simd", 940),
        ("cpu", "fused", 3),
        ("cpu", "unfused", 3),
        pytest.param("gpu", "fused", 940, marks=pytest.mark.gpu),
        pytest.param("gpu", "unfused", 940, marks=pytest.mark.gpu),
        pytest.param("gpu", "auto", 940, marks=pytest.mark.gpu),
    ],
)
def test_the_float64_capstone_follows_the_reference(where, engine, steps):
    got = ask("follow", where, engine, steps)
    assert len(got["loss_errors"]) == math.ceil(steps / 47)
    assert max(got["loss_errors"] + got["weight_errors"]) < 1e-9
    if steps == 940:
        assert round(got["accuracy"], 2) == 83.18
