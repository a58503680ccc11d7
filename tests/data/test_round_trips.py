"""Seeded random data, written by NumPy and Python's csv module, must be read back exactly."""

import csv
import gzip
import io
import os
import resource
import stat
from pathlib import Path

import numpy as np
import pytest
import support
from data_support import IDX_TYPES, csv_text, idx_bytes, loaded, write

NPY_TYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
EXACT = ["--scale", "none", "--task", "regress"]


def random_array(random, dtype):
    shape = random.integers(2, 7, random.integers(1, 5))
    if dtype.kind == "f":
        return (random.normal(size=shape) * 10.0 ** random.integers(-7, 4, shape)).astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return random.integers(low, high, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)


def assert_read_back(path, array):
    np.save("y.npy", np.arange(len(array)))
    got = loaded(path, "--labels", "y.npy", *EXACT)["train"]["x"]
    np.testing.assert_array_equal(got, array.reshape(len(array), -1).astype(float))


@pytest.mark.parametrize("kind", IDX_TYPES)
def test_idx(kind):
    for seed in range(8):
        array = random_array(np.random.default_rng(seed), np.dtype(kind))
        assert_read_back(write("x", gzip.compress(idx_bytes(array)) if seed % 2 else idx_bytes(array)), array)


@pytest.mark.parametrize("kind", NPY_TYPES + ["f16"] * (np.finfo(np.longdouble).nmant == 63))
def test_npy_and_npz(kind):
    for seed in range(12):
        array = random_array(np.random.default_rng(seed), np.dtype("<>"[seed % 2] + kind))
        array = np.asfortranarray(array) if seed % 4 >= 2 else array
        with open("x.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + seed % 3, 0))
        [np.savez, np.savez_compressed][seed // 6]("x.npz", array)
        assert_read_back("x.npy", array)
        assert_read_back("x.npz", array)


@pytest.mark.parametrize("dtype", ["U", ">U9", "S"])
def test_labels_that_are_strings(dtype):
    names = ["cat", "a dog", "cat", "emu" if dtype == "S" else "émeu 🐦"]
    np.savez("set.npz", x=np.eye(4), y=np.array(names, dtype))
    data = loaded("set.npz")
    assert [data["preprocessing"]["classes"][label] for label in data["train"]["labels"]] == names


@pytest.mark.parametrize("pattern", ["{!r}", "{:.18e}", "{:.3f}", "{:.25f}", "{:g}", "{:.0f}"])
def test_numbers_are_rounded_correctly(pattern):
    random = np.random.default_rng(3)
    values = random.normal(size=(4000, 10)) * 10.0 ** random.integers(-30, 30, (4000, 10))
    values[:2000] = random.normal(size=(2000, 10)) * 300
    cells = [[pattern.format(value) for value in row] for row in values.tolist()]
    cells[0][:4] = ["9007199254740993", "4503599627370496.5", "4503599627370497.5", "4.9e-324"]  # ties
    data = loaded(write("t.csv", csv_text(cells)), "--target", 10, *EXACT)["train"]
    want = [[float(cell) for cell in row] for row in cells]
    np.testing.assert_array_equal(np.column_stack([data["x"], data["targets"]]), want)


@pytest.mark.parametrize("seed", range(60))
def test_csv_dialects(seed):
    random = np.random.default_rng(seed)
    pieces = ["a", "é", "Z", ",", ";", "\t", '"', '""', "\n", "\r\n", " ", "'", "|", "\\", "1"]
    names = sorted({"k" + "".join(random.choice(pieces, 4)) + "k" for _ in range(4)}, key=str.encode)
    shape = random.integers(12, 40), random.integers(1, 6)
    values = np.where(random.random(shape) < 0.5, random.integers(0, 300, shape), random.normal(size=shape))
    labels = np.arange(len(values)) % len(names)
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=random.choice(list(",;\t|")),
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]).item(),
    )
    if random.random() < 0.5:
        writer.writerow([*(f"c{i}" for i in range(shape[1])), "kind"])
    writer.writerows([*row, names[label]] for row, label in zip(values.tolist(), labels, strict=True))
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    data = loaded(write("t.csv", content), "--scale", "none")
    np.testing.assert_array_equal(data["train"]["x"], values)
    assert data["preprocessing"]["classes"] == names and data["train"]["labels"] == list(labels)


def test_threads_change_neither_the_values_nor_the_first_fault():
    values = np.random.default_rng(4).integers(0, 270, (9000, 100))
    lines = csv_text(values.tolist()).splitlines(keepends=True)
    write("t.csv", "".join(lines))
    for threads in (1, 5):
        got = loaded("t.csv", "--threads", threads, "--target", 1, *EXACT)["train"]["x"]
        np.testing.assert_array_equal(got, values[:, 1:])
    write(
        "t.csv", "".join(line if i not in (2200, 2300, 8000) else "9," + line for i, line in enumerate(lines))
    )
    assert (
        "line 2201," in support.run(support.driver("load"), "--data", "t.csv", "--threads", 5, code=2).stderr
    )


def save(path, content, **options):
    return support.run(support.driver("load"), "--write", path, input=content, **options)


def test_a_write_that_fails_leaves_the_earlier_file_and_no_litter():
    save("out", "earlier")
    full = save(
        "out", "x" * 9999, code=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    )
    assert "out: cannot write" in full.stderr
    assert os.listdir() == ["out"] and Path("out").read_text() == "earlier"
    assert "does not exist" in save("nowhere/out", "", code=2).stderr


def test_a_write_keeps_links_permissions_and_streams():
    Path(write("real", "earlier")).chmod(0o600)
    os.symlink("real", "link")
    save("link", "later")
    assert Path("real").read_text() == "later" and stat.S_IMODE(os.stat("real").st_mode) == 0o600
    assert save("/dev/stdout", "piped").stdout == "piped"
    script = '{ echo first; echo second | "$0" --write /dev/stdout; echo third; } > log'
    support.run("sh", "-c", script, support.driver("load"))
    assert Path("log").read_text() == "first\nsecond\nthird\n"
