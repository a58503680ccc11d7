"""`nogpu check` finds each mistake of programs/mistakes.cu at its lines, and nothing in right programs."""

import os
import re

import pytest
from support import ROOT, cuda_program, nogpu_tool, run

MISTAKES = {
    "second-launch": "blocks run in any order|__syncthreads",
    "zeros": r"__syncthreads\(\) is missing",
    "global-zeros": r"__syncthreads\(\) is missing",
    "histogram": r"__syncthreads\(\) is missing",
    "no-fence": r"with a __threadfence\(\)",
    "block-fence": "counts only within its block",
    "early-fence": "must come before the ticket",
    "block-atomic": "atomic only within its block",
    "lock": "__threadfence",
    "relaxed": "__threadfence",
    "small-mask": "no barrier between them",
    "lockstep": "lanes need not run together",
    "shared-count": "shared count .* nothing has written",
    "deadlock": "waits for ever",
    "not-cooperative": "cudaLaunchCooperativeKernel",
    "barrier": "never initialised",
    "pipeline": "consumer_release",
    "wmma": "multiple of 32 bytes",
    "assert": "cudaErrorAssert, and the program never looks",
    "heap": "writes out of bounds",
    "host-pointer": "argument 1 points to host memory",
    "unwritten": "element 0 .* nothing has written",
    "unwritten-copy": "nothing has written",
    "unwritten-on-host": "the host reads .* nothing has written",
    "streams": "kernel twice.* stream 2.* kernel fill.* stream 1.*cudaStreamWaitEvent",
    "legacy-stream": "cudaMemsetAsync .* the default stream",
    "copy-early": "nothing orders the two streams",
    "free-async": "cudaFreeAsync .* frees",
    "host-read": "the host reads .* kernel fill.*element 3 ",
    "host-write": "the host writes .* cudaMemcpyAsync",
    "host-touches": "element 2 .* is on the device",
    "kernel-after-free": "was freed",
    "copy-after-free": "its source .* was freed",
    "double-free": "already free",
    "host-after-free": "the host reads .* was freed",
    "long-copy": "its destination goes out of bounds",
    "long-on-host": "the host's array has 1020",
    "long-vector": "44 bytes are asked for, and the host's array has 40",
    "long-malloc": "1024 bytes are asked for, and the host's array has",
    "unwritten-managed": "the host reads .* element 192 .* nothing has written",
    "direction": "make it cudaMemcpyHostToDevice",
    "pinned-direction": "make it cudaMemcpyDeviceToHost",
    "unseen-launch": "never looks at that: .* 1024 threads",
    "unseen-call": "cudaErrorInvalidDevice, and the program never looks",
}
HARMLESS = {
    "same-value": "both store the same value",
    "same-streams": "both store the same values",
    "peek": "ahead of an atomic",
    "test-and-set": "the same in the opposite order",
}
COOPERATION = """\
grid barrier: 2 19919900, no error
chain: 1275 1275, no error
flags: 7 14, no error
lock: 320 320, no error
ticket: 1152 1152, no error
halves: 15 496, no error
heap: 144 144, no error
split barrier: 189 6048, no error
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """checked(program, *arguments, NOGPU_STRICT=...) runs a program, built once with every check on."""
    folder = tmp_path_factory.mktemp("checked")

    def run_checked(name, *arguments, code, **settings):
        if not (folder / name).exists():
            run(nogpu_tool(), "build", "--check", ROOT / f"tests/programs/{name}.cu", "-o", folder / name)
        return run(folder / name, *arguments, code=code, env=os.environ | settings)

    return run_checked


def assert_names_its_lines(name, report):
    lines = (ROOT / "tests/programs/mistakes.cu").read_text().splitlines()
    marked = {number for number, line in enumerate(lines, 1) if f"@{name}" in line.split()}
    assert marked and marked <= set(map(int, re.findall(r"mistakes\.cu:(\d+)", report))), report


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_reported_at_its_lines(checked, name):
    report = checked("mistakes", name, code=1).stderr
    assert re.search(f"nogpu: error: .*({MISTAKES[name]})", report), report
    assert_names_its_lines(name, report)


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_race_is_one_warning_unless_strict(checked, name):
    done = checked("mistakes", name, code=0)
    assert done.stdout == "the end\n"
    assert re.search(f"nogpu: warning: .*{HARMLESS[name]}", done.stderr), done.stderr
    assert_names_its_lines(name, done.stderr)
    assert "nogpu: error: " in checked("mistakes", name, code=1, NOGPU_STRICT="1").stderr


def test_a_right_program_gets_no_report(checked):
    done = checked("mistakes", "right", code=0, NOGPU_STRICT="1")
    assert (done.stdout, done.stderr) == ("6 6\nthe end\n", "")
    done = checked("cooperation", code=0, NOGPU_STRICT="1")
    assert (done.stdout, done.stderr) == (COOPERATION, "")


def test_a_kernel_is_watched_only_as_often_as_is_asked(checked):
    checked("mistakes", "second-launch", code=0, NOGPU_WATCH="1")
    checked("mistakes", "second-launch", code=1, NOGPU_WATCH="2")


def test_threads_that_wait_for_each_other_get_their_answer(device):
    assert run(cuda_program("tests/programs/cooperation", device)).stdout == COOPERATION
