"""Our own exp, log, cos and activations against mpmath; the shuffle; the container's CPU quota."""

import math
import os
from pathlib import Path

import mpmath
import numpy as np
import pytest
import scipy.stats
import support
from served import Served

FLOATS = [np.float32, np.float64]
mpmath.mp.prec = 120


@pytest.fixture(scope="module")
def server():
    with Served(support.driver("foundations")) as running:
        yield running


def evaluate(server, name, x):
    return server.ask(x.dtype, name, x.dtype.name, x)


def worst_error(server, name, x, exact, floor=0.0):
    """In units in the last place of the true value, or of `floor` if that is larger."""
    errors = []
    for value, got in zip(x, evaluate(server, name, x), strict=True):
        want = exact(mpmath.mpf(float(value)))
        unit = np.spacing(x.dtype.type(max(abs(want), floor)))
        errors.append(float(abs(float(got) - want) / float(unit)))
    return np.max(errors)  # keeps a NaN


def spread(dtype, low, high):
    """Evenly over the range, and at every small magnitude."""
    rng = np.random.default_rng(1)
    small = rng.choice([-1, 1], 1000) * 10 ** rng.uniform(-20, 0.5, 1000)
    return np.concatenate([rng.uniform(low, high, 3000), small]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_exp_is_within_one_unit(server, dtype):
    limits = np.finfo(dtype)
    x = spread(dtype, math.log(limits.smallest_subnormal) - 2, math.log(limits.max) - 0.001)
    assert worst_error(server, "exp", x, mpmath.exp) <= 1
    got = evaluate(server, "exp", dtype([0, -np.inf, -1e30, math.log(limits.max) + 0.001, np.inf, np.nan]))
    np.testing.assert_array_equal(got, [1, 0, 0, np.inf, np.inf, np.nan])


@pytest.mark.parametrize("dtype", FLOATS)
def test_log_is_within_three_units(server, dtype):
    limits = np.finfo(dtype)
    x = np.exp(spread(float, math.log(limits.smallest_subnormal) + 1, math.log(limits.max) - 0.001))
    x = np.concatenate([x, np.linspace(0.5, 2, 3000)]).astype(dtype)
    assert worst_error(server, "log", x, mpmath.log) <= 3
    got = evaluate(server, "log", dtype([1, 0, -1, np.inf, np.nan]))
    np.testing.assert_array_equal(got, [0, -np.inf, np.nan, np.inf, np.nan])


def test_cos_is_within_a_unit_of_one(server):
    assert worst_error(server, "cos", np.linspace(0, math.pi / 2, 3000), mpmath.cos, floor=1) <= 1


def sigmoid(z):
    return 1 / (1 + mpmath.exp(-z))


# name: the true function, and the magnitude below which its error is absolute
ACTIVATIONS = {
    "relu": (lambda z: max(z, 0), 0),
    "relu'": (lambda z: int(z > 0), 0),
    "tanh": (mpmath.tanh, 0),
    "tanh'": (lambda z: mpmath.sech(z) ** 2, 1),
    "sigmoid": (sigmoid, 2**-26),  # a tiny one becomes 0
    "sigmoid'": (lambda z: sigmoid(z) * sigmoid(-z), 1),
    "gelu": (lambda z: z * mpmath.ncdf(z), 1),
    "gelu'": (lambda z: mpmath.ncdf(z) + z * mpmath.npdf(z), 1),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_within_four_units(server, name, dtype):
    exact, floor = ACTIVATIONS[name]
    x = np.concatenate([spread(dtype, -6, 6), dtype([-1e4, -50, -12, 0, 12, 50, 1e4])])
    assert worst_error(server, name, x, exact, floor) <= 4
    assert np.isfinite(evaluate(server, name, dtype([-1e30, 1e30]))).all()
    assert name == "relu'" or np.isnan(evaluate(server, name, dtype([np.nan]))[0])


def test_the_bits_do_not_depend_on_the_instruction_set(server):
    with Served(support.driver("foundations"), env=os.environ | {"MLP_TRAIN_ISA": "scalar"}) as scalar:
        for name in ["exp", "log", *ACTIVATIONS]:
            for x in (spread(dtype, -9, 9) for dtype in FLOATS):
                assert evaluate(scalar, name, x).tobytes() == evaluate(server, name, x).tobytes()


def permutations(server, count, epochs):
    return server.ask(np.int32, "permutations", count, epochs).reshape(epochs, count)


def looks_uniform(values, bins):
    return 1e-4 < scipy.stats.chisquare(np.bincount(values, minlength=bins)).pvalue < 1 - 1e-4


@pytest.mark.parametrize("count", [1, 2, 3, 15, 16, 17, 255, 256, 257, 6000, 60000])
def test_the_shuffle_is_a_permutation(server, count):
    assert (np.sort(permutations(server, count, 3)) == np.arange(count)).all()


def test_every_order_of_five_is_as_likely(server):
    _, order = np.unique(permutations(server, 5, 24000), axis=0, return_inverse=True)
    assert looks_uniform(order.ravel(), 120)


@pytest.mark.parametrize("count", [16, 37, 150])
def test_places_and_neighbours_look_uniform(server, count):
    orders = permutations(server, count, 10000)
    assert looks_uniform(orders[:, 0], count) and looks_uniform(orders[:, -1], count)
    assert looks_uniform((orders[:, 1] - orders[:, 0]) % count - 1, count - 1)


def test_batches_of_sorted_labels_are_well_mixed(server):
    labels = permutations(server, 60000, 1)[0] // 6000
    assert looks_uniform(labels[0::2] * 10 + labels[1::2], 100)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 0),
        ({"cpu.max": "max 100000"}, 0),
        ({"cpu.max": "50000 100000"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, 2.5),
    ],
)
def test_the_cpu_quota_of_both_cgroup_versions(server, files, cores):
    Path("cpu").mkdir()
    for name, text in files.items():
        Path(name).write_text(text + "\n")
    assert server.ask(float, "quota", str(Path.cwd()))[0] == cores
