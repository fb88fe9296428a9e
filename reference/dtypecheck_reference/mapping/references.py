"""Defines the TensorProto that stands for weights in a file.

It is external data whose location is a key, not a path. Only `refer` makes keys, so no model can name a file
that has not been vetted. A key starts with `#`, which tells ONNX's checker not to look for a file.
"""

from __future__ import annotations

import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from onnx import TensorProto

from ..dtypes import Array, DType, dtype_coded
from ..errors import InvalidModel

# Weights of up to this many bytes in all are held inside a model, and travel with it.
MOST_INSIDE = 2**25
KEY_PREFIX = "#dtypecheck-"
_PART = 3 * 2**20  # This many bytes hold whole elements of every type.
_EARLIER_TYPES = "earlier_types"

_FILES: dict[str, Path] = {}


class ByteRange(NamedTuple):
    path: Path
    offset: int
    length: int


class Reference(NamedTuple):
    key: str
    stored: ByteRange
    # If it has been converted, these are the float types that it had before, the file's first.
    earlier_types: tuple[int, ...]
    data_type: int
    dims: tuple[int, ...]

    @property
    def size(self) -> int:
        """Gives the length of its `raw_data`."""
        if not self.earlier_types:
            return self.stored.length
        return (
            self.stored.length * dtype_coded(self.data_type).bits // dtype_coded(self.earlier_types[0]).bits
        )

    def converted(self, dtype: DType) -> Reference:
        """Returns the same floats in another float type. They are rounded whenever they are read."""
        return self._replace(earlier_types=(*self.earlier_types, self.data_type), data_type=dtype.code)

    def parts(self) -> Iterator[bytes]:
        """Yields its `raw_data`, a few megabytes at a time."""
        for part in read_parts(self.stored):
            for old, new in itertools.pairwise(map(dtype_coded, (*self.earlier_types, self.data_type))):
                with np.errstate(all="ignore"):
                    part = np.frombuffer(part, old.numpy).astype(new.numpy).tobytes()
            yield part

    def proto(self, name: str) -> TensorProto:
        tensor = TensorProto(name=name, data_type=self.data_type, dims=self.dims)
        set_location(tensor, self.key, self.stored.offset, self.stored.length)
        if self.earlier_types:
            tensor.external_data.add(key=_EARLIER_TYPES, value=" ".join(map(str, self.earlier_types)))
        return tensor


# These are the arrays in use that have been made from references.
ARRAYS: WeakValueDictionary[Reference, Array] = WeakValueDictionary()


def refer(tensor: TensorProto, stored: ByteRange) -> None:
    """Makes the tensor stand for these bytes. A file gets another key once it has changed."""
    status = stored.path.stat()
    identity = os.fsencode(stored.path) + b" %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns)
    key = KEY_PREFIX + hashlib.blake2b(identity, digest_size=12).hexdigest()
    _FILES[key] = stored.path
    set_location(tensor, key, stored.offset, stored.length)


def reference_in(tensor: TensorProto) -> Reference | None:
    if tensor.data_location != TensorProto.EXTERNAL:
        return None
    entries = entries_of(tensor)
    if (key := entries.get("location", "")) not in _FILES:
        return None
    stored = ByteRange(_FILES[key], int(entries["offset"]), int(entries["length"]))
    earlier_types = tuple(map(int, entries.get(_EARLIER_TYPES, "").split()))
    return Reference(key, stored, earlier_types, tensor.data_type, tuple(tensor.dims))


def reference_to(array: Array) -> Reference | None:
    """Returns the reference that this very array was made from."""
    return next((reference for reference, one in list(ARRAYS.items()) if one is array), None)


def entries_of(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def set_location(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def move_inside(tensor: TensorProto, data: bytes) -> None:
    tensor.raw_data = data
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def read_parts(stored: ByteRange) -> Iterator[bytes]:
    try:
        with stored.path.open("rb") as file:
            file.seek(stored.offset)
            for start in range(0, stored.length, _PART):
                if len(part := file.read(size := min(_PART, stored.length - start))) < size:
                    raise InvalidModel(f"{stored.path} has been cut short while it was in use.")
                yield part
    except OSError as error:
        raise InvalidModel(f"Cannot read the weights in {stored.path}: {error.strerror}.") from error
