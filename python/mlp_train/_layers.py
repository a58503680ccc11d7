"""`coefs_` and `intercepts_`: a model's layers as scikit-learn has them, and a model from such layers."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import safetensors.numpy

from . import _export
from ._library import Model

Layer = tuple[np.ndarray, np.ndarray]  # weights as inputs x outputs, and biases


def has_one_logit(model: Model) -> bool:
    """scikit-learn gives two classes a single output: the second logit less the first."""
    return len(model.about["preprocessing"].get("classes", [])) == 2


class _Folding:
    """How a model's scaling folds into its first and last layers."""

    def __init__(self, model: Model) -> None:
        fitted, widths = model.about["preprocessing"], model.about["network"]["widths"]
        self.one_logit = has_one_logit(model)
        self.factors, self.shifts = np.ones(1), np.zeros(1)  # of the outputs
        if fitted["task"] == "regress":
            self.shifts, self.factors = _export.output_scaling(fitted)
        if model.about["recipe"]["loss"] == "poisson":
            self.shifts, self.factors = np.log(self.factors), np.ones(1)

        # The network's input for each column of X, or -1. Unless those are plain numbers, X is the inputs.
        self.inputs = np.arange(widths[0])
        self.offsets, self.divisors = np.zeros(widths[0]), np.ones(widths[0])
        columns = _export.input_columns(fitted)
        if all(_export._is_numeric(c) and c["role"] != "category" and "knots" not in c for c in columns):
            self.offsets, self.divisors = (
                np.broadcast_to(fitted["inputs"][key], widths[0]) for key in ("offsets", "divisors")
            )
            counts = np.array([_export._feature_count(column) for column in columns])
            of_feature: np.ndarray = np.append(np.argsort(_export._feature_order(fitted, widths[0])), -1)
            self.inputs = of_feature[np.where(counts > 0, counts.cumsum() - counts, -1)]

    def shown(self, stored: list[Layer]) -> list[Layer]:
        layers: list[Layer] = [(weight.astype(float), bias.astype(float)) for weight, bias in stored]
        weight, bias = layers[-1]
        if self.one_logit:
            weight, bias = np.diff(weight), np.diff(bias)
        layers[-1] = weight * self.factors, bias * self.factors + self.shifts
        weight, bias = layers[0][0] / self.divisors[:, None], layers[0][1]
        layers[0] = np.where(self.inputs[:, None] >= 0, weight[self.inputs], 0), bias - self.offsets @ weight
        return layers

    def stored_changes(self, changes: list[Layer]) -> list[Layer]:
        """What must be added to the stored layers for those shown to change so."""
        changes, (by_column, bias) = list(changes), changes[0]
        if by_column[self.inputs < 0].any():
            raise ValueError("coefs_ gives a weight to a column that the model leaves out")
        weight = np.zeros((len(self.divisors), by_column.shape[1]))
        weight[self.inputs[self.inputs >= 0]] = by_column[self.inputs >= 0]
        changes[0] = weight * self.divisors[:, None], bias + self.offsets @ weight
        weight, bias = (part / self.factors for part in changes[-1])
        changes[-1] = (weight * [0, 1], bias * [0, 1]) if self.one_logit else (weight, bias)
        return changes


def _tensors(layers: list[Layer], dtype: Any) -> dict[str, np.ndarray]:
    return {
        f"{2 * i}.{name}": np.ascontiguousarray(values.T, dtype)
        for i, layer in enumerate(layers)
        for name, values in zip(("weight", "bias"), layer, strict=True)
    }


class Layers:
    """The two lists that an estimator shows. Its user may change them, even in place, or give them first."""

    def __init__(self, model: Model | None = None, dtype: Any = float) -> None:
        layers = _Folding(model).shown(_export.layers(model)) if model else []
        self.coefs = [weight.astype(dtype) for weight, _ in layers]
        self.intercepts = [bias.astype(dtype) for _, bias in layers]
        self._remember()

    def _remember(self) -> None:
        self._known = [np.copy(values) for values in (*self.coefs, *self.intercepts)]

    def are_changed(self) -> bool:
        now = (*self.coefs, *self.intercepts)
        return len(now) != len(self._known) or not all(map(np.array_equal, now, self._known))

    def _checked(self) -> list[Layer]:
        if len(self.coefs) != len(self.intercepts) or not self.coefs:
            raise ValueError("coefs_ and intercepts_ need an array for each layer")
        pairs = zip(self.coefs, self.intercepts, strict=True)
        layers: list[Layer] = [
            (np.asarray(weight, float), np.ravel(bias).astype(float)) for weight, bias in pairs
        ]
        if not all(np.isfinite(part).all() for layer in layers for part in layer):
            raise ValueError("coefs_ and intercepts_ must be finite")
        return layers

    def as_bare_model(self) -> Model:
        return Model.from_bytes(safetensors.numpy.save(_tensors(self._checked(), float)))

    def written_into(self, model: Model) -> Model:
        """The model with these layers. Its preprocessing and its optimiser's state stay."""
        folding, stored, wanted = _Folding(model), _export.layers(model), self._checked()
        shown = folding.shown(stored)
        shapes = [(weight.shape, bias.shape) for weight, bias in shown]
        if [(weight.shape, bias.shape) for weight, bias in wanted] != shapes:
            raise ValueError(f"each layer's coefs_ and intercepts_ must keep their shapes, {shapes}")
        changes = [(w - v, b - c) for (w, b), (v, c) in zip(wanted, shown, strict=True)]
        pairs = zip(stored, folding.stored_changes(changes), strict=True)
        changed = _tensors([(w + v, b + c) for (w, b), (v, c) in pairs], stored[0][0].dtype)

        content = model.to_bytes(with_state=True)
        tensors = safetensors.numpy.load(content)
        if any(
            name not in tensors and not np.allclose(values, 0, atol=1e-4) for name, values in changed.items()
        ):
            raise ValueError("the model has no biases, so its intercepts_ cannot change")
        metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
        del metadata["checksum"]
        tensors = {name: changed.get(name, values) for name, values in tensors.items()}
        result = Model.from_bytes(safetensors.numpy.save(tensors, metadata))
        self._remember()
        return result
