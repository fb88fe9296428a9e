"""Decides which cards the page has: one for each bug, and one for each change between two releases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..diffs.changes import ReleaseChange
from ..findings.grouping import Finding, Grouping, group_findings
from ..findings.identity import identity
from ..runs import Result
from .columns import Column
from .releases import Upgrade


@dataclass(eq=False)
class Card:
    """`finding` describes the card, and is that of the newest column that has the bug."""

    column: Column
    finding: Finding
    is_known: bool = False
    is_of_an_older_release: bool = False  # No later release shows the bug.
    results: defaultdict[Column, list[Result]] = field(default_factory=lambda: defaultdict(list))
    ids: dict[str, None] = field(default_factory=dict)  # of every finding that it has results of

    @staticmethod
    def of(column: Column, finding: Finding, is_known: bool = False) -> Card:
        card = Card(column, finding, is_known)
        card.add(column, finding, finding.results)
        return card

    def add(self, column: Column, finding: Finding, results: Sequence[Result]) -> None:
        self.results[column] += results
        self.ids[finding.id] = None


def bug_cards(columns: Sequence[Column], upgrades: Sequence[Upgrade]) -> list[Card]:
    """Lists what fails the run, then what the baseline knows, then what only an older release has.

    Within one harm the backends take turns.
    """
    ranks: dict[Card, tuple[object, ...]] = {}
    for is_known in (False, True):
        later: dict[Column, list[Card]] = {}  # the cards that a column's findings may join
        for side, column in reversed(list(enumerate(columns))):
            cards = [card for one in upgrades if one.older is column for card in later[one.newer]]
            findings = column.known_findings if is_known else column.findings
            own = _joined(column, findings, cards, is_known)
            later[column] = [*cards, *own]
            for rank, card in enumerate(own):
                card.is_of_an_older_release = any(one.older is column for one in upgrades)
                ranks[card] = (card.is_of_an_older_release, is_known, card.finding.harm, rank, side)
    return sorted(ranks, key=ranks.__getitem__)


def change_cards(upgrade: Upgrade) -> Iterator[tuple[ReleaseChange, Card]]:
    """Groups failures by their bug, and refusals by their operator."""
    groups: defaultdict[tuple[ReleaseChange, Column], list[Result]] = defaultdict(list)
    for change, column, result in upgrade.changes:
        groups[change, column].append(result)
    for change in ReleaseChange:
        for column in (upgrade.newer, upgrade.older):
            results = groups[change, column]
            by = Grouping.CAUSE if all(one.verdict.fails() for one in results) else Grouping.OP
            yield from ((change, Card.of(column, finding)) for finding in group_findings(results, by))


def _joined(column: Column, findings: Sequence[Finding], cards: Sequence[Card], is_known: bool) -> list[Card]:
    """Adds an older release's results to the cards of later ones, and returns new cards for the rest.

    A bug's identity can hold a line number that moves between releases, so cases that fail alike count too.
    """
    by_identity = {identity(card.finding.example): card for card in cards}
    by_case = {
        (one.id, one.verdict): card for card in cards for results in card.results.values() for one in results
    }
    own = []
    for finding in findings:
        homes = [by_case.get((one.id, one.verdict)) for one in finding.results]
        shared = Counter(filter(None, homes))
        usual = by_identity.get(identity(finding.example))
        if usual is None and 2 * shared.total() >= finding.count:
            usual = shared.most_common(1)[0][0]
        rest = []
        for result, home in zip(finding.results, homes, strict=True):
            if card := home or usual:
                card.add(column, finding, [result])
            else:
                rest.append(result)
        if rest:
            own.append(Card.of(column, Finding(rest), is_known))
    return own
