"""The same model on altered inputs and constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto

from dtypecheck_generators import Case
from dtypecheck_generators.values.landmarks import as_dtype
from dtypecheck_reference.dtypes import STRING, Array, DType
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


def counting(shape: Sequence[int], dtype: DType, period: int) -> Array:
    """The plainest values: 1, 2 and so on up to `period`, over and over."""
    numbers = np.arange(np.prod(shape, dtype=np.int64), dtype=np.int64) % period + 1
    tensor = numbers.astype(str).astype(object) if dtype is STRING else as_dtype(numbers, dtype)
    return tensor.reshape(shape)


def _constants(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield node.output[0], attribute.t
            elif attribute.HasField("g"):
                yield from _constants(attribute.g)
