"""How both estimators come by a model: fit, and what partial_fit shares with it."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import (
    check_consistent_length,
)

from . import _tables, _training, _weights
from ._library import NEW_RUN, PARTIAL_FIT, WARM_START, Model, Settings, Table
from ._network import Network, warn_of
from ._parameters import as_in_scikit_learn, flags_of

Self = TypeVar("Self", bound="Trainable")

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
    weights: Any = None

    def columns(self) -> dict[str, str | None]:
        """The settings for those that name a column of X."""
        rules = {"groups": self.groups, "time": self.time}
        return {name: rule for name, rule in rules.items() if isinstance(rule, str)}


_AT_RANDOM = _Splits()


class Trainable(Network):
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
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """X is an array, a sparse matrix or a data frame, which may have text, categories, dates and gaps.

        In every split that the fit makes, no group lies on both sides, and the held-out rows are later.
        Each of the two has a value for each row, or is the name of a column of X. `X_val` and `y_val` are
        held-out rows of the caller's own, and `sample_weight_val` their weights.
        """
        splits = _Splits(groups, time, X_val, y_val, sample_weight_val)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together, and only one of them is given")
        if X_val is None and sample_weight_val is not None:
            raise ValueError("sample_weight_val needs X_val, the rows that it weighs")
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
        parameters, frame = self.get_params(deep=False), _tables.Frame.of(X)
        is_first = not hasattr(self, "_model")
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
        may_merge = sequel == NEW_RUN and splits.groups is splits.time is None and self.recipe == "auto"
        if (
            may_merge
            and _GO_BY_ROWS.isdisjoint(flags)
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
            held.set_weights(_weights.row_weights(splits.weights, held.rows))
            settings.set_validation(held, _tables.table_of_targets(answers, y))
        x.set_weights(weights)
        model = self._run(x, _tables.table_of_targets(targets, y), settings, "solver" in flags)
        if is_first:
            self._dtype = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
        self._take(model)
        self._record_run(is_first)
        self.notes_ = unused + model.notes
        warn_of(note for note in self.notes_ if note.startswith("warning: "))
        if sequel != PARTIAL_FIT:
            self._warn_if_cut_short(flags)
        return self

    def _run(self, x: Table, y: Table, settings: Settings, names_solver: bool) -> Model:
        prints_epochs = bool(self.verbose) and (names_solver or self.verbose is not True)
        verbose = None if self.verbose is None else bool(self.verbose)
        try:
            return _training.train(x, y, settings, verbose, prints_epochs)
        except ValueError as error:
            if "is infinite or past the limit" in str(error) or "training diverged" in str(error):
                raise ValueError(f"{error}. {_NOT_FINITE}") from None
            raise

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
            f"The validation set is too small: validation_fraction={fraction} of {rows} rows is under two"
        )
