"""CUDA's runtime on the emulator answers as a GPU does. programs/runtime.txt is what an H200 printed."""

import pytest
from support import ROOT, cuda_program, run

SOUND = ["device", "launches", "memory", "copies", "streams", "printing", "no-wait"]
FAULTS = ["null", "host-pointer", "misaligned", "assert", "trap"]


def test_codes_properties_and_sticky_errors(device):
    """On a GPU this needs an H100 or H200, and CUDA 13."""
    program = cuda_program("tests/programs/runtime", device)
    printed = "".join(run(program, *parts).stdout for parts in [SOUND, *([name] for name in FAULTS)])
    assert printed == (ROOT / "tests/programs/runtime.txt").read_text()


@pytest.mark.parametrize(
    ("part", "note"),
    [
        ("streams", "the time between events is NaN"),
        ("no-wait", "what a kernel printed is lost"),
        ("host-pointer", "argument 1 points to host memory"),
        ("assert", "thread (0, 0, 0): Assertion `value == 0` failed at runtime.cu:"),
    ],
)
def test_what_stdout_cannot_show_is_on_stderr(part, note):
    assert note in run(cuda_program("tests/programs/runtime"), part).stderr
