"""The benchmark's check of machine code finds each kind of loss."""

import shutil
from pathlib import Path

import pytest
from support import run

from bench import compiled

KERNEL = """
__global__ void {name}(float* values, int count) {{
  float own[64];
  for (int i = 0; i < 64; ++i) own[i] = values[i * count];
  float sum = own[{index}];
  for (int i = {start}; i < count; ++i) sum += __shfl_xor_sync(~0U, sum, 1);
  values[threadIdx.x] = sum;
}}
"""


@pytest.mark.skipif(
    not (shutil.which("nvcc") and compiled.find_cuobjdump()), reason="needs nvcc and cuobjdump"
)
def test_a_kernel_is_held_to_its_budget(capsys):
    kernels = {
        "trainSm90F32Right": (3, 0),
        "trainSm90F32Spills": ("count", 0),
        "trainSm90F32Splits": (3, "threadIdx.x"),
        "trainGenericWithNoTable": (3, 0),
    }
    Path("k.cu").write_text("".join(KERNEL.format(name=n, index=i, start=s) for n, (i, s) in kernels.items()))
    run("nvcc", "-gencode=arch=compute_90a,code=sm_90a", "-fatbin", "k.cu", "-o", "k.fatbin")
    assert not compiled.check("k.fatbin")
    *losses, total = capsys.readouterr().err.splitlines()
    assert total == "machine code: 4 kernels checked, 3 losses"
    for name, cause in [("Spills", "out of the registers"), ("Splits", "uniform"), ("NoTable", "jump table")]:
        assert any(name in loss and cause in loss for loss in losses)


def test_operands_in_one_bank_cost_a_cycle_each():
    assert compiled.issue_cycles(["FFMA R1, R2.reuse, R5, R1", "FFMA R3, R2, R4, R3"]) == 2 + 1
    assert compiled.issue_cycles(["FFMA R0, R2, R4, R0", "LDS.128 R4, [R8]"]) == 3 + 1
