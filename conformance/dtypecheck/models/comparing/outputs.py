"""Compares the outputs of the two sides, over many sets of inputs."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...support.text import counted
from ..evaluating.indexed_graph import IndexedGraph
from ..spread.drift import UNBOUNDED, difference_of
from .results import OutputDifference

Outputs = Mapping[str, Value]


class Distance(NamedTuple):
    """Says how far one value is off. The greater of two is the worse."""

    must_fail: bool
    relative: float
    largest: float = 0.0
    problem: str = ""

    def error(self, tolerance: float) -> float:
        """Returns a number that is past the tolerance if the value fails, and that falls as it improves."""
        past = math.nextafter(tolerance, math.inf)  # A value of the wrong type may have no error at all.
        return min(self.relative + past, UNBOUNDED) if self.must_fail else self.relative


def distance_of(first: Outputs, second: Outputs, name: str, second_name: str) -> Distance:
    if second_name not in second or name not in first:
        return Distance(True, UNBOUNDED, problem="is missing")
    wanted, got = (list(tensors_in(value)) for value in (first[name], second[second_name]))
    if len(wanted) != len(got):
        return Distance(True, UNBOUNDED, problem=f"has {counted(len(got), 'tensor')}, not {len(wanted)}")
    distances = [Distance(False, 0.0)]
    for ours, theirs in zip(wanted, got, strict=True):
        difference, is_float = difference_of(ours, theirs), dtype_of(ours).is_float
        if ours.shape != theirs.shape:
            problem = f"has the shape {list(theirs.shape)}, not {list(ours.shape)}"
        elif is_float != dtype_of(theirs).is_float:
            problem = f"is {dtype_of(theirs)}, not {dtype_of(ours)}"
        elif difference.unequal:
            how = "in being NaN or infinite" if is_float else "from the first's"
            problem = f"differs {how} at {difference.unequal:,} of {counted(ours.size, 'element')}"
        else:
            problem = ""
        distances.append(Distance(bool(problem), difference.relative, difference.largest, problem))
    return max(distances)


def worst_distance(first: Outputs, second: Outputs, names: Mapping[str, str]) -> Distance:
    """`names` gives the first's name for each output of the second."""
    distances = (distance_of(first, second, name, other) for other, name in names.items())
    return max(distances, default=Distance(False, 0.0))


def output_difference(
    name: str,
    second_name: str,
    backend: str,
    runs: Sequence[tuple[str, Outputs, Outputs]],
    first: IndexedGraph,
    tolerance: float,
) -> OutputDifference:
    """Each of `runs` has the name of a set of inputs, and the outputs of the two sides for it."""
    distances = [distance_of(ours, theirs, name, second_name) for _, ours, theirs in runs]
    worst = max(distances)
    data_set, ours, theirs = runs[distances.index(worst)]
    tensors = list(tensors_in(theirs.get(second_name, ours.get(name))))
    dtype, agrees = dtype_of(tensors[0]).name if tensors else "", worst.error(tolerance) <= tolerance
    if not any(dtype_of(tensor).is_float for tensor in tensors):
        return OutputDifference(name, backend, dtype, data_set, agrees, problem=worst.problem)
    sqnr = -20 * math.log10(worst.relative) if 0 < worst.relative < UNBOUNDED else None
    pairs = [(ours.get(name), theirs.get(second_name)) for _, ours, theirs in runs]
    top1 = _top1(pairs) if _holds_scores(first, name, ours.get(name)) else None
    return OutputDifference(
        name, backend, dtype, data_set, agrees, worst.relative, sqnr, worst.largest, top1, worst.problem
    )


def _holds_scores(graph: IndexedGraph, name: str, value: Value) -> bool:
    """Tells whether the last axis is one of classes, by the output's name or by the nodes that make it."""
    if not isinstance(value, np.ndarray) or value.ndim == 0 or value.shape[-1] < 2 or not value.size:
        return False
    if re.search(r"(?i)logit|prob|score|class", name):
        return True
    while (index := graph.producers.get(name)) is not None:
        node = graph.nodes[index]
        if not (node.op == "Add" or has_trait(node.op, Trait.CONVERTS | Trait.RESHAPES)):
            return node.op in ("Softmax", "LogSoftmax") or (value.ndim == 2 and node.op in ("Gemm", "MatMul"))
        name = next((one for one in node.inputs if one not in graph.constants), "")
    return False


def _top1(pairs: Sequence[tuple[Value, Value]]) -> float | None:
    same = rows = 0
    for ours, theirs in pairs:
        if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.shape == theirs.shape:
            hits = widened(ours).argmax(-1) == widened(theirs).argmax(-1) if ours.size else np.zeros(0)
            same, rows = same + int(np.sum(hits)), rows + np.size(hits)
    return same / rows if rows else None
