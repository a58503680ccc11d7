"""MLPClassifier, MLPRegressor and load."""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from . import _export, _tables, _training
from ._library import Model, Settings, Table
from ._parameters import Parameters, flags_of

if TYPE_CHECKING:
    import onnx
    import torch

Self = TypeVar("Self", bound="_Network")


class _Network(Parameters):
    _model: Model
    as_is = False  # for an estimator that was pickled without it

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _table(self, X: Any, frame: _tables.Frame | None, fitting: bool) -> Table:
        if frame is None:
            return self._table_of_array(X, fitting)
        names = [str(label) for label in frame.labels]
        # The numbers that pandas gives an array's columns are places, unless the model has them as names.
        if fitting:
            by_place = frame.is_numbered() and frame.labels == sorted(frame.labels)
        else:
            by_place = frame.is_numbered() and self._model.names.isdisjoint(names)
        if by_place and frame.fits_a_matrix():
            return self._table_of_array(X[sorted(frame.labels)], fitting)
        if fitting:
            self.n_features_in_ = len(names)
            if all(isinstance(label, str) for label in frame.labels):
                self.feature_names_in_ = np.array(names, dtype=object)
        elif not by_place and not self._model.names:
            _warn(
                [f"X has column names, but {type(self).__name__} was fitted without, so they go by position"]
            )
        return frame.in_order().table(named=False) if by_place else frame.table(named=True)

    def _table_of_array(self, X: Any, fitting: bool) -> Table:
        # scikit-learn's checks would take longer than predicting a row.
        plain = type(X) is np.ndarray and X.dtype.char in "fd" and X.ndim == 2 and len(X) > 0
        if plain and not (fitting or self._model.names) and X.shape[1] == self.n_features_in_:
            return Table.of_matrix(X)
        mask = np.ma.getmaskarray(X) if np.ma.is_masked(X) else None
        values = validate_data(
            self, X, reset=fitting, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
        return _tables.table_of_array(values, mask)

    def _targets(self, y: Any, flags: dict[str, str | None]) -> np.ndarray:
        """y as numbers. It may add to the flags."""
        raise NotImplementedError

    def _name_classes(self, settings: Settings) -> None:
        """Only a classifier has any."""

    def fit(self: Self, X: ArrayLike, y: ArrayLike) -> Self:
        """X is an array or a data frame, which may have text, categories, dates and gaps."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if np.ma.is_masked(y):
            raise ValueError("y has masked values; leave those rows out")
        parameters, frame = self.get_params(deep=False), _tables.Frame.of(X)
        x = self._table(X, frame, fitting=True)
        if frame and frame.labels != list(range(len(frame.labels))):
            parameters |= {
                key: frame.names_of(parameters[key]) for key in ("categorical", "numeric", "ignore")
            }
        flags = flags_of(parameters)
        targets = self._targets(y, flags)
        check_consistent_length(range(x.rows), targets)
        settings = Settings(flags)
        self._name_classes(settings)
        model = _training.train(x, _tables.table_of_targets(targets, y), settings, self.verbose)
        self._take(model)
        epochs = model.about["epochs"]
        self.loss_curve_ = [epoch["train_loss"] for epoch in epochs]
        self.loss_ = self.loss_curve_[-1] if epochs else float("nan")
        self.n_iter_ = len(epochs)
        self.notes_ = model.notes
        _warn(note for note in self.notes_ if note.startswith("warning: "))
        return self

    def _take(self, model: Model) -> None:
        self._model = model
        self.report_ = {key: value for key, value in model.about.items() if key != "preprocessing"}
        self.n_outputs_ = model.about["network"]["widths"][-1]
        self.n_layers_ = len(model.about["network"]["widths"])

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def _apply(self, X: Any, only_preprocess: bool = False) -> np.ndarray:
        model = self._fitted()
        flags = flags_of({key: getattr(self, key) for key in ("device", "n_jobs", "day_first", "as_is")})
        typed = "has_units" in model.about["preprocessing"]  # format versions 1 and 2 took periods as text
        table = self._table(X, _tables.Frame.of(X, periods_as_dates=typed), fitting=False)
        result, notes = model.apply(table, Settings(flags) if flags else None, only_preprocess)
        _warn(notes)
        return result

    def preprocess(self, X: ArrayLike) -> np.ndarray:
        """The network's inputs: X encoded and scaled."""
        return self._apply(X, only_preprocess=True)

    @property
    def coefs_(self) -> list[np.ndarray]:
        """With `intercepts_`, the layers from X to the logits or the targets: see docs/python.md."""
        return [weight for weight, _ in _export.unscaled_layers(self._fitted())]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [bias for _, bias in _export.unscaled_layers(self._fitted())]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors file, which `load` and the command read."""
        self._fitted().save(path)

    def to_torch(self) -> torch.nn.Module:
        """A module from X to `predict_proba`, or a regressor's `predict` as a matrix.

        If the model has text or dates, its input is `preprocess(X)` instead, and a warning says so.
        """
        return _export.to_torch(self._fitted())

    def to_onnx(
        self, path: str | os.PathLike[str] | None = None, dtype: type = np.float32
    ) -> onnx.ModelProto:
        """The same as an ONNX graph, whose input X has this dtype. It is also saved if there is a path."""
        return _export.to_onnx(self._fitted(), path, np.dtype(dtype))


def _warn(notes: Any) -> None:
    for note in notes:
        warnings.warn(note.removeprefix("warning: "), stacklevel=3)


class MLPClassifier(ClassifierMixin, _Network):
    """A multilayer perceptron for classes, or for a matrix of yes-or-no labels.

    A parameter that is None is chosen from the data. docs/python.md lists them all.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _targets(self, y: Any, flags: dict[str, str | None]) -> np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=self)
        if y.dtype.kind == "O" and any(label is None for label in y.flat):
            raise ValueError("y has missing values")
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            flags.setdefault("loss", "bce")
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            self._labels = True
            return y
        self.classes_, places = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        self._labels = False
        if len(self.classes_) < 2:
            raise ValueError(f"y has one class, {self.classes_[0]}, so there is nothing to learn")
        return places

    def _name_classes(self, settings: Settings) -> None:
        given = self.class_weight if isinstance(self.class_weight, dict) else None
        if given is not None and self._labels:
            raise ValueError("class_weight is for classes, and y has several labels to a row")
        if not self._labels:
            classes = self.classes_.tolist()
            _check_class_weight(given or {}, classes)
            weights = None if given is None else [given.get(name, 1.0) for name in classes]
            settings.set_classes([str(name) for name in self.classes_], _class_type(self.classes_), weights)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self._apply(X)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._apply(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        chances = self._apply(X)
        return (chances > 0.5).astype(self._label_type) if self._labels else self.classes_[chances.argmax(1)]


class MLPRegressor(RegressorMixin, _Network):
    """A multilayer perceptron for one numeric target, or several.

    A parameter that is None is chosen from the data. docs/python.md lists them all.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, flags: dict[str, str | None]) -> np.ndarray:
        if flags.setdefault("loss", "mse") != "mse" or self.class_weight is not None:
            raise ValueError("a regressor has the loss 'mse', and no class_weight")
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)

    def predict(self, X: ArrayLike) -> np.ndarray:
        values = self._apply(X)
        return values[:, 0] if self.n_outputs_ == 1 else values


def _check_class_weight(weights: dict[Any, float], classes: list[Any]) -> None:
    """It may name a class that these rows lack, as happens in a fold."""
    absent = [name for name in weights if name not in classes]
    if any(isinstance(name, str) != isinstance(classes[0], str) for name in absent):
        raise ValueError(f"class_weight names {absent}, but the classes of y are such as {classes[0]!r}")
    if absent and any(name not in weights for name in classes):
        _warn([f"class_weight names {absent}, which y lacks. The classes that it does not name weigh 1"])


def _class_type(classes: np.ndarray) -> str:
    kind = np.array(classes.tolist()).dtype.kind if classes.dtype.kind == "O" else classes.dtype.kind
    return {"b": "boolean", "i": "integer", "u": "integer", "f": "float", "M": "date"}.get(kind, "text")


def _classes_of(fitted: dict[str, Any]) -> np.ndarray:
    """A file holds them as text. Without their type, those that spell numbers or booleans become these."""
    names, kind = fitted["classes"], fitted.get("class_type")
    if kind == "date":
        return np.array(names, "datetime64")
    if kind == "boolean" or (kind is None and names == ["False", "True"]):
        return np.array([name == "True" for name in names])
    for number, word in ((int, "integer"), (float, "float")):
        with contextlib.suppress(ValueError):
            if kind == word or (kind is None and [str(number(name)) for name in names] == names):
                return np.array([number(name) for name in names])
    return np.array(names, dtype=object)


def load(path: str | os.PathLike[str]) -> MLPClassifier | MLPRegressor:
    """Reads a model that `save` or the command wrote."""
    model = Model.load(path)
    _warn(model.notes)
    fitted, network = model.about["preprocessing"], model.about["network"]
    estimator = MLPRegressor() if fitted["task"] == "regress" else MLPClassifier()
    estimator.set_params(
        hidden_layer_sizes=tuple(network["widths"][1:-1]),
        activation=network["activation"],
        no_bias=not network["bias"],
    )
    estimator._take(model)
    names = [column.get("name", "") for column in _export.input_columns(fitted)]
    estimator.n_features_in_ = len(names)
    if any(names):
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if isinstance(estimator, MLPClassifier):
        estimator._labels, estimator._label_type = fitted["task"] == "multilabel", np.dtype(int)
        estimator.classes_ = np.arange(estimator.n_outputs_) if estimator._labels else _classes_of(fitted)
    return estimator
