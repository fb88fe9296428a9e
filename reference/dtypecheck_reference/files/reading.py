"""Reads a binary model file. A large model's weights stay in their files, and its tensors refer to them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from ..errors import TooLarge
from ..limits import MAX_MESSAGE_BYTES
from ..mapping import references
from ..mapping.references import ByteRange, move_inside, read_parts, refer
from .external_data import external_ranges, locations_in
from .inline_weights import parse_without_weights

# A tensor of up to this many bytes may be a shape or a list of axes, which inference has to find inside.
SMALL_TENSOR = 2**12


def read_binary(path: Path) -> tuple[ModelProto, tuple[str, ...]]:
    """Returns the model and the locations of its external data. Another kind of file raises DecodeError."""
    model, left_out = parse_file(path)
    return model, load_weights(model, path, left_out)


def parse_file(path: Path) -> tuple[ModelProto, list[tuple[TensorProto, ByteRange]]]:
    """Returns the model as it is written, and the tensors whose `raw_data` has been left in the file."""
    if path.stat().st_size > references.MOST_INSIDE:
        model, left_out = parse_without_weights(path, SMALL_TENSOR)
    else:
        model, left_out = ModelProto.FromString(path.read_bytes()), []
    if not model.HasField("graph"):
        raise DecodeError("It has no graph.")
    return model, left_out


def load_weights(
    model: ModelProto, path: Path, left_out: Sequence[tuple[TensorProto, ByteRange]] = ()
) -> tuple[str, ...]:
    """Makes each tensor hold its data, or refer to it, and returns the locations of the external data."""
    locations, tensors = locations_in(model), [*left_out, *external_ranges(model, path)]
    is_large = sum(stored.length for _, stored in tensors) > references.MOST_INSIDE
    if sum(stored.length for _, stored in tensors if stored.length <= SMALL_TENSOR) > MAX_MESSAGE_BYTES:
        raise TooLarge("The model's small tensors together are past the limit of 2 GB.")
    for tensor, stored in tensors:
        if is_large and stored.length > SMALL_TENSOR:
            refer(tensor, stored)
        else:
            move_inside(tensor, b"".join(read_parts(stored)))
    return locations
