"""Reads the tensors that a model keeps in files beside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import Message
from onnx import ModelProto, TensorProto

from ...support.errors import UsageError


class _ByteRange(NamedTuple):
    path: Path
    offset: int
    length: int


def load_external_data(model: ModelProto, file: Path, room: int) -> tuple[str, ...]:
    """Moves the data into the model, and returns the files. Nothing is read if it is past `room` bytes."""
    tensors, locations = _external_tensors(model), locations_in(model)
    byte_ranges = [_byte_range(tensor, file) for tensor in tensors]
    if sum(byte_range.length for byte_range in byte_ranges) > room:
        raise UsageError("The model with its external data is past the limit of 2 GB.")
    for tensor, byte_range in zip(tensors, byte_ranges, strict=True):
        with _reading(tensor), byte_range.path.open("rb") as data:
            data.seek(byte_range.offset)
            tensor.raw_data = data.read(byte_range.length)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return locations


def locations_in(model: ModelProto) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_location, _external_tensors(model))))


def _external_tensors(model: ModelProto) -> list[TensorProto]:
    return [tensor for tensor in _tensors_in(model) if tensor.data_location == TensorProto.EXTERNAL]


def _entry(tensor: TensorProto, key: str) -> str:
    return {entry.key: entry.value for entry in tensor.external_data}.get(key, "")


def _location(tensor: TensorProto) -> str:
    return _entry(tensor, "location").replace("\\", "/")


def _byte_range(tensor: TensorProto, file: Path) -> _ByteRange:
    subject = f"The external data {_entry(tensor, 'location')!r} of tensor {tensor.name!r}"
    with _reading(tensor):
        path = _own_file(file, _location(tensor))
        if path is None or not path.is_file():
            raise UsageError(f"{subject} " + ("is missing." if path else "lies outside the model's folder."))
        offset, size = int(_entry(tensor, "offset") or 0), path.stat().st_size
        length = int(_entry(tensor, "length") or size - offset)
    if min(offset, length) < 0 or offset + length > size:
        raise UsageError(f"{subject} is not all in that file, which may be cut short.")
    return _ByteRange(path, offset, length)


@contextmanager
def _reading(tensor: TensorProto) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise UsageError(f"Cannot read the external data {_location(tensor)!r}: {error}.") from error


def _own_file(model: Path, location: str) -> Path | None:
    """Resolves a location of external data, or returns None if it leaves the model's folder.

    A link from that folder into the store that holds the model itself is allowed: the Hugging Face cache
    links each file under `snapshots/` to one in the `blobs/` beside that.
    """
    folder = model.parent.resolve()
    named = folder / location
    path, store = named.resolve(), model.resolve().parent
    is_cached = store.name == "blobs" and folder.is_relative_to(store.with_name("snapshots"))
    is_linked = is_cached and path.parent == store and named.parent.resolve().is_relative_to(folder)
    return path if is_linked or path.is_relative_to(folder) else None


def _tensors_in(message: Message) -> Iterator[TensorProto]:
    for descriptor, content in message.ListFields():
        if descriptor.message_type is not None:
            for child in [content] if isinstance(content, Message) else content:
                yield from [child] if isinstance(child, TensorProto) else _tensors_in(child)
