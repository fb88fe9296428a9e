"""Alters the inputs and constants of a case's model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import STRING, Array, DType
from dtypecheck_reference.graphs.constants import overwrite, stored_tensors
from dtypecheck_reference.graphs.walking import graphs_in
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, from_proto

from ...support.nested import mapped


def altered(case: Case, alter: Callable[[str, Array], Array]) -> tuple[ModelProto, dict[str, Value]]:
    """Returns the altered model and feeds. `alter` gets each tensor with its name, and keeps its dtype."""
    feeds: dict[str, Value] = {}
    for name, value in case.feeds.items():
        if isinstance(value, Map):  # Other keys would be another question.
            feeds[name] = Map(value.keys, alter(name, value.values))
        else:
            (feeds[name],) = mapped(partial(alter, name), [value])
    model = ModelProto.FromString(case.model_bytes)
    for name, tensor in (
        one for graph in graphs_in(model.graph) for one in stored_tensors(graph, of_any_node=True)
    ):
        old = from_proto(tensor)
        if (new := alter(name, old)) is not old:
            overwrite(tensor, new)
    return model, feeds


def counting(shape: Sequence[int], dtype: DType, period: int) -> Array:
    """Returns the plainest values: 1, 2 and so on up to `period`, over and over."""
    numbers = np.arange(np.prod(shape, dtype=np.int64), dtype=np.int64) % period + 1
    tensor = numbers.astype(str).astype(object) if dtype is STRING else as_dtype(numbers, dtype)
    return tensor.reshape(shape)
