"""Judging a quantised graph from one quantisation to the next.

One value that rounds the other way sets off more in every later layer, so the outputs' spread can hide a
fault. The backend therefore puts out what it quantises, and the interpreter goes on from there each time.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.names import rename_in_node
from dtypecheck_reference.interpreter.traits import Trait, has_trait

from ...backends import Backend
from ..spread.evaluations import Evaluations, record_altered
from ..spread.exposing import outputs_by_name, port_for, with_outputs
from ..spread.records import EvaluationRecord
from .parts import JudgedPart
from .spread_check import SpreadCheck

_MOST_BYTES = 2**24  # that a backend is asked to put out; the rest of the graph is then left to its spread


def in_segments(whole: SpreadCheck, case_id: str, backend: Backend) -> JudgedPart | None:
    """Returns None if the graph quantises nothing, or does not run with the further outputs."""
    record, fed_model, tick = whole.record, whole.evaluations.fed_model, whole.evaluations.tick
    names, is_all = _checkpoints(record)
    if not names:
        return None
    asked = with_outputs(whole.model, names, record)
    if (seen := outputs_by_name(asked, whole.feeds, backend)) is None:
        return None
    if not all(
        isinstance(x := seen[name], np.ndarray) and x.dtype == record.summaries[name].dtype for name in names
    ):
        return None
    cut = inline_local_functions(fed_model.model)
    editor = GraphEditor(cut)
    given = {name: editor.name(f"{name}_given") for name in names}
    cut.graph.input.extend(port_for(new, name, record) for name, new in given.items())
    for node in cut.graph.node:
        made = list(node.output)
        rename_in_node(node, given)
        node.output[:] = made  # Only the readers take the given values.
    # The first output that departs is the one reported, so they stand in the graph's order.
    ports = [port_for(name, name, record) for name in names] + ([*cut.graph.output] if is_all else [])
    for model in (asked, cut):
        model.graph.ClearField("output")
        model.graph.output.extend(ports)
    if not is_all:
        del cut.graph.node[record.indexed.producers[names[-1]] + 1 :]
    try:
        segmented = fed_model.with_model(cut).with_inputs({given[name]: seen[name] for name in names})
    except ModelError:
        return None
    if (own := record_altered(segmented, None, tick)) is None:
        return None
    levels = [name for name in names if not dtype_of(record.summaries[name]).is_float]
    check = replace(whole, case_id=case_id, model=asked, record=own, bounds={}, quantised=levels)
    return replace(check, evaluations=Evaluations(segmented, tick)).on(
        backend, [seen[port.name] for port in ports]
    )


def _checkpoints(record: EvaluationRecord) -> tuple[list[str], bool]:
    """Returns the tensors to put out, in the graph's order, and whether all fit.

    Runtimes keep these when they fuse: levels, or the floats that a node finds its own scale for.
    """
    indexed = record.indexed
    nodes = (node for node in indexed.nodes if has_trait(node.op, Trait.QUANTIZES))
    found = {node.inputs[0] if node.op == "DynamicQuantizeLinear" else node.outputs[0] for node in nodes}
    found -= {*indexed.static, *(port.name for port in indexed.graph.outputs)}
    names, size = list[str](), 0
    for name in filter(found.__contains__, record.summaries):
        size += record.size_of(name)
        if size > _MOST_BYTES:
            return names, False
        names.append(name)
    return names, True
