"""Softmax, its general backward pass and sampling, against SciPy and cuDNN."""

import importlib.metadata
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import scipy.stats
import support
from served import Served

PATHS = ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)]
SHAPES = [(4, 10), (1, 1), (37, 33), (130, 128), (5, 5000)]


def softmax(server, logits):
    return server.ask(logits.dtype, "softmax", logits.dtype.name, logits.shape[1], logits).reshape(
        logits.shape
    )


def backward(server, y, dy):
    return server.ask(y.dtype, "softmax-backward", y.dtype.name, y.shape[1], y, dy).reshape(y.shape)


def sample(server, logits, temperature=1.0, seed=1):
    return server.ask(np.int32, "sample", logits.dtype.name, logits.shape[1], logits, temperature, seed)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_forward_and_backward(ops_on, path, dtype, shape):
    rng = np.random.default_rng(shape)
    logits = (rng.normal(0, 2, shape) + rng.choice([-1000, 0, 1000], (shape[0], 1))).astype(dtype)
    dy = rng.normal(size=shape).astype(dtype)
    tolerance = 20 * np.finfo(dtype).eps

    y = softmax(ops_on(path), logits)
    np.testing.assert_allclose(y, scipy.special.softmax(logits.astype(float), 1), tolerance, equal_nan=False)
    dx = backward(ops_on(path), y, dy)
    for row, slopes, got in zip(y.astype(float), dy, dx, strict=True):
        columns = slice(200)  # of the Jacobian
        want = slopes @ (np.eye(len(row), len(row[columns])) * row[columns] - np.outer(row, row[columns]))
        assert (abs(got[columns] - want) <= tolerance * (row[columns] + abs(want))).all()

    assert y.tobytes() == softmax(ops_on("cpu"), logits).tobytes()
    assert dx.tobytes() == backward(ops_on("cpu"), y, dy).tobytes()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_chained_gradient_is_the_fused_one(ops_on, path, dtype, shape):
    rng = np.random.default_rng(shape)
    logits = rng.normal(0, 2, shape).astype(dtype)
    labels = rng.integers(shape[1], size=shape[0])
    y = softmax(ops_on(path), logits)
    dy = np.where(np.arange(shape[1]) == labels[:, None], -1 / y, 0).astype(dtype)
    fused = ops_on("cpu").ask(dtype, "cross-entropy", logits.dtype.name, shape[1], logits, labels)
    rounding = 4 * np.finfo(dtype).eps
    allowed = rounding * (abs(fused.reshape(shape)) + (dy != 0))  # at the label, 1 is subtracted
    assert (abs(backward(ops_on(path), y, dy) - fused.reshape(shape)) <= allowed).all()


def mix(x):
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def fractions(seed, rows):
    """Each row's random number, as base/random.h defines it."""
    spread = np.uint64(0x2545F4914F6CDD1D)
    stream = mix((mix(np.array([seed], np.uint64)) + np.uint64(4)) * spread)
    return (mix(stream * spread + np.arange(rows, dtype=np.uint64)) >> np.uint64(11)) / 2.0**53


@pytest.mark.parametrize("path", ["cpu", *PATHS])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("classes", "temperature"), [(1, 1.0), (10, 1.0), (128, 0.5), (128, 3.0), (1001, 1.0)]
)
def test_every_draw_follows_the_float64_cdf(ops_on, path, dtype, classes, temperature):
    logits = np.random.default_rng(classes).normal(500, 2, (1000, classes)).astype(dtype)
    cdf = scipy.special.softmax(logits.astype(float) / temperature, 1).cumsum(1)
    want = (cdf <= fractions(77, len(logits))[:, None]).sum(1)
    assert (sample(ops_on(path), logits, temperature, 77) == want).all()


@pytest.mark.parametrize(("classes", "temperature"), [(10, 1.0), (128, 2.0)])
def test_frequencies_pass_chi_squared(ops_on, device, classes, temperature):
    row = np.random.default_rng(5).normal(size=classes).astype(np.float32)
    rows = 50_000
    counts = np.bincount(sample(ops_on(device), np.tile(row, (rows, 1)), temperature), minlength=classes)
    expected = rows * scipy.special.softmax(row.astype(float) / temperature)
    assert 0.001 < scipy.stats.chisquare(counts, expected).pvalue < 0.999


def test_extreme_rows_and_temperatures(ops_on, device):
    logits = np.tile(np.float32([-np.inf, 2, 3, -1e30]), (500, 1))
    assert set(sample(ops_on(device), logits, 1e3)) == {1, 2}
    assert set(sample(ops_on(device), logits, 1e-300)) == {2}
    assert list(sample(ops_on(device), np.float32([[0, np.inf], [np.nan, np.nan]]))) == [1, 0]


def cudnn_flags():
    """Finds cuDNN in NVIDIA's pip package, which PyTorch brings, or else leaves it to the compiler."""
    for package in ("nvidia-cudnn-cu13", "nvidia-cudnn-cu12"):
        try:
            files = {file.name: Path(file.locate()) for file in importlib.metadata.files(package)}
        except importlib.metadata.PackageNotFoundError:
            continue
        library = files["libcudnn.so.9"]
        return [f"-I{files['cudnn.h'].parent}", f"-Xlinker={library}", f"-Xlinker=-rpath={library.parent}"]
    return ["-lcudnn"]


@pytest.mark.gpu
def test_cudnn_agrees(ops_on):
    assert shutil.which("nvcc"), "this test builds a small program over cuDNN, with nvcc"
    support.run(
        "nvcc",
        "-std=c++17",
        "-I",
        support.ROOT,
        support.ROOT / "tests/drivers/cudnn_softmax.cpp",
        *cudnn_flags(),
        "-o",
        "cudnn",
    )
    with Served("./cudnn") as cudnn:
        for shape in [(4, 10), (128, 10), (300, 128), (64, 5000)]:
            rng = np.random.default_rng(shape)
            logits = rng.uniform(-3, 3, shape).astype(np.float32)
            y = softmax(ops_on("gpu"), logits)
            np.testing.assert_allclose(y, softmax(cudnn, logits), 1e-5, 1e-8, equal_nan=False)
            at_label = np.arange(shape[1]) == rng.integers(shape[1], size=(shape[0], 1))
            for slopes in (np.where(at_label, -1 / y, 0), rng.uniform(-1, 1, shape)):
                dy = (slopes / shape[0]).astype(np.float32)  # of a mean loss
                got, want = backward(ops_on("gpu"), y, dy), backward(cudnn, y, dy)
                np.testing.assert_allclose(got, want, 1e-5, 1e-8, equal_nan=False)
