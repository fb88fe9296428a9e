"""Lists the nodes of a case with their schemas, in any of the standard's domains."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from onnx import NodeProto, helper

from dtypecheck_reference.domains import Opsets
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.graphs.loading import opsets_of
from dtypecheck_reference.graphs.protos import find_attribute, make_node, remove_attribute
from dtypecheck_reference.graphs.walking import subgraphs
from dtypecheck_reference.signatures import Signature, signature_in
from dtypecheck_reference.tensors import from_proto

from ...cases import Question
from ...editing import Arrival
from ..graph_edits import is_simple
from ..neighbour_editor import NeighbourEditor


class Site(NamedTuple):
    """Describes a node of the original case. An edit finds the node's copy with `node_in`."""

    position: int
    label: str  # the operator, and a number from its second node on
    node: NodeProto
    signature: Signature

    @property
    def op(self) -> str:
        return self.signature.op

    def node_in(self, editor: NeighbourEditor) -> NodeProto:
        """Call it before any edit that adds or removes a node."""
        return editor.graph.node[self.position]


def sites_of(question: Question) -> list[Site]:
    """Leaves out nodes with subgraphs, whose ports follow those of the subgraphs, and a vendor's nodes."""
    if not is_simple(question):
        return []
    opsets, seen, sites = opsets_of(question.model), Counter[str](), []
    for position, node in enumerate(question.model.graph.node):
        seen[op := node.op_type] += 1
        signature = signature_in(node, opsets)
        if not (subgraphs(node) or signature.definition or question.operands.keys() & node.output):
            sites.append(Site(position, f"{op}{seen[op]}" if seen[op] > 1 else op, node, signature))
    return sites


def attribute_of(node: NodeProto, name: str, default: Any = None) -> Any:
    """Returns a tensor as an array, and text as bytes."""
    attribute = find_attribute(node, name)
    if not attribute.name:
        return default
    return from_proto(attribute.t) if attribute.HasField("t") else helper.get_attribute_value(attribute)


def set_attributes(site: Site, node: NodeProto, opsets: Opsets, **values: Any) -> None:
    """None leaves an attribute out."""
    for name in values:
        remove_attribute(node, name)
    given = {name: value for name, value in values.items() if value is not None}
    node.attribute.extend(make_node(site.op, [], [], opsets, **given).attribute)


def read_instead(editor: NeighbourEditor, node: NodeProto, position: int, array: Array) -> None:
    """Gives the node an operand of its own, which is fed if the old one was. Other readers keep the old."""
    old = node.input[position]
    arrival = Arrival.FED if old in editor.feeds else Arrival.INITIALIZER
    node.input[position] = editor.add_operand(array, old, arrival)
