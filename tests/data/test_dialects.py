"""A model remembers how its table was read, so that a row's answer depends on that row alone."""

import csv
import datetime
import io
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import support
from data_support import csv_text, predict, train, write
from safetensors.numpy import load_file
from training_support import metadata


def answers(text, *flags):
    return predict(write("new.csv", text), *flags).stdout.splitlines()[1:]


def dated(pattern):
    days = (datetime.date(2024, 1, 1) + datetime.timedelta(5 * i) for i in range(60))
    return "d,y\n" + "".join(f"{day.strftime(pattern)},{i / 7}\n" for i, day in enumerate(days))


@pytest.mark.parametrize(("pattern", "odd"), [("%d/%m/%Y", "03/25/2024"), ("%m/%d/%Y", "25/03/2024")])
def test_the_order_of_dates_is_the_models(pattern, odd):
    train(write("t.csv", dated(pattern)))
    november = datetime.date(2024, 11, 2)
    assert answers(f"d\n{november.strftime(pattern)}\n") == answers("d\n2024-11-02\n")
    refusal = predict(write("new.csv", f"d\n02/11/2024\n{odd}\n"), code=2).stderr
    assert "line 3" in refusal and "--day-first" in refusal


def test_a_model_of_iso_dates_does_not_guess_an_order():
    train(write("t.csv", dated("%Y-%m-%d")))
    assert "--day-first" in predict(write("new.csv", "d\n02/11/2024\n25/11/2024\n"), code=2).stderr
    assert answers("d\n02/11/2024\n", "--day-first", "yes") == answers("d\n2024-11-02\n")
    assert answers("d\n25/11/2024\n") == answers("d\n2024-11-25\n")


def test_the_decimal_mark_is_the_models():
    train(write("t.csv", "x;z;y\n" + "".join(f"{i}.037;{i},5;{i},25\n" for i in range(1, 30))))
    want = answers("x;z\n8500;3\n")
    assert answers("x;z\n8.500;3\n") == answers("x;z\n8.500;3\n1;2,5\n")[:1] == want
    assert answers("x,z\n8.500,3\n") == answers("x;z\n8,5;3\n") != want
    assert "--decimal" in predict(write("new.csv", "x;z\n8.500;3\n1.5;2.25\n"), code=2).stderr
    assert answers("x;z\n8.500;3\n", "--decimal", ".") == answers("x;z\n8,5;3\n")


@pytest.mark.parametrize(
    "text",
    [
        'x\n1.0\n""\n40.0\n',
        "x\n1.0\n\n40.0\n\n",
        "note,x\na,1.0\n,\nb,40.0\n",
        "note,x\na,1.0\nb,\nTotal,40.0\n",
        "x,y\n1.0,3\n,\n40.0,\n",
    ],
)
def test_every_row_gets_an_answer(text):
    train(write("t.csv", "x,y\n" + "".join(f"{i},{i * 2.5}\n" for i in range(50))))
    assert answers(text) == answers("x\n1\nNA\n40\n")


def test_the_first_row_of_a_headerless_file_is_a_row():
    rows = [[["red", "blue"][i % 2], "sml"[i % 3], "uv"[i % 2]] for i in range(30)]
    train(write("t.csv", csv_text(rows)))
    assert len(answers("pink,xl\nred,s\n")) == 2
    assert len(answers("colour,size\nred,s\n", "--header", "yes")) == 1


def test_the_encoding_is_the_models():
    text = "город;x;класс\n" + "".join(
        f"{['Омск', 'Тула'][i % 2]};{i};{['да', 'нет'][i % 2]}\n" for i in range(40)
    )
    assert "--encoding" in train(write("t.csv", text.encode("cp1251"))).stderr
    train("t.csv", "--encoding", "windows-1251", "--epochs", 200, "--lr", 0.1)
    assert answers(text.encode("cp1251")) == answers(text) == ["да", "нет"] * 20
    assert answers(text.encode("utf-32"), "--encoding", "utf-32") == answers(text)
    assert "line 1 is not utf-8" in train("t.csv", "--encoding", "utf-8", code=2).stderr
    assert "iconv -l" in train("t.csv", "--encoding", "klingon", code=2).stderr


def test_values_unlike_those_of_training_get_a_warning():
    train(write("t.csv", "area,rooms,y\n" + "".join(f"{40 + i},{i % 5},{i * 2.5}\n" for i in range(50))))
    assert "warning" not in predict(write("new.csv", "area,rooms\n30,5\n99,0\n")).stderr
    notes = predict(write("new.csv", "area,rooms\n555,\n60,\n-700,\n")).stderr
    assert '"area" has 2 values far outside' in notes and '"rooms" has 3 missing values' in notes


@pytest.mark.parametrize(("trained", "given", "advice"), [(1, 255, "multiply"), (255, 1, "divide")])
def test_pixels_of_another_range_are_refused(trained, given, advice):
    images = np.random.default_rng(0).integers(256, size=(30, 14, 14))
    np.savez("t.npz", x=images / trained, y=np.arange(30) % 3)
    np.savez("new.npz", x=images / given, y=np.arange(30) % 3)
    train("t.npz")
    assert "warning" not in predict("t.npz").stderr
    assert f"{advice} them by 255, or give --as-is" in predict("new.npz", code=2).stderr
    overruled = predict("new.npz", "--as-is")
    assert "warning" in overruled.stderr and len(overruled.stdout.split()) == 1 + 30


def random_table(seed):
    """Rows in a random dialect. Many cells can be read in two ways, and others show which is meant."""
    draw = random.Random(seed)
    delimiter = draw.choice(",;\t|")
    comma = draw.random() < 0.5
    pattern = draw.choice(["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d.%m.%y"])

    def number(value, spelling):
        text = format(value, spelling)
        return text.translate(str.maketrans(".,", ",.")) if comma else text

    def date():
        return datetime.date(2024, draw.randint(1, 12), draw.choice([1, 5, 9, 28])).strftime(pattern)

    kinds = [
        lambda: number(draw.uniform(1, 9), draw.choice([".3f", ".1f"])),
        lambda: number(draw.randint(1000, 9999), ",d"),
        lambda: draw.choice(["1", "2", "3+", "é", "Total", "a b"]),
        date,
    ]
    columns = [kinds[0], *draw.choices(kinds, k=draw.randint(0, 3))]
    rows = [[make() for make in columns] + [number(draw.random(), ".2f")] for _ in range(60)]
    for row in rows[-6:]:
        row[draw.randrange(len(columns))] = ""
    header = [[f"c{i}" for i in range(len(columns))] + ["y"]] * (draw.random() < 0.6)
    encoding = draw.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])

    def saved(some, width=None):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(row[:width] for row in header + some)
        return text.getvalue().encode(encoding)

    return rows, saved, ["--header", "yes" if header else "no"]


@pytest.mark.parametrize("seed", range(40))
def test_each_row_alone_gets_the_answer_that_it_gets_among_the_others(seed):
    rows, saved, flags = random_table(seed)
    train(write("t.csv", saved(rows[:-3])), *flags)
    width = [None, -1][seed % 2]  # with the target, or without
    together = answers(saved(rows, width))
    assert len(together) == len(rows)
    assert [answers(saved([row], width)) for row in rows[-12:]] == [[answer] for answer in together[-12:]]


@pytest.mark.parametrize("recipe", ["auto", "best"])
def test_the_docs_are_enough_to_rebuild_the_features(recipe):
    draw = random.Random(0)
    rows = [
        {
            "member": draw.choice(["Yes", "No", "YES", ""]),
            "age": draw.choice(["", "NA", *map(str, range(20, 60))]),
            "zone": draw.choice(["1.0", "2", "02", "far", "?", " far "]),
            "joined": str(datetime.datetime(2021, 1, 1) + datetime.timedelta(hours=draw.randrange(30000))),
            "weight": f"{draw.choice([9999, *range(50, 99)])} kg",
            "shop": f"shop {draw.randint(1, 50)}",
        }
        for _ in range(200)
    ]
    for row in rows:
        row["kind"] = {"y": "a", "n": "b", "": "c"}[row["member"][:1].lower()]
    write("t.csv", csv_text([rows[0], *(row.values() for row in rows)]))
    train("t.csv", "--recipe", recipe)
    rows[0] |= {"shop": "a new one", "joined": "2031-12-31 23:00"}
    write("t.csv", csv_text([rows[0], *(row.values() for row in rows)]))
    names = {}
    page = (support.ROOT / "docs/formats.md").read_text()
    exec(re.search(r"```python\n(import datetime.*?)```", page, re.DOTALL)[1], names)
    preprocessing = json.loads(metadata("model.safetensors")["preprocessing"])
    weights = load_file("model.safetensors")
    hidden = np.array([names["features"](row, preprocessing) for row in rows]) @ weights["0.weight"].T
    odds = np.exp(np.maximum(hidden + weights["0.bias"], 0) @ weights["2.weight"].T + weights["2.bias"])
    predict("t.csv", "--probabilities", "--json", "out.json")
    want = json.loads(Path("out.json").read_text())["probabilities"]
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), want, atol=1e-5)
