"""Decides which types and versions of an operator are asked at which sizes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dtypecheck_reference.dtypes import FLOAT16
from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..catalog.selection import Opset
from ..recipes.forms import Op
from ..suites.combinations import dtypes_of, signatures_of
from ..suites.sized import FLOATS, SizedCase, blocked_cases, lead_of, scalable_of, sized_cases, typings_of
from .candidates import Candidate

_Key = tuple[frozenset[str], str]  # types and a form, which are the same from version to version


def candidates(signature: Signature, opset: Opset) -> Iterator[Candidate]:
    """Sizes have little to do with versions. So a case is asked in the first that has it, and in the last."""
    versions = signatures_of(signature.op, opset)
    earlier = [other for other in versions if other.version < signature.version]
    asked = {key for other in earlier for key, _, _ in _cases(other)}
    for key, is_commonest, candidate in _cases(signature):
        if candidate and key not in asked:
            yield candidate
        elif candidate and is_commonest and signature == versions[-1] and candidate.depth is Depth.STANDARD:
            yield candidate._replace(depth=Depth.FULL)


@lru_cache(maxsize=16)
def _cases(signature: Signature) -> list[tuple[_Key, bool, Candidate | None]]:
    """Lists each case's key, whether it has the commonest types, and its candidate if it is worth asking."""
    found: list[tuple[_Key, bool, Candidate | None]] = []
    for place, (op, least) in enumerate(typings_of(signature).items()):
        types = frozenset(dtypes_of(op) if scalable_of(signature).types else [lead_of(op).name])
        for sized in sized_cases(op):
            depth = _depth(op, sized, least, is_commonest=place == 0)
            found.append(
                ((types, sized.form), place == 0, None if depth is None else Candidate(sized.plan, depth))
            )
        for form, plan in blocked_cases(op):
            found.append(
                ((types, f"blocked {form.name}"), place == 0, Candidate(plan, max(least, form.depth)))
            )
    return found


def _depth(op: Op, sized: SizedCase, least: Depth, is_commonest: bool) -> Depth | None:
    """Every type has the main form at each size of priority 0. The common ones have more forms and sizes."""
    lead, is_top = lead_of(op), sized.priority == 0
    if sized.priority is None:
        return least if lead.bits == 16 else Depth.FULL
    if (is_top and (sized.place == 0 or lead is FLOAT16)) or (is_commonest and sized.priority <= 1):
        return least
    if is_commonest or (lead in FLOATS and (is_top or (sized.place, sized.priority) == (0, 1))):
        return Depth.FULL
    return None
