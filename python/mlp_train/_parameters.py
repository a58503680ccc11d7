"""The estimators' parameters. The library knows each by its name here: see trainer/api/settings/table.h."""

from __future__ import annotations

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

Columns = Sequence[str | int] | str | None

# Python's spellings of values that the library spells otherwise.
_WORDS = {
    "activation": {"logistic": "sigmoid"},
    "batch_size": {"auto": "200"},
    "n_iter_no_change": {"inf": "1000000"},
    "nesterovs_momentum": {"True": "yes", "False": "no"},
    "shuffle": {"True": "epoch", "False": "never"},
    "day_first": {"True": "yes", "False": "no"},
}


class Parameters(BaseEstimator):
    """Each parameter that is None is chosen from the data, as `mlp_train train` chooses it."""

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        *,
        recipe: str = "auto",
        solver: str | None = None,
        alpha: float | None = None,
        batch_size: int | str | None = None,
        learning_rate: str | None = None,
        learning_rate_init: float | None = None,
        max_iter: int | None = None,
        shuffle: bool | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        momentum: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float | None = None,
        n_iter_no_change: float | None = None,
        power_t: float | None = None,
        tol: float | None = None,
        warm_start: bool = False,
        nesterovs_momentum: bool | None = None,
        beta_1: float | None = None,
        beta_2: float | None = None,
        epsilon: float | None = None,
        max_fun: int | None = None,
        convention: str | None = None,
        weight_decay: float | None = None,
        patience: int | None = None,
        quantiles: Sequence[float] | float | None = None,
        dropout: float | None = None,
        label_smoothing: float | None = None,
        clip_norm: float | None = None,
        loss: str | None = None,
        metric: str | None = None,
        class_weight: str | dict[Any, float] | None = None,
        folds: int | None = None,
        no_bias: bool = False,
        init: str | os.PathLike[str] | None = None,
        scale: str | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        day_first: bool | None = None,
        as_is: bool = False,
        precision: str | None = None,
        engine: str | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.recipe = recipe
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.momentum = momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.power_t = power_t
        self.tol = tol
        self.warm_start = warm_start
        self.nesterovs_momentum = nesterovs_momentum
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.max_fun = max_fun
        self.convention = convention
        self.weight_decay = weight_decay
        self.patience = patience
        self.quantiles = quantiles
        self.dropout = dropout
        self.label_smoothing = label_smoothing
        self.clip_norm = clip_norm
        self.loss = loss
        self.metric = metric
        self.class_weight = class_weight
        self.folds = folds
        self.no_bias = no_bias
        self.init = init
        self.scale = scale
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.day_first = day_first
        self.as_is = as_is
        self.precision = precision
        self.engine = engine
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator from an earlier version lacks the parameters that came later."""
        super().__setstate__(vars(Parameters()) | state)


# scikit-learn accepts these with any solver, as a search over solvers needs, and uses them only with some.
_ADAMS = ("beta_1", "beta_2", "epsilon")
_SGDS = ("momentum", "nesterovs_momentum", "power_t")
_OF_STEPS = (
    "batch_size",
    "learning_rate",
    "learning_rate_init",
    "shuffle",
    "early_stopping",
    "n_iter_no_change",
)
_UNUSED_BY = {
    "adam": (*_SGDS, "max_fun"),
    "adamw": ("nesterovs_momentum", "max_fun"),
    "sgd": (*_ADAMS, "max_fun"),
    "lbfgs": (*_ADAMS, *_SGDS, *_OF_STEPS),
}


def as_in_scikit_learn(parameters: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The parameters that take effect there, with what they imply; and a note for each that does not."""
    given, notes = dict(parameters), []

    def leave_out(name: str, reason: str) -> None:
        if given[name] is not None and given[name] is not False:
            notes.append(f"{name}={given[name]!r} is not used {reason}, as in scikit-learn")
        given[name] = None

    if given["solver"] is None and any(given[name] is not None for name in ("learning_rate_init", *_ADAMS)):
        given["solver"] = "adam"
    solver = given["solver"] or "adam"
    for name in _UNUSED_BY.get(solver, ()):
        leave_out(name, f"by solver={solver!r}")
    if solver == "adam" and given["learning_rate"] in ("invscaling", "adaptive"):
        leave_out("learning_rate", "by solver='adam'")
        given["learning_rate"] = "constant"
    if solver == "sgd":
        given["convention"] = given["convention"] or "scikit-learn"
    if given["learning_rate"] != "invscaling":
        leave_out("power_t", "without learning_rate='invscaling'")
    if not (given["early_stopping"] or given["tol"] is not None or given["learning_rate"] == "adaptive"):
        leave_out("n_iter_no_change", "without tol or early_stopping")
    if not (given["early_stopping"] or given["patience"] or given["metric"]):
        leave_out("validation_fraction", "without early_stopping")
    if not isinstance(given["random_state"], Integral):
        given["random_state"] = check_random_state(given["random_state"]).randint(2**31)
    return given, notes


def _spelt(name: str, value: Any) -> str | None:
    """None leaves the setting to the library."""
    if name == "hidden_layer_sizes":
        return "-".join(map(str, np.ravel(value).tolist())) or "none"
    if name == "quantiles":
        return ",".join(map(str, np.ravel(value)))
    if (
        name == "n_jobs" and isinstance(value, Integral) and int(value) < 0
    ):  # -1 is every core, -2 all but one
        return None if value == -1 else str(max(joblib.cpu_count() + 1 + int(value), 1))
    if name in ("categorical", "numeric", "ignore") and not isinstance(value, str):
        return ",".join(column if isinstance(column, str) else str(column + 1) for column in value) or None
    if isinstance(value, dict):
        return None
    return _WORDS.get(name, {}).get(str(value), str(value))


def flags_of(parameters: dict[str, Any]) -> dict[str, str | None]:
    """The parameters that are given, with their values as the library reads them. A switch has None."""
    parameters = dict(parameters)
    for own in ("verbose", "warm_start"):
        parameters.pop(own, None)
    flags: dict[str, str | None] = {
        name: None for name in ("no_bias", "as_is", "early_stopping") if parameters.pop(name, False)
    }
    for name, value in parameters.items():
        if value is not None and (text := _spelt(name, value)) is not None:
            flags[name] = text
    return flags
