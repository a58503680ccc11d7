"""The estimators' parameters. The library knows each by its name here: see trainer/api/settings/table.h."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

Columns = Sequence[str | int] | str | None

# Python's spellings of values that the library spells otherwise.
_WORDS = {
    "activation": {"logistic": "sigmoid"},
    "solver": {"adam": "adamw"},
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
        n_iter_no_change: int = 10,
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
        verbose: bool | None = None,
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


def _spelt(name: str, value: Any) -> str | None:
    """None leaves the setting to the library."""
    if name == "hidden_layer_sizes":
        return "-".join(map(str, np.ravel(value).tolist())) or "none"
    if name == "random_state" and isinstance(value, np.random.RandomState):
        return str(value.randint(2**31))
    if name in ("categorical", "numeric", "ignore") and not isinstance(value, str):
        return ",".join(column if isinstance(column, str) else str(column + 1) for column in value) or None
    if (name, value) in (("batch_size", "auto"), ("n_jobs", -1)) or isinstance(value, dict):
        return None
    return _WORDS.get(name, {}).get(str(value), str(value))


def flags_of(parameters: dict[str, Any]) -> dict[str, str | None]:
    """The parameters that are given, with their values as the library reads them. A switch has None."""
    parameters = dict(parameters)
    parameters.pop("verbose", None)
    if not parameters.pop("early_stopping", False):
        parameters.pop("n_iter_no_change", None)
    flags: dict[str, str | None] = {
        name: None for name in ("no_bias", "as_is") if parameters.pop(name, False)
    }
    for name, value in parameters.items():
        if value is not None and (text := _spelt(name, value)) is not None:
            flags[name] = text
    return flags
