"""Edits a model together with its inputs, and turns it into a question with declared outputs."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Self, TypeVar

import numpy as np
import onnx
from onnx import FunctionProto, ModelProto, NodeProto, TensorProto

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.domains import Opsets, as_opsets, domain_of
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.errors import InvalidInput, ModelError, Unsupported
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.checking import check_model
from dtypecheck_reference.graphs.constants import overwrite, stored_tensors
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS, GraphEditor, empty_model
from dtypecheck_reference.graphs.loading import load_model, load_port
from dtypecheck_reference.graphs.names import Names, names_in
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.graphs.protos import Extents, declare
from dtypecheck_reference.graphs.walking import nodes_in, outputs_of
from dtypecheck_reference.interpreter.evaluation import all_values
from dtypecheck_reference.limits import MAX_ITERATIONS, Limits, within
from dtypecheck_reference.nesting import Nested
from dtypecheck_reference.signatures import ValueType, signature_of
from dtypecheck_reference.tensors import Value, from_proto, from_sparse_proto, to_initializer, to_proto

from ..cases import Case, Question
from ..notes import Notes, Outline, SpreadExpected, outlines_of
from .extents import inferred_extents, name_extents, output_extents
from .extras import Extras
from .finishing import case_of, most_iterations, with_later_runs

T = TypeVar("T")

_MOST_WITH_BOUNDS = 3  # A part of a network that has more nodes is judged by its spread.

# An edit that makes the model invalid raises one of these.
REJECTIONS = (ModelError, Unsupported, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


class UnknownType(InvalidInput):
    """An output is an empty sequence or optional, and nothing says of what."""


class Arrival(enum.Enum):
    FED = enum.auto()
    INITIALIZER = enum.auto()  # in `raw_data`
    TYPED_INITIALIZER = enum.auto()  # in the typed field
    OVERRIDABLE = enum.auto()  # an initializer that is also an input, and is not fed
    CONSTANT = enum.auto()  # a Constant node
    TYPED_CONSTANT = enum.auto()


class CaseEditor(GraphEditor):
    """Edits a case. An operand is a value that is fed, or stored in the main graph.

    An edit need only name the outputs. `question` ends the editing, and keeps the model as it is written.
    `case` writes the model anew.
    """

    def __init__(self, model: ModelProto, source: Question | Case | None = None, names: Names | None = None):
        """Takes the model itself, and a copy of the source's runs."""
        super().__init__(model, names or Names(names_in(model.graph), first_number=1))
        self.feeds: dict[str, Value] = dict(source.feeds) if source else {}
        self.later = [dict(run.feeds) for run in source.later] if source else []  # the feeds of further runs
        self.threads = source.threads if source else 1
        self.external: ExternalData | None = source.external if source else None
        self.extras = Extras()  # what `case` writes beyond the plainest model
        self.is_network = isinstance(source and source.expected, SpreadExpected)  # or a part of one
        self.is_symbolic = False  # whether new inputs and the outputs have symbols for extents
        self.extents: dict[str, Extents] = {}  # which of an input's extents `case` keeps symbolic
        self.open_outputs: Sequence[int] = ()  # the positions of those that have symbols in any case
        self.kinds: dict[str, ValueType | None] = {}  # for values that cannot tell their type
        self.most_iterations = MAX_ITERATIONS  # of the loops in `case`
        self._is_numeric = False
        self._known: dict[str, Value] = {}  # the operands that were given or decoded, in that order

    @classmethod
    def empty(cls, opset: int | Opsets, *, symbolic: bool = False, numeric: bool = False) -> Self:
        """Starts a new case.

        With `symbolic`, extents other than 1 are symbols; with `numeric`, names are numbers.
        """
        editor = cls(empty_model(as_opsets(opset), "case"), names=Names(first_number=None))
        editor.is_symbolic, editor._is_numeric = symbolic, numeric
        return editor

    @classmethod
    def from_case(cls, case: Case) -> Self:
        """Starts from a copy of the case, and notes its declared types, its symbols and a limit on loops."""
        editor, graph = cls(deepcopy(case.model), case), case.model.graph
        editor.kinds = {port.name: port.type for port in map(load_port, (*graph.input, *graph.output))}
        shapes = (load_port(port).shape or () for port in graph.input)
        editor.is_symbolic = any(not isinstance(extent, int) for shape in shapes for extent in shape)
        editor.extents = inferred_extents(case.model) if editor.is_symbolic else {}
        editor.most_iterations = most_iterations(case)
        for sparse in (one for one in graph.sparse_initializer if one.values.name not in case.feeds):
            editor.put_operand(sparse.values.name, from_sparse_proto(sparse), Arrival.TYPED_INITIALIZER)
        return editor

    @classmethod
    def from_nodes(
        cls,
        nodes: Sequence[NodeProto],
        opsets: Opsets,
        operands: Mapping[str, Value],
        arrivals: Mapping[str, Arrival],
        kinds: Mapping[str, ValueType | None],
        functions: Sequence[FunctionProto] = (),
    ) -> Self:
        """Cuts nodes out of any graph, as a case with no outputs yet. An operand is fed by default.

        The model imports only the domains that it uses, since a runtime may refuse it for any other.
        """
        every = nodes_in([*nodes, *(node for function in functions for node in function.node)])
        used = {"", *(domain_of(one.domain) for one in every), *(one.domain for one in functions)}
        editor = cls.empty({domain: opsets[domain] for domain in sorted(used & opsets.keys())})
        editor.kinds = dict(kinds)
        for name, value in operands.items():
            editor._define(name, value, arrivals.get(name, Arrival.FED), None, len(editor.graph.node))
        editor.graph.node.extend(nodes)
        editor.model.functions.extend(functions)
        editor.names = Names(names_in(editor.graph))
        return editor

    def cut(self, nodes: Sequence[NodeProto], operands: Mapping[str, Value], outputs: Iterable[str]) -> Self:
        """Returns a new editor with only these nodes. Their operands arrive as they do here, or are fed."""
        functions = list(self.model.functions)
        other = self.from_nodes(nodes, self.opsets, operands, self.arrivals, self.kinds, functions)
        other.require_ir(self.model.ir_version if functions else 0)
        other.set_outputs(outputs)
        other.later = [{name: run.get(name, x) for name, x in other.feeds.items()} for run in self.later]
        other.threads, other.most_iterations = self.threads, self.most_iterations
        other.is_network = self.is_network
        other.is_symbolic, other.extents = self.is_symbolic, dict(self.extents)
        other.external, other.extras = self.external, self.extras
        return other

    def copy(self) -> Self:
        """Returns a copy that shares the arrays, since no edit writes into one."""
        other = super().copy()
        other._rekey({})
        return other

    def name(self, wish: str) -> str:
        return super().name(str(len(self.names.taken)) if self._is_numeric else wish)

    def rename(self, names: Mapping[str, str]) -> None:
        super().rename(names)
        self._rekey(names)
        self.extras = self.extras.renamed(names)

    def remove(self, names: Collection[str]) -> None:
        super().remove(names)
        for values in (self.feeds, self._known, *self.later):
            for name in values.keys() & names:
                del values[name]

    @property
    def operands(self) -> dict[str, Value]:
        return self.feeds | self.tensors

    @property
    def tensors(self) -> dict[str, Array]:
        """Gives the operands that are tensors, the stored ones first."""
        stored = self._stored()
        self._known |= {name: from_proto(stored[name]) for name in stored if name not in self._known}
        values = {name: self._known[name] for name in stored} | self.feeds
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    @property
    def arrivals(self) -> dict[str, Arrival]:
        inputs, found = {port.name for port in self.graph.input}, {}
        initializers = {tensor.name for tensor in self.graph.initializer}
        for name, tensor in self._stored().items():
            is_raw = tensor.HasField("raw_data")
            if name in inputs:
                found[name] = Arrival.OVERRIDABLE
            elif name in initializers:
                found[name] = Arrival.INITIALIZER if is_raw else Arrival.TYPED_INITIALIZER
            else:
                found[name] = Arrival.CONSTANT if is_raw else Arrival.TYPED_CONSTANT
        return found | dict.fromkeys(self.feeds, Arrival.FED)

    @property
    def nodes(self) -> list[NodeProto]:
        """Gives the main graph's nodes, except those that only store an operand."""
        stored = self._stored().keys()
        return [node for node in self.graph.node if stored.isdisjoint(node.output)]

    def values(self) -> dict[str, Value]:
        """Returns every value of the main graph in the first run, as the interpreter has it."""
        with within(Limits(iterations=self.most_iterations)):
            return all_values(load_model(self.model), self.feeds)

    def add_operand(
        self, value: Value, wish: str = "x", arrival: Arrival = Arrival.FED, kind: ValueType | None = None
    ) -> str:
        """Adds an operand and returns its name. A sequence, a map or an optional is always fed."""
        self._define(name := self.name(wish), value, arrival, kind, len(self.graph.node))
        return name

    def add_constant(self, array: Array, wish: str = "c") -> str:
        return self.add_operand(array, wish, Arrival.INITIALIZER)

    def put_operand(self, name: str, value: Value, arrival: Arrival = Arrival.FED) -> None:
        """Defines the name anew as an operand. A node that made it is removed, with its other outputs."""
        self.remove([name])
        self.names.taken.add(name)
        self._define(name, value, arrival, None, 0)

    def set_operand(self, name: str, value: Value) -> None:
        """Gives an operand other values, another shape or another dtype in the first run."""
        old, self._known[name] = self.operands[name], value
        if name in self.feeds:
            self.feeds[name] = value
        if not (isinstance(value, np.ndarray) and isinstance(old, np.ndarray)):
            return
        if (tensor := self._stored().get(name)) is not None:
            overwrite(tensor, value)
        for port in self.graph.input:
            if port.name == name and (old.dtype, old.shape) != (value.dtype, value.shape):
                declare(port, name, ValueType(dtype_of(value)), value.shape)
                self.require_ir(dtype_of(value).first_ir_version)

    def map_operand(self, name: str, change: Callable[[Value], Value]) -> None:
        """Changes an operand in every run."""
        self.set_operand(name, change(self.operands[name]))
        for run in (run for run in self.later if name in run):
            run[name] = change(run[name])

    def set_outputs(self, names: Iterable[str], kinds: Iterable[ValueType] = ()) -> None:
        """`kinds` are needed where a value cannot tell its type: an optional, an empty sequence."""
        super().set_outputs(names := list(names))
        self.kinds.update(zip(names, kinds, strict=False))

    def declared_extents(self, name: str) -> Extents:
        """Returns what `case` declares: a number for a fixed extent, and None for a symbol of its own."""
        shape, known = np.shape(self.tensors[name]), self.extents.get(name)
        if not self.is_symbolic or name not in self.feeds:
            return shape
        return known if known is not None and len(known) == len(shape) else [None] * len(shape)

    def question(self, notes: Notes | None = None, expected: Sequence[Allowed] | None = None) -> Question:
        """Declares the outputs that have no type, by what the spec allows them to be."""
        notes = notes or Notes()
        by_spread = self.is_network and len(self.nodes) > _MOST_WITH_BOUNDS
        expected = notes.expected(self.model, self.feeds, by_spread) if expected is None else expected
        for position, (port, outline) in enumerate(
            zip(self.graph.output, outlines_of(expected), strict=True)
        ):
            if not port.HasField("type"):
                self.declare_output(position, self._kind(port.name, Outline.type_of(outline)), outline)
        return with_later_runs(self.question_as_declared(expected), self.later, notes)

    def checked_question(self, notes: Notes | None = None) -> Question:
        """Declares all tensor outputs anew. Raises one of REJECTIONS if the model is not valid."""
        dims = (dim for port in self.graph.input for dim in port.type.tensor_type.shape.dim)
        self.is_symbolic |= any(dim.dim_param for dim in dims)
        for port in self.graph.output:
            if port.type.HasField("tensor_type"):
                port.ClearField("type")
        question = self.question(notes)._replace(operands=self.operands)
        if not (notes and notes.is_replay):
            check_model(question.model)
        return question

    def question_as_declared(self, expected: Sequence[Allowed] | None) -> Question:
        if self._is_numeric:  # Its inputs are declared in another order than that of their use.
            self.graph.input.reverse()
            self.feeds = dict(reversed(self.feeds.items()))
        return Question(
            self.model, self.feeds, expected, self._known, threads=self.threads, external=self.external
        )

    def declare_output(self, position: int, kind: ValueType | None, outline: Nested[Outline]) -> None:
        port = self.graph.output[position]
        if kind is None:
            raise UnknownType(f"The type of {port.name} cannot be told.")
        is_symbolic = self.is_symbolic or position in self.open_outputs
        declare(port, port.name, kind, output_extents(outline, position, is_symbolic))
        self.require_ir(kind.dtype.first_ir_version)

    def case(self, case_id: str) -> Case | None:
        """Returns None if the edits have made the model invalid, or let a loop run away."""
        operands, made = self.operands, set(outputs_of(self.graph.node))
        order = (*(port.name for port in self.graph.input), *operands)
        given = {name: operands[name] for name in order if name in operands and name not in made}
        try:
            final = self.cut(list(self.graph.node), given, self.outputs)
            if self.is_symbolic:
                name_extents(final.graph.input, final.tensors, final.declared_extents)
            with within(Limits(iterations=self.most_iterations)):
                final.is_symbolic |= bool(self.extras.defaults)  # The outputs' extents must hold for those.
                self.extras.write(final, [final.feeds, *final.later])
                question = final.checked_question()
        except REJECTIONS:
            return None
        return case_of(case_id, load_model(question.model).walk(), question)

    def _stored(self) -> dict[str, TensorProto]:
        """Returns the stored operands. A Constant node that gives an output is under test, and holds none."""
        tested = set(self.outputs).difference(tensor.name for tensor in self.graph.initializer)
        return {name: tensor for name, tensor in stored_tensors(self.graph) if name not in tested}

    def _kind(self, name: str, seen: ValueType | None) -> ValueType | None:
        """Returns a value's type, from what is seen and what is noted in `kinds`.

        An optional with content looks like that content, and an empty value shows nothing.
        """
        noted = self.kinds.get(name)
        return seen._replace(optional=True) if seen and noted and noted.optional else seen or noted

    def _define(
        self, name: str, value: Value, arrival: Arrival, kind: ValueType | None, position: int
    ) -> None:
        """Declares or stores an operand. A Constant node goes to that position.

        An input of unknown type is left for the checker.
        """
        graph, self._known[name] = self.graph, value
        if (kind := kind or self._kind(name, type_of(value))) is None:
            graph.input.add(name=name)
            self.feeds[name] = value
            return
        self.require_ir(kind.dtype.first_ir_version)
        if arrival is Arrival.FED or kind.optional or not isinstance(value, np.ndarray):
            shape: Extents | None = value.shape if isinstance(value, np.ndarray) else None
            if shape and self.is_symbolic:
                shape = [1 if extent == 1 else f"n{extent}" for extent in shape]
            declare(graph.input.add(), name, kind, shape)
            self.feeds[name] = value
            return
        raw = arrival not in (Arrival.TYPED_INITIALIZER, Arrival.TYPED_CONSTANT)
        as_node = arrival in (Arrival.CONSTANT, Arrival.TYPED_CONSTANT)
        if as_node and kind in signature_of("Constant", self.opset).constraints["T"]:
            graph.node.insert(position, self.make("Constant", output=name, value=to_proto(value, raw=raw)))
            return
        graph.initializer.append(to_initializer(value, name, raw=raw))
        if arrival is Arrival.OVERRIDABLE:
            declare(graph.input.add(), name, kind, value.shape)
        else:
            self.require_ir(FIRST_IR_WITH_CONSTANTS)

    def _rekey(self, names: Mapping[str, str]) -> None:
        """Replaces each table by a copy, with these names changed."""

        def rekeyed(table: Mapping[str, T]) -> dict[str, T]:
            return {names.get(name, name): value for name, value in table.items()}

        self.feeds, self._known, *self.later = map(rekeyed, (self.feeds, self._known, *self.later))
        self.kinds, self.extents = rekeyed(self.kinds), rekeyed(self.extents)
