"""Training follows PyTorch, and models pass between the two in both directions."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.utils.class_weight import compute_class_weight
from support import mlp_train
from torch import nn
from training_support import blobs, metadata, predict, refusal, train, write_table

ACTIVATIONS = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "identity": nn.Identity,
}
REGRESSIONS = {"mse": nn.functional.mse_loss, "mae": nn.functional.l1_loss, "huber": nn.functional.huber_loss}
MASK = 2**64 - 1
UNEVEN = np.minimum(np.arange(150) % 9, 2)

torch.set_num_threads(1)


def sequential(widths, activation="relu", bias=True, dtype=torch.float64):
    torch.manual_seed(1)
    layers = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(inputs, outputs, bias=bias, dtype=dtype), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def mix(x):
    x = (x + 0x9E3779B97F4A7C15) & MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def fixed_order(rows, seed):
    order = list(range(rows))
    for i in range(rows - 1, 0, -1):
        j = mix(seed + 5 + i) % (i + 1)
        order[i], order[j] = order[j], order[i]
    return order


def torch_loss(settings, outputs, targets):
    if settings["loss"] in REGRESSIONS:
        return REGRESSIONS[settings["loss"]](outputs, targets)
    if settings["loss"] == "bce":
        return nn.functional.binary_cross_entropy_with_logits(outputs, targets)
    if "class-weight" in settings:
        weights = torch.tensor(compute_class_weight("balanced", classes=np.arange(3), y=UNEVEN))
        return nn.functional.cross_entropy(outputs, targets, weights, reduction="none").mean()
    if settings["loss"] == "brier":
        return ((outputs.softmax(1) - nn.functional.one_hot(targets, outputs.shape[1])) ** 2).sum(1).mean()
    return nn.functional.cross_entropy(outputs, targets, label_smoothing=settings["label-smoothing"])


def torch_train(model, features, targets, settings):
    """Returns each epoch's mean loss."""
    rates = {"lr": settings["lr"], "weight_decay": settings["weight-decay"]}
    if settings["optimizer"] == "sgd":
        optimizer = torch.optim.SGD(
            model.parameters(), momentum=settings["momentum"], nesterov="nesterov" in settings, **rates
        )
    else:
        betas = settings["momentum"], settings.get("beta-2", 0.999)
        optimizer = torch.optim.AdamW(
            model.parameters(), betas=betas, eps=settings.get("epsilon", 1e-8), **rates
        )
    rows = len(features)
    order = fixed_order(rows, settings["seed"]) if settings["shuffle"] == "once" else range(rows)
    batches = torch.tensor(order).split(rows if settings["batch"] == "full" else settings["batch"])
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=settings["epochs"] * len(batches))
    losses = []
    for _ in range(settings["epochs"]):
        losses.append(0)
        for batch in batches:
            optimizer.zero_grad()
            loss = torch_loss(settings, model(features[batch]), targets[batch])
            loss.backward()
            if settings["clip-norm"]:
                nn.utils.clip_grad_norm_(model.parameters(), settings["clip-norm"])
            optimizer.step()
            if settings["schedule"] == "cosine":
                cosine.step()
            losses[-1] += loss.item() * len(batch) / rows
    return losses


def as_flags(settings):
    return " ".join(f"--{name} {value}" for name, value in settings.items())


PLAIN = {
    "epochs": 4,
    "batch": 32,
    "optimizer": "sgd",
    "lr": 0.05,
    "momentum": 0.9,
    "weight-decay": 0,
    "clip-norm": 0,
    "schedule": "constant",
    "shuffle": "never",
    "loss": "cross-entropy",
    "label-smoothing": 0,
    "activation": "relu",
    "precision": "f64",
    "seed": 3,
}
ADAMW = {"optimizer": "adamw", "lr": 0.01}
CHANGES = [
    {},
    {"momentum": 0},
    {"schedule": "cosine", "weight-decay": 0.01},
    {"clip-norm": 0.3},
    {"shuffle": "once"},
    {"batch": "full"},
    ADAMW,
    ADAMW | {"schedule": "cosine", "weight-decay": 0.1, "momentum": 0.8, "clip-norm": 0.3},
    {"label-smoothing": 0.1},
    {"loss": "brier"},
    {"loss": "mse"},
    {"loss": "mae", "nesterov": "yes", "schedule": "cosine", "weight-decay": 0.01},
    ADAMW | {"loss": "huber", "activation": "identity", "beta-2": 0.9, "epsilon": 0.01},
    {"loss": "bce"},
    {"class-weight": "balanced"},
    {"activation": "tanh"},
    {"activation": "sigmoid"},
    {"activation": "gelu"},
    {"precision": "f32", "activation": "tanh", "schedule": "cosine"},
    ADAMW | {"precision": "f32", "activation": "gelu", "weight-decay": 0.1},
]


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: as_flags(change) or "plain")
def test_training_follows_pytorch(change, device):
    settings = PLAIN | change
    features, targets = blobs()
    flags = ""
    if "class-weight" in settings:
        write_table("data.csv", features, targets := UNEVEN)
    if settings["loss"] in (*REGRESSIONS, "bce"):
        targets = np.sin(features[:, :3]) if settings["loss"] in REGRESSIONS else (features[:, :3] > 0) * 1.0
        write_table("data.csv", features, targets, "abc")
        flags = "--target a,b,c"
    model = sequential([5, 9, 7, 3], settings["activation"])
    save_file(model.state_dict(), "start.safetensors")
    got = train(f"--init start.safetensors --scale none {as_flags(settings)} {flags}", device=device)

    want = torch_train(model, torch.tensor(features), torch.tensor(targets), settings)
    tolerance = 1e-12 if settings["precision"] == "f64" else 1e-5
    np.testing.assert_allclose([epoch["train_loss"] for epoch in got["epochs"]], want, rtol=0, atol=tolerance)
    saved = {name: tensor.double() for name, tensor in load_file("model.safetensors").items()}
    torch.testing.assert_close(saved, model.state_dict(), rtol=0, atol=tolerance)


def test_the_smallest_classic_example(device):
    random = np.random.default_rng(0)
    features, targets = random.random((1000, 15)), random.random((1000, 1))
    write_table("data.csv", features, targets)
    common = "train --data data.csv --scale none --hidden 20 --no-bias --precision f64"
    mlp_train(*f"{common} --epochs 0 --out start.safetensors --device cpu".split())
    flags = "--batch full --lr 0.0005 --momentum 0 --schedule constant --epochs 20"
    done = mlp_train(*f"{common} {flags} --out model.safetensors --device {device}".split())

    model = sequential([15, 20, 1], bias=False)
    model.load_state_dict(load_file("start.safetensors"))
    settings = PLAIN | {"loss": "mse", "batch": "full", "lr": 0.0005, "momentum": 0, "epochs": 20}
    want = torch_train(model, torch.tensor(features), torch.tensor(targets), settings)
    printed = [float(loss) for loss in re.findall(r"^epoch +\d+/20  loss (\S+)$", done.stderr, re.MULTILINE)]
    np.testing.assert_allclose(printed, want, rtol=0, atol=1e-12)


def test_a_fresh_shuffle_visits_every_row_once():
    blobs()
    frozen = "--lr 0 --precision f64 --batch 16 --epochs 3 --shuffle"
    shuffled, ordered = (train(f"{frozen} {order}")["epochs"] for order in ("epoch", "never"))
    assert [epoch["train_loss"] for epoch in shuffled] == pytest.approx([ordered[0]["train_loss"]] * 3, 1e-14)
    moving = "--lr 0.05 --epochs 2 --shuffle"
    assert (
        len({train(f"{moving} {order}")["epochs"][1]["train_loss"] for order in ("epoch", "once", "never")})
        == 3
    )


def test_dropout_has_pytorchs_distribution():
    features, targets = blobs()
    model = sequential([5, 16, 3])
    model[2].weight.data *= 8
    save_file(model.state_dict(), "start.safetensors")
    epochs = train(
        "--init start.safetensors --activation relu --scale none --lr 0 --dropout 0.3 --epochs 400"
    )["epochs"]
    got = np.array([epoch["train_loss"] for epoch in epochs])

    dropping = nn.Sequential(model[0], model[1], nn.Dropout(0.3), model[2])
    inputs, labels = torch.tensor(features), torch.tensor(targets)
    want = np.array([nn.functional.cross_entropy(dropping(inputs), labels).item() for _ in range(400)])
    assert got.mean() == pytest.approx(want.mean(), abs=5 * want.std() * np.sqrt(2 / 400))
    assert got.std() == pytest.approx(want.std(), rel=0.25)


@pytest.mark.parametrize("widths", [[16, 16, 16], [13, 17, 3], [6, 4], [5, 4, 4, 4, 4, 4, 4, 3]])
def test_pytorch_loads_the_model_strictly(widths, device):
    features, _ = blobs(features=widths[0], classes=widths[-1])
    hidden = "-".join(map(str, widths[1:-1])) or "none"
    train(f"--hidden {hidden} --epochs 5 --dropout 0.1", device=device)

    model = sequential(widths, dtype=torch.float32)
    model.load_state_dict(load_file("model.safetensors"), strict=True)
    preprocessing = json.loads(metadata("model.safetensors")["preprocessing"])
    scaled = (features - preprocessing["inputs"]["offsets"]) / preprocessing["inputs"]["divisors"]
    want = model(torch.tensor(scaled, dtype=torch.float32)).softmax(1).detach().numpy()
    header, rows = predict("--probabilities", device=device)
    assert header == ["prediction", *preprocessing["classes"]]
    np.testing.assert_allclose(rows[:, 1:].astype(float), want, rtol=0, atol=1e-6)
    assert list(rows[:, 0]) == [preprocessing["classes"][best] for best in want.argmax(1)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("names", [("0", "3", "12"), ("fc1", "fc2", "fc3"), ("net.2", "net.10", "net.11")])
def test_init_takes_any_ascending_names(names, dtype):
    blobs(features=3)
    state = sequential([3, 3, 3, 3], dtype=dtype).state_dict()
    state["0.weight"][0, 0] = 1e-6  # subnormal in half precision
    save_file({names[int(key[0]) // 2] + key[1:]: value for key, value in state.items()}, "start.safetensors")
    train("--init start.safetensors --activation relu --scale none --epochs 0")
    want = {key: value.float() for key, value in state.items()}
    torch.testing.assert_close(load_file("model.safetensors"), want, rtol=0, atol=0)


def test_predict_takes_bare_weights():
    features, _ = blobs()
    np.save("rows.npy", features)
    model = sequential([5, 8, 3])
    save_file(model.state_dict(), "model.safetensors")
    want = model(torch.tensor(features)).softmax(1).detach().numpy()
    np.testing.assert_allclose(
        predict("--probabilities", data="rows.npy")[1][:, 1:].astype(float), want, atol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "flags", "cause"),
    [
        (sequential([4, 8, 3]), "", "4-8-3 network, but the data has 5 features"),
        (sequential([5, 8, 2]), "", "needs 3 outputs"),
        (sequential([5, 8, 3]), "--hidden 9", "--hidden contradicts"),
        (sequential([5, 8, 3]), "--no-bias", "--no-bias contradicts"),
        (nn.Sequential(nn.Linear(5, 8), nn.Linear(7, 3)), "", "1.weight is [3,7]"),
        (nn.Sequential(nn.Linear(5, 8), nn.Linear(8, 3, bias=False)), "", "has no tensor 1.bias"),
        (nn.Sequential(nn.Linear(5, 3), nn.LayerNorm(3)), "", "is a normalisation layer"),
        (nn.ModuleDict({"last": nn.Linear(5, 3), "start": nn.Linear(5, 5)}), "", "order of its layers"),
    ],
)
def test_init_refuses_what_does_not_fit(model, flags, cause):
    blobs()
    save_file(model.state_dict(), "start.safetensors")
    message = refusal(f"train --data data.csv --out model.safetensors --init start.safetensors {flags}")
    assert "start.safetensors: " in message and cause in message
    assert not Path("model.safetensors").exists()


def test_a_pickle_is_told_apart():
    torch.save(sequential([5, 3]).state_dict(), "model.pt")
    assert "safetensors.torch.save_file" in refusal("eval --model model.pt")


def test_pytorch_loads_an_ensemble_as_one_network():
    blobs()
    train("--recipe best --hidden 6-5 --epochs 2")
    model = sequential(json.loads(metadata("model.safetensors")["network"])["widths"], dtype=torch.float32)
    model.load_state_dict(load_file("model.safetensors"))
    assert [layer.out_features for layer in model[::2]] == [8 * 6, 8 * 5, 3]
