"""eval --importance."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import mlp_train
from training_support import train


def importance(data="data.csv", *flags, device="cpu"):
    common = ["--model", "model.safetensors", "--importance", "--json", "e.json", "--device", device]
    printed = mlp_train("eval", "--data", data, *common, *flags).stdout
    return {
        each["column"]: each["loss_rise"] for each in json.loads(Path("e.json").read_text())["importance"]
    }, printed


def test_a_shuffled_term_adds_twice_its_variance(device):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 3000))
    kind = random.integers(3, size=3000)
    terms = {"a <&>": 2 * a, "kind": 1.5 * kind, "b": b / 2, "noise": 0 * noise}
    y = sum(terms.values())
    frame = pd.DataFrame(
        {"id": range(3000), "noise": noise, "y": y, "kind": np.array(list("pqr"))[kind], "b": b}
    )
    frame.assign(**{"a <&>": a}).to_csv("data.csv", index=False)
    train("--hidden none --lr 0.05 --epochs 10 --target y")
    found, printed = importance("data.csv", "--plot", "plot.svg", device=device)
    assert list(found) == list(terms) == [line[:6].strip() for line in printed.splitlines()[-4:]]
    assert found == pytest.approx(
        {name: 2 * term.var() / y.var() for name, term in terms.items()}, rel=0.05, abs=1e-4
    )
    drawn = [text.text for text in ElementTree.parse("plot.svg").findall(".//{*}text")]
    assert drawn[-4:] == list(terms)


def test_sparse_rows_give_what_dense_ones_do():
    random = np.random.default_rng(0)
    x = (random.random((200, 60)) < 0.1) * random.integers(1, 4, (200, 60)).astype(float)
    y = (x[:, 4] > 0).astype(int)
    np.savez("dense.npz", x, y)
    lines = (
        f"{label} " + " ".join(f"{i}:{row[i]}" for i in row.nonzero()[0])
        for row, label in zip(x, y, strict=True)
    )
    Path("sparse").write_text("\n".join(lines))
    train("--scale none --hidden 8 --epochs 20", data="dense.npz")
    dense, printed = importance("dense.npz")
    assert importance("sparse")[0] == dense and next(iter(dense)) == "column 5"
    assert printed.endswith("and 20 more columns, which --json has\n")


def test_a_transposed_pixel_keeps_its_own_number():
    x = np.random.default_rng(0).random((200, 2, 3))
    np.savez("data.npz", x, (x[:, 0, 1] > 0.5).astype(int))
    train("--transpose --hidden 8 --epochs 20", data="data.npz")
    assert next(iter(importance("data.npz")[0])) == "column 2"
