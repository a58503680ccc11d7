"""A matrix of plain numbers is predicted in pieces where it lies. It must get what any other table gets."""

import warnings

import numpy as np
import pandas as pd
import pytest
from mlp_train import MLPClassifier, MLPRegressor


@pytest.fixture(scope="module", params=["classes", "many classes", "labels", "numbers"])
def model(request):
    x = np.random.default_rng(0).normal(size=(300, 7)) + np.array([0, 0, 0, 0, 0, 0, 100])
    kind, y = {
        "classes": (MLPClassifier, x[:, :3].argmax(1)),
        "many classes": (MLPClassifier, np.arange(300) % 37),
        "labels": (MLPClassifier, (x[:, :2] > x[:, 2:4]).astype(int)),
        "numbers": (MLPRegressor, x[:, :2] + x[:, 2:4]),
    }[request.param]
    frame = pd.DataFrame(x).add_prefix("x")
    return kind(hidden_layer_sizes=(40, 24), solver="adamw", max_iter=2, device="cpu").fit(frame, y)


def rows(count):
    return np.random.default_rng(count).uniform(-2, 2, (count, 7)) + np.array([0, 0, 0, 0, 0, 0, 100])


def outcome(model, x):
    """The answers' bytes or the refusal, and the warnings about values."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(model, "predict_proba", model.predict)(x).tobytes()
        except ValueError as error:
            result = str(error)
    notes = [str(each.message) for each in caught if "names" not in str(each.message)]
    return result, notes


def by_columns(model, x):
    """A frame goes the general way. Its messages name the columns, and those of a matrix number them."""
    frame = pd.DataFrame(x.astype(float)).add_prefix("x")
    result, notes = outcome(model.set_params(device="cpu", n_jobs=1), frame)

    def numbered(text):
        for i in range(7):
            text = text.replace(f' ("x{i}")', "").replace(f'"x{i}"', f"column {i + 1}")
        return text

    return numbered(result) if isinstance(result, str) else result, list(map(numbered, notes))


LAYOUTS = {
    "float64": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "by columns": np.asfortranarray,
    "backwards": lambda x: x[::-2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pieces_give_the_bytes_of_the_general_way(model, device, layout):
    for count in (1, 45_001, 9_000):  # a GPU's kept streams serve a smaller matrix too
        x = LAYOUTS[layout](rows(count))
        assert outcome(model.set_params(device=device, n_jobs=3), x) == by_columns(model, x)


@pytest.mark.parametrize(
    ("where", "value", "said"),
    [
        (np.s_[[5, 19_999], 2], 9, "2 values far outside"),
        (np.s_[::3, 2], 9, "6667 values far outside"),
        (np.s_[12_345, 1], 1e6, "1 value far outside"),
        (np.s_[12_345, 1], np.nan, "1 missing value"),
        (np.s_[12_345, 1], np.inf, "row 12346"),
        (np.s_[:, 6], np.linspace(0.1, 0.102, 20_000), "same unit and scale"),
        (np.s_[:, 0], np.linspace(-2000, 2000, 20_000), "same unit and scale"),
    ],
)
def test_unusual_values_get_the_same_answers_and_messages(model, device, where, value, said):
    x = rows(20_000)
    x[where] = value
    result, notes = outcome(model.set_params(device=device, n_jobs=3), x)
    assert (result, notes) == by_columns(model, x)
    assert said in (result if isinstance(result, str) else notes[0])
