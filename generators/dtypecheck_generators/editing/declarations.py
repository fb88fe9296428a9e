"""Writes `value_info`: what a model says of the values between its nodes."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from copy import deepcopy

from onnx import ModelProto, ValueInfoProto

from dtypecheck_reference.graphs.protos import Extents, declare
from dtypecheck_reference.graphs.walking import defined_names, graphs_in, outputs_of
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from ..notes import Notes, Outline, outlines_of


class Detail(enum.Enum):
    """Says how much a declaration tells beside the type."""

    EXTENTS = enum.auto()  # They are numbers if the model fixes them, and otherwise symbols.
    SYMBOLS = enum.auto()  # Each extent is a symbol of its own.
    RANK = enum.auto()
    TYPE = enum.auto()

    @staticmethod
    def of(info: ValueInfoProto) -> Detail:
        tensor = info.type.tensor_type
        if not tensor.HasField("shape"):
            return Detail.TYPE
        if any(dim.HasField("dim_value") for dim in tensor.shape.dim) or not tensor.shape.dim:
            return Detail.EXTENTS
        return Detail.SYMBOLS if any(dim.dim_param for dim in tensor.shape.dim) else Detail.RANK


def inner_names(model: ModelProto) -> list[str]:
    """Names the main graph's initializers and results that are neither inputs nor outputs."""
    graph = model.graph
    ports = {port.name for port in (*graph.input, *graph.output)}
    names = [*(tensor.name for tensor in graph.initializer), *outputs_of(graph.node)]
    return [name for name in names if name not in ports]


def stale_declarations(model: ModelProto) -> list[ValueInfoProto]:
    """Lists the entries of `value_info`, in any graph, whose names no graph defines."""
    graphs = list(graphs_in(model.graph))
    live = (
        {name for graph in graphs for name in defined_names(graph)}
        if any(g.value_info for g in graphs)
        else ()
    )
    return [info for graph in graphs for info in graph.value_info if info.name not in live]


def declarations_of(
    model: ModelProto, runs: Sequence[Mapping[str, Value]], details: Mapping[str, Detail], notes: Notes
) -> list[ValueInfoProto]:
    """Declares those of these inner values that are tensors.

    The interpreter tells their shapes, since what ONNX infers changes from release to release.
    """
    names = [name for name in inner_names(model) if name in details]
    if not names:
        return []
    probe = deepcopy(model)
    del probe.graph.output[:]
    probe.graph.output.extend(ValueInfoProto(name=name) for name in names)
    dims = (dim for port in model.graph.input for dim in port.type.tensor_type.shape.dim)
    is_fixed = len(runs) == 1 and all(dim.HasField("dim_value") for dim in dims)
    stored = {tensor.name for tensor in model.graph.initializer}
    optionals = set(outputs_of(node for node in model.graph.node if node.op_type == "Optional"))
    found: list[ValueInfoProto] = []
    for name, outline in zip(names, outlines_of(notes.expected(probe, runs[0])), strict=True):
        if isinstance(outline, Outline) and name not in optionals:
            extents = _extents(outline, details[name], is_fixed or name in stored, len(found))
            found.append(declare(ValueInfoProto(), name, ValueType(outline.dtype), extents))
    return found


def _extents(outline: Outline, detail: Detail, is_fixed: bool, number: int) -> Extents | None:
    if detail is Detail.TYPE or not outline.shape_known:
        return None
    if detail is Detail.EXTENTS and is_fixed:
        return outline.shape
    return [None if detail is Detail.RANK else f"unk__{number}_{axis}" for axis in range(len(outline.shape))]
