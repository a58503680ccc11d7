"""An ONNX graph reads raw rows, with their text and dates, as the model does."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from mlp_train import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM, ROWS = np.random.default_rng(0), 500
TIMES = pd.Series(pd.Timestamp("1890") + pd.to_timedelta(RANDOM.integers(220 * 365 * 86400, size=ROWS), "s"))
Y = RANDOM.normal(size=ROWS)
PLAIN = {"hidden_layer_sizes": 16, "max_iter": 1, "learning_rate_init": 0.01, "random_state": 0}


def served(model, frame):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    kinds = {"tensor(string)": object, "tensor(float)": "f4"}
    return session.run(None, {x.name: frame[x.name].to_numpy(kinds[x.type]) for x in session.get_inputs()})[0]


def with_gaps(cells, gaps=("", "NA")):
    return np.where(RANDOM.random(ROWS) < 0.05, RANDOM.choice(gaps, ROWS), np.asarray(cells, str))


@pytest.mark.parametrize("settings", [PLAIN, {"recipe": "best", "hidden_layer_sizes": 8, "max_iter": 2}])
def test_a_table_of_every_kind(settings):
    city = RANDOM.integers(60, size=ROWS)
    frame = pd.DataFrame(
        {
            "id": range(ROWS),
            "size": np.where(RANDOM.random(ROWS) < 0.1, np.nan, Y).astype("f4"),
            "flag": Y > 1,
            "shop": pd.Categorical(RANDOM.integers(5, size=ROWS)),
            "colour": with_gaps(RANDOM.choice(["red", "Grün", "dark blue"], ROWS)),
            "city": [f"town {i}" for i in city],
            "zip code": [f"{i * 7:05}" for i in city],
            "member": with_gaps(RANDOM.choice(["yes", "no"], ROWS)),
            "price": with_gaps([f"${value:,.2f}" for value in RANDOM.uniform(0, 3e6, ROWS)]),
            "weight": [f"{value:.1f} kg" for value in RANDOM.uniform(-9, 99, ROWS)],
            "when": with_gaps(TIMES),
        }
    )
    model = MLPClassifier(**settings).fit(frame, Y + city % 2 > 0.5)
    frame.loc[:4, "colour"] = ["violet", " red ", "RED", "null", "  "]
    frame.loc[:1, ["city", "zip code", "member", "when"]] = [
        ["nowhere", "7", "Y", "2300-02-28"],
        ["", "99999", "FALSE", "1700-03-01"],
    ]
    assert [x.name for x in model.to_onnx().graph.input] == list(frame)[1:]
    np.testing.assert_allclose(served(model, frame), model.predict_proba(frame), atol=1e-5)
    np.testing.assert_allclose(served(model, frame[4:5]), model.predict_proba(frame[4:5]), atol=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d %H:%M",
            "%Y-%m-%dT%H:%M:%S.75Z",
            "%Y-%m-%d %H:%M:%S-05:30",
            "%Y-%m-%dT%H:%M+02",
        ),
        *("%d/%m/%Y", "%-m/%-d/%y %-H:%M", "%d.%m.%Y", "%m-%d-%Y", "%Y-%m", "%H:%M:%S"),
    ],
)
def test_dates_as_people_write_them(form):
    frame = pd.DataFrame({"when": [time.strftime(form) for time in TIMES]})
    model = MLPRegressor(**PLAIN).fit(frame, Y)
    np.testing.assert_allclose(served(model, frame)[:, 0], model.predict(frame), atol=1e-5)


def test_a_column_of_datetimes_is_served_as_its_text():
    frame = pd.DataFrame({"when": TIMES.where(Y < 1)})
    model = MLPRegressor(**PLAIN).fit(frame, Y)
    np.testing.assert_allclose(served(model, frame.astype(str))[:, 0], model.predict(frame), atol=1e-5)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("when", "soon"),
        ("when", "2024-13-01"),
        ("when", "01/02/2024"),
        ("when", "2024-01-01 10:00+02:00"),
        ("ok", "maybe"),
        ("mass", "5 lb"),
        ("mass", "5"),
    ],
)
def test_a_row_that_the_model_refuses_gets_nan(column, cell):
    frame = pd.DataFrame(
        {"when": TIMES.astype(str), "ok": np.where(Y > 0, "yes", "no"), "mass": [f"{y:.2f} kg" for y in Y]}
    )
    model = MLPRegressor(**PLAIN).fit(frame, Y)
    frame.loc[1, column] = cell
    with pytest.raises(ValueError):
        model.predict(frame[1:2])
    assert np.isnan(served(model, frame[:3])[:, 0]).tolist() == [False, True, False]


def test_every_input_has_a_name_of_its_own():
    cells = RANDOM.choice(["a", "b"], (ROWS, 3))
    for x, names in (
        (cells, ["column1", "column2", "column3"]),
        (pd.DataFrame(cells, columns=["output", "k", "k"]), ["output_", "k", "k_"]),
    ):
        model = MLPRegressor(**PLAIN).fit(x, Y)
        np.testing.assert_allclose(
            served(model, pd.DataFrame(cells, columns=names))[:, 0], model.predict(x), atol=1e-5
        )
