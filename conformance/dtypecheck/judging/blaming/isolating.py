"""The fewest nodes of a failing graph that fail by themselves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from onnx import NodeProto

from dtypecheck_generators.builder import Arrival
from dtypecheck_reference.tensors import Value

from ..drafts import Draft
from ..faults import WRONG_RESULTS
from ..scopes import without_one_scope
from .experiments import Experiments


def isolate(experiments: Experiments, only_with_optimizer: bool) -> None:
    while any(map(experiments.still_fails, without_one_scope(experiments.plainest.draft))):
        pass
    if not only_with_optimizer and _find_single_node(experiments):
        if next(without_one_scope(experiments.plainest.draft), None):
            isolate(experiments, only_with_optimizer)
        return
    if len(experiments.plainest.draft.nodes) > 1:
        _end_early(experiments)
        _start_late(experiments)


def _find_single_node(experiments: Experiments) -> bool:
    """A node with a wrong result can also be why a later node raises."""
    wrong = None
    for piece in filter(None, map(experiments.ask, experiments.plainest.draft.single_nodes())):
        if experiments.keep_if_failing(piece):
            return True
        wrong = wrong or (piece if piece.verdict in WRONG_RESULTS else None)
    experiments.plainest = wrong or experiments.plainest
    return wrong is not None


def _end_early(experiments: Experiments) -> None:
    draft = experiments.plainest.draft
    ends = (replace(draft, outputs=tuple(filter(None, node.output))).pruned() for node in draft.nodes)
    if any(experiments.still_fails(end) for end in ends if end.nodes[-1].op_type != "Constant"):
        return
    for name in draft.outputs:  # the failure needs several outputs, though perhaps not all
        draft = experiments.plainest.draft
        if rest := tuple(other for other in draft.outputs if other != name):
            experiments.still_fails(replace(draft, outputs=rest).pruned())


def _start_late(experiments: Experiments) -> None:
    """From the last node back, since a cut there also removes all that came before it."""
    first = experiments.plainest.draft
    values, constants = first.values(), _constants(first)
    for node in reversed(first.nodes):
        draft = experiments.plainest.draft
        if any(node is one for one in draft.nodes) and not set(node.output) & set(draft.outputs):
            any(map(experiments.still_fails, _with_results_for(node, draft, values, constants)))


def _with_results_for(
    node: NodeProto, draft: Draft, values: Mapping[str, Value], constants: set[str]
) -> Iterator[Draft]:
    results = {name: values[name] for name in node.output if name}
    rest = tuple(other for other in draft.nodes if other is not node)
    # An optimiser also folds what is computed from fixed shapes.
    for arrival in [Arrival.FED] * constants.isdisjoint(results) + [Arrival.INITIALIZER]:
        arrivals = {**draft.arrivals, **dict.fromkeys(results, arrival)}
        yield replace(draft, nodes=rest, arrivals=arrivals).with_operands(results).pruned()


def _constants(draft: Draft) -> set[str]:
    names = {name for name in draft.operands if draft.arrivals[name] is not Arrival.FED}
    for node in draft.nodes:
        if names.issuperset(draft.reads(node)):
            names.update(node.output)
    return names
