"""Runs drivers/engines.cu: any engine on seeded rows. With no GPU, the emulator runs the tuned kernels."""

import functools
import itertools
import os

import numpy as np
from served import Served
from support import ROOT, driver

CAPSTONE = "first=46 steps=2"  # an epoch's short last batch, and then a whole one
SMALL = "rows=50 batch=20 steps=4"


def engine_words(engine, settings, device):
    return [f"engine={engine}", f"device={device}", f"data={ROOT / 'data'}", *settings.split()]


def engine_command(engine, settings, device):
    """For a test of the driver's stderr or exit code. It leaves the state in state.bin."""
    return [driver("engines", device), "state.bin", *engine_words(engine, settings, device)]


@functools.cache
def served(device, **environment):
    """One process answers many tests, since a CUDA context takes longer to start than most runs do."""
    return Served(driver("engines", device), env=os.environ | environment)


def state(engine, settings, device="cpu", **environment):
    """The weights, the moments and each step's loss."""
    try:
        values = served(device, **environment).ask(float, "\n".join(engine_words(engine, settings, device)))
    except BaseException:
        served.cache_clear()  # a kernel's fault would spoil the context for the next test
        raise
    assert values.size > 0 and np.isfinite(values).all()
    return values


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got.view(np.uint64), want.view(np.uint64))


def assert_follows_float32(engine, settings, device, half_settings=""):
    """Each tensor of the first model moves in float16 nearly as in float32, but not exactly.

    It needs few steps, since each ReLU that rounding flips changes a whole row's gradient.
    """
    initial = state("simd", f"{settings} lr=0")
    single = state("simd", settings) - initial
    half = state(engine, f"{settings} precision=f16 {half_settings}", device) - initial
    given = dict(word.split("=") for word in settings.split())
    layers = itertools.pairwise(map(int, given["widths"].split("-")))
    ends = np.cumsum(
        [size for a, b in layers for size in ([a * b] if given.get("bias") == "0" else [a * b, b])]
    )
    for got, want in zip(np.split(half, ends)[:-1], np.split(single, ends)[:-1], strict=True):
        assert 0 < np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)
