"""Converts arrays to and from every encoding that ONNX has for a tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from onnx import MapProto, SequenceProto, SparseTensorProto, TensorProto

from .dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    STRING,
    UINT32,
    UINT64,
    Array,
    DType,
    Kind,
    dtype_coded,
    dtype_of,
    part_of,
)
from .errors import InvalidModel
from .limits import check_rank, checked_shape
from .mapping import references
from .mapping.maps import mapped_file, spilled
from .mapping.references import ARRAYS, Reference, reference_in, reference_to
from .nesting import Map, Nested, in_key_order

Value: TypeAlias = Nested[Array]

_WIDE_FIELDS: dict[DType, tuple[str, type]] = {
    FLOAT32: ("float_data", np.float32),
    FLOAT64: ("double_data", np.float64),
    INT64: ("int64_data", np.int64),
    UINT32: ("uint64_data", np.uint64),
    UINT64: ("uint64_data", np.uint64),
}


def bits_of(array: Array) -> Array:
    """Returns each element's bit pattern as an unsigned integer. Strings and complex128 have none."""
    dtype = dtype_of(array)
    patterns = array.view(f"u{array.itemsize}")
    return np.asarray(patterns & np.uint8(2**dtype.bits - 1)) if dtype.bits < 8 else patterns


def from_bits(patterns: Array, dtype: DType) -> Array:
    return np.asarray(patterns).astype(f"u{dtype.numpy.itemsize}").view(dtype.numpy)


def to_bytes(array: Array) -> bytes:
    """Returns the bytes of `raw_data`: little-endian, with types under 8 bits packed from the low bit up."""
    width = dtype_of(array).bits
    if width >= 8:
        return array.tobytes()
    bits = np.unpackbits(bits_of(array).reshape(-1, 1), axis=1, count=width, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


def from_bytes(data: bytes | bytearray | memoryview, dtype: DType, shape: Sequence[int]) -> Array:
    shape = checked_shape(shape)
    count = math.prod(shape)
    _check_length(len(data), dtype, shape)
    if dtype.bits >= 8:
        return np.frombuffer(data, dtype.numpy).reshape(shape)
    if 8 % dtype.bits == 0:
        packed = np.frombuffer(data, np.uint8)
        shifted = [(packed >> shift) & (2**dtype.bits - 1) for shift in range(0, 8, dtype.bits)]
        return np.stack(shifted, 1).reshape(-1)[:count].view(dtype.numpy).reshape(shape)
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=count * dtype.bits, bitorder="little")
    patterns = np.packbits(bits.reshape(count, dtype.bits), axis=1, bitorder="little")
    return patterns.view(dtype.numpy).reshape(shape)


def _check_length(length: int, dtype: DType, shape: Sequence[int]) -> None:
    if dtype is STRING or min(shape, default=0) < 0 or length != (math.prod(shape) * dtype.bits + 7) // 8:
        raise InvalidModel(f"{length} bytes are not a {dtype} tensor of shape {list(shape)}.")


def _from_raw_data(data: bytes, dtype: DType, shape: Sequence[int]) -> Array:
    array = from_bytes(data, dtype, shape)
    return np.asarray(array.view(np.uint8) != 0) if dtype is BOOL else array


def _mapped(reference: Reference) -> Array:
    """Maps weights, of any size. Those that numpy lays out differently go through a temporary file."""
    if (array := ARRAYS.get(reference)) is not None:
        return array
    dtype, shape = dtype_coded(reference.data_type), reference.dims
    check_rank(len(shape))
    _check_length(reference.size, dtype, shape)
    if dtype.bits < 8 or dtype is BOOL or reference.earlier_types:
        memory, offset = spilled(_decoded_parts(reference, dtype)), 0
    else:
        memory, offset = mapped_file(reference.stored.path, reference.key), reference.stored.offset
    array = ARRAYS[reference] = np.frombuffer(memory, dtype.numpy, math.prod(shape), offset).reshape(shape)
    return array


def _decoded_parts(reference: Reference, dtype: DType) -> Iterator[Array]:
    left = math.prod(reference.dims)
    for part in reference.parts():
        count = min(left, len(part) * 8 // dtype.bits)
        yield _from_raw_data(part, dtype, [count])
        left -= count


def strings(texts: Sequence[str], shape: Sequence[int] = (-1,)) -> Array:
    array = np.empty(len(texts), dtype=object)
    array[:] = texts
    return array.reshape(shape)


def decode_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive the round trip through `encode_text`."""
    return data.decode("utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_proto(array: Array, name: str = "", *, raw: bool = True) -> TensorProto:
    """With `raw` off, the elements go into the typed field, such as `int32_data`."""
    dtype = dtype_of(array)
    proto = TensorProto(data_type=dtype.code, dims=array.shape)
    if name:
        proto.name = name
    if dtype is STRING:
        proto.string_data.extend(encode_text(text) for text in array.flat)
    elif raw:
        proto.raw_data = to_bytes(array)
    else:
        getattr(proto, _typed_field(dtype)[0]).extend(_typed_entries(array, dtype).reshape(-1).tolist())
    return proto


def to_initializer(array: Array, name: str, *, raw: bool = True) -> TensorProto:
    """Does not copy large weights that are mapped, but refers to their file."""
    reference = reference_to(array) if raw and array.nbytes > references.MOST_INSIDE else None
    return reference.proto(name) if reference else to_proto(array, name, raw=raw)


def from_proto(proto: TensorProto) -> Array:
    if proto.data_location == TensorProto.EXTERNAL:
        if reference := reference_in(proto):
            return _mapped(reference)
        raise InvalidModel(f"The external data of tensor {proto.name!r} has not been loaded.")
    dtype, shape = dtype_coded(proto.data_type), checked_shape(proto.dims[:])
    if dtype is not STRING and proto.HasField("raw_data"):
        return _from_raw_data(proto.raw_data, dtype, shape)
    if dtype is STRING:
        flat = strings([decode_text(entry) for entry in proto.string_data])
    else:
        field, entry_type = _typed_field(dtype)
        entries: Array = np.array(getattr(proto, field), dtype=entry_type)
        if dtype.bits in (2, 4):
            return from_bytes(entries.astype(np.uint8).tobytes(), dtype, shape)
        flat = _from_typed_entries(entries, dtype)
    if flat.size != math.prod(shape):
        raise InvalidModel(f"Tensor {proto.name!r} has {flat.size} elements but shape {list(shape)}.")
    return flat.reshape(shape)


def from_sparse_proto(proto: SparseTensorProto) -> Array:
    values, indices = from_proto(proto.values), from_proto(proto.indices)
    shape = checked_shape(proto.dims)
    dense = np.full(shape, "", object) if values.dtype == object else np.zeros(shape, values.dtype)
    try:
        if (indices < 0).any():
            raise IndexError("negative index")
        if indices.ndim == 2:
            indices = np.ravel_multi_index(tuple(indices.T), shape)
        dense.reshape(-1)[indices] = values
    except (IndexError, ValueError, TypeError) as error:
        raise InvalidModel(f"The indices of sparse tensor {proto.values.name!r} do not fit it.") from error
    return dense


def to_map_proto(pairs: Map[Array], name: str = "") -> MapProto:
    """Each value is a tensor of rank 0."""
    proto = MapProto(name=name, key_type=dtype_of(pairs.keys).code)
    if dtype_of(pairs.keys) is STRING:
        proto.string_keys.extend(map(encode_text, pairs.keys))
    else:
        proto.keys.extend(pairs.keys.tolist())
    proto.values.elem_type = SequenceProto.TENSOR
    proto.values.tensor_values.extend(to_proto(pairs.values[n, ...]) for n in range(len(pairs.values)))
    return proto


def from_map_proto(proto: MapProto, if_empty: DType) -> Map[Array]:
    key, items = dtype_coded(proto.key_type), list(map(from_proto, proto.values.tensor_values))
    try:
        if len({item.dtype for item in items}) > 1 or any(item.size != 1 for item in items):
            raise ValueError("its values are not single elements of one type")
        texts = strings(list(map(decode_text, proto.string_keys)))
        keys = texts if key is STRING else np.array(proto.keys, np.int64).astype(key.numpy)
        return in_key_order(
            keys, np.concatenate([item.reshape(1) for item in items] or [np.empty(0, if_empty.numpy)])
        )
    except ValueError as error:
        raise InvalidModel(f"The map {proto.name!r} is not valid: {error}.") from None


def _typed_field(dtype: DType) -> tuple[str, Any]:
    return _WIDE_FIELDS.get(part_of(dtype) if dtype.kind is Kind.COMPLEX else dtype, ("int32_data", np.int32))


def _typed_entries(array: Array, dtype: DType) -> Array:
    if dtype.kind is Kind.COMPLEX:
        return np.ascontiguousarray(array).view(part_of(dtype).numpy)
    if dtype.bits in (2, 4):
        return np.frombuffer(to_bytes(array), np.uint8)
    return bits_of(array) if dtype is BOOL or (dtype.is_float and dtype.bits < 32) else array


def _from_typed_entries(entries: Array, dtype: DType) -> Array:
    if dtype.kind is Kind.COMPLEX:
        return entries[: entries.size // 2 * 2].view(dtype.numpy)
    return from_bits(entries, dtype) if dtype.is_float and dtype.bits < 32 else entries.astype(dtype.numpy)
