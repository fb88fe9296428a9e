"""Checks one session that runs every set of inputs in turn, and the first once more."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Rerun

from ...backends import Backend
from ...judging.examining import examine
from ...judging.verdicts import Verdict
from .parts import JudgedPart, PartScope

ONE_SESSION = "one-session"


class OneSessionCheck:
    """Collects the runs of the whole graph that worked in a session of their own, and repeats them in one."""

    def __init__(self) -> None:
        self._runs: dict[str, list[Case]] = {}
        self._self_compared: set[str] = set()  # These backends are held to their own first answer.

    def note(self, part: JudgedPart) -> None:
        """Keeps a run that worked, since only what works in a new session can show a fault of an old one."""
        if part.graph and part.graph.outputs is not None and not part.result.verdict.fails():
            case, label = part.case, part.result.backend
            if part.graph.repeated is not None:
                case = replace(case, expected=part.graph.repeated)
                self._self_compared.add(label)
            self._runs.setdefault(label, []).append(case)

    def parts(self, backend: Backend) -> Iterator[JudgedPart]:
        """Yields the session's result. With one set of inputs, only a failure is worth one."""
        label = str(backend.spec)
        if not (runs := self._runs.get(label)) or backend.rewriter:  # A rewriter keeps no session.
            return
        later = tuple(Rerun(run.feeds, run.expected or ()) for run in (*runs[1:], runs[0]))
        case = replace(runs[0], id=ONE_SESSION, later=later, by_spread=any(run.by_spread for run in runs))
        result, trial = examine(case, backend)
        if label in self._self_compared and trial.outputs is not None and not result.verdict.fails():
            detail = "only compared with what the same backend gives in a new session"
            result = result._replace(verdict=Verdict.UNSPECIFIED, detail=detail, witness=None, constrained=0)
        if trial.outputs is None and not result.verdict.fails():  # It ran these inputs in a new session.
            result = result._replace(verdict=Verdict.ERROR)
        if len(runs) > 1 or result.verdict.fails():
            yield JudgedPart(case, PartScope.GRAPH, (), result)
