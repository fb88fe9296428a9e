"""Moves to `full` the single nodes that repeat what another case of the default run asks.

Every version keeps each tensor type of each variable, and every type its classes of values. A run that names
an opset keeps all.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..catalog.ids import variant_of
from ..recipes.forms import RECIPES, Form, Op, Treatment
from ..recipes.operands import Data
from ..suites.combinations import combinations, leading_combinations, signatures_of
from ..suites.ops import form_plans
from ..values.classes import Work
from ..values.draws import stable_hash
from .candidates import Candidate

_COMMONEST = ("float32", "int64", "int32", "uint8", "int8", "float16")
_IN_EVERY_VERSION = frozenset(("float32", "float16", "int64", "bool"))
_WITH_OWN_KERNELS = frozenset((*_COMMONEST, "bfloat16", "float64", "bool", "string"))
_OF_EACH_WIDTH = _IN_EVERY_VERSION | {"uint8", "string"}  # Kernels that only move data go by the width.
_BASIC_SHAPES = ("empty", "scalar")  # Shape arithmetic and quantised models meet these in integers.
_MANY_COMBINATIONS = 200
_ONE_IN = 3
_LONG = 33  # elements, which is past a vector loop


class Aspect(enum.Enum):
    """Says what sets a case apart from its operator's main form."""

    VALUES = enum.auto()  # or anything else that depends on the dtype
    SHAPES = enum.auto()
    FOLDING = enum.auto()  # all operands are constants
    ARRIVAL = enum.auto()  # which operands are constants
    STORAGE = enum.auto()  # where in the model a constant is


_DELIVERIES = {
    "initializers": Aspect.FOLDING,
    "constants": Aspect.STORAGE,
    **dict.fromkeys(("weights", "all-fed"), Aspect.ARRIVAL),
    **dict.fromkeys(("overridable", "symbolic", "numeric-names"), Aspect.STORAGE),
}


def with_redundant_at_full(found: Sequence[Candidate], op: Op, types: str) -> Iterator[Candidate]:
    """`found` are the cases of one combination of types, with its main form first."""
    leads = types in leading_combinations(op.signature)
    is_rare = not leads and (_has_several_rare_types(op) or _is_rare_and_expanded(op))
    has_harder_values = not leads and len(found) > 2 and not _has_only(op, _WITH_OWN_KERNELS)
    aspects, earlier = aspects_of(op.signature, types), _asked_before(op, types)
    for place, one in enumerate(found):
        variant = variant_of(one.plan.entry.id)
        aspect = aspects[variant]
        is_the_cell = leads and place < 2 and _has_only_tensors(op)
        is_repeated = variant in earlier and not is_the_cell and not _may_have_changed(op, aspect, leads)
        is_basic = place < 2 or (leads and variant in _BASIC_SHAPES and _has_only(op, frozenset(_COMMONEST)))
        is_thinned = (
            not is_basic and _is_thinned(op, aspect) and stable_hash(one.plan.entry.id) % _ONE_IN != 0
        )
        is_redundant = is_rare or is_repeated or is_thinned or (place == 0 and has_harder_values)
        yield one._replace(depth=Depth.FULL) if is_redundant else one


def _has_several_rare_types(op: Op) -> bool:
    """Where three variables have many types, those of the indices and sizes hardly touch the others."""
    choices = {name: kinds for name, kinds in op.signature.constraints.items() if len(kinds) > 1}
    if len(choices) < 3 or len(combinations(op.signature)) <= _MANY_COMBINATIONS:
        return False

    def is_common(name: str) -> bool:
        allowed = {kind.dtype.name for kind in choices[name]}
        return op.types[name].dtype.name in [one for one in _COMMONEST if one in allowed][:3]

    return len({op.types[name].dtype for name in choices if not is_common(name)}) > 1


def _is_rare_and_expanded(op: Op) -> bool:
    """An operator with a function body, such as CastLike, runs kernels that have every combination."""
    schema: Any = op.signature.schema
    has_body = bool(schema.function_opset_versions or schema.context_dependent_function_opset_versions)
    is_large = len(combinations(op.signature)) > _MANY_COMBINATIONS
    return has_body and is_large and not _has_only(op, _WITH_OWN_KERNELS)


def _may_have_changed(op: Op, aspect: Aspect, leads: bool) -> bool:
    """A new version gets new code for the commonest types, and new rules for converting to narrow floats."""
    if _has_only(op, _IN_EVERY_VERSION):
        return (leads or not _has_only_tensors(op)) and aspect is not Aspect.STORAGE
    result = op.output_type().dtype
    return result.is_float and result.bits < 16 and op.dtype.name in _WITH_OWN_KERNELS


def _is_thinned(op: Op, aspect: Aspect) -> bool:
    """Types that share their kernels take turns, and any operator shows a fault of storage."""
    if _has_only(op, _IN_EVERY_VERSION):
        return False
    if aspect is Aspect.STORAGE or not _has_only_tensors(op):
        return True
    if any(kind.dtype.bits < 8 for kind in op.types.values()):
        return False
    if RECIPES.find(op.signature).work is Work.MOVES:
        return aspect is not Aspect.VALUES and not _has_only(op, _OF_EACH_WIDTH)
    return aspect not in (Aspect.VALUES, Aspect.FOLDING) and not _has_only(op, _WITH_OWN_KERNELS)


def _has_only(op: Op, dtypes: frozenset[str]) -> bool:
    return all(kind.dtype.name in dtypes for kind in op.types.values())


def _has_only_tensors(op: Op) -> bool:
    return all(kind.is_tensor for kind in op.types.values())


def _asked_before(op: Op, types: str) -> dict[str, Aspect]:
    earlier = (one for one in signatures_of(op.name, None) if one.version < op.version)
    first = next((one for one in earlier if types in combinations(one)), None)
    return aspects_of(first, types) if first else {}


@lru_cache(maxsize=4096)
def aspects_of(signature: Signature, types: str) -> dict[str, Aspect]:
    """Says what each variant of the recipe varies, by its name."""
    leads = types in leading_combinations(signature)
    treatment = Treatment.FULL if leads else RECIPES.find(signature).minor
    plans = list(form_plans(combinations(signature)[types], treatment, is_common=True))
    work, main = RECIPES.find(signature).work, plans[0][0]
    return {
        (variant := variant_of(plan.entry.id)): (
            _DELIVERIES.get(variant, Aspect.VALUES) if form is main else _aspect_of(form, work)
        )
        for form, plan in plans
    }


def _aspect_of(form: Form, work: Work) -> Aspect:
    data = [operand for operand in form.inputs if type(operand) is Data]
    has_own_values = form.values or (work is not Work.MOVES and len(data) < len(form.inputs))
    is_long = any(math.prod(operand.shape) >= _LONG for operand in data if len(operand.shape) < 3)
    return Aspect.VALUES if has_own_values or is_long or work is Work.COMPUTES else Aspect.SHAPES
