"""Pairs a model with one set of inputs on which it runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnx import ModelProto

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.graphs.loading import Graph
from dtypecheck_reference.tensors import Value

from ..loading.inputs import resized
from ..loading.reading import DataSet
from ..loading.steps import next_step
from ..structure.axes import row_shape
from ..structure.decoders import Role
from ..structure.flow import sizing_values
from ..structure.foreign import load_any_model
from .evaluator import ModelEvaluator
from .indexed_graph import IndexedGraph

_EXPONENTS = (1, 4, 0, 14, 8)  # Rows shrink by these powers of two. Larger values might not be valid inputs.


@dataclass(frozen=True)
class FedModel:
    model: ModelProto
    graph: Graph
    data: DataSet
    evaluator: ModelEvaluator
    seed: int = 0

    @cached_property
    def indexed(self) -> IndexedGraph:
        return IndexedGraph(self.graph, self.data.inputs)

    def walk(self) -> Iterator[tuple[int, Mapping[str, Value]]]:
        """Yields each node's position, with values that include its operands and outputs."""
        values = dict(self.data.inputs)
        return ((index, values) for index in self.evaluator.run(self.indexed, values))

    def with_model(self, model: ModelProto) -> FedModel:
        return replace(self, model=model, graph=load_any_model(model))

    def with_inputs(self, inputs: Mapping[str, Value]) -> FedModel:
        return replace(self, data=replace(self.data, inputs={**self.data.inputs, **inputs}))

    def after(self, outputs: Mapping[str, Value]) -> FedModel | None:
        """Returns a decoder's next step, given the outputs of this one, or None if none follows."""
        data = next_step(self.graph, self.data, outputs, self.seed)
        return replace(self, data=data) if data else None

    def varied(self, names: Sequence[str], number: int) -> dict[str, Array]:
        """Returns the numbered variant of these inputs, with other padding and scales.

        Variant 0 is its own.
        """
        fresh = resized(self.graph, self.data, {}, self.seed + number).inputs if number else self.data.inputs
        found = {}
        for name in names:
            tensor = np.asarray(fresh[name])
            if self._tells_the_step(name):
                found[name] = tensor
                continue
            if number and name not in self.data.generated:  # Only the user knows which values are valid.
                tensor = np.roll(tensor, number)
            elif number and "mask" in name.lower() and tensor.ndim >= 2 and tensor.dtype.kind in "biu":
                length = max(tensor.shape[-1], 1)
                padding = (length // 4 + number * max(length // 8, 1)) % length
                tensor = np.ones_like(tensor)
                tensor[..., length - padding :] = 0
            is_data = name not in self._sizing and "mask" not in name.lower()
            found[name] = _shrunk(tensor, number * len(tensor)) if number and is_data else tensor
        return found

    def _tells_the_step(self, name: str) -> bool:
        """Tells whether a decoder's input has to be the same in every row of a batch."""
        step = self.data.step
        if step is None or (role := step.decoder.roles.get(name)) in (None, Role.TOKENS, Role.CACHE):
            return False
        is_padded = step.decoder.takes_padding and np.ndim(self.data.inputs[name]) == 2  # type: ignore[arg-type]
        return not (role is Role.MASK and is_padded)

    @cached_property
    def _sizing(self) -> set[str]:
        return sizing_values(self.graph)


def _shrunk(tensor: Array, first_row: int) -> Array:
    """Gives each row another scale, since rows of one scale share their maximum and mean.

    Whole numbers are left alone, because they may be indices.
    """
    dtype = dtype_of(tensor)
    if not dtype.has_infinity or np.array_equal(np.round(tensor), tensor):
        return tensor
    rows = np.arange(first_row, first_row + len(tensor), dtype=np.int64)
    exponents = np.array(_EXPONENTS, np.int64)[rows % len(_EXPONENTS)]
    factors = 0.5 ** (exponents if dtype.bits >= 32 else exponents // 2)
    return np.asarray(tensor * factors.reshape(row_shape(0, tensor.ndim))).astype(tensor.dtype)
