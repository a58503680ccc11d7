"""The weights of rows and of classes, as a fit is given them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

_MOST_ROWS_MERGED = 100
_FEWEST_ROWS_TO_TRY = 40  # as in trainer/api/defaults.h


def row_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    """One number stands for every row's weight. The library checks the values."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight needs one number for each of {rows} rows, not the shape {weights.shape}"
        )
    return weights


def with_copies_merged(
    x: Any, targets: np.ndarray, weights: np.ndarray | None
) -> tuple[Any, np.ndarray, np.ndarray] | None:
    """A tiny matrix with each different row once, in sorted order, and the weight of all its copies.

    On so few rows, their order and their dropout sway a model more than their weights do. In this form a
    weight of k gives the very model that k copies give. None for any other X, or without copies or weights.
    """
    is_matrix = (type(x) is np.ndarray or sparse.issparse(x)) and x.dtype.kind in "biuf"
    if (
        not is_matrix
        or len(targets) > _MOST_ROWS_MERGED
        or (weights is not None and not (weights >= 0).all())
    ):
        return None
    x = sparse.csr_array(x) if sparse.issparse(x) else x
    sums: dict[bytes, list[Any]] = {}  # the first row with each content, and the weight of them all
    for row, weight in enumerate(np.ones(len(targets)) if weights is None else weights):
        cells = x[[row]].toarray() if sparse.issparse(x) else x[row]
        if weight > 0:
            sums.setdefault(targets[row].tobytes() + cells.astype(float).tobytes(), [row, 0])[1] += weight
        if len(sums) >= _FEWEST_ROWS_TO_TRY:
            return None
    if not sums or (len(sums) == len(targets) and (weights is None or np.ptp(weights) == 0)):
        return None
    rows, merged = map(np.array, zip(*(sums[key] for key in sorted(sums)), strict=True))
    return x[rows], targets[rows], merged


def class_weights(given: dict[Any, float], classes: list[Any]) -> tuple[list[float], list[str]]:
    """One for each class, and any warning. The dict may name a class that these rows lack, as in a fold."""
    absent = [name for name in given if name not in classes]
    if any(isinstance(name, str) != isinstance(classes[0], str) for name in absent):
        raise ValueError(f"class_weight names {absent}, but the classes of y are such as {classes[0]!r}")
    doubtful = absent and any(name not in given for name in classes)
    doubt = f"class_weight names {absent}, which y lacks. The classes that it does not name weigh 1"
    return [given.get(name, 1.0) for name in classes], [doubt] if doubtful else []
