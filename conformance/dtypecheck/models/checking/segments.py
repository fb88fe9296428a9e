"""Judges a quantised graph from one quantisation to the next.

One value that rounds the other way sets off more in every later layer, so the outputs' spread can hide a
fault. The backend therefore puts out what it quantises, and the interpreter goes on from there each time.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.names import rename_in_node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...backends import Backend
from ..evaluating.fed_model import FedModel
from ..spread.evaluations import Evaluations, record_altered
from ..spread.exposing import outputs_by_name, port_for, with_outputs
from ..spread.records import EvaluationRecord
from .parts import JudgedPart
from .spread_check import SpreadCheck

# A backend is asked to put out at most this. The rest of the graph is left to its spread.
_MOST_BYTES = 2**24


class SegmentCheck:
    """Cuts the interpreter's graph at the quantised tensors once, and feeds it each backend's own."""

    def __init__(self, fed_model: FedModel, record: EvaluationRecord) -> None:
        self._fed_model, self._record = fed_model, record
        self._names, self._is_complete = _checkpoints(record)

    def on(self, backend: Backend, whole: SpreadCheck, case_id: str) -> JudgedPart | None:
        """Returns None if the graph quantises nothing, or does not run with the further outputs."""
        names, record, tick = self._names, self._record, whole.evaluations.tick
        if not names:
            return None
        asked = with_outputs(whole.model, names, record)
        seen = outputs_by_name(asked, whole.feeds, backend)
        if seen is None or not all(self._has_its_type(name, seen[name]) for name in names):
            return None
        if self._cut is None:
            return None
        cut, given = self._cut
        segmented = cut.with_inputs({given[name]: seen[name] for name in names})
        if (own := record_altered(segmented, None, tick)) is None:
            return None
        asked.graph.ClearField("output")
        asked.graph.output.extend(cut.model.graph.output)
        levels = [name for name in names if not dtype_of(record.summaries[name]).is_float]
        check = replace(whole, case_id=case_id, model=asked, record=own, bounds={}, quantised=levels)
        outputs = [seen[port.name] for port in cut.graph.outputs]
        return replace(check, evaluations=Evaluations(segmented, tick)).on(backend, outputs)

    def _has_its_type(self, name: str, value: Value) -> bool:
        return isinstance(value, np.ndarray) and value.dtype == self._record.summaries[name].dtype

    @cached_property
    def _cut(self) -> tuple[FedModel, dict[str, str]] | None:
        """This is the model in which a new input replaces each checkpoint, and the names of those inputs."""
        names, record = self._names, self._record
        editor = GraphEditor(inline_local_functions(self._fed_model.model))
        graph, given = editor.model.graph, {name: editor.name(f"{name}_given") for name in names}
        graph.input.extend(port_for(new, name, record) for name, new in given.items())
        for node in graph.node:
            made = list(node.output)
            rename_in_node(node, given)
            node.output[:] = made  # Only the readers take the given values.
        # The first output that departs is the one reported, so they stand in the graph's order.
        ports = [port_for(name, name, record) for name in names]
        if self._is_complete:
            ports += graph.output
        else:
            del graph.node[record.indexed.producers[names[-1]] + 1 :]
        graph.ClearField("output")
        graph.output.extend(ports)
        try:
            cut = self._fed_model.with_model(editor.model)
        except ModelError:
            return None
        # The weights are those of the uncut graph, so one copy of them is enough.
        return replace(cut, graph=replace(cut.graph, initializers=self._fed_model.graph.initializers)), given


def _checkpoints(record: EvaluationRecord) -> tuple[list[str], bool]:
    """Returns the tensors to put out, in the graph's order, and whether all fit.

    Runtimes keep these when they fuse: levels, or the floats that a node finds its own scale for.
    """
    indexed = record.indexed
    nodes = (node for node in indexed.nodes if has_trait(node.op, Trait.QUANTIZES | Trait.FINDS_SCALE))
    found = {node.inputs[0] if has_trait(node.op, Trait.FINDS_SCALE) else node.outputs[0] for node in nodes}
    found -= {*indexed.static, *(port.name for port in indexed.graph.outputs)}
    names, size = list[str](), 0
    for name in filter(found.__contains__, record.summaries):
        size += record.size_of(name)
        if size > _MOST_BYTES:
            return names, False
        names.append(name)
    return names, True
