"""The estimators: scikit-learn's conventions, and the command's own results."""

import io
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import support
from mlp_train import DeviceError, MLPClassifier, MLPRegressor, load
from safetensors.numpy import load_file
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from training_support import predict, train

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEED = 20260829  # the command's own
IRIS = datasets.load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(support.ROOT / "python"))


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def customers(rows=400):
    random = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "id": np.arange(rows),
            "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 80, rows)),
            "visits": pd.array(
                np.where(random.random(rows) < 0.1, None, random.integers(9, size=rows)), "Int64"
            ),
            "city": random.choice(["Köln", "Oslo", None], rows),
            "plan": pd.Categorical(random.choice(["free", "paid"], rows)),
            "zone": pd.Categorical(random.choice([7, 30, 12], rows)),
            "member": random.random(rows) < 0.5,
            "joined": pd.Timestamp("2020") + pd.to_timedelta(random.integers(30000, size=rows), "h"),
        }
    )
    return x, pd.Series(np.where((x.age > 40) ^ x.member, "stays", "leaves"), name="kind")


@pytest.mark.parametrize(
    ("parameters", "flags"),
    [
        ({}, ""),
        ({"recipe": "best", "max_iter": 3}, "--recipe best --epochs 3"),
        (
            {
                "hidden_layer_sizes": (9, 5),
                "activation": "logistic",
                "solver": "adamw",
                "weight_decay": 0.1,
                "batch_size": 50,
            },
            "--hidden 9-5 --activation sigmoid --optimizer adamw --weight-decay 0.1 --batch 50",
        ),
        (
            {"learning_rate_init": 0.01, "alpha": 0.1, "tol": 0.01, "shuffle": False, "random_state": 4},
            "--optimizer adam --lr 0.01 --alpha 0.1 --tol 0.01 --shuffle never --seed 4",
        ),
        (
            {"solver": "sgd", "early_stopping": True},
            "--optimizer sgd --convention scikit-learn --early-stopping",
        ),
        ({"solver": "lbfgs", "max_iter": 5}, "--optimizer lbfgs --epochs 5"),
        (
            {
                "patience": 2,
                "class_weight": "balanced",
                "ignore": ["city", 4],
            },
            "--patience 2 --class-weight balanced --ignore city,plan",
        ),
    ],
)
def test_a_frame_gives_the_commands_weights(parameters, flags, device):
    x, y = customers()
    x.assign(kind=y).to_csv("data.csv", index=False)
    result = train(f"--categorical zone {flags}")
    model = MLPClassifier(device=device, **{"random_state": SEED} | parameters).fit(x, y)
    model.save("python.safetensors")
    np.testing.assert_equal(load_file("python.safetensors"), load_file("model.safetensors"))
    assert model.loss_curve_ == [epoch["train_loss"] for epoch in result["epochs"]]

    assert predict(model="python.safetensors")[1][:, 0].tolist() == model.predict(x).tolist()
    loaded = load("model.safetensors")
    assert loaded.feature_names_in_.tolist() == list(x) and loaded.classes_.tolist() == ["leaves", "stays"]
    np.testing.assert_array_equal(loaded.predict_proba(x.iloc[:, ::-1]), model.predict_proba(x))


@pytest.mark.parametrize(
    "layout",
    [np.ascontiguousarray, np.asfortranarray, lambda x: x.repeat(2, 1)[:, ::2], lambda x: x.astype(">f4")],
)
def test_an_array_gives_the_commands_weights(layout):
    x, y = datasets.load_diabetes(return_X_y=True)
    np.savez("data.npz", x=x.astype("f4"), y=y)
    train("--loss mse", data="data.npz")
    MLPRegressor(random_state=SEED).fit(layout(x.astype("f4")), y).save("python.safetensors")
    np.testing.assert_equal(load_file("python.safetensors"), load_file("model.safetensors"))


@pytest.mark.parametrize("classes", [[-1, 5, 20], [False, True, True], ["", "NA", "na"], ["1", "1.0", "01"]])
def test_classes_come_back_as_they_went_in(classes):
    x, y = IRIS[0], np.array(classes)[IRIS[1]]
    model = MLPClassifier(random_state=0).fit(x, y)
    model.save("m")
    for each in (model, load("m"), pickle.loads(pickle.dumps(model))):
        assert each.classes_.tolist() == np.unique(y).tolist() and (each.predict(x) == y).mean() > 0.9


def test_a_search_in_several_processes():
    pipeline = make_pipeline(MinMaxScaler(), MLPClassifier(n_jobs=1, random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__max_iter": [1, 80]}, n_jobs=2, cv=3).fit(*IRIS)
    assert search.best_params_ == {"mlpclassifier__max_iter": 80} and search.best_score_ > 0.85


def test_threads_train_and_predict_side_by_side(device):
    def answers(seed):
        return MLPClassifier(random_state=seed, device=device).fit(*IRIS).predict_proba(IRIS[0])

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(answers, range(8))), [answers(seed) for seed in range(8)])


def python(script):
    return [sys.executable, "-c", f"import numpy as np\nfrom mlp_train import *\n{script}"]


def test_ctrl_c_stops_a_fit_which_shows_progress_and_leaves_python_free():
    script = """
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
x = np.random.default_rng(0).normal(size=(5000, 20))
threading.Timer(0.5, print, ["another thread runs"], {"flush": True}).start()
try:
    MLPRegressor(max_iter=10**6, verbose=True, device="cpu").fit(x, x[:, 0])
except KeyboardInterrupt:
    print(MLPRegressor(max_iter=1).fit(x, x[:, 0]).n_iter_)
"""
    with subprocess.Popen(
        python(script), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        assert process.stdout.readline() == "another thread runs\n"
        assert any("epoch" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == "1\n"
        watchdog.cancel()


@pytest.mark.parametrize(("order", "copies"), [("C", 0), ("F", 1)])
def test_a_float32_array_is_copied_only_to_lay_it_out_by_rows(order, copies):
    script = f"""
x = np.empty((50_000, 500), np.float32, order="{order}")
np.random.default_rng(0).random(dtype=np.float32, out=x)
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before = peak()
MLPRegressor(4, max_iter=1, device="cpu").fit(x, x[:, 0])
print((peak() - before) / x.nbytes)
"""
    assert float(support.run(*python(script)).stdout) < copies + 0.3


@pytest.mark.parametrize("settings", [{"solver": "adamw"}, {"recipe": "best"}, {"folds": 2}])
def test_a_model_neither_changes_its_rows_nor_needs_them_later(settings):
    rows = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    x, y = rows.copy(), rows[:, 0] > 0
    model = MLPClassifier(max_iter=2, device="cpu", **settings).fit(x, y)
    answers, rises = model.predict_proba(x), model.importance(x, y)
    np.testing.assert_array_equal(x, rows)
    x[:] = np.nan
    np.testing.assert_array_equal(model.predict_proba(rows), answers)
    assert model.importance(rows, y) == rises


@pytest.mark.gpu
@pytest.mark.parametrize("change", [None, "gap", "row left out"])
def test_a_matrix_that_is_uploaded_early_is_used_only_if_loading_leaves_it_as_it_is(change):
    x = np.random.default_rng(0).standard_normal((300_000, 30), np.float32)
    y, weights = x[:, 0] > 0, np.ones(len(x))
    x[7, 3] = np.nan if change == "gap" else 0
    weights[5] = change != "row left out"
    model = MLPClassifier(8, solver="adamw", max_iter=1, batch_size=1024, n_jobs=4, random_state=0)
    gpu, cpu = (model.set_params(device=device).fit(x, y, weights).coefs_[0] for device in ("gpu", "cpu"))
    assert gpu.tobytes() == cpu.tobytes()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("row", [1, 16_384, 69_999])
def test_one_copy_is_found_among_many_rows(row, threads):
    x = np.random.default_rng(row).normal(size=(70_000, 4)).astype(np.float32)
    x[0, 1:3] = 0, np.nan
    x[row] = x[0] * [1, -1, -1, 1]
    model = MLPClassifier(2, solver="adamw", max_iter=1, device="cpu", n_jobs=threads).fit(x, x[:, 0] > 0)
    assert "(1 of them copies" in model.notes_[0]


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_threads_that_share_the_loading_change_no_note_and_no_byte(kind):
    x = np.random.default_rng(0).lognormal(size=(600_000, 9)).astype(np.float32)
    y = np.zeros(len(x), int)
    y[-900::3] = 1  # only the last thread sees these
    x[:, 8] += 1000 * y
    x[400_000, 2], x[::7, 7] = 1e9, np.nan
    one, three = (
        kind(2, solver="adamw", max_iter=1, batch_size=4096, device="cpu", n_jobs=threads, random_state=0)
        for threads in (1, 3)
    )
    y = y if kind is MLPClassifier else np.log(x[:, 8])
    with pytest.warns(UserWarning) as said:
        one.fit(x, y), three.fit(x, y)
    assert any("column 9: alone gives" in str(each.message) for each in said)
    assert any("column 3: wild" in note and "row 400001" in note for note in three.notes_)
    assert [note for note in one.notes_ if "CPU" not in note] == [n for n in three.notes_ if "CPU" not in n]
    assert one.coefs_[0].tobytes() == three.coefs_[0].tobytes()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"learning_rate_init": -1}, "learning_rate_init takes a number, 0 or more, not '-1'"),
        ({"hidden_layer_sizes": (0,)}, "hidden_layer_sizes takes widths"),
        ({"solver": "newton"}, "solver takes one of"),
        ({"learning_rate_init": 1e9}, "diverged"),
        ({"ignore": ["age"]}, 'no column "age"'),
        ({"class_weight": {"1": 2}}, "the classes of y are such as 0"),
        ({"loss": "mse"}, "not for classes"),
    ],
)
def test_bad_input_raises_with_its_cause(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        MLPClassifier(**parameters).fit(*IRIS)


def test_a_device_that_is_not_there():
    with pytest.raises(DeviceError, match="cannot use a GPU"):
        MLPClassifier(device="gpu:99").fit(*IRIS)


def test_new_rows_are_checked():
    x, y = customers()
    model = MLPClassifier(max_iter=1).fit(x, y)
    with pytest.warns(UserWarning, match='"age" has 2 values far outside'):
        model.predict(x[:2].assign(age=900))
    with pytest.raises(ValueError, match='missing column "city"'):
        model.predict(x.drop(columns="city"))
    with pytest.raises(ValueError, match=r'row 2, column 2 \("age"\): "old" is not'):
        model.predict(x[:2].assign(age=[30, "old"]))
    read_back = pd.read_csv(io.StringIO(x.to_csv(index=False)))
    np.testing.assert_array_equal(model.predict_proba(read_back), model.predict_proba(x))


@pytest.mark.gpu
def test_a_thousand_fits_leak_nothing():
    """It reads the whole card's free memory, so it needs the GPU to itself."""
    script = """
import os, torch
x = np.random.default_rng(0).normal(size=(256, 20))
def used(fits):
    for i in range(fits):
        MLPRegressor([(16,), (16, 16)][i % 2], max_iter=1, device="gpu").fit(x, x[:, 0])
    return np.array([-torch.cuda.mem_get_info()[0], int(open("/proc/self/statm").read().split()[1]) * 4096])
before = used(50)
print(*(used(1000) - before))
"""
    on_gpu, on_host = map(int, support.run(*python(script)).stdout.split())
    assert on_gpu <= 0 and on_host < 4 << 20


@pytest.mark.gpu
def test_a_lost_gpu_raises():
    """A failed assertion in a kernel ruins the context that the whole process shares."""
    script = """
import contextlib, torch
x = np.random.default_rng(0).normal(size=(256, 20))
model = MLPRegressor(max_iter=1, device="gpu").fit(x, x[:, 0])
with contextlib.suppress(RuntimeError):
    torch.zeros(3, device="cuda")[torch.tensor([9], device="cuda")].sum().item()
try:
    model.fit(x, x[:, 0])
except DeviceError:
    print("raised", model.set_params(device="cpu").fit(x, x[:, 0]).n_iter_)
"""
    assert support.run(*python(script)).stdout.endswith("raised 1\n")
