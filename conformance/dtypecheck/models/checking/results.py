"""Defines the report that `check` returns to programs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ...judging.conclusions import Conclusion
from ...judging.results import Result
from ...judging.verdicts import Verdict, Witness
from ...runs import RunBackend
from ...runs.json_form import as_json
from ...support.text import counted, listed
from ..setups import BackendSetup
from .node_trials import OUR_OWN
from .notes import Arithmetic, CheckNotes, CutOutError, Unjudged
from .parts import GraphFacts, JudgedPart, PartScope
from .ranges import RangeNote


@dataclass(frozen=True)
class CheckResult:
    """Holds the verdict on one node, window or whole graph on one backend."""

    id: str
    backend: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    verdict: Verdict
    detail: str
    scope: PartScope
    nodes: tuple[str, ...]
    witness: Witness | None
    only_with_optimizer: bool | None
    constrained: int
    elements: int
    drift: float | None  # For the graph, this is the largest difference from the interpreter.
    cause: str = ""
    relative_error: float | None = None  # This too is the graph's, measured from the interpreter.
    spread: float | None = None  # Rounding alone gives the graph this relative error.
    has_run: bool = True  # This is False for a whole graph of which the backend gave no outputs.


@dataclass(frozen=True)
class CheckReport:
    """Holds what `check` found. Its `results` and `ranges` are in graph order."""

    results: tuple[CheckResult, ...]
    warnings: tuple[str, ...]  # They are about the model, sizes that it cannot take, and its stored outputs.
    judged: tuple[Result, ...] = ()  # These are the same results, in the form that every command uses.
    idle: Mapping[str, str] = field(default_factory=dict)  # This says why a backend ran no case.
    sizes: tuple[Mapping[str, int], ...] = ()  # Each set of inputs gave the symbolic dimensions these sizes.
    not_judged: tuple[Unjudged, ...] = ()
    ranges: tuple[RangeNote, ...] = ()
    # This counts, by backend, the nodes that were not asked again.
    alike: Mapping[str, int] = field(default_factory=dict)
    stopped: str = ""  # If the check ended early, this says why.
    cut_out_errors: tuple[CutOutError, ...] = ()
    are_named: bool = True  # The user chose the backends, so each must run the whole model.
    setups: tuple[BackendSetup, ...] = ()
    arithmetic: Arithmetic = field(default_factory=Arithmetic)
    backends: tuple[RunBackend, ...] = ()

    @staticmethod
    def of(parts: Iterable[JudgedPart]) -> CheckReport:
        collector = ResultCollector()
        for part in parts:
            collector.add(part)
        return collector.report(CheckNotes())

    @property
    def nodes_not_judged(self) -> int:
        return sum({one.node: one.count for one in self.not_judged}.values())

    @property
    def arithmetic_judged(self) -> dict[str, float | None]:
        """Gives each backend's share of the model's arithmetic. A check that ended early cannot tell it."""
        shares = {}
        for backend in dict.fromkeys(result.backend for result in self.results):
            own = [result for result in self.results if result.backend == backend]
            share = None if self.stopped else self.arithmetic.share_on(backend)
            # A model of one node has only the graph's result.
            is_declined = all(result.verdict is Verdict.UNSUPPORTED for result in own)
            shares[backend] = 0.0 if share and is_declined else share
        return shares

    @property
    def is_blocked(self) -> bool:
        """Tells whether a backend that has to run the whole model does not."""
        have_run = [result.has_run for result in self.results if result.scope is PartScope.GRAPH]
        return not all(have_run) and (self.are_named or not any(have_run))

    def conclusion(self, strict: bool = False) -> Conclusion:
        verdicts = [result.verdict for result in self.results]
        own_faults = verdicts.count(Verdict.SUITE_ERROR)
        failures = sum(verdict.fails(strict) for verdict in verdicts) - own_faults
        counts = [counted(failures, "failure")]
        if self.not_judged:
            counts.append(f"{counted(self.nodes_not_judged, 'node')} not judged")
        graphs = [result for result in self.results if result.scope is PartScope.GRAPH]
        if loose := [one for one in graphs if one.has_run and one.elements and not one.constrained]:
            counts.append(f"{counted(len(loose), 'graph')} not constrained")
        not_run = list(dict.fromkeys(result.backend for result in graphs if not result.has_run))
        not_run = [label for label in not_run if self.is_blocked or label not in OUR_OWN]
        fails = bool(failures) or self.is_blocked
        return Conclusion(counts, fails, own_faults, idle=self.idle, stopped=self.stopped, not_run=not_run)

    def exit_status(self, strict: bool = False) -> int:
        return self.conclusion(strict).exit_status

    def notes_as_json(self) -> dict[str, Any]:
        return {
            "warnings": self.warnings,
            "sizes": self.sizes,
            "not_judged": [one.as_json() for one in self.not_judged],
            "ranges": [asdict(one) for one in self.ranges],
            "cut_out_errors": [asdict(one) for one in self.cut_out_errors],
            "alike": self.alike,
            "arithmetic": {"operations": self.arithmetic.operations, "judged": self.arithmetic_judged},
            "stopped": self.stopped,
            "setups": [asdict(one) for one in self.setups],
        }

    def as_json(self) -> Iterator[dict[str, Any]]:
        for view, result in zip(self.results, self.judged, strict=True):
            yield {
                **as_json(result),
                "detail": view.detail,
                "scope": view.scope,
                "nodes": view.nodes,
                "drift": view.drift,
                "relative_error": view.relative_error,
                "spread": view.spread,
            }


class ResultCollector:
    """Keeps the results of parts, and none of their tensors."""

    def __init__(self, are_named: bool = True) -> None:
        self._are_named = are_named
        self.backends: tuple[RunBackend, ...] = ()
        self._pairs: list[tuple[CheckResult, Result]] = []
        self._early: list[tuple[CheckResult, Result]] = []
        self._warnings: list[str] = []

    def add(self, part: JudgedPart) -> CheckResult | None:
        result = part.result
        if not part.is_stored:
            (self._early if part.is_early else self._pairs).append((view := _view_of(part), result))
            return view
        if result.verdict.fails():
            self._warnings.append(
                f"The stored outputs of {result.id} are not what the spec allows: {result.detail}"
            )
        return None

    def report(self, notes: CheckNotes) -> CheckReport:
        pairs = [*self._pairs, *self._early]
        return CheckReport(
            tuple(view for view, _ in pairs),
            (*notes.warnings, *self._warnings),
            tuple(result for _, result in pairs),
            sizes=tuple(notes.sizes),
            not_judged=tuple(notes.unjudged),
            ranges=tuple(notes.ranges),
            alike=dict(+notes.alike),
            arithmetic=notes.arithmetic,
            cut_out_errors=tuple(notes.cut_out),
            are_named=self._are_named,
            backends=self.backends,
        )


def _view_of(part: JudgedPart) -> CheckResult:
    result = part.result
    facts, is_piece = part.graph or GraphFacts(()), part.scope is not PartScope.GRAPH
    where = f"{part.scope} {listed(map(repr, part.nodes), 12)}: " if is_piece and result.detail else ""
    return CheckResult(
        result.id,
        result.backend,
        result.case.ops,
        result.case.dtypes,
        result.verdict,
        where + result.detail,
        part.scope,
        part.nodes,
        result.witness,
        result.only_with_optimizer,
        result.constrained,
        result.elements,
        facts.drift and facts.drift.largest,
        result.cause,
        facts.drift and facts.drift.relative,
        facts.spread,
        facts.outputs is not None,
    )
