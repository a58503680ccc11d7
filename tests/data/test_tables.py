"""Tables, as people and spreadsheets save them."""

import csv
import datetime
import gzip
import io
import json
import resource
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import support
from data_support import assert_refused, csv_text, loaded, model_of, predict, train, write
from sklearn import datasets

RANDOM = np.random.default_rng(2)
HEADER = ["größe", "price", "city", "member", "kind"]
ROWS = [
    [round(RANDOM.normal(), 2), 990.5 + 37 * i, ["Köln", "São Paulo", "œuf"][i % 3], i % 4 == 0, "ab"[i % 2]]
    for i in range(40)
]
CLEAN = csv_text([HEADER, *ROWS])
LINES = CLEAN.splitlines(keepends=True)


def with_prices(spell, delimiter=","):
    return csv_text([HEADER, *([row[0], spell(row[1]), *row[2:]] for row in ROWS)], delimiter)


def with_cell(row, column, text):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = text
    return csv_text([HEADER, *rows])


SPELLINGS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN[:-1],
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": csv_text([f'"{c}"'.replace(".", ",") for c in row] for row in [HEADER, *ROWS]),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": csv_text([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "blank rows": "\n" + "".join(LINES[:5]) + "\n  \n,,,,\n" + "".join(LINES[5:]) + ",,,,\n\n",
    "title": "Sales, by city\n\n" + CLEAN,
    "title as wide as the table": "Sales, all cities, all members, in euros, 2024\n" + CLEAN,
    "padded title": "Sales 2024,,,,\nExported by,Ann,,,\nRows,40,,,\n,,,,\n" + CLEAN,
    "group names": "Measures,,Customer,,Result\n" + CLEAN,
    "comments": "# made by a script\n# " + "".join(LINES[:9]) + "# halfway\n" + "".join(LINES[9:]),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters under the header": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "joined files": "".join(LINES[:20] + LINES[:1] + LINES[20:]),
    "totals": CLEAN + "Total,68480,,,\n",
    "upper-case booleans": CLEAN.replace("True", "TRUE").replace("False", "false"),
    "exponents": with_prices("{:.6E}".format),
    "plus signs": with_prices("+{}".format),
    "dollars and thousands": with_prices('"${:,.2f}"'.format),
    "euros": with_prices(lambda p: f"{p:_.2f} €", ";").replace(".", ",").replace("_", "."),
    "spaced thousands": with_prices(lambda p: f"{p:_}".replace("_", "\u202f")),
    "naira": with_prices('"₦{:,.2f}"'.format),
    "currency codes": with_prices("CHF {}".format),
    "kilograms": with_prices("{} kg".format),
    "units with decimal commas": with_prices("{}km/h".format, ";").replace(".", ","),
    "yes and no": CLEAN.replace("True", "Yes").replace("False", "no"),
    "t and f": CLEAN.replace("True", "t").replace("False", "f"),
    "percent": with_prices("{}%".format),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_model(spelling):
    assert model_of(write("saved.csv", SPELLINGS[spelling])) == model_of(write("clean.csv", CLEAN))


@pytest.mark.parametrize("path", ["/dev/stdin", "-"])
def test_a_pipe_is_read(path):
    assert model_of(path, input=CLEAN) == model_of(write("clean.csv", CLEAN))


def test_features_are_standardised_by_the_training_rows_alone():
    write("test.csv", with_prices(lambda price: price * 3))
    data = loaded(write("t.csv", CLEAN), "--validation", 0.25, "--test", "test.csv")
    assert (data["train"]["rows"], data["validation"]["rows"]) == (30, 10)
    np.testing.assert_allclose(data["train"]["x"][:, :2].mean(0), 0, atol=1e-12)
    np.testing.assert_allclose(data["train"]["x"][:, :2].std(0), 1, atol=1e-12)
    scaling = data["preprocessing"]["inputs"]
    prices = np.concatenate([data[part]["x"][:, 1] for part in ("train", "validation", "test")])
    want = [row[1] * factor for factor in (1, 3) for row in ROWS]
    np.testing.assert_allclose(np.sort(prices * scaling["divisors"][1] + scaling["offsets"][1]), want)


IRIS = datasets.load_iris(as_frame=True)
FLOWERS = IRIS.data.assign(species=IRIS.target_names[IRIS.target])
WRITERS = {
    "no header": lambda: FLOWERS.to_csv(header=False, index=False),
    "pandas index": lambda: FLOWERS.to_csv(),
    "shuffled pandas index": lambda: FLOWERS.set_axis(RANDOM.permutation(150)).to_csv(),
    "numbers for names": lambda: FLOWERS.set_axis(range(5), axis=1).to_csv(index=False),
    "numbers and label": lambda: FLOWERS.set_axis([400, 450, 500, 550, "label"], axis=1).to_csv(index=False),
    "years for names": lambda: FLOWERS.set_axis([*range(2001, 2005), "kind"], axis=1).to_csv(index=False),
    "measures for names": lambda: FLOWERS.set_axis([10, 20, 50, 80, "kind"], axis=1).to_csv(index=False),
    "dates for names": lambda: FLOWERS.set_axis(
        [*pd.date_range("2024", periods=4).date, "kind"], axis=1
    ).to_csv(),
    "semicolons in text": lambda: FLOWERS.assign(species=FLOWERS.species + ";x").to_csv(
        header=False, index=False
    ),
    "R row names": lambda: FLOWERS.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "row numbers and no header": lambda: FLOWERS.to_csv(header=False),
    "aligned with spaces": lambda: FLOWERS.to_string(header=False, index=False),
    "decimal commas and no header": lambda: FLOWERS.to_csv(header=False, index=False, sep=";", decimal=","),
    "title and no header": lambda: "Iris plants\n" + FLOWERS.to_csv(header=False, index=False),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_header_is_found_and_no_row_is_lost(writer):
    data = loaded(write("iris.csv", WRITERS[writer]()), "--scale", "none")
    np.testing.assert_array_equal(data["train"]["x"], IRIS.data)
    assert data["train"]["labels"] == list(IRIS.target)


@pytest.mark.parametrize("header", [[], [["doors", "safety", "verdict"]]])
def test_a_table_of_nothing_but_text(header):
    rows = [[["2", "4", "5more"][i % 3], ["low", "high"][i // 3 % 2], "+-"[i % 2]] for i in range(30)]
    write("one.csv", "5more,low\n")
    data = loaded(write("cars.csv", csv_text(header + rows)), "--predict", "one.csv")
    assert data["train"]["rows"] == 30 and data["preprocessing"]["classes"] == ["+", "-"]
    assert data["predict"]["x"].tolist() == [[0, 0, 1, 1, 0]]


def test_a_messy_table_trains_and_says_what_it_did():
    count = np.arange(200)
    passengers = {
        "PassengerId": count + 1,
        "Survived": np.where(count == 7, None, count % 2),
        "Name": [f'Smith, Mr. "No. {i}"\nof London' for i in count],
        "Sex": np.array(["male", "female"])[count % 2],
        "Age": np.where(count % 5 == 0, np.array(["", "NA", "?"])[count % 3], count % 60),
        "Ticket": [f"PC {i}" if i % 4 == 0 else 1000 + i for i in count],
        "Ship": "Titanic",
        "Year": 1912,
        "Notes": "",
        "Port": np.array(["S", "C", ""])[count % 3],
    }
    pd.DataFrame(passengers).to_csv("t.csv", index=False)
    said = train("t.csv", "--target", "survived", "--json", "run.json").stderr.splitlines()
    for name, outcome in {
        "PassengerId": "left out, an id",
        "Name": "left out, names",
        "Ticket": "left out, numbers mixed with text",
        "Ship": "left out, constant",
        "Year": "left out, constant",
        "Notes": "left out, empty",
        "Sex": "one-hot",
        "Port": "missing",
        "Age": "the mean",
        "1 row": "no usable target",
    }.items():
        assert any(name in line and outcome in line for line in said), (name, said)
    run = json.loads(Path("run.json").read_text())
    assert (run["train_rows"], run["features"]) == (199, 2 + 2 + 3)
    assert len(predict("t.csv").stdout.split()) == 1 + 200


def test_a_missing_number_becomes_the_mean_and_is_marked():
    data = loaded(write("t.csv", "a,y\n1,u\nNA,v\n3,u\n,v\n8,u\n"))["train"]["x"]
    np.testing.assert_allclose(data[:, 0], np.array([-3, 0, -1, 0, 4]) / np.sqrt(26 / 5))
    assert data[:, 1].tolist() == [0, 1, 0, 1, 0]


def test_only_the_commonest_of_many_categories_get_a_feature():
    rows = [[f"street {i % 400}", i % 2] for i in range(1300)] + [["main street", 0]] * 50
    categories = loaded(write("t.csv", csv_text([["street", "y"], *rows])))["preprocessing"]["columns"][0]
    assert len(categories["categories"]) == 256 and categories["categories"][0] == "main street"


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", '"%B %d, %Y"', "%Y-%m-%dT01:30:00+01:30"],
)
def test_dates_are_read_as_days(pattern):
    days = np.arange(10_000, 20_000, 97)
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(int(day)) for day in days]
    write("t.csv", csv_text([["when", "y"], *([date.strftime(pattern), date.day % 2] for date in dates)]))
    write("one.csv", f"when,y\n{datetime.date(1970, 2, 1).strftime(pattern)},\n")
    data = loaded("t.csv", "--scale", "none", "--predict", "one.csv")
    assert data["train"]["x"][:, 0].tolist() == days.tolist() and data["predict"]["x"].tolist() == [[31]]


def test_one_column_of_decimal_commas_is_not_two_columns():
    write("t.csv", "x;y\n1,5;2,5\n2,5;3,25\n4;7\n")
    data = loaded("t.csv", "--scale", "none", "--predict", write("one.csv", "x\n3,5\n4,25\n"))
    assert data["predict"]["x"].tolist() == [[3.5], [4.25]]


def test_what_can_be_read_in_two_ways_is_said():
    data = loaded(write("t.csv", "a;y\n1,234;u\n5,678;v\n"), "--scale", "none")
    assert data["train"]["x"].tolist() == [[1.234], [5.678]] and "two ways" in data["notes"]


FAULTS = {
    "stray word": (with_cell(20, 1, "oops"), ["line 22, column 2", "price", "oops"]),
    "stray word in the first row": (with_cell(0, 0, "oops"), ["line 2, column 1", "oops"]),
    "stray word with no header": (with_cell(0, 0, "oops").split("\n", 1)[1], ["line 1, column 1", "oops"]),
    "stray word after two-line cell": ('a,b,y\n"x\ny",1,u\nz,2,v\nz,3,u\nz,no,v\n', ["line 6, column 2"]),
    "stray class": ("a,y\n" + "1.5,0\n2.5,1\n" * 9 + "3,one\n", ["line 20, column 2", "one"]),
    "stray words among flags": ("a,y\n" + "0,u\n1,v\n" * 30 + "tbc,u\n" * 3, ["line 62, column 1"]),
    "day or month": (
        "when,y\n" + "".join(f"01/{i:02}/2015,{i / 7}\n" for i in range(1, 13)),
        ["--day-first"],
    ),
    "thousands or not": ("a;y\n987;u\n1.234;v\n12.500;u\n", ["line 3", "--decimal"]),
    "mostly censored": (
        "dose,y\n" + "0.6,u\n0.7,v\n0.9,u\n" * 4 + "<0.60,v\n" * 30,
        ["line 14, column 1", "--numeric", "--categorical"],
    ),
    "mostly not detected": ("dose,y\n" + "0.6,u\n0.7,v\n0.9,u\n" + "ND,v\n" * 9, ["line 5", "--numeric"]),
    "two units": (with_prices(lambda p: f"{p} {'kg' if p < 2000 else 'lb'}"), ["line 30", '"kg"', '"lb"']),
    "thousands and units": (with_prices(lambda p: f"{p / 1000}k" if p > 1000 else p), ["line 2", '"k"']),
    "two currencies": (with_prices(lambda p: f"{'$' if p < 2000 else '€'}{p}"), ["line 30", '"$"', '"€"']),
    "percent and fractions": (
        with_prices(lambda p: f"{p}%" if p < 2000 else p / 100),
        ["line 30", "no unit"],
    ),
    "utf-16 with no mark": (CLEAN.encode("utf-16-be"), ["--encoding"]),
    "a byte that means nothing": (CLEAN.encode("cp1252") + b"1,2,\x81,True,a\n", ["line 42", "--encoding"]),
    "not what its mark says": (b"\xef\xbb\xbf" + CLEAN.encode("cp1252"), ["line 1", "--encoding"]),
    "infinity": (with_cell(3, 1, "inf"), ["line 5, column 2", "finite"]),
    "huge number": (with_cell(3, 1, "1e300"), ["line 5, column 2", "limit"]),
    "short row": (CLEAN + "1,2,Köln\n" + LINES[1], ["line 42, column 4", "3 cells", "5 columns"]),
    "short first row": ("1,2,3\n" + "1,2,3,4,5\n2,3,5,7,1\n" * 5, ["line 1, column 4"]),
    "long row": (with_cell(9, 1, "1,5"), ["line 11, column 6", "quotes"]),
    "unquoted decimal commas": (CLEAN.replace(".", ","), ["line 1", "5 columns", "quotes"]),
    "units": (LINES[0] + "m,EUR,,,\n" + "".join(LINES[1:]), ["line 2, column 1", "units"]),
    "open quote": (with_cell(4, 2, '"Köln'), ["line 6", "quote"]),
    "header only": (LINES[0], ["no rows"]),
    "blank": ("\n \n", ["empty"]),
    "one column": ("a\n1\n2\n", ["one column"]),
    "one class": ("a,y\n1,u\n2,u\n", ["only the value"]),
    "long cell": (with_cell(4, 2, "x" * (2**20 + 1)), ["line 6, column 3", "limit"]),
    "many columns": ("1," * 1_000_001 + "1\n", ["limit of 1000000 columns"]),
    "json": ('[{"a": 1}]', ["JSON"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_place(fault):
    content, words = FAULTS[fault]
    assert_refused(write("t.csv", content), "t.csv", *words)


def test_blank_lines_take_no_memory_of_their_own():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    assert (
        loaded(write("t.csv", CLEAN + "\n" * 4_000_000), "--threads", 1, preexec_fn=limit)["train"]["rows"]
        == 40
    )
    train(write("t.csv", CLEAN))
    assert (
        "limit of 1000000 empty rows" in predict(write("new.csv", CLEAN + ",\n" * 1_000_001), code=2).stderr
    )


def test_columns_go_by_name_or_else_by_number():
    write("t.csv", CLEAN)
    by_name = model_of("t.csv", "--target", "City", "--ignore", "member,kind")
    assert by_name == model_of("t.csv", "--target", 3, "--ignore", "4-5")
    assert "its columns are größe, price" in train("t.csv", "--target", "prize", code=2).stderr


def test_predict_matches_columns_by_name():
    train(write("t.csv", CLEAN))
    want = predict("t.csv", "--probabilities").stdout
    table = pd.read_csv("t.csv")
    for other in (
        table[HEADER[::-1]].to_csv(index=False),
        table.drop(columns="kind").assign(extra="x").rename(columns=str.capitalize).to_csv(),
        table.drop(columns="kind").to_csv(index=False, header=False),
    ):
        assert predict(write("other.csv", other), "--probabilities").stdout == want
    table.drop(columns="price").to_csv("lacking.csv", index=False)
    assert 'missing column "price"' in predict("lacking.csv", code=2).stderr
    unseen = predict(write("unseen.csv", with_cell(0, 2, "Oslo")), "--probabilities")
    assert "Oslo" in unseen.stderr and unseen.stdout.split()[2:] == want.split()[2:]


@pytest.mark.parametrize("training_value", [7, 7.5])
def test_a_row_is_scaled_alike_whatever_rows_are_beside_it(training_value):
    write("t.csv", f"a,b,y\n1,200,u\n{training_value},3,v\n90,41,u\n")
    alone = loaded("t.csv", "--predict", write("alone.csv", "a,b\n5,77\n"))["predict"]["x"]
    beside = loaded("t.csv", "--predict", write("beside.csv", "a,b\n5,77\n-0.25,1e6\n"))["predict"]["x"]
    assert alone[0].tolist() == beside[0].tolist()


def test_odd_class_names_stay_text():
    names = ["=1+1", 'a,"b"', "<b>", "007", "None"]
    pd.DataFrame({"a": np.arange(50) % 5, "y": names * 10}).to_csv("t.csv", index=False)
    train("t.csv", "--epochs", 400, "--lr", 0.05)
    answers = [row[0] for row in csv.reader(io.StringIO(predict("t.csv").stdout))][1:]
    assert [answer.removeprefix("'") for answer in answers] == names * 10
    outputs = ["--json", "eval.json", "--plot", "eval.svg"]
    support.mlp_train("eval", "--device", "cpu", "--model", "model.safetensors", "--data", "t.csv", *outputs)
    assert set(names) <= {element.text for element in ET.parse("eval.svg").iter()}
    written = json.dumps(json.loads(Path("eval.json").read_text()))
    assert all(json.dumps(name) in written for name in names)


def test_a_test_set_with_other_classes():
    write("t.csv", CLEAN)
    assert "no such class" in train("t.csv", "--test", write("one.csv", with_cell(3, 4, "c"))).stderr
    write("many.csv", CLEAN.replace(",b\n", ",c\n"))
    assert "line 3, column 5" in train("t.csv", "--test", "many.csv", code=2).stderr


def test_a_folder_of_tables_whose_test_rows_have_no_target():
    write("set/train.csv", CLEAN)
    write("set/test.csv", csv_text(row[:-1] for row in [HEADER, *ROWS[:7]]))
    write("set/sample_submission.csv", "id,kind\n1,a\n")
    assert "not used as a test set" in train("set").stderr
    assert len(predict("set").stdout.split()) == 1 + 7


@pytest.mark.parametrize(
    "task, values",
    [
        ("regress", datasets.load_diabetes().target.astype(int)),
        ("regress", RANDOM.normal(size=50)),
        ("regress", RANDOM.integers(18, 80, 1000)),
        ("regress", RANDOM.geometric(0.2, 4000)),
        ("regress", [210_000, 185_000, 340_000, 99_000, 120_000]),
        ("classify", datasets.load_digits().target),
        ("classify", RANDOM.integers(0, 62, 300)),
        ("classify", RANDOM.choice(49, 3000, p=np.linspace(1, 15, 49) / 392)),
        ("classify", RANDOM.integers(3, 9, 100)),
        ("classify", [-1.0, 1.0] * 5),
    ],
)
def test_the_task_follows_from_the_target(task, values):
    write("t.csv", csv_text([["a", "target"], *zip(RANDOM.normal(size=len(values)), values, strict=True)]))
    assert loaded("t.csv", "--summary", 1)["preprocessing"]["task"] == task


def test_several_targets_are_standardised_unless_scaling_is_off():
    values = RANDOM.normal(50, 9, (30, 3))
    write("t.csv", csv_text([["u", "a", "v"], *values.tolist()]))
    wanted = values[:, [0, 2]]
    assert loaded("t.csv", "--target", "u,v", "--scale", "none")["train"]["targets"] == list(wanted.flat)
    scaled = loaded("t.csv", "--target", "u,v")["train"]["targets"]
    np.testing.assert_allclose(scaled, ((wanted - wanted.mean(0)) / wanted.std(0)).flat, atol=1e-12)
