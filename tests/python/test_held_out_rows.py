"""groups, time, X_val and importance give what the command's flags do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlp_train import MLPClassifier, MLPRegressor, load
from sklearn.base import clone
from support import mlp_train
from training_support import train

pytestmark = pytest.mark.filterwarnings("ignore:.*(base rate|target .* away|Maximum iterations)")
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(240, 3)), columns=list("abc"))
Y = pd.Series(np.where(FRAME.a + RANDOM.normal(size=240) > 0, "yes", "maybe"), name="y")
SHOPS = pd.Series([f"s{i}" for i in RANDOM.integers(30, size=240)])
DAYS = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(RANDOM.integers(99, size=240), "D"))
MODEL = MLPClassifier(8, max_iter=8, patience=2, folds=2, random_state=1)
FLAGS = "--target y --hidden 8 --epochs 8 --patience 2 --folds 2 --seed 1"


def assert_is_the_commands(model, flags):
    FRAME.assign(y=Y, shop=SHOPS, day=DAYS).to_csv("data.csv", index=False)
    report = train(f"{FLAGS} --ignore shop,day {flags}")
    assert model.report_["folds"] == report["folds"]
    np.testing.assert_array_equal(model.predict_proba(FRAME), load("model.safetensors").predict_proba(FRAME))


@pytest.mark.parametrize("make", [pd.Series, pd.DataFrame, pl.Series, np.asarray, list])
def test_groups_and_times_of_any_kind(make):
    assert_is_the_commands(clone(MODEL).fit(FRAME, Y, groups=make(SHOPS.tolist())), "--group shop")
    assert_is_the_commands(clone(MODEL).fit(FRAME, Y, time=make(DAYS.to_numpy())), "--time day")


def test_a_column_of_the_frame_names_the_groups():
    assert_is_the_commands(clone(MODEL).fit(FRAME.assign(shop=SHOPS), Y, groups="shop"), "--group shop")


@pytest.mark.parametrize("convert", [lambda x: x, pd.DataFrame.to_numpy], ids=["frame", "array"])
def test_own_validation_rows(convert):
    x, y = FRAME[:50] + 0.1, Y[:50]
    x.assign(y=y).to_csv("own.csv", index=False)
    model = clone(MODEL).fit(convert(FRAME), Y, X_val=convert(x), y_val=y)
    if hasattr(model, "feature_names_in_"):
        assert_is_the_commands(model, "--validation-data own.csv")
    model = MLPRegressor(8, max_iter=30, early_stopping=True).fit(
        convert(FRAME), FRAME.a, X_val=convert(x), y_val=x.a
    )
    assert model.best_validation_score_ == pytest.approx(model.score(convert(x), x.a), abs=1e-5)
    assert model.report_["train_rows"] == 240


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": SHOPS[:9]}, "groups: has 9 rows, but X has 240"),
        ({"groups": 3}, "a value for each row"),
        ({"groups": "shop"}, 'groups: there is no column "shop"'),
        ({"time": SHOPS}, "time needs dates or numbers"),
        ({"X_val": FRAME}, "go together"),
        ({"X_val": FRAME, "y_val": Y[:9]}, "y_val: has 9 labels"),
        ({"X_val": FRAME[["a"]], "y_val": Y}, "X_val: the model needs the missing columns"),
        ({"X_val": FRAME, "y_val": Y + "!"}, "has classes not in"),
    ],
)
def test_what_makes_no_sense_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        clone(MODEL).fit(FRAME, Y, **given)


@pytest.mark.parametrize(
    ("estimator", "y"), [(MLPClassifier, Y), (MLPClassifier, Y == "yes"), (MLPRegressor, FRAME.a * FRAME.b)]
)
def test_importance_is_the_commands(estimator, y):
    model = estimator(8, max_iter=20, learning_rate_init=0.01, random_state=0).fit(FRAME, y.rename("y"))
    model.save("model")
    FRAME.assign(y=y).to_csv("data.csv", index=False)
    mlp_train("eval", "--model", "model", "--data", "data.csv", "--importance", "--json", "e.json")
    listed = [
        (each["column"], each["loss_rise"]) for each in json.loads(Path("e.json").read_text())["importance"]
    ]
    assert list(model.importance(FRAME, y).items()) == listed and listed[0][1] > 0.05
