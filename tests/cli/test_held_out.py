"""Held-out rows are held out: copies stay together, and each fold is fitted without its own rows."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import mlp_train
from training_support import blobs, refusal, same_bytes, train, write_table

SMALL = "--hidden 32"


def noisy(random, rows, kind):
    """Rows whose class follows the first column, loosely."""
    x = random.normal(size=(rows, 8)).round(2) if kind == "numbers" else random.integers(-1, 2, (rows, 6))
    return x, (random.random(rows) < 1 / (1 + np.exp(-1.5 * x[:, 0]))).astype(int)


REPEATS = {
    "twice": lambda random, rows: np.tile(np.arange(rows), 2),
    "five times": lambda random, rows: np.repeat(np.arange(rows), 5),
    "unevenly": lambda random, rows: np.repeat(np.arange(rows), random.integers(1, 5, rows)),
}


@pytest.mark.parametrize(
    ("seed", "kind", "how", "recipe"),
    [
        (0, "numbers", "twice", "auto"),
        (1, "numbers", "five times", "auto"),
        (2, "numbers", "unevenly", "auto"),
        (3, "levels", "five times", "auto"),
        (5, "levels", "unevenly", "auto"),
        (4, "numbers", "twice", "best"),
    ],
)
def test_repeating_the_rows_does_not_raise_the_error(seed, kind, how, recipe):
    random = np.random.default_rng(seed)
    x, y = noisy(random, 400, kind)
    write_table("test.csv", *noisy(random, 3000, kind))
    losses = []
    for rows in (np.arange(400), REPEATS[how](random, 400)):
        write_table("data.csv", x[rows], y[rows])
        losses.append(train(f"{SMALL} --recipe {recipe} --test test.csv")["test_loss"])
    assert losses[1] < (1.08 if how == "unevenly" else 1.04) * losses[0]  # uneven copies are noisy weights


@pytest.mark.parametrize(("flags", "score"), [("--folds 3", "cv"), ("--validation 0.3", "validation")])
def test_copies_with_ids_of_their_own_are_not_scored_by_memory(flags, score):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(150, 10))).add_prefix("x").assign(y=random.integers(2, size=150))
    pd.concat([table] * 4, ignore_index=True).to_csv("data.csv", index_label="id")
    result = train(f"{SMALL} {flags} --optimizer adamw --lr 0.01 --epochs 30")
    assert result["epochs"][-1]["train_loss"] < 0.2  # it has memorised
    assert result[f"{score}_accuracy"] < 0.65


def test_an_id_or_a_name_that_was_copied_is_still_left_out():
    features, labels = blobs()
    table = pd.DataFrame(features).add_prefix("x").assign(name=[f"n{i}x" for i in range(150)], y=labels)
    pd.concat([table] * 2).to_csv("data.csv", index_label="user_id")
    assert train("--epochs 0")["features"] == 5


def test_copies_do_not_read_their_own_target_in_a_mean():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"shop": random.integers(200, size=600), "x": random.normal(size=600)})
    table = table.assign(y=table.x + random.normal(size=600))
    pd.concat([table[:400]] * 3).to_csv("data.csv", index=False)
    table[400:].to_csv("test.csv", index=False)
    assert train("--recipe best --hidden 16 --test test.csv")["test_rmse"] < 1.12  # the noise is 1


@pytest.mark.parametrize("shape", ["drawn", "noisy", "factorial", "products"])
def test_new_rows_repeat_a_table_of_few_different_ones(shape):
    random = np.random.default_rng(0)
    x = random.integers(2, size=(600, 3))
    if shape == "factorial":
        x = np.tile(list(itertools.product((0, 1), repeat=3)), (50, 1))
    y = x.sum(1) % 2 ^ (random.random(len(x)) < 0.1 * (shape == "noisy"))
    if shape == "products":  # whose columns depend on each other, and say nothing of a new product
        product = random.integers(50, size=600)
        x, y = random.normal(size=(50, 8))[product], product % 2
    write_table("data.csv", x, y)
    result = train(f"{SMALL} --folds 2 --test data.csv")
    assert min(result["cv_accuracy"], result["test_accuracy"]) > 0.85


def test_a_run_with_copies_resumes_on_the_same_split():
    features, labels = blobs()
    table = pd.DataFrame(features).add_prefix("x").assign(y=labels)
    pd.concat([table.assign(part=0), table.assign(part=1)]).to_csv("data.csv", index=False)
    train("--target y --ignore part --validation 0.2 --lr 0.1 --epochs 2 --checkpoint c", out="whole")
    assert train("--resume c")["validation_rows"] == 60
    assert same_bytes("model.safetensors", "whole")


def test_a_fold_is_not_prepared_with_its_own_rows():
    """The size of a wild target is unknown to its fold."""
    x = np.random.default_rng(0).normal(size=(100, 2))
    write_table("data.csv", x, np.where(np.arange(100) == 7, 1e4, x[:, 0]))
    losses = sorted(fold["cv_loss"] for fold in train(f"{SMALL} --folds 4 --lr 0.01 --as-is")["folds"])
    assert losses[-1] > 1e6  # in units of the other rows' deviation, which is 1; with its own it is 1,000


@pytest.mark.parametrize("flags", ["--lr 0.1", "--recipe best --epochs 2"])
def test_folds_save_the_model_of_all_the_rows(flags):
    blobs()
    train(f"--hidden 8 {flags}", out="plain")
    scored = train(f"--hidden 8 {flags} --folds 3")
    assert same_bytes("model.safetensors", "plain")
    mlp_train("train", "--data", "data.csv", "--hidden", 8, *flags.split(), "--folds", 3, "--json", "r")
    assert json.loads(Path("r").read_text())["folds"] == scored["folds"]


def test_a_fold_without_a_yes_has_no_average_precision():
    x = np.random.default_rng(0).uniform(0, 1, (103, 2))
    x[:3, 0] += 5
    write_table("data.csv", x, np.where(x[:, 0] > 2, "yes", "no"))
    result = train("--folds 5")
    assert [fold["cv_average_precision"] for fold in result["folds"]].count(None) == 2
    assert result["cv_average_precision"] == 1


def test_rows_of_a_new_class_count_as_wrong():
    x = np.linspace(-1, 1, 60)[:, None]
    names = np.where(x[:, 0] > 0, "high", "low")
    write_table("data.csv", x + np.sign(x), names)
    names[-6:] = "huge"
    write_table("new.csv", x + np.sign(x), names)
    trained = train("--test new.csv")
    mlp_train("eval", "--model", "model.safetensors", "--data", "new.csv", "--json", "r", "--plot", "p")
    scored = json.loads(Path("r").read_text())
    for result in (trained, scored):
        assert [result[f"test_{key}"] for key in ("rows", "unknown_class_rows", "accuracy")] == [60, 6, 0.9]
    assert scored["per_class"][0]["precision"] == 0.8 and scored["confusion"] == [[24, 0], [0, 30]]
    assert 'no output for the class "huge"' in refusal(
        "train --data new.csv --init model.safetensors --out m"
    )
