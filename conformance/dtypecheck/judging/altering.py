"""The same model on altered inputs and constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from onnx import GraphProto, ModelProto, TensorProto

from dtypecheck_generators import Case
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, from_proto, to_proto

from ..support.nested import mapped


def altered(case: Case, alter: Callable[[str, Array], Array]) -> tuple[ModelProto, dict[str, Value]]:
    """`alter` gets each tensor with its name, and keeps its dtype."""
    feeds: dict[str, Value] = {}
    for name, value in case.feeds.items():
        if isinstance(value, Map):  # other keys would be another question
            feeds[name] = Map(value.keys, alter(name, value.values))
        else:
            (feeds[name],) = mapped(partial(alter, name), [value])
    model = ModelProto.FromString(case.model_bytes)
    for name, tensor in _constants(model.graph):
        old = from_proto(tensor)
        if (new := alter(name, old)) is not old:
            tensor.CopyFrom(to_proto(new, tensor.name, raw=tensor.HasField("raw_data")))
    return model, feeds


def _constants(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield node.output[0], attribute.t
            elif attribute.HasField("g"):
                yield from _constants(attribute.g)
