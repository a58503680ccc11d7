"""--group, --time and --validation-data in every split, and the warning of a column that leaks the target."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import mlp_train
from training_support import metadata, refusal, same_bytes, train

PLAIN = "--hidden 4 --epochs 1 --lr 0.01"


def customers(path, count=300, each=5, signal=0.0, seed=0):
    """A customer's rows are nearly the same, and have one class. Only `signal` carries over to others."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(count, 8))
    labels = signal * traits[:, 0] + random.normal(size=count) > 0
    who = random.permutation(np.repeat(np.arange(count), each))
    frame = pd.DataFrame(traits[who] + 0.02 * random.normal(size=(len(who), 8))).add_prefix("x")
    frame = frame.assign(y=labels[who].astype(int), customer=[f"c{seed}-{i}" for i in who])
    frame.to_csv(path, index=False)
    return frame


def days(path, rows=400, first="2020-01-01", seed=0):
    """Two rows a day, out of order. `day` is the date as a number."""
    random = np.random.default_rng(seed)
    day = random.permutation(rows) // 2
    dates = pd.Timestamp(first) + pd.to_timedelta(day, "D")
    frame = pd.DataFrame(
        {"date": dates, "day": day, "x": random.normal(size=rows), "y": random.normal(size=rows)}
    )
    frame.to_csv(path, index=False)
    return frame


def said(flags):
    done = mlp_train(
        "train", "--data", "data.csv", "--out", "model.safetensors", "--device", "cpu", *flags.split()
    )
    return done.stderr


def training_range(column):
    fitted = json.loads(metadata("model.safetensors")["preprocessing"])
    return fitted["lows"][column], fitted["highs"][column]


@pytest.mark.slow
def test_folds_by_group_foretell_the_score_on_new_groups():
    """One table of 300 customers may be lucky by three points, so the gap is a mean over several."""
    customers("new.csv", count=3000, each=1, signal=0.6, seed=99)
    results = []
    for seed in range(4):
        customers("data.csv", signal=0.6, seed=seed)
        results.append(
            train("--folds 5 --hidden 24 --group customer --test new.csv")
        )  # which finds the target too
    means = pd.DataFrame(results)[["cv_accuracy", "cv_accuracy_std", "test_accuracy"]].mean()
    assert (
        abs(means.cv_accuracy - means.test_accuracy) < means.cv_accuracy_std / 2
        and means.test_accuracy > 0.62
    )
    assert train("--folds 5 --hidden 64 --lr 0.1 --epochs 30 --ignore customer")["cv_accuracy"] > 0.9


@pytest.mark.parametrize("flags", ["", pytest.param("--recipe best", marks=pytest.mark.slow)])
@pytest.mark.parametrize("sizes", [(60, 5), (7, 45)])
def test_trials_and_members_are_not_rewarded_for_knowing_a_group(flags, sizes):
    customers("data.csv", *sizes)
    customers("new.csv", count=500, each=1, seed=1)
    assert train(f"--group customer --hidden 16 --test new.csv {flags}")["test_loss"] < 0.9
    assert train(f"--ignore customer --hidden 16 --test new.csv {flags}")["test_loss"] > 1.5


def test_validation_rows_are_whole_groups():
    frame = customers("data.csv", count=20, each=7)
    flags = frame.customer.str.get_dummies()  # one that is never 1 in training is left out as constant
    pd.concat([flags, frame[["customer", "y"]]], axis=1).to_csv("data.csv", index=False)
    result = train(f"{PLAIN} --group customer --validation 0.26")
    columns = json.loads(metadata("model.safetensors")["preprocessing"])["columns"]
    assert result["validation_rows"] == 5 * 7
    assert sum(column["role"] == "ignored" for column in columns) == 5 + 1


@pytest.mark.parametrize("column", ["date", "day"])
def test_validation_rows_are_the_latest(column):
    days("data.csv")
    assert train(f"{PLAIN} --time {column} --validation 0.251")["validation_rows"] == 100
    assert training_range(1) == (0, 149)


def test_each_fold_learns_only_from_earlier_rows():
    frame = days("data.csv", rows=80)
    frame.assign(y=frame.day // 10 + 0.5, x=frame.groupby("day").cumcount()).to_csv("data.csv", index=False)
    recipe = "--loss mse --hidden none --lr 0.1 --epochs 60 --batch full"
    result = train(f"--time date --ignore date,day --folds 3 {recipe}")
    # Fold k is off by its own level less the mean of those before it.
    assert [fold["cv_rows"] for fold in result["folds"]] == [20] * 3
    np.testing.assert_allclose([fold["cv_rmse"] for fold in result["folds"]], [1, 1.5, 2], atol=0.01)


def test_groups_and_times_hold_out_the_newest_groups():
    frame = days("data.csv")
    frame.assign(shop=np.where(frame.day % 2 == 0, -1, frame.day // 10)).to_csv("data.csv", index=False)
    notes = said(f"{PLAIN} --time date --group shop --validation 0.1 --target y")
    assert "40 validation rows" in notes and "left out 38 rows of older groups" in notes
    assert training_range(1) == (0, 160)


@pytest.mark.parametrize("flags", ["", pytest.param("--recipe best", marks=pytest.mark.slow)])
@pytest.mark.parametrize("rule", ["--time date", "--validation-data later.csv"])
def test_trials_and_members_see_that_a_pattern_has_ended(flags, rule):
    frame = days("data.csv")
    frame.assign(y=frame.y + 2 * frame.x * np.where(frame.day < 160, 1, -1)).to_csv("data.csv", index=False)
    days("later.csv", first="2021-01-01", seed=1)
    common = f"--ignore date,day --hidden 8 {flags}"
    assert "no trial was clearly better" in said(f"{common} {rule}")
    assert "no trial was clearly better" not in said(common)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["--group customer", "--time day"])
def test_target_encodings_keep_to_the_rule(rule):
    """A postcode's mean gives a row's class away only through rows that the rule hides from it."""
    frame = customers("data.csv", count=300, each=3)
    code = frame.customer.str[3:].astype(int)
    frame = frame[["customer", "y"]].assign(
        x=np.linspace(0, 1, 900), postcode="p" + code.astype(str), day=code
    )
    frame.to_csv("data.csv", index=False)
    common = "--target y --recipe best --hidden 8 --ignore customer,day --test data.csv"
    assert train(common)["test_loss"] < 0.3 and train(f"{common} {rule}")["test_loss"] > 0.6


def test_own_validation_rows_pick_the_epoch_and_rank_a_sweep():
    customers("data.csv", count=40)
    customers("own.csv", count=30, each=1, seed=1)
    flags = "--ignore customer --validation-data own.csv --hidden 16 --epochs 30"
    result = train(f"{flags} --lr 0.1 --patience 3 --folds 2 --test own.csv")
    assert (result["train_rows"], result["validation_rows"]) == (200, 30) and len(result["epochs"]) < 30
    assert result["test_loss"] == min(epoch["validation_loss"] for epoch in result["epochs"])
    mlp_train(
        "sweep",
        "--data",
        "data.csv",
        *flags.split(),
        "--lr",
        "0.1,0.01",
        "--test",
        "own.csv",
        "--out",
        "runs",
    )
    table = pd.read_csv("runs/results.csv")
    assert table.validation_loss.tolist() == table.test_loss.tolist()


def test_a_sweep_ranks_by_other_groups():
    customers("data.csv", count=100)
    flags = [
        "--data",
        "data.csv",
        "--target",
        "y",
        "--hidden",
        64,
        "--lr",
        0.1,
        "--epochs",
        40,
        "--seed",
        "1,2",
    ]
    for rule, low, high in (("--ignore", 0.95, 1), ("--group", 0, 0.8)):
        mlp_train("sweep", *flags, rule, "customer", "--validation", 0.3, "--out", rule[2:])
        assert pd.read_csv(f"{rule[2:]}/results.csv").validation_accuracy.between(low, high).all()


def test_a_run_resumes_only_under_its_own_rule():
    customers("data.csv", count=20)
    train(f"{PLAIN} --group customer --checkpoint saved")
    assert "--group" in refusal("train --data data.csv --resume saved --out again")
    train("--group customer --resume saved", out="again")
    assert same_bytes("again", "model.safetensors")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--group shop --folds 4", "--folds 4 needs 4 groups in --group, and the training rows have 3"),
        ("--time shop --folds 3", "needs 4 different times in --time"),
        ("--group shop --time same", "needs 2 groups that start at different times"),
        ("--group same", "needs 2 groups"),
        ("--time name", '--time needs dates or numbers, and "name" holds text'),
        ("--time gaps", 'line 2, column 8 ("gaps"): is not a time'),
        ("--time date,day", "--time takes one column"),
        ("--group y", '"y" is the target'),
        ("--group nope", '--group: there is no column "nope"'),
        ("--validation-data data.csv --validation 0.2", "give one of them"),
        ("--validation-data data.csv --group shop", "has 60 rows whose --group also has training rows"),
        ("--validation-data data.csv --time date", "has 60 rows whose --time is not after"),
        ("--validation-labels data.csv", "needs --validation-data"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(flags, cause):
    frame = days("data.csv", rows=60)
    frame.assign(shop=frame.day % 3, same=1, name="a", gaps=frame.day[1:]).to_csv("data.csv", index=False)
    assert cause in refusal(f"train --data data.csv --target y --out model {flags}")
    assert not Path("model").exists()


def test_a_column_that_gives_the_target_away_is_named():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 5000))
    price, left = np.exp(x + 0.3 * noise), x + 0.3 * noise > 2
    columns = {
        "x": x,  # strong, and honest
        "noise": noise,
        "rare": np.arange(5000) < 3,
        "with_tax": (1.2 * price).round(2),
        "reason": np.where(left, random.choice(["price", "moved"], 5000), "none"),
        "left_on": np.where(left, noise, np.nan),
    }
    for target, leaks in ((price, '"with_tax"'), (left, '"with_tax", "reason", "left_on"')):
        pd.DataFrame(columns | {"y": target}).to_csv("data.csv", index=False)
        assert f'warning: {leaks}: alone gives the target "y" away' in said(PLAIN)
    assert "away" not in said(f"{PLAIN} --ignore with_tax,reason,left_on")
