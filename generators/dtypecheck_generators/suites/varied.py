"""The neighbours of a suite's cases, as cases."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import cache, partial

import onnx

from .. import variations
from ..cases import Depth, Entry, Plan, Question
from ..values.draws import stable_hash
from ..variations.declaring import VARIATIONS, Neighbour, Variation
from ..variations.workpieces import REJECTIONS, Workpiece
from .selection import Selection

MARK = "+"
_MOST_RECENT = 8


@cache
def every_variation() -> list[Variation]:
    for module in pkgutil.iter_modules(variations.__path__):
        importlib.import_module(f"{variations.__name__}.{module.name}")
    return sorted(VARIATIONS, key=lambda variation: variation.neighbours.__module__)


def may_add_any_op(selection: Selection) -> bool:
    return any(selection.has_any_op(variation.ops) for variation in every_variation())


def may_add_any_dtype(selection: Selection) -> bool:
    return any(selection.has_any_dtype(variation.dtypes) for variation in every_variation())


def selected(base: Plan, suite: str, selection: Selection) -> Iterator[Plan]:
    """Those that belong to `suite`."""
    entry = base.entry
    for variation in every_variation() if base.stem else ():
        depth = base.stem and variation.depth(entry, base.stem)
        if (
            depth is not None
            and selection.reaches(depth)
            and _suite_of(entry, variation) == suite
            and selection.has_any_op(variation.ops.union(entry.ops))
            and selection.has_any_dtype(variation.dtypes.union(entry.dtypes))
        ):
            for neighbour, least in _asked(base, variation, selection):
                yield _plan(base, variation, neighbour, max(depth, least))


def _asked(base: Plan, variation: Variation, selection: Selection) -> Iterator[tuple[Neighbour, Depth]]:
    """Each draws its lot from its own id, so that no other case can change its depth."""
    assert base.stem
    share = variation.share(base.entry, base.stem)
    for neighbour in variation.neighbours(_built(base, 0)):
        lot, chance = stable_hash(base.entry.id + neighbour.name) / 2**64, neighbour.chance * share
        is_too_new = isinstance(selection.opset, int) and neighbour.opset > selection.opset
        if lot < 2 * chance and not is_too_new:
            yield neighbour, neighbour.depth if lot < chance else Depth.FULL


def plan_named(base: Plan, case_id: str) -> Plan | None:
    """Any valid case has neighbours, whether or not a depth asks for them."""
    if _built(base, 0).expected is None:
        return None
    plans = (
        _plan(base, variation, neighbour, Depth.FULL)
        for variation in every_variation()
        for neighbour in variation.neighbours(_built(base, 0))
        if case_id.endswith(neighbour.name)
    )
    return next((plan for plan in plans if plan.entry.id == case_id and plan.is_kept()), None)


def _suite_of(entry: Entry, variation: Variation) -> str:
    return "graphs" if variation.makes_graphs else entry.suite


def _plan(base: Plan, variation: Variation, neighbour: Neighbour, depth: Depth) -> Plan:
    suite, start = _suite_of(base.entry, variation), base.entry
    prefix = "" if suite == start.suite else f"{suite}/"
    ops, dtypes = dict.fromkeys(start.ops + neighbour.ops), dict.fromkeys(start.dtypes + neighbour.dtypes)
    entry = Entry(f"{prefix}{start.id}{MARK}{neighbour.name}", tuple(ops), tuple(dtypes), suite)
    build, is_kept = partial(_edited, base, neighbour), partial(_is_kept, base, neighbour)
    return Plan(entry, build, max(base.edition, variation.edition), depth, is_kept=is_kept)


_recent: dict[tuple[str, int], Question] = {}


def _remembered(case_id: str, seed: int, build: Callable[[int], Question]) -> Question:
    """A case is built to see whether it is kept, and right after that to be run."""
    key = case_id, seed
    question = _recent.pop(key, None) or build(seed)
    _recent[key] = question
    if len(_recent) > _MOST_RECENT:
        del _recent[next(iter(_recent))]
    return question


def _built(base: Plan, seed: int) -> Question:
    return _remembered(base.entry.id, seed, base.build)


def _edited(base: Plan, neighbour: Neighbour, seed: int) -> Question:
    def build(seed: int) -> Question:
        neighbour.edit(piece := Workpiece(_built(base, seed), seed, partial(_built, base)))
        return piece.question()

    return _remembered(f"{base.entry.id}{MARK}{neighbour.name}", seed, build)


def _is_kept(base: Plan, neighbour: Neighbour) -> bool:
    try:
        if neighbour.is_certain:
            onnx.checker.check_model(_built(base, 0).model, full_check=True)
        else:
            _edited(base, neighbour, 0)
    except REJECTIONS:
        return False
    return True
