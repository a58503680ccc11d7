"""Sparse matrices: the model of the dense one, in memory that follows the entries."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from mlp_train import MLPClassifier, MLPRegressor, load
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support import ROOT, mlp_train, run
from training_support import predict, train

QUICK = {"hidden_layer_sizes": 8, "max_iter": 3, "n_jobs": 1, "random_state": 20260829}


def words(rows=300, columns=400, seed=0):
    """Counts of rare words, beside a column of years, and a class that follows from the words."""
    random = np.random.default_rng(seed)
    x = (random.random((rows, columns)) < 0.03) * random.integers(1, 5, (rows, columns)).astype(float)
    y = (x[:, : columns // 2].sum(1) > x[:, columns // 2 :].sum(1)).astype(int)
    x[:, 7] = random.integers(1990, 2020, rows)
    return x, y


def variant(name):
    x, y = words()
    if name == "gaps":
        x[::9, 7] = x[::50, 20] = np.nan
    if name == "copies":
        x, y = np.vstack([x, x[:100]]), np.hstack([y, y[:100]])
    changed = {"float32": x.astype("f4"), "bytes": x % 256, "booleans": x > 0, "narrow": x[:, :20]}
    return changed.get(name, x), y


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("plain", "gaps", "copies", "float32", "bytes", "booleans", "narrow")),
        ("bytes", {"scale": "none"}),
        ("bytes", {"scale": "standard"}),
        ("plain", {"categorical": [3], "ignore": [5], "early_stopping": True}),
        ("plain", {"recipe": "best", "categorical": [3]}),
        ("plain", {"solver": "lbfgs"}),
        ("plain", {"folds": 2, "precision": "f64"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(base rate|unseen categories)")
def test_a_sparse_matrix_gives_the_model_of_the_dense_one(name, settings, device):
    x, y = variant(name)
    dense = MLPClassifier(**QUICK, **settings, device="cpu").fit(x, y)
    model = MLPClassifier(**QUICK, **settings, device=device).fit(sparse.csr_matrix(x), y)
    assert model._model.to_bytes() == dense._model.to_bytes()
    np.testing.assert_array_equal(model.predict_proba(sparse.csc_array(x)), dense.predict_proba(x))


def test_zeros_stay_zeros_and_a_full_column_is_standardised():
    x, y = words()
    x[:, 9] /= 10
    inputs = MLPClassifier(**QUICK, learning_rate_init=0.01).fit(sparse.coo_matrix(x), y).preprocess(x)
    expected = x / np.maximum(x.max(0), 1)
    expected[:, 7] = (x[:, 7] - x[:, 7].mean()) / x[:, 7].std()
    np.testing.assert_allclose(inputs, expected, atol=1e-12)


@pytest.mark.filterwarnings("error")
def test_the_defaults_learn_from_sparse_rows():
    x, y = words(1500, 100)
    MLPClassifier(random_state=0).fit(sparse.csr_matrix(x[:1200]), y[:1200]).save("m")
    assert load("m").score(sparse.csr_matrix(x[1200:]), y[1200:]) > 0.9


def test_entries_may_repeat_and_come_in_any_order():
    model = MLPRegressor(**QUICK, scale="none").fit(5 * np.eye(3), [1.0, 2, 3])
    untidy = sparse.csr_matrix(([1.0, 2, 4, 0], [2, 0, 2, 1], [0, 3, 3, 4]), (3, 3))
    assert model.preprocess(untidy).tolist() == [[2, 0, 5], [0, 0, 0], [0, 0, 0]]
    assert untidy.nnz == 4  # the caller's own is untouched
    assert model.preprocess(sparse.csr_matrix((1, 3))).tolist() == [[0, 0, 0]]
    with pytest.raises(ValueError, match="row 1, column 3: inf is infinite"):
        model.predict(sparse.csr_matrix([[0, 0, np.inf]]))
    untidy.indices[0] = 3
    with pytest.raises(ValueError, match="row 1 has an entry outside its 3 columns"):
        model.predict(untidy)


def test_memory_follows_the_entries():
    script = """
import numpy as np, mlp_train, scipy.sparse
random, rows = np.random.default_rng(0), 20_000
entries = random.random(rows * 100), random.integers(0, 50_000, rows * 100), np.arange(rows + 1) * 100
x = scipy.sparse.csr_matrix(entries, (rows, 50_000))
mlp_train.MLPClassifier((100,), max_iter=1, device="cpu", n_jobs=1).fit(x, np.arange(rows) % 2).predict(x)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])  # getrusage would count pytest's peak
"""
    kilobytes = run(
        sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": str(ROOT / "python")}
    ).stdout
    assert int(kilobytes) < 10**6


@pytest.mark.parametrize("kind", ["libsvm", "npz"])
def test_the_command_reads_sparse_files(kind):
    x, y = words()
    model = MLPClassifier(**QUICK, learning_rate_init=0.01, solver="sgd").fit(x, y)
    if kind == "libsvm":
        dump_svmlight_file(x, y, "rows", comment="words")
        dump_svmlight_file(x[:2], y[:2], "new")  # which lacks the last columns
    else:
        for name, rows in (("rows", x), ("new", x[:2])):
            with open(name, "wb") as file:
                sparse.save_npz(file, sparse.csr_matrix(rows))
        np.save("y.npy", y)
    train(f"--hidden 8 --epochs 1 --lr 0.01 {'--labels y.npy' * (kind == 'npz')}", "m", "rows")
    np.testing.assert_array_equal(load("m").preprocess(x), model.preprocess(x))
    _, printed = predict("--probabilities", "m", "new")
    np.testing.assert_allclose(printed[:, 1:].astype(float), load("m").predict_proba(x[:2]), 1e-5)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_libsvm_file_as_people_save_it(ending):
    lines = ["\ufeff# two classes", "+1 qid:7 2:0.5\t0:1e1 # a remark", "", "-1", "-1  1:3 "]
    Path("my rows.txt").write_bytes(ending.join(lines).encode())
    assert train("--scale none --epochs 0", "m", "my rows.txt")["train_rows"] == 3
    Path("new").write_text("0 2:0.5 0:10 9:1\n")
    done = mlp_train("predict", "--model", "m", "--data", "new", "--probabilities")
    assert "left out 1 value with an index past the model's last, 2" in done.stderr
    assert float(done.stdout.split(",")[-1]) == pytest.approx(
        load("m").predict_proba([[10, 0, 0.5]])[0, 1], 1e-5
    )
