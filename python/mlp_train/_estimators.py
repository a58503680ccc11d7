"""MLPClassifier, MLPRegressor and load."""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from . import _export, _tables, _training, _weights
from ._layers import Layers, has_one_logit
from ._library import NEW_RUN, PARTIAL_FIT, WARM_START, Model, Settings, Table
from ._parameters import Parameters, as_in_scikit_learn, flags_of

if TYPE_CHECKING:
    import onnx
    import torch

Self = TypeVar("Self", bound="_Network")

# With any of these, it matters how many rows there are, or in which order.
_GO_BY_ROWS = {"batch_size", "shuffle", "folds", "early_stopping", "patience", "metric"}
_NOT_FINITE = (  # programs that are written for scikit-learn look for its words
    "In scikit-learn this is: Solver produced non-finite parameter weights. "
    "The input data may contain large values and need to be preprocessed."
)


class _Splits(NamedTuple):
    """What a caller of `fit` says of the rows to hold out."""

    groups: Any = None
    time: Any = None
    x: Any = None
    y: Any = None

    def columns(self) -> dict[str, str | None]:
        """The settings for those that name a column of X."""
        rules = {"groups": self.groups, "time": self.time}
        return {name: rule for name, rule in rules.items() if isinstance(rule, str)}


_AT_RANDOM = _Splits()


class _Network(Parameters):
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
            _warn(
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

    def _targets(self, y: Any, flags: dict[str, str | None], sequel: int) -> np.ndarray:
        """y as numbers. It may add to the flags."""
        raise NotImplementedError

    def _name_classes(self, settings: Settings) -> None:
        """Only a classifier has any."""

    def fit(
        self: Self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | str | None = None,
        time: ArrayLike | str | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """X is an array, a sparse matrix or a data frame, which may have text, categories, dates and gaps.

        In every split that the fit makes, no group lies on both sides, and the held-out rows are later.
        Each of the two has a value for each row, or is the name of a column of X. `X_val` and `y_val` are
        held-out rows of the caller's own.
        """
        splits = _Splits(groups, time, X_val, y_val)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together, and only one of them is given")
        if not self.warm_start:
            for name in [name for name in vars(self) if name.endswith("_") or name in ("_model", "_layers")]:
                delattr(self, name)
        return self._train(X, y, sample_weight, WARM_START if self.warm_start else NEW_RUN, splits)

    def _takes_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit takes one epoch of steps, and solver='lbfgs' has none")
        return True

    def _start(self, parameters: dict[str, Any], sequel: int) -> Model | None:
        """The model that a run goes on from, if any. It may change the parameters."""
        if sequel == PARTIAL_FIT:
            parameters |= _for_one_epoch(parameters)
        if hasattr(self, "_model"):
            parameters |= {"init": None, "recipe": None if self.recipe == "best" else self.recipe}
            if self.recipe == "best":  # its members are one wide network now
                parameters["hidden_layer_sizes"] = None
            return self._fitted()
        if self._layers is None or not self._layers.are_changed():
            return None
        parameters |= {"activation": self.activation or "relu", "scale": self.scale or "none"}
        return self._layers.as_bare_model()

    def _train(
        self: Self, X: Any, y: Any, sample_weight: Any, sequel: int, splits: _Splits = _AT_RANDOM
    ) -> Self:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if np.ma.is_masked(y):
            raise ValueError("y has masked values; leave those rows out")
        parameters, frame, is_first = (
            self.get_params(deep=False),
            _tables.Frame.of(X),
            not hasattr(self, "_model"),
        )
        start = self._start(parameters, sequel)
        parameters, unused = as_in_scikit_learn(parameters)
        x = self._table(X, frame, None if is_first else self._model.names)
        if frame and frame.labels != list(range(len(frame.labels))):
            parameters |= {
                key: frame.names_of(parameters[key]) for key in ("categorical", "numeric", "ignore")
            }
        flags = flags_of(parameters) | splits.columns()
        targets, rows = self._targets(y, flags, sequel), x.rows
        check_consistent_length(range(rows), targets)
        weights = _weights.row_weights(sample_weight, rows)
        if "early_stopping" in flags and splits.x is None:
            _check_validation_rows(rows, parameters["validation_fraction"])
        if is_first and start is None and "init" not in flags:
            if rows == 1:  # which has no spread to be scaled by
                flags.setdefault("scale", "none")
            if sequel == PARTIAL_FIT:  # what is wild in the first rows may be usual in later ones
                flags["as_is"] = None
        may_merge = sequel == NEW_RUN and _GO_BY_ROWS.isdisjoint(flags) and self.recipe == "auto"
        if (
            may_merge
            and splits.groups is splits.time is None
            and (merged := _weights.with_copies_merged(X, targets, weights))
        ):
            x, targets, weights = _tables.table_of_array(merged[0]), *merged[1:]

        settings = Settings(flags)
        self._name_classes(settings)
        settings.set_start(start, sequel)
        settings.set_split_rules(*map(_tables.table_of_rule, (splits.groups, splits.time)))
        if splits.x is not None:
            known = {str(label) for label in frame.labels} if frame and not frame.is_by_place() else set()
            held = self._table(splits.x, _tables.Frame.of(splits.x), known if is_first else self._model.names)
            answers = self._targets(splits.y, dict(flags), PARTIAL_FIT)  # which keeps to the known classes
            if answers.size != len(answers) * (targets.size // len(targets)):
                raise ValueError(f"y_val has the shape {answers.shape}, and y has {targets.shape}")
            settings.set_validation(held, _tables.table_of_targets(answers, y))
        if weights is not None:
            settings.set_row_weights(weights)
        prints_epochs = bool(self.verbose) and ("solver" in flags or self.verbose is not True)
        verbose = None if self.verbose is None else bool(self.verbose)
        try:
            model = _training.train(x, _tables.table_of_targets(targets, y), settings, verbose, prints_epochs)
        except ValueError as error:
            if "is infinite or past the limit" in str(error) or "training diverged" in str(error):
                raise ValueError(f"{error}. {_NOT_FINITE}") from None
            raise
        if is_first:
            self._dtype = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
        self._take(model)
        self._record_run(is_first)
        self.notes_ = unused + model.notes
        _warn(note for note in self.notes_ if note.startswith("warning: "))
        if sequel != PARTIAL_FIT:
            self._warn_if_cut_short(flags)
        return self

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

    def _record_run(self, is_first: bool) -> None:
        """The curves and the count of rows go on from those of any earlier run."""
        earlier = {} if is_first else vars(self)
        epochs, stops_early = self.report_["epochs"], self.report_["recipe"].get("early_stopping")
        losses, scores = (
            [np.nan if epoch.get(key) is None else float(epoch[key]) for epoch in epochs]
            for key in ("train_loss", "validation_score")
        )
        self.n_iter_ = len(epochs)
        self.t_ = earlier.get("t_", 0) + self.n_iter_ * self.report_["train_rows"]
        self.loss_curve_ = earlier.get("loss_curve_", []) + losses
        self.loss_ = losses[-1] if losses else np.nan
        self.best_loss_ = None if stops_early else min(self.loss_curve_, default=np.inf)
        self.validation_scores_ = (earlier.get("validation_scores_") or []) + scores if stops_early else None
        self.best_validation_score_ = max([-np.inf, *scores]) if stops_early else None

    def _warn_if_cut_short(self, flags: dict[str, str | None]) -> None:
        """Only of a run that was to stop by itself."""
        awaited = "tol" in flags or self.solver == "lbfgs" or self.n_iter_no_change is not None
        awaited = awaited or ("early_stopping" in flags and "max_iter" in flags)
        ending, most = self.report_.get("ended_by"), self.report_["recipe"]["epochs"]
        if ending == "evaluations" or (awaited and ending is None and self.n_iter_ == most > 0):
            limit = "max_fun" if ending else "max_iter"
            message = f"Maximum iterations ({self.n_iter_}) reached before the fit converged; raise {limit}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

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
        _warn(notes)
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
        _warn(note for note in notes if note.startswith("warning: "))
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
        from ._torch import Network

        graph = _export.Graph(self._fitted(), reads_text=False)
        return Network(graph.steps, graph.needs_float64).eval()

    def to_onnx(
        self, path: str | os.PathLike[str] | None = None, dtype: type = np.float32
    ) -> onnx.ModelProto:
        """The same as an ONNX graph, whose numbers come in this dtype. It is also saved if there is a path.

        Its input is the matrix X or, if the model has text or dates, each column under its name.
        """
        from ._onnx import to_onnx

        return to_onnx(self._fitted(), path, np.dtype(dtype))


def _warn(notes: Any) -> None:
    for note in notes:
        warnings.warn(note.removeprefix("warning: "), stacklevel=3)


def _for_one_epoch(parameters: dict[str, Any]) -> dict[str, Any]:
    """What partial_fit changes. It cannot see the rows to come, so it takes scikit-learn's defaults."""
    for name in ("early_stopping", "patience", "folds"):
        if parameters[name]:
            raise ValueError(f"partial_fit does not support {name}={parameters[name]}")
    if parameters["recipe"] == "best" or parameters["learning_rate"] == "cosine":
        raise ValueError("partial_fit does not support recipe='best' or learning_rate='cosine'")
    defaults = {"learning_rate": "constant", "learning_rate_init": 0.001}
    return {name: value for name, value in defaults.items() if parameters[name] is None} | {"max_iter": 1}


def _check_validation_rows(rows: int, fraction: float | None) -> None:
    fraction = 0.1 if fraction is None else fraction
    if 0 <= rows * fraction <= 1:
        raise ValueError(
            f"The validation set is too small: validation_fraction={fraction} of {rows} rows is fewer than two"
        )


class MLPClassifier(ClassifierMixin, _Network):
    """A multilayer perceptron for classes, or for a matrix of yes-or-no labels.

    A parameter that is None is chosen from the data. docs/python.md lists them all.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(_Network._takes_steps)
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
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=self)
        if y.dtype.kind == "O" and any(label is None for label in y.flat):
            raise ValueError("y has missing values")
        check_classification_targets(y)
        labels = y.ndim == 2 and type_of_target(y) == "multilabel-indicator"
        if hasattr(self, "_model") and labels != self._labels:
            raise ValueError("y must have one class to a row, or a matrix of labels, as it had before")
        self._labels: bool = labels
        if labels:
            if flags.get("loss", "log_loss") == "log_loss":
                flags["loss"] = "bce"
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            return y
        y = column_or_1d(y, warn=True)
        present, places = np.unique(y, return_inverse=True)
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
            _warn(doubts)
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

    @available_if(_Network._takes_steps)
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
    _warn(model.notes)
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
