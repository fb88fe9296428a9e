"""Finds every divergence between runs."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..baselines import Baseline, BaselineEntry
from ..judging.conclusions import Conclusion
from ..runs import Run
from ..support.errors import UsageError
from ..support.text import counted
from .accepting import AcceptedDivergences
from .changes import ReleaseChange, change_of
from .divergences import Divergence, between_answers, between_results
from .explaining import Explainer
from .pairing import Side, pair_sides


@dataclass(frozen=True)
class PairComparison:
    """Holds the divergences of one pair of sides.

    The first pair of two runs also has those of their interpreters.
    """

    left: Side
    right: Side
    compared: int
    only_left: Sequence[str]  # ids of the cases that the other side lacks
    only_right: Sequence[str]
    divergences: Sequence[Divergence]

    @property
    def is_of_releases(self) -> bool:
        left, right = self.left.backend, self.right.backend
        return left.name == right.name and left.version != right.version


@dataclass(frozen=True)
class Diff:
    runs: Sequence[Run]
    comparisons: Sequence[PairComparison]
    unpaired: Sequence[Side]
    unused: Sequence[BaselineEntry]  # entries of the accept file that accepted nothing
    regressions: bool = False  # what was fixed, or failed already, does not fail

    def divergences(self) -> Iterator[Divergence]:
        return (one for comparison in self.comparisons for one in comparison.divergences)

    def failing(self, bitwise: bool = False) -> int:
        return sum(self.fails(one, bitwise) for one in self.divergences())

    def fails(self, divergence: Divergence, bitwise: bool) -> bool:
        change = change_of(divergence) if self.regressions else None
        return not divergence.accepted and (change.fails() if change else divergence.kind.fails(bitwise))

    def change(self, comparison: PairComparison, divergence: Divergence) -> ReleaseChange | None:
        """Says what changed from one side to the other, if one comes after the other."""
        return change_of(divergence) if self.regressions or comparison.is_of_releases else None

    def conclusion(self, bitwise: bool = False, needs_all: bool = False) -> Conclusion:
        """The runs must be open. With `needs_all`, a missing case or an unfinished run fails."""
        accepted = Counter(bool(one.accepted) for one in self.divergences())
        counts = [counted(accepted.total(), "divergence"), f"{self.failing(bitwise):,} failing"]
        changes = Counter(
            self.change(pair, one)
            for pair in self.comparisons
            for one in pair.divergences
            if not one.accepted
        )
        if told := [f"{changes[change]:,} {change}" for change in ReleaseChange if changes[change]]:
            counts[0] += f" ({', '.join(told)})"
        if accepted[True]:
            counts.append(f"{accepted[True]:,} accepted")
        if self.missing:
            counts.append(f"{counted(self.missing, 'case')} missing from one side")
        has_holes = bool(self.missing) or not all(run.about.complete for run in self.runs)
        return Conclusion(
            counts,
            fails=bool(self.failing(bitwise)) or (needs_all and has_holes),
            idle={
                f"{label} in {run.path}": words for run in self.runs for label, words in run.idle().items()
            },
            stopped=next(filter(None, (run.about.stopped for run in self.runs)), ""),
        )

    @property
    def missing(self) -> int:
        return sum(len(one.only_left) + len(one.only_right) for one in self.comparisons)


def compare_runs(
    runs: Sequence[Run],
    accepted: AcceptedDivergences | None = None,
    all_pairs: bool = False,
    baseline: Baseline | None = None,
    regressions: bool = False,
) -> Diff:
    accepted = accepted or AcceptedDivergences()
    if regressions and len(runs) > 2:
        raise UsageError("--regressions compares two runs: the older, then the newer.")
    if len(runs) > 2:  # the others are compared with the first, which must not be a mere shard
        runs = sorted(runs, key=lambda run: -len(run))
    pairs, unpaired = pair_sides(runs, all_pairs, only_successors=regressions)
    if not pairs:
        raise UsageError("There is nothing to compare: give two runs, or one with two backends.")
    missing = functools.cache(lambda one, other: [] if one is other else list(one.ids_missing_from(other)))
    unused = dict.fromkeys(accepted.entries)
    comparisons: list[PairComparison] = []
    for left, right in pairs:
        is_first = not any((one.left.run, one.right.run) == (left.run, right.run) for one in comparisons)
        divergences, explainer = [], baseline and Explainer(baseline, left, right)
        for divergence in filter(None, _divergences(left, right, is_first and left.run is not right.run)):
            if entry := accepted.entry_for(divergence, left.backend, right.backend):
                unused.pop(entry, None)
                divergence = divergence._replace(accepted=entry.reason)
            elif explainer:
                divergence = divergence._replace(accepted=explainer.reason_for(divergence))
            divergences.append(divergence)
        only_left, only_right = missing(left.run, right.run), missing(right.run, left.run)
        compared = len(left.run) - len(only_left)
        comparisons.append(PairComparison(left, right, compared, only_left, only_right, divergences))
    if not any(one.compared for one in comparisons):
        raise UsageError(
            "The runs have no case in common; if they are shards, join them with 'dtypecheck merge'."
        )
    return Diff(runs, comparisons, unpaired, list(unused), regressions)


def _divergences(left: Side, right: Side, with_answers: bool) -> Iterable[Divergence | None]:
    for mine, theirs in left.run.unequal(left.backend.label, right.run, right.backend.label):
        yield between_results(left.run, mine, right.run, theirs)
    if with_answers:
        for my_case, their_case in left.run.unequal_answers(right.run):
            yield between_answers(left.run, my_case, right.run, their_case)
