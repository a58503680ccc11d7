"""The CPU's vector activations give the bits of the scalar ones, which are the GPU's."""

import os
from pathlib import Path

import pytest
from support import ROOT, driver, run


@pytest.mark.parametrize("isa", ["scalar", "avx2", "widest"])
def test_every_kind_of_float_gets_the_same_value_and_slope(isa):
    different, count = run(driver("units"), 4099, env={**os.environ, "MLP_TRAIN_ISA": isa}).stdout.split(
        " of "
    )
    assert int(different) == 0 and int(count) > 1_000_000


def test_vectors_survive_a_call_that_is_not_inlined():
    """nvcc drops a lambda's always_inline, so code without AVX may call the operations that have it."""
    Path("a.cpp").write_text("""
        #include <cstdio>
        #include "trainer/engines/simd/lanes.h"
        int main() {
          float values[16] = {};
          mlp::simd::withLanes<float>([&](auto lanes) {
            using V = typename decltype(lanes)::Type;
            fma(V(2.0F), V(3.0F), V(1.0F)).store(values);
            std::printf("%g %g", values[0], values[V::kWidth - 1]);
          });
        }""")
    run("g++", "-std=c++17", "-O0", f"-I{ROOT}", "a.cpp")
    assert run("./a.out").stdout == "7 7"
