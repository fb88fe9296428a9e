"""Resolving type conflicts with Casts that lose nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto
from onnx.helper import get_attribute_value

from dtypecheck_reference.dtypes import Array, DType, dtype_coded
from dtypecheck_reference.signatures import Signature, ValueType
from dtypecheck_reference.tensors import from_proto

from .editing import Draft, Editor, overridable_names
from .inference import Types, node_name
from .promotion import Operand, common_type
from .scopes import graphs_in, reads_of, rename_in_node, separate_names, subgraphs_of

_LARGEST_NARROWED = 1024  # elements of a constant that may take the type of the other operands
_LITERALS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


@dataclass(frozen=True)
class InsertedCast:
    node: str
    tensor: str
    source: DType
    target: DType
    output: str  # of the Cast
    operand: str  # of the Cast; it is not `tensor` if that is an output of the model


def reconcile(model: ModelProto) -> list[InsertedCast]:
    """In place, in a sorted model without functions. What no such Cast resolves stays a conflict."""
    made = {name for node in model.graph.node for name in node.output}
    outputs = [port for port in model.graph.output if port.type.tensor_type.elem_type and port.name in made]
    declared = {port.name: dtype_coded(port.type.tensor_type.elem_type) for port in outputs}
    types, inner = Types(model), []
    if next(types.conflicts(), None):  # Then the types that the model notes for its tensors are stale.
        separate_names(model.graph)
        inner = _drop_noted_types(model, types)
    former = {port.name: port.type.tensor_type.elem_type for port in inner}
    for port in (*outputs, *inner):
        port.type.tensor_type.elem_type = 0
    casts: list[InsertedCast] = []
    while found := (last := _Round(model)).run():
        casts += found
    _declare_inner_ports(model, last.types, former)
    for port in outputs:
        port.type.tensor_type.elem_type = declared[port.name].code
    editor = Editor(model)
    casts += _output_casts(last.types, editor, declared)
    editor.finish()
    return casts


def _drop_noted_types(model: ModelProto, types: Types) -> list[ValueInfoProto]:
    """Gives the ports of subgraphs whose types can be inferred again."""
    graphs, ports = list(graphs_in(model.graph)), list[ValueInfoProto]()
    nodes = [node for graph in graphs for node in graph.node]
    foreign = {name for node in nodes if not types.signature(node) for name in node.output}
    standard = {name for node in nodes for name in node.output} - foreign
    for graph in graphs:
        for index in reversed(range(len(graph.value_info))):
            if graph.value_info[index].name in standard:
                del graph.value_info[index]
    for node in filter(types.signature, nodes):
        for graph in subgraphs_of(node):
            # A Loop's counter and condition have fixed types.
            ports += (*graph.input[2 if node.op_type == "Loop" else 0 :], *graph.output)
    return [port for port in ports if port.type.tensor_type.elem_type and port.name not in foreign]


def _declare_inner_ports(model: ModelProto, types: Types, former: Mapping[str, int]) -> None:
    for graph in list(graphs_in(model.graph))[1:]:
        for port in (*graph.input, *graph.output):
            if port.type.HasField("tensor_type") and not port.type.tensor_type.elem_type:
                kind = types.of.get(port.name)
                port.type.tensor_type.elem_type = kind.dtype.code if kind else former.get(port.name, 0)


class _Round:
    """One pass over the nodes. Those that read a type which has to be inferred again wait for the next."""

    def __init__(self, model: ModelProto) -> None:
        self.types, self._editor, self._constants = Types(model), Editor(model), _small_constants(model)
        self._retyped: set[str] = set()
        self._stale: set[str] = set()

    def run(self) -> list[InsertedCast]:
        casts = list(self._graph(self._editor.model.graph))
        self._editor.finish()
        return casts

    def _graph(self, graph: GraphProto) -> Iterator[InsertedCast]:
        for node in graph.node:
            if not self._stale.isdisjoint(reads_of(node)):
                self._stale.update(filter(None, node.output))
            elif not subgraphs_of(node):
                yield from self._operands(node)
            elif not self._retyped.isdisjoint(reads_of(node)):
                self._stale.update(filter(None, node.output))
            elif casts := self._control_flow(node):
                self._stale.update(filter(None, node.output))
                yield from casts

    def _control_flow(self, node: NodeProto) -> list[InsertedCast]:
        return (
            list(self._operands(node))
            or [cast for graph in subgraphs_of(node) for cast in self._graph(graph)]
            or list(self._branch_results(node))
        )

    def _operands(self, node: NodeProto) -> Iterator[InsertedCast]:
        signature = self.types.signature(node)
        if signature is None or not signature.inputs:
            return
        draft, inputs, targets = Draft(self._editor, node_name(node)), list(node.input), {}
        for variable, positions in _positions(node, signature, self.types).items():
            operands = [self._operand(inputs[n]) for n in positions]
            if (target := common_type(node, signature, variable, operands)) is None:
                continue
            targets[variable] = ValueType(target)
            for n, (source, _) in zip(positions, operands, strict=True):
                if source is not target:
                    name, inputs[n] = inputs[n], draft.cast(inputs[n], target)
                    yield InsertedCast(node_name(node), name, source, target, inputs[n], name)
        self._pass_on(node, signature, targets, bool(draft.nodes) or not self._retyped.isdisjoint(inputs))
        if draft.nodes:
            draft.keep(node, inputs)
            self._editor.replace(node, draft)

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
        """Both branches of an If must give one type."""
        signature, branches = self.types.signature(node), subgraphs_of(node)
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
                    draft, name = Draft(self._editor, node_name(node)), port.name
                    port.name, port.type.tensor_type.elem_type = draft.cast(name, target), target.code
                    branch.node.extend(draft.nodes)
                    yield InsertedCast(node_name(node), name, source, target, port.name, name)

    def _operand(self, name: str) -> Operand:
        return Operand(self.types.of[name].dtype, self._constants.get(name))


def _output_casts(types: Types, editor: Editor, declared: Mapping[str, DType]) -> Iterator[InsertedCast]:
    """A caller relies on an output's declared type. Its other readers go on with the computed one."""
    renamed: dict[str, str] = {}
    for node in editor.model.graph.node:
        kinds = {name: types.of[name] for name in node.output if name in declared and name in types.of}
        odd = {name: kind.dtype for name, kind in kinds.items() if kind != ValueType(declared[name])}
        renamed |= {name: editor.name(f"{name}_{dtype}") for name, dtype in odd.items()}
        if renamed.keys() & {*reads_of(node), *node.output}:
            draft = Draft(editor, node_name(node))
            rename_in_node(draft.keep(node, node.input), renamed)
            for name, dtype in odd.items():
                draft.cast(renamed[name], declared[name], name)
                yield InsertedCast(node_name(node), name, dtype, declared[name], name, renamed[name])
            editor.replace(node, draft)


def _positions(node: NodeProto, signature: Signature, types: Types) -> dict[str, list[int]]:
    """Of the tensors among its inputs, by the type variable that they share."""
    found: dict[str, list[int]] = {}
    for n, name in enumerate(node.input):
        if name in types.of and types.of[name].is_tensor and signature.input(n).homogeneous:
            found.setdefault(signature.input(n).variable, []).append(n)
    return found


def _small_constants(model: ModelProto) -> dict[str, Array]:
    fed, found = overridable_names(model), {}
    for graph in graphs_in(model.graph):
        tensors = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in fed}
        for node in (node for node in graph.node if node.op_type == "Constant" and node.output):
            for one in node.attribute:
                if one.name == "value":
                    tensors[node.output[0]] = one.t
                elif dtype := _LITERALS.get(one.name):
                    found[node.output[0]] = np.array(get_attribute_value(one), dtype)
        found |= {
            x: from_proto(one) for x, one in tensors.items() if math.prod(one.dims) <= _LARGEST_NARROWED
        }
    return found
