"""Builds the patterns with only their final outputs exposed, since more would switch optimisers off."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.errors import TypeConflict, Unsupported

from .. import patterns
from ..cases import Entry, Plan
from ..networks.declaring import NETWORKS
from ..patterns.declaring import GROUPS, STAGINGS, Pattern
from ..patterns.formulas import Formula, Role, Term
from ..values.classes import classes_for
from . import networks

# In these opsets operators gained types. A graph takes the first that admits it.
_OPSETS = (13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28)

for _module in pkgutil.iter_modules(patterns.__path__):
    importlib.import_module(f"{patterns.__name__}.{_module.name}")


class StagedCase(NamedTuple):
    plan: Plan
    staging: str
    has_first_values: bool
    opset: int


def plans(group: str, types: str) -> Iterator[Plan]:
    if group in NETWORKS:
        yield from networks.plans(group, types)
    dtype_name, _, name = types.partition(",")
    pattern = patterns_of(group).get(name) if group in GROUPS else None
    for dtype in (*pattern.dtypes, *pattern.rare_dtypes) if pattern else ():
        if dtype.name == dtype_name:
            yield from (one.plan for one in staged_cases(group, name, dtype))


@cache
def patterns_of(group: str) -> Mapping[str, Pattern]:
    return GROUPS[group]()


def staged_cases(group: str, name: str, dtype: DType) -> Iterator[StagedCase]:
    pattern = patterns_of(group)[name]
    drawn = cache(partial(_drawn, pattern, dtype))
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
        formula, outputs = drawing
        if staging == "fed" and not any(term.role is Role.WEIGHT for term in formula.terms):
            continue
        case_id = f"graphs/{group}/{dtype}{',' if name else ''}{name}/{variant}"
        build = partial(formula.question, outputs, values, pattern.work, STAGINGS[staging])
        plan = Plan(Entry(case_id, formula.ops, formula.dtypes, "graphs"), build)
        yield StagedCase(plan, staging, variant == staging, formula.opset)


def _drawn(
    pattern: Pattern, dtype: DType, oldest: int, enclosed: bool
) -> tuple[Formula, Sequence[Term]] | None:
    for opset in (opset for opset in sorted({oldest, *_OPSETS}) if opset >= oldest):
        formula = Formula(opset, dtype, enclosed)
        try:
            outputs = formula.outputs(pattern.draw(formula))
        except (TypeConflict, Unsupported):
            continue
        return formula, outputs
    return None
