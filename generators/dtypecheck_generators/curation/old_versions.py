"""Chooses the cases of versions before opset 13 that a default run asks.

Old models still use them. A runtime that gives one the meaning of its successor passes every other case.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..catalog.ids import variant_of
from ..recipes.forms import Treatment
from ..suites.combinations import OLDEST_FULL_OPSET, combinations, leading_combinations, signatures_of
from .candidates import Candidate
from .ops import candidates_of, meaning_of
from .redundant import Aspect, aspects_of


def candidates(op: str) -> Iterator[Candidate]:
    """Yields every form of each such version, in its commonest types. No variation starts from them."""
    for signature in _changed_versions(op):
        for types in leading_combinations(signature)[:1]:
            found = candidates_of(combinations(signature)[types], Treatment.FULL, type_rank=2)
            aspects = aspects_of(signature, types)
            for one in (one for one in found if one.depth is not Depth.FULL):
                if aspects[variant_of(one.plan.entry.id)] not in (Aspect.ARRIVAL, Aspect.STORAGE):
                    yield one._replace(stem=None)


def _changed_versions(op: str) -> Iterator[Signature]:
    for old, new in itertools.pairwise(signatures_of(op, "all")):
        is_in_use = new.first_opset > OLDEST_FULL_OPSET and old not in signatures_of(op, None)
        if is_in_use and meaning_of(old) != meaning_of(new):
            yield old
