"""A model as a PyTorch module or an ONNX graph. Both are one list of steps, named as ONNX names them."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from typing import Any

import numpy as np
import safetensors.numpy

from ._library import Model

# An operator, its inputs and its attributes. An input is a constant, or an earlier result's number; X is 0.
Step = tuple[str, tuple[Any, ...], dict[str, Any]]
_FLOAT, _DOUBLE = 1, 11  # ONNX's numbers for them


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
    return 1 + column.get("marks_missing", 0) + len(column.get("knots", [])[1:]) + looked_up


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
        keys = [float(key) for key in column.get("categories", []) + column.get("lookup_keys", []) if key]
        rounds = any(key.is_integer() and float(np.float32(key)) != key for key in keys)
        if column["role"] == "number":
            centre, spread = column.get("centre", offsets[first]), column.get("spread", divisors[first])
            constant = "spread" not in column and spread == 1  # or not scaled
            rounds = rounds or (not constant and abs(centre) * 2.0**-24 > 1e-3 * spread)
        if rounds:
            return f"float32 cannot tell apart the values of column {column.get('name', place)!r}"
    return None


class _Graph:
    def __init__(self, model: Model) -> None:
        self.steps: list[Step] = []
        fitted, network = model.about["preprocessing"], model.about["network"]
        columns = input_columns(fitted)
        numeric = all(map(_is_numeric, columns))
        if not numeric:
            warnings.warn(
                "the model has text or dates, so the export takes model.preprocess(X), not X", stacklevel=4
            )
        self.needs_float64 = _too_fine_for_float32(fitted) if numeric else None
        self.width = len(columns) if numeric else network["widths"][0]
        values = self.add("Cast", 0, to=_DOUBLE)
        if numeric:
            values = self.scaled(self.encoded(values, columns), fitted)

        all_layers = layers(model)
        kind = all_layers[0][0].dtype
        values = self.add("Cast", values, to=_DOUBLE if kind == np.float64 else _FLOAT)
        for index, (weight, bias) in enumerate(all_layers):
            if index > 0:
                values = self.activated(values, network["activation"], kind)
            values = self.add("Add", self.add("MatMul", values, weight, trainable=True), bias, trainable=True)
        if fitted["task"] == "regress":
            self.targets(self.add("Cast", values, to=_DOUBLE), model)
        else:
            self.add("Softmax" if fitted["task"] == "classify" else "Sigmoid", values)
        self.output_type = _DOUBLE if fitted["task"] == "regress" or kind == np.float64 else _FLOAT

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> int:
        self.steps.append((operator, inputs, attributes))
        return len(self.steps)

    def pick(self, values: int, places: Any) -> int:
        return self.add("Gather", values, np.array(places, np.int64), axis=1)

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

        used = [i for i, column in enumerate(columns) if column["role"] in ("number", "boolean")]
        plain = [i for i in used if "knots" not in columns[i]]
        clipped = [i for i in used if "knots" in columns[i]]
        marked = [i for i in used if columns[i].get("marks_missing")]
        ramps = [i for i in clipped for _ in columns[i]["knots"][1:]]
        if plain:
            gather(0, plain, self.pick(filled, plain))
        if clipped:
            gather(0, clipped, self.softly_clipped(self.pick(filled, clipped), [columns[i] for i in clipped]))
        if marked:
            gather(1, marked, self.pick(self.add("Cast", gaps, to=_DOUBLE), marked))
        if ramps:
            gather(2, ramps, self.ramps(self.pick(filled, ramps), [columns[i]["knots"] for i in clipped]))
        for i, column in enumerate(columns):
            if column.get("categories"):
                gather(0, [i] * len(column["categories"]), self.one_hot(x, gaps, i, column["categories"]))
            if "lookup_keys" in column:
                lines = np.array(column["lookup_values"], float).reshape(len(column["lookup_keys"]), -1)
                found = self.add("MatMul", self.one_hot(x, gaps, i, column["lookup_keys"]), lines)
                gather(3, [i] * lines.shape[1], found)
        return self.pick(self.add("Concat", *parts, axis=1), [place for _, _, place in sorted(order)])

    def one_hot(self, x: int, gaps: int, column: int, keys: list[str]) -> int:
        """The key "" is a gap. Fractions are compared in float32, so that 0.1 is found in either type."""
        numbers = np.array([float(key or "inf") for key in keys])
        cells = self.add("Where", self.pick(gaps, [column]), np.array(np.inf), self.pick(x, [column]))
        rounded = numbers.astype(np.float32)
        if (numbers != np.floor(numbers)).any() and len(set(rounded)) == len(keys):
            cells, numbers = self.add("Cast", cells, to=_FLOAT), rounded
        return self.add("Cast", self.add("Equal", cells, numbers), to=_DOUBLE)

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
        erf = self.add("Erf", self.add("Cast", self.add("Mul", z, np.array(0.5**0.5, kind)), to=_FLOAT))
        erf = self.add("Cast", erf, to=_DOUBLE if kind == np.float64 else _FLOAT)
        return self.add(
            "Mul", self.add("Mul", z, np.array(0.5, kind)), self.add("Add", erf, np.array(1, kind))
        )


def _check_replaceable(path: str) -> None:
    """An output replaces only an empty file, or one of its own kind."""
    import onnx

    if not os.path.isfile(path) or os.path.getsize(path) == 0:
        return
    with contextlib.suppress(Exception):  # each of ONNX's formats has errors of its own
        if onnx.load(path, load_external_data=False).graph.node:
            return
    raise ValueError(
        f"{path}: is not an ONNX model, and to_onnx would replace it; "
        "give another file, or remove this one first"
    )


def to_onnx(model: Model, path: str | os.PathLike[str] | None, dtype: np.dtype[Any]) -> Any:
    import onnx
    from onnx import helper, numpy_helper

    if dtype not in (np.float32, np.float64):
        raise ValueError(f"the graph's input is float32 or float64, not {dtype}")
    graph = _Graph(model)
    if graph.needs_float64 and dtype != np.float64:
        raise ValueError(f"{graph.needs_float64}; export with dtype=np.float64")
    names = ["X", *(f"step{i}" for i in range(1, len(graph.steps))), "output"]
    nodes, constants = [], []
    for number, (operator, inputs, attributes) in enumerate(graph.steps, 1):
        sources = [names[v] if isinstance(v, int) else f"constant{number}_{i}" for i, v in enumerate(inputs)]
        constants += [
            numpy_helper.from_array(v, name)
            for v, name in zip(inputs, sources, strict=True)
            if not isinstance(v, int)
        ]
        attributes.pop("trainable", None)
        results = [names[number], f"places{number}"] if operator == "TopK" else [names[number]]
        nodes.append(helper.make_node(operator, sources, results, **attributes))
    x = helper.make_tensor_value_info("X", helper.np_dtype_to_tensor_dtype(dtype), ["rows", graph.width])
    y = helper.make_tensor_value_info(
        "output", graph.output_type, ["rows", model.about["network"]["widths"][-1]]
    )
    whole = helper.make_graph(nodes, "mlp_train", [x], [y], constants)
    result = helper.make_model(
        whole, producer_name="mlp_train", opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    )
    if path is not None:
        _check_replaceable(os.fspath(path))
        onnx.save(result, os.fspath(path))
    return result


def to_torch(model: Model) -> Any:
    from ._torch import Network

    graph = _Graph(model)
    return Network(graph.steps, graph.needs_float64).eval()
