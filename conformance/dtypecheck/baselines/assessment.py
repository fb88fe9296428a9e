"""Decides whether a run fails, with or without a baseline."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from dtypecheck_generators import Selection, groups
from dtypecheck_generators.catalog.id_patterns import expand
from dtypecheck_generators.catalog.ids import group_may_have, leading_operator
from dtypecheck_generators.lookup import exists, selected_rows

from ..judging.conclusions import Conclusion
from ..judging.verdicts import Verdict
from ..runs import Result, Run
from ..runs.filtering import selection_of
from ..runs.json_form import as_json
from ..runs.scores import Score, scores_of
from ..support.files import write_json
from ..support.text import counted
from .entries import BaselineEntry, EntryIndex
from .expectations import Baseline, Standing, mismatches
from .of_models import is_of_a_model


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
        self.tallies = run.tallies()
        counts = sum((tally.verdicts for tally in self.tallies.values()), Counter[Verdict]())
        self.suite_errors = counts.pop(Verdict.SUITE_ERROR, 0)
        if baseline is None:
            self.standings[Standing.NEW] = sum(n for verdict, n in counts.items() if verdict.fails(strict))
        else:
            for backend in run.backends:
                self._compare(backend.label)
            self.standings[Standing.STALE] = sum(map(len, self.stale.values()))

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Gives each backend's score by its label. Neither a baseline nor `strict` changes one."""
        return scores_of(self.run)

    @property
    def exit_status(self) -> int:
        return conclusion_of([self], counted(len(self.run), "case")).exit_status

    def standing(self, result: Result) -> Standing | None:
        return self.expectations[result.backend].standing(
            result.id, result.verdict, self.strict, result.case.edition
        )

    def failures(self) -> Iterator[Result]:
        """Yields the results that fail the run."""
        return self._standing_as(Standing.NEW, Standing.LOST, own_faults=True)

    def unreviewed(self) -> Iterator[Result]:
        """Yields the results that will fail the run, or be listed, once the baseline has their edition."""
        return self._standing_as(Standing.UNREVIEWED) if self.standings[Standing.UNREVIEWED] else iter(())

    def notes(self) -> Iterator[str]:
        failing = [
            label for label, tally in self.tallies.items() if any(one.fails() for one in tally.verdicts)
        ]
        return mismatches(self.baseline, self.run.backends, failing) if self.baseline else iter(())

    def write_json(self, path: Path) -> None:
        about = dataclasses.asdict(self.run.about)
        results = (
            {**as_json(one), "baseline": self.baseline and self.standing(one)} for one in self.run.results()
        )
        scores = {label: score.as_json() for label, score in self.scores.items()}
        write_json(path, {**about, "scores": scores, "exit_status": self.exit_status}, "results", results)

    def _standing_as(self, *standings: Standing, own_faults: bool = False) -> Iterator[Result]:
        verdicts = {verdict for verdict in Verdict if verdict.fails(self.strict)}
        if self.standings[Standing.LOST] or Standing.UNREVIEWED in standings:
            verdicts.add(Verdict.UNSUPPORTED)
        for result in self.run.results(verdicts=verdicts):
            if own_faults if result.verdict is Verdict.SUITE_ERROR else self.standing(result) in standings:
                yield result

    def _compare(self, label: str) -> None:
        expectations = self.expectations[label]
        editions = self.run.editions()
        unseen = set(expectations.known.exact)
        wildcard_holds: dict[tuple[str, BaselineEntry], bool] = {}
        for case_id, verdict in self.run.verdicts(label):
            unseen.discard(case_id.lower())
            if verdict is Verdict.SUITE_ERROR:
                continue
            edition = editions.get(case_id, 1)
            if standing := expectations.standing(case_id, verdict, self.strict, edition):
                self.standings[standing] += 1
            for entry in expectations.contradicted(case_id, verdict, edition):
                self.stale.setdefault((label, entry), []).append(case_id)
            for key in expectations.known.wildcards(case_id):
                may_hold = expectations.admits(key[1], verdict, case_id) or expectations.is_later(edition)
                wildcard_holds[key] = wildcard_holds.get(key, False) or may_hold
        for (pattern, entry), holds in wildcard_holds.items():
            if not holds and expectations.is_binding(entry) and self._saw_all_of(pattern, expectations.known):
                self.stale.setdefault((label, entry), []).append(pattern)
        if self._is_unfiltered() and not self.run.about.selection.get("ops"):
            for entry in {entry: None for case_id in unseen for entry in expectations.known.exact[case_id]}:
                named = (case_id for pattern in entry.cases for case_id in expand(pattern))
                if gone := [
                    case_id
                    for case_id in named
                    if case_id.lower() in unseen and not (is_of_a_model(case_id) or exists(case_id))
                ]:
                    self.stale.setdefault((label, entry), []).extend(gone)

    def _is_unfiltered(self) -> bool:
        """Tells whether the run has all default cases of its operators, except those it excludes."""
        selection = self.run.about.selection
        filtered = any(selection.get(key) for key in ("dtypes", "suites", "keyword", "shard", "ids", "shown"))
        filtered |= selection.get("depth") == "smoke" or any(backend.scope for backend in self.run.backends)
        return self.run.about.complete and not filtered and selection.get("opset") in (None, "all")

    def _saw_all_of(self, pattern: str, index: EntryIndex) -> bool:
        ops = [op.lower() for op in self.run.about.selection.get("ops") or ()]
        if not self._is_unfiltered() or (ops and leading_operator(pattern) not in ops):
            return False
        unasked = self._unasked_ids(pattern)
        return not any(key[0] == pattern for case_id in unasked for key in index.wildcards(case_id))

    def _unasked_ids(self, pattern: str) -> Iterator[str]:
        """Yields the excluded or too deep cases, at least those that the pattern may mean."""
        asked, start = selection_of(self.run), pattern.partition("*")[0].lower()
        whole = Selection(asked.ops, opset=asked.opset, depth="full")
        edition = self.baseline.edition if self.baseline else 1
        for group in groups(whole) if asked != whole else ():
            if group_may_have(group.lower(), start):
                for row in selected_rows(whole, group):
                    may_be_listed = row.edition <= edition or bool(row.correction)
                    is_deeper = not asked.reaches(row.depth(asked.opset)) and may_be_listed
                    if is_deeper or asked.excludes(row.entry):
                        yield row.id


def conclusion_of(assessments: Sequence[Assessment], size: str) -> Conclusion:
    """Sums up runs that were held against one baseline, or none. `size` says how much they hold."""
    standings = sum((one.standings for one in assessments), Counter[Standing]())
    counts = [size, counted(standings[Standing.NEW], "failure")]
    if assessments[0].baseline is not None:
        counts = [
            size,
            counted(standings[Standing.NEW], "new failure"),
            f"{standings[Standing.KNOWN]:,} known",
        ]
        counts += [
            f"{standings[Standing.STALE]:,} stale",
            f"{standings[Standing.LOST]:,} no longer supported",
        ]
    if standings[Standing.UNREVIEWED]:
        counts.append(f"{standings[Standing.UNREVIEWED]:,} not yet reviewed")
    abouts = [one.run.about for one in assessments]
    return Conclusion(
        counts,
        fails=any(standings[one] for one in (Standing.NEW, Standing.STALE, Standing.LOST)),
        own_faults=sum(one.suite_errors for one in assessments),
        complete=all(about.complete for about in abouts),
        idle={label: words for one in assessments for label, words in one.run.idle().items()},
        stopped=next(filter(None, (about.stopped for about in abouts)), ""),
    )
