"""Defines the report that `compare` returns to programs. Every error in it is relative, as `drift` has it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ...judging.conclusions import Conclusion
from ...runs import RunBackend
from ...support.text import counted
from ..setups import BackendSetup


class SuspectKind(enum.StrEnum):
    CHANGED_WEIGHT = "changed-weight"
    CHANGED_OPERATOR = "changed-operator"
    OVERFLOW = "overflow"
    UNDERFLOW = "underflow"
    SATURATION = "saturation"
    FLIP = "flip"
    ROUNDING = "rounding"


class MatchedBy(enum.StrEnum):
    NAME = "name"
    STRUCTURE = "structure"
    VALUE = "value"


@dataclass(frozen=True)
class OutputDifference:
    """Says how far one output is off on one backend, for the set of inputs on which it is worst."""

    name: str
    backend: str  # With two backends, this names both.
    dtype: str
    data_set: str
    agrees: bool
    relative_error: float | None = None  # Only floats have this, and the next two.
    sqnr: float | None = None  # This is in dB. It is None if the error is zero or unbounded.
    largest_difference: float | None = None
    top1: float | None = None  # This share of the rows of all sets has its maximum in the same place.
    problem: str = ""  # This says what no tolerance excuses, such as another shape or other integers.


@dataclass(frozen=True)
class NodeError:
    """Describes one matched tensor of the second model, on the set of inputs that was examined."""

    node: str
    op: str
    tensor: str
    first_tensor: str
    matched_by: MatchedBy
    dtype: str
    error: float | None  # This includes what it inherits. It is None if the tensor could not be computed.
    own_error: float  # The node makes this error on the first model's operands.
    # These are the first model's finite values, which the second's type has to hold. A mask is left out.
    low: float | None
    high: float | None
    smallest: float | None  # This is the least magnitude that is not zero.
    # These are the limits of that type, or of the quantised range. Booleans and strings have none.
    limit_low: float | None
    limit_high: float | None
    limit_smallest: float | None


@dataclass(frozen=True)
class Suspect:
    """Names a node of the second model that makes the outputs differ. Unverified, it has no `error_after`."""

    node: str
    op: str
    kind: SuspectKind
    detail: str
    tensor: str  # This is the `tensor` of its NodeError.
    nodes: tuple[str, ...]  # All these are put right together with it.
    backend: str  # It shows there.
    own_error: float
    error_before: float  # This is the error of the worst output.
    error_after: float | None = None  # This much is left once it is put right.
    error_alone: float | None = None  # If other suspects hide it, it causes this much once they are right.
    share: float | None = None  # This part of the error goes away once it is put right.

    def __str__(self) -> str:
        return f"{self.op} node {self.node!r}, {self.kind}: {self.detail}"


@dataclass(frozen=True)
class CompareReport:
    """Holds what `compare` found. Its `nodes` are in graph order, and the likeliest suspect is first."""

    first: str
    second: str
    tolerance: float
    tolerance_from: str  # This is the dtype from which it follows, or empty if the user gave it.
    data_sets: int
    outputs: tuple[OutputDifference, ...]
    not_run: Mapping[str, str] = field(default_factory=dict)  # This says why a backend gave no outputs.
    examined_set: str = ""  # The nodes and suspects are those of this set of inputs.
    examined_backend: str = ""  # The nodes have their errors there.
    nodes: tuple[NodeError, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    unmatched_first: tuple[str, ...] = ()  # No result of these nodes has a counterpart.
    unmatched_second: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    setups: tuple[BackendSetup, ...] = ()
    backends: tuple[RunBackend, ...] = ()

    @property
    def agrees(self) -> bool:
        return not self.not_run and all(output.agrees for output in self.outputs)

    def conclusion(self) -> Conclusion:
        names = {output.name for output in self.outputs}
        differing = {output.name for output in self.outputs if not output.agrees}
        if differing:
            verb = "differs" if len(differing) == 1 else "differ"
            counts = [f"{len(differing):,} of {counted(len(names), 'output')} {verb}"]
        else:
            counts = [f"{counted(len(names), 'output')} within {self.tolerance:g}"] if names else []
        counts += [counted(len(self.suspects), "suspect")] if differing or self.suspects else []
        return Conclusion(counts, not self.agrees, not_run=list(self.not_run))

    def exit_status(self) -> int:
        return self.conclusion().exit_status

    def as_json(self) -> dict[str, Any]:
        return {"exit_status": self.exit_status(), **asdict(self)}
