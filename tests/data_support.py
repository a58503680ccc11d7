"""Writes data files, and shows what the program makes of them."""

import json
import struct
from pathlib import Path

import numpy as np
import support
from safetensors import safe_open
from safetensors.numpy import load_file

IDX_TYPES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def idx_bytes(array):
    kind = array.dtype.str[1:]
    header = struct.pack(f">HBB{array.ndim}I", 0, IDX_TYPES[kind], array.ndim, *array.shape)
    return header + array.astype(">" + kind).tobytes()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def csv_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def loaded(path, *flags, **options):
    """The Datasets of tests/drivers/load.cpp, each with its scaled features `x` as a matrix."""
    done = support.run(support.driver("load"), "--data", path, *flags, text=False, **options)
    result = json.loads(done.stdout) | {"notes": done.stderr.decode()}
    for part in result.values():
        if isinstance(part, dict) and "x" in part:
            part["x"] = np.array(part["x"], float).reshape(part["rows"], part["features"])
    return result


def train(path, *flags, **options):
    small = ["--device", "cpu", "--hidden", "8", "--out", "model.safetensors"]
    epochs = [] if "--epochs" in flags else ["--epochs", "1"]
    return support.mlp_train("train", "--data", path, *small, *epochs, *flags, **options)


def model_of(path, *flags, **options):
    """The trained model, but for how its table was spelt."""
    train(path, *flags, **options)
    with safe_open("model.safetensors", "np") as file:
        saved = {key: json.loads(file.metadata()[key]) for key in ("network", "recipe", "preprocessing")}
    saved["preprocessing"].pop("dialect", None)
    for column in saved["preprocessing"]["columns"]:
        if isinstance(column, dict) and "name" in column:
            column["name"] = column["name"].removeprefix("# ")
            for spelling in ("unit", "in_words"):
                column.pop(spelling, None)
    return saved | {name: tensor.tobytes() for name, tensor in load_file("model.safetensors").items()}


def predict(path, *flags, **options):
    model = ["--device", "cpu", "--model", "model.safetensors"]
    return support.mlp_train("predict", *model, "--data", path, *flags, **options)


def assert_refused(path, *words, flags=()):
    """`train` exits 2, saves nothing, and says all these words."""
    message = train(path, *flags, code=2).stderr
    assert all(str(word) in message for word in words), message
    assert not Path("model.safetensors").exists()
