"""What both estimators do with a model once they have one: read rows, predict, show and save it."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from . import _export, _tables
from ._layers import Layers, has_one_logit
from ._library import Model, Settings, Table
from ._parameters import Parameters, flags_of

if TYPE_CHECKING:
    import onnx
    import torch


class Network(Parameters):
    _model: Model
    _layers: Layers | None = None  # once someone has asked for coefs_ or intercepts_, or given them
    _dtype: type = np.float64  # of the X that it was fitted to

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _table(self, X: Any, frame: _tables.Frame | None, known: set[str] | None) -> Table:
        """`known` is the names of the training columns, or None if X is the first that is fitted to."""
        if frame is None:
            return self._table_of_array(X, known)
        names = [str(label) for label in frame.labels]
        # The numbers that pandas gives an array's columns are places, unless the model has them as names.
        by_place = frame.is_by_place() if known is None else frame.is_numbered() and known.isdisjoint(names)
        if by_place and frame.fits_a_matrix():
            return self._table_of_array(X[sorted(frame.labels)], known)
        if known is None:
            self.n_features_in_ = len(names)
            if all(isinstance(label, str) for label in frame.labels):
                self.feature_names_in_ = np.array(names, dtype=object)
        elif not by_place and not known:
            warn_of(
                [f"X has column names, but {type(self).__name__} was fitted without, so they go by position"]
            )
        return frame.in_order().table(named=False) if by_place else frame.table(named=True)

    def _table_of_array(self, X: Any, known: set[str] | None) -> Table:
        # scikit-learn's checks would take longer than predicting a row.
        plain = type(X) is np.ndarray and X.dtype.char in "fd" and X.ndim == 2 and len(X) > 0
        if plain and known == set() and X.shape[1] == self.n_features_in_:
            return Table.of_matrix(X)
        mask = np.ma.getmaskarray(X) if np.ma.is_masked(X) else None
        values = validate_data(
            self, X, reset=known is None, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
        return _tables.table_of_array(values, mask)

    def _take(self, model: Model) -> None:
        self._model, self._layers = model, None
        self.report_ = {key: value for key, value in model.about.items() if key != "preprocessing"}
        self.n_outputs_ = model.about["network"]["widths"][-1] - has_one_logit(model)
        self.n_layers_ = len(model.about["network"]["widths"])
        if model.about["preprocessing"]["task"] == "regress":
            self.out_activation_ = "exp" if model.about["recipe"]["loss"] == "poisson" else "identity"
        else:
            self.out_activation_ = (
                "softmax" if len(model.about["preprocessing"].get("classes", [])) > 2 else "logistic"
            )

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        if self._layers is not None and self._layers.are_changed():
            self._model = self._layers.written_into(self._model)
        return self._model

    def _new_rows(self, X: Any) -> tuple[Table, Settings | None]:
        model = self._fitted()
        flags = flags_of({key: getattr(self, key) for key in ("device", "n_jobs", "day_first", "as_is")})
        typed = "has_units" in model.about["preprocessing"]  # format versions 1 and 2 took periods as text
        table = self._table(X, _tables.Frame.of(X, periods_as_dates=typed), model.names)
        return table, Settings(flags) if flags else None

    def _apply(self, X: Any, only_preprocess: bool = False) -> np.ndarray:
        table, settings = self._new_rows(X)
        result, notes = self._model.apply(table, settings, only_preprocess)
        warn_of(notes)
        return result

    def preprocess(self, X: ArrayLike) -> np.ndarray:
        """The network's inputs: X encoded and scaled."""
        return self._apply(X, only_preprocess=True)

    def importance(self, X: ArrayLike, y: ArrayLike) -> dict[str | int, float]:
        """How much the loss on these rows rises when each column is shuffled, from the most to the least."""
        model = self._fitted()
        x, settings = self._new_rows(X)
        if "classes" in model.about["preprocessing"]:
            targets = _tables.table_of_classes(column_or_1d(y))
        else:
            targets = _tables.table_of_targets(check_array(y, ensure_2d=False, dtype=np.float64), None)
        rises, notes = model.importance(x, targets, settings, self.n_features_in_)
        warn_of(note for note in notes if note.startswith("warning: "))
        names = [
            column.get("name", place)
            for place, column in enumerate(_export.input_columns(model.about["preprocessing"]))
        ]
        return {names[place]: float(rises[place]) for place in np.argsort(-rises, kind="stable")}

    def _shown_layers(self, to_set: bool = False) -> Layers:
        if self._layers is None:
            is_given_first = to_set and not hasattr(self, "_model")
            self._layers = Layers() if is_given_first else Layers(self._fitted(), self._dtype)
        return self._layers

    @property
    def coefs_(self) -> list[np.ndarray]:
        """With `intercepts_`, the layers from X to the logits or the targets: see docs/python.md."""
        return self._shown_layers().coefs

    @coefs_.setter
    def coefs_(self, values: list[np.ndarray]) -> None:
        self._shown_layers(to_set=True).coefs = list(values)

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return self._shown_layers().intercepts

    @intercepts_.setter
    def intercepts_(self, values: list[np.ndarray]) -> None:
        self._shown_layers(to_set=True).intercepts = list(values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors file, which `load` and the command read."""
        self._fitted().save(path)

    def to_torch(self) -> torch.nn.Module:
        """A module from X to `predict_proba`, or a regressor's `predict` as a matrix.

        If the model has text or dates, its input is `preprocess(X)` instead, and a warning says so.
        """
        from . import _torch

        graph = _export.Graph(self._fitted(), reads_text=False)
        return _torch.Network(graph.steps, graph.needs_float64).eval()

    def to_onnx(
        self, path: str | os.PathLike[str] | None = None, dtype: type = np.float32
    ) -> onnx.ModelProto:
        """The same as an ONNX graph, whose numbers come in this dtype. It is also saved if there is a path.

        Its input is the matrix X or, if the model has text or dates, each column under its name.
        """
        from ._onnx import to_onnx

        return to_onnx(self._fitted(), path, np.dtype(dtype))


def warn_of(notes: Any) -> None:
    for note in notes:
        warnings.warn(note.removeprefix("warning: "), stacklevel=3)
