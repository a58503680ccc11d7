"""What a fit refuses, what it warns of, and what its outputs may replace."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from mlp_train import MLPClassifier, MLPRegressor, load
from safetensors.numpy import save_file

X = np.random.default_rng(0).normal(size=(100, 2))
Y = (X[:, 0] > 0).astype(int)


def quick(**parameters):
    return MLPClassifier(4, max_iter=2, device="cpu", random_state=0, **parameters).fit(X, Y)


def test_a_weight_for_a_class_that_the_rows_lack_changes_nothing():
    with warnings.catch_warnings(action="error"):
        absent = quick(class_weight={0: 1, 1: 3, 2: 5})
    np.testing.assert_equal(absent.predict_proba(X), quick(class_weight={1: 3}).predict_proba(X))
    with pytest.warns(UserWarning, match=r"names \[2\], which y lacks"):  # which may be a slip for 1
        quick(class_weight={2: 5})


def test_saving_replaces_only_a_file_of_its_own_kind():
    model = quick()
    Path("d.csv").write_text("a,b\n1,2\n")
    for name in ("model", "graph"):
        Path(name).touch()
    for _ in range(2):
        model.save("model")
        model.to_onnx("graph")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for write, other in ((model.save, "graph"), (model.to_onnx, "model")):
        for name in ("d.csv", other):
            with pytest.raises(ValueError, match=f"^{name}: is not .* would replace it"):
                write(name)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_bare_weights_are_not_guessed_at_in_silence():
    save_file({"0.weight": np.ones((3, 2)), "2.weight": np.ones((2, 3))}, "bare")
    with pytest.warns(UserWarning, match="holds only weights"):
        load("bare")
    with pytest.raises(ValueError, match="give activation and scale as they were trained"):
        MLPClassifier(init="bare").fit(X, Y)


def test_a_model_that_has_learnt_nothing_warns():
    with pytest.warns(UserWarning, match="no trial was clearly better than the base rate"):
        MLPRegressor(8, device="cpu").fit(X, np.random.default_rng(1).normal(size=100))


@pytest.mark.filterwarnings("ignore:.*wild values")
def test_folds_meet_a_wild_cell_as_a_new_row_would():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 4))
    y = x[:, 0] + x[:, 1] + 0.3 * random.normal(size=600)
    x[5, 0] = 9999
    folds = MLPRegressor(16, folds=3, device="cpu").fit(x, y).report_["folds"]
    by_hand = MLPRegressor(16, device="cpu").fit(x[200:], y[200:]).predict(x[5:6])[0] - y[5]
    worst = max(fold["cv_rmse"] for fold in folds)
    assert 0.3 < worst / np.hypot(0.3, by_hand / np.sqrt(200)) < 3
