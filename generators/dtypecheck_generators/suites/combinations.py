"""Lists the operator versions that an opset asks for, and each one's combinations of types."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cache, lru_cache

from dtypecheck_reference.dtypes import FLOAT32, INT64, DType
from dtypecheck_reference.signatures import Signature, operator_versions, short_name, signature_of

from ..cases import Entry
from ..catalog.ids import VENDOR, in_suite
from ..recipes.calls import calls_of
from ..recipes.forms import RECIPES, Op, Unreachable

DEFAULT_OLDEST_OPSET = 13
OLDEST_FULL_OPSET = 7
_FEW_COMBINATIONS = 30


@cache
def signatures_of(op: str, opset: int | str | None) -> tuple[Signature, ...]:
    """A deprecated operator is asked for in its last valid version, unless one opset is named."""
    every = [signature_of(op, version) for version in operator_versions()[op]]
    if isinstance(opset, int):
        every = [signature for signature in every if signature.first_opset <= opset][-1:]
    valid = [signature for signature in every if not signature.schema.deprecated]
    covered = [(signature, recipe) for signature in valid if (recipe := RECIPES.get(signature))]

    def first_in_force(at: int) -> int:
        known = (signature_of(op, version) for version in operator_versions()[op])
        return max((s.version for s in known if s.first_opset <= at and not s.schema.deprecated), default=0)

    oldest = first_in_force(DEFAULT_OLDEST_OPSET if opset is None else OLDEST_FULL_OPSET)
    return tuple(s for s, recipe in covered if s.version >= oldest or (recipe.legacy and opset is not None))


def signature_named(group: str) -> Signature | None:
    op = short_name(group.partition("-")[0])
    if op not in operator_versions():
        return None
    return next((signature for signature in signatures_of(op, "all") if str(signature) == group), None)


@lru_cache(maxsize=8)
def op_named(group: str, types: str) -> Op | None:
    """Finds the operator version and its types from the first two parts of a case's id."""
    signature = signature_named(group)
    op = _labelled(signature).get(types) if signature else None
    return op if op and why_unreachable(op) is None else None


def all_combinations(signature: Signature) -> Iterator[Op]:
    for kinds in itertools.product(*signature.constraints.values()):
        yield Op(signature, dict(zip(signature.constraints, kinds, strict=True)))


def why_unreachable(op: Op) -> str | None:
    try:
        return None if next(calls_of(op), None) else "the recipe has no form for it"
    except Unreachable as error:
        return str(error)


@lru_cache(maxsize=16)
def combinations(signature: Signature) -> dict[str, Op]:
    """Returns the combinations of types that a valid model can have, by the part of an id that names them."""
    return {types: op for types, op in _labelled(signature).items() if why_unreachable(op) is None}


@lru_cache(maxsize=16)
def _labelled(signature: Signature) -> dict[str, Op]:
    return {label(op): op for op in all_combinations(signature)}


@lru_cache(maxsize=16)
def leading_combinations(signature: Signature) -> tuple[str, ...]:
    """Picks enough combinations to give each type of each variable a turn, the commonest first."""
    ranked = sorted(combinations(signature).items(), key=lambda item: rarity(item[1]))
    if len(ranked) <= _FEW_COMBINATIONS:
        return tuple(name for name, _ in ranked)
    seen: set[object] = set()
    leaders = []
    for name, op in ranked:
        if not seen.issuperset(op.types.items()):
            seen.update(op.types.items())
            leaders.append(name)
    return tuple(leaders)


def label(op: Op) -> str:
    """Returns a text such as `T=int64,Tind=int32`. Variables with no choice are left out."""
    choices = op.signature.constraints
    named = [name for name in op.types if len(choices[name]) > 1] or list(op.types)[:1]
    return ",".join(f"{'T' if '(' in name else name}={op.types[name]}" for name in named)


def dtypes_of(op: Op) -> tuple[str, ...]:
    """Lists the dtypes of the type variables.

    An input of one fixed type, such as a shape, counts only if all are so.
    """
    variables = [kind for name, kind in op.types.items() if "(" not in name] or op.types.values()
    return tuple(dict.fromkeys(dtype.name for kind in variables for dtype in (kind.dtype, kind.key) if dtype))


def suite_of(signature: Signature) -> str:
    """Returns the suite that holds the operator's single nodes."""
    return VENDOR if signature.definition else "ops"


def shared_entry(op: Op, suite: str = "") -> Entry:
    """Returns the entry that the operator's cases share; its id still lacks the variant."""
    suite = suite or suite_of(op.signature)
    return Entry(in_suite(suite, f"{op.signature}/{label(op)}/"), (op.name,), dtypes_of(op), suite)


def rarity(op: Op) -> int:
    def of(dtype: DType) -> int:
        return 0 if dtype is FLOAT32 else 1 if dtype is INT64 else 10 if dtype.bits >= 8 else 20

    return sum(of(kind.dtype) + kind.sequence + kind.optional for kind in op.types.values())
