"""IDX, gzip, .npy and .npz files, as people download, unpack and damage them."""

import gzip
import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import support
from data_support import assert_refused, csv_text, idx_bytes, loaded, model_of, predict, train, write

RANDOM = np.random.default_rng(1)
X, X_TEST = (RANDOM.integers(0, 256, (rows, 14, 14), dtype="u1") for rows in (60, 20))
Y, Y_TEST = (np.arange(rows, dtype="u1") % 10 for rows in (60, 20))
IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
FILES = {
    IMAGES: idx_bytes(X),
    LABELS: idx_bytes(Y),
    "t10k-images-idx3-ubyte": idx_bytes(X_TEST),
    "t10k-labels-idx1-ubyte": idx_bytes(Y_TEST),
}


def folder(name="{}.gz", pack=gzip.compress, where="set"):
    for file, content in FILES.items():
        write(f"{where}/" + name.format(file, file.replace("-idx", ".idx")), pack(content))
    return where


def usual_model(*flags):
    return model_of(folder(where="usual"), *flags)


SPELLINGS = {
    "gunzipped": ("{0}", bytes),
    "renamed": ("{1}", bytes),
    "in a folder of the same name": ("{0}/{0}", bytes),
    "renamed in a folder": ("{0}/{1}", bytes),
    "in raw": ("raw/{0}.gz", gzip.compress),
    "as torchvision keeps it": ("FashionMNIST/raw/{0}", bytes),
    "plain but named gz": ("{0}.gz", bytes),
    "gzip but not named gz": ("{0}", gzip.compress),
    "gzipped twice": ("{0}.gz", lambda data: gzip.compress(gzip.compress(data))),
    "several members": ("{0}.gz", lambda data: b"".join(map(gzip.compress, [data[:5], b"", data[5:]]))),
    "padded with zeros": ("{0}.gz", lambda data: gzip.compress(data) + bytes(512)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_of_unpacking_gives_the_same_model(spelling):
    assert model_of(folder(*SPELLINGS[spelling])) == usual_model()
    assert loaded("set")["test"]["labels"] == list(Y_TEST)


def test_copies_and_clutter_in_the_folder_do_no_harm():
    folder()
    folder("{0}", bytes)
    write(f"set/._{IMAGES}", "macOS")
    write("set/train-mapping.txt", "0 48")
    assert model_of("set") == usual_model()


def test_a_single_file_finds_its_labels_and_a_zip_serves_as_a_folder():
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in FILES.items():
            archive.writestr(f"set/{name}.gz", gzip.compress(content))
    assert model_of(f"{folder()}/{IMAGES}.gz") == model_of("set.zip") == usual_model()


def test_two_data_sets_in_one_folder_are_not_chosen_between():
    folder("emnist-digits-{0}", bytes)
    assert_refused(folder("emnist-letters-{0}", bytes), "more than one data set", "digits", "letters")


def with_bad_crc(data):
    packed = gzip.compress(data)
    return packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]


DAMAGE = {
    "web page": (b"\n<!DOCTYPE html><html><body>404</body></html>", ["web page"]),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", ["git lfs pull"]),
    "empty": (b"", ["is empty"]),
    "truncated gzip": (gzip.compress(FILES[IMAGES])[:5000], ["truncated", "5000 bytes"]),
    "truncated": (FILES[IMAGES][:5016], ["truncated", 60 * 196, 5000]),
    "truncated header": (FILES[IMAGES][:9], ["truncated"]),
    "bad crc": (with_bad_crc(FILES[IMAGES]), ["CRC"]),
    "too long": (FILES[IMAGES] + b"more", ["goes on after", "60 x 14 x 14"]),
    "other count": (idx_bytes(X[:59]), ["60 labels", "59 rows"]),
    "four billion rows": (struct.pack(">4I", 0x803, 4_000_000_000, 28, 28), ["4000000000", "limit"]),
    "xz": (b"\xfd7zXZ\0\0\4", ["xz"]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_as_what_it_is(damage):
    content, words = DAMAGE[damage]
    write(f"{folder()}/{IMAGES}.gz", content)
    assert_refused("set", IMAGES, *words)


def test_swapped_and_missing_files_are_refused():
    folder()
    assert_refused(f"set/{LABELS}.gz", "swapped", flags=["--labels", f"set/{IMAGES}.gz"])
    os.remove(f"set/{LABELS}.gz")
    assert_refused("set", IMAGES, "no labels", "--labels")
    assert_refused("nowhere", "nowhere", "No such file")


def peak_megabytes(*command):
    """A fresh interpreter starts the command, since a child's peak begins at its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(support.run(sys.executable, "-c", script, *command).stdout.split()[-1])
    return peak >> (20 if sys.platform == "darwin" else 10)


@pytest.mark.parametrize(
    "head, filler, words",
    [
        (b"", b"\0", "binary data"),
        (FILES[IMAGES], b"\0", "goes on after"),
        (struct.pack(">4I", 0x803, 1 << 20, 32, 32), b"\0", "bomb"),
        (struct.pack(">4I", 0x803, 1 << 20, 32, 32), None, "truncated"),
        (b"a,b\n", b"1,2\n", "bomb"),
    ],
    ids=["zeros", "after real data", "honest header", "lying header", "table"],
)
def test_a_gigabyte_in_a_megabyte_is_refused_in_little_memory(head, filler, words):
    rest = gzip.compress(filler * ((1 << 23) // len(filler))) * 128 if filler else b""
    write(f"{folder()}/{IMAGES}.gz", gzip.compress(head) + rest)
    assert_refused("set", IMAGES, words)
    assert peak_megabytes(support.driver("load"), "--data", "set") < 100


def test_emnist_letters_keep_their_labels_and_the_transposition():
    letters = np.arange(260, dtype="u1") % 26 + 1
    images = np.zeros((260, 14, 14), "u1")
    images.reshape(260, -1)[np.arange(260), letters] = 255
    for split in ("train", "test"):
        write(f"emnist/emnist-letters-{split}-images-idx3-ubyte.gz", gzip.compress(idx_bytes(images)))
        write(f"emnist/emnist-letters-{split}-labels-idx1-ubyte.gz", gzip.compress(idx_bytes(letters)))
    write("emnist/emnist-letters-mapping.txt", "1 65 97\n")
    train("emnist", "--transpose", "--epochs", 100, "--lr", 0.5)
    assert predict("emnist").stdout.split() == ["prediction", *map(str, letters)]


@pytest.mark.parametrize("shape", [(5, 3, 7), (5, 3, 7, 2)])
def test_transposing_swaps_rows_and_columns(shape):
    images = RANDOM.integers(0, 256, shape, dtype="u1")
    np.savez("set.npz", x=images, y=np.arange(5) % 2)
    data = loaded("set.npz", "--transpose", 1, "--scale", "none", "--predict", "set.npz")
    for part in ("train", "predict"):
        np.testing.assert_array_equal(data[part]["x"], images.swapaxes(1, 2).reshape(5, -1))


def test_qmnist_labels_have_the_class_first():
    wide = np.column_stack([Y, RANDOM.integers(0, 400_000, (60, 7))]).astype("i4")
    write("q/qmnist-train-images-idx3-ubyte", FILES[IMAGES])
    write("q/qmnist-train-labels-idx2-int", idx_bytes(wide))
    assert model_of("q") == usual_model()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_kuzushiji_and_keras_archives(save):
    os.mkdir("k49")
    for name, array in {
        "train-imgs": X,
        "train-labels": Y,
        "test-imgs": X_TEST,
        "test-labels": Y_TEST,
    }.items():
        save(f"k49/k49-{name}.npz", array)
    write("k49/k49_classmap.csv", "index,char\n0,a\n")
    save("keras.npz", x_train=X, y_train=Y[:, None], x_test=X_TEST, y_test=Y_TEST[:, None])
    save("positional.npz", X, np.eye(10)[Y])
    assert model_of("k49") == model_of("keras.npz") == model_of("positional.npz") == usual_model()
    assert loaded("k49")["test"]["labels"] == loaded("keras.npz")["test"]["labels"] == list(Y_TEST)


def test_zip64_and_streamed_archives(monkeypatch):
    script = "import sys, numpy; d = numpy.load('plain.npz'); numpy.savez_compressed(sys.stdout.buffer, **d)"
    np.savez("plain.npz", x=X, y=Y)
    write("streamed.npz", subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed("wide.npz", x=X, y=Y)
    assert b"PK\6\6" in Path("wide.npz").read_bytes() and b"PK\7\10" in Path("streamed.npz").read_bytes()
    assert model_of("wide.npz") == model_of("streamed.npz") == usual_model()


def test_damaged_archives_are_refused():
    np.savez("good.npz", x=X, y=Y)
    good = Path("good.npz").read_bytes()
    assert_refused(write("cut.npz", good[:5000]), "cut.npz", "truncated", 5000)
    flipped = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    member = zipfile.ZipFile(io.BytesIO(good)).read("x.npy")
    assert_refused(write("crc.npz", flipped), "crc.npz:x.npy", "CRC", f"{zlib.crc32(member):08x}")


@pytest.mark.parametrize(
    "dtype, order", [("u1", "F"), (">i2", "C"), (">f8", "F"), ("<f2", "C"), ("<u8", "C")]
)
def test_npy_of_any_type_and_order_gives_the_same_model(dtype, order):
    np.save("x.npy", X.astype(dtype, order=order))
    np.save("y.npy", Y.astype(dtype))
    assert model_of("x.npy", "--labels", "y.npy") == usual_model()


@pytest.mark.parametrize(
    "array, words",
    [
        (np.array([[1, "a"]] * 60, dtype=object), ["object array"]),
        (np.zeros((60, 2), complex), ["c16"]),
        (np.zeros(60, [("a", "f4")]), ["structured"]),
        (np.full((60, 2), np.inf), ["row 1, column 1", "infinite"]),
        (np.zeros((0, 2)), ["no data"]),
    ],
)
def test_arrays_that_are_not_numbers_are_refused(array, words):
    np.save("x.npy", array)
    np.save("y.npy", Y)
    assert_refused("x.npy", "x.npy", *words, flags=["--labels", "y.npy"])


def test_arrays_saved_one_after_another_are_not_called_damaged():
    with open("both.npy", "wb") as file:
        np.save(file, np.zeros((60, 2)))
        np.save(file, Y)
    assert_refused("both.npy", "several arrays", "savez")


@pytest.mark.parametrize("header", [True, False])
def test_a_pixel_table_is_as_good_as_the_images(header):
    names = [["label", *(f"{y}x{x}" for y in range(1, 15) for x in range(1, 15))]]
    write("pixels.csv", csv_text(names * header + np.column_stack([Y, X.reshape(60, -1)]).tolist()))
    table, images = loaded("pixels.csv", "--predict", folder()), loaded("set", "--predict", "pixels.csv")
    assert table["train"]["bytes"] and table["train"]["fingerprint"] == images["train"]["fingerprint"]
    np.testing.assert_array_equal(table["predict"]["x"], images["test"]["x"])
    np.testing.assert_array_equal(images["predict"]["x"], X.reshape(60, -1) / np.float32(255))


@pytest.mark.parametrize("damage", ["missing", "web page", "truncated gzip", "bad crc"])
def test_the_cases_name_a_missing_or_damaged_file(damage):
    folder()
    content, words = DAMAGE.get(damage, (None, ["missing"]))
    os.remove(f"set/{IMAGES}.gz") if content is None else write(f"set/{IMAGES}.gz", content)
    message = support.mlp_train("--device", "cpu", "--data", "set", code=2).stderr
    assert all(word in message for word in [IMAGES, *words]), message


def test_the_cases_say_fashion_mnist_only_of_fashion_mnist(full_fashion_mnist):
    def dataset_line(data):
        lines = support.mlp_train("--device", "cpu", "--case", 3, "--data", data).stdout.splitlines()
        return next(line for line in lines if line.startswith("dataset:"))

    assert dataset_line(full_fashion_mnist).startswith("dataset: Fashion-MNIST, 6000 train and 10000")
    for name in FILES:
        content = bytearray(gzip.decompress((support.ROOT / f"data/{name}.gz").read_bytes()))
        content[-1] ^= name == IMAGES
        write(f"other/{name}", content)
    assert "Fashion" not in dataset_line("other")
