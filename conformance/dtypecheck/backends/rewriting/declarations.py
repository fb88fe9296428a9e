"""Compares the types and shapes that a model declares with the values that it computes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from onnx import ModelProto

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.feeds import bind_feeds, shape_fits, type_of
from dtypecheck_reference.graphs.loading import Graph, Port, load_port
from dtypecheck_reference.interpreter.evaluation import Scope
from dtypecheck_reference.interpreter.operators import certain, conventional, tensors_of
from dtypecheck_reference.tensors import Value

from ..outcomes import Misdeclared

_MOST_NODES_KEPT = 256  # past this, holding every value of a graph takes too much memory


def declared_ports(model: ModelProto, graph: Graph) -> list[Port]:
    """Lists the declared values of the main graph, in the order in which they are computed."""
    order = {name: n for n, node in enumerate(graph.nodes) for name in node.outputs if name}
    inner = model.graph.value_info if len(graph.nodes) <= _MOST_NODES_KEPT else ()
    ports = [load_port(info) for info in inner if info.name in order]
    return sorted([*ports, *graph.outputs], key=lambda port: order.get(port.name, -1))


def values_of(
    graph: Graph, ports: list[Port], feeds: Mapping[str, Value], bounded: bool = False
) -> dict[str, Allowed]:
    bound = {name: certain(value) for name, value in bind_feeds(graph, feeds).items()}
    values = Scope({}, bounded).run(replace(graph, outputs=tuple(ports)), bound)
    return bound | dict(zip((port.name for port in ports), values, strict=True))


def misdeclared(graph: Graph, ports: list[Port], values: Mapping[str, Allowed]) -> Iterator[Misdeclared]:
    """Yields the values that contradict their declarations. A symbol is one number throughout a run."""
    symbols: dict[str, int] = {}
    for port in (*(port for port in graph.inputs if port.name in values), *ports):
        value = conventional(values[port.name])
        kind = type_of(value)
        if port.type and kind and kind != port.type._replace(optional=False):
            yield Misdeclared(port, value, "type")
        elif port.shape is not None:
            for tensor in tensors_of(values[port.name]):
                if isinstance(value, np.ndarray) and tensor.shape_known:
                    for extent, number in zip(port.shape, tensor.shape, strict=False):
                        if isinstance(extent, str) and extent.isidentifier():
                            symbols.setdefault(extent, number)
                shape = tuple(symbols.get(one, one) if isinstance(one, str) else one for one in port.shape)
                if not shape_fits(tensor.shape, shape):
                    yield Misdeclared(port, tensor.value, "shape", is_open=not tensor.shape_known)
