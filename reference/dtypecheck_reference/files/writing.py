"""Turns a model that refers to weights in files into one that any runtime can load."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import IO

from onnx import ModelProto, TensorProto

from ..errors import TooLarge
from ..limits import MAX_MESSAGE_BYTES
from ..mapping.references import Reference, move_inside, reference_in, set_location
from .external_data import tensor_protos
from .reading import SMALL_TENSOR

# A runtime can map a tensor that starts at a multiple of this, on Windows too.
_ALIGNMENT, _WORTH_ALIGNING = 2**16, 2**20
_LEAST_ALIGNMENT = 64


def references_in(model: ModelProto) -> list[Reference]:
    return list(filter(None, map(reference_in, tensor_protos(model))))


def whole_size(model: ModelProto) -> int:
    """Returns at least the bytes that the model takes with all its weights inside."""
    return model.ByteSize() + sum(reference.size for reference in references_in(model))


def with_weights_inside(model: ModelProto) -> ModelProto:
    """Returns a copy that holds all its weights, or the model itself if it does."""
    if not references_in(model):
        return model
    if (size := whole_size(model)) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"With its weights the model takes {size / 1e9:.1f} GB, and one message holds 2 GB.")
    model = deepcopy(model)
    for tensor in tensor_protos(model):
        if reference := reference_in(tensor):
            move_inside(tensor, b"".join(reference.parts()))
    return model


class DataFile:
    """Lays out a model's weights in one file of external data.

    `model` is a copy that finds them at `location`. With `also_inside`, the larger tensors that the model
    holds itself go there too.
    """

    def __init__(self, model: ModelProto, location: str, *, also_inside: bool = False) -> None:
        self.model, self._location = deepcopy(model), location
        self._contents: list[tuple[int, Reference | TensorProto]] = []  # Each starts at this offset.
        end = 0
        for old, new in zip(tensor_protos(model), tensor_protos(self.model), strict=True):
            reference = reference_in(old)
            size = reference.size if reference else len(old.raw_data)
            if reference or (also_inside and size > SMALL_TENSOR):
                start = end + -end % (_ALIGNMENT if size >= _WORTH_ALIGNING else _LEAST_ALIGNMENT)
                set_location(new, location, start, size)
                self._contents.append((start, reference or old))
                end = start + size
        self.size = end

    def model_for(self, other: ModelProto) -> ModelProto | None:
        """Returns a copy of another model that finds its weights in this file, if they are all there."""
        starts = {content: start for start, content in self._contents if isinstance(content, Reference)}
        other = deepcopy(other)
        for tensor in tensor_protos(other):
            if reference := reference_in(tensor):
                if reference not in starts:
                    return None
                set_location(tensor, self._location, starts[reference], reference.size)
        return other

    def write(self, file: IO[bytes]) -> None:
        file.writelines(self._parts())

    def _parts(self) -> Iterator[bytes]:
        end = 0
        for start, content in self._contents:
            yield bytes(start - end)
            end = start
            for part in content.parts() if isinstance(content, Reference) else [content.raw_data]:
                yield part
                end += len(part)
