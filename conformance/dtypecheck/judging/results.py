"""Defines the result of one case on one backend, which every command gets, live or from a run file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dtypecheck_generators.catalog.ids import group_of

from .diagnosis import Diagnosis
from .verdicts import NO_REWRITING, Rewriting, Verdict, Witness


class StoredCase(NamedTuple):
    """Holds what a result keeps of its case. `build_case(id, seed)` gives the model, inputs and bounds."""

    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str
    digest: str = ""  # of the model and inputs; empty if the case could not be built
    exact: bool = False  # no output has bounds, so the answer must be the same on every platform
    packed_expected: str | None = None  # in a run file: the interpreter's answer
    packed_reasons: str | None = None
    edition: int = 1

    @property
    def subject(self) -> str:
        """Names the case's operator or, for a graph, its pattern."""
        return group_of(self.id) if self.suite == "graphs" else "+".join(self.ops)


class Result(NamedTuple):
    case: StoredCase
    backend: str
    verdict: Verdict
    detail: str
    witness: Witness | None = None
    only_with_optimizer: bool | None = None
    cause: str = ""  # the hypothesis that explains the wrong output, if one does
    constrained: int = 0
    elements: int = 0
    packed_outputs: str | None = None  # in a run file
    log: str = ""  # of an error or a crash: the last that the worker printed, and its traceback
    before: tuple[str, ...] = ()  # of an unstable case: the ids of what its worker had been given
    rewriting: Rewriting = NO_REWRITING
    diagnosis: Diagnosis | None = None

    @property
    def id(self) -> str:
        return self.case.id

    @property
    def explanation(self) -> str:
        """Gives the detail, without its opening where that only repeats the witness."""
        if self.witness is None or not self.detail.startswith(self.witness.statement):
            return self.detail
        return self.detail.removeprefix(self.witness.statement).removeprefix(": ")

    @property
    def condition(self) -> str:
        """Says what it takes for this verdict, besides the case."""
        if Rewriting.ONLY_AS_CONSTANTS in self.rewriting:
            return "with the inputs as constants"
        return "with the optimiser on" if self.only_with_optimizer else ""


@dataclass
class Tally:
    """Counts one backend's results. The spec decides `constrained` of their `elements` output elements."""

    verdicts: Counter[Verdict] = field(default_factory=Counter)
    constrained: int = 0
    elements: int = 0
    rewriting: Counter[Rewriting] = field(default_factory=Counter)  # by single flag

    @staticmethod
    def of(results: Iterable[Result]) -> Tally:
        tally = Tally()
        for result in results:
            tally.add(result)
        return tally

    def add(self, result: Result) -> None:
        self.verdicts[result.verdict] += 1
        self.constrained += result.constrained
        self.elements += result.elements
        self.rewriting.update(result.rewriting)

    @property
    def is_idle(self) -> bool:
        """Tells whether the backend declined all that it was given."""
        return self.verdicts.total() == self.verdicts[Verdict.UNSUPPORTED]

    @property
    def unchanged(self) -> str:
        """Says how many models a rewriter left unchanged, since those passes show little."""
        forms = {
            "models unchanged": (Rewriting.UNCHANGED, Rewriting.CHANGED),
            "with the inputs as constants": (Rewriting.UNCHANGED_CONSTANTS, Rewriting.CHANGED_CONSTANTS),
        }
        counts = {words: [self.rewriting[flag] for flag in flags] for words, flags in forms.items()}
        return ", and ".join(f"{n[0]:,} of {sum(n):,} {words}" for words, n in counts.items() if any(n))

    @property
    def share(self) -> str:
        """Gives the percentage of constrained elements. It is rounded down, so that 100% means all."""
        return f"{self.constrained * 1000 // self.elements / 10}%" if self.elements else ""
