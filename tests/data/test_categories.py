"""Which values of a table are categories and classes, and what the run says of the doubtful ones."""

import pytest
from data_support import assert_refused, csv_text, loaded, predict, train, write


def table(name, values, rows=60, path="t.csv"):
    """A column of these values in turn, between a column of numbers and a target."""
    cells = [[i / 7, values[i % len(values)], "uv"[i % 2]] for i in range(rows)]
    return write(path, csv_text([["a", name, "y"], *cells]))


def targets(values, rows=60):
    return write("t.csv", csv_text([["a", "y"], *([i / 7, values[i % len(values)]] for i in range(rows))]))


def test_postcodes_are_categories_if_name_and_zeros_say_so():
    assert "codes, one-hot" in loaded(table("zip", ["02134", "10001", "94110"]))["notes"]
    assert 'warning: "zip": read as numbers' in loaded(table("zip", [12134, 10001, 94110]))["notes"]
    assert loaded(table("month", ["01", "02", "10"]))["train"]["features"] == 2


def test_postcodes_become_categories_when_asked():
    table("zip", ["02134", "10001", "NA", "", "94110"])
    write("new.csv", "zip,a\n2134,0\n94110,0\nNA,0\n,0\n60614,0\n")
    data = loaded("t.csv", "--categorical", "zip", "--predict", "new.csv")
    assert data["preprocessing"]["columns"][1]["categories"] == ["02134", "10001", "NA", "", "94110"]
    assert data["predict"]["x"][:, 1:].tolist() == [
        [1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0],
    ]  # fmt: skip
    assert "unseen" in data["notes"] and "60614" in data["notes"]


@pytest.mark.parametrize(("values", "features"), [(30, 30), (50, 10), (60, 0)])
def test_categorical_keeps_codes_that_rarely_repeat(values, features):
    data = loaded(table("shop_id", range(1000, 1000 + values)), "--categorical", 2)
    assert data["train"]["features"] == 1 + features
    assert ("no value occurs twice" in data["notes"]) == (features == 0)


def test_a_checkpoint_holds_to_its_categories():
    table("zip", [10001, 94110])
    train("t.csv", "--categorical", "zip", "--checkpoint", "run.ckpt")
    train("t.csv", "--categorical", "zip", "--resume", "run.ckpt", "--epochs", 2)
    assert "--categorical" in train("t.csv", "--categorical", "a", "--resume", "run.ckpt", code=2).stderr


@pytest.mark.parametrize(
    ("values", "flags", "classes", "says"),
    [
        (["EU", "NA", "APAC"], [], ["APAC", "EU", "NA"], '"NA", in 20 rows, is taken as a class'),
        (["EU", "NA"], [], ["EU", "NA"], "is taken as a class"),
        (["EU", "US"] * 29 + ["EU", "NA"], [], ["EU", "US"], '"NA", in 1 row, is taken as missing'),
        (["YES", "NO", "NA"], [], ["NO", "YES"], "name the target in --categorical"),
        (["male", "female", "NA"], [], ["female", "male"], "is taken as missing"),
        (["mild", "None", "severe"], [], ["None", "mild", "severe"], "3 classes"),
        ([1, 2, "None"], [], ["1", "2"], '"None", in 20 rows, is taken as missing'),
        ([1, 2, "None"], ["--categorical", "y"], ["None", "1", "2"], "is taken as a class"),
        (["gravel", "NA", "", "?"], ["--categorical", "y"], ["?", "NA", "gravel"], "left out 15 rows"),
        ([0.5, 1.5, 2.5], ["--categorical", "y"], ["0.5", "1.5", "2.5"], "3 classes"),
        (["cat", "Cat", "dog"], [], ["Cat", "cat", "dog"], '"Cat" and "cat" are kept apart'),
        (["cat", "dog"] * 29 + ["cat", "dgo"], [], ["cat", "dgo", "dog"], 'typing mistakes: "dgo"'),
    ],
)
def test_doubtful_classes(values, flags, classes, says):
    data = loaded(targets(values), "--test", "t.csv", *flags)
    assert data["preprocessing"]["classes"] == classes and says in data["notes"]
    wanted = [classes.index(str(value)) for value in (values * 60)[:60] if str(value) in classes]
    assert data["train"]["labels"] == data["test"]["labels"] == wanted


def test_a_class_named_na_is_predicted():
    write("t.csv", csv_text([["a", "region"], *[[0, "EU"], [1, "NA"]] * 20]))
    train("t.csv", "--epochs", 100, "--lr", 0.1)
    assert predict("t.csv").stdout.split()[1:] == ["EU", "NA"] * 20


def test_categorical_may_name_the_target_in_a_file_of_labels():
    write("x.csv", csv_text([["a", "shop"], *([i / 7, i % 2] for i in range(30))]))
    write("y.csv", "alley\n" + "gravel\nNA\n" * 15)
    data = loaded("x.csv", "--labels", "y.csv", "--categorical", "shop,alley")
    assert data["preprocessing"]["classes"] == ["NA", "gravel"] and data["train"]["features"] == 3


def test_what_categorical_cannot_do_is_refused():
    assert_refused(targets(["gravel", "NA"]), "only the value", "--categorical")
    assert_refused(targets([1, 2]), "--loss mse", flags=["--categorical", "y", "--loss", "mse"])
    assert_refused("t.csv", "--categorical: there is no column", flags=["--categorical", "zip"])


def test_doubtful_features_are_pointed_out():
    assert 'warning: "who": left out' in loaded(table("who", [f"Ann {i}th" for i in range(60)]))["notes"]
    assert '"Oslo" and "oslo" are kept apart' in loaded(table("city", ["Oslo", "oslo", "Bern"]))["notes"]


def test_a_minus_may_come_last():
    data = loaded(table("balance", ["12.50-", "3.25", '"1,200.00-"'], rows=3), "--scale", "none")
    assert data["train"]["x"][:, 1].tolist() == [-12.5, 3.25, -1200]
