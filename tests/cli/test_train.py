"""train: its defaults, its guards, early stopping and checkpoints."""

import json
import resource
import signal
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ROOT, mlp_train
from threadpoolctl import threadpool_limits
from training_support import blobs, metadata, refusal, same_bytes, start, train, wait_for, write_table


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_defaults_keep_up_with_scikit_learn(name):
    features, targets = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours, theirs = [], []
    for seed in range(2 if name == "digits" else 5):
        x_train, x_test, y_train, y_test = train_test_split(features, targets, random_state=seed)
        write_table("data.csv", x_train, y_train)
        write_table("test.csv", x_test, y_test)
        ours.append(train("--test test.csv --target y")["test_r2" if name == "diabetes" else "test_accuracy"])
        peer = MLPClassifier(random_state=seed)
        if name == "diabetes":
            peer = TransformedTargetRegressor(MLPRegressor(random_state=seed), transformer=StandardScaler())
        with threadpool_limits(1):  # threads only slow down a fit this small
            theirs.append(make_pipeline(StandardScaler(), peer).fit(x_train, y_train).score(x_test, y_test))
    assert np.mean(ours) >= np.mean(theirs) - (0.03 if name == "diabetes" else 0.02)


def test_defaults_reach_89_percent_on_fashion_mnist(full_fashion_mnist, device):
    result = train(data=full_fashion_mnist, device=device)
    assert (result["train_rows"], result["features"]) == (60000, 784)
    assert result["test_accuracy"] >= 0.89


def test_defaults_survive_heavy_tails():
    random = np.random.default_rng(0)
    features = random.standard_cauchy((3000, 8))
    write_table("data.csv", features, features[:, 0] + random.standard_cauchy(3000))
    epochs = train()["epochs"]
    assert epochs[-1]["train_loss"] < epochs[0]["train_loss"]


def test_defaults_learn_four_rows():
    write_table("data.csv", np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]))
    assert train("--test data.csv")["test_accuracy"] == 1


def test_naming_a_rate_turns_the_extras_off():
    blobs(rows=30)
    tuned, plain = train("--epochs 0")["recipe"], train("--epochs 0 --lr 0.1")["recipe"]
    assert tuned["optimizer"] == "adamw" and tuned["dropout"] > 0 and tuned["weight_decay"] > 0
    assert (plain["optimizer"], plain["dropout"], plain["weight_decay"], plain["clip_norm"]) == (
        "sgd",
        0,
        0,
        0,
    )


def test_the_default_rate_follows_a_smaller_batch():
    rates = [
        train(f"--epochs 0 --batch {batch}", data=ROOT / "data")["recipe"]["lr"] for batch in (8, 128, 512)
    ]
    assert rates == [0.05 / 16, 0.05, 0.05]


def test_the_capstone_recipe_in_float64_scores_as_the_reference(device):
    result = train("--recipe capstone --precision f64", data=ROOT / "data", device=device)
    assert (result["steps"], result["test_accuracy"]) == (940, 0.8318)
    assert result["recipe"]["lr"] == float(np.float32(0.1))


@pytest.mark.parametrize("flags", ["--threads 1", "--threads 3", "--engine fused", "--engine unfused"])
def test_the_model_is_the_same_bytes_however_it_runs(flags, device):
    blobs()
    common = "--hidden 24 --epochs 4 --patience 2"
    train(common, out="first.safetensors")
    train(f"{common} {flags}", device=device)
    assert same_bytes("model.safetensors", "first.safetensors")


def test_the_run_reports_what_it_understood_and_did():
    blobs()
    blobs("test.csv", rows=40, seed=1)
    flags = (
        "--test test.csv --validation 0.2 --epochs 3 --batch 50 --json run.json --plot run.svg --device cpu"
    )
    done = mlp_train(*f"train --data data.csv --out model.safetensors {flags}".split())
    for fact in ("120 training rows", "5 features", '"y"', "classification", "engine: simd", "epoch 3/3"):
        assert fact in done.stderr
    result = json.loads(Path("run.json").read_text())
    assert f"test accuracy {100 * result['test_accuracy']:.2f}%" in done.stdout
    assert (result["engine"], result["device"], result["steps"], result["test_rows"]) == (
        "simd",
        "CPU",
        9,
        40,
    )
    assert result["us_per_step"] > 0
    assert result["validation_loss"] == result["epochs"][-1]["validation_loss"]
    curves = [
        line for line in ET.parse("run.svg").iterfind("{*}polyline") if len(line.get("points").split()) == 3
    ]
    assert len(curves) == 3


def earlier_model(path="model.safetensors"):
    mlp_train("train", "--data", "data.csv", "--hidden", 2, "--epochs", 0, "--device", "cpu", "--out", path)
    return Path(path).read_bytes()


@pytest.mark.parametrize(
    "flags",
    ["", "--activation tanh", "--loss brier", "--optimizer adamw", "--loss mse", "--batch full --epochs 1"],
)
def test_a_huge_rate_stops_the_run_and_saves_no_model(flags, device):
    blobs()
    earlier = earlier_model()
    command = (
        f"train --data data.csv --out model.safetensors --json run.json --device {device} --lr 1e6 {flags}"
    )
    message = refusal(command, code=1)
    result = json.loads(Path("run.json").read_text())
    assert result["status"] == "diverged" and f"at step {result['diverged_at_step']}," in message
    assert result["diverged_at_step"] == 2 or "weight" in message
    assert Path("model.safetensors").read_bytes() == earlier


def test_one_wild_row_is_not_divergence():
    features = np.random.default_rng(0).normal(size=(200, 3))
    targets = features[:, 0].copy()
    features[150, 1] = 1e5
    write_table("data.csv", features, targets)
    result = train("--scale none --optimizer adamw --batch 10 --shuffle never --epochs 2")
    assert result["status"] == "ok" and result["epochs"][0]["train_loss"] > 1e3


def test_early_stopping_keeps_the_best_epoch():
    blobs(features=30, classes=10, rows=200)
    common = "--optimizer adamw --lr 0.01 --schedule constant --validation 0.3 --label-smoothing 0.3"
    result = train(f"{common} --epochs 500 --patience 3")
    losses = [epoch["validation_loss"] for epoch in result["epochs"]]
    assert result["best_epoch"] == np.argmin(losses) + 1 == len(losses) - 3
    assert result["validation_loss"] == min(losses)
    train(f"{common} --epochs {result['best_epoch']}", out="short.safetensors")
    np.testing.assert_equal(load_file("model.safetensors"), load_file("short.safetensors"))


def test_the_validation_split_does_not_follow_the_seed():
    blobs()
    train("--validation 0.3 --epochs 0 --seed 1", out="first.safetensors")
    train("--validation 0.3 --epochs 0 --seed 2")
    assert metadata("model.safetensors")["preprocessing"] == metadata("first.safetensors")["preprocessing"]


def test_init_keeps_the_scaling_that_its_weights_expect():
    blobs()
    blobs("more.csv", seed=1)
    train("--epochs 2 --activation tanh --hidden 6", out="first.safetensors")
    train("--init first.safetensors --epochs 0 --target y", data="more.csv")
    for key in ("preprocessing", "network"):
        assert metadata("model.safetensors")[key] == metadata("first.safetensors")[key]


@pytest.mark.parametrize("flags", ["--ignore x0", "--categorical x1", "--scale none", "--target x2"])
def test_init_refuses_other_columns_than_its_weights_expect(flags):
    blobs()
    earlier_model()
    message = refusal(f"train --data data.csv --init model.safetensors --out m {flags}")
    assert "model.safetensors: was trained with another" in message and flags.split()[0] in message


def test_bare_weights_need_their_activation_and_scale():
    blobs()
    earlier_model()
    save_file(load_file("model.safetensors"), "bare")
    command = "train --data data.csv --init bare --out m --epochs 0"
    assert "give --activation and --scale as" in refusal(command)
    assert "give --scale as" in refusal(f"{command} --activation tanh")
    assert train("--init bare --epochs 0 --activation tanh --scale none")["network"]["activation"] == "tanh"


def checkpoint_step(path="run.ckpt"):
    return json.loads(metadata(path)["checkpoint"])["step"]


@pytest.mark.parametrize(
    ("stop", "code", "flags"),
    [
        (signal.SIGKILL, -signal.SIGKILL, "--optimizer adamw --dropout 0.1 --patience 1000"),
        (signal.SIGINT, 130, "--lr 0.01"),
        (signal.SIGTERM, 130, "--optimizer adamw --precision f64 --shuffle once"),
    ],
)
def test_a_stopped_run_resumes_to_the_same_bytes(stop, code, flags, device):
    blobs(rows=1000)
    flags += f" --hidden 32 --batch 8 --epochs {1000 if device == 'gpu' else 200}"
    whole = train(flags, out="whole.safetensors", device=device)

    process = start(
        f"train --data data.csv --out model.safetensors --checkpoint run.ckpt --device {device} {flags}"
    )
    wait_for(Path("run.ckpt").exists, process)
    process.send_signal(stop)
    process.send_signal(stop)  # as `timeout` does
    assert process.wait() == code
    assert 0 < checkpoint_step() < whole["steps"] and not Path("model.safetensors").exists()

    resumed = train("--resume run.ckpt --threads 1")
    assert same_bytes("model.safetensors", "whole.safetensors")
    assert resumed["epochs"] == whole["epochs"]


def test_a_finished_run_can_be_repeated_or_extended():
    blobs()
    common = "--schedule constant --ignore 1-2 --target Y --checkpoint run.ckpt --resume run.ckpt"
    train("--schedule constant --ignore x0,x1 --epochs 5", out="whole.safetensors")
    for epochs in (3, 3, 5):
        train(f"{common} --epochs {epochs}")
    assert same_bytes("model.safetensors", "whole.safetensors")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--lr 0.5", "trained with lr"),
        ("--hidden 7", "trained with widths"),
        ("--validation 0.5", "trained with validation"),
        ("--target x0", "another --target"),
        ("--target z", "another --target"),
        ("--ignore 1-2", "another --target, --ignore"),
        ("--epochs 1", "already past"),
        ("--data other.csv", "other rows"),
        ("--resume first.safetensors", "not a checkpoint"),
        ("--resume missing.ckpt", "missing.ckpt"),
    ],
)
def test_resume_refuses_another_run(flags, cause):
    blobs()
    blobs("other.csv", seed=1)
    train("--epochs 2 --checkpoint run.ckpt", out="first.safetensors")
    assert cause in refusal(f"train --data data.csv --out model.safetensors --resume run.ckpt {flags}")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out missing/model.safetensors", "does not exist"),
        ("--out m --checkpoint missing/c", "does not exist"),
        ("--out m --plot missing/p.svg", "does not exist"),
        ("--out .", "is a folder"),
        ("--out ./data.csv", "is not a model of mlp_train, and --out would replace it"),
        ("--out m --json ./m", "both --out and --json"),
    ],
)
def test_a_bad_output_is_refused_before_training(flags, cause):
    blobs()
    message = refusal(f"train --data data.csv {flags}")
    assert cause in message and "epoch" not in message
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_a_full_disk_leaves_the_earlier_model():
    blobs()
    earlier = earlier_model()
    command = ["train", "--data", "data.csv", "--epochs", "1", "--out", "model.safetensors"]
    done = mlp_train(
        *command, code=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert "model.safetensors: cannot write" in done.stderr
    assert Path("model.safetensors").read_bytes() == earlier
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "model.safetensors"]


def test_a_kill_while_saving_leaves_a_whole_model():
    blobs()
    flags = "--hidden 2000-2000 --epochs 0"
    train(flags, out="whole.safetensors")
    Path("out").mkdir()
    model = Path("out/model.safetensors")
    earlier = earlier_model(model)
    process = start(f"train --data data.csv --out {model} --device cpu {flags}", stdout=None)

    def writing():
        try:
            return any(path.stat().st_size > len(earlier) for path in Path("out").iterdir())
        except FileNotFoundError:
            return False

    wait_for(writing, process)
    process.kill()
    process.wait()
    assert model.read_bytes() == earlier or same_bytes(model, "whole.safetensors")


def test_what_the_cpu_cannot_do_exits_3():
    blobs()
    command = "train --data data.csv --out model.safetensors --device cpu"
    assert "needs a GPU" in refusal(f"{command} --precision f16", code=3)
    assert "needs a GPU" in refusal(f"{command} --engine resident", code=3)
