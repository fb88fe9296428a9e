"""Gives a variadic operator one operand or one result, and any operator one value as two operands."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial

from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.protos import remove_where
from dtypecheck_reference.interpreter.traits import has_trait, sizing_inputs
from dtypecheck_reference.traits import Trait

from ...cases import Question
from ..declaring import Neighbour, variation
from ..graph_edits import is_plain, results_of, takes
from ..near.roles import PRODUCTS
from ..near.views import require
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, attribute_of, set_attributes, sites_of

# With one operand and one result, each of these gives its operand back.
_IDLE = ("Concat", "Max", "Mean", "Min", "Split", "Sum")


@variation()
def operand_counts(question: Question) -> Iterator[Neighbour]:
    sites = sites_of(question)
    is_alone = len(sites) == 1
    for site in sites:
        formals, count = site.signature.inputs, len(site.node.input)
        if len(formals) == 1 and formals[0].variadic and count > 1:
            for position in (0, count - 1):
                name = f"{site.label}.only-{'last' if position else 'first'}"
                yield Neighbour(name, partial(_keep_one, site, position), weight=1)
        if site.op == "Split" and len(site.node.output) > 1:
            yield Neighbour(f"{site.label}.one-part", partial(_one_part, site), weight=1)
        pairs = [pair for pair in itertools.combinations(range(count), 2) if _may_be_one(site, *pair)]
        for first, second in pairs:
            weight = min(1, 3 / len(pairs)) if is_alone else 0.15 / len(pairs)
            for kept, replaced in ((second, first), (first, second))[: 1 if is_alone else 2]:
                if not (replaced == 1 and site.op in ("Div", "Mod", "Pow", "BitShift")):
                    edit = partial(_read_twice, site, kept, replaced)
                    yield Neighbour(f"{site.label}.{kept}-as-{replaced}", edit, weight=weight)
    if len(sites) > 1 and is_plain(question):
        yield from _through_idle_nodes(question, sites)


def _keep_one(site: Site, position: int, editor: NeighbourEditor) -> None:
    node = site.node_in(editor)
    node.input[:] = [node.input[position]]
    if sizes := attribute_of(node, "inputdimensions"):
        set_attributes(site, node, editor.opsets, inputdimensions=[sizes[position]])
    editor.prune()


def _one_part(site: Site, editor: NeighbourEditor) -> None:
    node = site.node_in(editor)
    gone = node.output[1:]
    del node.input[1:], node.output[1:]
    count = 1 if "num_outputs" in site.signature.attribute_types else None
    set_attributes(site, node, editor.opsets, split=None, num_outputs=count)
    remove_where(editor.graph.output, lambda port: port.name in gone)
    require(editor.graph.output)
    editor.prune()


def _may_be_one(site: Site, first: int, second: int) -> bool:
    """A value must not become a size or an index, where the seed would decide whether it is valid."""
    names, signature = site.node.input, site.signature
    if not (names[first] and names[second]) or names[first] == names[second]:
        return False
    if {first, second} & set(sizing_inputs(site.op)):
        return site.op == "Slice" and (first, second) == (1, 2)
    is_alike = signature.input(first).variable == signature.input(second).variable
    return is_alike or (has_trait(site.op, Trait.ELEMENTWISE) and not has_trait(site.op, Trait.CONVERTS))


def _read_twice(site: Site, kept: int, replaced: int, editor: NeighbourEditor) -> None:
    node = site.node_in(editor)
    name, values = node.input[kept], editor.values()
    new, old = values[name], values[node.input[replaced]]
    if site.op in {*PRODUCTS, "Gemm"} and {kept, replaced} == {0, 1}:
        if (matrix := editor.tensors.get(name)) is not None and matrix.ndim > 1:
            side = min(matrix.shape[-2:])
            editor.set_operand(name, matrix[..., :side, :side].copy())
    elif not has_trait(site.op, Trait.ELEMENTWISE) and not site.signature.input(kept).variadic:
        require(getattr(new, "shape", None) == getattr(old, "shape", None))
    node.input[replaced] = name
    editor.prune()


def _through_idle_nodes(question: Question, sites: list[Site]) -> Iterator[Neighbour]:
    """Optimisers remove such a node. It must neither lose an output's name nor mislead a fusion."""
    opset, results = default_opset(question.model), results_of(question)
    for op, site in itertools.product(_IDLE, sites):
        like = results.get(site.node.output[0])
        if site.node.output[0] and (like is None or takes(op, opset, like)):
            weight = 0.5 / len(_IDLE) / len(sites)
            yield Neighbour(f"{site.label}.then-lone-{op}", partial(_follow, site, op), (op,), weight=weight)


def _follow(site: Site, op: str, editor: NeighbourEditor) -> None:
    node = site.node_in(editor)
    result = node.output[0]
    node.output[0] = inner = editor.name(result)
    attributes = {"axis": 0} if op in ("Concat", "Split") else {}
    if op == "Split" and editor.opset >= 18:
        attributes["num_outputs"] = 1
    editor.insert(site.position + 1, [editor.make(op, inner, output=result, **attributes)])
