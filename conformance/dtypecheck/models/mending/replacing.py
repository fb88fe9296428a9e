"""Replaces the nodes that a backend lacks or gets wrong."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import deepcopy

import numpy as np
from onnx import ModelProto

from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.domains import MICROSOFT
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.loading import Node, load_model
from dtypecheck_reference.graphs.names import names_in
from dtypecheck_reference.graphs.protos import node_name, remove_where
from dtypecheck_reference.graphs.walking import nodes_of
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.operators import conventional

from ...backends import Backend
from ...backends.outcomes import Status
from ...judging.outputs.grading import judge
from ...judging.verdicts import Verdict
from ..checking.node_trials import (
    NodeTrial,
    gives_nothing,
    is_obstacle,
    judged,
    node_case,
    node_trials,
    runs_whole,
)
from ..evaluating.fed_model import FedModel
from .changes import MendEntry, MendKind, MendReport
from .equivalents import Equivalent, equivalents
from .opsets import DEFINING_OPSET, with_defining_opset


def replace_obstacles(fed_model: FedModel, backends: Sequence[Backend], report: MendReport) -> ModelProto:
    """Returns the mended model, which may be `fed_model.model` itself, edited in place."""
    had_them = _uses_vendor_domain(fed_model.model)
    model, left = fed_model.model, _replace_nodes(fed_model, backends, report)
    if any(node.signature.definition for node in left) and (newer := with_defining_opset(model)):
        detail = f"the opset is {DEFINING_OPSET}, which has the operators that define a vendor's nodes"
        report.changes.append(MendEntry(MendKind.FORM, "", detail))
        model, left = newer, _replace_nodes(fed_model.with_model(newer), backends, report)
    report.not_mended += left.values()
    if had_them and not _uses_vendor_domain(model):  # Some backends refuse the import alone.
        remove_where(model.opset_import, lambda entry: entry.domain == MICROSOFT)
    return model


def _uses_vendor_domain(model: ModelProto) -> bool:
    return any(node.domain == MICROSOFT for node in nodes_of(model))


def _replace_nodes(
    fed_model: FedModel, backends: Sequence[Backend], report: MendReport
) -> dict[Node, MendEntry]:
    """Edits `fed_model.model` in place, and returns the obstacles that are left."""
    left = {}
    editor, chosen = GraphEditor(fed_model.model), dict[Hashable, Equivalent | None]()
    running_whole = {str(backend.spec) for backend in backends if runs_whole(fed_model, backend)}
    for trial in node_trials(fed_model, backends):
        faults = [
            f"{label} {'lacks it' if one.verdict is Verdict.UNSUPPORTED else f'gets {one.verdict}'}"
            for label, one in trial.judgements.items()
            if is_obstacle(one.verdict) and not (gives_nothing(one.verdict) and label in running_whole)
        ]
        if not faults:
            continue
        node = trial.fed_model.graph.nodes[trial.position]
        name, why = node_name(node.proto), " and ".join(faults)
        if trial.kind not in chosen:
            chosen[trial.kind] = _choice(trial, backends)
        if (equivalent := chosen[trial.kind]) is None:
            left[node] = MendEntry(MendKind.BACKEND, name, f"{node.op} has no equivalent that works; {why}")
            continue
        equivalent.write(part := editor.part(name), node, trial.values)
        editor.replace(node.proto, part)
        report.changes.append(MendEntry(MendKind.BACKEND, name, f"{node.op} {equivalent.words}; {why}"))
    editor.apply()
    return left


def _choice(trial: NodeTrial, backends: Sequence[Backend]) -> Equivalent | None:
    """Returns the first equivalent that gives a valid result on the interpreter and on every backend."""
    fed_model = trial.fed_model
    if not fed_model.indexed.is_judged(trial.position):
        return None
    node, question = (
        fed_model.graph.nodes[trial.position],
        fed_model.indexed.cut([trial.position], trial.values),
    )
    assert question is not None
    for equivalent in equivalents(node, trial.values):
        model = deepcopy(question.model)
        editor = GraphEditor(model)
        try:
            equivalent.write(part := editor.part("equivalent"), node, trial.values)
            editor.replace(model.graph.node[-1], part)
            editor.apply()
            if not _is_faithful(question._replace(model=model)):
                continue
        except (ModelError, Unsupported):
            continue
        case = node_case(fed_model, trial.position, question._replace(model=model))
        if not any(is_obstacle(judged(case, node, backend).verdict) for backend in backends):
            return equivalent
    return None


def _is_faithful(question: Question) -> bool:
    outputs = list(map(conventional, evaluate(load_model(question.model), question.feeds, bounded=False)))
    return not judge(question.expected or (), outputs, [""] * len(outputs)).verdict.fails()


def rename_numbers(model: ModelProto, backends: Sequence[Backend]) -> list[MendEntry]:
    """Renames the tensors that old exports call 0, 1, 2, if a backend takes those for positions."""
    editor = GraphEditor(model)
    names = {name: editor.name(f"t{name}") for name in names_in(model.graph) if name.isdigit()}
    misled = [one for one in backends if names and _takes_names(one, False) and not _takes_names(one, True)]
    if not misled:
        return []
    editor.rename(names)
    old, new = next(iter(names.items()))
    detail = f"numeric names, those of inputs and outputs too, start with t, as {new!r} for {old!r}"
    return [MendEntry(MendKind.BACKEND, "", f"{detail}; {misled[0].spec} fails on them")]


def _takes_names(backend: Backend, numeric: bool) -> bool:
    editor = CaseEditor.empty(13, numeric=numeric)
    operands = [editor.add_operand(np.ones(2, np.float32)) for _ in range(2)]
    editor.set_outputs([editor.add("Add", *operands)])
    question = editor.question()
    return backend.execute(question.model.SerializeToString(), question.feeds).status is Status.RAN
