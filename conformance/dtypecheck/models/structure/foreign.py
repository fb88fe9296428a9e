"""Loads foreign nodes, which no standard defines, so that only a backend can say what they give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from onnx import ModelProto, NodeProto, defs

from dtypecheck_reference.domains import Opsets, domain_of
from dtypecheck_reference.errors import InvalidModel, Unsupported
from dtypecheck_reference.graphs.loading import Graph, Node, load_graph, load_model, load_node
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.interpreter.operators import OPERATORS
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import Signature
from dtypecheck_reference.traits import Trait


@dataclass(frozen=True, eq=False)
class ForeignNode(Node):
    """Stands for a node that no standard defines, or that has such a node in a subgraph.

    Only subgraphs are among its `attributes`. Its `op` always has the domain in front, so that it is never
    taken for a standard operator.
    """

    def __str__(self) -> str:
        return f"{self.op} node {node_name(self.proto)!r}"


def load_any_model(model: ModelProto) -> Graph:
    """Loads the model, with a ForeignNode wherever the interpreter has no operator."""
    graph = load_model(model, load_any_node)
    defined = Counter({port.name for port in graph.inputs} | set(graph.initializers))
    defined.update(name for node in graph.nodes for name in node.outputs if name)
    if twice := [name for name, count in defined.items() if count > 1]:
        raise InvalidModel(f"The model defines {twice[0]!r} more than once.")
    return graph


def foreign_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if isinstance(node, ForeignNode)]


def standard_op(node: Node) -> str:
    """Returns the operator's usual name, even for control flow whose subgraphs make it foreign."""
    return node.op if domain_of(node.proto.domain) else node.proto.op_type


def is_attention(node: Node) -> bool:
    """An operator that nothing defines has no traits, so its name has to tell."""
    if isinstance(node, ForeignNode):
        return "Attention" in node.proto.op_type
    return has_trait(node.op, Trait.ATTENDS)


def with_inner_nodes(node: Node) -> Iterator[Node]:
    return Graph((), (), {}, (node,)).walk()


def has_vendor_node(node: Node) -> bool:
    return any(one.signature.definition for one in with_inner_nodes(node))


def load_any_node(proto: NodeProto, opsets: Opsets, depth: int) -> Node:
    try:
        node = load_node(proto, opsets, depth)
        for one in with_inner_nodes(node):
            OPERATORS.find(one.signature)
    except Unsupported:
        if not (isinstance(proto.op_type, str) and isinstance(proto.domain, str)):
            raise InvalidModel("The name of an operator is not text.") from None
        domain = domain_of(proto.domain)
        signature = replace(_signature(domain, proto.op_type), version=opsets.get(domain, 1))
        inner = {
            one.name: load_graph(one.g, opsets, depth + 1, load_any_node)
            for one in proto.attribute
            if one.HasField("g")
        }
        return ForeignNode(signature, opsets, tuple(proto.input), tuple(proto.output), inner, proto)
    return node


@cache
def _signature(domain: str, op_type: str) -> Signature:
    return Signature(f"{domain or 'ai.onnx'}.{op_type}", 1, (), (), {}, defs.OpSchema(op_type, domain, 1))
