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


@pytest.mark.parametrize(
    ("pair", "waits"),
    [
        (["FFMA R0, R2, R4, R0", "FFMA R6, R2, R4, R6"], 2 * 99),  # three reads of one bank take three cycles
        (["FFMA R0, R2.reuse, R5, R0", "FFMA R6, R2.reuse, R5, R6"], 0),
        (["FFMA R0, R2, R5, R0", "FFMA R1, R3, R4, R1"], 48),  # each bank has three reads in two instructions
    ],
)
def test_a_bank_of_the_registers_gives_one_operand_a_cycle(pair, waits):
    assert compiled.bank_waits(pair * 50) == pytest.approx(waits, abs=1)
