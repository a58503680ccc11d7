"""A frame's dtype is its column's type, whichever library made the frame."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlp_train import MLPClassifier, MLPRegressor, load
from safetensors.numpy import load_file
from sklearn.datasets import load_iris
from training_support import predict, train

pytestmark = pytest.mark.filterwarnings("error")
QUICK = {"hidden_layer_sizes": 8, "max_iter": 2, "dropout": 0.1, "n_jobs": 1, "random_state": 20260829}


def random_columns(seed, rows=60):
    """Lists of Python's values, with None for a gap."""
    random = np.random.default_rng(seed)
    start = datetime.datetime(2020, 1, 1)
    kinds = {
        "float": lambda: random.normal(),
        "whole": lambda: int(random.integers(-5, 400)),
        "flag": lambda: bool(random.random() < 0.4),
        "answer": lambda: str(random.choice(["yes", "no"])),
        "city": lambda: str(random.choice(["Köln", "Oslo", "a, b", 'the "one"'])),
        "weight": lambda: f"{random.integers(40, 99)}.5 kg",
        "day": lambda: start.date() + datetime.timedelta(int(random.integers(2000))),
        "moment": lambda: start + datetime.timedelta(seconds=int(random.integers(10**7))),
    }
    columns = {}
    for name in ["float", *random.choice(list(kinds)[1:], 4, replace=False).tolist()]:
        gaps = random.choice([0, 0.15]) if name != "float" else 0
        columns[name] = [None if random.random() < gaps else kinds[name]() for _ in range(rows)]
    return columns, random.normal(size=rows)


@pytest.mark.parametrize("seed", range(8))
def test_a_file_and_every_frame_give_one_model_and_the_same_answers_in_any_order(seed):
    columns, y = random_columns(seed)
    order = np.random.default_rng(seed).permutation(list(columns)).tolist()
    in_pandas, in_polars = pd.DataFrame(columns), pl.DataFrame(columns)
    in_pandas.assign(y=y).to_csv("data.csv", index=False)
    in_polars.select(order).write_csv("new.csv")
    train("--hidden 8 --epochs 2 --dropout 0.1")
    want = predict()[1][:, 0].astype(float)
    np.testing.assert_array_equal(predict(data="new.csv")[1][:, 0].astype(float), want)

    for frame in (in_pandas, in_pandas.convert_dtypes(), in_polars, pa.table(columns)):
        model = MLPRegressor(**QUICK).fit(frame, y)
        model.save("python.safetensors")
        np.testing.assert_equal(load_file("python.safetensors"), load_file("model.safetensors"))
        assert model.feature_names_in_.tolist() == list(columns)
    for other in (
        in_pandas[order],
        in_polars.lazy().select(order),
        pa.RecordBatch.from_pydict(columns).select(order),
        pl.read_csv("new.csv"),
    ):
        np.testing.assert_array_equal(model.predict(other), want)


def roles(model):
    return [column["role"] for column in model._model.about["preprocessing"]["columns"]]


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (pd.Categorical(["02134", "10001", "7"] * 10), "category"),
        (pd.Categorical([0.5, 1.5, None] * 10), "category"),
        (pd.Categorical(["yes", "no"] * 15), "category"),
        (pd.period_range("1990", periods=30, freq="Y"), "date"),
        (pd.period_range("2020", periods=30, freq="W"), "date"),
        (pd.date_range("2020", periods=30, tz="Europe/Oslo"), "date"),
        (pd.to_timedelta([*range(29), None], "h"), "number"),
        (pd.arrays.SparseArray([True, False] * 15), "boolean"),
        (pd.array([True, False, None] * 10, "bool[pyarrow]"), "boolean"),
        (np.arange(30, dtype="f2"), "number"),
        ([decimal.Decimal(i) / 4 for i in range(30)], "number"),
        (pl.Series(["1", "2", None] * 10, dtype=pl.Enum(["1", "2", "3"])), "category"),
        (pl.Series([decimal.Decimal(i) / 4 for i in range(30)]), "number"),
        (pl.Series([datetime.timedelta(i) for i in range(29)] + [None]), "number"),
        (pl.Series([datetime.time(i % 24) for i in range(30)]), "date"),
    ],
    ids=lambda value: str(getattr(value, "dtype", ""))[:12],
)
def test_the_dtype_is_the_type(values, role):
    frame = (pl.DataFrame if isinstance(values, pl.Series) else pd.DataFrame)({"c": values})
    model = MLPRegressor(**QUICK).fit(frame, np.arange(30))
    assert roles(model) == [role] and len(np.unique(model.preprocess(frame), axis=0)) > 1


@pytest.mark.parametrize("parameters", [{}, {"numeric": ["c_red"]}])
def test_dummies_are_the_same_as_booleans_and_as_numbers(parameters):
    colour = np.random.default_rng(0).choice(["red", "green", "blue"], 90)
    x = pd.get_dummies(pd.DataFrame({"c": colour}))
    forms = [x, x.astype(int), x.astype(float), x.astype(str)]
    models = [MLPClassifier(**QUICK, **parameters).fit(form, colour) for form in forms]
    want = models[0].predict_proba(x)
    assert len(np.unique(want, axis=0)) == 3
    for model in models:
        for form in forms:
            np.testing.assert_array_equal(model.predict_proba(form), want)


def test_a_column_of_another_type_is_refused():
    x = pd.DataFrame(
        {"day": pd.date_range("2020", periods=30), "size": np.arange(30.0), "rate": ["5%", "7%"] * 15}
    )
    model = MLPRegressor(**QUICK).fit(x, x["size"])
    for changed, cause in [
        (x.assign(day=x["size"]), "is not a date"),
        (x.assign(size=x.day), '"2020-01-01" is not a finite number'),
        (x.assign(size=True), '"true" is not a finite number'),
        (x.assign(rate=0.05), "has no unit.* as_is"),
        (x.assign(size=x["size"] * 1000), "same unit and scale.* as_is"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(changed)
    np.testing.assert_array_equal(
        model.set_params(as_is=True).predict(x.assign(rate=[5, 7] * 15)), model.predict(x)
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_zone_may_change_but_is_neither_lost_nor_gained(make):
    def frame(times):
        return make(pd.DataFrame({"at": times}))

    naive = pd.date_range("2024", periods=60, freq="h")
    local = naive.tz_localize("America/New_York")
    model = MLPRegressor(**QUICK).fit(frame(local), naive.hour)
    for same in (local.tz_convert("UTC"), local.tz_convert("Asia/Tokyo"), local.astype(str)):
        np.testing.assert_array_equal(model.predict(frame(same)), model.predict(frame(local)))
    with pytest.raises(ValueError, match="has no time zone"):
        model.predict(frame(naive))
    with pytest.warns(UserWarning, match="1 missing value.* 2024-01-02"):
        model.predict(frame(pd.DatetimeIndex([None])))
    model.fit(frame(naive), naive.hour)
    np.testing.assert_array_equal(model.predict(frame(naive.tz_localize("UTC"))), model.predict(frame(naive)))
    with pytest.raises(ValueError, match="has a time zone"):
        model.predict(frame(local))


def test_a_row_of_objects_is_the_same_row():
    x = pd.DataFrame(random_columns(0)[0]).assign(wait=pd.to_timedelta(np.arange(60) / 7, "h"))
    model = MLPRegressor(**QUICK).fit(x, np.arange(60))
    np.testing.assert_allclose(model.preprocess(x.iloc[7].to_frame().T), model.preprocess(x)[7:8], atol=1e-6)


def test_categories_are_found_in_another_dtype():
    doses = pd.DataFrame({"c": [0.1, 0.2, 0.7] * 5})
    model = MLPRegressor(**QUICK, categorical=["c"]).fit(doses, np.arange(15))
    np.testing.assert_array_equal(model.preprocess(doses.astype("f4"))[:3], np.eye(3))
    flags = pd.DataFrame({"c": [True, False]})
    model.fit(pd.DataFrame({"c": ["Y", "N"] * 5}), np.arange(10))
    np.testing.assert_array_equal(model.preprocess(flags), np.eye(2))
    with pytest.raises(ValueError, match="holds booleans, but the model's categories are on, off"):
        model.fit(pd.DataFrame({"c": ["on", "off"] * 5}), np.arange(10)).predict(flags)


def test_text_is_not_guessed_again():
    model = MLPRegressor(**QUICK).fit(pd.DataFrame({"a": ["1,5", "2,25", "0,5"] * 5}), np.arange(15))
    assert model.predict(pd.DataFrame({"a": ["1,250"]})) == model.predict(pd.DataFrame({"a": [1.25]}))
    with pytest.raises(ValueError, match="another decimal mark"):
        model.predict(pd.DataFrame({"a": ["1,250", "2.5"]}))


@pytest.mark.parametrize("labels", [[2021, 2022, 2023], [0, 1, 2], [2, 0, 1], ["a", 1, ("b", 2)]])
def test_any_labels_are_names(labels):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=labels)
    model = MLPRegressor(**QUICK, ignore=[1]).fit(x, x.iloc[:, 0])
    model.save("m")
    want = model.predict(x)
    for each in (model, load("m")):
        np.testing.assert_array_equal(each.predict(x.iloc[:, ::-1]), want)
    x.iloc[:, 1] = 0  # ignore= took a place
    np.testing.assert_array_equal(model.predict(x), want)


@pytest.mark.parametrize("dtype", [float, int, object])
def test_masked_cells_are_gaps(dtype):
    random = np.random.default_rng(0)
    x = np.ma.masked_equal(
        np.where(random.random((60, 3)) < 0.1, -9999, random.integers(9, size=(60, 3))), -9999
    )
    gaps, y = x.astype(float).filled(np.nan), np.arange(60)
    want = MLPRegressor(**QUICK).fit(gaps, y).predict(gaps)
    np.testing.assert_array_equal(
        MLPRegressor(**QUICK).fit(x.astype(dtype), y).predict(x.astype(dtype)), want
    )
    with pytest.raises(ValueError, match="y has masked values"):
        MLPRegressor().fit(gaps, x[:, 0])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, np.array])
def test_long_codes_stay_apart(make):
    codes = 1234567890123456780 + np.arange(40)[:, None] % 4
    model = MLPClassifier(**QUICK, categorical=[0]).fit(make(codes), np.arange(40) % 4)
    np.testing.assert_array_equal(model.preprocess(make(codes))[:4], np.eye(4))
    with pytest.raises(ValueError, match="rounded to floating point"):
        model.predict(make(codes.astype(float)))


@pytest.mark.parametrize(
    "classes",
    [["1", "2"], ["False", "True"], [1, 2], [1.0, 2.0], [False, True], np.array(["2020", "2021"], "M8[ns]")],
    ids=str,
)
def test_a_file_keeps_the_type_of_the_labels(classes):
    x, y = np.arange(20.0)[:, None], np.repeat(classes, 10)
    MLPClassifier(**QUICK).fit(x, y).save("m")
    assert repr(load("m").classes_.tolist()) == repr(np.array(classes).tolist())


def test_coefs_apply_to_x_as_given():
    x, y = load_iris(return_X_y=True, as_frame=True)
    x = x.assign(flag=y == 1, constant=3, gap=np.where(y.index % 9 == 0, np.nan, y))
    whole = x.dropna()

    def by_hand(model):
        hidden = np.maximum(whole.to_numpy(float) @ model.coefs_[0] + model.intercepts_[0], 0)
        return hidden @ model.coefs_[1] + model.intercepts_[1]

    classifier, regressor = MLPClassifier(**QUICK).fit(x, y), MLPRegressor(**QUICK).fit(x, 100 + 7 * y)
    odds = np.exp(by_hand(classifier))
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), classifier.predict_proba(whole), atol=1e-5)
    np.testing.assert_allclose(by_hand(regressor)[:, 0], regressor.predict(whole), atol=1e-4)


def test_a_column_that_is_left_out_is_a_warning():
    x = pd.DataFrame({"who": [f"person {i}" for i in range(30)], "id": range(30), "a": np.arange(30) % 7})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        MLPRegressor(**QUICK).fit(x, x.a)
    assert [str(each.message).split(":")[0] for each in caught] == ['"who"']


def test_a_yearly_cycle_goes_on_past_the_last_date():
    days = pd.DataFrame({"day": pd.date_range("2010", periods=1200, freq="2D")})
    y = np.sin(2 * np.pi * days.day.dt.day_of_year / 365.25) + np.random.default_rng(0).normal(0, 0.2, 1200)
    model = MLPRegressor(32, n_jobs=1).fit(days[:900], y[:900])
    assert model.score(days[900:], y[900:]) > 0.85


def test_one_wild_cell_does_not_spoil_the_other_rows():
    x = np.random.default_rng(0).normal(size=(600, 4))
    y, wild = x[:, 0] + x[:, 1], x.copy()
    wild[5, 0] = 9999
    with pytest.warns(UserWarning, match='column 1: wild values.*"9999" in row 6'):
        model = MLPRegressor(32, n_jobs=1).fit(wild, y)
    assert model.score(x, y) > 0.95
