"""MLPClassifier, MLPRegressor and load."""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_array,
    column_or_1d,
)

from . import _export, _weights
from ._fitting import Trainable
from ._library import PARTIAL_FIT, Model, Settings
from ._network import warn_of


class MLPClassifier(ClassifierMixin, Trainable):
    """A multilayer perceptron for classes, or for a matrix of yes-or-no labels.

    A parameter that is None is chosen from the data. docs/python.md lists them all.
    """

    classes_: np.ndarray
    _labels: bool  # y is a matrix of them

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(Trainable._takes_steps)
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> MLPClassifier:
        """One more epoch, on these rows. The first call needs all the classes, and fits the scaling."""
        if (
            hasattr(self, "classes_")
            and classes is not None
            and not np.array_equal(np.unique(classes), self.classes_)
        ):
            raise ValueError(
                f"`classes={classes}` is not the same as on the last call, which was {self.classes_}"
            )
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            self.classes_ = np.unique(classes)
        return self._train(X, y, sample_weight, PARTIAL_FIT)

    def _targets(self, y: Any, flags: dict[str, str | None], sequel: int) -> np.ndarray:
        y = y.toarray() if sparse.issparse(y) else y
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=self)
        if y.dtype.kind == "O" and any(label is None for label in y.flat):
            raise ValueError("y has missing values")
        codes = _count_of_codes(y)
        if not codes:  # which would pass, after being sorted twice
            check_classification_targets(y)
        labels = y.ndim == 2 and type_of_target(y) == "multilabel-indicator"
        if hasattr(self, "_model") and labels != self._labels:
            raise ValueError("y must have one class to a row, or a matrix of labels, as it had before")
        self._labels = labels
        if labels:
            if flags.get("loss", "log_loss") == "log_loss":
                flags["loss"] = "bce"
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            return y
        y = column_or_1d(y, warn=True)
        present, places = _classes_and_places(y, codes or _count_of_codes(y))
        if sequel == PARTIAL_FIT:
            known = {name: place for place, name in enumerate(self.classes_.tolist())}
            if not known.keys() >= set(present.tolist()):
                raise ValueError(
                    f"`y` has classes not in `self.classes_`: it has {present}, and those are {self.classes_}"
                )
            return np.array([known[name] for name in present.tolist()])[places]
        if hasattr(self, "_model") and present.tolist() != self.classes_.tolist():
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {present}"
            )
        self.classes_ = present
        if len(present) == 1:
            warnings.warn(
                f"y has one class, {present[0]}, so there is nothing to learn", RuntimeWarning, stacklevel=4
            )
        if len(present) == 2 and "early_stopping" in flags:
            train_test_split(
                places, stratify=places[:, None] > 0, test_size=0.5, random_state=0
            )  # refuses a class of one row
        return places

    def _name_classes(self, settings: Settings) -> None:
        if self._labels and isinstance(self.class_weight, dict):
            raise ValueError("class_weight is for classes, and y has several labels to a row")
        if self._labels:
            return
        weights = None
        if isinstance(self.class_weight, dict):
            weights, doubts = _weights.class_weights(self.class_weight, self.classes_.tolist())
            warn_of(doubts)
        settings.set_classes([str(name) for name in self.classes_], _class_type(self.classes_), weights)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self._apply(X)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._apply(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        chances = self._apply(X)
        return (chances > 0.5).astype(self._label_type) if self._labels else self.classes_[chances.argmax(1)]


class MLPRegressor(RegressorMixin, Trainable):
    """A multilayer perceptron for one numeric target, or several.

    A parameter that is None is chosen from the data. docs/python.md lists them all.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @available_if(Trainable._takes_steps)
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> MLPRegressor:
        """One more epoch, on these rows. The first call fits the scaling."""
        return self._train(X, y, sample_weight, PARTIAL_FIT)

    def _targets(self, y: Any, flags: dict[str, str | None], sequel: int) -> np.ndarray:
        if (
            flags.get("loss") in ("cross-entropy", "log_loss", "brier", "bce")
            or self.class_weight is not None
        ):
            raise ValueError(
                "a regressor has no class_weight, and its loss is mse, mae, huber, poisson or quantile"
            )
        if "quantiles" not in flags:
            flags.setdefault("loss", "mse")
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)

    def _quantiles(self) -> list[float]:
        return self._fitted().about["preprocessing"].get("quantiles", [])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Rows x targets x quantiles, without an axis of one target or of one quantile."""
        values, fitted = self._apply(X), self._model.about["preprocessing"]
        if self._dtype == np.float32 and getattr(X, "dtype", None) == np.float32 and _suits_float32(fitted):
            values = values.astype(np.float32)
        sides = [side for side in (len(fitted["target_names"]), len(self._quantiles())) if side > 1]
        return values.reshape(len(values), *sides)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R2. Of several quantiles, that of the one nearest the median."""
        values, levels = self.predict(X), np.array(self._quantiles())
        if len(levels) > 1:
            values = values[..., np.abs(levels - 0.5).argmin()]
        return r2_score(y, values, sample_weight=sample_weight)


def _count_of_codes(y: np.ndarray) -> int:
    """Their bound, if they are small whole numbers, which are much quicker to count than to sort. Else 0."""
    if y.ndim != 1 or y.dtype.kind not in "biu" or y.min() < 0:
        return 0
    count = int(y.max()) + 1
    return count if 2 * count <= len(y) else 0


def _classes_and_places(y: np.ndarray, codes: int) -> tuple[np.ndarray, np.ndarray]:
    if not codes:
        return np.unique(y, return_inverse=True)
    numbers: np.ndarray = y.astype(np.intp, copy=False)
    present = np.bincount(numbers[:10_000], minlength=codes) > 0  # the first rows often have them all
    if not present.all():
        present = np.bincount(numbers) > 0
    places = numbers if present.all() else (present.cumsum() - 1)[numbers]
    return np.flatnonzero(present).astype(y.dtype), places


def _suits_float32(fitted: dict[str, Any]) -> bool:
    """Whether it would round the targets by under a thousandth of their spread."""
    offsets, divisors = _export.output_scaling(fitted)
    return bool((np.abs(offsets) * 2.0**-24 < 1e-3 * divisors).all())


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
    warn_of(model.notes)
    fitted, network = model.about["preprocessing"], model.about["network"]
    estimator = MLPRegressor() if fitted["task"] == "regress" else MLPClassifier()
    estimator.set_params(
        hidden_layer_sizes=tuple(network["widths"][1:-1]),
        activation=network["activation"],
        no_bias=not network["bias"],
    )
    if fitted["task"] == "regress" and model.about["recipe"]["loss"] != "mse":
        estimator.set_params(loss=model.about["recipe"]["loss"], quantiles=fitted.get("quantiles"))
    estimator._take(model)
    names = [column.get("name", "") for column in _export.input_columns(fitted)]
    estimator.n_features_in_ = len(names)
    if any(names):
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if isinstance(estimator, MLPClassifier):
        estimator._labels, estimator._label_type = fitted["task"] == "multilabel", np.dtype(int)
        estimator.classes_ = np.arange(estimator.n_outputs_) if estimator._labels else _classes_of(fitted)
    return estimator
