"""The emulator: its built-ins give what a GPU's do, and it explains each kind of mistake in every build."""

import re
import sys

import numpy as np
import pytest
from support import ROOT, cuda_program, run

ANY = r"block \(\d+, 0, 0\), thread \(\d+, 0, 0\): "
NINTH = r"addsAt, block \(1, 0, 0\), thread \(9, 0, 0\): "
LAST = r"block \(0, 0, 0\), thread \(63, 0, 0\): "
MISTAKES = {
    "barrier": "missesBarrier, " + ANY + r".* of the memory from cudaMalloc .*__syncthreads\(\) is missing",
    "barrier-across-warps": ANY + r".*__syncthreads\(\) is missing",
    "blocks-collide": ANY + ".*the order in which blocks run",
    "early-return": r"thread \(23, 0, 0\): .*shared memory that nothing has written",
    "two-barriers": ANY
    + r"waits at the barrier on line (\d+), but thread .* waits at the barrier on line (?!\1)",
    "skipped-shuffle": ANY
    + r"waits in the warp call on line \d+, .* thread \(3, 0, 0\) waits at the barrier",
    "exited-lane": r"thread \(6, 0, 0\): its shuffle on line \d+ reads lane 10",
    "unwritten": r"thread \(7, 0, 0\): .*shared memory that nothing has written",
    "after": NINTH + r"writes out of bounds: element 64 of the memory from cudaMalloc \(size 64\)",
    "before": NINTH + "writes out of bounds: element -1 of the memory from cudaMalloc",
    "far": NINTH + ".*out of bounds: element 100000 of the memory from cudaMalloc",
    "null": NINTH + ".*null pointer",
    "shared-overrun": LAST + r"writes out of bounds: element 64 of shared values \(size 64\)",
    "dynamic-overrun": LAST + "writes out of bounds: element 63 of the dynamic shared memory",
    "too-much-shared": "no GPU takes this launch: it uses 50176 bytes of shared memory",
    "misaligned": ANY + "misaligned vector: .* element 2 of the memory from cudaMalloc",
    "empty-grid": "no GPU takes this launch: a size is zero",
    "tall-grid": "no GPU takes this launch: .*65535",
    "large-block": "no GPU takes this launch: .*1024",
    "memset": "cudaMemset.*: its destination goes out of bounds, to element 64 of the memory from cudaMalloc",
}
HARMONIC = f"ran: {sum(1 / n for n in range(1, 2561)):.2f}"


def program(device="cpu"):
    return cuda_program("tests/programs/emulator", device)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_explained_and_the_next_launch_is_unharmed(mistake):
    if sys.platform != "linux" and mistake in ("early-return", "unwritten", "shared-overrun"):
        pytest.skip("shared arrays are found through the ELF symbol table")
    report, after = run(program(), mistake, "atomics").stdout.splitlines()
    assert re.search(MISTAKES[mistake], report), report
    assert f"ran: {float(after.split()[1]):.2f}" == HARMONIC


def test_a_barrier_waits_only_for_threads_that_have_not_returned(device):
    assert run(program(device), "warp-leaves").stdout == f"ran: {63 + 32 + 31 + 32}.0000\n"


def test_a_kernel_prints_once_though_it_is_rehearsed():
    assert run(program(), "printf").stdout == "thread 5\nran: 1.0000\n"


def test_barriers_shuffles_votes_and_atomics(device):
    got = np.frombuffer(run(program(device), "built-ins", text=False).stdout, np.float32)
    t = np.arange(64)
    wanted = [
        22 + 0 * t,
        1 + 0 * t,
        t // 8 * 8 + 3,
        np.where(t % 16 >= 3, t - 3, t),
        np.where(t % 16 < 11, t + 5, t),
        np.where(t % 16 >= 8, t ^ 9, t),  # a lane may read from an earlier group, but not from a later
        np.where(t < 32, 0b1000010000100001, 0b1000010000100001 << 3),
        np.where(t < 32, 1, 2),
        np.where(t % 32 < 4, t ^ 1, -1),
        np.array([2016, 49, 1023])[t % 3],
    ]
    np.testing.assert_array_equal(got.reshape(10, 64), wanted)


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
def test_half_rounds_as_numpy_does_and_fast_exp_is_close(device):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32(65520))
    sizes = np.concatenate([halves, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, halves[-1])])
    values = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    done = run(program(device), "numbers", len(values), input=values.tobytes(), text=False)
    rounded, squared, fast = np.frombuffer(done.stdout, np.float32).reshape(3, -1)
    np.testing.assert_array_equal(rounded, values.astype(np.float16))
    np.testing.assert_array_equal(squared, np.square(values.astype(np.float16)))
    small = np.abs(values) < 20
    np.testing.assert_allclose(fast[small], np.exp(values[small].astype(np.float64)), rtol=4e-6)


@pytest.mark.gpu
def test_the_cases_judge_right_and_wrong_kernels_on_the_gpu():
    print(run(sys.executable, ROOT / "tests/mutants/run.py", "--gpu").stdout)


@pytest.mark.gpu
def test_the_file_alone_judges_them_too():
    print(run(sys.executable, ROOT / "tests/mutants/run.py", "--alone").stdout)
