"""Sparse rows, and categories that stay indices, give the bits of dense rows, whole or a window at a time."""

import pytest
from engine_support import assert_same_bits, state

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator

SMALL = "rows=50 batch=20 steps=5 categories=5 reshuffle=1"
RECIPES = [
    f"{SMALL} widths=13-17-3",
    f"{SMALL} widths=11-17-3 weighted=1 models=3",  # only the first feature is a cell
    f"{SMALL} widths=21-17-9-4 loss=mse lr=0.01 models=2 held=9",
    "rows=50 batch=20 steps=5 sparse=20 reshuffle=1 widths=150-17-3 models=2 held=9",
]
# On the CPU these have sparse bands: before, between and after dense ones, with several segments to a batch.
BANDS = [
    "rows=300 batch=130 steps=4 sparse=20 widths=1000-150-3",
    "rows=300 batch=130 steps=4 sparse=9 widths=333-40-9-2 precision=f64 clip=0.1",
    "rows=90 batch=70 steps=4 sparse=1000 widths=40-5 bias=0",
    "rows=90 batch=70 steps=4 categories=100 widths=300-33-3 optimizer=adamw lr=0.01",
    "predict=1 rows=100 sparse=20 widths=1000-70-3",
]
# A window on the CPU holds 16 MB, which is two of these batches.
WIDE = "rows=700 batch=300 steps=5 categories=2400 widths=5000-2 reshuffle=1 lr=0.01"


def dense(engine, settings, device="cpu"):
    return state(engine, f"{settings} dense=1", device)


@pytest.mark.parametrize("settings", [*RECIPES, *BANDS, WIDE, f"{RECIPES[2]} precision=f64"])
def test_simd_reads_the_same_rows(settings):
    assert_same_bits(state("simd", settings), dense("simd", settings))


@pytest.mark.parametrize("expansion", ["whole", "window"])
@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        *((engine, settings) for engine in ("fused", "graph", "resident") for settings in RECIPES),
        ("resident", f"{RECIPES[0]} sms=12"),
        ("unfused", f"{RECIPES[0]} precision=f64"),
        ("fused", f"{RECIPES[2]} precision=f64"),
        ("graph", WIDE),
        ("graph", "rows=9 batch=2 steps=135 widths=7-4-2 categories=3"),  # replays of one CUDA graph
        ("resident", "rows=9 batch=2 steps=1030 widths=7-4-2 categories=3 sms=1 lr=0.01"),  # two launches
    ],
)
def test_a_device_reads_the_same_rows(engine, settings, expansion, device):
    assert_same_bits(state(engine, f"{settings} expansion={expansion}", device), dense("simd", settings))


@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        ("graph", RECIPES[0]),
        ("resident", RECIPES[2]),
        ("resident", "rows=50 batch=20 steps=5 categories=100 widths=330-150-5 loss=mse lr=0.01"),  # sm90_f16
    ],
)
def test_float16_reads_the_same_rows(engine, settings, device):
    settings += " precision=f16"
    assert_same_bits(state(engine, f"{settings} expansion=window", device), dense(engine, settings, device))


@pytest.mark.parametrize("expansion", ["whole", "window"])
@pytest.mark.parametrize("storage", ["categories=2400", "sparse=500"])
def test_predictions_read_the_same_rows(storage, expansion, device):
    settings = f"predict=1 rows=1800 {storage} widths=5000-2"  # two batches
    assert_same_bits(state("graph", f"{settings} expansion={expansion}", device), dense("simd", settings))
