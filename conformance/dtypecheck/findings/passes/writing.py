"""Faults in how a model is written and delivered, which the reducer's own way of writing would hide."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import replace

from onnx import GraphProto, ValueInfoProto

from dtypecheck_generators import Case
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.declarations import stale_declarations
from dtypecheck_generators.editing.extras import Extras
from dtypecheck_generators.editing.simplifying import with_plain_names
from dtypecheck_reference.graphs.names import names_in
from dtypecheck_reference.graphs.protos import remove_where
from dtypecheck_reference.graphs.walking import defined_names, graphs_in, nodes_in

from ...judging.diagnosis import Need, Trigger
from ..reducer import Reducer, Removal

_PLAIN_NAME = re.compile(r"\w+", re.ASCII)


def as_written(reducer: Reducer) -> None:
    """Has every later form written like the case, if the plainest writing lacks the fault."""
    failure = reducer.best
    plainest = failure.editor.case(failure.case.id)
    extras = Extras.of(failure.case.model, plainest.model) if plainest else Extras()
    if extras != Extras() and not reducer.keep(failure.editor):
        reducer.keep(_with_extras(failure.editor, extras))
    with_plain_names_if_alike(reducer)


def with_plain_names_if_alike(reducer: Reducer) -> None:
    """Some removals hold on to a name, so this has to come before they are listed."""
    reducer.keep(_with_plain_names(reducer.editor))


def with_plain_names_if_quoted(reducer: Reducer) -> None:
    """A message may hold a value's name, by which it would differ from that of every other case."""
    failure = reducer.best
    names = set(names_in(failure.editor.graph))
    words = set(_PLAIN_NAME.findall(failure.symptom.message))
    if names.isdisjoint(words) or not (plain := reducer.ask(with_plain_names(failure.editor))):
        return
    plain_words = set(_PLAIN_NAME.findall(plain.symptom.message))
    if plain.symptom._replace(message="") == failure.symptom._replace(message="") and (
        plain_words - names == words - names
    ):
        reducer.best = plain


def manner_of(case: Case) -> tuple[object, ...]:
    """Tells ways of writing apart, so that a failure does not take the diagnosis of one written otherwise."""
    graph = case.model.graph
    is_overridden = any(tensor.name in case.feeds for tensor in graph.initializer)
    return (
        case.external,
        bool(graph.value_info),
        len(case.model.opset_import),
        is_overridden,
        _has_blanks(graph),
    )


def _with_extras(editor: CaseEditor, extras: Extras) -> CaseEditor:
    edited = editor.copy()
    edited.extras = extras
    return edited


def _with_tensors_inside(editor: CaseEditor) -> CaseEditor | None:
    if editor.external is None:
        return None
    edited = editor.copy()
    edited.external = None
    return edited


def _undeclared(
    editor: CaseEditor, extras: Extras, is_unwanted: Callable[[ValueInfoProto], bool]
) -> CaseEditor | None:
    """The main graph's declarations are among the extras, and a subgraph holds its own."""
    _, *inner = graphs_in(editor.graph)
    if extras == editor.extras and not any(is_unwanted(info) for one in inner for info in one.value_info):
        return None
    edited = _with_extras(editor, extras)
    for graph in graphs_in(edited.graph):
        remove_where(graph.value_info, is_unwanted)
    return edited


def _without_stale_declarations(editor: CaseEditor) -> CaseEditor | None:
    stale = {info.name for info in stale_declarations(editor.model)}
    return _undeclared(editor, replace(editor.extras, stale=()), lambda info: info.name in stale)


def _without_live_declarations(editor: CaseEditor) -> CaseEditor | None:
    stale = {info.name for info in stale_declarations(editor.model)}
    return _undeclared(editor, replace(editor.extras, details={}), lambda info: info.name not in stale)


def _without_imports(editor: CaseEditor) -> CaseEditor | None:
    return _with_extras(editor, replace(editor.extras, imports={})) if editor.extras.imports else None


def _with_lowest_ir(editor: CaseEditor) -> CaseEditor | None:
    return _with_extras(editor, replace(editor.extras, ir_version=0)) if editor.extras.ir_version else None


def _without_defaults(editor: CaseEditor) -> CaseEditor | None:
    return _with_extras(editor, replace(editor.extras, defaults={})) if editor.extras.defaults else None


def _without_blanks(editor: CaseEditor) -> CaseEditor | None:
    if not _has_blanks(editor.graph):
        return None
    edited = editor.copy()
    for names in _name_lists(edited.graph):
        while names and not names[-1]:
            names.pop()
    return edited


def _has_blanks(graph: GraphProto) -> bool:
    return any(names and not names[-1] for names in _name_lists(graph))


def _name_lists(graph: GraphProto) -> Iterator[MutableSequence[str]]:
    return (names for node in nodes_in(graph.node) for names in (node.input, node.output))


def _with_plain_names(editor: CaseEditor) -> CaseEditor | None:
    has_named_nodes = any(node.name for node in nodes_in(editor.graph.node))
    are_plain = all(map(_PLAIN_NAME.fullmatch, names_in(editor.graph)))
    return with_plain_names(editor) if has_named_nodes or not are_plain else None


def _without_unused(editor: CaseEditor) -> CaseEditor | None:
    edited = editor.copy()
    edited.prune()
    return edited if defined_names(edited.graph) != defined_names(editor.graph) else None


REMOVALS: dict[Need, Removal] = {
    Need(Trigger.EXTERNAL): _with_tensors_inside,
    Need(Trigger.STALE): _without_stale_declarations,
    Need(Trigger.DECLARED): _without_live_declarations,
    Need(Trigger.IMPORTS): _without_imports,
    Need(Trigger.IR_VERSION): _with_lowest_ir,
    Need(Trigger.OVERRIDDEN): _without_defaults,
    Need(Trigger.BLANKS): _without_blanks,
    Need(Trigger.NAMES): _with_plain_names,
    Need(Trigger.UNUSED): _without_unused,
}
