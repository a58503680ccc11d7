"""No output replaces an input, none is lost to a closed pipe, and no temporary file stays."""

import contextlib
import fcntl
import glob
import json
import os
import pty
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from data_support import write
from safetensors.numpy import save_file
from support import ROOT, mlp_train, program, run
from training_support import blobs, refusal, same_bytes, start, train, wait_for, write_table

SWEEP = "sweep --data data.csv --device cpu --hidden 4 --epochs 1 --lr 0.1 --out runs"


def shell(script, **options):
    return run("bash", "-c", f'mlp_train() {{ "$0" "$@" --device cpu; }}; {script}', program(), **options)


@pytest.mark.parametrize(
    "command",
    [
        "train --data ds --out ds/train.csv",
        "train --data ds --out m --plot ds/../ds/test.csv",
        "predict --model a --data ds --json ds/test.csv",
        "predict --model a --data ds --json ds/train.csv",
        "eval --model a --data data.csv --json a",
        "train --data x_train.npy --out y_train.npy",
        "train --data data.csv --out symbolic",
        "train --data hard --out m --checkpoint data.csv",
        "train --data - --out data.csv < data.csv",
        "train --data <(cat data.csv) --out data.csv",
        "train --data data.csv --init a --out m --checkpoint a",
        "sweep --data data.csv --init a,b --json a --out runs",
        "bench --data ds --json ds/train.csv",
        "--data images --case 1 --json images/t10k-labels-idx1-ubyte.gz",
    ],
)
def test_no_output_replaces_an_input(command):
    features, labels = blobs()
    np.save("x_train.npy", features)
    np.save("y_train.npy", labels)
    for name in ("train", "test"):
        write(f"ds/{name}.csv", Path("data.csv").read_text())
    os.symlink("data.csv", "symbolic")
    os.link("data.csv", "hard")
    shutil.copytree(ROOT / "data", "images")
    train("--epochs 0", out="a")
    shutil.copy("a", "b")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "would replace it" in shell(f"mlp_train {command}", code=2).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_an_input_of_the_outputs_own_kind_is_not_replaced():
    blobs()
    train("--epochs 0", out="a")
    assert "a: is an input" in refusal("train --data data.csv --test a --out a")


def test_an_output_replaces_only_an_empty_file_or_its_own_kind():
    blobs()
    own = {"--out": "model", "--checkpoint": "state", "--json": "scores", "--plot": "curves"}
    others = {"table": "a,b\n1,2\n", "lines": '{"a": 1}\n{"a": 2}\n', "page": "<html><svg></svg></html>"}
    for name, text in (dict.fromkeys(own.values(), "") | others).items():
        write(name, text)
    save_file({"0.weight": np.zeros((3, 5))}, "theirs")
    command = "train --data data.csv --device cpu --epochs 1 --hidden 2 " + " ".join(
        map(" ".join, own.items())
    )
    for _ in range(2):
        mlp_train(*command.split())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for flag, own_file in own.items():
        for name in {*own.values(), *others, "theirs"} - {own_file}:
            message = refusal(f"train --data data.csv --out new {flag} {name}")
            assert f"{name}: is not " in message and f"{flag} would replace it" in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["eval --model a", "predict --model a", "train --epochs 1 --out b"])
def test_files_are_written_before_a_closed_stdout_is_noticed(command):
    blobs()
    train("--epochs 0", out="a")
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([program(), *f"{command} --data data.csv --json out.json".split()], stdout=writer)
    os.close(writer)
    assert json.loads(Path("out.json").read_text())


@pytest.mark.parametrize("command", ["eval --model a", "predict --model a", "train --epochs 1 --out b"])
def test_a_dash_is_stdout(command):
    blobs()
    train("--epochs 0", out="a")
    assert "classes" in json.loads(mlp_train(*f"{command} --data data.csv --json -".split()).stdout)
    assert not Path("-").exists()


def test_a_terminal_gets_no_escape_sequence():
    blobs(rows=12, names=["a\x1b[2Jb", "c\x9b1md", "e"])
    train("--epochs 1")
    screen, terminal = pty.openpty()
    command = "predict --model model.safetensors --data data.csv --probabilities"
    subprocess.run([program(), *command.split()], stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    # A terminal passes bytes on in pieces, some after the program ends. Linux marks the end with an error.
    received = b""
    with contextlib.suppress(OSError):
        while piece := os.read(screen, 4096):
            received += piece
    os.close(screen)
    shown = received.decode()
    assert "a?[2Jb" in shown and "\x1b" not in shown and "\x9b" not in shown


def test_neither_a_files_name_nor_json_carries_an_escape():
    name = "a\x1b[2J\x9b1m.csv"
    blobs(name, rows=12, names=["c\x9b1md", "e\x7f", "f"])
    done = mlp_train("train", "--data", name, "--out", f"{name}.model", "--epochs", 1, "--json", "-")
    shown = done.stdout + done.stderr + refusal(["eval", "--model", f"no{name}"])
    assert "a?[2J?1m.csv" in shown and not set(shown) & set("\x1b\x9b\x7f")
    assert json.loads(done.stdout)["classes"] == ["c\x9b1md", "e\x7f", "f"]


def test_a_write_survives_another_run_that_clears_leftovers():
    """The other run may find a temporary file in the moment before it is locked."""
    blobs(rows=20)
    with start(f"{SWEEP} --seed 1..300", stdout=subprocess.DEVNULL) as sweep:
        while sweep.poll() is None:
            for name in glob.glob("runs/models/.*.tmp"):
                with contextlib.suppress(OSError), open(name, "r+") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    os.unlink(name)
    assert sweep.returncode == 0 and len(os.listdir("runs/models")) == 600


def test_ctrl_c_leaves_no_temporary_file():
    blobs()
    with start(f"{SWEEP} --seed 1..20000") as sweep:
        wait_for(Path("runs/models/40.json").exists, sweep)
        sweep.send_signal(signal.SIGINT)
    assert sweep.returncode == 130 and not list(Path("runs").rglob(".*"))


def test_the_next_run_clears_what_a_kill_left_and_nothing_else():
    blobs()
    mlp_train(*SWEEP.split(), "--seed", "1..2")
    dead = ["runs/models/.2.safetensors.0123abcd.tmp", "runs/.results.csv.0123abcd.tmp", ".m.0123abcd.tmp"]
    kept = [".other.0123abcd.tmp", "runs/models/.notes", ".m.89abcdef.tmp"]
    for name in dead + kept:
        write(name, "half")
    with open(kept[-1], "w") as being_written:
        fcntl.flock(being_written, fcntl.LOCK_EX)
        mlp_train(*SWEEP.split(), "--seed", "1..2")
        train("--epochs 0", out="m")
    assert [name for name in dead + kept if Path(name).exists()] == kept


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("2.safetensors", lambda whole: whole[:-9]),
        ("2.safetensors", lambda whole: whole[:-4] + bytes(4)),
        ("2.json", lambda whole: whole.replace(b'"epochs": 1', b'"epochs": 7')),
        ("2.json", lambda whole: whole[:20]),
    ],
)
def test_a_damaged_result_of_a_sweep_is_trained_again(name, damage):
    blobs()
    mlp_train(*SWEEP.split(), "--seed", "1..3")
    path = Path("runs/models", name)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    notes = mlp_train(*SWEEP.split(), "--seed", "1..3").stderr
    assert name in notes and "1 to train" in notes and path.read_bytes() == whole


def test_resume_refuses_another_recipe():
    blobs()
    train("--epochs 2 --checkpoint c", out="first")
    assert "was trained with" in refusal("train --data data.csv --resume c --recipe capstone --out m")
    train("--resume c --recipe auto")
    assert same_bytes("model.safetensors", "first")


def test_a_plot_of_many_rows_says_so_and_has_the_worst():
    x = np.linspace(0, 1, 3750)[:, None]
    write_table("data.csv", x, x)
    train("--epochs 3")
    write_table("data.csv", x, np.where(np.arange(3750) == 1001, 900, x[:, 0]))
    mlp_train("eval", "--model", "model.safetensors", "--data", "data.csv", "--plot", "plot.svg")
    texts = [element.text or "" for element in ET.parse("plot.svg").iter()]
    assert "800" in texts and any("2000 of 3750 rows" in text for text in texts)


def test_many_classes_take_little_memory():
    random = np.random.default_rng(0)
    write_table("data.csv", random.integers(9, size=(100_000, 1)), np.arange(100_000) % 1000)
    train("--epochs 0 --hidden 4 --categorical y")
    for command in ("predict", "eval"):
        words = f"{command} --model model.safetensors --data data.csv --device cpu --threads 2".split()
        peak = run("/usr/bin/time", "-f", "%M", program(), *words).stderr.split()[-1]
        assert int(peak) < 150_000  # kilobytes


def test_too_many_threads_are_named_as_the_cause():
    command = "ulimit -v 1000000; mlp_train --case 2 --threads 1000"
    assert "lower --threads" in shell(command, code=1).stderr
