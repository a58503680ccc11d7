"""Hands arrays and data frames to the library, each column with its type. The library does the rest."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ._library import LOCAL_ZONE, NO_ZONE, UTC, Table

_LONG_CODE = 10**15
_SECOND = datetime.timedelta(seconds=1)


class Frame:
    """A data frame of pandas, Polars, Arrow or any other library that narwhals reads."""

    def __init__(
        self, labels: Sequence[Any], columns: Sequence[np.ndarray | nw.Series[Any]], rows: int
    ) -> None:
        self.labels, self.columns, self.rows = list(labels), list(columns), rows

    @classmethod
    def of(cls, x: Any, periods_as_dates: bool = True) -> Frame | None:
        if isinstance(x, np.ndarray):
            return None
        if nw.dependencies.is_pandas_like_dataframe(x):  # its labels may repeat, and need not be strings
            return cls(x.columns, [_of_pandas(column, periods_as_dates) for _, column in x.items()], len(x))
        frame = nw.from_native(x, pass_through=True)
        if (
            frame is x and hasattr(x, "__arrow_c_stream__") and hasattr(x, "column_names")
        ):  # such as Arrow's RecordBatch
            frame = nw.from_arrow(x, backend="pyarrow")
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, nw.DataFrame):
            return None
        return cls(frame.columns, list(frame.iter_columns()), len(frame))

    def is_numbered(self) -> bool:
        """Whether its labels are 0, 1, 2 and so on in any order, which pandas gives an array's columns."""
        whole = all(isinstance(label, int | np.integer) for label in self.labels)
        return whole and sorted(self.labels) == list(range(len(self.labels)))

    def is_by_place(self) -> bool:
        """Whether a fit takes it as it would an array, whose columns have no names."""
        return self.is_numbered() and self.labels == sorted(self.labels)

    def in_order(self) -> Frame:
        order = np.argsort(self.labels)
        return Frame(range(len(order)), [self.columns[place] for place in order], self.rows)

    def fits_a_matrix(self) -> bool:
        return all(
            isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and not _has_long_codes(column)
            for column in self.columns
        )

    def table(self, named: bool) -> Table:
        table = Table.empty(self.rows)
        for label, column in zip(self.labels, self.columns, strict=True):
            name = str(label) if named else ""
            if isinstance(column, np.ndarray):
                _add_array(table, name, column)
            else:
                _add_series(table, name, column)
        return table

    def names_of(self, chosen: Any) -> Any:
        """The library takes a number for a name before it takes it for a place. So places become names."""
        if (
            chosen is None
            or isinstance(chosen, str)
            or not any(str(label).isdigit() for label in self.labels)
        ):
            return chosen
        places = range(len(self.labels))
        return [
            str(self.labels[each] if not isinstance(each, str) and each in places else each)
            for each in chosen
        ]


def _of_pandas(column: Any, periods_as_dates: bool) -> np.ndarray | nw.Series[Any]:
    """Most hold a NumPy array, which is much quicker to take as it is. A period becomes its first moment."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    if periods_as_dates and column.dtype.name.startswith("period"):
        return column.dt.to_timestamp().to_numpy()
    return nw.from_native(column.rename("c"), series_only=True)


def _has_long_codes(values: Any) -> bool:
    """Whole numbers that float64 may round. They go as text, as in a file, so two codes cannot become one."""
    if isinstance(values, nw.Series):
        return values.dtype.is_integer() and _has_long_codes(values.drop_nulls().to_numpy())
    return (
        values.dtype.kind in "iu"
        and values.size > 0
        and max(int(values.max()), -int(values.min())) >= _LONG_CODE
    )


def _add_series(table: Table, name: str, column: nw.Series[Any]) -> None:
    dtype = column.dtype
    if dtype.is_nested():
        raise ValueError(f"X: the column {name!r} holds {dtype}; give each value a column, or leave it out")
    if dtype == nw.Boolean or (dtype.is_numeric() and not _has_long_codes(column)):
        kind = "booleans" if dtype == nw.Boolean else "numbers"
        table.add_values(kind, name, column.cast(nw.Float64).to_numpy())
    elif dtype in (nw.Date, nw.Datetime):
        table.add_dates(name, _timestamps(column), _zone_of(column))
    elif dtype == nw.Duration:
        table.add_values("numbers", name, _seconds(column))
    elif dtype in (nw.Categorical, nw.Enum, nw.String) or dtype.is_integer():
        kind = "categories" if dtype in (nw.Categorical, nw.Enum) else "text"
        _add_words(table, kind, name, column.to_list(), column.is_null().to_numpy())
    else:
        _add_array(table, name, column.to_numpy(), np.asarray(column.is_null().to_numpy(), bool))


def _timestamps(dates: nw.Series[Any]) -> np.ndarray:
    return dates.dt.timestamp("ms").cast(nw.Float64).to_numpy() / 1000


def _zone_of(dates: nw.Series[Any]) -> int:
    if getattr(dates.dtype, "time_zone", None) is None:
        return NO_ZONE
    on_the_clock = _timestamps(dates.dt.replace_time_zone(None))
    return UTC if np.array_equal(on_the_clock, _timestamps(dates), equal_nan=True) else LOCAL_ZONE


def _seconds(durations: nw.Series[Any]) -> np.ndarray:
    seconds = np.full(len(durations), np.nan)
    present = ~durations.is_null().to_numpy()
    seconds[present] = np.asarray(durations.drop_nulls().to_numpy(), "m8") / np.timedelta64(1, "s")
    return seconds


def _add_array(table: Table, name: str, values: np.ndarray, missing: np.ndarray | bool = False) -> None:
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, as in the column {name!r}")
    if kind == "M":
        seconds = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        table.add_dates(name, np.where(missing, np.nan, seconds), NO_ZONE)
    elif kind == "m":
        table.add_values("numbers", name, np.where(missing, np.nan, values / np.timedelta64(1, "s")))
    elif kind in "biuf" and not _has_long_codes(values):
        table.add_values("booleans" if kind == "b" else "numbers", name, np.where(missing, np.nan, values))
    else:
        cells = (cell / _SECOND if isinstance(cell, datetime.timedelta) else cell for cell in values)
        _add_words(table, "text", name, list(map(_text_of, cells)), missing)


def _text_of(cell: object) -> str:
    return "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


def _add_words(table: Table, kind: str, name: str, cells: list[Any], missing: np.ndarray | bool) -> None:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    table.add_words(kind, name, np.where(missing, -1, codes), [_text_of(cell) for cell in places])


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Whichever of float32 and float64 holds such numbers."""
    return np.dtype(np.float32 if dtype.itemsize <= 2 or dtype.char == "f" else np.float64)


def _fits_float64(cell: object) -> bool:
    whole = isinstance(cell, int | np.integer) and abs(int(cell)) < _LONG_CODE
    return whole or isinstance(cell, float | np.floating)


def table_of_array(values: Any, mask: np.ndarray | None = None) -> Table:
    """`values` is an array or a CSR matrix. `mask` is true at each missing cell."""
    if sparse.issparse(values):
        return Table.of_csr(values, _float_type(values.dtype))
    if values.dtype.kind == "O" and all(map(_fits_float64, values.ravel())):
        values = values.astype(np.float64)
    if values.dtype.kind in "biuf" and not _has_long_codes(values):
        if values.dtype.char not in "fd":
            values = values.astype(_float_type(values.dtype))
        return Table.of_matrix(values if mask is None else np.where(mask, np.nan, values))
    table = Table.empty(len(values))
    for place, column in enumerate(values.T):
        _add_array(table, "", column, False if mask is None else mask[:, place])
    return table


def table_of_rule(values: Any) -> Table | None:
    """Each row's group or time. None for none, and for the name of a column."""
    if values is None or isinstance(values, str):
        return None
    if frame := Frame.of(values.to_frame() if hasattr(values, "to_frame") else values):
        return frame.table(named=False)
    array = np.asarray(values)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"groups and time have a value for each row, or name a column; {values!r} does neither"
        )
    return table_of_array(array.reshape(len(array), -1))


def table_of_classes(classes: np.ndarray) -> Table:
    table = Table.empty(len(classes))
    _add_words(table, "categories", "", list(classes), False)
    return table


def table_of_targets(values: np.ndarray, given: Any) -> Table:
    """`given` is the caller's own y, which may have names."""
    values = values.reshape(len(values), -1)
    frame = Frame.of(given)
    names = frame.labels if frame else [getattr(given, "name", None)] * values.shape[1]
    table = Table.empty(len(values))
    for name, column in zip(names, values.T, strict=True):
        table.add_values("numbers", name if isinstance(name, str) else "", column)
    return table
