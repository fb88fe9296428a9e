"""Runs one side of a comparison, or any part of it, on the interpreter or on a backend."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.protos import declare, find_attribute, node_name
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...backends import Backend
from ...support.errors import UsageError
from ..evaluating.fed_model import FedModel
from ..evaluating.indexed_graph import IndexedGraph
from ..spread.exposing import outputs_by_name
from ..spread.float32 import all_in_float32, is_float16, with_float32
from ..structure.foreign import standard_op

INTERPRETER = "interpreter"
# The sides share this, so that like random nodes draw the same, whatever their names and types.
Draws = dict[tuple[object, ...], Array]


class Side:
    """Holds a model with one set of inputs, and whatever computes its nodes."""

    def __init__(
        self, fed: FedModel, draws: Draws, backend: Backend | None = None, written: Side | None = None
    ) -> None:
        self._draws = draws
        self.fed, self.backend, self.graph, self.indexed = fed, backend, fed.graph, fed.indexed
        self.written = written or self  # This is the same model on the interpreter, in its own types.
        self.outputs = [port.name for port in self.graph.outputs]
        self.failure: Exception | None = None  # This is the first error that the interpreter raised.

    @cached_property
    def has_float16(self) -> bool:
        return any(map(is_float16, self.values.values()))

    @cached_property
    def widened(self) -> Side:
        """Gives the model as a runtime computes it that keeps float32 between float16 nodes."""
        if not self.has_float16:
            return self
        inputs = {name: with_float32(value) for name, value in self.fed.data.inputs.items()}
        return Side(
            self.fed.with_model(all_in_float32(self.fed.model)).with_inputs(inputs), self._draws, written=self
        )

    def with_taken_branches(self) -> Side:
        """Puts its branch in the place of each If that no float decides, as around a merged decoder."""
        indexed, settings = self.indexed, self.indexed.static.union(self.fed.data.inputs)
        places = [
            index
            for index in self.computing
            if standard_op(indexed.nodes[index]) == "If" and indexed.nodes[index].inputs[0] in settings
        ]
        conditions = self.given | self.compute([indexed.nodes[n].inputs[0] for n in places], self.given)
        if not places or self.failure or indexed.has_optionals:
            return self
        editor = GraphEditor(inline_local_functions(self.fed.model))
        for index in reversed(places):
            node = indexed.nodes[index]
            is_true = np.all(conditions[node.inputs[0]])  # type: ignore[arg-type]
            branch = find_attribute(node.proto, "then_branch" if is_true else "else_branch").g
            names = editor.inline_subgraph(index, branch)
            results = zip(
                (names.get(port.name, port.name) for port in branch.output), node.outputs, strict=True
            )
            editor.insert(
                index + len(branch.node), [editor.make("Identity", x, output=y) for x, y in results]
            )
        return Side(self.fed.with_model(editor.model), self._draws).with_taken_branches()

    def on(self, backend: Backend) -> Side:
        return Side(self.fed, self._draws, backend, self)

    @cached_property
    def stored(self) -> set[str]:
        """These are the constants, and what is only converted or moved from them, like a quantised weight."""
        names = set(self.indexed.constants)
        for node in self.graph.nodes:
            if has_trait(node.op, Trait.CONVERTS | Trait.MOVES) and names.issuperset(node.reads):
                names.update(node.outputs)
        return names.difference(self.outputs)

    @cached_property
    def computing(self) -> list[int]:
        """These are the positions of the nodes that the outputs need, and that give more than constants."""
        needed = sorted(self.indexed.sources(self.outputs))
        return [index for index in needed if not self.stored.issuperset(self.indexed.outputs(index))]

    @cached_property
    def given(self) -> dict[str, Value]:
        """Any run can start from these. A backend converts its own weights, since it may fuse that."""
        values: dict[str, Value] = {**self.graph.initializers, **self.fed.data.inputs}
        return values if self.backend else values | self.compute(self.stored, values)

    @cached_property
    def values(self) -> dict[str, Value]:
        """Holds every tensor that could be computed."""
        names = [name for index in self.computing for name in self.indexed.outputs(index)]
        constants = {x: value for x, value in self.written.given.items() if x in self.stored}
        return constants | self.given | self.compute(names, self.given)

    def tensor(self, name: str) -> Array | None:
        return value if isinstance(value := self.values.get(name), np.ndarray) else None

    def shape(self, name: str) -> tuple[int, ...] | None:
        return None if (tensor := self.tensor(name)) is None else tensor.shape

    def dtype(self, name: str) -> DType | None:
        """Returns the type that the model gives a tensor, even where it is computed in a wider one."""
        return self.written._dtypes.get(name)

    @cached_property
    def _dtypes(self) -> dict[str, DType]:
        return {name: dtype_of(x) for name, x in self.values.items() if isinstance(x, np.ndarray)}

    def operands(self, index: int) -> list[str]:
        """Returns what the node reads, except for constants."""
        return [name for name in self.graph.nodes[index].reads if name not in self.stored]

    def node_name(self, index: int) -> str:
        return node_name(self.graph.nodes[index].proto)

    def compute(self, names: Collection[str], known: Mapping[str, Value]) -> dict[str, Value]:
        return self.run(self.indexed, needed_for(self.indexed, names, known), known, names)

    def run(
        self,
        indexed: IndexedGraph,
        positions: Sequence[int],
        known: Mapping[str, Value],
        names: Collection[str],
    ) -> dict[str, Value]:
        """Runs these nodes of any graph, and returns those of the named values that came out."""
        values = {name: known[name] for name in indexed.boundary(positions) if name in known}
        if self.backend is None:
            self._interpret(indexed, positions, values, set(names))
        elif positions and len(values) == len(indexed.boundary(positions)):
            values |= self._ask(self.backend, indexed, positions, values, names)
        return {name: values[name] for name in names if name in values}

    def _interpret(
        self, indexed: IndexedGraph, positions: Sequence[int], values: dict[str, Value], kept: set[str]
    ) -> None:
        last_readers = {name: index for index in positions for name in indexed.reads[index]}
        for index in positions:
            if not all(name in values for name in indexed.reads[index]):
                continue
            try:
                values |= self._with_shared_draws(
                    indexed.nodes[index], self.fed.evaluator.outputs(indexed, index, values)
                )
            except (ModelError, UsageError) as error:
                self.failure = self.failure or error.with_traceback(None)
            for name in indexed.reads[index]:
                if last_readers[name] == index and name not in kept:
                    del values[name]

    def _with_shared_draws(self, node: Node, outputs: dict[str, Value]) -> dict[str, Value]:
        if not (node.op.startswith("Random") and isinstance(drawn := outputs[node.outputs[0]], np.ndarray)):
            return outputs
        settings = (value for name, value in sorted(node.attributes.items()) if name not in ("dtype", "seed"))
        shared = self._draws.setdefault((node.op, drawn.shape, *settings), drawn)
        return {node.outputs[0]: shared.astype(drawn.dtype)}

    def _ask(
        self,
        backend: Backend,
        indexed: IndexedGraph,
        positions: Sequence[int],
        values: Mapping[str, Value],
        names: Collection[str],
    ) -> dict[str, Value]:
        if (question := indexed.cut_unjudged(positions, values, {})) is None:
            return {}
        made = (name for index in positions for name in indexed.outputs(index))
        del question.model.graph.output[:]
        for name in filter(set(names).__contains__, made):
            port, like = question.model.graph.output.add(name=name), self.written.values.get(name)
            if kind := type_of(like):
                declare(port, name, kind, [None] * like.ndim if isinstance(like, np.ndarray) else None)
        return outputs_by_name(question.model, question.feeds, backend) or {}


def needed_for(index: GraphIndex, names: Iterable[str], known: Container[str]) -> list[int]:
    """Returns, in order, the nodes that compute these values from the known ones."""
    found, waiting = set[int](), list(names)
    while waiting:
        name = waiting.pop()
        if (
            name not in known
            and (position := index.producers.get(name)) is not None
            and position not in found
        ):
            found.add(position)
            waiting += index.reads[position]
    return sorted(found)
