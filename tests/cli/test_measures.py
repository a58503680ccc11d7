"""AUC, average precision and MAE; --metric, --class-weight, --loss bce and --keep."""

import csv
import json
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import mlp_train
from training_support import blobs, predict, refusal, train, write_table


def evaluated(device="cpu"):
    """eval's JSON, predict's JSON, and the texts of eval's plot."""
    common = ["--model", "model.safetensors", "--data", "data.csv", "--device", device]
    mlp_train("eval", *common, "--json", "eval.json", "--plot", "eval.svg")
    regresses = "test_rmse" in Path("eval.json").read_text()
    mlp_train("predict", *common, "--json", "predict.json", *([] if regresses else ["--probabilities"]))
    texts = {element.text for element in ET.parse("eval.svg").iter()}
    return *(json.loads(Path(f"{name}.json").read_text()) for name in ("eval", "predict")), texts


def rare_class():
    random = np.random.default_rng(0)
    x = random.integers(4, size=(600, 2))  # so that many rows tie
    y = (random.random(600) < 0.03 + 0.08 * x[:, 0]).astype(int)
    write_table("data.csv", x, y)
    return y


def test_auc_and_average_precision_are_scikit_learns(device):
    y = rare_class()
    train("--epochs 5")
    scores, answers, texts = evaluated(device)
    chances = np.array(answers["probabilities"])[:, 1]
    assert scores["test_auc"] == pytest.approx(metrics.roc_auc_score(y, chances), abs=1e-12)
    assert scores["test_average_precision"] == pytest.approx(
        metrics.average_precision_score(y, chances), abs=1e-12
    )
    assert {"ROC curve", "Calibration"} <= texts


def test_auc_of_one_class_is_undefined():
    rare_class()
    train("--epochs 1")
    write_table("data.csv", np.ones((5, 2)), np.zeros(5, int))
    assert evaluated()[0]["test_auc"] is None


def test_mae_is_scikit_learns(device):
    features, _ = blobs()
    targets = features[:, :2] * [100, 1] + 7
    write_table("data.csv", features, targets, "ab")
    train("--epochs 5 --target a,b")
    scores, answers, _ = evaluated(device)
    each = metrics.mean_absolute_error(targets, answers["predictions"], multioutput="raw_values")
    assert [target["mae"] for target in scores["per_target"]] == pytest.approx(each)
    assert scores["test_mae"] == pytest.approx(each.mean())


@pytest.mark.parametrize("recipe", ["auto", "best"])
def test_several_labels_to_a_row(recipe, device):
    features, _ = blobs(rows=300)
    labels = features[:, :3] + np.random.default_rng(1).normal(0, 0.5, (300, 3)) > 0
    spelt = {"a": labels[:, 0] * 1, "b": labels[:, 1], "c": np.where(labels[:, 2], "Yes", "No")}
    pd.DataFrame(features).add_prefix("x").assign(**spelt).to_csv("data.csv", index=False)
    train(f"--loss bce --target a,b,c --recipe {recipe} --hidden 16", device=device)
    scores, answers, texts = evaluated(device)
    chances = np.array(answers["probabilities"])
    assert answers["predictions"] == (chances > 0.5).tolist() and "ROC curve" in texts
    assert scores["test_loss"] == pytest.approx(metrics.log_loss(labels.ravel(), chances.ravel()))
    assert scores["test_accuracy"] == pytest.approx(metrics.accuracy_score(labels, chances > 0.5))
    assert (
        scores["test_auc"] == pytest.approx(metrics.roc_auc_score(labels, chances))
        and scores["test_auc"] > 0.9
    )
    assert scores["test_average_precision"] == pytest.approx(metrics.average_precision_score(labels, chances))
    header, rows = predict("--probabilities")
    assert header == ["prediction_a", "prediction_b", "prediction_c", "a", "b", "c"]
    np.testing.assert_allclose(rows.astype(float), np.hstack([chances > 0.5, chances]), atol=1e-8)


def test_balanced_classes_find_the_rare_one():
    y = rare_class()

    def recall(flags):
        train(flags)
        return metrics.recall_score(y, predict()[1][:, 0].astype(int))

    assert recall("") < 0.1 and recall("--class-weight balanced") > 0.6


@pytest.mark.parametrize(("metric", "pick"), [("auc", np.argmax), ("loss", np.argmin)])
def test_the_metric_picks_the_epoch_and_ranks_a_sweep(metric, pick):
    blobs(classes=2, features=40, rows=200)
    pd.read_csv("data.csv").assign(y=lambda t: t.y.where(t.index % 4 > 0, 0)).to_csv("data.csv", index=False)
    flags = f"--metric {metric} --validation 0.4 --epochs 12 --hidden 16"
    result = train(f"{flags} --lr 0.1")
    assert result["best_epoch"] == 1 + pick([epoch[f"validation_{metric}"] for epoch in result["epochs"]])
    mlp_train(
        "sweep", "--data", "data.csv", *flags.split(), "--lr", "0.003,0.1", "--seed", "1..4", "--out", "runs"
    )
    table = pd.read_csv("runs/results.csv")
    assert table["rank"][pick(table[f"validation_{metric}"])] == 1


def test_kept_columns_are_as_they_were_written():
    ids = ["007", "1.50", "a,b", "-3", "", "=1+1"]
    with open("data.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["ref", "x", "y"], *([name, f"{i}.0", i % 2] for i, name in enumerate(ids))]
        )
    train("--ignore ref --epochs 1")
    header, rows = predict("--keep x,ref --json out.json")
    assert header == ["x", "ref", "prediction"] and (rows[:, 2:] == predict()[1]).all()
    assert rows[:, :2].tolist() == [[f"{i}.0", name.replace("=", "'=")] for i, name in enumerate(ids)]
    assert json.loads(Path("out.json").read_text())["kept"][1] == {"name": "ref", "cells": ids}
    assert 'no column "z"' in refusal("predict --model model.safetensors --data data.csv --keep z")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--metric auc", "two classes or for labels, and the target here holds 3 classes"),
        ("--metric mae", "is for regression"),
        ("--metric accuracy --loss mse", "holds numbers"),
        ("--metric loss --validation 0", "needs --validation"),
        ("--class-weight balanced --loss mse", "is for classes"),
        ("--loss bce", '"2" is not 0 or 1'),
    ],
)
def test_a_use_that_makes_no_sense_is_refused(flags, cause):
    blobs()
    assert cause in refusal(f"train --data data.csv --out m {flags}")
