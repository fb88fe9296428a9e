"""Edits of a graph's connections that several variations need."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from dtypecheck_reference.domains import first_ir_version
from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, FLOAT64, INT64, Array, dtype_of
from dtypecheck_reference.errors import Unsupported
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.local_functions import subgraphs
from dtypecheck_reference.signatures import ValueType, signature_of
from dtypecheck_reference.tensors import Value, to_proto

from ..cases import Question
from ..notes import Outline, outlines_of
from .workpieces import Workpiece

NEGATED = (FLOAT16, FLOAT32, FLOAT64)

_MOST_ELEMENTS = 20_000


class Part(NamedTuple):
    """Nodes with their constants and results, apart from any graph."""

    nodes: list[NodeProto]
    constants: list[TensorProto]
    outputs: list[ValueInfoProto]

    @staticmethod
    def of(graph: GraphProto) -> Part:
        copy = GraphProto(node=graph.node, initializer=graph.initializer, output=graph.output)
        return Part(list(copy.node), list(copy.initializer), list(copy.output))

    @property
    def results(self) -> list[str]:
        return [port.name for port in self.outputs]

    def graph(self, name: str, inputs: Iterable[ValueInfoProto] = ()) -> GraphProto:
        return GraphProto(
            name=name, node=self.nodes, initializer=self.constants, input=inputs, output=self.outputs
        )

    def renamed(self, names: Mapping[str, str]) -> Part:
        rename(graph := self.graph(""), names)
        return Part.of(graph)

    def apart(self, piece: Workpiece) -> Part:
        """With new names for all that it defines."""
        own = [*(tensor.name for tensor in self.constants), *produced(self.nodes)]
        return self.renamed({name: piece.name(f"{name}_") for name in own})

    def with_values(self, values: Mapping[str, Value]) -> Part:
        def filled(old: TensorProto) -> TensorProto:
            new = values.get(old.name)
            return to_proto(new, old.name, raw=True) if isinstance(new, np.ndarray) else old

        return self._replace(constants=list(map(filled, self.constants)))

    def add_to(self, piece: Workpiece) -> None:
        piece.graph.node.extend(self.nodes)
        piece.graph.initializer.extend(self.constants)
        piece.graph.output.extend(self.outputs)
        piece.model.ir_version = max(piece.model.ir_version, 4)  # before that, initializers are inputs


def is_plain(question: Question) -> bool:
    """Simple, and with results that a later node can still be judged on, as random ones are not."""
    tensors = (one for one in outlines_of(question.expected) if isinstance(one, Outline))
    return is_simple(question) and not any(one.is_judged_whole for one in tensors)


def is_simple(question: Question) -> bool:
    """Small, with one run, and with no function that an edit would have to look into."""
    values = [*question.operands.values(), *outlines_of(question.expected)]
    size = sum(math.prod(value.shape) for value in values if isinstance(value, np.ndarray | Outline))
    return size <= _MOST_ELEMENTS and not question.later and not question.model.functions


def tensors_in(values: Mapping[str, Value]) -> dict[str, Array]:
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def results_of(question: Question) -> dict[str, Array]:
    """Returns zeros in the type and shape of each output that is a tensor."""
    pairs = zip(question.model.graph.output, outlines_of(question.expected), strict=True)
    return {
        port.name: outline.zeros()
        for port, outline in pairs
        if isinstance(outline, Outline) and port.type.HasField("tensor_type")
    }


def plain_inputs(question: Question) -> dict[str, Array]:
    """The feeds that are declared as tensors."""
    ports = question.model.graph.input
    return tensors_in({p.name: question.feeds.get(p.name) for p in ports if p.type.HasField("tensor_type")})


def produced(nodes: Iterable[NodeProto]) -> list[str]:
    return [name for node in nodes for name in node.output if name]


def rename(graph: GraphProto, names: Mapping[str, str]) -> None:
    for item in (*graph.input, *graph.output, *graph.initializer):
        item.name = names.get(item.name, item.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            rename(inner, names)


def remove_inputs(piece: Workpiece, names: Iterable[str]) -> None:
    gone = set(names)
    kept = GraphProto(input=[port for port in piece.graph.input if port.name not in gone])
    del piece.graph.input[:]
    piece.graph.input.extend(kept.input)
    piece.feeds = {name: value for name, value in piece.feeds.items() if name not in gone}


def taken(piece: Workpiece) -> Part:
    """Leaves only the fed inputs."""
    part = Part.of(piece.graph)
    remove_inputs(piece, (tensor.name for tensor in part.constants))
    for field in ("node", "initializer", "output"):
        piece.graph.ClearField(field)
    return part


def computed(piece: Workpiece, name: str, nodes: list[NodeProto]) -> None:
    """The last of the nodes, which go first in the graph, takes the place of an operand."""
    remove_inputs(piece, [name])
    old = Part.of(piece.graph)
    nodes[-1].output[0] = name
    for field in ("node", "initializer"):
        piece.graph.ClearField(field)
    piece.graph.initializer.extend(tensor for tensor in old.constants if tensor.name != name)
    piece.graph.node.extend([*nodes, *(node for node in old.nodes if name not in node.output)])


def freeze(piece: Workpiece, but: int = 1) -> None:
    """Makes constants of the fed tensors, but for the first."""
    weights = dict(list(plain_inputs(piece.original).items())[but:])
    remove_inputs(piece, weights)
    Part([], [to_proto(array, name, raw=True) for name, array in weights.items()], []).add_to(piece)


def expose(piece: Workpiece, node: NodeProto) -> None:
    piece.graph.node.append(node)
    piece.graph.output.add(name=node.output[0])


def takes(op: str, opset: int, array: Array) -> bool:
    signature = signature_of(op, opset)
    return ValueType(dtype_of(array)) in signature.constraints[signature.input(0).variable]


def reader_for(like: Array, opset: int) -> tuple[str, ...]:
    """The operator, if any, that shows every element exactly. Optimisers drop Identity, so it comes last."""
    if dtype_of(like) in NEGATED:
        return ("Neg",)
    return tuple(op for op in ("Concat", "Identity")[like.ndim == 0 :] if takes(op, opset, like))[:1]


def readers_of(question: Question) -> tuple[str, ...]:
    opset = default_opset(question.model)
    return tuple(op for like in results_of(question).values() for op in reader_for(like, opset))


def reader(piece: Workpiece, name: str, like: Array) -> NodeProto | None:
    for op in reader_for(like, piece.opset):
        return piece.node(op, name, name, axis=0) if op == "Concat" else piece.node(op, name)
    return None


def hide(piece: Workpiece) -> None:
    """Runtimes give an output a buffer of its own, but share and reuse those of inner values."""
    results = results_of(piece.original)
    for port in piece.graph.output:
        if port.name in results and (node := reader(piece, port.name, results[port.name])):
            piece.graph.node.append(node)
            port.name = node.output[0]


def raise_opset(piece: Workpiece, opset: int, *, same_versions: bool = True) -> None:
    if piece.opset >= opset:
        return
    ops = {node.op_type for node in piece.graph.node} - {"Constant"}
    if same_versions and any(signature_of(op, opset) is not signature_of(op, piece.opset) for op in ops):
        raise Unsupported(f"Opset {opset} has other versions of the operators.")
    piece.model.opset_import[0].version = opset
    piece.model.ir_version = max(piece.model.ir_version, first_ir_version(opset))


def setting(piece: Workpiece, numbers: object) -> str:
    return piece.constant(np.array(numbers, INT64.numpy), "setting")
