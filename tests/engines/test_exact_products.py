"""The persistent kernels' GEMMs, on whole numbers whose sums are exact in every precision."""

import numpy as np
import pytest
from support import driver, run

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator


def losses_without_learning(parts, device, precision, batch, sms):
    np.concatenate([part.ravel() for part in parts]).astype(np.float32).tofile("problem.bin")
    inputs, units = len(parts[2]), map(len, parts[3:-1:2])
    done = run(
        driver("persistent_losses", device), "problem.bin", device, precision, inputs, batch, sms, *units
    )
    return [float.fromhex(line) for line in done.stdout.split()]


@pytest.mark.parametrize("batch", [128, 48])  # whole, and in tiles of 48, 48 and 32 rows
@pytest.mark.parametrize("inputs", [64, 512])  # two blocks of 32 terms, and eight of 64
@pytest.mark.parametrize("sms", [132, 12])
def test_the_float32_product_is_exact_on_small_integers(sms, inputs, batch, device):
    """The last layer is the identity and the targets are the true sums, so any error gives a loss."""
    draw = np.random.default_rng(inputs)
    features, weights = draw.integers(-7, 32, (128, inputs)), draw.integers(-15, 16, (inputs, 16))
    weights[:, :2] = np.abs(weights[:, :2]) * [1, -1]
    first_block = features[:, :32] @ weights[:32]
    assert ((np.abs(first_block) > 2048) & (first_block % 2 == 1)).sum() > 50  # no half holds these
    bias = np.full(16, 1 << 17)  # lifts every sum clear of the ReLU
    targets = features @ weights + bias

    def losses():
        parts = [features, targets, weights, bias, np.eye(16), np.zeros(16)]
        return losses_without_learning(parts, device, "f32", batch, sms)

    assert losses() == [0] * -(-128 // batch)
    if batch == 128 and inputs == 64:
        targets[77, 5] += 1
        assert losses() == [1 / (128 * 16)]


@pytest.mark.parametrize("batch", [128, 48])
@pytest.mark.parametrize("sms", [132, 16, 7, 2])  # on clusters, in two ways; then in the generic kernel
def test_the_float16_product_is_exact_on_small_integers(sms, batch, device):
    """The head takes halves, so the last 32 inputs steer each sum to just past 4,096, and a bias back."""
    draw = np.random.default_rng(sms)
    features, weights = draw.integers(-7, 32, (128, 864)), draw.integers(-15, 16, (864, 32))
    first_block = features[:, :112] @ weights[:112]
    assert ((np.abs(first_block) > 2048) & (first_block % 2 == 1)).sum() > 50  # no half holds these
    features = np.hstack([features, -((features @ weights - 4096) // 64)])
    weights = np.vstack([weights, 64 * np.eye(32, dtype=int)])
    bias, head = np.full(32, -4095), np.vstack([np.eye(16), 128 * np.eye(16)])
    targets = (features @ weights + bias) @ head
    parts = [features, targets, weights, bias, head, np.zeros(16)]
    assert losses_without_learning(parts, device, "f16", batch, sms) == [0] * -(-128 // batch)
    targets[5, 5] += 1
    assert losses_without_learning(parts, device, "f16", batch, sms)[0] == pytest.approx(1 / (batch * 16))


@pytest.mark.parametrize("hidden", [(512,), (256, 128), (512, 128)])
def test_wide_and_deep_float16_products_are_exact_on_small_integers(hidden, device):
    """A half holds every hidden value, and every unit counts towards some output."""
    draw = np.random.default_rng(len(hidden))
    values = features = draw.integers(-1, 2, (128, 896))
    layers = []
    for width in *hidden, 16:
        weights, bias = draw.integers(-1, 2, (values.shape[1], width)), draw.integers(-9, 10, width)
        assert np.abs(values).max() <= 2048 and weights.any(axis=1).all()
        targets = values @ weights + bias
        values = np.maximum(targets, 0)
        layers += [weights, bias]
    targets[100, 5] += 1
    assert losses_without_learning([features, targets, *layers], device, "f16", 96, 132) == [0, 1 / (32 * 16)]
