"""Searches for few nodes of a narrow model to put right, so that its outputs meet the tolerance."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dtypecheck_reference.dtypes import FLOAT16

from ..comparing.examination import Candidate, Examination
from ..comparing.kinds import is_product
from ..comparing.results import SuspectKind

_MOST_TRIES = 40  # So many times, it tries to leave out what is not needed.
_HEADROOM = 4  # Other inputs give other values, so a tensor stays this far inside the range of float16.


class Choice(NamedTuple):
    """Holds tensors that are put right together, and the node that is named for them."""

    tensors: frozenset[str]
    node: str
    op: str
    reason: str
    is_rounding: bool = False


def tensors_of(choices: Sequence[Choice]) -> frozenset[str]:
    return frozenset(name for choice in choices for name in choice.tensors)


def precautions(examination: Examination) -> Iterator[Choice]:
    """Yields what float16 may get wrong on other inputs than these, however it does on these."""
    second, extents = examination.second, examination.extents
    sizes = {name: max(x.high, -x.low) for name, x in extents.items() if x and second.dtype(name) is FLOAT16}
    large = {name for name, size in sizes.items() if size > FLOAT16.max / _HEADROOM}
    for name, match in examination.matches.items():
        if not match.nodes:
            continue
        node, op = second.node_name(match.nodes[-1]), second.graph.nodes[match.nodes[-1]].op
        if name in large and large.isdisjoint(match.reads):
            place = "past" if sizes[name] > FLOAT16.max else "near"
            reason = f"{match.first!r} reaches {sizes[name]:.3g}, {place} the limit of float16"
            yield Choice(examination.with_readers(name, large), node, op, reason)
        elif name in second.indexed.static and examination.makes_steps(match):
            tensors = examination.with_sources(match)
            yield Choice(tensors, node, op, "it takes whole steps, which rounding can flip")


def fewest_choices(trials: Sequence[Examination], target: float, fixed: Sequence[Choice]) -> list[Choice]:
    """Returns what has to be put right besides `fixed`. If nothing meets the target, that is everything."""
    search = _Search(trials, target, fixed)
    chosen = search.grown([])
    return search.grown(search.pruned(chosen)) if search.passes(chosen, trials) else chosen


class _Search:
    def __init__(self, trials: Sequence[Examination], target: float, fixed: Sequence[Choice]) -> None:
        self._trials, self._target, self._fixed = trials, target, fixed

    def passes(self, choices: Sequence[Choice], trials: Sequence[Examination]) -> bool:
        return all(one.error_with(tensors_of([*self._fixed, *choices])) <= self._target for one in trials)

    def grown(self, chosen: list[Choice]) -> list[Choice]:
        """Adds the likeliest candidates of each trial that fails, until it passes."""
        for trial in (*self._trials, *self._trials):  # Putting more right can tip a trial that had passed.
            if self.passes(chosen, [trial]):
                continue
            taken = tensors_of([*self._fixed, *chosen])
            ranked = sorted(trial.candidates, key=lambda x: not x.cause and _is_float16_product(trial, x))
            more = [_choice(trial, one) for one in ranked if not one.tensors <= taken]
            low, high = 0, 1
            while high < len(more) and not self.passes(chosen + more[:high], [trial]):
                low, high = high, min(4 * high, len(more))
            while high - low > max(high // 16, 1):
                middle = (low + high) // 2
                low, high = (low, middle) if self.passes(chosen + more[:middle], [trial]) else (middle, high)
            chosen = chosen + more[:high]
        return chosen

    def pruned(self, chosen: list[Choice]) -> list[Choice]:
        """Leaves out what is not needed: all nodes of an operator at once, or else half, and so on."""
        groups: dict[str, list[Choice]] = defaultdict(list)
        for choice in reversed(chosen):
            groups[choice.op].append(choice)
        waiting = deque(sorted(groups.values(), key=lambda group: (not is_product(group[0].op), -len(group))))
        # Rounding after each node is the harder test of mere rounding.
        rounding = [trial for trial in self._trials if trial.second.written is trial.second]
        for _ in range(_MOST_TRIES):
            if not waiting:
                break
            group = waiting.popleft()
            rest = [choice for choice in chosen if choice not in group]
            if self.passes(rest, rounding if all(one.is_rounding for one in group) else self._trials):
                chosen = rest
            elif middle := len(group) // 2:
                waiting += [group[:middle], group[middle:]]
        return chosen


def _is_float16_product(trial: Examination, candidate: Candidate) -> bool:
    """Products are what float16 is for, so they come last."""
    ops = (trial.second.graph.nodes[index].op for index in candidate.match.nodes)
    return trial.second.dtype(candidate.match.tensor) is FLOAT16 and any(map(is_product, ops))


def _choice(trial: Examination, candidate: Candidate) -> Choice:
    cause = candidate.cause
    index = cause.position if cause else trial.main_node(candidate.match)
    node, op = trial.second.node_name(index), trial.second.graph.nodes[index].op
    if cause is None or cause.kind is SuspectKind.ROUNDING:
        return Choice(candidate.tensors, node, op, "its rounding adds too much error", is_rounding=True)
    return Choice(candidate.tensors, node, op, f"{cause.kind}: {cause.detail}")
