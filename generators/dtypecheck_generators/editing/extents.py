"""Decides which extents of a case's inputs and outputs are declared as symbols, and what those are called."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import ModelProto, ValueInfoProto

from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.graphs.loading import load_port
from dtypecheck_reference.graphs.protos import Extents
from dtypecheck_reference.nesting import Nested

from ..notes import Outline

_PLAIN_SYMBOL = re.compile(r"(?![ds]\d|out\d|unk__)[A-Za-z_]\w*", re.ASCII)  # It excludes our own.


def output_extents(outline: Nested[Outline], position: int, is_symbolic: bool) -> Extents | None:
    if not isinstance(outline, Outline):
        return None
    if outline.shape_known and not is_symbolic:
        return outline.shape
    return [f"out{position}_{axis}" for axis in range(len(outline.shape))]


def open_extents(port: ValueInfoProto, values: Sequence[object], symbols: dict[tuple[int, ...], str]) -> None:
    """Makes a symbol of each extent that is not the same in the port's value of every run."""
    shapes = [value.shape for value in values if isinstance(value, np.ndarray | Outline)]
    if len(set(map(len, shapes))) > 1:
        raise InvalidInput(f"{port.name} would not have one rank in every run.")
    for dim, extents in zip(port.type.tensor_type.shape.dim, zip(*shapes, strict=True), strict=False):
        if len(set(extents)) > 1:
            dim.dim_param = symbols.setdefault(extents, f"s{len(symbols)}")


def inferred_extents(model: ModelProto) -> dict[str, Extents]:
    """Returns the extents of the inputs, and of the tensors between nodes, which may become inputs."""
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        graph = model.graph
    ports = map(load_port, (*graph.value_info, *graph.input))
    return {port.name: port.shape for port in ports if port.shape is not None}


def name_extents(
    ports: Iterable[ValueInfoProto], tensors: Mapping[str, Array], wanted: Callable[[str], Extents]
) -> None:
    """Names the symbolic extents. Axes that shared a symbol keep sharing it while they have one extent."""
    symbols: dict[tuple[object, int], str] = {}
    for port in (port for port in ports if port.name in tensors):
        dims = port.type.tensor_type.shape.dim
        for dim, extent, size in zip(dims, wanted(port.name), tensors[port.name].shape, strict=False):
            if not isinstance(extent, int):
                is_plain = extent and _PLAIN_SYMBOL.fullmatch(extent) and extent not in symbols.values()
                wish = str(extent) if is_plain else f"d{len(symbols)}"
                dim.dim_param = symbols.setdefault((extent or object(), size), wish)
