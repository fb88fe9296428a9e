"""Stores values as rows of the tensor table. A tuple of values becomes a JSON list of their digests."""

from __future__ import annotations

import hashlib
import json
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import zstandard

from dtypecheck_reference.dtypes import STRING, Array, dtype_named, dtype_of
from dtypecheck_reference.limits import checked_shape
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, from_bytes, strings, to_bytes

from .database import MAX_FIELD_BYTES

TensorRow: TypeAlias = tuple[str, str, str, bytes]  # digest, dtype, shape, compressed data

_COMPRESSOR = zstandard.ZstdCompressor(1, write_checksum=True)


class _TooLargeToKeep(Exception):
    pass


def pack(values: Sequence[Value] | None, tensors: dict[str, TensorRow]) -> str | None:
    """Adds the values' tensors to `tensors`, and returns the list of their digests.

    It returns None if there are no values, or one is too large to keep.
    """

    def digests(value: Value) -> Any:
        if isinstance(value, list):
            return list(map(digests, value))
        if isinstance(value, Map):
            return {"keys": _add(value.keys, tensors), "values": _add(value.values, tensors)}
        return None if value is None else _add(value, tensors)

    try:
        return None if values is None else json.dumps(list(map(digests, values)))
    except _TooLargeToKeep:
        return None


def unpack(packed: str, row_of: Callable[[str], TensorRow]) -> tuple[Value, ...]:
    room = 4 * MAX_FIELD_BYTES  # A short list can name one large tensor many times.

    def array(digest: str) -> Array:
        nonlocal room
        found = _array(*row_of(digest)[1:])
        if (room := room - found.nbytes) < 0:
            raise ValueError("the outputs of a case are past the limit on size")
        return found

    def item(entry: Any) -> Array | Map[Array]:
        if isinstance(entry, dict):
            return Map(array(str(entry.get("keys"))), array(str(entry.get("values"))))
        return array(entry)

    def value(entry: Any) -> Value:
        if isinstance(entry, list):
            return list(map(item, entry))
        return None if entry is None else item(entry)

    return tuple(map(value, json.loads(packed)))


def _add(array: Array, tensors: dict[str, TensorRow]) -> str:
    dtype = dtype_of(array)
    data = json.dumps(array.ravel().tolist()).encode() if dtype is STRING else to_bytes(array)
    if len(data) > MAX_FIELD_BYTES:
        raise _TooLargeToKeep
    shape = " ".join(map(str, array.shape))
    digest = hashlib.blake2b(f"{dtype.name} {shape}:".encode() + data, digest_size=12).hexdigest()
    if digest not in tensors:
        tensors[digest] = (digest, dtype.name, shape, _COMPRESSOR.compress(data))
    return digest


def _array(dtype_name: str, extents: str, compressed: bytes) -> Array:
    dtype, shape = dtype_named(str(dtype_name)), checked_shape(list(map(int, str(extents).split())))
    size = MAX_FIELD_BYTES if dtype is STRING else (math.prod(shape) * dtype.bits + 7) // 8
    data = _decompressed(compressed, min(size, MAX_FIELD_BYTES))
    if data is None:
        raise ValueError("a tensor is cut short or larger than its shape")
    if dtype is STRING:
        return strings(list(map(str, json.loads(data))), shape)
    return from_bytes(data, dtype, shape)


def _decompressed(compressed: bytes, most: int) -> bytes | None:
    """Formats 1 and 2 have zlib, and a merged file keeps the rows of its parts as they are."""
    if compressed[:4] == zstandard.FRAME_HEADER:
        return (
            zstandard.decompress(compressed)
            if 0 <= zstandard.frame_content_size(compressed) <= most
            else None
        )
    inflater = zlib.decompressobj()
    data = inflater.decompress(compressed, most + 1)
    return data if inflater.eof else None
