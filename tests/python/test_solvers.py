"""A parameter with scikit-learn's name has scikit-learn's meaning, and its MLP is the judge."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from mlp_train import MLPClassifier, MLPRegressor, load
from safetensors.numpy import save_file
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 5))
SIGNAL = X[:, :3] + 0.5 * RANDOM.normal(size=(300, 3))
WEIGHTS = RANDOM.uniform(0, 3, 300)
TARGETS = {
    "two classes": (SIGNAL[:, 0] > 0).astype(int),
    "three classes": SIGNAL.argmax(1),
    "labels": (SIGNAL > 0).astype(int),
    "one target": SIGNAL[:, 0],
    "three targets": SIGNAL,
    "counts": RANDOM.poisson(np.exp(X[:, :2] / 2)).astype(float),
}
EXACT = {"scale": "none", "precision": "f64", "device": "cpu"}


def twins(task, **parameters):
    """Our estimator and theirs, which will both start from the same weights."""
    y = TARGETS[task]
    kind = "MLPRegressor" if y.dtype.kind == "f" else "MLPClassifier"
    parameters = {"hidden_layer_sizes": (7, 6), "warm_start": True, "random_state": 0} | parameters
    parameters |= {"loss": "poisson"} if task == "counts" else {}
    theirs = getattr(neural_network, kind)(**parameters | {"solver": "lbfgs", "max_iter": 1}).fit(X, y)
    theirs._initialize(np.zeros((1, theirs.n_outputs_)), [5, 7, 6, theirs.n_outputs_], float)
    theirs.set_params(**parameters)
    theirs.loss_curve_, theirs.best_loss_, theirs._no_improvement_count = [], np.inf, 0
    ours = {"MLPRegressor": MLPRegressor, "MLPClassifier": MLPClassifier}[kind](**parameters, **EXACT)
    ours.coefs_, ours.intercepts_ = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    return ours, theirs, y


def assert_alike(ours, theirs, tolerance=1e-9):
    for got, want in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(got, want, atol=tolerance, strict=True)
    for name in ("n_iter_", "t_", "n_outputs_", "n_layers_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)


SOLVERS = [
    {"solver": "adam"},
    {"solver": "adam", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3, "activation": "tanh", "momentum": 0.1},
    {"solver": "sgd", "activation": "logistic"},
    {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.7, "activation": "identity"},
    {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.1},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.02, "n_iter_no_change": 2},
    {"solver": "adam", "learning_rate": "adaptive", "tol": 0.02, "n_iter_no_change": 3},
]


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_a_full_batch_follows_scikit_learns_loss_curve(task, weights):
    for solver in SOLVERS:
        settings = {"alpha": 2.0, "batch_size": 300, "learning_rate_init": 0.02, "max_iter": 40, "tol": 0}
        ours, theirs, y = twins(task, **settings | solver)
        ours.fit(X, y, weights), theirs.fit(X, y, weights)
        np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9, err_msg=str(solver))
        assert ours.best_loss_ == pytest.approx(theirs.best_loss_)
        assert_alike(ours, theirs)


@pytest.mark.parametrize("solver", SOLVERS[:5])
def test_small_batches_and_later_calls_follow_it_too(solver):
    ours, theirs, y = twins(
        "two classes", alpha=0.5, learning_rate_init=0.01, shuffle=False, max_iter=3, **solver
    )
    for model in (ours, theirs):
        model.fit(X, y).fit(X[::-1], y[::-1]).set_params(warm_start=False)
        for rows in (np.s_[:250], np.s_[7:8], np.s_[100:]):
            model.partial_fit(X[rows], y[rows])
    assert_alike(ours, theirs)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-4)  # the penalty is interpolated


@pytest.mark.parametrize("task", ["two classes", "three classes", "labels", "one target", "counts"])
def test_lbfgs_finds_the_minimum_that_scikit_learn_does(task):
    ours, theirs, y = twins(task, solver="lbfgs", activation="identity", alpha=5.0, tol=1e-7, max_iter=2000)
    ours.fit(X, y, WEIGHTS), theirs.fit(X, y, WEIGHTS)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-5) and ours.n_iter_ < 1.5 * theirs.n_iter_
    assert np.all(np.diff(ours.loss_curve_) <= 1e-15)


def test_epochs_one_by_one_are_a_fit_even_through_a_pickle():
    settings = {
        "learning_rate_init": 0.01,
        "batch_size": 64,
        "dropout": 0.1,
        "random_state": 1,
        "device": "cpu",
    }
    whole, model = MLPRegressor(8, max_iter=4, **settings).fit(X, SIGNAL), MLPRegressor(8, **settings)
    for _ in range(4):
        model = pickle.loads(pickle.dumps(model.partial_fit(X, SIGNAL)))
    np.testing.assert_array_equal(model.predict(X), whole.predict(X))
    assert model.loss_curve_ == whole.loss_curve_ and (model.n_iter_, model.t_) == (1, 1200)


def test_a_single_row_is_one_small_step():
    model = MLPRegressor(8, solver="adam").fit(X, SIGNAL)
    before = model.predict(X)
    assert 0 < np.abs(model.partial_fit(X[:1], SIGNAL[:1]).predict(X) - before).max() < 0.1


def test_a_stream_may_move_beyond_its_first_rows():
    x = np.sort(RANDOM.uniform(0, 30, (1200, 2)), axis=0)
    model = MLPClassifier(8, learning_rate_init=0.05, random_state=0, device="cpu")
    for part in np.split(x, 24):
        model.partial_fit(part, part[:, 0] > 15, classes=[False, True])
    with warnings.catch_warnings(action="error"):
        assert model.predict(x[-50:]).all()


@pytest.mark.parametrize("parameters", [{}, {"recipe": "best", "max_iter": 3}])
def test_any_model_can_go_on_even_from_a_file(parameters):
    y = TARGETS["two classes"]
    first = MLPClassifier(8, random_state=0, **parameters).fit(X, y)
    first.save("model")
    model = load("model").set_params(learning_rate_init=1e-9).partial_fit(X[:1], y[:1])
    np.testing.assert_allclose(model.predict_proba(X), first.predict_proba(X), atol=1e-5)
    assert first.set_params(warm_start=True).fit(X, y).score(X, y) > 0.75


@pytest.mark.parametrize("task", ["two classes", "three classes", "three targets", "counts"])
def test_changed_coefs_change_the_model(task):
    y, x = TARGETS[task], 100 + 10 * X
    kind = MLPRegressor if y.dtype.kind == "f" else MLPClassifier
    loss = "poisson" if task == "counts" else None
    model, other = (
        kind(4, solver="adam", loss=loss, random_state=seed).fit(x[seed:], y[seed:]) for seed in (0, 99)
    )
    model.coefs_ = other.coefs_
    for own, new in zip(model.intercepts_, other.intercepts_, strict=True):
        own[:] = new
    answers = "predict" if kind is MLPRegressor else "predict_proba"
    np.testing.assert_allclose(getattr(model, answers)(x), getattr(other, answers)(x), atol=1e-4)
    model.coefs_ = [np.ones((2, 2))] * 2
    with pytest.raises(ValueError, match="must keep their shapes"):
        model.predict(x)


def test_bare_weights_for_two_classes_may_have_one_output():
    save_file({"0.weight": X[:1], "0.bias": np.ones(1)}, "bare")
    model = MLPClassifier(init="bare", max_iter=0, **EXACT).fit(X, TARGETS["two classes"])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-X @ X[0] - 1)))


def test_alpha_alone_regularises_as_it_does_there():
    x, y = datasets.load_digits(return_X_y=True)
    assert MLPClassifier(32, alpha=1, random_state=0).fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.94


@pytest.mark.parametrize(("kind", "task"), [(MLPClassifier, "three classes"), (MLPRegressor, "one target")])
def test_early_stopping_goes_by_the_score_and_keeps_its_best(kind, task):
    settings = {"early_stopping": True, "n_iter_no_change": 4, "tol": 1e-3, "validation_fraction": 0.25}
    model = kind(8, learning_rate_init=0.05, random_state=0, **settings).fit(X, TARGETS[task])
    scores = np.array(model.validation_scores_)
    gains = scores >= np.maximum.accumulate([-np.inf, *scores[:-1]]) + 1e-3
    assert len(scores) == model.n_iter_ == np.flatnonzero(gains)[-1] + 6 and model.best_loss_ is None
    kept = model.report_["validation_r2" if kind is MLPRegressor else "validation_accuracy"]
    assert model.best_validation_score_ == scores.max() == kept and model.report_["validation_rows"] == 75


def test_early_stopping_holds_out_each_class_in_proportion():
    y = (np.arange(300) < 10).astype(int)
    for shift in range(5):  # the AUC of one yes among 29 noes is a whole number of 29ths
        model = MLPClassifier(2, solver="adam", max_iter=1, early_stopping=True, random_state=0)
        model.fit(X, np.roll(y, 37 * shift))
        assert model.report_["validation_auc"] * 29 == pytest.approx(
            round(model.report_["validation_auc"] * 29)
        )


def test_what_is_not_named_stops_nothing_and_holds_nothing_out():
    y = TARGETS["two classes"]
    with warnings.catch_warnings(action="error"):
        model = MLPClassifier(4, learning_rate_init=1e-9, max_iter=30, validation_fraction=0.5).fit(X, y)
    assert (model.n_iter_, model.report_["train_rows"], model.validation_scores_) == (30, 300, None)
    assert (
        model.report_["recipe"]["optimizer"] == "adam"
        and "validation_fraction=0.5 is not used" in model.notes_[0]
    )
    for parameters in ({"tol": 0, "solver": "sgd"}, {"solver": "lbfgs"}, {"solver": "lbfgs", "max_fun": 2}):
        with pytest.warns(ConvergenceWarning):
            MLPClassifier(4, max_iter=5, **parameters).fit(X, y)


def test_no_random_state_is_numpys_own():
    def answers():
        return MLPRegressor(4, max_iter=1, n_jobs=-2).fit(X, SIGNAL).predict(X)

    np.random.seed(0)
    first, second = answers(), answers()
    np.random.seed(0)
    assert not np.array_equal(first, second) and np.array_equal(first, answers())


def test_verbose_prints_each_iteration(capsys):
    model = MLPRegressor(4, solver="adam", max_iter=2, early_stopping=True, verbose=True).fit(X, SIGNAL)
    assert capsys.readouterr().out.splitlines()[2:] == [
        f"Iteration 2, loss = {model.loss_:.8f}",
        f"Validation score: {model.validation_scores_[1]:f}",
    ]
