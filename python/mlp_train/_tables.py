"""Hands arrays and data frames to the library, which does all of the preprocessing."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ._library import Table


def is_frame(x: Any) -> bool:
    pandas = sys.modules.get("pandas")  # nobody has a frame unless it is imported
    return pandas is not None and isinstance(x, pandas.DataFrame)


def has_names(frame: Any) -> bool:
    return all(isinstance(name, str) for name in frame.columns)


def categorical_columns(frame: Any) -> list[str]:
    """Those that pandas calls categories, though their values are numbers."""
    return [
        name if has_names(frame) and "," not in name else str(place + 1)
        for place, (name, dtype) in enumerate(frame.dtypes.items())
        if dtype.name == "category" and dtype.categories.dtype.kind in "iuf"
    ]


def table_of_frame(frame: Any) -> Table:
    table, named = Table.empty(len(frame)), has_names(frame)
    for name, column in frame.items():
        name = name if named else ""
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, as in the column {name!r}")
        if column.dtype.kind in "iuf":
            table.add_numbers(name, column.to_numpy(np.float64, na_value=np.nan))
        elif column.dtype.kind == "m":
            table.add_numbers(name, column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
        else:
            codes, values = column.factorize()
            table.add_text(name, codes, [str(value) for value in values])
    return table


def _text_of(cell: object) -> str:
    return "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


def table_of_array(values: np.ndarray) -> Table:
    if values.dtype.char in "fd":
        return Table.of_matrix(values)
    if values.dtype.kind in "biuf":
        return Table.of_matrix(values.astype(np.float32 if values.itemsize <= 2 else np.float64))
    if values.dtype.kind == "O" and all(isinstance(cell, int | float | np.number) for cell in values.ravel()):
        return Table.of_matrix(values.astype(np.float64))
    table = Table.empty(len(values))
    for column in values.T:
        texts, codes = np.unique(list(map(_text_of, column)), return_inverse=True)
        table.add_text("", codes, texts.tolist())
    return table


def table_of_targets(values: np.ndarray, given: Any) -> Table:
    """`given` is the caller's own y, which may have names."""
    values = values.reshape(len(values), -1)
    names = list(getattr(given, "columns", [getattr(given, "name", None)] * values.shape[1]))
    table = Table.empty(len(values))
    for name, column in zip(names, values.T, strict=True):
        table.add_numbers(name if isinstance(name, str) else "", column)
    return table
