"""Every engine gives the same bits as `simd`. With no GPU, the emulator runs the tuned kernels too."""

import itertools
import os
import random
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, driver, mlp_train, run
from training_support import blobs, refusal, same_bytes, start, train, wait_for

CAPSTONE = "first=46 steps=2"  # an epoch's short last batch, and then a whole one
SMALL = "rows=50 batch=20 steps=4"

# What every engine serves: one hidden layer of ReLU.
SHALLOW = [
    f"{SMALL} widths=13-17-3",
    f"{SMALL} widths=1-1-2",
    f"{SMALL} widths=16-16-16 bias=0 reshuffle=1",
    f"{SMALL} widths=33-47-5 optimizer=adamw lr=0.01 decay=0.1 schedule=cosine",
    f"{SMALL} widths=15-20-1 loss=mse lr=0.01 decay=0.01",
    f"{SMALL} widths=15-20-6 loss=mse lr=0.01 bias=0",
    f"{SMALL} widths=9-40-7 loss=brier dropout=0.3",
    f"{SMALL} widths=9-24-33 smoothing=0.1",  # more outputs than a warp has lanes
    f"{SMALL} widths=9-24-70",  # more than the graph engine's head takes
    f"{SMALL} widths=1000-18-4 lr=0.01",  # more than eight blocks to a sum
    f"{SMALL} widths=7-300-4",  # a wider head than the constant shape
    f"{SMALL} widths=13-17-3 models=3 dropout=0.2 reshuffle=1",
    "rows=5 batch=1 steps=6 widths=13-17-3",
    "rows=330 batch=200 steps=3 widths=21-19-4",
]
GENERAL = [
    f"{SMALL} widths=13-3",
    f"{SMALL} widths=40-2 loss=mse lr=0.01 bias=0 optimizer=adamw",
    f"{SMALL} widths=11-35-9-18-7-4 dropout=0.2",  # more gradients than one launch takes
    f"{SMALL} widths=13-17-9-3 activation=tanh clip=0.1",
    f"{SMALL} widths=13-17-3 activation=sigmoid loss=brier",
    f"{SMALL} widths=13-17-9-70 activation=gelu dropout=0.2 optimizer=adamw lr=0.01",
    f"{SMALL} widths=13-17-3 clip=0.1 optimizer=adamw lr=0.01 models=2",
    "rows=1100 batch=1000 steps=2 widths=10-12-3",
]


def random_settings(seed, shallow):
    draw = random.Random(seed)
    hidden = [draw.randint(1, 90) for _ in range(1 if shallow else draw.randint(0, 3))]
    widths = "-".join(map(str, [draw.randint(1, 150), *hidden, draw.randint(2, 20)]))
    choices = {
        "loss": ["cross-entropy", "mse", "brier"],
        "optimizer": ["sgd", "adamw"],
        "dropout": [0, 0.25],
        "bias": [0, 1],
    }
    if not shallow:
        choices |= {"activation": ["relu", "tanh", "sigmoid", "gelu"], "clip": [0, 0.5]}
    drawn = " ".join(f"{name}={draw.choice(values)}" for name, values in choices.items())
    return (
        f"rows={draw.randint(60, 140)} batch={draw.randint(1, 100)} steps=3 lr=0.01 widths={widths} {drawn}"
    )


SHALLOW += [random_settings(seed, True) for seed in range(3)]
GENERAL += [random_settings(seed, False) for seed in range(3, 6)]

TRIALS = [
    *itertools.product(["unfused", "fused", "graph", "resident"], [CAPSTONE, *SHALLOW]),
    *itertools.product(["unfused", "fused", "graph"], GENERAL),
    # Held to few SMs: the resident engine's general layout, and the graph engine's wide tiles.
    *(("resident", f"{settings} sms=12") for settings in SHALLOW),
    *(("graph", f"{settings} sms=1") for settings in [CAPSTONE, *SHALLOW, *GENERAL]),
    # The graph engine's kernels for sweeps, with short sums, and edges that cut their tiles.
    ("graph", "rows=150 batch=120 steps=3 widths=141-128-256-16 sms=1 optimizer=adamw lr=0.01 models=2"),
    (
        "graph",
        "rows=150 batch=127 steps=2 widths=300-128-120-3 sms=2 models=3 bias=0 activation=tanh dropout=0.2",
    ),
    ("graph", "rows=50 batch=20 steps=3 widths=1100-128-5 sms=5 decay=0.1"),  # a strip in several parts
    # The relay: enough steps for every slot to come round, in each of its shapes.
    ("resident", "rows=250 batch=100 steps=6 widths=256-256-16 optimizer=adamw lr=0.01 smoothing=0.1"),
    ("resident", "rows=150 batch=65 steps=6 widths=890-250-9 lr=0.01 dropout=0.2 reshuffle=1"),
    (
        "resident",
        "rows=150 batch=64 steps=6 widths=590-20-3 lr=0.01 clusters=0",
    ),  # as a build for plain sm_90
    (
        "resident",
        f"{SMALL} widths=13-17-3 loss=mse optimizer=adamw lr=1000",
    ),  # moments too large for its shortcut
    ("resident", f"{CAPSTONE} sms=60"),
    ("resident", f"{CAPSTONE} sms=30"),  # room for one batch of features only
    ("resident", f"{SMALL} widths=13-17-3 models=5 sms=2"),  # more models than one launch holds
    ("resident", "rows=9 batch=2 steps=1030 widths=3-4-2 sms=1 lr=0.01"),  # more steps than one launch runs
    ("graph", "rows=9 batch=2 steps=135 widths=3-4-2 schedule=cosine"),  # two whole graphs, and a rest
    ("unfused", f"{SMALL} widths=13-17-9-3 precision=f64 activation=gelu optimizer=adamw lr=0.01 clip=0.1"),
    ("fused", f"{SMALL} widths=130-17-3 precision=f64"),
]


def engine_command(engine, settings, device):
    words = [f"engine={engine}", f"device={device}", f"data={ROOT / 'data'}", *settings.split()]
    return [driver("engines"), "state.bin", *words]


def state(engine, settings, device="cpu", **environment):
    """The weights, the moments and each step's loss."""
    run(*engine_command(engine, settings, device), env=os.environ | environment)
    values = np.fromfile("state.bin")
    assert values.size > 0 and np.isfinite(values).all()
    return values


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got.view(np.uint64), want.view(np.uint64))


@pytest.mark.parametrize(("engine", "settings"), TRIALS)
def test_the_same_bits_as_simd(engine, settings, device):
    assert_same_bits(state(engine, settings, device), state("simd", settings))


@pytest.mark.parametrize(
    "settings", [CAPSTONE, f"{CAPSTONE} precision=f64", f"{CAPSTONE} models=3 clip=0.1", *SHALLOW, *GENERAL]
)
def test_simd_is_the_same_on_any_instructions_and_threads(settings):
    want = state("simd", f"{settings} threads=1", MLP_TRAIN_ISA="scalar")
    assert_same_bits(state("simd", f"{settings} threads=2", MLP_TRAIN_ISA="avx2"), want)
    assert_same_bits(state("simd", f"{settings} threads=7", MLP_TRAIN_ISA=""), want)


def test_numbers_that_are_not_finite_cross_the_relay(device):
    """Its mail takes one NaN for a blank, and a reader would wait for that for ever."""
    run(*engine_command("resident", f"{SMALL} steps=8 widths=13-17-3 loss=mse lr=1e30", device))
    assert np.isnan(np.fromfile("state.bin")[-1])


def tensors(values, widths):
    sizes = [size for a, b in itertools.pairwise(widths) for size in (a * b, b)]
    return np.split(values, np.cumsum(sizes))[:-1]


@pytest.mark.parametrize(
    ("engine", "widths", "settings"),
    [
        ("graph", "784-256-10", "first=46"),
        ("graph", "784-256-10", "sms=1"),
        ("graph", "37-45-19-70", "rows=50 batch=20 activation=tanh steps=4"),
        ("resident", "784-256-10", "first=46 steps=2"),  # on clusters
        ("resident", "330-150-16", "rows=50 batch=20 steps=3 lr=0.001 optimizer=adamw smoothing=0.1"),
        ("resident", "330-150-5", "rows=50 batch=20 steps=5 lr=0.01 sms=16 dropout=0.2 loss=mse"),
        ("resident", "896-40-3", "rows=50 batch=20 steps=2 lr=0.01 sms=16 loss=brier decay=0.1"),
        ("resident", "784-256-10", "sms=15"),  # too few SMs for a cluster
        ("resident", "37-45-19", "rows=50 batch=20 sms=12 steps=6 lr=0.01"),  # the two-bit tags wrap
        ("resident", "37-45-5", "rows=50 batch=20 steps=6 lr=0.01 dropout=0.2"),
        ("resident", "37-45-5", "rows=50 batch=20 steps=6 lr=0.01 sms=16 loss=mse"),
    ],
)
def test_float16_moves_the_weights_as_float32_does(engine, widths, settings, device):
    """In few steps, since each ReLU that rounding flips changes a whole row's gradient."""
    settings = f"widths={widths} {settings}"
    initial = state("simd", f"{settings} lr=0")
    single = state("simd", settings) - initial
    half = state(engine, f"{settings} precision=f16", device) - initial
    shape = [int(width) for width in widths.split("-")]
    for got, want in zip(tensors(half, shape), tensors(single, shape), strict=True):
        assert 0 < np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)


@pytest.mark.parametrize(
    "settings",
    [
        "widths=330-150-5 steps=5 dropout=0.2",  # the two frames for clusters; an epoch's batches serve twice
        "widths=500-60-13 steps=4 reshuffle=1 bias=0",
        "widths=330-150-16 steps=3 smoothing=0.1",  # not the plain frame
        "widths=37-45-5 steps=4 dropout=0.2",  # the constant layout, and the general one
    ],
)
def test_resident_float16_has_the_same_bits_on_fewer_sms(settings, device):
    settings += " rows=50 batch=20 lr=0.01 precision=f16"
    assert_same_bits(state("resident", f"{settings} sms=16", device), state("resident", settings, device))


def losses_without_learning(parts, device, precision, batch, sms):
    np.concatenate([part.ravel() for part in parts]).astype(np.float32).tofile("problem.bin")
    inputs, units = parts[2].shape
    done = run(driver("resident_losses"), "problem.bin", device, precision, inputs, batch, sms, units)
    return [float.fromhex(line) for line in done.stdout.split()]


@pytest.mark.parametrize("batch", [128, 48])  # whole, and in tiles of 48, 48 and 32 rows
@pytest.mark.parametrize("inputs", [64, 512])  # two blocks of 32 terms, and eight of 64
@pytest.mark.parametrize(
    ("precision", "sms"), [("f32", 132), ("f32", 12), ("f16", 132), ("f16", 16), ("f16", 12)]
)
def test_the_resident_product_is_exact_on_small_integers(precision, sms, inputs, batch, device):
    """The last layer is the identity and the targets are the true sums, so any error gives a loss."""
    draw = np.random.default_rng(inputs)
    features, weights = draw.integers(-7, 32, (128, inputs)), draw.integers(-15, 16, (inputs, 16))
    weights[:, :2] = np.abs(weights[:, :2]) * [1, -1]
    first_block = features[:, :32] @ weights[:32]
    assert ((np.abs(first_block) > 2048) & (first_block % 2 == 1)).sum() > 50  # no half holds these
    bias = np.full(16, 1 << 17)  # lifts every sum clear of the ReLU
    targets = features @ weights + bias

    def losses():
        parts = [features, targets, weights, bias, np.eye(16), np.zeros(16)]
        return losses_without_learning(parts, device, precision, batch, sms)

    assert losses() == [0] * -(-128 // batch)
    if batch == 128 and inputs == 64:
        targets[77, 5] += 1
        assert losses() == [1 / (128 * 16)]


@pytest.mark.parametrize("batch", [128, 48])
@pytest.mark.parametrize("sms", [132, 16])
def test_the_product_on_clusters_is_exact_on_small_integers(sms, batch, device):
    """Their head takes halves, so the last 32 inputs steer each sum to just past 4,096, and a bias back."""
    draw = np.random.default_rng(sms)
    features, weights = draw.integers(-7, 32, (128, 864)), draw.integers(-15, 16, (864, 32))
    first_block = features[:, :112] @ weights[:112]
    assert ((np.abs(first_block) > 2048) & (first_block % 2 == 1)).sum() > 50  # no half holds these
    features = np.hstack([features, -((features @ weights - 4096) // 64)])
    weights = np.vstack([weights, 64 * np.eye(32, dtype=int)])
    bias, head = np.full(32, -4095), np.vstack([np.eye(16), 128 * np.eye(16)])
    targets = (features @ weights + bias) @ head
    parts = [features, targets, weights, bias, head, np.zeros(16)]
    assert losses_without_learning(parts, device, "f16", batch, sms) == [0] * -(-128 // batch)
    targets[5, 5] += 1
    assert losses_without_learning(parts, device, "f16", batch, sms)[0] == pytest.approx(1 / (batch * 16))


REFUSALS = {
    "cpu": [
        ("--engine graph", "the graph engine cannot run this: it needs a GPU"),
        ("--engine resident", "the resident engine cannot run this: it needs a GPU"),
        ("--engine simd --precision f16", "needs a GPU's tensor cores"),
    ],
    "gpu": [
        ("--engine graph --precision f64", "it has no float64 mode"),
        ("--engine fused --precision f16", "it has no float16 mode"),
        ("--engine resident --hidden 8-8", "one hidden layer of ReLU"),
        ("--engine resident --clip-norm 1", "cannot clip"),
        ("--engine resident --hidden 50000", "5-50000-3 at batch 32 does not fit"),
    ],
}


def test_an_engine_that_cannot_run_says_why(device):
    blobs()
    for flags, reason in REFUSALS[device]:
        command = f"train --data data.csv --out model.safetensors --lr 0.1 --batch 32 --device {device}"
        assert reason in refusal(f"{command} {flags}", code=3)
    assert not Path("model.safetensors").exists()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("sms=6", "784-256-10 at batch 128 does not fit on 6 SMs"),
        ("rows=300 batch=300 widths=5-8-3", "at batch 300 does not fit"),
    ],
)
def test_the_resident_engine_knows_what_does_not_fit(settings, reason):
    assert reason in run(*engine_command("resident", settings, "cpu"), code=3).stderr


@pytest.mark.gpu
def test_the_whole_capstone_gives_one_model_file():
    data = ROOT / "data"
    assert train("--recipe capstone --engine simd", "want.safetensors", data)["steps"] == 940
    for engine, sms in [("unfused", ""), ("fused", ""), ("graph", ""), ("resident", ""), ("resident", "60")]:
        flags = f"--recipe capstone --engine {engine}"
        result = train(flags, data=data, device="gpu", env=os.environ | {"MLP_TRAIN_SMS": sms})
        assert result["engine"] == engine
        assert same_bytes("model.safetensors", "want.safetensors"), (engine, sms)


@pytest.mark.gpu
def test_a_thousand_resident_runs_agree():
    assert_same_bits(state("resident", "steps=940 repeats=1000", "gpu"), state("simd", "steps=940"))


@pytest.mark.gpu
@pytest.mark.parametrize("settings", ["optimizer=adamw lr=0.001", "widths=784-100-10 batch=50 clusters=0"])
def test_a_long_resident_run_has_the_same_bits(settings):
    """With AdamW, that is 190 million roots and quotients by the relay's own means."""
    settings += " steps=940"
    assert_same_bits(state("resident", f"{settings} repeats=20", "gpu"), state("simd", settings))


@pytest.mark.gpu
@pytest.mark.parametrize("models", [1, 3])
def test_float16_runs_agree(models):
    """The driver fails if a repeat differs."""
    state("resident", f"steps=940 repeats=100 precision=f16 models={models}", "gpu")


@pytest.mark.gpu
@pytest.mark.parametrize("flags", ["--shuffle once", "--shuffle epoch --schedule cosine"])
def test_a_float16_sweep_has_the_bits_of_its_models_alone(flags):
    """Nine models do not fill their last launch, so they take turns."""
    flags += " --recipe capstone --epochs 8 --precision f16 --validation 0.1"
    mlp_train("sweep", *flags.split(), "--device", "gpu", "--seed", "1..9", "--out", "runs")
    for seed in 1, 5, 9:
        train(f"{flags} --seed {seed}", data=ROOT / "data", device="gpu")
        assert same_bytes("model.safetensors", f"runs/models/{seed}.safetensors")


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_resident_runs_agree_beside_another_process(precision):
    flags = "train --device gpu --engine graph --lr 0.001 --epochs 100000 --out other --checkpoint started"
    with start(flags) as other:
        try:
            wait_for(Path("started").exists, other)
            got = state("resident", f"steps=470 repeats=1000 precision={precision}", "gpu")
            assert other.poll() is None
        finally:
            other.kill()
    alone = (
        state("simd", "steps=470")
        if precision == "f32"
        else state("resident", "steps=470 precision=f16", "gpu")
    )
    assert_same_bits(got, alone)


@pytest.mark.gpu
def test_float16_is_as_accurate_as_float32():
    def accuracy(precision, seed):
        flags = f"--recipe capstone --schedule cosine --precision {precision} --seed {seed}"
        return train(flags, data=ROOT / "data", device="gpu")["test_accuracy"]

    single, half = (
        np.mean([accuracy(precision, seed) for seed in range(1, 6)]) for precision in ("f32", "f16")
    )
    assert single > 0.8 and abs(half - single) <= 0.003
