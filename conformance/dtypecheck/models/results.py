"""What `check` found, for programs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..judging.conclusions import Conclusion
from ..judging.results import Result
from ..judging.verdicts import Verdict, Witness
from ..runs.json_form import as_json
from ..support.text import counted, listed
from .checking import STORED, Part


@dataclass(frozen=True)
class CheckResult:
    """One node, window or whole graph on one backend."""

    id: str
    backend: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    verdict: Verdict
    detail: str
    scope: str  # "node", "window" or "graph"
    nodes: tuple[str, ...]
    witness: Witness | None
    only_with_optimizer: bool | None
    constrained: int
    elements: int
    drift: float | None  # of the graph: the largest difference from the interpreter
    cause: str = ""


@dataclass(frozen=True)
class CheckReport:
    results: tuple[CheckResult, ...]  # in graph order
    warnings: tuple[str, ...]  # about stored outputs that the spec does not allow
    judged: tuple[Result, ...] = ()  # the same results, as every command has them
    idle: Mapping[str, str] = field(default_factory=dict)  # as in Conclusion

    @staticmethod
    def of(parts: Iterable[Part]) -> CheckReport:
        results, warnings, judged = [], [], []
        for part in parts:
            result = part.result
            if result.backend != STORED:
                results.append(_view_of(part))
                judged.append(result)
            elif result.verdict.fails():
                warnings.append(
                    f"The stored outputs of {result.id} are not what the spec allows: {result.detail}"
                )
        return CheckReport(tuple(results), tuple(warnings), tuple(judged))

    def conclusion(self, strict: bool = False) -> Conclusion:
        verdicts = [result.verdict for result in self.results]
        own_faults = verdicts.count(Verdict.SUITE_ERROR)
        failures = sum(verdict.fails(strict) for verdict in verdicts) - own_faults
        return Conclusion([counted(failures, "failure")], bool(failures), own_faults, idle=self.idle)

    def exit_status(self, strict: bool = False) -> int:
        return self.conclusion(strict).exit_status

    def as_json(self) -> Iterator[dict[str, Any]]:
        for view, result in zip(self.results, self.judged, strict=True):
            yield {
                **as_json(result),
                "detail": view.detail,
                "scope": view.scope,
                "nodes": view.nodes,
                "drift": view.drift,
            }


def _view_of(part: Part) -> CheckResult:
    result = part.result
    where = f"{part.scope} {listed(map(repr, part.nodes), 12)}: " if part.nodes and result.detail else ""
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
        part.drift,
        result.cause,
    )
