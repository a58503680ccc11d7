"""The command's weights for rows, quantiles, and scikit-learn's solvers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import mlp_train
from training_support import blobs, metadata, predict, refusal, same_bytes, train


def weighted_table(path="data.csv", seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(120, 2)), columns=["a", "b"])
    frame["y"] = 20 + 3 * frame.a + random.normal(size=120)
    frame["w"] = random.integers(0, 5, 120) / 2
    frame.to_csv(path, index=False)
    return frame


def evaluation(*flags, data="data.csv"):
    mlp_train("eval", "--model", "model.safetensors", "--data", data, "--json", "eval.json", *flags)
    return json.loads(Path("eval.json").read_text())


def test_a_classifiers_scores_are_weighted_as_in_scikit_learn():
    frame = weighted_table()
    frame.assign(y=(y := (frame.y > 20).astype(int))).to_csv("data.csv", index=False)
    assert train("--weight w --hidden 4 --lr 0.05 --epochs 3")["features"] == 2
    chances, got, by = (
        predict("--probabilities")[1][:, 2].astype(float),
        evaluation(),
        {"sample_weight": frame.w},
    )
    assert got["test_rows"] == (frame.w > 0).sum()
    assert got["test_accuracy"] == pytest.approx(metrics.accuracy_score(y, chances > 0.5, **by))
    assert got["test_loss"] == pytest.approx(metrics.log_loss(y, chances, **by))
    assert got["test_auc"] == pytest.approx(metrics.roc_auc_score(y, chances, **by))
    assert got["test_average_precision"] == pytest.approx(metrics.average_precision_score(y, chances, **by))
    assert got["per_class"][1]["f1"] == pytest.approx(metrics.f1_score(y, chances > 0.5, **by))

    frame.assign(y=y).rename(columns={"w": "other"}).to_csv("other.csv", index=False)
    assert evaluation(data="other.csv")["test_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert evaluation("--weight", "other", data="other.csv")["test_loss"] == got["test_loss"]


def test_quantiles_have_a_column_each_and_weighted_scores():
    frame, levels = weighted_table(), [0.1, 0.45, 0.9]
    train("--weight w --quantiles 0.1,0.45,0.9 --hidden 4 --lr 0.05 --epochs 5")
    header, answers = predict()
    assert header == [f"prediction_y_q{level}" for level in levels]
    (low, middle, high), got, by = (
        answers.astype(float).T,
        evaluation("--plot", "p.svg"),
        {"sample_weight": frame.w},
    )
    each = zip((low, middle, high), levels, strict=True)
    pinball = np.mean(
        [metrics.mean_pinball_loss(frame.y, answer, alpha=level, **by) for answer, level in each]
    )
    assert got["test_mae"] == pytest.approx(metrics.mean_absolute_error(frame.y, middle, **by))
    assert got["test_r2"] == pytest.approx(metrics.r2_score(frame.y, middle, **by))
    assert got["test_coverage"] == pytest.approx(np.average(frame.y.between(low, high), weights=frame.w))
    divisor = json.loads(metadata("model.safetensors")["preprocessing"])["targets"]["divisors"]
    assert got["test_loss"] * divisor == pytest.approx(pinball)


@pytest.mark.parametrize(
    "flags",
    [
        "--optimizer adam --alpha 1 --lr 0.1 --beta-2 0.9 --batch 32 --weight w",
        "--optimizer sgd --convention scikit-learn --lr 0.01 --schedule adaptive --tol 0.5 --no-change 1",
        "--loss poisson --optimizer adam --schedule invscaling --power 0.1 --early-stopping --ignore w",
    ],
)
def test_a_run_resumes_to_the_same_bytes(flags):
    weighted_table()
    whole = train(
        f"{flags} --target y --hidden 4 --epochs 9 --patience {9 * ('early' in flags)}", out="whole"
    )
    train(f"{flags} --target y --hidden 4 --epochs 4 --patience {9 * ('early' in flags)} --checkpoint c")
    assert train("--resume c --epochs 9")["epochs"] == whole["epochs"]
    assert same_bytes("model.safetensors", "whole")


def test_a_calibrated_model_keeps_its_shifts_in_its_checkpoint():
    weighted_table()
    train("--quantiles 0.1,0.9 --weight w --hidden 4 --epochs 3 --checkpoint c", out="whole")
    assert len(json.loads(metadata("c")["checkpoint"])["shifts"]) == 2
    train("--resume c")
    assert same_bytes("model.safetensors", "whole")


def test_a_sweep_of_solvers_gives_each_the_model_of_train():
    blobs()
    common = "--hidden 4 --epochs 6 --validation 0.2 --alpha"
    mlp_train(*f"sweep --data data.csv --out s --optimizer adam,lbfgs {common} 0,1 --json s.json".split())
    train(f"--optimizer lbfgs {common} 1")
    assert any(same_bytes("model.safetensors", path) for path in Path("s").rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--optimizer lbfgs --lr 0.1", "--lr does not go with --optimizer lbfgs"),
        ("--optimizer lbfgs --checkpoint c", "has no --checkpoint"),
        ("--optimizer sgd --beta-2 0.9", "--beta-2 is for adam and adamw, and the optimiser here is sgd"),
        ("--optimizer adam --nesterov yes", "--nesterov is for sgd"),
        ("--no-change 3", "--no-change needs --tol"),
        ("--quantiles 0.9,0.1", "rising numbers between 0 and 1"),
        ("--quantiles 0.5 --loss mae", "--quantiles is for --loss quantile"),
        ("--loss poisson --target a", 'column 1 ("a"): the target -0.535669 is negative'),
        ("--weight b", 'line 2, column 2 ("b"): a weight is a number, 0 or more'),
        ("--weight y --target y", "both the target and in --weight"),
    ],
)
def test_what_makes_no_sense_is_refused(flags, cause):
    weighted_table()
    assert cause in refusal(f"train --data data.csv --out m {flags}")
