"""Holds what `check`, `compare` or `fuzz` found against a baseline. Their ids are not the catalog's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..judging.conclusions import Conclusion
from ..judging.verdicts import Verdict
from ..runs import RunBackend
from ..support.text import counted, printable
from .entries import BaselineEntry
from .expectations import Baseline

_COMMANDS = ("check", "compare", "fuzz")
_LONGEST_NAME = 300


class ModelResult(NamedTuple):
    """Holds the verdict on one part of a model, or on one output that is compared."""

    name: str
    backend: str
    verdict: Verdict
    fails: bool
    detail: str
    account: str = ""  # These lines explain a failure.
    error: float | None = None  # An output of floats has this relative error.


@dataclass(frozen=True)
class ModelRun:
    command: str
    model: Path | None  # The fuzzer draws its models, and its results are findings.
    seed: int
    backends: Mapping[str, RunBackend]  # It has one for each label among the results.
    results: Sequence[ModelResult]
    conclusion: Conclusion  # This holds without a baseline.

    def id_of(self, name: str) -> str:
        """Leaves out of the model's own names what would make the id a pattern."""
        return re.sub(r"[{|}*]", "_", printable(f"{self.subject}/{name}", _LONGEST_NAME))

    @property
    def subject(self) -> str:
        return f"{self.command}/{self.model.name}" if self.model else self.command


def is_of_a_model(case_id: str) -> bool:
    return case_id.partition("/")[0].lower() in _COMMANDS


class ModelAssessment:
    """`stale` has, by backend and entry, the ids of this model that the entry no longer describes."""

    def __init__(self, run: ModelRun, baseline: Baseline | None = None) -> None:
        self.run, self.baseline = run, baseline
        self._expectations = {
            label: (baseline or Baseline(Path())).expectations(backend, run.seed)
            for label, backend in run.backends.items()
        }
        self.new = [one for one in run.results if one.fails and not self.entry_for(one)]
        self.stale: dict[tuple[str, BaselineEntry], list[str]] = {}
        failing = {(one.backend, run.id_of(one.name).lower()) for one in run.results if one.fails}
        for label, expectations in (
            self._expectations.items() if run.model and not run.conclusion.stopped else ()
        ):
            for case_id, entries in expectations.known.exact.items():
                if case_id.startswith(run.id_of("").lower()) and (label, case_id) not in failing:
                    for entry in filter(expectations.is_binding, entries):
                        self.stale.setdefault((label, entry), []).append(case_id)

    def entries_of(self, result: ModelResult) -> list[BaselineEntry]:
        return self._expectations[result.backend].known.find(self.run.id_of(result.name))

    def entry_for(self, result: ModelResult) -> BaselineEntry | None:
        """Returns the entry that excuses a failure. An error that has grown past the entry's is new."""
        for entry in self.entries_of(result) if result.fails else ():
            is_within = entry.up_to is None or (result.error is not None and result.error <= entry.up_to)
            if result.verdict in entry.kinds and is_within:
                return entry
        return None

    @property
    def conclusion(self) -> Conclusion:
        own = self.run.conclusion
        if self.baseline is None:
            return own
        known = sum(one.fails for one in self.run.results) - len(self.new)
        counts = [counted(len(self.new), "new failure"), f"{known:,} known"]
        if self.run.model:
            counts += [f"{sum(map(len, self.stale.values())):,} stale", *own.counts[1:]]
        else:  # Other draws may miss a fault, so no entry is stale.
            counts.insert(0, own.counts[0])
        return replace(own, counts=counts, fails=bool(self.new or self.stale))
