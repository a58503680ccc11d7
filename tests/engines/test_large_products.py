"""The graph engine's kernels for large products. Few SMs (`sms`) make a small product count as large."""

from pathlib import Path

import pytest
from engine_support import assert_follows_float32, assert_same_bits, engine_command, state
from support import run

pytestmark = pytest.mark.slow  # the tuned kernels take minutes to compile for the emulator


@pytest.mark.parametrize(
    "settings",
    [
        "rows=200 batch=120 widths=330-252-244-3 sms=1",  # wide tiles, whole and cut
        "rows=1400 batch=1290 widths=120-124 sms=1",  # a wide gradient
        "rows=150 batch=125 widths=127-63-126-70 sms=1 activation=gelu dropout=0.2 optimizer=adamw",  # medium
        "rows=50 batch=20 widths=1900-9-1030",  # sixteen warps to a sum, forward and back
        # Split-K. A short batch has fewer segments to its sum.
        "rows=1900 batch=1000 widths=10-70-3",
        "rows=1300 batch=1000 widths=130-9-3 optimizer=adamw models=2",
        "rows=2001 batch=2000 widths=5-6-7-8-9-3 clip=0.1 bias=0",  # more gradients than one launch takes
    ],
)
def test_float32_has_the_bits_of_simd(settings, device):
    """The emulator takes the choices of code for sm_75, which has no sliced tiles. A GPU takes its own."""
    settings += " steps=3 lr=0.01"
    assert_same_bits(state("graph", f"{settings} code=75", device), state("simd", settings))


# A short last batch leaves most slices without a segment. Odd widths put weights out of alignment.
SLICED = [
    ("forward:16x32 delta:16x32", "rows=50 batch=20 widths=1900-9-1030"),  # a slice for each of 15 segments
    ("forward:32x32 forward:rounds delta:32x32", "rows=24 batch=20 widths=530-33-530-3 sms=2"),
    ("forward:32x32 delta:32x32", "rows=36 batch=30 widths=32-128-96-12 sms=1"),
    ("delta:rounds gradient:16x32 gradient:rounds", "rows=720 batch=600 widths=33-10-33-3 sms=1"),
    ("forward:48x32 gradient:16x32-alone", "rows=108 batch=90 widths=47-90-10 sms=1"),
    ("gradient:32x32", "rows=168 batch=140 widths=140-10-63-3 sms=3"),
    ("forward:48x32 gradient:32x64", "rows=150 batch=125 widths=127-63-70 sms=3"),
    ("gradient:48x64", "rows=360 batch=300 widths=140-33-10 sms=4"),
    ("gradient:16x32-alone split-K", "rows=1320 batch=1100 widths=140-10-3 sms=4"),
    ("gradient:32x32-alone", "rows=300 batch=250 widths=64-128-10 sms=1"),  # and the thin one apart
]


@pytest.mark.parametrize(("tiles", "settings"), SLICED)
def test_the_sliced_tiles_are_what_the_next_test_takes_them_for(tiles, settings):
    """If new costs move one, find other settings that give it."""
    run(*engine_command("graph", f"{settings} layout=1", "cpu"))
    assert set(tiles.split()) <= set(Path("state.bin").read_text().split())


@pytest.mark.parametrize(
    "recipe", ["held=3", "activation=gelu dropout=0.2 optimizer=adamw", "models=2 clip=0.1"]
)
@pytest.mark.parametrize("settings", [settings for _, settings in SLICED])
def test_sliced_tiles_have_the_bits_of_simd(settings, recipe, device):
    settings += f" steps=3 lr=0.01 {recipe}"
    assert_same_bits(state("graph", settings, device), state("simd", settings))


@pytest.mark.parametrize(
    "settings",
    [
        "rows=100 batch=70 widths=5-20-3 sms=1",  # four lanes to a row's loss, and 64 rows to a block
        "rows=40 batch=23 widths=5-1301-7 sms=2 loss=mse",  # four rows share the weights on the way back
        "rows=9 batch=5 widths=5-1030-13",  # more weights than 48 KB
        "rows=40 batch=23 widths=5-40-30 sms=4 smoothing=0.1",  # a warp to a row
        "rows=40 batch=23 widths=5-40-61 sms=4",  # more outputs than lanes, in two segments
        "rows=9 batch=5 widths=5-40-33",  # and a row to a block
        # The weights are read in aligned quads, and start one, two or three entries into the first.
        "rows=9 batch=5 widths=2-33-1 loss=mse sms=2",
        "rows=9 batch=5 widths=1-33-2 sms=2",
        "rows=9 batch=5 widths=2-35-3 bias=0 activation=sigmoid",
    ],
)
def test_the_head_has_the_bits_of_simd(settings, device):
    settings += " steps=3 lr=0.01"
    assert_same_bits(state("graph", settings, device), state("simd", settings))


@pytest.mark.parametrize("instructions", ["", "clusters=0"], ids=["wgmma", "mma"])
@pytest.mark.parametrize(
    ("widths", "settings"),
    [
        ("330-128-3", "rows=150 batch=130 sms=1"),  # the ring of stages comes round
        ("127-132-65-5", "rows=150 batch=128 sms=1"),  # the bias is a tile's last row
        ("70-61-131", "rows=90 batch=70 sms=1 activation=tanh dropout=0.2 optimizer=adamw lr=0.001 models=2"),
        ("90-64-100", "rows=150 batch=140 sms=1 clip=0.1 bias=0 loss=mse held=5"),
        ("20-40-3", "rows=2100 batch=2050 activation=sigmoid"),  # split-K, and then empty splits
    ],
)
def test_float16_moves_the_weights_as_float32_does(widths, settings, instructions, device):
    """A short batch comes after a whole one, whose rows must leave no trace."""
    assert_follows_float32("graph", f"widths={widths} steps=2 lr=0.1 {settings}", device, instructions)


def test_loading_weights_renews_their_halves(device):
    """The driver loads the first weights again for each repeat, and fails if one differs."""
    state("graph", "rows=140 batch=140 widths=90-64-100 sms=1 precision=f16 repeats=2", device)
