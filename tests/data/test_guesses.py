"""Files that are easy to misread, and the flags that overrule each guess."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data_support import assert_refused, csv_text, predict, train, write
from training_support import metadata

TREES = [
    [["clay", "sand"][i % 2], ["sun", "shade"][i // 2 % 2], ["ash", "elm", "oak"][i % 3]] for i in range(12)
]
NUMBERS = [[1.5 + i % 5, 7.25 - i % 7, i % 3] for i in range(24)]


def understood(path, *flags):
    """The rows, the names of the columns that make features, and the outputs."""
    train(path, *flags, "--json", "run.json")
    fitted = json.loads(metadata("model.safetensors")["preprocessing"])
    columns = [
        c for column in fitted["columns"] for c in ([{}] * column if isinstance(column, int) else [column])
    ]
    names = [column.get("name", "") for column in columns if column.get("role") not in ("target", "ignored")]
    rows = json.loads(Path("run.json").read_text())["train_rows"]
    return rows, names, fitted.get("classes", len(fitted["target_names"]))


def quoted(rows):
    return csv_text(([f'"{cell}"' for cell in row] for row in rows), " ")


NAMED_TREES = (12, ["soil", "light"], ["ash", "elm", "oak"])
NAMELESS = (24, ["", ""], ["0", "1", "2"])
FILES = {
    "nameless index": (
        ",soil,light,kind\n" + csv_text([i, *row] for i, row in enumerate(TREES)),
        NAMED_TREES,
    ),
    "joined index": (
        ",soil,light,kind\n" + csv_text([i % 4, *row] for i, row in enumerate(TREES)),
        NAMED_TREES,
    ),
    "R's text": (quoted([["soil", "light", "kind"], *TREES]), NAMED_TREES),
    "R's text with row names": (
        quoted([["soil", "light", "kind"], *([i + 1, *row] for i, row in enumerate(TREES))]),
        NAMED_TREES,
    ),
    "spaces and a tab": ("".join(f"{a} {b}\t{y}\n" for a, b, y in NUMBERS), NAMELESS),
    "comments between spaces": (
        "# taken on a dry day\n"
        + csv_text(NUMBERS[:9], " ")
        + "# after lunch\n"
        + csv_text(NUMBERS[9:], " "),
        NAMELESS,
    ),
    "savetxt": ("# a b y\n" + csv_text(NUMBERS, " "), (24, ["a", "b"], ["0", "1", "2"])),
    "a hash in a name": ("# of legs,b,y\n" + csv_text(NUMBERS), (24, ["# of legs", "b"], ["0", "1", "2"])),
    "words that end in id": (
        "covid,HUMID,userid,user_id,y\n"
        + csv_text([i * 37 % 101, i * 11 % 97, i, i * 3, i % 2] for i in range(30)),
        (30, ["covid", "HUMID"], ["0", "1"]),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_as_it_is_meant(name):
    text, meant = FILES[name]
    assert understood(write("t.txt", text)) == meant
    assert len(predict("t.txt").stdout.splitlines()) == 1 + meant[0]


def test_each_flag_overrules_its_guess():
    write("t.csv", csv_text([[10, 20, 0], *NUMBERS]))
    assert understood("t.csv", "--header", "yes")[:2] == (24, ["10", "20"])
    assert understood(write("t.csv", csv_text([["a", "b", "c"], *TREES])), "--header", "no")[0] == 13
    assert understood(write("t.csv", csv_text(NUMBERS, "\x01")), "--delimiter", "\x01") == NAMELESS
    write("t.csv", "id;d;y\n" + "".join(f"{i},500;0{i}/02/2024;{i % 2}\n" for i in range(1, 10)))
    assert understood("t.csv", "--decimal", ".", "--day-first", "no", "--numeric", "id,y") == (
        9,
        ["id", "d"],
        1,
    )
    fitted = json.loads(metadata("model.safetensors")["preprocessing"])
    assert fitted["lows"][0] == 1500 and fitted["highs"][1] - fitted["lows"][1] == 244


@pytest.mark.parametrize(("last", "flags"), [("3.9", ["--categorical", "like,version"]), ("3.x", [])])
def test_categories_stay_as_they_are_spelt(last, flags):
    versions = ["3.1", "3.10", "3.2", "3.20", last]
    write("t.csv", "like,version\n" + "".join(f"{version},{version}\n" for version in versions * 8))
    assert understood("t.csv", *flags, "--epochs", 200, "--lr", 0.1)[2] == versions
    assert predict("t.csv").stdout.split()[1:] == versions * 8


def test_numbers_mixed_with_text_are_named_as_that():
    rows = [[i % 7, f"<0.{1 + i // 12}" if i % 4 == 0 else i / 7, i % 2] for i in range(60)]
    assert_refused(write("t.csv", csv_text([["a", "conc", "y"], *rows])), "conc", '"<0.1"', "--numeric")
    assert understood("t.csv", "--numeric", "conc")[1] == ["a", "conc"]
    answers = predict(write("new.csv", "a,conc\n1,<0.1\n1,\n"), "--probabilities").stdout.split()
    assert answers[1] == answers[2]


@pytest.mark.parametrize(("last", "first_column"), [(60, "{}"), (11, "{}"), (60, "item {}")])
def test_two_stray_quotes_are_refused(last, first_column):
    notes = {10: '"big', last: 'pipe 5"'}
    rows = [[first_column.format(i % 9), notes.get(i, "ok"), "uv"[i % 2]] for i in range(100)]
    train(write("t.csv", csv_text([["a", "note", "y"], *rows[:10]])))
    write("t.csv", csv_text([["a", "note", "y"], *rows]))
    for run in (predict, train):
        assert f"t.csv: a quote on line 12 closes on line {last + 2}" in run("t.csv", code=2).stderr


@pytest.mark.parametrize("cell", ["Dear Sir, hello\nagain, goodbye", "Flat 2, Elm St\n12, Leeds, UK\n5, LS1"])
def test_a_cell_of_several_lines_with_delimiters_is_one_cell(cell):
    rows = [[i, f'"{cell}"' if i % 5 == 0 else "ok", i % 2] for i in range(30)]
    assert understood(write("t.csv", csv_text([["a", "note", "y"], *rows])))[0] == 30


@pytest.mark.parametrize("name", ["grade", 0])
@pytest.mark.parametrize("features", [["depth", "mass"], ["depth"]])
def test_features_and_labels_that_pandas_saved_with_their_index(name, features):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(16, len(features))), random.permutation(40)[:16], features)
    y = (x.depth > 0).astype(int).rename(name)
    x.to_csv("X_train.csv")
    y.to_csv("y_train.csv")
    assert understood("X_train.csv") == (16, features, ["0", "1"])
    y.sort_index().to_csv("y_train.csv")
    assert "in another order" in train("X_train.csv", code=2).stderr


def test_eight_targets_are_eight_outputs():
    random = np.random.default_rng(0)
    np.savez("t.npz", x=random.normal(size=(24, 3)), y=random.integers(2, size=(24, 8)))
    assert understood("t.npz")[2] == 8


@pytest.mark.parametrize(
    "names", [("trainX", "trainY"), ("Xtrain", "ytrain"), ("trainImages", "trainLabels")]
)
def test_names_without_a_separator(names):
    np.savez("t.npz", **dict(zip(names, [np.array(NUMBERS)[:, :2], np.arange(24) % 3], strict=True)))
    assert understood("t.npz") == NAMELESS


@pytest.mark.parametrize("extension", ["txt", "data"])
def test_text_files_are_found_as_csv_files_are(extension):
    files = {
        f"X_train.{extension}": (row[:2] for row in NUMBERS),
        f"y_train.{extension}": (r[2:] for r in NUMBERS),
    }
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name, rows in (files | {"README.txt": [["Two", "files"]]}).items():
            archive.write(write(f"set/{name}", csv_text(rows, " ")))
    for path in (f"set/X_train.{extension}", "set", "set.zip"):
        assert understood(path) == NAMELESS


def test_notes_beside_a_table_are_not_taken_for_data():
    write("set/train.csv", csv_text(NUMBERS))
    write("set/train_log.txt", "It went well\n")
    assert understood("set") == NAMELESS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0 1:1.5 2:1.5\n1 1:2.5 2=2.5\n" * 6, "is not an index and a number"),
        ("% Twelve trees\n" * 90 + "@RELATION trees\n", "ARFF"),
        (np.random.default_rng(0).integers(1, 256, 4000, np.uint8).tobytes(), "binary data"),
        (
            "a,name\n" + "".join(f"{i / 2},tree {i}\n" for i in range(51)),
            "nearly every value occurs only once",
        ),
    ],
    ids=["libsvm", "arff", "binary", "names"],
)
def test_a_refusal_names_the_real_cause(content, cause):
    assert_refused(write("t.dat", content), "t.dat", cause)


def test_labels_cannot_be_a_folder():
    write("labels/y.csv", "1\n")
    assert_refused(write("t.csv", csv_text(NUMBERS)), "labels: is a folder", flags=["--labels", "labels"])


def test_an_unreadable_folder():
    write("set/train.csv", csv_text(NUMBERS))
    os.chmod("set", 0)
    if os.access("set", os.R_OK):
        pytest.skip("root can read any folder")
    assert_refused("set", "set: cannot read: Permission denied")
