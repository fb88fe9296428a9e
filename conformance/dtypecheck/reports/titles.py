"""Gives findings that share a title the few words that tell them apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..findings.grouping import Finding
from ..support.text import printable

_LONGEST_MESSAGE = 70


def _cause(finding: Finding) -> list[str]:
    return [finding.cause] if finding.cause else []


def _site(finding: Finding) -> list[str]:
    place = finding.diagnosis.symptom.site.place
    return [f"at {place}"] if place else []


def _message(finding: Finding) -> list[str]:
    """The end of a runtime's message says more than its opening, which many share."""
    message = finding.diagnosis.symptom.message
    start = "..." if len(message) > _LONGEST_MESSAGE else ""
    return [start + printable(message[-_LONGEST_MESSAGE:])] if message else []


# The most telling comes first. The id always differs.
_TRAITS: tuple[Callable[[Finding], Sequence[str]], ...] = (
    _cause,
    lambda finding: finding.conditions,
    lambda finding: [finding.example.verdict],
    _site,
    _message,
    lambda finding: [finding.id],
)


def distinct_titles(titles: Mapping[Finding, str]) -> dict[Finding, str]:
    added: dict[Finding, tuple[str, ...]] = dict.fromkeys(titles, ())
    for trait in _TRAITS:
        namesakes: defaultdict[object, list[Finding]] = defaultdict(list)
        for finding, title in titles.items():
            namesakes[title, added[finding]].append(finding)
        for group in (group for group in namesakes.values() if len(group) > 1):
            common = set.intersection(*(set(trait(finding)) for finding in group))
            for finding in group:
                added[finding] += tuple(words for words in trait(finding) if words not in common)
    return {
        finding: f"{title}: {', '.join(added[finding])}" if added[finding] else title
        for finding, title in titles.items()
    }
