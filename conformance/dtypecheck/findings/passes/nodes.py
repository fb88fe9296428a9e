"""Passes that leave the fewest nodes and runs that fail by themselves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from onnx import NodeProto

from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import (
    single_nodes,
    with_outputs,
    with_plain_names,
    with_results,
    with_values,
    without_one_scope,
)
from dtypecheck_reference.graphs.names import names_in
from dtypecheck_reference.graphs.schema_bodies import body_for_tensors
from dtypecheck_reference.graphs.walking import is_standard, outputs_of, reads_of
from dtypecheck_reference.tensors import Value

from ...judging.outputs.elements import same_elements
from ...judging.verdicts import WRONG_RESULTS, Verdict
from ...support.nested import flattened
from ..operands import loaded_nodes
from ..reducer import Attempt, Reducer

_LONG_GRAPH = 24


def fewer_runs(reducer: Reducer) -> None:
    def forms(editor: CaseEditor) -> Iterator[CaseEditor]:
        for number, feeds in enumerate(editor.later):
            rest = editor.later[number + 1 :]
            yield with_later_runs(editor, editor.later[:number] + rest)
            yield with_values(
                with_later_runs(editor, rest), {x: feeds[x] for x in feeds if x in editor.feeds}
            )

    while reducer.keep_first(forms(reducer.editor)):
        pass


def first_inputs_again(reducer: Reducer) -> None:
    if any(reducer.editor.later):
        reducer.keep(with_later_runs(reducer.editor, [{} for _ in reducer.editor.later]))


def with_later_runs(editor: CaseEditor, later: list[dict[str, Value]]) -> CaseEditor:
    edited = editor.copy()
    edited.later = later
    return edited


def fewer_nodes(reducer: Reducer) -> None:
    while _is_explained_by_a_part(reducer):
        pass
    if len(reducer.editor.nodes) > 1:
        _end_early(reducer)
        _start_late(reducer)


def one_output(reducer: Reducer) -> None:
    reducer.keep_first(_single_outputs(reducer.editor))


def _single_outputs(editor: CaseEditor) -> Iterator[CaseEditor]:
    if len(outputs := editor.outputs) > 1:
        yield from (with_outputs(editor, [name]) for name in outputs)


def node_of_its_body(reducer: Reducer) -> None:
    """A runtime that expands an operator by its function body has the faults of the operators in that."""
    failure = reducer.best
    expanded = reducer.ask(_as_its_body(failure.editor))
    if expanded and _have_the_same_outputs(expanded, failure):
        body = expanded.editor
        if reducer.keep_first([body] if len(body.nodes) == 1 else single_nodes(body)):
            plain_names(reducer)


def _as_its_body(editor: CaseEditor) -> CaseEditor | None:
    nodes, tensors = loaded_nodes(editor), editor.tensors
    if len(nodes) != 1 or editor.model.functions or not tensors.keys() >= set(nodes[0].inputs) - {""}:
        return None
    body = body_for_tensors(nodes[0], tensors)
    return editor.cut([node.proto for node in body.nodes], tensors, editor.outputs) if body else None


def _have_the_same_outputs(first: Attempt, second: Attempt) -> bool:
    ours, theirs = (flattened(one.trial.outputs or ()) for one in (first, second))
    return len(ours) == len(theirs) and all(
        (a.dtype, a.shape) == (b.dtype, b.shape) and same_elements(a, b).all()
        for a, b in zip(ours, theirs, strict=True)
    )


def plain_names(reducer: Reducer) -> None:
    """Exporters' names are long, and not all of them can be written as ONNX text."""
    editor = reducer.editor
    are_plain = all(name.isidentifier() and name.isascii() for name in names_in(editor.graph))
    if not are_plain or any(node.name for node in editor.nodes):
        reducer.keep(with_plain_names(editor))


def _is_explained_by_a_part(reducer: Reducer) -> bool:
    editor = reducer.editor
    if _keep_a_part(reducer, without_one_scope(editor)):
        return True
    if len(editor.nodes) > _LONG_GRAPH:
        return reducer.keep_first(_halves(editor))
    return not reducer.needs_optimizer and _keep_a_part(reducer, single_nodes(editor))


def _keep_a_part(reducer: Reducer, parts: Iterable[CaseEditor]) -> bool:
    """A part with a wrong result can also be why the whole raises, and then takes its place."""
    wrong = None
    for part in filter(None, map(reducer.ask, parts)):
        if reducer.adopt(part):
            return True
        if wrong is None and _gives_a_wrong_result(part) and not _gives_a_wrong_result(reducer.best):
            wrong = part
    if wrong is None or reducer.conditions:
        return False
    reducer.best = wrong
    return True


def _gives_a_wrong_result(attempt: Attempt) -> bool:
    failure = attempt.trial.failure
    return attempt.verdict in WRONG_RESULTS or bool(failure and failure.is_malformed)


def _halves(editor: CaseEditor) -> Iterator[CaseEditor]:
    """Yields the graph's start and its end, cut in the middle and then at the quarters."""
    nodes, values = editor.nodes, editor.values()
    for quarters in (2, 1, 3):
        place = len(nodes) * quarters // 4
        yield with_outputs(editor, outputs_of([nodes[place]]))
        names = [name for name in outputs_of(nodes[:place]) if name not in editor.outputs]
        if names:
            yield with_results(editor, {name: values[name] for name in names}, Arrival.FED)


def _end_early(reducer: Reducer) -> None:
    def forms(editor: CaseEditor) -> Iterator[CaseEditor]:
        outputs = editor.outputs
        yield from _single_outputs(editor)
        if len(outputs) > 2:
            yield from (with_outputs(editor, [x for x in outputs if x != name]) for name in outputs)
        computed = set(outputs_of(editor.nodes))
        for node in (node for node in editor.nodes if not set(node.output).isdisjoint(outputs)):
            others = [name for name in outputs if name not in node.output]
            for name in (name for name in reads_of(node) if name in computed and name not in outputs):
                yield with_outputs(editor, [*others, name])

    # A value that a rewriter gives a wrong type or shape makes the model invalid at whatever reads it.
    is_invalid = reducer.best.verdict is Verdict.INVALID_MODEL
    keep = partial(_keep_a_part, reducer) if is_invalid else reducer.keep_first
    while keep(forms(reducer.editor)):
        pass


def _start_late(reducer: Reducer) -> None:
    """Puts its results in the place of each node that reads only operands."""
    first = reducer.editor
    values, constants = first.values(), constant_names(first)
    for node in first.nodes:
        editor = reducer.editor
        is_at_the_start = node in editor.nodes and editor.operands.keys() >= set(reads_of(node))
        if is_at_the_start and set(node.output).isdisjoint(editor.outputs):
            results = {name: values[name] for name in node.output if name}
            arrivals = _arrivals_for(node, results, constants)
            reducer.keep_first(with_results(editor, results, arrival) for arrival in arrivals)


def _arrivals_for(node: NodeProto, results: Mapping[str, Value], constants: set[str]) -> Sequence[Arrival]:
    is_foldable = is_standard(node, "Shape", "Size") or not constants.isdisjoint(results)
    return (Arrival.INITIALIZER, Arrival.FED) if is_foldable else (Arrival.FED,)


def constant_names(editor: CaseEditor) -> set[str]:
    names = editor.operands.keys() - editor.feeds
    for node in editor.nodes:
        if names.issuperset(reads_of(node)):
            names.update(node.output)
    return names
