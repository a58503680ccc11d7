"""A model as a PyTorch module or an ONNX graph. Both are one list of steps, named as ONNX names them."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import numpy as np
import safetensors.numpy

from ._library import Model
from ._raw_rows import DOUBLE, FLOAT, INT64, RawRows, plain_key

# An operator, its inputs and its attributes. An input is a constant, or an earlier result's number; X is 0.
Step = tuple[str, tuple[Any, ...], dict[str, Any]]


def input_columns(fitted: dict[str, Any]) -> list[dict[str, Any]]:
    """The rule for each column of X."""
    columns: list[dict[str, Any]] = []
    for entry in fitted["columns"]:
        columns += [{"role": "number"}] * entry if isinstance(entry, int) else [entry]
    return [column for column in columns if column["role"] != "target"]


def layers(model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each layer's weights, as inputs x outputs, and its biases."""
    tensors = safetensors.numpy.load(model.to_bytes())
    weights = [tensors[f"{2 * i}.weight"].T for i in range(len(model.about["network"]["widths"]) - 1)]
    return [(w, tensors.get(f"{2 * i}.bias", np.zeros(w.shape[1], w.dtype))) for i, w in enumerate(weights)]


def output_scaling(fitted: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The offset and the divisor of each output of a regressor."""
    targets, each = len(fitted["target_names"]), len(fitted.get("quantiles", [0.5]))
    offsets, divisors = (np.array(fitted["targets"][key], float) for key in ("offsets", "divisors"))
    return np.broadcast_to(offsets, targets).repeat(each), np.broadcast_to(divisors, targets).repeat(each)


def _is_numeric(column: dict[str, Any]) -> bool:
    """Whether a matrix of numbers can stand for this column of X."""
    if column["role"] == "category":
        keys = column["categories"] + column.get("lookup_keys", [])
        # Codes like 007, 3.10 and those of 16 digits are text: as numbers they would lose something.
        return all(re.fullmatch(r"(-?(0|[1-9]\d{0,14})(\.\d*[1-9]|\.0)?)?", key) for key in keys)
    return column["role"] != "date" and "unit" not in column and "in_words" not in column


def _feature_count(column: dict[str, Any]) -> int:
    looked_up = len(column.get("lookup_values", [])) // len(column.get("lookup_keys", [0]))
    if column["role"] in ("ignored", "category"):
        return len(column.get("categories", [])) + looked_up
    added = len(column.get("knots", [])[1:]) + 2 * len(column.get("cycles", []))
    return 1 + column.get("marks_missing", 0) + added + looked_up


def _feature_order(fitted: dict[str, Any], count: int) -> np.ndarray:
    """For each input of the network, its place among the features before an image is transposed."""
    return np.arange(count).reshape(*fitted.get("transpose", (1, 1)), -1).swapaxes(0, 1).ravel()


def _too_fine_for_float32(fitted: dict[str, Any]) -> str | None:
    """Why X needs float64: float32 would round a code, or small differences between large values."""
    columns = input_columns(fitted)
    counts = [_feature_count(column) for column in columns]
    offsets, divisors = (
        np.broadcast_to(fitted["inputs"][key], sum(counts)) for key in ("offsets", "divisors")
    )
    for place, (column, first) in enumerate(zip(columns, np.cumsum([0, *counts]), strict=False)):
        if not _is_numeric(column):
            continue
        keys = [float(key) for key in column.get("categories", []) + column.get("lookup_keys", []) if key]
        rounds = any(key.is_integer() and float(np.float32(key)) != key for key in keys)
        if column["role"] == "number":
            centre, spread = column.get("centre", offsets[first]), column.get("spread", divisors[first])
            constant = "spread" not in column and spread == 1  # or not scaled
            rounds = rounds or (not constant and abs(centre) * 2.0**-24 > 1e-3 * spread)
        if rounds:
            return f"float32 cannot tell apart the values of column {column.get('name', place)!r}"
    return None


class Graph:
    """With text or dates, one that `reads_text` has an Input step for each column, and no X."""

    def __init__(self, model: Model, reads_text: bool) -> None:
        self.steps: list[Step] = []
        fitted, network = model.about["preprocessing"], model.about["network"]
        columns = input_columns(fitted)
        self.raw = RawRows(self.add, fitted.get("dialect", {}).get("decimal", "."))
        self.needs_float64, self.width = _too_fine_for_float32(fitted), len(columns)
        if all(map(_is_numeric, columns)):
            values = self.scaled(self.encoded(self.add("Cast", 0, to=DOUBLE), columns), fitted)
        elif reads_text:
            values = self.scaled(self.encoded(*self.matrix_of(columns)), fitted)
        else:
            warnings.warn(
                "the model has text or dates, so the module takes model.preprocess(X), not X", stacklevel=3
            )
            values, self.needs_float64 = 0, None

        all_layers = layers(model)
        kind = all_layers[0][0].dtype
        values = self.add("Cast", values, to=DOUBLE if kind == np.float64 else FLOAT)
        for index, (weight, bias) in enumerate(all_layers):
            if index > 0:
                values = self.activated(values, network["activation"], kind)
            values = self.add("Add", self.add("MatMul", values, weight, trainable=True), bias, trainable=True)
        if fitted["task"] == "regress":
            self.targets(self.add("Cast", values, to=DOUBLE), model)
        else:
            self.add("Softmax" if fitted["task"] == "classify" else "Sigmoid", values)
        self.output_type = DOUBLE if fitted["task"] == "regress" or kind == np.float64 else FLOAT
        if self.raw.unreadable:  # a graph cannot refuse a row, so it answers NaN
            answers = len(self.steps)
            refused = functools.reduce(lambda a, b: self.add("Or", a, b), self.raw.unreadable)
            self.add(
                "Where", refused, np.array(np.nan, "f8" if self.output_type == DOUBLE else "f4"), answers
            )

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> int:
        self.steps.append((operator, inputs, attributes))
        return len(self.steps)

    def pick(self, values: int, places: Any) -> int:
        return self.add("Gather", values, np.array(places, np.int64), axis=1)

    def matrix_of(self, columns: list[dict[str, Any]]) -> tuple[int, list[dict[str, Any]]]:
        """The columns that the model uses, side by side as numbers, with their rules. Names become codes."""
        parts, rules = [], []
        for place, rule in enumerate(columns):
            name = rule.get("name", f"column{place + 1}")
            if rule["role"] == "ignored":
                continue
            if _is_numeric(rule):
                parts.append(self.raw.numbers(name))
            elif rule["role"] == "category":
                keys = [*rule.get("lookup_keys", []), *rule["categories"]]
                codes = {key: code for code, key in enumerate(dict.fromkeys(map(plain_key, keys)))}
                parts.append(self.raw.codes(name, {key: codes[plain_key(key)] for key in keys}))
                rule = rule | {
                    "categories": [str(codes[plain_key(key)]) for key in rule["categories"]],
                    "codes": len(codes),
                }
            elif rule["role"] == "boolean":
                parts.append(self.raw.booleans(name))
            else:
                parts.append((self.raw.dates if rule["role"] == "date" else self.raw.quantities)(name, rule))
            rules.append(rule)
        return self.add("Concat", *parts, axis=1), rules

    def encoded(self, x: int, columns: list[dict[str, Any]]) -> int:
        """The features of docs/formats.md. Each kind is made for all columns at once, then put in order."""
        gaps = self.add("IsNaN", x)
        filled = self.add("Where", gaps, np.array([column.get("fill", 0) for column in columns], float), x)
        if any("least" in column or "most" in column for column in columns):
            least = np.array([column.get("least", -np.inf) for column in columns], float)
            most = np.array([column.get("most", np.inf) for column in columns], float)
            filled = self.add("Min", self.add("Max", filled, least), most)
        parts: list[int] = []
        order: list[tuple[int, int, int]] = []  # each feature's column, kind, and place among all the parts

        def gather(kind: int, places: list[int], part: int) -> None:
            parts.append(part)
            order.extend([(place, kind, len(order) + i) for i, place in enumerate(places)])

        used = [i for i, column in enumerate(columns) if column["role"] in ("number", "boolean", "date")]
        plain = [i for i in used if "knots" not in columns[i]]
        clipped = [i for i in used if "knots" in columns[i]]
        marked = [i for i in used if columns[i].get("marks_missing")]
        ramps = [i for i in clipped for _ in columns[i]["knots"][1:]]
        if plain:
            gather(0, plain, self.pick(filled, plain))
        if clipped:
            gather(0, clipped, self.softly_clipped(self.pick(filled, clipped), [columns[i] for i in clipped]))
        if marked:
            gather(1, marked, self.pick(self.add("Cast", gaps, to=DOUBLE), marked))
        if ramps:
            gather(2, ramps, self.ramps(self.pick(filled, ramps), [columns[i]["knots"] for i in clipped]))
        for i, column in enumerate(columns):
            if column.get("categories"):
                gather(0, [i] * len(column["categories"]), self.one_hot(x, gaps, i, column["categories"]))
            for cycle in column.get("cycles", []):
                gather(3, [i, i], self.on_circle(self.pick(x, [i]), self.pick(gaps, [i]), cycle))
            if "lookup_keys" in column:
                lines = np.array(column["lookup_values"], float).reshape(len(column["lookup_keys"]), -1)
                gather(4, [i] * lines.shape[1], self.looked_up(x, gaps, i, column, lines))
        return self.pick(self.add("Concat", *parts, axis=1), [place for _, _, place in sorted(order)])

    def on_circle(self, days: int, gaps: int, cycle: str) -> int:
        """The sine and the cosine of a date's place in a cycle, or zeros for a gap."""
        phase = self.raw.phase(self.add("Where", gaps, np.array(0.0), days), cycle)
        angles = self.add("Mul", self.add("Add", phase, np.array([0, 0.25])), np.array(2 * np.pi))
        return self.add("Where", gaps, np.array(0.0), self.add("Sin", angles))

    def looked_up(self, x: int, gaps: int, column: int, rule: dict[str, Any], lines: np.ndarray) -> int:
        """A value with no line gets zeros."""
        if "codes" not in rule:
            return self.add("MatMul", self.one_hot(x, gaps, column, rule["lookup_keys"]), lines)
        codes = self.add("Cast", self.add("Gather", x, np.array(column, np.int64), axis=1), to=INT64)
        return self.add("Gather", np.pad(lines, [(0, rule["codes"] + 1 - len(lines)), (0, 0)]), codes, axis=0)

    def one_hot(self, x: int, gaps: int, column: int, keys: list[str]) -> int:
        """The key "" is a gap. Fractions are compared in float32, so that 0.1 is found in either type."""
        numbers = np.array([float(key or "inf") for key in keys])
        cells = self.add("Where", self.pick(gaps, [column]), np.array(np.inf), self.pick(x, [column]))
        rounded = numbers.astype(np.float32)
        if (numbers != np.floor(numbers)).any() and len(set(rounded)) == len(keys):
            cells, numbers = self.add("Cast", cells, to=FLOAT), rounded
        return self.add("Cast", self.add("Equal", cells, numbers), to=DOUBLE)

    def softly_clipped(self, values: int, columns: list[dict[str, Any]]) -> int:
        centres, spreads = (
            np.array([column[key] for column in columns], float) for key in ("centre", "spread")
        )
        z = self.add("Div", self.add("Sub", values, centres), spreads)
        ninths = self.add("Div", self.add("Mul", z, z), np.array(9.0))
        return self.add("Div", z, self.add("Sqrt", self.add("Add", ninths, np.array(1.0))))

    def ramps(self, values: int, knots: list[list[float]]) -> int:
        lows, highs = (
            np.array([k for each in knots for k in each[part]], float) for part in (np.s_[:-1], np.s_[1:])
        )
        share = self.add("Div", self.add("Sub", values, lows), highs - lows)
        return self.add("Min", self.add("Max", share, np.array(0.0)), np.array(1.0))

    def scaled(self, features: int, fitted: dict[str, Any]) -> int:
        if "transpose" in fitted:
            count = sum(map(_feature_count, input_columns(fitted)))
            features = self.pick(features, _feature_order(fitted, count))
        offsets, divisors = (np.array(fitted["inputs"][key], float) for key in ("offsets", "divisors"))
        return self.add("Div", self.add("Sub", features, offsets), divisors)

    def targets(self, outputs: int, model: Model) -> int:
        """A Poisson model gives logarithms, and each target's quantiles are put in order."""
        fitted = model.about["preprocessing"]
        if model.about["recipe"]["loss"] == "poisson":
            outputs = self.add("Exp", outputs)
        if (count := len(fitted.get("quantiles", []))) > 1:
            firsts = range(0, model.about["network"]["widths"][-1], count)
            each = [self.pick(outputs, range(first, first + count)) for first in firsts]
            rising = [self.add("TopK", part, np.array([count], np.int64), largest=0) for part in each]
            outputs = self.add("Concat", *rising, axis=1)
        offsets, divisors = output_scaling(fitted)
        return self.add("Add", self.add("Mul", outputs, divisors), offsets)

    def activated(self, z: int, activation: str, kind: np.dtype[Any]) -> int:
        if activation != "gelu":
            return self.add(activation.capitalize(), z)
        # onnxruntime has Erf only in float32.
        erf = self.add("Erf", self.add("Cast", self.add("Mul", z, np.array(0.5**0.5, kind)), to=FLOAT))
        erf = self.add("Cast", erf, to=DOUBLE if kind == np.float64 else FLOAT)
        return self.add(
            "Mul", self.add("Mul", z, np.array(0.5, kind)), self.add("Add", erf, np.array(1, kind))
        )
