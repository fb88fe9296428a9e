"""The constants that one graph stores, in initializers and in Constant nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from onnx import GraphProto, TensorProto
from onnx.helper import get_attribute_value

from ..dtypes import Array
from ..tensors import from_proto, to_proto
from .walking import is_standard

_LITERALS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def stored_tensors(graph: GraphProto, *, of_any_node: bool = False) -> Iterator[tuple[str, TensorProto]]:
    """Yields the graph's own protos, the initializers first. A node's tensor has the name of its output.

    With `of_any_node`, the tensors in other operators' attributes count too.
    """
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        if (of_any_node or is_standard(node, "Constant")) and node.output:
            yield from ((node.output[0], one.t) for one in node.attribute if one.HasField("t"))


def small_constants(graph: GraphProto, most_elements: int) -> dict[str, Array]:
    """Returns the stored tensors up to that size, and the Constant nodes that are written as numbers."""
    tensors = stored_tensors(graph)
    found = {name: from_proto(tensor) for name, tensor in tensors if math.prod(tensor.dims) <= most_elements}
    for node in graph.node:
        for attribute in node.attribute if is_standard(node, "Constant") and node.output else ():
            if dtype := _LITERALS.get(attribute.name):
                found[node.output[0]] = np.array(get_attribute_value(attribute), dtype)
    return found


def overwrite(tensor: TensorProto, array: Array) -> None:
    """The tensor keeps its name, and stays in `raw_data` or in its typed field."""
    tensor.CopyFrom(to_proto(array, tensor.name, raw=tensor.HasField("raw_data")))
