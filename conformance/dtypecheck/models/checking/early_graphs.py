"""Judges rewriters on the whole graph before its pieces.

That is what a rewriter's user does with it, so a check that is stopped early should have that answer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...backends import Backend
from ...judging.verdicts import Verdict
from ..evaluating.fed_model import FedModel
from ..spread.evaluations import Tick, record_evaluation
from .parts import JudgedPart
from .whole_graph import WholeGraphCheck


class EarlyGraphs:
    """Yields the whole graph's results for the rewriters among `backends`."""

    def __init__(self, fed_model: FedModel, backends: Sequence[Backend], tick: Tick) -> None:
        self._fed_model, self._backends, self._tick = fed_model, backends, tick
        self.whole: WholeGraphCheck | None = None
        # Each backend that is done with has the tensor at which its graph departs, if it does.
        self.departures: dict[Backend, str | None] = {}

    def __iter__(self) -> Iterator[JudgedPart]:
        fed_model, rewriters = self._fed_model, [backend for backend in self._backends if backend.rewriter]
        if not rewriters:
            return
        self.whole = WholeGraphCheck(fed_model, record_evaluation(fed_model, tick=self._tick), self._tick)
        if len(fed_model.indexed.unjudged) >= max(len(fed_model.graph.nodes), 1):
            return
        for backend in rewriters:
            parts = list(self.whole.parts(backend))
            # An error has to wait for the nodes, since one of them may excuse it.
            if all(part.result.verdict is not Verdict.ERROR for part in parts):
                self.departures[backend] = parts[0].graph and parts[0].graph.start
                yield from (replace(part, is_early=True) for part in parts)
