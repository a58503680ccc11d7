"""Runs the steps of _export.py in PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from ._export import Step

_OPERATORS: dict[str, Any] = {
    "Add": torch.add,
    "Cast": lambda values, to: values.to({1: torch.float32, 11: torch.float64}[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Div": torch.div,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Gather": lambda values, places, axis: values.index_select(axis, places),
    "Identity": lambda values: values,
    "IsNaN": torch.isnan,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Softmax": lambda values: values.softmax(-1),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "TopK": lambda values, _all, largest: values.sort(descending=bool(largest)).values,
    "Where": torch.where,
}


class Network(torch.nn.Module):
    """The layers' weights and biases are parameters, so it can be trained further. The rest are buffers."""

    def __init__(self, steps: list[Step], needs_float64: str | None) -> None:
        super().__init__()
        self.needs_float64 = needs_float64  # the reason, if X does
        self.steps: list[Step] = []
        for number, (operator, inputs, attributes) in enumerate(steps):
            in_layer = attributes.pop("trainable", False)
            names = tuple(v if isinstance(v, int) else f"step{number}_{i}" for i, v in enumerate(inputs))
            for name, value in zip(names, inputs, strict=True):
                if isinstance(name, str) and in_layer:
                    self.register_parameter(name, torch.nn.Parameter(torch.tensor(value)))
                elif isinstance(name, str):
                    self.register_buffer(name, torch.tensor(value))
            self.steps.append((operator, names, attributes))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.needs_float64 and x.dtype == torch.float32:
            raise ValueError(f"{self.needs_float64}; give X as float64")
        results = [x]
        for operator, inputs, attributes in self.steps:
            values = [results[name] if isinstance(name, int) else getattr(self, name) for name in inputs]
            results.append(_OPERATORS[operator](*values, **attributes))
        return results[-1]
