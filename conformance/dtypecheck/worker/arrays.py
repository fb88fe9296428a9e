"""Converts the tensors in frames to and from numpy arrays."""

from __future__ import annotations

import functools
import math
import re
from typing import Any, List, Union

import numpy as np

from .frames import RawMap, RawTensor

# A tensor, a map, a sequence of either, or an empty optional.
Value = Union[RawTensor, RawMap, List[Any], None]

# Indexed by `TensorProto.DataType`.
DTYPE_NAMES = (
    *("", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16"),
    *("float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn"),
    *("float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn"),
    *("float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"),
)
# The types that numpy does not have.
NARROW = frozenset(DTYPE_NAMES[DTYPE_NAMES.index("bfloat16") :])


class Uncarried(Exception):
    """The runtime's binding has no way to pass this value in or out. That is not a finding."""


class MalformedValue(Exception):
    """The backend returned something that is not an ONNX value."""


@functools.lru_cache(maxsize=None)
def bit_width(dtype: str) -> int:
    digits = re.search(r"\d+", dtype)
    return int(digits.group()) if digits else 8


def byte_size(dtype: str, shape: Any) -> int:
    return (math.prod(shape) * bit_width(dtype) + 7) // 8


@functools.lru_cache(maxsize=None)
def numpy_dtype(dtype: str) -> Any:
    if dtype not in NARROW:
        return np.dtype(dtype)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, dtype))
    except (ImportError, AttributeError):
        raise Uncarried(f"The worker's environment has no ml_dtypes with {dtype}.") from None


def to_numpy(value: Value) -> Any:
    """Narrow types become ml_dtypes arrays, strings `str` objects, and maps dicts of numpy scalars."""
    if isinstance(value, RawMap):
        return dict(zip(to_numpy(value.keys).tolist(), to_numpy(value.values)))
    if not isinstance(value, RawTensor):
        return None if value is None else [to_numpy(item) for item in value]
    if value.dtype == "string":
        texts = np.empty(len(value.data), dtype=object)
        texts[:] = [text.decode("utf-8", "surrogateescape") for text in value.data]
        return texts.reshape(value.shape)
    data, width = value.data, bit_width(value.dtype)
    if width < 8:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        elements = bits[: math.prod(value.shape) * width].reshape(-1, width)
        data = np.packbits(elements, axis=1, bitorder="little")
    return np.frombuffer(data, numpy_dtype(value.dtype)).reshape(value.shape)


def from_numpy(value: Any) -> Value:
    if isinstance(value, (list, tuple)):
        return [_item_of(item) for item in value]
    return None if value is None else _item_of(value)


def to_array_or_bytes(value: Value) -> Any:
    """Converts a value for an adapter that `takes_bytes`: a tensor of a narrow type stays as it is."""
    return value if isinstance(value, RawTensor) and value.dtype in NARROW else to_numpy(value)


def from_array_or_bytes(value: Any) -> Value:
    return RawTensor(*value) if isinstance(value, tuple) else from_numpy(value)


def _item_of(value: Any) -> RawTensor | RawMap:
    return map_of(value) if isinstance(value, dict) else tensor_of(value)


def map_of(entries: dict[Any, Any], floats: str = "float32") -> RawMap:
    """Python's floats have no width. They count as `floats` if that type holds them all."""
    return RawMap(_column(list(entries), floats), _column(list(entries.values()), floats))


def _column(items: list[Any], floats: str) -> RawTensor:
    kinds = {type(item) for item in items}
    if not items or kinds == {int}:
        return tensor_of(np.array(items, np.int64))
    if all(issubclass(kind, (str, bytes)) for kind in kinds):
        return tensor_of(np.array(items, object))
    column = np.array(items)
    if kinds == {float} and np.array_equal(column.astype(floats), column, equal_nan=True):
        column = column.astype(floats)
    return tensor_of(column.reshape(-1))


def tensor_of(array: Any) -> RawTensor:
    if not hasattr(array, "__array__") and not isinstance(array, (str, bytes)):
        raise MalformedValue(
            f"The backend returned a value of type {type(array).__name__} in place of a tensor."
        )
    array = np.asarray(array)
    dtype = _name_of(array.dtype)
    if dtype == "string":
        return RawTensor(dtype, array.shape, [_encoded(text) for text in array.flat])
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    data, width = array.ravel().view(np.uint8), bit_width(dtype)
    if width < 8:
        bits = np.unpackbits(data.reshape(-1, 1), axis=1, bitorder="little")
        data = np.packbits(bits[:, :width], bitorder="little")
    return RawTensor(dtype, array.shape, data)


@functools.lru_cache(maxsize=None)
def _name_of(dtype: Any) -> str:
    name = "string" if dtype.kind in "OSUT" else str(dtype.name)
    if name not in DTYPE_NAMES:
        raise MalformedValue(f"The backend returned an array of {name}, which is not an ONNX element type.")
    return name


def _encoded(text: Any) -> bytes:
    if isinstance(text, str):
        return text.encode("utf-8", "surrogateescape")
    if isinstance(text, bytes):
        return bytes(text)
    raise MalformedValue(f"The backend returned an array of {type(text).__name__} objects.")
