"""Parses a model file without the large initializers that it holds, by walking protobuf's wire format."""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from ..mapping.references import ByteRange

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_LONGEST_VARINT = 10


class _Field(NamedTuple):
    number: int  # This is 0 for a field that holds no bytes and no message.
    start: int
    content: int  # This is where it goes on after its key and its length.
    end: int


def parse_without_weights(path: Path, most: int) -> tuple[ModelProto, list[tuple[TensorProto, ByteRange]]]:
    """Returns the model, and where the `raw_data` lies that was left out for being longer than `most`."""
    model, left_out = ModelProto(), []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for outer in list(_fields(data, 0, len(data))):  # Another kind of file fails before it is read.
            if outer.number != ModelProto.GRAPH_FIELD_NUMBER:
                model.MergeFromString(data[outer.start : outer.end])
                continue
            model.graph.SetInParent()
            for field in _fields(data, outer.content, outer.end):
                if field.number != GraphProto.INITIALIZER_FIELD_NUMBER:
                    model.graph.MergeFromString(data[field.start : field.end])
                    continue
                tensor = model.graph.initializer.add()
                raw = _raw_data(data, field) if field.end - field.content > most else None
                if raw is None or raw.end - raw.content <= most:
                    tensor.MergeFromString(data[field.content : field.end])
                    continue
                tensor.MergeFromString(data[field.content : raw.start] + data[raw.end : field.end])
                if tensor.data_location != TensorProto.EXTERNAL:
                    left_out.append((tensor, ByteRange(path.resolve(), raw.content, raw.end - raw.content)))
    return model, left_out


def _raw_data(data: mmap.mmap, tensor: _Field) -> _Field | None:
    fields = _fields(data, tensor.content, tensor.end)
    found = [field for field in fields if field.number == TensorProto.RAW_DATA_FIELD_NUMBER]
    return found[-1] if found else None


def _fields(data: mmap.mmap, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        key, content = _varint(data, start)
        kind = key & 7
        if key < 8 or kind not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise DecodeError("A field has no valid key.")
        if kind in (_FIXED64, _FIXED32):
            stop = content + (8 if kind == _FIXED64 else 4)
        else:
            length, content = _varint(data, content)
            stop = content + length if kind == _DELIMITED else content
        if stop > end:
            raise DecodeError("A field is cut short.")
        yield _Field(key >> 3 if kind == _DELIMITED else 0, start, content, stop)
        start = stop


def _varint(data: mmap.mmap, start: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(data[start : start + _LONGEST_VARINT]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, start + place + 1
    raise DecodeError("A number does not end.")
