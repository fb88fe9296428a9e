"""Implements Cast and CastLike."""

from __future__ import annotations

from ...allowed import Allowance
from ...dtypes import dtype_coded, dtype_named
from ...graphs.loading import Node
from ...signatures import ValueType
from ...traits import Trait
from ..casting.conversion import convert
from ..evaluation import Scope
from ..operators import Family

family = Family("casts")

_ACCURACY = "rounded once, to nearest even or by round_mode"
_UNSPECIFIED = (
    "any value: a float out of an integer type's range (but from version 25 int4 and int2 wrap what int8 "
    "holds), text that is no plain number of the target's kind, a negative to float8_e8m0fnu; "
    "digits past the sixth; a bool as a word; NaN to a type without one: a zero or a limit; "
    "infinity to an fnuz type before version 24: the largest value"
)


@family.pointwise("Cast", _ACCURACY, unspecified=_UNSPECIFIED, traits=Trait.CONVERTS)
def cast(
    x: Allowance, *, to: int | str, node: Node, scope: Scope, saturate: int = 1, round_mode: str = "up"
) -> Allowance:
    target = dtype_named(to) if isinstance(to, str) else dtype_coded(to)
    node.signature.check_types([None], [ValueType(target)])
    return convert(
        x, target, saturate=bool(saturate), round_mode=round_mode, version=node.version, bounded=scope.bounded
    )


@family.pointwise("CastLike", "as Cast", unspecified="as Cast", traits=Trait.TYPE_BOUND | Trait.CONVERTS)
def cast_like(
    x: Allowance, like: Allowance, *, node: Node, saturate: int = 1, round_mode: str = "up"
) -> Allowance:
    """The function body drops `round_mode`, but the attribute's text leaves no doubt."""
    return convert(x, like.dtype, saturate=bool(saturate), round_mode=round_mode, version=node.version)
