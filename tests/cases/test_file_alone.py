"""mlp_train.cu with nothing around it: by nvcc on a GPU, and as any CUDA program on the emulator."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
import support
from test_cases import CLASSIC, CLASSIC_ON_GPU, EXPECTED, IMAGES, OPENING, assert_has_lines

SOURCE = (support.ROOT / "mlp_train.cu").read_text()


def alone(*words, device="cpu", **options):
    return support.run(
        support.cuda_program("mlp_train", device), f"--data={support.ROOT / 'data'}", *words, **options
    )


def test_it_stays_short_and_opens_on_the_kernels():
    lines = SOURCE.splitlines()
    assert len(lines) <= 1800
    assert next(number for number, line in enumerate(lines, 1) if line.startswith("__global__")) <= 200
    assert not re.findall(r'#include "|\bvirtual\b|\bfork\(|\bMLP_', SOURCE)


@pytest.mark.slow
def test_it_prints_the_expected_text(device):
    done = alone(device=device)
    assert done.stdout == EXPECTED
    assert_has_lines(done.stderr, CLASSIC)
    if device == "gpu":
        assert_has_lines(done.stderr, CLASSIC_ON_GPU)


@pytest.mark.slow
def test_its_flags_mean_what_the_full_programs_do():
    words = ["--case", "loss-extreme,1", "--case=3", "--seed", 2**64 - 1, "--verbose", "--keep-going"]
    lines = alone(*words).stdout.splitlines()
    full = support.mlp_train("--device", "cpu", *words).stdout.splitlines()
    assert [line.split(":")[0] for line in lines[1:]] == [line.split(":")[0] for line in full[1:]]
    assert lines[1:4] == full[1:4] and lines[1] != OPENING[0] and lines[-1] == "2 of 8 cases run, all passed"


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["fused", "unfused"])
def test_it_profiles_either_step(engine):
    done = alone("--profile", "--engine", engine, device="gpu")
    assert done.stdout == f"profile-only: captured one {engine} epoch after warm-up\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--case", "1,"], "no case ''"),
        (["--seed", "-1"], "--seed takes"),
        (["--seed"], "needs a value"),
        (["--engine", "fused"], "--profile"),
        (["--json", "run.json"], "unknown option --json"),
        (["--data", "absent"], f"absent/{IMAGES}"),
    ],
)
def test_bad_usage_is_refused(words, complaint):
    done = alone(*words, code=2)
    assert done.stdout == "" and complaint in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda zipped: zipped[:100000], "truncated"),
        (lambda zipped: b"<html>", "not an IDX file"),
        (lambda zipped: gzip.decompress(zipped)[:-1], "its header says 4704000"),
    ],
)
def test_bad_data_is_named(damage, cause):
    path = Path(shutil.copytree(support.ROOT / "data", "data")) / IMAGES
    path.write_bytes(damage(path.read_bytes()))
    done = alone("--data", "data", code=2)
    assert done.stdout == "" and IMAGES in done.stderr and cause in done.stderr
