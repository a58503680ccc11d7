"""Runs drivers/engines.cu: any engine on seeded rows. With no GPU, the emulator runs the tuned kernels."""

import os

import numpy as np
from support import ROOT, driver, run

CAPSTONE = "first=46 steps=2"  # an epoch's short last batch, and then a whole one
SMALL = "rows=50 batch=20 steps=4"


def engine_command(engine, settings, device):
    words = [f"engine={engine}", f"device={device}", f"data={ROOT / 'data'}", *settings.split()]
    return [driver("engines", device), "state.bin", *words]


def state(engine, settings, device="cpu", **environment):
    """The weights, the moments and each step's loss."""
    run(*engine_command(engine, settings, device), env=os.environ | environment)
    values = np.fromfile("state.bin")
    assert values.size > 0 and np.isfinite(values).all()
    return values


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got.view(np.uint64), want.view(np.uint64))
