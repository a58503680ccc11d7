"""What the work is spread over: threads, folds side by side, and `auto`'s device. None changes a result."""

import os
import re

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import mlp_train
from training_support import blobs, same_bytes, train


def device_line(flags="", command="train --out m", **environment):
    words = f"{command} --data data.csv {flags}".split()
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return re.search(r"[CG]PU: .*", mlp_train(*words, env=inherited | environment).stderr)[0]


def test_a_workers_share_of_the_cores_is_respected():
    blobs()
    flags = "--device cpu --epochs 0"
    assert device_line(flags, OMP_NUM_THREADS="1").startswith("CPU: 1 thread,")
    assert device_line(f"{flags} --threads 3", OMP_NUM_THREADS="1").startswith("CPU: 3 threads,")
    for no_limit in ("100000", "0", "many"):
        assert device_line(flags, OMP_NUM_THREADS=no_limit) == device_line(flags)


def test_auto_opens_no_gpu_for_little_work():
    blobs()
    small = "too little work to repay opening a GPU"
    assert small in device_line("--epochs 2")
    assert small in device_line(command="predict --model m")
    assert small not in device_line("--epochs 1 --lr 0.1 --hidden 4 --engine fused")
    assert small not in device_line("--epochs 1 --hidden 4 --engine auto", command="bench")
    # Its patience ends this run at once, which the choice cannot know.
    assert small not in device_line("--epochs 1000000 --lr 1e-30 --patience 1 --hidden 1024 --threads 1")


def test_folds_side_by_side_are_those_in_turn():
    blobs()
    in_turn = train("--hidden 8 --folds 5 --threads 1", out="in_turn")
    assert train("--hidden 8 --folds 5 --threads 3")["folds"] == in_turn["folds"]
    assert same_bytes("model.safetensors", "in_turn")


@pytest.mark.parametrize(
    "flags", ["--optimizer adamw --lr 0.1 --weight-decay 3", "--lr 0.1 --weight-decay 1"]
)
def test_what_no_gradient_feeds_stops_short_of_the_subnormal_numbers(flags):
    """The second column is zeros, so its weights only decay."""
    x = np.column_stack([np.linspace(-1, 1, 40), np.zeros(40)])
    np.savez("data.npz", x=x, y=(x[:, 0] > 0).astype(int))
    flags += " --hidden 8 --schedule constant --momentum 0 --epochs 500 --batch 40 --device cpu"
    mlp_train(*f"train --data data.npz {flags} --out m --checkpoint c".split())
    tensors = load_file("c")
    assert np.abs(tensors["0.weight"][:, 1]).max() < 1e-11
    for name, values in tensors.items():
        least = 2.0**-100 if name.startswith("second_moment") else 2.0**-51
        assert not ((values != 0) & (np.abs(values) < least)).any(), name
