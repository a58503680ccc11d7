"""Small tables, and ways to train on them and read the results."""

import csv
import io
import json
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open
from support import mlp_train, program


def write_table(path, features, targets, names=("y",)):
    """Writes a CSV file whose numbers read back exactly."""
    frame = pd.DataFrame(features, columns=[f"x{i}" for i in range(features.shape[1])])
    for name, column in zip(names, np.reshape(targets, (len(features), -1)).T, strict=True):
        frame[name] = column
    frame.to_csv(path, index=False)


def blobs(path="data.csv", rows=150, features=5, classes=3, seed=0, names=None):
    """Writes classes that overlap a little, and returns their features and labels."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(rows) % classes)
    centres = np.random.default_rng(99).normal(size=(classes, features))
    values = centres[labels] + random.normal(size=(rows, features))
    write_table(path, values, labels if names is None else np.array(names)[labels])
    return values, labels


def write_iris(*paths):
    """The table that the docs' examples use. new.csv gets its rows without their species."""
    from sklearn.datasets import load_iris  # slow to import, and few tests need it

    iris = load_iris(as_frame=True)
    for path in paths:
        iris.data.assign(species=iris.target_names[iris.target]).to_csv(path, index=False)
    iris.data.to_csv("new.csv", index=False)


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def words(flags):
    return flags.split() if isinstance(flags, str) else list(flags)


def train(flags="", out="model.safetensors", data="data.csv", device="cpu", **options):
    """Runs `train`, and returns its JSON."""
    command = ["train", "--data", data, "--out", out, "--json", "train.json", "--device", device]
    mlp_train(*command, *words(flags), **options)
    return json.loads(Path("train.json").read_text())


def refusal(flags, code=2):
    """The message of a command that must fail."""
    return mlp_train(*words(flags), code=code).stderr


def predict(flags="", model="model.safetensors", data="data.csv", device="cpu"):
    """Runs `predict`, and returns its header and its rows, as text."""
    done = mlp_train("predict", "--model", model, "--data", data, "--device", device, *words(flags))
    header, *rows = csv.reader(io.StringIO(done.stdout))
    return header, np.array(rows)


def metadata(path):
    with safe_open(path, "np") as file:
        return file.metadata()


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def start(flags, **options):
    return subprocess.Popen([program(), *words(flags)], stderr=subprocess.DEVNULL, **options)


def wait_for(condition, process):
    """Waits until the condition holds, which must be while the process still runs."""
    while not condition():
        assert process.poll() is None, "the program ended first"
        time.sleep(0.002)
