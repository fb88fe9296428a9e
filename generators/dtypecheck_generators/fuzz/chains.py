"""Draws chains of any canonical patterns, in any type and at any seed, where the suites ask for a sample."""

from __future__ import annotations

from dtypecheck_reference.dtypes import DTYPES

from ..cases import Entry, Question
from ..catalog import Selection
from ..patterns.chains import Chain, links_of, sound_question
from ..patterns.declaring import GROUPS
from ..patterns.formulas import Formula
from .chooser import Chooser
from .graphs import OPSETS, staging

_TRIES = 12
_SEEDS = 2**16


def chain(chooser: Chooser, selection: Selection) -> tuple[Entry, Question] | None:
    """Returns None if several tries gave no chain that fits together and lies within the selection."""
    opsets = [opset for opset in OPSETS if selection.opset in (None, "all", opset)]
    for _ in range(_TRIES if opsets else 0):
        groups = [
            list(links_of(name).values()) for name in chooser.some(sorted(GROUPS), chooser.between(2, 3))
        ]
        if not all(groups):
            continue
        drawn = Chain(tuple(map(chooser.pick, groups)), chooser.below(len(groups)))
        first = drawn.links[0].pattern.dtypes
        dtypes = [dtype for dtype in DTYPES if dtype in first and selection.has_any_dtype([dtype.name])]
        if not dtypes or (opset := chooser.pick(opsets)) < drawn.opset:
            continue
        g = Formula(opset, chooser.pick(dtypes))
        question = sound_question(drawn, g, staging(chooser), chooser.below(_SEEDS))
        if question and selection.has_any_op(g.ops):
            return Entry(drawn.name, g.ops, g.dtypes, "fuzz"), question
    return None
