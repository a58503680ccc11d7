"""The recipes for tables: plain training by trials, --recipe best, and --folds."""

import json
import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support import mlp_train
from training_support import (
    blobs,
    metadata,
    predict,
    refusal,
    same_bytes,
    start,
    train,
    wait_for,
    write_table,
)


def noisy_tables(rows, signal, columns=30):
    """Writes training and test rows of a rare class, and returns the base rate's loss on the second."""
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows + 4000, columns))
    y = (random.random(len(x)) < 1 / (1 + np.exp(2 - signal * x[:, 0]))).astype(int)
    write_table("data.csv", x[:rows].round(3), y[:rows])
    write_table("test.csv", x[rows:].round(3), y[rows:])
    return log_loss(y[rows:], np.full(4000, y[:rows].mean()))


@pytest.mark.parametrize("recipe", ["auto", "best"])
@pytest.mark.parametrize("rows", [100, 1500])
def test_on_pure_noise_the_model_is_the_base_rate_and_says_so(rows, recipe):
    base = noisy_tables(rows, signal=0, columns=8)
    notes = mlp_train(
        "train", "--data", "data.csv", "--test", "test.csv", "--recipe", recipe, "--out", "m", "--json", "r"
    ).stderr
    assert "no trial was clearly better than the base rate" in notes
    assert json.loads(Path("r").read_text())["test_loss"] == pytest.approx(base, rel=1e-5)


def test_a_weak_signal_among_useless_columns_is_found():
    base = noisy_tables(2500, signal=1)
    assert train("--test test.csv")["test_loss"] < 0.92 * base
    columns = np.abs(load_file("model.safetensors")["0.weight"]).mean(0)
    assert columns[0] > 4 * np.median(columns[1:])
    overfitted = mlp_train(
        *shlex.split("train --data data.csv --test test.csv --optimizer adamw --epochs 60 --out m")
    )
    assert "no better than the base rate" in overfitted.stderr


def ensemble_loss(x, y, rows, flags=""):
    """On the rows after the first `rows`, which train it."""
    write_table("data.csv", x[:rows].round(3), y[:rows].astype(int))
    write_table("test.csv", x[rows:].round(3), y[rows:].astype(int))
    return train(f"--recipe best --test test.csv {flags}")["test_loss"]


def test_an_overconfident_trial_does_not_make_the_ensemble_timid():
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 16))
    y = ((x[:, 0] > 0.8) & (x[:, 1] > 0) | (x[:, 2] < -1.3)) ^ (random.random(len(x)) < 0.05)
    assert ensemble_loss(x, y, 2000, "--hidden 32-32") < 0.25  # the flipped labels alone cost 0.2


def test_a_faint_signal_in_a_rare_class_does_not_lose_to_the_base_rate():
    random = np.random.default_rng(1)
    x = random.normal(size=(11000, 20)).round(3)
    y = random.random(len(x)) < 1 / (1 + np.exp(3.5 - 0.6 * x[:, 0] - 0.3 * x[:, 1]))
    assert ensemble_loss(x, y, 3000) < log_loss(y[3000:], np.full(8000, y[:3000].mean()))


def test_trials_change_neither_the_features_nor_the_rows():
    noisy_tables(600, signal=2, columns=6)
    assert train()["train_rows"] == 600
    train("--epochs 0", out="untried")
    tried, untried = metadata("model.safetensors"), metadata("untried")
    assert tried.keys() == untried.keys()
    assert all(tried[key] == untried[key] for key in ("network", "preprocessing"))


def test_a_sweep_makes_the_same_trials():
    noisy_tables(600, signal=2, columns=6)
    mlp_train(*shlex.split("sweep --data data.csv --hidden 8,12 --seed 1..2 --validation 0.1 --out runs"))
    train("--hidden 12 --seed 2 --validation 0.1")
    assert same_bytes("model.safetensors", "runs/models/4.safetensors")


def shops(rows, signal, path="data.csv"):
    """A code with hundreds of values, in no order, of which each may have an effect of its own."""
    random = np.random.default_rng(rows)
    shop = random.integers(300, size=rows)
    effect = np.random.default_rng(0).normal(size=300)[shop]
    table = {"shop": 1000 + 7 * shop, "till": [f"till {i}" for i in random.integers(200, size=rows)]}
    pd.DataFrame(table | {"y": signal * effect + random.normal(size=rows)}).to_csv(path, index=False)


def test_best_finds_codes_unasked():
    shops(3000, signal=2)
    shops(1000, signal=2, path="test.csv")
    assert (
        train("--recipe best --hidden 16 --test test.csv")["test_rmse"] < 1.2
    )  # the noise is 1, and all is 2.2


def test_best_takes_no_measurement_for_a_code():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(80, size=2000), "shop": random.integers(80, size=2000)})
    y = table.age / 40 + random.normal(size=80)[table.shop] + random.normal(size=2000)
    table.assign(y=y).to_csv("data.csv", index=False)
    train("--recipe best --hidden 4 --epochs 1")
    columns = json.loads(metadata("model.safetensors")["preprocessing"])["columns"]
    assert ["lookup_keys" in column for column in columns[:2]] == [False, True]


def test_no_target_leaks_into_its_own_score():
    shops(900, signal=0)
    assert train("--recipe best --hidden 16 --epochs 10 --folds 3")["cv_r2"] < 0.02
    assert train("--recipe best --hidden 16 --epochs 10 --validation 0.3")["validation_r2"] < 0.02


def test_best_has_the_same_bytes_everywhere(device):
    shops(1000, signal=2)
    train("--recipe best --epochs 3 --threads 1", out="want", env=os.environ | {"MLP_TRAIN_ISA": "avx2"})
    train("--recipe best --epochs 3", device=device)
    assert same_bytes("model.safetensors", "want")
    train(out="want")
    train(device=device)
    assert same_bytes("model.safetensors", "want")


@pytest.mark.parametrize(
    "flags", ["--recipe best --hidden 32 --epochs 60", "--recipe best --hidden 32 --epochs 60 --patience 2"]
)
def test_best_resumes_after_a_kill(flags):
    shops(3000, signal=2)
    train(flags, out="whole")
    flags += " --checkpoint c --resume c"
    with start(f"train --data data.csv --device cpu --out killed {flags}") as process:
        wait_for(Path("c").exists, process)
        process.kill()
    train(flags)
    assert same_bytes("model.safetensors", "whole")
    mlp_train("predict", "--model", "c", "--data", "data.csv")


def test_finished_trials_are_kept_and_an_unfinished_run_is_not_started_over():
    shops(3000, signal=2)
    flags = "--categorical shop --hidden 256 --dropout 0.1"  # wide, so that the signal comes in the trials
    train(flags, out="whole")
    command = f"train --data data.csv --device cpu --out m --checkpoint c {flags}"
    with start(command) as process:
        wait_for(Path("c").exists, process)
        process.send_signal(signal.SIGINT)
    stopped = Path("c").read_bytes()
    assert (
        process.returncode == 130 and "--resume c" in refusal(command) and Path("c").read_bytes() == stopped
    )
    train("--resume c")
    assert same_bytes("model.safetensors", "whole")

    # If the record is changed to say that the first trial was perfect, the run believes it.
    saved = metadata("c")
    position = json.loads(saved["checkpoint"])
    position["trials"]["rounds"][0] |= {"loss": 0, "shrinkage": 0.9, "faint": True}
    position["trials"]["rounds"][1:] = []
    save_file(load_file("c"), "c", saved | {"checkpoint": json.dumps(position), "checksum": ""})
    train("--resume c --checkpoint c")
    assert json.loads(metadata("c")["checkpoint"])["shrinkage"] == 0.9
    mlp_train(*command.split(), "--epochs", 1)  # a finished one may be replaced


def test_a_resumed_trial_goes_on_from_the_networks_of_the_last():
    x = np.random.default_rng(0).normal(size=(6000, 6))
    write_table("data.csv", x, x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]))
    train(out="whole")
    with start("train --data data.csv --device cpu --threads 1 --out m --checkpoint c") as process:
        wait_for(Path("c").exists, process)
        process.kill()
    saved, tensors = metadata("c"), load_file("c")
    assert json.loads(saved["checkpoint"])["trials"]["networks"] == 2
    train("--resume c")
    assert same_bytes("model.safetensors", "whole")
    save_file(tensors | {"trial1.0.weight": 0 * tensors["trial1.0.weight"]}, "c", saved | {"checksum": ""})
    train("--resume c")
    assert not same_bytes("model.safetensors", "whole")


def test_a_regression_of_many_rows_gets_two_layers_and_finds_a_product():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 20))
    y = x[:, 3] * np.sin(3 * x[:, 11])
    write_table("data.csv", x[:2000], y[:2000])
    write_table("test.csv", x[2000:], y[2000:])
    assert train("--test test.csv")["test_r2"] > 0.98
    assert json.loads(metadata("model.safetensors")["network"])["widths"] == [20, 64, 64, 1]
    train("--lr 0.01 --epochs 0")
    assert json.loads(metadata("model.safetensors")["network"])["widths"] == [20, 256, 1]


def test_a_run_by_trials_resumes_with_its_gains():
    noisy_tables(2500, signal=1)
    train("--checkpoint c", out="whole")
    assert min(json.loads(metadata("c")["checkpoint"])["gains"]) < 1
    train("--resume c")
    assert same_bytes("model.safetensors", "whole")


@pytest.mark.parametrize("hidden", ["none", "7", "7-5"])
def test_folds_are_stratified(hidden):
    features, _ = blobs()
    write_table("data.csv", features, (features[:, 0] > np.sort(features[:, 0])[-11]).astype(int))
    result = train(f"--folds 5 --hidden {hidden} --epochs 0")
    assert [fold["cv_rows"] for fold in result["folds"]] == [30] * 5
    assert all(fold["cv_auc"] is not None for fold in result["folds"])  # each has some of the ten yeses

    result = train(f"--folds 5 --hidden {hidden} --epochs 40 --lr 0.1 --test data.csv")
    losses = [fold["cv_loss"] for fold in result["folds"]]
    assert (result["cv_loss"], result["cv_loss_std"]) == pytest.approx(
        (np.mean(losses), np.std(losses, ddof=1))
    )
    assert result["test_auc"] > 0.98


def test_more_epochs_do_no_harm():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (1500, 3))
    for noise in (0, 1):
        y = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + x[:, 2] ** 2 + noise * random.normal(size=1500)
        write_table("data.csv", x[:400], y[:400])
        write_table("test.csv", x[400:], y[400:])
        usual, longer = (train(f"--hidden 32-32 --test test.csv {flag}") for flag in ("", "--epochs 500"))
        assert longer["test_rmse"] < 1.02 * usual["test_rmse"]
        changed = {key for key, value in usual["recipe"].items() if longer["recipe"][key] != value}
        assert changed - {"lr"} == {"epochs"} and ("lr" in changed or not noise)


@pytest.mark.parametrize("columns", [1, 400])
def test_a_table_wider_than_it_is_long_keeps_up_with_logistic_regression(columns):
    x = np.random.default_rng(0).normal(size=(1200, 400)).round(2)
    y = (x[:, :columns].sum(1) > 0).astype(int)
    write_table("data.csv", x[:200], y[:200])
    write_table("test.csv", x[200:], y[200:])
    ridge = LogisticRegression().fit(x[:200], y[:200]).score(x[200:], y[200:])
    assert train("--hidden 32 --test test.csv")["test_accuracy"] > (0.85 if columns == 1 else ridge - 0.02)


@pytest.mark.parametrize(("rows", "targets"), [(24, "a"), (100, "a"), (100, "a,b")])
def test_a_constant_target_is_predicted_as_itself(rows, targets):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    write_table("data.csv", x, np.column_stack([np.full(rows, 1e-6), x[:, 0]]), "ab")
    train(f"--loss mse --target {targets} --hidden 16")
    np.testing.assert_allclose(predict()[1][:, 0].astype(float), 1e-6, rtol=1e-12)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("train --folds 1", "from 2 to 100"),
        ("train --folds 3 --checkpoint c", "does not go with --checkpoint"),
        ("train --recipe best --scale none", "is for tables"),
        ("train --recipe best --validation 0.9", "needs 40 rows"),
        ("train --recipe best --hidden 9000-9000", "4 members side by side make"),
        ("sweep --recipe best", "train alone"),
    ],
)
def test_what_makes_no_sense_is_refused(flags, cause):
    blobs()
    assert cause in refusal(f"{flags} --data data.csv --out m")
