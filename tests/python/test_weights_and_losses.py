"""Weights for rows, and the regression losses other than the squared error."""

import numpy as np
import onnxruntime
import pytest
import torch
from mlp_train import MLPClassifier, MLPRegressor, load
from sklearn import config_context
from sklearn.linear_model import PoissonRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(count, seed=0):
    """The features, the target's mean, and noise whose spread depends on a feature."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 6))
    return x, 50 + 10 * np.sin(x[:, 0]) + 5 * x[:, 1], (1 + np.abs(x[:, 2])) * random.normal(size=count)


def test_a_whole_weight_is_that_many_copies():
    x, mean, noise = rows(200)
    weights = np.random.default_rng(1).integers(0, 4, 200)
    model = MLPRegressor(5, "tanh", solver="lbfgs", alpha=1, max_iter=15, random_state=0)
    weighted = model.fit(x, mean + noise, weights).predict(x)
    copied = model.fit(x.repeat(weights, 0), (mean + noise).repeat(weights)).predict(x)
    np.testing.assert_allclose(weighted, copied, rtol=1e-8)


@pytest.mark.parametrize("parameters", [{}, {"early_stopping": True}, {"recipe": "best", "max_iter": 10}])
def test_trials_and_members_heed_the_weights(parameters):
    """Most rows say the opposite of the few that count."""
    x = rows(1500)[0]
    counts = np.arange(1500) % 3 == 0
    model = MLPClassifier(8, folds=2, random_state=0, **parameters)
    model.fit(x, (x[:, 0] > 0) == counts, np.where(counts, 1, 1e-3))
    assert model.score(x, x[:, 0] > 0) > 0.9 and model.report_["cv_accuracy"] > 0.9


def test_ones_own_validation_rows_have_weights_too():
    x, y, weights = rows(200)[0], rows(200)[1], np.arange(100) % 4
    model = MLPRegressor(4, solver="adam", max_iter=3, early_stopping=True)
    model.fit(x[100:], y[100:], X_val=x[:100], y_val=y[:100], sample_weight_val=weights)
    assert model.best_validation_score_ == pytest.approx(model.score(x[:100], y[:100], weights))


def test_a_class_weight_is_a_weight_for_its_rows():
    x, mean, _ = rows(200)
    y = (mean > 52).astype(int)
    model = MLPClassifier(4, solver="adamw", scale="none", precision="f64", max_iter=5, random_state=0)
    weights = np.where(y, 100 / y.sum(), 100 / (200 - y.sum()))
    by_rows = model.fit(x, y, weights).predict_proba(x)
    np.testing.assert_allclose(model.set_params(class_weight="balanced").fit(x, y).predict_proba(x), by_rows)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1, 1], "that of row 2 is -1"),
        ([1, np.nan, 1], "NaN"),
        ([0, 0, 0], "weight is zero"),
        ([1], "each of 3"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        MLPRegressor().fit(np.eye(3), [1, 2, 3], weights)


def test_a_missing_weight_is_refused_where_scikit_learn_checks_nothing():
    with config_context(assume_finite=True), pytest.raises(ValueError, match="row 2"):
        MLPRegressor().fit(np.eye(3), [1, 2, 3], [1, np.nan, 1])


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_robust_loss_bears_outliers(loss):
    x, mean, noise = rows(2000)
    y = mean + noise + np.where(np.arange(2000) % 50 == 0, 300, 0)
    y[1] = 1e7
    assert np.abs(MLPRegressor(32, loss=loss, random_state=0).fit(x, y).predict(x) - mean).mean() < 1


def test_poisson_with_no_hidden_layer_is_the_linear_model():
    x = rows(500)[0]
    y, exposure = np.random.default_rng(1).poisson(np.exp(3 + x[:, 0] / 2)), 1 + np.abs(x[:, 1])
    model = MLPRegressor((), loss="poisson", solver="lbfgs", alpha=0, tol=0).fit(x, y / exposure, exposure)
    linear = PoissonRegressor(alpha=0, tol=1e-10).fit(x, y / exposure, exposure)
    np.testing.assert_allclose(model.predict(x), linear.predict(x), rtol=1e-5)
    np.testing.assert_allclose(model.intercepts_[0], linear.intercept_, rtol=1e-5)
    with pytest.raises(ValueError, match=r"row 1, .* is negative, and loss='poisson' is for counts"):
        model.fit(x, -y)


@pytest.mark.parametrize("parameters", [{}, {"max_iter": 60}, {"recipe": "best", "max_iter": 15}])
def test_an_interval_covers_what_it_says(parameters):
    x, mean, noise = rows(22_000)
    y = mean + noise
    model = MLPRegressor(32, quantiles=(0.1, 0.5, 0.9), random_state=0, **parameters).fit(x[:2000], y[:2000])
    low, _, high = model.predict(x[2000:]).T
    assert 0.77 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.83
    assert np.corrcoef(high - low, np.abs(x[2000:, 2]))[0, 1] > 0.6 and model.score(x, y) > 0.9


@pytest.mark.parametrize(
    "parameters",
    [{"quantiles": [0.3, 0.31, 0.32]}, {"loss": "quantile"}, {"loss": "poisson", "activation": "identity"}],
)
@pytest.mark.parametrize("targets", [1, 2])
def test_files_and_exports_agree_and_no_quantiles_cross(parameters, targets):
    """It is hardly trained, so the network's own outputs do cross."""
    x, mean, _ = rows(100)
    y = np.c_[mean, 1000 + x[:, 3]][:, :targets].squeeze()
    model = MLPRegressor(8, solver="adam", max_iter=1, **parameters).fit(x, y)
    answers = model.predict(x)
    assert answers.shape == y.shape + np.shape(parameters.get("quantiles"))
    assert "quantiles" not in parameters or (np.diff(answers) >= 0).all()
    model.save("model")
    np.testing.assert_array_equal(load("model").predict(x), answers)
    session = onnxruntime.InferenceSession(model.to_onnx(dtype=np.float64).SerializeToString())
    for exported in (session.run(None, {"X": x})[0], model.to_torch()(torch.tensor(x)).detach().numpy()):
        np.testing.assert_allclose(exported, answers.reshape(100, -1), rtol=1e-5)
