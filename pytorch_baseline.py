#!/usr/bin/env python3
"""The capstone in PyTorch: the same data, initial weights, row order and recipe as mlp_train.

Float32 runs part ways once rounding flips a ReLU, so their accuracies differ by a point or two.
Float64 is steady, and reaches the accuracy of mlp_train's float64 reference.
"""

import argparse
import gzip
import math
import statistics
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import torch

BUNDLED_DATA = Path(__file__).resolve().parent / "data"
SEED = 20260829
TRAIN_ROWS = 6000
WIDTHS = (784, 256, 10)
BATCH = 128
# Float32 constants, widened. With the doubles 0.1 and 0.9 a float64 run takes another path.
LEARNING_RATE = float(np.float32(0.1))
MOMENTUM = float(np.float32(0.9))


def read_idx(folder: Path, name: str) -> np.ndarray:
    """An IDX file of bytes, gzipped or not."""
    path = folder / name if (folder / name).is_file() else folder / f"{name}.gz"
    try:
        content = path.read_bytes()
        if content[:2] == b"\x1f\x8b":
            content = gzip.decompress(content)
        if len(content) < 4 or content[:3] != b"\0\0\x08":
            raise ValueError("not an IDX file of bytes")
        shape = np.frombuffer(content, ">u4", content[3], 4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_split(folder: Path, split: str, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Float32 pixels from 0 to 1, and labels."""
    images = read_idx(folder, f"{split}-images-idx3-ubyte")
    labels = read_idx(folder, f"{split}-labels-idx1-ubyte")
    if images.shape != (labels.size, 28, 28) or labels.max(initial=0) >= WIDTHS[-1] or not labels.size:
        raise ValueError(
            f"{folder}: the {split} files must hold 28 x 28 images, each with a label from 0 to 9"
        )
    pixels = images[:rows].reshape(-1, WIDTHS[0]).astype(np.float32) / np.float32(255)
    return pixels, labels[:rows].astype(np.int64)


def mix(first: int, count: int) -> np.ndarray:
    """The splitmix64 outputs for the states first, first + 1, ..."""
    x = np.arange(count, dtype=np.uint64) + np.uint64((first + 0x9E3779B97F4A7C15) % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def initial_weights(layer: int, inputs: int, outputs: int, seed: int) -> np.ndarray:
    """Glorot-uniform float32 values, inputs x outputs."""
    bits = mix((seed + 7 + layer) * 0x2545F4914F6CDD1D, inputs * outputs)
    uniform = (2 * ((bits >> np.uint64(11)) / 2.0**53) - 1).astype(np.float32)
    weights = uniform.astype(np.float64) * math.sqrt(6 / (inputs + outputs))
    return weights.astype(np.float32).reshape(inputs, outputs)


def fixed_shuffle(rows: int, seed: int) -> list[int]:
    order = list(range(rows))
    draws = mix(seed + 5, rows).tolist()
    for i in range(rows - 1, 0, -1):
        other = draws[i] % (i + 1)
        order[i], order[other] = order[other], order[i]
    return order


def build_model(seed: int) -> torch.nn.Sequential:
    layers = [torch.nn.Linear(WIDTHS[0], WIDTHS[1]), torch.nn.Linear(WIDTHS[1], WIDTHS[2])]
    with torch.no_grad():
        for index, layer in enumerate(layers):
            layer.weight.copy_(
                torch.from_numpy(initial_weights(index, WIDTHS[index], WIDTHS[index + 1], seed).T)
            )
            layer.bias.zero_()
    return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])


def train_epoch(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, x: torch.Tensor, y: torch.Tensor
) -> float:
    """Returns the mean loss, which waits for the device."""
    total = x.new_zeros(())
    for pixels, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(pixels), labels)
        loss.backward()
        optimizer.step()
        total += loss.detach() * len(labels)
    return total.item() / len(y)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=BUNDLED_DATA, help="a folder with the four IDX files")
    parser.add_argument("--device", choices=["auto", "cpu", "gpu"], default="auto")
    parser.add_argument("--precision", choices=["f32", "f64"], default="f32")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()

    gpu = options.device != "cpu" and torch.cuda.is_available()
    if options.device == "gpu" and not gpu:
        print("PyTorch sees no GPU", file=sys.stderr)
        return 3
    try:
        pixels, labels = read_split(options.data, "train", TRAIN_ROWS)
        test_pixels, test_labels = read_split(options.data, "t10k")
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2

    device = torch.device("cuda" if gpu else "cpu")
    dtype = torch.float64 if options.precision == "f64" else torch.float32
    order = fixed_shuffle(len(labels), options.seed)
    x, y = torch.from_numpy(pixels[order]).to(device, dtype), torch.from_numpy(labels[order]).to(device)
    model = build_model(options.seed).to(device, dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=MOMENTUM)
    print(
        f"PyTorch {torch.__version__}, {torch.cuda.get_device_name() if gpu else 'CPU'}, {options.precision}"
    )

    seconds = []
    for epoch in range(1, options.epochs + 1):
        start = time.perf_counter()
        loss = train_epoch(model, optimizer, x, y)
        seconds.append(time.perf_counter() - start)
        print(f"epoch {epoch:2}: loss {loss:.6f}, {seconds[-1] * 1e3:.1f} ms", flush=True)
    if len(seconds) > 1:
        median = statistics.median(seconds[1:])
        steps = math.ceil(len(y) / BATCH)
        print(f"median epoch after the first: {median * 1e3:.1f} ms, {median / steps * 1e6:.0f} us a step")
    with torch.no_grad():
        predictions = model(torch.from_numpy(test_pixels).to(device, dtype)).argmax(1).cpu().numpy()
    print(f"test accuracy: {100 * np.mean(predictions == test_labels):.2f}%")
    return 0


if __name__ == "__main__":
    sys.exit(main())
