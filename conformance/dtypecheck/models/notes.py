"""What a check learns besides its verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.model import Node

from ..backends.outcomes import Outcome, Status
from ..judging.elements import same_elements
from ..support.nested import flattened
from .computing import supplied
from .drift import largest_difference
from .foreign import with_inner_nodes
from .ranges import RangeNote


@dataclass(frozen=True)
class Comparison:
    """Of another backend with the one that supplied a foreign node's outputs. It is no verdict."""

    outcome: str  # "same", "differs", "other-shape", or a Status such as "declined"
    difference: float | None = None  # the largest, if floats differ
    message: str = ""


@dataclass(frozen=True)
class Unjudged:
    """A node that is foreign or breaks the spec, on one set of inputs."""

    id: str
    node: str
    op: str
    count: int  # of nodes, with those of its subgraphs that did not run
    source: str  # the backend whose outputs the later nodes were given
    others: Mapping[str, Comparison]
    invalid: str = ""  # of a standard operator: how the node breaks the spec

    @staticmethod
    def of(
        case_id: str, name: str, node: Node, answers: Mapping[str, Outcome], invalid: str, entered: int = 0
    ) -> Unjudged:
        """`entered` of the nodes in its subgraphs are dealt with on their own."""
        source = supplied(answers)[0]
        others = {label: _compared(answers[source], one) for label, one in answers.items() if label != source}
        return Unjudged(
            case_id, name, node.op, len(list(with_inner_nodes(node))) - entered, source, others, invalid
        )


@dataclass
class Notes:
    warnings: list[str] = field(default_factory=list)
    sizes: list[dict[str, int]] = field(default_factory=list)  # for each set of inputs that has any
    unjudged: list[Unjudged] = field(default_factory=list)
    ranges: list[RangeNote] = field(default_factory=list)
    alike: Counter[str] = field(default_factory=Counter)  # by backend, the nodes that were not asked again


def _compared(source: Outcome, other: Outcome) -> Comparison:
    if other.status is not Status.RAN:
        return Comparison(other.status.value, message=other.message)
    ours, theirs = flattened(source.outputs), flattened(other.outputs)
    if [(dtype_of(x), x.shape) for x in ours] != [(dtype_of(x), x.shape) for x in theirs]:
        return Comparison("other-shape")
    if all(np.all(same_elements(*pair)) for pair in zip(ours, theirs, strict=True)):
        return Comparison("same")
    return Comparison("differs", largest_difference(source.outputs, other.outputs))
