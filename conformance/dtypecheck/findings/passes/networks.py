"""Cuts a failing network down to a short stretch of nodes, by bisecting its end and then its start."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import single_nodes, with_outputs
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.graphs.walking import outputs_of, reads_of
from dtypecheck_reference.interpreter.evaluation import all_values
from dtypecheck_reference.tensors import Value

from ..reducer import Budget, Reducer
from .nodes import constant_names, fewer_runs

_EXPERIMENTS = 600  # Long forms count as many, and none of them may use up what the short one will need.


def fewer_layers(reducer: Reducer) -> None:
    if not reducer.best.case.is_network:
        return
    budget = reducer.budget
    reducer.budget = Budget(_EXPERIMENTS, budget.deadline)
    fewer_runs(reducer)
    _earliest_end(reducer)
    if len(outputs := reducer.editor.outputs) > 1:
        reducer.keep_first(with_outputs(reducer.editor, [name]) for name in reversed(outputs))
    _latest_start(reducer)
    if not reducer.needs_optimizer:
        reducer.keep_first(single_nodes(reducer.editor))
    reducer.budget = budget


def _earliest_end(reducer: Reducer) -> None:
    """Each form puts out all that the later nodes would read, so it shows a fault of any earlier one."""
    editor = reducer.editor
    nodes = editor.nodes

    def fails_with(count: int) -> bool:
        needed = {*editor.outputs, *(name for node in nodes[count:] for name in reads_of(node))}
        return reducer.keep(with_outputs(editor, (x for x in outputs_of(nodes[:count]) if x in needed)))

    bisect_left(range(len(nodes)), True, lo=1, key=fails_with)


def _latest_start(reducer: Reducer) -> None:
    """Doubles the stretch until it fails, since most faults need few nodes, and then bisects."""
    editor = reducer.editor
    graph, count = load_model(editor.model), len(editor.nodes)
    runs = [all_values(graph, {**editor.feeds, **feeds}) for feeds in ({}, *editor.later)]

    def fails_with(length: int) -> bool:
        return reducer.keep(_last_nodes(editor, length, runs))

    length = 1
    while length < count and not fails_with(length):
        length *= 2
    bisect_left(range(min(length, count)), True, lo=length // 2 + 1, key=fails_with)


def _last_nodes(editor: CaseEditor, length: int, runs: Sequence[Mapping[str, Value]]) -> CaseEditor | None:
    """Feeds them what the earlier nodes give. Constants stay constants, and so do shapes in a single run."""
    nodes, constants = editor.nodes[-length:], constant_names(editor)
    made = set(outputs_of(nodes))
    if not (outputs := [name for name in editor.outputs if name in made]):
        return None
    operands = {x: runs[0][x] for node in nodes for x in reads_of(node) if x not in made}
    edited = editor.cut(nodes, operands, outputs)
    for name in (name for name in operands if name in edited.feeds and name not in editor.feeds):
        value = np.asarray(operands[name])
        if name in constants or (len(runs) == 1 and value.dtype == np.int64 and value.ndim <= 1):
            edited.put_operand(name, value, Arrival.INITIALIZER)
    edited.later = [{name: run[name] for name in edited.feeds} for run in runs[1:]]
    return edited
