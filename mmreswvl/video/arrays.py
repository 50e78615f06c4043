"""The few operations that NumPy and PyTorch spell differently.

With these, the crop is written once. NumPy runs it, in narrow integers and on one thread. PyTorch
exports it, in the float32 that ONNX Runtime supports best. Its numbers are exact in both.
"""

import sys
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a tensor
_NUMPY_TYPES = (np.ndarray, np.generic)


def library_of(array: Array) -> Any:
    return np if _is_numpy(array) else sys.modules["torch"]


def cast(array: Array, dtype: str) -> Array:
    if _is_numpy(array):
        return array.astype(dtype, order="C", copy=False)
    return array.to(getattr(library_of(array), dtype))


def whole(array: Array, dtype: str = "int16") -> Array:
    """Whole numbers that fit `dtype`, in the type that is quickest for them."""
    return cast(array, dtype if _is_numpy(array) else "float32")


def take_rows(table: Array, rows: Array) -> Array:
    return table[cast(rows, "int64")]


def take_columns(table: Array, columns: Array) -> Array:
    """Several times quicker than indexing, in NumPy and in ONNX Runtime."""
    columns = cast(columns, "int64")
    if _is_numpy(table):
        return table.take(columns, 1)
    return table.gather(1, columns.expand(table.shape[0], -1))


def take_along_last(array: Array, indices: Array) -> Array:
    indices = cast(indices, "int64")
    return np.take_along_axis(array, indices, -1) if _is_numpy(array) else array.gather(-1, indices)


def sort(array: Array) -> Array:
    return np.sort(array) if _is_numpy(array) else array.sort().values


def _is_numpy(array: Array) -> bool:
    return isinstance(array, _NUMPY_TYPES)
