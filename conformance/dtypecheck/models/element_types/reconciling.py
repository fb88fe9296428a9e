"""Resolves type conflicts with Casts that lose nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto

from dtypecheck_reference.dtypes import Array, DType, dtype_coded
from dtypecheck_reference.graphs.constants import small_constants
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.names import rename_in_node, separate_names
from dtypecheck_reference.graphs.protos import node_name, remove_where
from dtypecheck_reference.graphs.walking import graphs_in, overridable_names, reads_of, subgraphs
from dtypecheck_reference.signatures import Signature, ValueType

from ...judging.inferred_types import InferredTypes
from .promotion import TypedOperand, common_type

_LARGEST_NARROWED = 1024  # A constant with up to this many elements may take the type of the other operands.


@dataclass(frozen=True)
class InsertedCast:
    """Describes a Cast that gives `tensor` another type at `node`.

    `operand` and `output` are the Cast's own. Its operand is `tensor`, unless that is an output of the model.
    """

    node: str
    tensor: str
    source: DType
    target: DType
    output: str
    operand: str


def reconcile(model: ModelProto) -> list[InsertedCast]:
    """Inserts Casts in place, in a sorted model without functions. What none resolves stays a conflict."""
    made = {name for node in model.graph.node for name in node.output}
    outputs = [port for port in model.graph.output if port.type.tensor_type.elem_type and port.name in made]
    declared = {port.name: dtype_coded(port.type.tensor_type.elem_type) for port in outputs}
    types, inner = InferredTypes(model), []
    if next(types.conflicts(), None):  # Then the types that the model notes for its tensors are stale.
        separate_names(model.graph)
        inner = _drop_noted_types(model, types)
    former = {port.name: port.type.tensor_type.elem_type for port in inner}
    for port in (*outputs, *inner):
        port.type.tensor_type.elem_type = 0
    casts: list[InsertedCast] = []
    while found := (last := _CastPass(model)).run():
        casts += found
    _declare_inner_ports(model, last.types, former)
    for port in outputs:
        port.type.tensor_type.elem_type = declared[port.name].code
    editor = GraphEditor(model)
    casts += _output_casts(last.types, editor, declared)
    editor.apply()
    return casts


def _drop_noted_types(model: ModelProto, types: InferredTypes) -> list[ValueInfoProto]:
    """Gives the ports of subgraphs whose types can be inferred again."""
    graphs, ports = list(graphs_in(model.graph)), list[ValueInfoProto]()
    nodes = [node for graph in graphs for node in graph.node]
    foreign = {name for node in nodes if not types.signature(node) for name in node.output}
    standard = {name for node in nodes for name in node.output} - foreign
    for graph in graphs:
        remove_where(graph.value_info, lambda info: info.name in standard)
    for node in filter(types.signature, nodes):
        for graph in subgraphs(node):
            # A Loop's counter and condition have fixed types.
            ports += (*graph.input[2 if node.op_type == "Loop" else 0 :], *graph.output)
    return [port for port in ports if port.type.tensor_type.elem_type and port.name not in foreign]


def _declare_inner_ports(model: ModelProto, types: InferredTypes, former: Mapping[str, int]) -> None:
    for graph in list(graphs_in(model.graph))[1:]:
        for port in (*graph.input, *graph.output):
            if port.type.HasField("tensor_type") and not port.type.tensor_type.elem_type:
                kind = types.of.get(port.name)
                port.type.tensor_type.elem_type = kind.dtype.code if kind else former.get(port.name, 0)


class _CastPass:
    """Goes over the nodes once.

    Those that read a type which has to be inferred again wait for the next pass.
    """

    def __init__(self, model: ModelProto) -> None:
        self.types, self._editor, self._constants = (
            InferredTypes(model),
            GraphEditor(model),
            _small_constants(model),
        )
        self._retyped: set[str] = set()
        self._stale: set[str] = set()

    def run(self) -> list[InsertedCast]:
        casts = list(self._graph(self._editor.model.graph))
        self._editor.apply()
        return casts

    def _graph(self, graph: GraphProto) -> Iterator[InsertedCast]:
        for node in graph.node:
            if not self._stale.isdisjoint(reads_of(node)):
                self._stale.update(filter(None, node.output))
            elif not subgraphs(node):
                yield from self._operands(node)
            elif not self._retyped.isdisjoint(reads_of(node)):
                self._stale.update(filter(None, node.output))
            elif casts := self._control_flow(node):
                self._stale.update(filter(None, node.output))
                yield from casts

    def _control_flow(self, node: NodeProto) -> list[InsertedCast]:
        return (
            list(self._operands(node))
            or [cast for graph in subgraphs(node) for cast in self._graph(graph)]
            or list(self._branch_results(node))
        )

    def _operands(self, node: NodeProto) -> Iterator[InsertedCast]:
        signature = self.types.signature(node)
        if signature is None or not signature.inputs:
            return
        part, inputs, targets = self._editor.part(node_name(node)), list(node.input), {}
        for variable, positions in _positions(node, signature, self.types).items():
            operands = [self._operand(inputs[n]) for n in positions]
            if (target := common_type(node, signature, variable, operands)) is None:
                continue
            targets[variable] = ValueType(target)
            for n, (source, _) in zip(positions, operands, strict=True):
                if source is not target:
                    name, inputs[n] = inputs[n], part.add_cast(inputs[n], target)
                    yield InsertedCast(node_name(node), name, source, target, inputs[n], name)
        self._pass_on(node, signature, targets, bool(part.graph.node) or not self._retyped.isdisjoint(inputs))
        if part.graph.node:
            part.add_copy(node, inputs)
            self._editor.replace(node, part)

    def _pass_on(
        self, node: NodeProto, signature: Signature, targets: Mapping[str, ValueType], is_changed: bool
    ) -> None:
        for n, name in enumerate(node.output):
            output = signature.output(n)
            if name and output.homogeneous and (kind := targets.get(output.variable)):
                if is_changed and self.types.of.get(name) != kind:
                    self._retyped.add(name)
                self.types.of[name] = kind
            elif name and is_changed and len(signature.constraints[output.variable]) > 1:
                self._stale.add(name)

    def _branch_results(self, node: NodeProto) -> Iterator[InsertedCast]:
        """Casts the results of an If's branches, which must have one type."""
        signature, branches = self.types.signature(node), subgraphs(node)
        if signature is None or node.op_type != "If":
            return
        for ports in zip(*(branch.output for branch in branches), strict=False):
            kinds = [self.types.of.get(port.name) for port in ports]
            if len(set(kinds)) == 1 or not all(kind and kind.is_tensor for kind in kinds):
                continue
            operands = [self._operand(port.name) for port in ports]
            target = common_type(node, signature, signature.output(0).variable, operands)
            for branch, port, (source, _) in zip(branches, ports, operands, strict=True):
                if target and source is not target:
                    part, name = self._editor.part(node_name(node), branch), port.name
                    port.name, port.type.tensor_type.elem_type = part.add_cast(name, target), target.code
                    yield InsertedCast(node_name(node), name, source, target, port.name, name)

    def _operand(self, name: str) -> TypedOperand:
        return TypedOperand(self.types.of[name].dtype, self._constants.get(name))


def _output_casts(
    types: InferredTypes, editor: GraphEditor, declared: Mapping[str, DType]
) -> Iterator[InsertedCast]:
    """Casts outputs to their declared types, on which a caller relies.

    Other readers keep the computed ones.
    """
    renamed: dict[str, str] = {}
    for node in editor.model.graph.node:
        kinds = {name: types.of[name] for name in node.output if name in declared and name in types.of}
        odd = {name: kind.dtype for name, kind in kinds.items() if kind != ValueType(declared[name])}
        renamed |= {name: editor.name(f"{name}_{dtype}") for name, dtype in odd.items()}
        if renamed.keys() & {*reads_of(node), *node.output}:
            part = editor.part(node_name(node))
            rename_in_node(part.add_copy(node, node.input), renamed)
            for name, dtype in odd.items():
                part.add_cast(renamed[name], declared[name], name)
                yield InsertedCast(node_name(node), name, dtype, declared[name], name, renamed[name])
            editor.replace(node, part)


def _positions(node: NodeProto, signature: Signature, types: InferredTypes) -> dict[str, list[int]]:
    """Groups the positions of the node's tensor inputs by the type variable that they share."""
    found: dict[str, list[int]] = {}
    for n, name in enumerate(node.input):
        if name in types.of and types.of[name].is_tensor and signature.input(n).homogeneous:
            found.setdefault(signature.input(n).variable, []).append(n)
    return found


def _small_constants(model: ModelProto) -> dict[str, Array]:
    fed, found = overridable_names(model), dict[str, Array]()
    for graph in graphs_in(model.graph):
        found |= small_constants(graph, _LARGEST_NARROWED)
    return {name: array for name, array in found.items() if name not in fed}
