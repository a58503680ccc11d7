"""libmlp_train's C interface, through ctypes, which releases the GIL in each call."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_double, c_int, c_size_t, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

# Takes the task, the share of it that is done, and a detail. Returns whether to cancel.
Progress = Callable[[str, float, str], bool]
_PROGRESS = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_double, c_char_p)
# Takes the epoch, its loss, and its validation score or NaN.
OnEpoch = Callable[[int, float, float], None]
_ON_EPOCH = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_double, c_double)

_BY_PARAMETER = 1  # of mlp_naming
UTC, NO_ZONE, LOCAL_ZONE = range(3)  # of mlp_zone
NEW_RUN, WARM_START, PARTIAL_FIT = range(3)  # of mlp_sequel

_library = ctypes.CDLL(str(Path(__file__).with_name("libmlp_train.so")))
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, and then the arguments
    "version": (c_char_p,),
    "message": (c_char_p,),
    "table_from_matrix": (c_int, c_void_p, c_int, c_size_t, c_size_t, c_ssize_t, c_ssize_t, c_void_p),
    "table_from_csr": (c_int, c_void_p, c_int, c_size_t, c_size_t, c_void_p, c_void_p, c_void_p),
    "table_new": (c_int, c_size_t, c_void_p),
    "table_add_numbers": (c_int, c_void_p, c_char_p, c_void_p),
    "table_add_booleans": (c_int, c_void_p, c_char_p, c_void_p),
    "table_add_dates": (c_int, c_void_p, c_char_p, c_void_p, c_int),
    "table_add_categories": (c_int, c_void_p, c_char_p, c_void_p, c_void_p, c_size_t),
    "table_add_text": (c_int, c_void_p, c_char_p, c_void_p, c_void_p, c_size_t),
    "table_set_weights": (c_int, c_void_p, c_void_p),
    "table_free": (None, c_void_p),
    "settings_new": (c_int, c_void_p),
    "settings_set_naming": (c_int, c_void_p, c_int),
    "settings_set": (c_int, c_void_p, c_char_p, c_char_p),
    "settings_set_classes": (c_int, c_void_p, c_void_p, c_void_p, c_size_t),
    "settings_set_class_type": (c_int, c_void_p, c_char_p),
    "settings_set_split_rules": (c_int, c_void_p, c_void_p, c_void_p),
    "settings_set_validation": (c_int, c_void_p, c_void_p, c_void_p),
    "settings_set_progress": (c_int, c_void_p, _PROGRESS, c_void_p),
    "settings_set_epoch_callback": (c_int, c_void_p, _ON_EPOCH, c_void_p),
    "settings_set_start": (c_int, c_void_p, c_void_p, c_int),
    "settings_free": (None, c_void_p),
    "train": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "predict": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
    "preprocess": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
    "importance": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
    "model_json": (c_char_p, c_void_p),
    "model_save": (c_int, c_void_p, c_char_p),
    "model_load": (c_int, c_char_p, c_void_p),
    "model_to_bytes": (c_int, c_void_p, c_void_p, c_void_p),
    "model_state_to_bytes": (c_int, c_void_p, c_void_p, c_void_p),
    "model_from_bytes": (c_int, c_char_p, c_size_t, c_void_p),
    "model_free": (None, c_void_p),
}
for _name, (_result, *_arguments) in _SIGNATURES.items():
    _function = getattr(_library, f"mlp_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


class DeviceError(RuntimeError):
    """The GPU cannot be used, or was lost."""


_ERRORS = {1: ValueError, 2: ValueError, 3: DeviceError, 4: KeyboardInterrupt, 5: MemoryError}


def version() -> str:
    return _library.mlp_version().decode()


def _checked(status: int) -> list[str]:
    """The notes of the call that has just returned this status."""
    message = _library.mlp_message().decode(errors="replace")
    if status != 0:
        raise _ERRORS[status](message)
    return message.splitlines()


def _text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"the text {text!r} holds a zero byte")
    return text.encode(errors="replace")


def _texts(texts: Sequence[str]) -> Any:
    return (c_char_p * len(texts))(*map(_text, texts))


class _Handle:
    """Made by a function whose last argument receives it. ctypes passes it on as `_as_parameter_`."""

    _free: Any

    def __init__(self, make: Any, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()
        self.notes = _checked(make(*arguments, ctypes.byref(self._as_parameter_)))

    def __del__(self) -> None:
        self._free(self._as_parameter_)


class Table(_Handle):
    _free = _library.mlp_table_free
    rows: int
    _borrowed: list[Any]

    @classmethod
    def of_matrix(cls, values: np.ndarray) -> Table:
        """Float32 or float64, in any order, with no copy."""
        if not (values.flags.aligned and values.dtype.isnative):
            values = values.astype(values.dtype.newbyteorder("="))
        strides = (stride // values.itemsize for stride in values.strides)
        table = cls(
            _library.mlp_table_from_matrix, values.ctypes.data, values.itemsize == 8, *values.shape, *strides
        )
        table.rows, table._borrowed = len(values), [values]
        return table

    @classmethod
    def of_csr(cls, matrix: Any, dtype: np.dtype[Any]) -> Table:
        """From SciPy's compressed sparse rows, with the values as float32 or float64."""
        parts = (matrix.data, dtype), (matrix.indptr, np.int64), (matrix.indices, np.int32)
        values, starts, columns = (np.ascontiguousarray(*part) for part in parts)
        if len(starts) != matrix.shape[0] + 1 or starts[-1] > min(len(values), len(columns)):
            raise ValueError(
                "X: is a damaged sparse matrix: its indptr does not fit its shape or its entries"
            )
        table = cls(
            _library.mlp_table_from_csr,
            *(
                values.ctypes.data,
                values.itemsize == 8,
                *matrix.shape,
                starts.ctypes.data,
                columns.ctypes.data,
            ),
        )
        table.rows, table._borrowed = matrix.shape[0], [values, starts, columns]
        return table

    @classmethod
    def empty(cls, rows: int) -> Table:
        table = cls(_library.mlp_table_new, rows)
        table.rows, table._borrowed = rows, []
        return table

    def add_values(self, kind: str, name: str, values: np.ndarray) -> None:
        """`kind` is numbers or booleans."""
        add = getattr(_library, f"mlp_table_add_{kind}")
        _checked(add(self, _text(name), self._lend(values, np.float64)))

    def add_dates(self, name: str, seconds: np.ndarray, zone: int) -> None:
        _checked(_library.mlp_table_add_dates(self, _text(name), self._lend(seconds, np.float64), zone))

    def add_words(self, kind: str, name: str, codes: np.ndarray, texts: Sequence[str]) -> None:
        """`kind` is categories or text."""
        add = getattr(_library, f"mlp_table_add_{kind}")
        _checked(add(self, _text(name), self._lend(codes, np.int32), _texts(texts), len(texts)))

    def set_weights(self, weights: np.ndarray | None) -> None:
        if weights is not None:
            _checked(_library.mlp_table_set_weights(self, self._lend(weights, np.float64)))

    def _lend(self, values: np.ndarray, dtype: type) -> int:
        self._borrowed.append(np.ascontiguousarray(values, dtype))
        return self._borrowed[-1].ctypes.data


class Settings(_Handle):
    _free = _library.mlp_settings_free

    def __init__(self, flags: dict[str, str | None]) -> None:
        super().__init__(_library.mlp_settings_new)
        _checked(_library.mlp_settings_set_naming(self, _BY_PARAMETER))
        for name, value in flags.items():
            _checked(_library.mlp_settings_set(self, name.encode(), None if value is None else _text(value)))

    def set_classes(self, names: Sequence[str], kind: str, weights: Sequence[float] | None) -> None:
        given = None if weights is None else (c_double * len(names))(*weights)
        _checked(_library.mlp_settings_set_classes(self, _texts(names), given, len(names)))
        _checked(_library.mlp_settings_set_class_type(self, kind.encode()))

    def set_start(self, model: Model | None, sequel: int) -> None:
        _checked(_library.mlp_settings_set_start(self, model, sequel))

    def set_epoch_callback(self, on_epoch: OnEpoch) -> None:
        self._on_epoch = _ON_EPOCH(lambda _, *record: on_epoch(*record))
        _checked(_library.mlp_settings_set_epoch_callback(self, self._on_epoch, None))

    def set_split_rules(self, groups: Table | None, times: Table | None) -> None:
        self._rules = groups, times
        _checked(_library.mlp_settings_set_split_rules(self, *self._rules))

    def set_validation(self, x: Table, y: Table) -> None:
        self._validation = x, y
        _checked(_library.mlp_settings_set_validation(self, *self._validation))

    def set_progress(self, progress: Progress) -> None:
        self._callback = _PROGRESS(
            lambda _, task, done, detail: progress(task.decode(), done, detail.decode())
        )
        _checked(_library.mlp_settings_set_progress(self, self._callback, None))


_DEFAULTS = Settings({})


class Model(_Handle):
    _free = _library.mlp_model_free

    def __init__(self, make: Any, *arguments: Any) -> None:
        super().__init__(make, *arguments)
        self.about: dict[str, Any] = json.loads(_library.mlp_model_json(self))
        rules = [rule for rule in self.about["preprocessing"]["columns"] if isinstance(rule, dict)]
        self.names = {rule["name"] for rule in rules if "name" in rule and rule["role"] != "target"}  # of X

    @classmethod
    def train(cls, x: Table, y: Table, settings: Settings) -> Model:
        return cls(_library.mlp_train, x, y, settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        return cls(_library.mlp_model_load, os.fsencode(path))

    @classmethod
    def from_bytes(cls, content: bytes) -> Model:
        return cls(_library.mlp_model_from_bytes, content, len(content))

    def save(self, path: str | os.PathLike[str]) -> None:
        _checked(_library.mlp_model_save(self, os.fsencode(path)))

    def to_bytes(self, with_state: bool = False) -> bytes:
        """The state is the optimiser's, which partial_fit goes on from."""
        write = _library.mlp_model_state_to_bytes if with_state else _library.mlp_model_to_bytes
        start, size = c_void_p(), c_size_t()
        _checked(write(self, ctypes.byref(start), ctypes.byref(size)))
        return ctypes.string_at(start, size.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(with_state=True),)

    def apply(
        self, x: Table, settings: Settings | None, only_preprocess: bool
    ) -> tuple[np.ndarray, list[str]]:
        """The outputs, or the network's inputs; and any warnings."""
        result = np.empty((x.rows, self.about["network"]["widths"][0 if only_preprocess else -1]))
        function = _library.mlp_preprocess if only_preprocess else _library.mlp_predict
        return result, _checked(function(self, x, settings or _DEFAULTS, result.ctypes.data, result.size))

    def importance(
        self, x: Table, y: Table, settings: Settings | None, columns: int
    ) -> tuple[np.ndarray, list[str]]:
        """The rise in the loss for each column of X; and any notes."""
        rises = np.empty(columns)
        return rises, _checked(
            _library.mlp_importance(self, x, y, settings or _DEFAULTS, rises.ctypes.data, columns)
        )
