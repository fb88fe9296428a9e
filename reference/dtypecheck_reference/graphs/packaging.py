"""Moves the tensors that a small model holds into files of external data."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from onnx import ModelProto, TensorProto

from ..mapping.references import set_location
from ..tensors import from_proto, to_bytes
from .walking import graphs_in, nodes_of

_ALIGNMENT = 4096  # The spec asks for offsets at a multiple of the page size, so that they can be mapped.


class ExternalData(enum.Enum):
    """Says which tensors lie beside a model, and how. The values are part of digests."""

    ONE_FILE = "one-file"  # The initializers of every graph, back to back as `onnx.save` has them.
    FILE_EACH = "file-each"  # Each initializer fills a file, so it has neither offset nor length.
    ATTRIBUTES = "attributes"  # The tensors in attributes too, in one file at aligned offsets.

    def tensors_of(self, model: ModelProto) -> Iterator[TensorProto]:
        """Yields those that go outside. Strings have no raw form, and an empty tensor has nothing to move."""
        found = [tensor for graph in graphs_in(model.graph) for tensor in graph.initializer]
        if self is ExternalData.ATTRIBUTES:
            found += (one.t for node in nodes_of(model) for one in node.attribute if one.HasField("t"))
        return (tensor for tensor in found if tensor.data_type != TensorProto.STRING and all(tensor.dims))


class Package(NamedTuple):
    """Holds a model, and the files that belong in its folder by their names."""

    model: bytes
    files: dict[str, bytes]


def packaged(model: ModelProto, external: ExternalData) -> Package:
    model, files = deepcopy(model), dict[str, bytes]()
    for number, tensor in enumerate(external.tensors_of(model)):
        data = to_bytes(from_proto(tensor))
        bare = TensorProto(name=tensor.name or None, data_type=tensor.data_type, dims=tensor.dims)
        tensor.CopyFrom(bare)
        if external is ExternalData.FILE_EACH:
            files[name := f"tensor_{number}.bin"] = data
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=name)
        else:
            before = files.get(name := "model.onnx.data", b"")
            before += bytes(-len(before) % _ALIGNMENT if external is ExternalData.ATTRIBUTES else 0)
            files[name] = before + data
            set_location(tensor, name, len(before), len(data))
    return Package(model.SerializeToString(deterministic=True), files)
