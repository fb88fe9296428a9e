"""Telling faults apart, so that one is not reported for every graph that holds its operator."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dtypecheck_generators import Case
from dtypecheck_reference.graphs.loading import load_model

from ..judging.results import Result
from ..judging.verdicts import Judgement, Verdict
from ..repro.shrinking import same_fault
from ..runs.json_form import as_json


@dataclass(eq=False)
class Fault:
    """All the examples on which one backend fails in one way at the same operators."""

    result: Result  # of the first, shrunk; with no backend if it could not be built
    ops: tuple[str, ...]
    folder: Path | None = None
    count: int = 0
    dtypes: dict[str, None] = field(default_factory=dict)  # an ordered set

    def explains(self, backend: str, case: Case, judgement: Judgement) -> bool:
        same_way = backend == self.result.backend and same_fault(self.result, judgement)
        ops = operators(case)
        # An optimiser raises one error for many groups of nodes, and a shrunk graph may keep bystanders.
        is_told_by_message = judgement.verdict is Verdict.ERROR and min(len(ops), len(self.ops)) > 1
        return same_way and (is_told_by_message or set(self.ops) <= set(ops))

    def as_json(self) -> dict[str, Any]:
        own = {"ops": self.ops, "dtypes": list(self.dtypes), "count": self.count}
        return {**as_json(self.result), **own, "folder": self.folder and str(self.folder)}


def operators(case: Case) -> tuple[str, ...]:
    """Without those in subgraphs, and without Constant where it only delivers an operand."""
    ops = dict.fromkeys(node.op for node in load_model(case.model).nodes)
    return tuple(op for op in ops if op != "Constant") or tuple(ops)
