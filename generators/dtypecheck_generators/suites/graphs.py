"""Short graphs with only their final outputs exposed: exposing the rest would switch optimisers off."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, INT64, DType
from dtypecheck_reference.errors import TypeConflict, Unsupported

from .. import patterns
from ..cases import Depth, Entry, Plan, Stem
from ..patterns.declaring import GROUPS, STAGINGS, Pattern
from ..patterns.sketches import Role, Sketch, Wire
from ..values.classes import classes_for
from . import ops, smoke, varied
from .selection import Selection

# Those in which operators gained types. A graph takes the first that admits it.
_OPSETS = (13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28)
_COMMONEST = (FLOAT32, INT64, FLOAT16)

for _module in pkgutil.iter_modules(patterns.__path__):
    importlib.import_module(f"{patterns.__name__}.{_module.name}")


def groups(selection: Selection) -> list[str]:
    """The patterns, then the operator versions: a variation can make a graph of one node."""
    operators = replace(selection, ops=()) if varied.may_add_any_op(selection) else selection
    return [*sorted(GROUPS), *ops.groups(operators)]


def selected(group: str, selection: Selection) -> Iterator[Plan]:
    if group in GROUPS:
        bases = unvaried(group, selection)
    else:
        bases = ops.unvaried(
            group, replace(selection, dtypes=()) if varied.may_add_any_dtype(selection) else selection
        )
    for plan in bases:
        yield from [plan] * (group in GROUPS)
        yield from varied.selected(plan, "graphs", selection)


def unvaried(group: str, selection: Selection) -> Iterator[Plan]:
    """With one opset named, the graphs that need no later one."""
    newest = selection.opset if isinstance(selection.opset, int) else _OPSETS[-1]
    for name, pattern in _patterns(group).items():
        is_met = False
        rare = pattern.rare_dtypes if selection.opset == "all" else ()
        for dtype in (*sorted(pattern.dtypes, key=lambda one: one not in _COMMONEST[:1]), *rare):
            found = _plans(group, name, pattern, dtype, newest)
            if dtype in pattern.deep_dtypes:
                found = (plan._replace(depth=Depth.FULL) for plan in found)
            if not is_met and (first := next(found, None)):
                is_met = first.depth is not Depth.FULL
                yield from smoke.with_one_chosen([first])
            yield from found if selection.reaches(Depth.STANDARD) else ()


def plans(group: str, types: str) -> Iterator[Plan]:
    dtype_name, _, name = types.partition(",")
    pattern = _patterns(group).get(name) if group in GROUPS else None
    for dtype in (*pattern.dtypes, *pattern.rare_dtypes) if pattern else ():
        if pattern and dtype.name == dtype_name:
            yield from _plans(group, name, pattern, dtype, _OPSETS[-1])


@cache
def _patterns(group: str) -> Mapping[str, Pattern]:
    return GROUPS[group]()


def _plans(group: str, name: str, pattern: Pattern, dtype: DType, newest: int) -> Iterator[Plan]:
    drawn = cache(partial(_drawn, pattern, dtype, newest))
    first, *others = pattern.values
    main = pattern.stagings[0]
    is_thinned = pattern.is_lean and dtype is not pattern.dtypes[0]
    variants = {staging: (first, staging) for staging in ([main] if is_thinned else pattern.stagings)}
    meaningful = classes_for(pattern.work, (dtype,))
    variants |= {values: (values, main) for values in others if values in meaningful}
    for variant, (values, staging) in variants.items():
        drawing = drawn(max(pattern.opset or _OPSETS[0], STAGINGS[staging].opset), STAGINGS[staging].enclosed)
        if drawing is None:
            continue
        sketch, outputs = drawing
        if staging == "fed" and not any(wire.role is Role.WEIGHT for wire in sketch.wires):
            continue
        case_id = f"graphs/{group}/{dtype}{',' * bool(name)}{name}/{variant}"
        build = partial(sketch.question, outputs, values, pattern.work, STAGINGS[staging])
        is_stem = pattern.is_varied and variant == staging and (staging == main or not pattern.is_lean)
        stem = Stem(staging == main, _rank(dtype, pattern)) if is_stem else None
        entry = Entry(case_id, sketch.ops, sketch.dtypes, "graphs")
        depth = max(pattern.depth, STAGINGS[staging].depth)
        yield Plan(entry, build, pattern.edition, depth, stem)


def _rank(dtype: DType, pattern: Pattern) -> int:
    every = (*pattern.dtypes, *pattern.rare_dtypes)
    return [*dict.fromkeys([*(one for one in _COMMONEST if one in every), *every])].index(dtype)


def _drawn(
    pattern: Pattern, dtype: DType, newest: int, oldest: int, enclosed: bool
) -> tuple[Sketch, Sequence[Wire]] | None:
    for opset in (opset for opset in sorted({oldest, *_OPSETS}) if oldest <= opset <= newest):
        sketch = Sketch(opset, dtype, enclosed)
        try:
            outputs = sketch.outputs(pattern.draw(sketch))
        except (TypeConflict, Unsupported):
            continue
        return sketch, outputs
    return None
