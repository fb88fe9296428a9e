"""Whether a run fails, with or without a baseline."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..judging.verdicts import Verdict
from ..runner.selecting import exists
from ..runs import Result, Run
from ..support.files import write_json
from . import Baseline, BaselineEntry, Standing
from .patterns import expand


class Assessment:
    """`standings` counts results; `stale` has, by backend and entry, the cases that it is wrong about."""

    def __init__(self, run: Run, baseline: Baseline | None = None, strict: bool = False) -> None:
        self.run, self.baseline, self.strict = run, baseline, strict
        self.standings: Counter[Standing] = Counter()
        self.stale: dict[tuple[str, BaselineEntry], list[str]] = {}
        self.expectations = {
            backend.label: (baseline or Baseline(Path())).expectations(backend, run.about.seed)
            for backend in run.backends
        }
        counts = sum((tally.verdicts for tally in run.tallies().values()), Counter[Verdict]())
        self.suite_errors = counts.pop(Verdict.SUITE_ERROR, 0)
        if baseline is None:
            self.standings[Standing.NEW] = sum(n for verdict, n in counts.items() if verdict.fails(strict))
        else:
            for backend in run.backends:
                self._compare(backend.label)
            self.standings[Standing.STALE] = sum(map(len, self.stale.values()))

    @property
    def exit_status(self) -> int:
        if self.suite_errors:
            return 3
        fails = any(self.standings[one] for one in (Standing.NEW, Standing.STALE, Standing.LOST))
        return int(fails or not self.run.about.complete)

    def standing(self, result: Result) -> Standing | None:
        return self.expectations[result.backend].standing(result.id, result.verdict, self.strict)

    def failures(self) -> Iterator[Result]:
        """The results that fail the run."""
        verdicts = {verdict for verdict in Verdict if verdict.fails(self.strict)}
        if self.standings[Standing.LOST]:
            verdicts.add(Verdict.UNSUPPORTED)
        for result in self.run.results(verdicts=verdicts):
            if result.verdict is Verdict.SUITE_ERROR or self.standing(result) in (
                Standing.NEW,
                Standing.LOST,
            ):
                yield result

    def write_json(self, path: Path) -> None:
        about = dataclasses.asdict(self.run.about)
        write_json(
            path, {**about, "exit_status": self.exit_status}, "results", map(self._json, self.run.results())
        )

    def _json(self, result: Result) -> dict[str, Any]:
        case = result.case
        return {
            "id": case.id,
            "backend": result.backend,
            "ops": case.ops,
            "dtypes": case.dtypes,
            "verdict": result.verdict,
            "detail": result.detail,
            "cause": result.cause,
            "witness": result.witness and vars(result.witness),
            "only_with_optimizer": result.only_with_optimizer,
            "suite": case.suite,
            "digest": case.digest,
            "constrained": result.constrained,
            "elements": result.elements,
            "baseline": self.baseline and self.standing(result),
        }

    def _compare(self, label: str) -> None:
        expectations = self.expectations[label]
        unseen = set(expectations.known.exact)
        wildcard_holds: dict[tuple[str, BaselineEntry], bool] = {}
        for case_id, verdict in self.run.verdicts(label):
            unseen.discard(case_id.lower())
            if verdict is Verdict.SUITE_ERROR:
                continue
            if standing := expectations.standing(case_id, verdict, self.strict):
                self.standings[standing] += 1
            for entry in expectations.contradicted(case_id, verdict):
                self.stale.setdefault((label, entry), []).append(case_id)
            for key in expectations.known.wildcards(case_id):
                wildcard_holds[key] = wildcard_holds.get(key, False) or verdict in key[1].kinds
        for (pattern, entry), holds in wildcard_holds.items():
            if not holds and expectations.is_binding(entry) and self._saw_all_of(pattern):
                self.stale.setdefault((label, entry), []).append(pattern)
        if self._is_unfiltered() and not self.run.about.selection.get("ops"):
            for entry in {entry: None for case_id in unseen for entry in expectations.known.exact[case_id]}:
                named = (case_id for pattern in entry.cases for case_id in expand(pattern))
                if gone := [
                    case_id for case_id in named if case_id.lower() in unseen and not exists(case_id)
                ]:
                    self.stale.setdefault((label, entry), []).extend(gone)

    def _is_unfiltered(self) -> bool:
        """Whether the run has all default cases of the operators that it selects."""
        selection = self.run.about.selection
        filtered = any(selection.get(key) for key in ("dtypes", "suites", "keyword", "shard", "ids"))
        return self.run.about.complete and not filtered and selection.get("opset") in (None, "all")

    def _saw_all_of(self, pattern: str) -> bool:
        ops = str(self.run.about.selection.get("ops") or "").lower()
        return self._is_unfiltered() and (not ops or repr(pattern.partition("-")[0]) in ops)
