"""The CPU's vector activations give the bits of the scalar ones, which are the GPU's."""

import os

import pytest
from support import driver, run


@pytest.mark.parametrize("isa", ["scalar", "avx2", "widest"])
def test_every_kind_of_float_gets_the_same_value_and_slope(isa):
    different, count = run(driver("units"), 4099, env={**os.environ, "MLP_TRAIN_ISA": isa}).stdout.split(
        " of "
    )
    assert int(different) == 0 and int(count) > 1_000_000
