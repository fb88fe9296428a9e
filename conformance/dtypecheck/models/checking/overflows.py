"""Tells whether a value that leaves a narrow type changes an output of the model, or does no harm."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import FLOAT16, INT32
from dtypecheck_reference.tensors import Value

from ..evaluating.fed_model import FedModel
from ..spread.drift import agrees
from ..spread.evaluations import Evaluations, Tick, record_altered
from ..spread.float32 import with_float32
from ..spread.records import EvaluationRecord
from .ranges import RangeNote


def with_effects(
    notes: Sequence[RangeNote],
    fed_model: FedModel,
    record: EvaluationRecord,
    evaluations: Evaluations,
    tick: Tick,
) -> list[RangeNote]:
    """Says of each note whether its loss reaches an output, by an evaluation with or without the losses."""
    reaching: dict[tuple[str, bool], set[str] | None] = {}
    for dtype, as_if in dict.fromkeys((note.dtype, note.as_if) for note in notes):
        lost = {note.tensor for note in notes if (note.dtype, note.as_if) == (dtype, as_if)}
        other = _with_losses(fed_model, lost, dtype, tick) if as_if else evaluations.in_float32
        reaching[dtype, as_if] = _reaching_outputs(record, other, lost) if other else None
    return [
        note
        if (names := reaching[note.dtype, note.as_if]) is None
        else replace(note, changes_output=note.tensor in names)
        for note in notes
    ]


def _with_losses(fed_model: FedModel, lost: set[str], dtype: str, tick: Tick) -> EvaluationRecord | None:
    def narrowed(values: Mapping[str, Value]) -> dict[str, Value]:
        with np.errstate(all="ignore"):
            return {
                name: x.astype(np.int32 if dtype == INT32.name else np.float16).astype(x.dtype)
                for name, x in values.items()
                if name in lost and isinstance(x, np.ndarray)
            }

    graph = fed_model.graph
    graph = replace(graph, initializers={**graph.initializers, **narrowed(graph.initializers)})  # type: ignore[dict-item]
    fed_model = replace(fed_model, graph=graph).with_inputs(narrowed(fed_model.data.inputs))
    return record_altered(fed_model, lambda index, values, outputs: narrowed(outputs), tick)


def _reaching_outputs(ours: EvaluationRecord, other: EvaluationRecord, lost: set[str]) -> set[str]:
    """Returns the tensors from which a path of changed tensors leads to an output."""
    is_changed, graph = partial(_is_changed, ours, other, lost), ours.indexed.graph
    names = set(filter(is_changed, (port.name for port in graph.outputs)))
    for node in reversed(graph.nodes):
        if not names.isdisjoint(node.outputs):
            names.update(filter(is_changed, node.reads))
    return names


def _is_changed(ours: EvaluationRecord, other: EvaluationRecord, lost: set[str], name: str) -> bool:
    if name in lost:
        return True
    if name not in ours.summaries or name not in other.summaries:  # A sequence may carry a change on.
        return name in ours.indexed.producers and name not in ours.indexed.constants
    first, second = (with_float32(record.summaries[name]) for record in (ours, other))
    return not agrees([first], [second], FLOAT16.precision)
