"""The model file: what it holds, what is refused, and that every version stays readable.

The files in tests/format1/ to tests/format3/ are samples of each version. They are never made again.
"""

import json
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import ROOT, mlp_train
from training_support import blobs, metadata, predict, refusal, same_bytes, train

FORMAT1 = ROOT / "tests" / "format1"
FORMAT2 = ROOT / "tests" / "format2"


def test_a_version_1_model_predicts_as_it_did():
    header, rows = predict("--probabilities", model=FORMAT1 / "model.safetensors", data=FORMAT1 / "data.csv")
    want = np.loadtxt(FORMAT1 / "predictions.csv", dtype=str, delimiter=",")
    assert header == list(want[0]) and (rows[:, 0] == want[1:, 0]).all()
    np.testing.assert_allclose(rows[:, 1:].astype(float), want[1:, 1:].astype(float), atol=1e-6)


def test_a_version_1_checkpoint_resumes():
    train(["--resume", FORMAT1 / "checkpoint.safetensors", "--epochs", 6], data=FORMAT1 / "data.csv")
    for key in ("network", "recipe", "preprocessing"):
        assert metadata("model.safetensors")[key] == metadata(FORMAT1 / "model.safetensors")[key]
    got = load_file("model.safetensors")
    for name, want in load_file(FORMAT1 / "model.safetensors").items():
        np.testing.assert_allclose(got[name], want, atol=1e-6)


def test_a_version_1_sweep_is_taken_up():
    shutil.copytree(FORMAT1 / "sweep", "runs", ignore=shutil.ignore_patterns("results.csv"))
    flags = "--hidden 2 --epochs 2 --batch 8 --lr 0.1,1e6 --validation 0.25 --out runs"
    assert "0 to train" in mlp_train("sweep", "--data", FORMAT1 / "data.csv", *flags.split()).stderr
    assert same_bytes("runs/results.csv", FORMAT1 / "sweep" / "results.csv")
    assert same_bytes("runs/best.safetensors", "runs/models/1.safetensors")


def test_the_file_says_nothing_of_where_it_was_made():
    blobs()
    train("--epochs 1 --checkpoint run.ckpt")
    Path("elsewhere").mkdir()
    shutil.copy("data.csv", "elsewhere/renamed.csv")
    train("--epochs 1", data="elsewhere/renamed.csv", out="elsewhere/other.safetensors")
    assert same_bytes("model.safetensors", "elsewhere/other.safetensors")
    assert set(metadata("model.safetensors")) == {
        "producer",
        "format_version",
        "network",
        "recipe",
        "preprocessing",
        "checksum",
    }
    assert (predict("--probabilities", model="run.ckpt")[1] == predict("--probabilities")[1]).all()


@pytest.mark.parametrize("seed", range(5))
def test_any_weights_and_class_names_survive_a_round_trip(seed):
    random = np.random.default_rng(seed)
    inputs, hidden, classes = random.integers(2, 9, 3)
    alphabet = list('ab"\\/{}:,\x01\x7fé€\u2028😀')
    names = [f"c{i}" + "".join(random.choice(alphabet, 8)) + "z" for i in range(classes)]
    blobs(features=inputs, classes=classes, names=names)
    shapes = {
        "0.weight": (hidden, inputs),
        "0.bias": hidden,
        "2.weight": (classes, hidden),
        "2.bias": classes,
    }
    weights = {
        name: random.normal(size=shape) * 10.0 ** random.integers(-320, 300, shape)
        for name, shape in shapes.items()
    }
    save_file(weights, "start.safetensors")

    flags = f"--epochs 0 --precision f64 --lr {random.random()!r} --seed {2**64 - 1 - seed}"
    train(f"--init start.safetensors --activation relu --scale standard {flags}", out="first.safetensors")
    np.testing.assert_equal(load_file("first.safetensors"), weights)
    saved = metadata("first.safetensors")
    assert json.loads(saved["preprocessing"])["classes"] == names
    assert "--lr {lr!r} --seed {seed}".format(**json.loads(saved["recipe"])) in flags
    train(f"--init first.safetensors {flags}")
    assert same_bytes("model.safetensors", "first.safetensors")


def test_an_endless_file_is_refused_at_once():
    assert "not a safetensors file" in refusal("eval --model /dev/zero", code=2)


def edited(change):
    """A damage that changes the parsed header."""

    def damage(file):
        end = 8 + struct.unpack("<Q", file[:8])[0]
        header = json.loads(file[8:end])
        change(header)
        text = json.dumps(header).encode()
        return struct.pack("<Q", len(text)) + text + file[end:]

    return damage


def with_metadata(**values):
    return edited(lambda header: header["__metadata__"].update(values))


def network(*widths):
    return json.dumps({"widths": widths, "activation": "relu", "bias": True})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: b"", "is empty"),
        (lambda file: b"<!DOCTYPE html><html>", "not a safetensors file"),
        (lambda file: b"version https://git-lfs.github.com/spec/v1\n", "git-lfs pointer"),
        (lambda file: file[:100], "cut short"),
        (lambda file: file[:-1], "cut short"),
        (lambda file: file + b"x", "after its last tensor"),
        (lambda file: b"\xff" * 8 + file[8:], "100 MB"),
        (lambda file: file[:9] + b"[" + file[10:], "invalid JSON"),
        (lambda file: file[:-4] + struct.pack("<f", np.nan), "NaN"),
        (edited(lambda header: header["0.bias"].update(dtype="I32")), "its type is I32"),
        (edited(lambda header: header["0.bias"].update(shape=[2**30] * 4)), "does not fit"),
        (edited(lambda header: header.update(twin=header["0.bias"])), "does not start where"),
        (edited(lambda header: header["__metadata__"].pop("recipe")), '"recipe" is missing'),
        (edited(lambda header: header["0.bias"].update(shape=[1] * 10**6)), "past the limit of 1000000"),
        (with_metadata(preprocessing="[" + "0," * 2 * 10**6 + "0]"), "past the limit"),
        (with_metadata(format_version="4"), "newer mlp_train"),
        (with_metadata(network=network(6, 10**6, 10**6, 3)), "out of range"),
        (with_metadata(network=network(1, 4, 3)), "does not fit its network"),
    ],
)
def test_a_damaged_model_is_refused_with_its_cause(damage, cause):
    Path("bad.safetensors").write_bytes(damage((FORMAT1 / "model.safetensors").read_bytes()))
    message = refusal(["eval", "--model", "bad.safetensors", "--data", FORMAT1 / "data.csv"])
    assert "bad.safetensors: " in message and cause in message


def test_version_2_predicts_resumes_and_is_taken_up():
    data = FORMAT1 / "data.csv"
    printed = mlp_train(
        "predict", "--model", FORMAT2 / "model.safetensors", "--data", data, "--probabilities"
    )
    assert printed.stdout == (FORMAT2 / "predictions.csv").read_text()
    train(["--resume", FORMAT2 / "checkpoint.safetensors", "--epochs", 6], data=data)
    np.testing.assert_equal(load_file("model.safetensors"), load_file(FORMAT2 / "model.safetensors"))
    shutil.copytree(FORMAT2 / "sweep", "runs", ignore=shutil.ignore_patterns("results.csv"))
    flags = "--hidden 2 --epochs 2 --batch 8 --lr 0.1,1e6 --validation 0.25 --out runs"
    assert "0 to train" in mlp_train("sweep", "--data", data, *flags.split()).stderr
    assert same_bytes("runs/results.csv", FORMAT2 / "sweep" / "results.csv")


@pytest.mark.parametrize("sample", [FORMAT2 / "columns", ROOT / "tests" / "format3"], ids=["2", "3"])
def test_a_table_of_every_type_predicts_resumes_and_is_swept_as_its_version_had_it(sample):
    """The sweep was stopped before its second model, whose weights are in second.safetensors."""
    data = FORMAT2 / "columns" / "data.csv"
    printed = mlp_train("predict", "--model", sample / "model.safetensors", "--data", data, "--probabilities")
    assert printed.stdout == (sample / "predictions.csv").read_text()
    train(["--resume", sample / "checkpoint.safetensors", "--epochs", 6], data=data)
    np.testing.assert_equal(load_file("model.safetensors"), load_file(sample / "model.safetensors"))
    assert (
        metadata("model.safetensors")["preprocessing"]
        == metadata(sample / "model.safetensors")["preprocessing"]
    )
    shutil.copytree(sample / "sweep", "runs")
    flags = "--hidden 2 --epochs 2 --batch 8 --lr 0.1,0.01 --validation 0.25 --out runs"
    assert "1 to train" in mlp_train("sweep", "--data", data, *flags.split()).stderr
    np.testing.assert_equal(load_file("runs/models/2.safetensors"), load_file(sample / "second.safetensors"))


def test_version_2_takes_1_and_0_for_its_booleans_and_any_sign():
    sample = FORMAT2 / "columns"
    text = (sample / "data.csv").read_text().replace("True", "1").replace("False", "0").replace("%", "")
    Path("new.csv").write_text(text)
    printed = mlp_train(
        "predict", "--model", sample / "model.safetensors", "--data", "new.csv", "--probabilities"
    )
    assert printed.stdout == (sample / "predictions.csv").read_text()


@pytest.mark.parametrize("name", ["model", "checkpoint"])
def test_a_changed_bit_is_refused_or_changes_nothing(name):
    whole = (FORMAT2 / f"{name}.safetensors").read_bytes()
    command = [
        "predict",
        "--model",
        "m",
        "--data",
        FORMAT1 / "data.csv",
        "--probabilities",
        "--device",
        "cpu",
    ]
    Path("m").write_bytes(whole)
    want = mlp_train(*command).stdout
    random = np.random.default_rng(0)
    for at in [len(whole) - 1, *random.integers(len(whole), size=60)]:
        Path("m").write_bytes(whole[:at] + bytes([whole[at] ^ 1 << random.integers(8)]) + whole[at + 1 :])
        done = mlp_train(*command, code=None)
        assert (done.returncode, done.stdout) == (0, want) or (done.returncode == 2 and "m: " in done.stderr)
        assert at < len(whole) - 1 or "checksum" in done.stderr


def test_the_checksum_is_as_the_docs_define_it_and_survives_another_writer():
    tensors, saved = (
        load_file(FORMAT2 / "checkpoint.safetensors"),
        metadata(FORMAT2 / "checkpoint.safetensors"),
    )
    parts = [f"{key}\0{value}\0".encode() for key, value in sorted(saved.items()) if key != "checksum"]
    parts += [f"{name}\0".encode() + tensors[name].astype("<f8").tobytes() for name in sorted(tensors)]
    assert saved["checksum"] == f"crc32:{zlib.crc32(b''.join(parts)):08x}"
    save_file(tensors, "model.safetensors", saved)
    predict(data=FORMAT1 / "data.csv")
    tensors["0.bias"] = tensors["0.bias"] + 1
    del saved["checksum"]
    save_file(tensors, "model.safetensors", saved)
    predict(data=FORMAT1 / "data.csv")


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"Dense_0.kernel": (5, 4), "Dense_0.bias": 4}, "Keras"),
        (
            {"0.weight": (4, 5), "1.weight": 4, "1.running_mean": 4, "1.num_batches_tracked": ()},
            "normalisation",
        ),
        ({"fc1.weight": (4, 5), "norm.weight": 4, "norm.bias": 4}, "normalisation"),
    ],
)
def test_foreign_layers_are_named(shapes, cause):
    blobs()
    save_file({name: np.ones(shape, "f4" if shape else "i8") for name, shape in shapes.items()}, "theirs")
    assert cause in refusal("train --data data.csv --init theirs --out m")
