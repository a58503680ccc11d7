"""A column has one type. The model keeps it, and a new column is converted to it or refused."""

import datetime
import unicodedata

import numpy as np
import pytest
from data_support import assert_refused, csv_text, loaded, model_of, predict, train, write


def column(values, path="t.csv"):
    """A table of these values and a target."""
    return write(path, csv_text([["c", "y"], *([value, "uv"[i % 2]] for i, value in enumerate(values))]))


def rule_of(values, *flags):
    return loaded(column(values), *flags)["preprocessing"]["columns"][0]


def answers(values, *flags):
    return predict(column(values, "new.csv"), "--probabilities", *flags).stdout


def refusal(values):
    return predict(column(values, "new.csv"), code=2).stderr


BOOLEANS = [("True", "False"), (1, 0), (1.0, 0.0), ("yes", "NO"), ("Y", "N")]


@pytest.mark.parametrize("flags", [[], ["--numeric", "c"], ["--categorical", "c"]])
def test_booleans_are_the_same_however_they_are_spelt(flags):
    spellings = BOOLEANS[:4] if "--numeric" in flags else BOOLEANS
    printed = set()
    for trained in spellings:
        train(column(trained * 10), *flags)
        printed |= {answers(given) for given in BOOLEANS[:4]}
    assert len(printed) == 1 and len(set(printed.pop().split()[1:])) == 2


def test_what_is_no_boolean_is_refused():
    train(column(["yes", "no"] * 10))
    assert "line 3" in refusal([1, 0.5]) and "--categorical" in refusal(["maybe"])
    train(column(range(5, 25)))
    assert '"true" is not a finite number' in refusal(["true"])


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (["yes", "no", "NA"], "boolean"),
        (["yes", "no", "None"], "category"),
        (["F", "N"], "category"),
        (["M", "F"], "category"),
        (["36 months", "60 months"], "number"),
        (["1 day", "2 days", "5 Days"], "number"),
        (["1 year", "2 years", "< 1 year", "10+ years"], "category"),
        (["1 room", "2 rooms"] * 9 + ["studio"], "category"),
        ([1.6, 2.0, 2.5, "electric"], "category"),
        ([2, "5more", "5more"], "category"),
        (["2WD", "4WD"], "category"),
        (["1st", "2nd", "3rd", *(f"{i}th" for i in range(4, 21))], "category"),
        ([f"{row}{seat}" for row in range(1, 16) for seat in "AB"], "category"),
        ([f"Room {i}" for i in range(15)], "category"),
        (["<1", 1, 2, 3, ">3"], "category"),
        (["2024Q1", "2024Q2"], "date"),
        (["Jan 2024", "Feb 2024"], "date"),
        (['"Mon, 01 Jan 2024 09:30:00 GMT"', "Tuesday 2 January 2024"], "date"),
        (["Mon", "Tuesday"], "category"),
        (["01-4821", "02-7730"], "category"),
        (["01/2024", "02/2024"], "date"),
    ],
)
def test_the_guess(values, role):
    assert rule_of(values * 6)["role"] == role


def test_numbers_cannot_stand_for_names():
    train(column(["red", "blue"] * 10))
    assert "holds numbers, but the model's categories are red, blue" in refusal([0, 1] * 10)
    assert answers(["green", 7] * 10) == answers(["green"] * 20)


def test_amounts_as_accountants_write_them():
    data = loaded(column(['"$ (3,395.00)"', '"$ 3,911.00"', "$ -", "-$5", "($7)", 12]), "--scale", "none")
    assert data["train"]["x"][:, 0].tolist() == [-3395, 3911, 0, -5, -7, 12]


@pytest.mark.parametrize(
    ("trained", "same", "others"),
    [
        ("{}%", "{} %", ["{}", "{} kg"]),
        ("{} kg", "{}KG", ["{}", "{} lb"]),
        ("${}", "{} $", ["{}", "€{}"]),
        ("{}", "${}", ["{}%", "{} kg"]),
    ],
)
def test_another_unit_is_refused(trained, same, others):
    train(column(trained.format(i + 0.5) for i in range(40)))
    want = answers([trained.format(7.5)])
    assert answers([same.format(7.5)]) == want
    for other in others:
        message = refusal([other.format(7.5)])
        assert "new.csv: line 2, column 1" in message and "unit" in message and "--as-is" in message
        assert answers([other.format(7.5)], "--as-is") == want


def test_a_target_keeps_its_unit():
    write("t.csv", csv_text([["a", "y"], *([i, f"{i + 0.5}%"] for i in range(30))]))
    write("test.csv", "a,y\n1,0.015\n")
    assert loaded("t.csv", "--scale", "none")["train"]["targets"][:2] == [0.5, 1.5]
    assert_refused("t.csv", "test.csv: line 2", 'the unit "%"', flags=["--test", "test.csv"])


@pytest.mark.parametrize("names", [("rate ", "rate"), (" rate", "rate"), ("Rate", "rate")])
def test_names_that_differ_by_little_do_not_swap(names):
    rows = [[*names, "y"], *([i, i * 7 % 11, i / 3] for i in range(30))]
    train(write("t.csv", csv_text(rows)))
    assert predict(write("new.csv", csv_text([b, a] for a, b, _ in rows))).stdout == predict("t.csv").stdout


def test_columns_of_one_name_must_keep_their_order():
    rows = [["a", "a", "b", "y"], *([i, i * 7 % 11, i % 4, i / 3] for i in range(30))]
    train(write("t.csv", csv_text(rows)))
    assert len(predict("t.csv").stdout.split()) == 1 + 30
    message = predict(write("new.csv", csv_text(row[::-1] for row in rows)), code=2).stderr
    assert 'several columns named "a"' in message


@pytest.mark.parametrize("word", ["Zürich", "Việt", "Йошкар", "がっこう", "서울"])
def test_the_two_forms_of_unicode(word):
    composed, decomposed = (unicodedata.normalize(form, word) for form in ("NFC", "NFD"))
    assert "NFC and NFD" in train(column([composed, decomposed, "Bern"] * 4)).stderr
    train(write("t.csv", csv_text([[composed, "y"], *[[composed, "u"], ["Bern", "v"]] * 4])))
    as_given = [
        predict(write("new.csv", f"{form}\n{form}\n"), "--probabilities") for form in (composed, decomposed)
    ]
    assert as_given[0].stdout == as_given[1].stdout and "unseen" not in as_given[1].stderr


def dates(count, **step):
    return [datetime.datetime(2020, 1, 1) + i * datetime.timedelta(**step) for i in range(count)]


@pytest.mark.parametrize(
    ("values", "cycles"),
    [
        (dates(800, days=1), ["year", "month", "week"]),
        (dates(120, days=7), ["year", "month"]),
        (dates(100, hours=1), ["day"]),
        ([f"{2020 + i // 12}-{1 + i % 12:02}" for i in range(40)], ["year"]),
        ([f"{2000 + i}-01-01" for i in range(20)], None),
    ],
)
def test_a_date_has_the_cycles_that_training_shows(values, cycles):
    assert rule_of(values).get("cycles") == cycles


def test_a_later_date_keeps_its_place_in_the_week_and_does_not_run_away():
    column(dates(28, days=1))
    data = loaded("t.csv", "--predict", column(["2020-01-28", "2048-01-28"] * 20, "new.csv"))
    assert data["predict"]["x"][0].tolist() == data["train"]["x"][-1].tolist()
    np.testing.assert_allclose(data["predict"]["x"][1], data["train"]["x"][-1], atol=1e-9)


def test_a_zone_is_neither_lost_nor_gained():
    def written(zone):
        return [f"{moment}{zone}" for moment in dates(60, hours=1)]

    for trained, other in (("", "-05:00"), ("+0100", "")):
        train(column(written(trained)))
        assert "time zone" in refusal(written(other)) and len(answers(["NA"]).split()) == 1 + 1
        assert answers(written(""), "--as-is") == answers(written("Z")) == answers(written("+00:00"))


def test_a_short_year_is_not_taken_for_the_day():
    days = dates(200, days=5)
    assert_refused(column(f"{day:%y-%m-%d}" for day in days), '"20-01-01"', "four digits", "--day-first")
    assert (
        rule_of(f"{day:%d-%m-%y}" for day in days)["most"] == (days[-1] - datetime.datetime(1970, 1, 1)).days
    )


@pytest.mark.parametrize("wild", [[9999], [-9999, 5000], [-999] * 20])
def test_wild_cells_are_named_and_brought_near_the_rest(wild):
    clean = np.linspace(0, 10, 200).tolist()
    data = loaded(column(clean[:5] + wild + clean[5:]))
    assert 'warning: "c": wild values' in data["notes"] and f'"{wild[0]}" in line 7' in data["notes"]
    rule = data["preprocessing"]["columns"][0]
    assert (rule.get("least"), rule.get("most")) == (
        -5 if min(wild) < 0 else None,
        15 if max(wild) > 0 else None,
    )
    assert np.ptp(data["train"]["x"][5 + len(wild) :]) > 2
    assert model_of("t.csv", "--as-is")["preprocessing"]["columns"][0].keys() == {"name", "role", "fill"}


def test_long_tails_and_second_groups_are_not_wild():
    random = np.random.default_rng(0)
    for values in (
        random.lognormal(0, 2, 2000),
        np.where(random.random(2000) < 0.95, 0, random.uniform(1e3, 1e5, 2000)),
        np.where(random.random(2000) < 0.9, random.random(2000), random.uniform(1e3, 1e4, 2000)),
    ):
        assert rule_of(values).keys() == {"name", "role", "fill"}


def test_a_wild_target_is_refused():
    write("t.csv", csv_text([["a", "y"], *([i, 9999 if i == 5 else i / 7] for i in range(60))]))
    assert_refused("t.csv", "line 7, column 2", "9999", "--as-is")
    train("t.csv", "--as-is")


def test_the_end_of_a_long_tail_is_no_wild_target():
    tail = (200 / np.arange(1, 200)).tolist()
    assert loaded(write("t.csv", csv_text([["a", "y"], *enumerate([*tail, 20000])])))["train"]["x"].shape == (
        200,
        1,
    )
    assert_refused(
        write("t.csv", csv_text([["a", "y"], *enumerate([*tail, 9999999])])), "line 201", "--as-is"
    )


def test_amounts_that_are_mostly_0_are_no_classes():
    def task_of(values):
        return loaded(write("t.csv", csv_text([["a", "y"], *enumerate(values)])))["preprocessing"]["task"]

    assert task_of([0] * 90 + [17, 230, 85, 1200, 49, 310, 85]) == "regress"
    assert task_of([0] * 90 + [10, 20, 30] * 2 + [40]) == "classify"


def test_the_low_end_of_a_column_is_no_change_of_scale():
    totals = np.linspace(18.8, 5000, 60)
    sun = np.maximum(0, 900 * np.sin(np.arange(100) / 4))
    for trained, low_end in ((totals, np.linspace(19, 90, 30)), (sun, [0] * 27 + [0.4, 2.5, 6.1])):
        train(column(trained))
        assert len(answers(low_end).split()) == 1 + 30
        assert "same unit and scale" in refusal(trained / 1000)
    train(column(range(1, 40)))
    assert len(answers([0] * 25 + [1] * 5).split()) == 1 + 30


def test_a_skewed_column_in_thousands_is_refused():
    incomes = np.append(np.random.default_rng(0).lognormal(10, 1, 200), [900, 2e6])
    train(column(incomes))
    assert "same unit and scale" in refusal(incomes / 1000)


def test_only_a_change_of_scale_over_many_rows_is_refused():
    values = np.linspace(3, 97, 60)
    train(column(values))
    for factor in (1000, 0.01):
        assert "--as-is" in refusal(values * factor)
        assert len(answers(values * factor, "--as-is").split()) == 1 + 60
        assert len(answers(values[:5] * factor).split()) == 1 + 5
    for later in (values + 5000, np.arange(98, 900), [*values, 99999], values[:25], [0] * 60):
        assert len(answers(later).split()) == 1 + len(later)


@pytest.mark.parametrize(
    ("kind", "width", "scale"),
    [
        ("binary", 196, "standard"),
        ("binary runs", 196, "standard"),
        ("noise", 196, "standard"),
        ("bytes", 200, "standard"),
        ("smooth", 200, "none"),
        ("smooth bytes", 200, "pixels"),
    ],
)
def test_many_columns_alone_make_no_image(kind, width, scale):
    noise = np.random.default_rng(0).random((40, width))
    values = noise[:, ::4].repeat(4, 1) if "smooth" in kind or "runs" in kind else noise
    values = values < 0.2 if "binary" in kind else (values * 255).round() if "bytes" in kind else values
    np.savez("t.npz", x=values, y=np.arange(40) % 2)
    assert loaded("t.npz", "--summary", 1)["preprocessing"]["scale"] == scale
