"""eval and predict, against scikit-learn's metrics."""

import json
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from support import mlp_train
from training_support import blobs, predict, refusal, train, write_table


def evaluate(*flags, data="data.csv", device="cpu"):
    command = ["eval", "--model", "model.safetensors", "--data", data, "--device", device]
    done = mlp_train(*command, "--json", "eval.json", *flags)
    return json.loads(Path("eval.json").read_text()), done.stdout


def test_class_metrics_match_scikit_learn(device):
    blobs(classes=4)
    _, labels = blobs("test.csv", rows=5001, classes=4, seed=1)
    trained = train("--epochs 3 --test test.csv --label-smoothing 0.1")
    got, text = evaluate(data="test.csv", device=device)
    rows = predict("--probabilities", data="test.csv", device=device)[1].astype(float)

    assert got["test_accuracy"] == trained["test_accuracy"] == metrics.accuracy_score(labels, rows[:, 0])
    assert got["test_loss"] == trained["test_loss"] == pytest.approx(metrics.log_loss(labels, rows[:, 1:]))
    assert got["confusion"] == metrics.confusion_matrix(labels, rows[:, 0]).tolist()
    want = metrics.precision_recall_fscore_support(labels, rows[:, 0])
    for key, values in zip(("precision", "recall", "f1", "rows"), want, strict=True):
        assert [each[key] for each in got["per_class"]] == pytest.approx(values)
    assert [line.split()[1:] for line in text.splitlines()[-4:]] == [
        list(map(str, row)) for row in got["confusion"]
    ]


@pytest.mark.parametrize("names", ["a", "ab"])
def test_regression_answers_in_the_users_units(names, device):
    features = np.random.default_rng(0).normal(size=(300, 4))
    targets = (features[:, :2] * [5000, 0.01] + [1e6, -3])[:, : len(names)]
    write_table("data.csv", features, targets, names)
    assert train(f"--target {','.join(names)}")["recipe"]["loss"] == "mse"
    got, _ = evaluate("--plot", "fit.svg", device=device)
    header, rows = predict(device=device)

    assert header == (["prediction"] if names == "a" else ["prediction_a", "prediction_b"])
    answers = rows.astype(float)
    assert got["test_r2"] == pytest.approx(metrics.r2_score(targets, answers)) and got["test_r2"] > 0.98
    assert got["test_rmse"] == pytest.approx(np.sqrt(metrics.mean_squared_error(targets, answers)))
    want = metrics.root_mean_squared_error(targets, answers, multioutput="raw_values")
    assert [each["rmse"] for each in got["per_target"]] == pytest.approx(want)
    assert len(ET.parse("fit.svg").findall("{*}circle")) == targets.size
    assert "are for classes" in refusal("predict --model model.safetensors --data data.csv --probabilities")


def test_a_row_does_not_depend_on_its_neighbours(device):
    features, labels = blobs(rows=300, features=40)
    train("--epochs 2 --precision f32")
    everything = predict("--probabilities")[1]
    for chosen in ([7], np.random.default_rng(0).permutation(300)[:131]):
        write_table("part.csv", features[chosen], labels[chosen])
        assert (predict("--probabilities", data="part.csv", device=device)[1] == everything[chosen]).all()


def test_a_long_answer_has_a_line_for_each_row():
    blobs()
    blobs("many.csv", rows=9000)
    train("--epochs 1")
    assert predict("--probabilities", data="many.csv")[1].shape == (9000, 4)


@pytest.mark.parametrize("temperature", [1, 3])
def test_samples_follow_the_probabilities(temperature, device):
    features, _ = blobs(classes=5)
    train("--epochs 2")
    write_table("same.csv", np.tile(features[0], (6000, 1)), np.zeros(6000, int))
    flags = f"--sample --probabilities --temperature {temperature} --seed"
    rows = predict(f"{flags} 1", data="same.csv", device=device)[1]

    weights = rows[0, 1:].astype(float) ** (1 / temperature)
    counts = np.bincount(rows[:, 0].astype(int), minlength=5)
    assert stats.chisquare(counts, 6000 * weights / weights.sum()).pvalue > 1e-3
    assert (predict(f"{flags} 1", data="same.csv")[1] == rows).all()
    assert (predict(f"{flags} 2", data="same.csv")[1] != rows).any()


def test_class_names_stay_text():
    names = ["=1+1", 'a,"b"', "<b>", "-1", "@x & é"]
    blobs(classes=5, names=names)
    train("--epochs 20")
    header, rows = predict("--probabilities --json answers.json")
    in_csv = {"'=1+1", 'a,"b"', "<b>", "-1", "'@x & é"}
    assert set(header[1:]) == set(rows[:, 0]) == in_csv
    answers = json.loads(Path("answers.json").read_text())
    assert set(answers["predictions"]) == set(names)
    np.testing.assert_allclose(answers["probabilities"], rows[:, 1:].astype(float), rtol=1e-8)
    assert set(evaluate("--plot", "matrix.svg")[0]["classes"]) == set(names)
    assert set(names) <= {text.text for text in ET.parse("matrix.svg").iterfind("{*}text")}


def test_eval_defaults_to_the_bundled_test_images():
    mlp_train("train", "--epochs", "1", "--hidden", "none", "--out", "model.safetensors")
    assert "on 10000 rows" in mlp_train("eval", "--model", "model.safetensors").stdout


def test_an_overflow_is_not_passed_off_as_a_prediction():
    features, labels = blobs()
    write_table("data.csv", features * 1e-20, labels)
    train("--epochs 1")
    write_table("wild.csv", np.vstack([features[0] * 1e-20, features[1] * 1e25]), labels[:2])
    assert "wild.csv: row 2" in refusal("predict --model model.safetensors --data wild.csv")
