"""Verifies suspects, by running the second model with them put right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...support.text import counted
from ..spread.drift import UNBOUNDED, error_text
from ..structure.foreign import standard_op
from .examination import Candidate, Examination
from .results import Suspect, SuspectKind

_MOST_TRIED = 8  # So many of the likeliest candidates are each put right by themselves.
_MOST_GUESSED = 5
_WORTH_EXPLAINING = 0.2  # An error below this part of the tolerance has no suspects.
_LEAST_SHARE, _MOST_OF_IT = 0.02, 0.5
_LARGE_SHARE = 0.15  # Candidates further down are searched for, if they take away this much of the error.


def tensors_of(candidates: Iterable[Candidate]) -> frozenset[str]:
    return frozenset(name for candidate in candidates for name in candidate.tensors)


def guessed_suspects(examination: Examination, backend: str) -> list[Suspect]:
    """Names the likeliest candidates, and runs nothing."""
    candidates = [one for one in examination.candidates if one.cause or one.match.own_error]
    marked = [one for one in candidates if one.cause] or candidates
    return [_suspect(examination, one, backend) for one in marked[:_MOST_GUESSED]]


def verified_suspects(examination: Examination, backend: str) -> tuple[list[Suspect], str]:
    """Returns the suspects, and a remark if they do not account for the error."""
    candidates, tolerance = examination.candidates, examination.tolerance

    def error(count: int) -> float:
        return examination.error_with(tensors_of(candidates[:count]))

    def steps(low: int, high: int) -> Iterator[int]:
        if high > _MOST_TRIED and _share(error(0), error(high)) - _share(error(0), error(low)) > _LARGE_SHARE:
            middle = (low + high) // 2
            yield from [low] if middle == low else (*steps(low, middle), *steps(middle, high))

    counts = [0]
    while error(counts[-1]) > tolerance and counts[-1] < len(candidates):
        counts.append(min(max(2 * counts[-1], 1), len(candidates)))
    enough = counts[-1]
    tried = {*range(min(enough, _MOST_TRIED))}.union(*map(steps, counts, counts[1:]))
    if error(0) <= tolerance:
        return [], f"On {backend}, the difference does not show when the nodes are examined."
    suspects = []
    for place in sorted(tried):
        candidate = candidates[place]
        suspect = _tried(examination, candidate, backend)
        if (suspect.share or 0) < _MOST_OF_IT and (candidate.cause or place >= _MOST_TRIED):
            alone = examination.error_with(tensors_of(candidates[:place] + candidates[place + 1 : enough]))
            if alone > max(tolerance, 1.5 * error(enough)):
                suspect = replace(suspect, error_alone=alone)
        suspects.append(suspect)
    shown = _ranked(examination, suspects) or [one for one in suspects[:1] if one.own_error]
    named = {one.tensor for one in shown}
    left = examination.error_with(tensors_of(one for one in candidates if one.match.tensor in named))
    if left <= tolerance:
        return shown, ""
    count = len(examination.nodes_of(tensors_of(candidates[:enough])))
    more = f"; with the likeliest {counted(count, 'node')} it is {error_text(error(enough))}"
    return shown, f"On {backend}, with all these suspects put right the error is {error_text(left)}{more}."


def harmless_suspects(examination: Examination, backend: str) -> list[Suspect]:
    """Returns the faults that make much of an error which is still within the tolerance."""
    if examination.error_with() <= examination.tolerance * _WORTH_EXPLAINING:
        return []
    faults = [x for x in examination.candidates if x.cause and x.cause.kind is not SuspectKind.ROUNDING]
    suspects = (_tried(examination, one, backend) for one in faults[:_MOST_GUESSED])
    large = (one for one in suspects if (one.share or 0) >= _LARGE_SHARE)
    return sorted(large, key=lambda one: -(one.share or 0))


def _tried(examination: Examination, candidate: Candidate, backend: str) -> Suspect:
    after, suspect = examination.error_with(candidate.tensors), _suspect(examination, candidate, backend)
    return replace(suspect, error_after=after, share=_share(suspect.error_before, after))


def _ranked(examination: Examination, suspects: list[Suspect]) -> list[Suspect]:
    """Drops those that change nothing, and ranks the rest by the error that goes away.

    Faults of one kind hide each other, as bad ranges in a row do. So the kind is ranked by what they take
    away together, and within it, small shares leave the order as it was.
    """
    keys: dict[Suspect, tuple[float, float]] = {}
    for kind in dict.fromkeys(one.kind for one in suspects):
        own = {one: round(one.share or 0, 2) for one in suspects if one.kind is kind}
        shown = [one for one, share in own.items() if one.error_alone or share >= _LEAST_SHARE]
        if kind is SuspectKind.ROUNDING:  # There is always some, so it counts half.
            keys |= {one: (-own[one] / 2, 0.0) for one in shown}
            continue
        together = max(own.values())
        if together < _MOST_OF_IT:
            faults = (one for one in examination.candidates if one.cause and one.cause.kind is kind)
            left = examination.error_with(tensors_of(faults))
            together = max(together, round(_share(examination.error_with(), left), 2))
        if together >= _LARGE_SHARE and max(own.values()) < _LARGE_SHARE:
            shown.append(next(iter(own)))
        keys |= {one: (-together, -own[one] if own[one] >= _LARGE_SHARE else 0.0) for one in shown}
    return sorted((one for one in suspects if one in keys), key=keys.__getitem__)


def _share(before: float, after: float) -> float:
    """An error of 1 leaves nothing of the values, so NaN is no worse than that."""
    before = 1.0 if before == UNBOUNDED else before
    return max(1 - after / before, 0.0) if before else 0.0


def _suspect(examination: Examination, candidate: Candidate, backend: str) -> Suspect:
    cause, second, match = examination.cause_of(candidate), examination.second, candidate.match
    return Suspect(
        second.node_name(cause.position),
        standard_op(second.graph.nodes[cause.position]),
        cause.kind,
        cause.detail,
        match.tensor,
        examination.nodes_of(candidate.tensors),
        backend,
        match.own_error,
        examination.error_with(),
    )
