"""Holds what a check learns besides its verdicts."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.walking import subgraphs
from dtypecheck_reference.signatures import operator_versions, short_name

from ...backends.outcomes import Outcome, Status
from ...support.nested import flattened
from ..evaluating.evaluator import supplied
from ..spread.drift import are_same, drift_of, have_same_forms
from ..structure.foreign import standard_op, with_inner_nodes
from .ranges import RangeNote

UNSORTED = "The model's nodes are not in topological order, as the spec asks; they were sorted."


class Agreement(enum.StrEnum):
    SAME = "same"
    DIFFERS = "differs"
    OTHER_SHAPE = "other-shape"


@dataclass(frozen=True)
class ForeignComparison:
    """Compares a backend with the one that supplied a foreign node's outputs. It is no verdict."""

    outcome: str  # This is an Agreement, or the value of a Status if the backend did not run the node.
    difference: float | None = None  # If floats differ, this is the largest difference.
    message: str = ""
    relative_error: float | None = None


class UnjudgedReason(enum.StrEnum):
    FOREIGN = "no standard defines it"
    FOREIGN_INSIDE = "its subgraph has a node that no standard defines"
    INVALID = "it breaks the spec"
    UNDOCUMENTED = "its vendor does not say what this form means"

    @staticmethod
    def of(node: Node, invalid: str) -> UnjudgedReason:
        if invalid:
            return UnjudgedReason.INVALID
        if node.signature.definition:
            return UnjudgedReason.UNDOCUMENTED
        is_standard = short_name(standard_op(node)) in operator_versions()
        return (
            UnjudgedReason.FOREIGN_INSIDE if is_standard and subgraphs(node.proto) else UnjudgedReason.FOREIGN
        )


@dataclass(frozen=True)
class Unjudged:
    """Describes a node that is foreign or breaks the spec, on one set of inputs."""

    id: str
    node: str
    op: str
    reason: UnjudgedReason
    count: int  # This counts the node, and those in its subgraphs that did not run.
    source: str  # The later nodes were given this backend's outputs.
    others: Mapping[str, ForeignComparison]
    invalid: str = ""  # For a standard operator, this says how the node breaks the spec.
    elements: int = 0  # Its outputs have this many elements.

    @staticmethod
    def of(
        case_id: str, name: str, node: Node, answers: Mapping[str, Outcome], invalid: str, entered: int = 0
    ) -> Unjudged:
        """`entered` is the number of nodes in its subgraphs that are dealt with on their own."""
        source = supplied(answers)[0]
        others = {label: _compared(answers[source], one) for label, one in answers.items() if label != source}
        count = len(list(with_inner_nodes(node))) - entered
        elements = sum(tensor.size for tensor in flattened(answers[source].outputs))
        reason = UnjudgedReason.of(node, invalid)
        return Unjudged(case_id, name, node.op, reason, count, source, others, invalid, elements)

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "reason"}


@dataclass(frozen=True)
class CutOutError:
    """A backend fails to run a node or a window that was cut out of the model, and runs the model itself."""

    id: str
    backend: str
    nodes: tuple[str, ...]
    detail: str


@dataclass
class Arithmetic:
    """Counts the operations of a model's nodes, over all sets of inputs."""

    operations: int = 0
    # By backend, the nodes that got a verdict, or are like one that did, have this many.
    judged: Counter[str] = field(default_factory=Counter)

    def add(self, operations: int, backends: Iterable[str]) -> None:
        self.operations += operations
        self.judged.update(dict.fromkeys(backends, operations))

    def share_on(self, backend: str) -> float | None:
        """Returns None for a model that only moves data."""
        return self.judged[backend] / self.operations if self.operations else None


@dataclass
class CheckNotes:
    warnings: list[str] = field(default_factory=list)
    # Each set of inputs with symbolic dimensions has an entry.
    sizes: list[dict[str, int]] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    cut_out: list[CutOutError] = field(default_factory=list)
    ranges: list[RangeNote] = field(default_factory=list)
    # This counts, by backend, the nodes that were not asked again.
    alike: Counter[str] = field(default_factory=Counter)
    arithmetic: Arithmetic = field(default_factory=Arithmetic)


def _compared(source: Outcome, other: Outcome) -> ForeignComparison:
    if other.status is not Status.RAN:
        return ForeignComparison(other.status.value, message=other.message)
    if not have_same_forms(source.outputs, other.outputs):
        return ForeignComparison(Agreement.OTHER_SHAPE)
    if are_same(source.outputs, other.outputs):
        return ForeignComparison(Agreement.SAME)
    drift = drift_of(source.outputs, other.outputs)
    return ForeignComparison(
        Agreement.DIFFERS, drift and drift.largest, relative_error=drift and drift.relative
    )
