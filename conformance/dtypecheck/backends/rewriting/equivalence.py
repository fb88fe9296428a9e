"""Tells whether a rewriter changed what a model computes with. Names, order and annotations do not count."""

from __future__ import annotations

import hashlib
from collections import ChainMap, Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtypecheck_reference.graphs.loading import Graph
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.mapping.maps import parts_of


def is_alike(first: Graph, second: Graph) -> bool:
    """A Constant node and an initializer are the same thing."""
    return _graph_digests(first, {}, 0) == _graph_digests(second, {}, 0)


def _graph_digests(graph: Graph, outer: Mapping[str, bytes], depth: int) -> tuple[list[bytes], list[Any]]:
    """Gives each output and each node a digest of all that leads to it."""
    inputs = {
        port.name: _digest(depth and (depth, n), "" if depth else port.name)
        for n, port in enumerate(graph.inputs)
    }
    own = {"": b"", **inputs, **{name: _tensor(array) for name, array in graph.initializers.items()}}
    known = ChainMap(own, outer)  # type: ignore[arg-type]
    nodes = Counter[bytes]()
    for node in graph.nodes:
        if node.op == "Constant":
            own |= {name: _tensor(value) for name, value in run_node(node, {}).items()}
            continue
        attributes = [
            (name, _attribute(value, known, depth)) for name, value in sorted(node.attributes.items())
        ]
        operands = [known[name] for name in node.inputs]
        while operands and not operands[-1]:
            operands.pop()
        digest = _digest(str(node.signature), attributes, operands)
        nodes[digest] += 1
        own |= {name: _digest(digest, n) for n, name in enumerate(node.outputs) if name}
    return [known[port.name] for port in graph.outputs], sorted(nodes.items())


def _attribute(value: Any, known: Mapping[str, bytes], depth: int) -> Any:
    if isinstance(value, Graph):
        return _graph_digests(value, known, depth + 1)
    return _tensor(value) if isinstance(value, np.ndarray) else value


def _tensor(array: Any) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    flat = array.reshape(-1)
    for part in map(flat.__getitem__, parts_of(flat)):
        digest.update(ascii(part.tolist()).encode() if array.dtype == object else part.tobytes())
    return _digest(str(array.dtype), array.shape, digest.digest())


def _digest(*parts: Any) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).digest()
