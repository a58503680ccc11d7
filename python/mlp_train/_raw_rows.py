"""The part of an ONNX graph that reads raw rows: an input for each column, with its text turned into numbers.

It needs the string operators of opset 20. Each value here is rows x 1, unless a comment says otherwise.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

FLOAT, INT64, STRING, DOUBLE = 1, 7, 8, 11  # ONNX's numbers for them
SECONDS_IN_DAY = 86400
DAYS_TO_1970 = 719468  # from 1 March of the year 0

_GAPS = ("", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "#n/a", "<na>", "\\n")
_NO_NUMBER = "(?i)" + "|".join(map(re.escape, (*_GAPS, "none", "-", "--", ".", ".."))) + "|–|—"
_TRUTHS = (("0", "false", "no", "f", "n"), ("1", "true", "yes", "t", "y"))
_CLOCK = r"[0-2]?\d:\d\d(:\d\d(\.\d+)?)?"
_OFFSET = r"[+-]\d\d(:\d\d)?"
_ZONES = {"utc": f"(Z|{_OFFSET})?", "none": r"(Z|\+00(:00)?)?", "local": f"(Z|{_OFFSET})"}


def _text(text: str) -> np.ndarray:
    return np.array(text, object)


def _whole(number: int) -> np.ndarray:
    return np.array(number, np.int64)


def _in_each_case(word: str) -> set[str]:
    return {word, word.lower(), word.upper(), word.capitalize(), word.title()}


def plain_key(key: str) -> str:
    """007 and 7 are one category."""
    return str(int(key)) if re.fullmatch("[0-9]{1,15}", key) else key


def _spellings(keys: dict[str, int]) -> dict[str, int]:
    """The code of each key, under its usual spellings. One that two keys share stands for neither."""
    are_truths = {key.lower() for key in keys} <= {"", *_TRUTHS[0], *_TRUTHS[1]}
    widths = {len(key) for key in keys if key != plain_key(key)}
    codes: dict[str, int] = {}
    for key, code in keys.items():
        words = _in_each_case(key) if len(key) > 1 else set()
        if key.isdigit():
            words = {plain_key(key), f"{plain_key(key)}.0", *(key.zfill(width) for width in widths)}
        for alike in (*_TRUTHS, (*_GAPS, "None")):
            if key.lower() in alike and (key == "" or (are_truths and alike in _TRUTHS)):
                words = words.union(*map(_in_each_case, alike)) - {"Na"}  # which is sodium
        codes |= {word: code if codes.get(word, code) == code else -1 for word in words}
    return codes | keys


class RawRows:
    def __init__(self, add: Callable[..., int], decimal_mark: str) -> None:
        self.add, self.decimal_mark = add, decimal_mark
        self.unreadable: list[int] = []  # for each column of text, the rows that the model would refuse

    def numbers(self, name: str) -> int:
        return self.add("Cast", self._column(self.add("Input", name=name, type=None)), to=DOUBLE)

    def codes(self, name: str, keys: dict[str, int]) -> int:
        """The code of each cell's key, or -1."""
        return self._looked_up(self._cells(name), _spellings(keys))

    def booleans(self, name: str) -> int:
        cells = self._cells(name)
        truths = {word: value for value in (0, 1) for each in _TRUTHS[value] for word in _in_each_case(each)}
        values = self._looked_up(cells, truths)
        return self._or_gaps(cells, self.add("GreaterOrEqual", values, np.array(0.0)), values)

    def quantities(self, name: str, rule: dict[str, Any]) -> int:
        """From such as "72 kg" or "$1,200.50"."""
        cells = self._cells(name)
        comma = (self.decimal_mark == ",") != rule.get("other_decimal_mark", False)
        bare = self._without(self._without(cells, rule["unit"], 1), " ", 4)
        bare = self._without(bare, "." if comma else ",", 4)
        if comma:
            bare = self._replaced(bare, ",", ".")
        known = self._matches(bare, r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?")
        if not rule.get("unit_is_optional"):
            known = self.add("And", known, self._matches(cells, f".*{re.escape(rule['unit'])}.*|[0.,]+"))
        values = self.add("Cast", self.add("Where", known, bare, _text("0")), to=DOUBLE)
        if rule.get("text_is_missing"):
            return self.add("Where", known, values, np.array(np.nan))
        return self._or_gaps(cells, known, values)

    def dates(self, name: str, rule: dict[str, Any]) -> int:
        """Days since 1970, from such as 2024-01-31, 31.01.2024 or 01/31/24 09:30:15+01:00."""
        cells = self._cells(name)
        cares = {"day", "week"} & set(rule.get("cycles", []))
        time = _CLOCK + _ZONES[rule.get("zone", "utc") if cares else "utc"]
        forms = [r"\d{4}-\d\d", r"\d\d?\.\d\d?\.(\d\d)?\d\d"]
        for mark in ("-", "/", r"\."):
            forms.append(rf"\d{{4}}{mark}\d\d?{mark}\d\d?")
            if "day_first" in rule:
                forms.append(rf"\d\d?{mark}\d\d?{mark}(\d\d)?\d\d")
        whole = self.add(
            "Where", self._matches(cells, time), self._joined(_text("1970-01-01 "), cells), cells
        )
        known = self._matches(whole, f"({'|'.join(forms)})([T ]{time})?")
        whole = self.add("Where", known, whole, _text("1970-01-01"))
        date, clock = self._pieces(self._replaced(whole, "T", " "), " ", 2)
        days, exists = self._days(date, rule.get("day_first", False))
        fraction = self.add(
            "Div", self.add("Cast", self._seconds(clock), to=DOUBLE), np.array(float(SECONDS_IN_DAY))
        )
        values = self.add("Add", self.add("Cast", days, to=DOUBLE), fraction)
        return self._or_gaps(cells, self.add("And", known, exists), values)

    def _days(self, date: int, day_first: bool) -> tuple[int, int]:
        """Days since 1970, and whether there is such a month and day."""
        pieces = self._pieces(date, "-", 3)
        for mark in "/.":
            has = self._matches(date, f".*[{mark}].*")
            others = self._pieces(date, mark, 3)
            pieces = [self.add("Where", has, *pair) for pair in zip(others, pieces, strict=True)]
        pieces[2] = self.add("Where", self._matches(date, r"\d+-\d+"), _text("1"), pieces[2])
        a, b, c = map(self._integer, pieces)
        year_first = self._matches(date, r"\d{4}.*")
        day_leads = self._matches(date, r"\d\d?[-/.].*" if day_first else r"\d\d?\..*")
        year = self.add("Where", year_first, a, c)
        month = self.add("Where", self.add("Or", year_first, day_leads), b, a)
        day = self.add("Where", year_first, c, self.add("Where", day_leads, a, b))
        century = self.add("Where", self.add("Less", year, _whole(69)), _whole(2000), _whole(1900))
        year = self.add("Where", self._matches(date, r".*\d{4}.*"), year, self.add("Add", year, century))

        # Counted in years that start in March, the leap day comes last.
        year = self.add("Sub", year, self.add("Cast", self.add("Less", month, _whole(3)), to=INT64))
        from_march = self.add("Mod", self._affine(month, 1, 9), _whole(12))
        days = self.add("Add", self._affine(from_march, 153, 2, 5), self._affine(day, 1, -1 - DAYS_TO_1970))
        days = self.add("Add", days, self._affine(year, 1461, 0, 4))
        days = self.add("Sub", days, self._affine(self._affine(year, 1, 0, 100), 3, 3, 4))
        return days, self.add("And", self._is_within(month, 12), self._is_within(day, 31))

    def _seconds(self, time: int) -> int:
        """Since midnight in UTC, without any fraction."""
        time, east = self._pieces(self._pieces(time, "Z", 1)[0], "+", 2)
        time, west = self._pieces(time, "-", 2)
        totals = []
        for clock in (self._pieces(time, ".", 1)[0], west, east):
            hours, minutes, seconds = map(self._integer, self._pieces(clock, ":", 3))
            minutes = self.add("Add", self._affine(hours, 60), minutes)
            totals.append(self.add("Add", self._affine(minutes, 60), seconds))
        return self.add("Sub", self.add("Add", *totals[:2]), totals[2])

    def phase(self, days: int, cycle: str) -> int:
        """How much of a cycle a date has done, from 0 to 1, as in trainer/data/preprocess/calendar.h."""
        seconds = self.add("Round", self.add("Mul", days, np.array(float(SECONDS_IN_DAY))))
        seconds = self._affine(self.add("Cast", seconds, to=INT64), 1, DAYS_TO_1970 * SECONDS_IN_DAY)
        count = self._affine(seconds, 1, 0, SECONDS_IN_DAY)
        if cycle == "day":
            count = self.add("Mod", seconds, _whole(SECONDS_IN_DAY))
        elif cycle == "month":  # the day of the century, then of the year, then of the month
            count = self._affine(self.add("Mod", self._affine(count, 4, 3), _whole(146097)), 1, 0, 4)
            count = self._affine(self.add("Mod", self._affine(count, 4, 3), _whole(1461)), 1, 0, 4)
            count = self._affine(self.add("Mod", self._affine(count, 5, 2), _whole(153)), 1, 0, 5)
        else:
            count = self._affine(count, 1, -DAYS_TO_1970)
        length = {"year": 365.2425, "month": 31.0, "week": 7.0, "day": float(SECONDS_IN_DAY)}[cycle]
        return self.add("Div", self.add("Cast", count, to=DOUBLE), np.array(length))

    def _column(self, values: int) -> int:
        return self.add("Unsqueeze", values, np.array([1], np.int64))

    def _cells(self, name: str) -> int:
        """An input of text, trimmed. One more row keeps the split from being empty."""
        padded = self.add(
            "Concat", self.add("Input", name=name, type=STRING), np.array(["x"], object), axis=0
        )
        trimmed = self.add("StringSplit", padded, maxsplit=0)
        return self.add("Slice", trimmed, np.array([0], np.int64), np.array([-1], np.int64))

    def _or_gaps(self, cells: int, known: int, values: int) -> int:
        """NaN where the cell is not known. Unless it is a word for a gap, the row is then unreadable."""
        self.unreadable.append(self.add("Not", self.add("Or", known, self._matches(cells, _NO_NUMBER))))
        return self.add("Where", known, values, np.array(np.nan))

    def _looked_up(self, cells: int, places: dict[str, int]) -> int:
        words = sorted(places)
        found = self.add(
            "LabelEncoder",
            cells,
            keys_strings=words,
            values_int64s=[places[word] for word in words],
            domain="ai.onnx.ml",
        )
        return self.add("Cast", found, to=DOUBLE)

    def _matches(self, cells: int, pattern: str) -> int:
        return self.add("RegexFullMatch", cells, pattern=pattern)

    def _joined(self, first: Any, *rest: Any) -> int:
        for piece in rest:
            first = self.add("StringConcat", first, piece)
        return first

    def _pieces(self, cells: int, mark: str, count: int) -> list[int]:
        """The first pieces between the marks. Those that a cell lacks are empty."""
        split = self.add("StringSplit", self._joined(cells, _text(mark * count)), delimiter=mark)
        return [self.add("Gather", split, _whole(place), axis=2) for place in range(count)]

    def _without(self, cells: int, mark: str, most: int) -> int:
        """With up to that many marks taken out. A cell with more becomes a word that is no number."""
        split = self._pieces(cells, mark, most + 1)
        many = self._matches(cells, f"(.*{re.escape(mark)}){{{most + 1}}}.*")
        return self.add("Where", many, _text("?"), self._joined(*split))

    def _replaced(self, cells: int, mark: str, by: str) -> int:
        before, after = self._pieces(cells, mark, 2)
        return self.add(
            "Where",
            self._matches(cells, f"[^{mark}]*{mark}[^{mark}]*"),
            self._joined(before, _text(by), after),
            cells,
        )

    def _integer(self, digits: int) -> int:
        """No digits are 0. The way is through a double, which no runtime reads as octal."""
        return self.add("Cast", self.add("Cast", self._joined(_text("0"), digits), to=DOUBLE), to=INT64)

    def _affine(self, values: int, factor: int, offset: int = 0, divisor: int = 1) -> int:
        """(values x factor + offset) // divisor, in whole numbers. Nothing negative is divided."""
        for operator, operand, neutral in (("Mul", factor, 1), ("Add", offset, 0), ("Div", divisor, 1)):
            values = values if operand == neutral else self.add(operator, values, _whole(operand))
        return values

    def _is_within(self, values: int, most: int) -> int:
        return self.add(
            "And", self.add("Greater", values, _whole(0)), self.add("Less", values, _whole(most + 1))
        )
