"""onnxruntime and PyTorch give the estimators' own answers."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from mlp_train import MLPClassifier, MLPRegressor

RANDOM = np.random.default_rng(0)
X = np.column_stack(
    [RANDOM.normal(1e4, 9, 600), RANDOM.lognormal(size=600), RANDOM.integers(60, size=600), np.ones(600)]
).astype("f4")
SCORE = (X[:, 0] - 1e4) / 9 + X[:, 2] % 2
X[RANDOM.random(X.shape) < 0.05] = np.nan


def assert_exports_give(model, x, want):
    onnx.checker.check_model(model.to_onnx("m.onnx", x.dtype), full_check=True)
    (from_onnx,) = onnxruntime.InferenceSession("m.onnx").run(None, {"X": x})
    from_torch = model.to_torch()(torch.tensor(x)).detach()
    for got in (from_onnx, from_torch):
        np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"recipe": "best", "max_iter": 5},
        {"precision": "f64", "no_bias": True},
        {"precision": "f64", "activation": "gelu", "max_iter": 5},
        {"ignore": [1], "hidden_layer_sizes": ()},
    ]
    + [{"activation": name, "max_iter": 5} for name in ("tanh", "logistic", "gelu")],
    ids=str,
)
def test_a_classifier(parameters):
    model = MLPClassifier(**parameters).fit(X, np.digitize(SCORE, [0, 1]))
    assert_exports_give(model, X, model.predict_proba(X))


def test_labels_and_values():
    labels = MLPClassifier().fit(X, SCORE[:, None] > [0, 1])
    assert_exports_give(labels, X, labels.predict_proba(X))
    values = MLPRegressor().fit(X, np.column_stack([SCORE + 1000, -SCORE]))
    assert_exports_give(values, X, values.predict(X))
    inputs, hidden, outputs = values.report_["network"]["widths"]
    trainable = sum(p.numel() for p in values.to_torch().parameters())
    assert trainable == (inputs + 1) * hidden + (hidden + 1) * outputs


def test_with_text_a_modules_input_is_preprocessed():
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 2] % 2, "odd", "even")})
    model = MLPClassifier().fit(frame, SCORE > 0)
    with pytest.warns(UserWarning, match=r"takes model.preprocess\(X\)"):
        module = model.to_torch()
    np.testing.assert_allclose(
        module(torch.tensor(model.preprocess(frame))).detach(), model.predict_proba(frame), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:.*wild values")
@pytest.mark.parametrize("recipe", ["auto", "best"])
def test_booleans_codes_and_wild_cells_come_as_x_has_them(recipe):
    frame = pd.DataFrame(
        {
            "id": np.arange(600),
            "size": np.where(np.arange(600) == 5, 1e6, X[:, 1]).astype("f4"),
            "flag": SCORE > 0.5,
            "shop": pd.Categorical(X[:, 2]),
            "dose": pd.Categorical(RANDOM.choice([0.1, 0.7], 600)),
        }
    )
    model = MLPClassifier(8, recipe=recipe, max_iter=2).fit(frame, SCORE > 0)
    assert_exports_give(model, frame.to_numpy("f4"), model.predict_proba(frame))


@pytest.mark.parametrize("parameters", [{}, {"recipe": "best"}, {"categorical": [0]}], ids=str)
def test_values_that_float32_would_merge_need_float64(parameters):
    x = np.column_stack([100_000_001 + np.arange(600) % 60, SCORE]).astype(float)
    model = MLPRegressor(8, max_iter=2, **parameters).fit(x, np.arange(600) % 3)
    with pytest.raises(ValueError, match="column 0; export with dtype=np.float64"):
        model.to_onnx()
    with pytest.raises(ValueError, match="give X as float64"):
        model.to_torch()(torch.tensor(x).float())
    assert_exports_give(model, x, model.predict(x)[:, None])
