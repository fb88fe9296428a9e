"""Finds the tensors that a model keeps in files beside it, and refuses files that lie elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import Message
from onnx import ModelProto, TensorProto

from ..errors import InvalidModel
from ..mapping.references import ByteRange, entries_of

LFS_POINTER = b"version https://git-lfs"
# No tensor is stored in these, and they make up most of a large graph.
_DECLARATIONS = ("input", "output", "value_info", "metadata_props")


def external_ranges(model: ModelProto, file: Path) -> list[tuple[TensorProto, ByteRange]]:
    return [(tensor, _byte_range(tensor, file)) for tensor in _external_tensors(model)]


def locations_in(model: ModelProto) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_location, _external_tensors(model))))


def _external_tensors(model: ModelProto) -> list[TensorProto]:
    return [tensor for tensor in tensor_protos(model) if tensor.data_location == TensorProto.EXTERNAL]


def _entry(tensor: TensorProto, key: str) -> str:
    return entries_of(tensor).get(key, "")


def _location(tensor: TensorProto) -> str:
    return _entry(tensor, "location").replace("\\", "/")


def _byte_range(tensor: TensorProto, file: Path) -> ByteRange:
    subject = f"The external data {_entry(tensor, 'location')!r} of tensor {tensor.name!r}"
    with _reading(tensor):
        path = _own_file(file, _location(tensor))
        if path is None or not path.is_file():
            raise InvalidModel(
                f"{subject} " + ("is missing." if path else "lies outside the model's folder.")
            )
        with path.open("rb") as data:
            if data.read(len(LFS_POINTER)) == LFS_POINTER:
                raise InvalidModel(f"{subject} is a Git LFS pointer; fetch it with 'git lfs pull'.")
        offset, size = int(_entry(tensor, "offset") or 0), path.stat().st_size
        length = int(_entry(tensor, "length") or size - offset)
    if min(offset, length) < 0 or offset + length > size:
        raise InvalidModel(f"{subject} is not all in that file, which may be cut short.")
    return ByteRange(path, offset, length)


@contextmanager
def _reading(tensor: TensorProto) -> Iterator[None]:
    try:
        yield
    except InvalidModel:
        raise
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InvalidModel(f"Cannot read the external data {_location(tensor)!r}: {error}.") from error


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


def tensor_protos(message: Message) -> Iterator[TensorProto]:
    for descriptor, content in message.ListFields():
        if descriptor.message_type is not None and descriptor.name not in _DECLARATIONS:
            for child in [content] if isinstance(content, Message) else content:
                yield from [child] if isinstance(child, TensorProto) else tensor_protos(child)
