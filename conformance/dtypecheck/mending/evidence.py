"""Showing, on the interpreter, that a new model computes what the old one did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.model import Graph
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Status
from ..judging.elements import same_elements
from ..models.drift import Trail, agrees, largest_difference
from ..models.flow import random_values, sizing_values
from ..models.pieces import Anatomy
from ..models.specimens import Specimen
from ..support.nested import flattened


class Disagreement(Exception):
    pass


class Outputs(NamedTuple):
    values: dict[str, Value]
    precisions: dict[str, int]  # of the coarsest arithmetic that went into each


def outputs_of(specimen: Specimen) -> Outputs:
    trail, names = Trail(specimen.anatomy), [port.name for port in specimen.graph.outputs]
    found: dict[str, Value] = {**specimen.graph.initializers, **specimen.data.inputs}
    for index, values in specimen.walk():
        trail.note(index, values)
        found |= {name: values[name] for name in specimen.anatomy.outputs(index) if name in names}
    return Outputs({name: found[name] for name in names}, {name: trail.precision(name) for name in names})


class Closeness:
    """Of all the pairs of values that it was shown."""

    def __init__(self, graph: Graph) -> None:
        self._random, self._is_drawn, self._is_exact, self._gap = random_values(graph), False, True, 0.0

    def add(self, name: str, old: Value, new: Value, precision: int, part: str = "") -> None:
        what = f"{part}the output {name!r}"
        forms = [[(dtype_of(x), x.shape) for x in flattened([value])] for value in (old, new)]
        if forms[0] != forms[1]:
            raise Disagreement(f"{what} has another type or shape")
        if all(np.all(same_elements(*pair)) for pair in zip(flattened([old]), flattened([new]), strict=True)):
            return
        if name in self._random:
            self._is_drawn = True
            return
        gap = largest_difference([old], [new]) or 0.0
        if not agrees([old], [new], precision):
            raise Disagreement(f"{what} differs" + f" by up to {gap:.2g}" * bool(gap))
        self._is_exact, self._gap = False, max(self._gap, gap)

    def __str__(self) -> str:
        words = "bit for bit" if self._is_exact else f"within {self._gap:.2g}"
        return words + ", but for random outputs, which agree in type and shape" * self._is_drawn


def same_outputs(old: Sequence[Specimen], new: Sequence[Specimen]) -> Closeness:
    """An old output in float32 is rounded where the new one is float16."""
    closeness = Closeness(old[0].graph)
    for before, after in zip(map(outputs_of, old), map(outputs_of, new), strict=True):
        for name, value in after.values.items():
            wanted = before.values[name]
            if isinstance(value, np.ndarray) and isinstance(wanted, np.ndarray) and value.dtype == np.float16:
                with np.errstate(all="ignore"):
                    wanted = wanted.astype(np.float16)
            closeness.add(name, wanted, value, after.precisions[name])
    return closeness


def on_backend(specimen: Specimen, wanted: Outputs, backend: Backend) -> str:
    """How far it is from the interpreter. A long graph may drift, so only errors, types and shapes count."""
    outcome = backend.execute(specimen.model.SerializeToString(), specimen.data.inputs)
    if outcome.status is not Status.RAN:
        raise Disagreement(f"{outcome.status.value}: {' '.join(outcome.message.split())[:300]}")
    ours = [wanted.values[port.name] for port in specimen.graph.outputs]
    types, shapes = (
        [list(map(part, flattened(x))) for x in (ours, outcome.outputs)] for part in (dtype_of, np.shape)
    )
    if types[0] != types[1] or (shapes[0] != shapes[1] and not _may_change_shapes(specimen.graph)):
        raise Disagreement("its outputs have other types or shapes")
    gap = None if random_values(specimen.graph) else largest_difference(ours, outcome.outputs)
    return "" if gap is None else f", at most {gap:.2g} from the interpreter"


def _may_change_shapes(graph: Graph) -> bool:
    """Whether a float that rounds the other way could give an output another shape."""
    anatomy = Anatomy(graph, ())
    return bool(random_values(graph)) or not anatomy.static.issuperset(sizing_values(graph))
