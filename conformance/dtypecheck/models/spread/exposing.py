"""Makes copies of a model that put out its inner tensors, or whose random draws are fixed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from onnx import ModelProto, ValueInfoProto

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.protos import declare
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Status
from .records import EvaluationRecord


def port_for(name: str, like: str, record: EvaluationRecord) -> ValueInfoProto:
    """Declares the type and rank of the tensor `like`, and no extents."""
    kind = ValueType(dtype_of(record.summaries[like]))
    return declare(ValueInfoProto(), name, kind, [None] * len(record.shapes[like]))


def with_outputs(model: ModelProto, names: Iterable[str], record: EvaluationRecord) -> ModelProto:
    """Returns a copy that also puts these tensors out, after its own outputs."""
    model = inline_local_functions(model)
    own = {port.name for port in model.graph.output}
    model.graph.output.extend(
        port_for(name, name, record) for name in dict.fromkeys(names) if name not in own
    )
    return model


def outputs_by_name(
    model: ModelProto, feeds: Mapping[str, Value], backend: Backend
) -> dict[str, Value] | None:
    """Runs the model on the backend, and returns None if that does not give all outputs."""
    outcome, names = (
        backend.execute(model.SerializeToString(), feeds),
        [port.name for port in model.graph.output],
    )
    if outcome.status is not Status.RAN or len(outcome.outputs) != len(names):
        return None
    return dict(zip(names, outcome.outputs, strict=True))


def with_fixed_draws(model: ModelProto, draws: Collection[int], record: EvaluationRecord) -> ModelProto:
    """Returns a copy in which the nodes at these positions give what the interpreter drew."""
    editor = GraphEditor(inline_local_functions(model))
    for index in draws:
        part = editor.part("draw")
        for name in record.indexed.outputs(index):
            value = record.values[name]
            op = "Identity" if isinstance(value, np.ndarray) else "SequenceConstruct"
            part.add(op, *map(part.add_constant, tensors_in(value)), output=name)
        editor.replace(editor.model.graph.node[index], part)
    editor.apply()
    return editor.model
