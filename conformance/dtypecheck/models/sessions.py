"""One session that runs every set of inputs in turn, and the first once more."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Rerun
from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.model import Graph
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..judging.examining import examine
from .drift import repeating
from .flow import random_values
from .parts import Part


class Sessions:
    """Is told how the whole graph fared on each set of inputs in a session of its own."""

    def __init__(self, graph: Graph) -> None:
        self._is_random = bool(random_values(graph, [port.name for port in graph.inputs]))
        self._runs: dict[str, list[Case]] = {}

    def note(self, part: Part) -> None:
        """Only what works in a new session can tell on an old one."""
        if part.outputs is not None and not part.result.verdict.fails():
            expected = part.case.expected
            if part.precisions is not None:
                expected = tuple(map(self._as_before, part.outputs, part.precisions))
            self._runs.setdefault(part.result.backend, []).append(replace(part.case, expected=expected))

    def parts(self, backend: Backend) -> Iterator[Part]:
        """With one set of inputs, a session that does as well as the new one is not worth a result."""
        if runs := self._runs.get(str(backend.spec)):
            later = tuple(Rerun(run.feeds, run.expected or ()) for run in (*runs[1:], runs[0]))
            case = replace(runs[0], id="one-session", later=later)
            result, _ = examine(case, backend)
            if len(runs) > 1 or result.verdict.fails():
                yield Part(case, "graph", (), result)

    def _as_before(self, output: Value, precision: int) -> Allowed:
        """Bounds through a large graph say nothing, so the backend is held to its own first answer."""
        return repeating(output, self._is_random, precision)
