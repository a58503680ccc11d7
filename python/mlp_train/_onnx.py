"""Writes the steps of _export.py as an ONNX graph."""

from __future__ import annotations

import contextlib
import os
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ._export import Graph
from ._library import Model

_WITH_TWO_RESULTS = ("TopK", "StringSplit")  # of which only the first is used


def _check_replaceable(path: str) -> None:
    """An output replaces only an empty file, or one of its own kind."""
    if not os.path.isfile(path) or os.path.getsize(path) == 0:
        return
    with contextlib.suppress(Exception):  # each of ONNX's formats has errors of its own
        if onnx.load(path, load_external_data=False).graph.node:
            return
    raise ValueError(
        f"{path}: is not an ONNX model, and to_onnx would replace it; "
        "give another file, or remove this one first"
    )


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def to_onnx(model: Model, path: str | os.PathLike[str] | None, dtype: np.dtype[Any]) -> onnx.ModelProto:
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"the graph's input is float32 or float64, not {dtype}")
    graph = Graph(model, reads_text=True)
    if graph.needs_float64 and dtype != np.float64:
        raise ValueError(f"{graph.needs_float64}; export with dtype=np.float64")
    numbers, taken = helper.np_dtype_to_tensor_dtype(dtype), {"output"}
    names = ["X", *(f"/step{i}" for i in range(1, len(graph.steps))), "output"]
    nodes, constants, columns = [], [], []
    for number, (operator, inputs, attributes) in enumerate(graph.steps, 1):
        if operator == "Input":
            names[number] = _unique(attributes["name"], taken)
            columns.append(
                helper.make_tensor_value_info(names[number], attributes["type"] or numbers, ["rows"])
            )
            continue
        sources = [names[v] if isinstance(v, int) else f"/constant{number}_{i}" for i, v in enumerate(inputs)]
        constants += [
            numpy_helper.from_array(v, name)
            for v, name in zip(inputs, sources, strict=True)
            if not isinstance(v, int)
        ]
        attributes.pop("trainable", None)
        results = [names[number], f"/unused{number}"] if operator in _WITH_TWO_RESULTS else [names[number]]
        nodes.append(helper.make_node(operator, sources, results, **attributes))
    x = helper.make_tensor_value_info("X", numbers, ["rows", graph.width])
    y = helper.make_tensor_value_info(
        "output", graph.output_type, ["rows", model.about["network"]["widths"][-1]]
    )
    opsets = [helper.make_opsetid("", 20)]
    opsets += [helper.make_opsetid(domain, 4) for domain in {node.domain for node in nodes} - {""}]
    whole = helper.make_graph(nodes, "mlp_train", columns or [x], [y], constants)
    result = helper.make_model(whole, producer_name="mlp_train", opset_imports=opsets, ir_version=9)
    if path is not None:
        _check_replaceable(os.fspath(path))
        onnx.save(result, os.fspath(path))
    return result
