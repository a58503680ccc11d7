"""The peers of `make bench` train what mlp_train trains, and the report tells the truth about them."""

import dataclasses
import json
import pickle
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import support
import torch
from safetensors import safe_open
from safetensors.numpy import load_file

from bench import peers_numpy, peers_torch, report, runs
from bench.workloads import WORKLOADS


@pytest.fixture(autouse=True)
def subnormal_numbers_come_back():
    """A peer flushes them to zero, which would last into every later test of this process."""
    yield
    torch.set_flush_denormal(False)


def jax_peer(*arguments):
    pytest.importorskip("jax", reason="needs jax, from tests/requirements.txt")
    from bench.peers_jax import Scan

    return Scan(*arguments)


def uncompiled(kind):
    """Compiling takes too long here; `python -m bench --rehearse` does it."""

    def make(*arguments):
        peer = kind(*arguments)
        peer.compiled = peer.step
        return peer

    return make


PEERS = {
    "eager": peers_torch.Eager,
    "compiled": uncompiled(peers_torch.Compiled),
    "foreach": uncompiled(peers_torch.Foreach),
    "in-place": peers_torch.InPlace,
    "numpy": peers_numpy.NumPy,
    "scikit-learn": peers_numpy.ScikitLearn,
    "jax": jax_peer,
}


GPU_PEERS = ["eager", "compiled", "foreach", "jax"]
RECIPES = {
    "sgd": {},  # all that the CPU's workload needs
    "decay": {"decay": 0.01},
    "tanh": {"tanh": True},
    "adamw": {"adamw": True, "decay": 0.5, "rate": 0.002},
    "mse": {"regresses": True},
}


@pytest.mark.parametrize(
    ("name", "recipe"),
    [(name, recipe) for name in PEERS for recipe in RECIPES if name in GPU_PEERS or recipe == "sgd"],
)
def test_a_peer_reaches_our_weights(name, recipe):
    """With two hidden layers, and a short last batch."""
    workload = dataclasses.replace(WORKLOADS["table"], widths=(54, 32, 16, 7), batch=1000, **RECIPES[recipe])
    support.mlp_train("train", *workload.flags(Path()), "--epochs", 2, "--device", "cpu", "--out", "ours")
    ours = load_file("ours")
    problem = workload.problem()
    peer = PEERS[name](problem, "f32", False)
    peer.epoch(0)
    peer.epoch(1)
    names = [f"{layer}.{part}" for layer in (0, 2, 4) for part in ("weight", "bias")]
    for key, got, start in zip(names, peer.parameters(), problem.parameters, strict=True):
        allowed = 0.2 if name == "scikit-learn" else 0.002  # it cannot start from rest
        assert abs(got - ours[key].T).max() < allowed * abs(ours[key].T - start[0]).max(), key


def test_a_warm_up_stops_at_the_end_of_a_short_epoch():
    problem = dataclasses.replace(WORKLOADS["table"], rows=128).problem()
    peer, steps = peers_torch.Compiled(problem, "f32", False), []
    peer.compiled = lambda *arguments: steps.append(arguments)
    peer.launch_steps(3)
    assert len(steps) == problem.steps == 2


def test_the_peers_get_the_default_recipe(full_fashion_mnist):
    workload = WORKLOADS["fashion"]
    support.mlp_train("train", *workload.flags(Path()), "--epochs", 0, "--device", "cpu", "--out", "ours")
    with safe_open("ours", "numpy") as model:
        network, recipe = (json.loads(model.metadata()[key]) for key in ("network", "recipe"))
    assert tuple(network["widths"]) == workload.widths
    wanted = {"batch": workload.batch, "lr": workload.rate, "weight_decay": workload.decay, "momentum": 0.9}
    wanted |= {"optimizer": "sgd", "schedule": "cosine", "shuffle": "epoch", "dropout": 0, "clip_norm": 0}
    assert {key: recipe[key] for key in wanted} == wanted


def trial(name, kind):
    return runs.Trial(
        {"name": name}, [str(Path("problem").resolve()), kind, "f32", "cpu"], {}, Path(f"{name}.log")
    )


def test_a_failing_peer_stops_no_other():
    problem = WORKLOADS["table"].problem()
    Path("problem").write_bytes(pickle.dumps(problem))
    broken, sound = runs.time_wave(
        [trial("broken", "peers_numpy.Absent"), trial("sound", "peers_numpy.NumPy")], 600
    )
    assert "AttributeError" in broken["error"]
    assert sound["us_per_step_min"] <= sound["us_per_step"] <= sound["us_per_step_max"]

    (slow,) = runs.time_wave([trial("slow", "peers_numpy.NumPy")], 0)
    assert "out of time" in slow["error"]

    Path("problem").write_bytes(pickle.dumps(dataclasses.replace(problem, rates=0 * problem.rates)))
    (idle,) = runs.time_wave([trial("idle", "peers_numpy.NumPy")], 600)
    assert "did not learn" in idle["error"]


def test_ratios_are_to_the_fastest_peer_of_that_precision():
    def row(name, precision, time):
        times = dict.fromkeys(["us_per_step", "us_per_step_min", "us_per_step_max"], time)
        labels = {"workload": "w", "name": name, "version": name, "precision": precision, "run": "now"}
        return labels | times | {"ours": name == "us", "loss": 0.1}

    rows = [
        row("us", "f32", 5),
        row("us", "f16", 2),
        row("a", "f32", 50),
        row("b", "f32", 40),
        row("a", "tf32", 30),
    ]
    results = {"machine": "<card>", "workloads": {"w": "title"}, "results": rows}
    assert "8.00x b f32" in report.table(results) and "15.00x a tf32" in report.table(results)
    assert "5.00 (8.0× the best peer)" in ElementTree.fromstring(report.chart(results)).itertext()


def test_the_whole_command_on_the_cpu():
    flags = [
        "--workloads",
        "cpu",
        "--peers",
        "mlp_train",
        "numpy",
        "--program",
        support.program(),
        "--out",
        Path.cwd(),
    ]
    printed = support.run(sys.executable, "-m", "bench", *flags, cwd=support.ROOT).stdout
    rows = {row["name"]: row for row in json.loads(Path("results.json").read_text())["results"]}
    assert f"{rows['numpy']['us_per_step'] / rows['mlp_train simd']['us_per_step']:.2f}x numpy f32" in printed
    ElementTree.parse("chart.svg")
