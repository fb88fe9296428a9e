"""Gives a backend's outputs a verdict by what the spec allows, with the element that decided it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, Reading, Reason
from dtypecheck_reference.allowed.masks import anywhere, everywhere
from dtypecheck_reference.allowed.rounding import fits_precision, ulp, widened
from dtypecheck_reference.dtypes import Array, at, dtype_of
from dtypecheck_reference.interpreter.operators import conventional, tensors_of
from dtypecheck_reference.mapping.maps import parts_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..verdicts import Judgement, Verdict, Witness
from .deferred import DeferredAllowance, Region, unconstrained_count
from .elements import Grade, follows, grade, narrower_type, same_elements
from .text import allowed_text, element_text, type_text, value_text

PASSED = Judgement(Verdict.PASS)
_MOST_OPERANDS_SHOWN = 4
_MOST_AT_ONCE = 2**22  # An exact tensor with more elements, such as moved weights, is compared in parts.
_VERDICTS = {
    Grade.IMPRECISE: Verdict.IMPRECISE,
    Grade.UNSPECIFIED: Verdict.UNSPECIFIED,
    Grade.WRONG: Verdict.WRONG_VALUE,
}


@dataclass(frozen=True)
class Operands:
    """Holds what to show beside a failure. If `pointwise`, only the elements at its index matter."""

    values: Mapping[str, Value] = field(default_factory=dict)
    pointwise: bool = False

    def text(self, index: tuple[int, ...] | None = None, shape: tuple[int, ...] = ()) -> str:
        def one(value: Value) -> str:
            if self.pointwise and index is not None and isinstance(value, np.ndarray):
                try:
                    return element_text(np.broadcast_to(value, shape), index)
                except ValueError:
                    pass
            return value_text(value)

        shown = list(self.values.items())[:_MOST_OPERANDS_SHOWN]
        return ", ".join(f"{name} = {one(value)}" for name, value in shown)


def judge(
    expected: Sequence[Allowed],
    actual: Sequence[Value],
    names: Sequence[str],
    operands: Operands | None = None,
) -> Judgement:
    """Returns the verdict of the worst element of the worst output."""
    if len(actual) != len(expected):
        return Judgement(
            Verdict.WRONG_SHAPE, f"gave {len(actual)} outputs where the model has {len(expected)}"
        )
    outputs, operands = list(zip(names, expected, actual, strict=True)), operands or Operands()
    judgement = worst([_judge_value(*output, operands) for output in outputs])
    return (
        judgement
        if judgement.verdict.fails()
        else worst([judgement, *_failed_joint_checks(outputs, operands)])
    )


def worst(judgements: Sequence[Judgement]) -> Judgement:
    return max(judgements, key=lambda judgement: judgement.verdict.severity, default=PASSED)


def constrained_share(expected: Sequence[Allowed]) -> tuple[int, int]:
    """Returns how many elements have a bound that says something, and how many there are."""
    tensors = [tensor for allowed in expected for tensor in tensors_of(allowed)]
    total = sum(tensor.value.size for tensor in tensors)
    return total - sum(map(unconstrained_count, tensors)), total


def _failed_joint_checks(
    outputs: Sequence[tuple[str, Allowed, Value]], operands: Operands
) -> Iterator[Judgement]:
    bound = [
        (name, allowed.joint, allowed.rule, actual)
        for name, allowed, actual in outputs
        if isinstance(allowed, Allowance) and allowed.joint and isinstance(actual, np.ndarray)
    ]
    for (name, joint, rule, first), (other, its_joint, _, second) in itertools.permutations(bound, 2):
        are_partners = joint.check is its_joint.check and joint.position < its_joint.position
        if are_partners and (broken := joint.check(first, second)):
            witness = Witness(other, (), operands.text(), rule, value_text(second))
            yield Judgement(Verdict.WRONG_VALUE, f"{name} and {other}: {broken} ({rule})", witness)


def _judge_value(name: str, allowed: Allowed, actual: Value, operands: Operands) -> Judgement:
    if isinstance(allowed, Allowance) and isinstance(actual, np.ndarray):
        return _judge_tensor(name, allowed, actual, operands)
    if isinstance(allowed, list) and isinstance(actual, list):
        if len(allowed) != len(actual):
            return _shape_mismatch(name, allowed, actual, operands)
        items = enumerate(zip(allowed, actual, strict=True))
        return worst([_judge_value(f"{name}[{position}]", *pair, operands) for position, pair in items])
    if isinstance(allowed, Map) and isinstance(actual, Map):
        if not (allowed.keys.value.size or actual.keys.size):  # An empty dict cannot tell its types.
            return PASSED
        keys = _judge_tensor(f"{name}.keys", allowed.keys, actual.keys, operands)
        return worst([keys, _judge_tensor(f"{name}.values", allowed.values, actual.values, operands)])
    if allowed is None and actual is None:
        return PASSED
    if allowed is None or actual is None:
        return _shape_mismatch(name, allowed, actual, operands)
    return _mismatch(Verdict.WRONG_DTYPE, name, allowed, actual, operands)


def _judge_tensor(name: str, allowance: Allowance, actual: Array, operands: Operands) -> Judgement:
    if dtype_of(actual) is not allowance.dtype:
        return _mismatch(Verdict.WRONG_DTYPE, name, allowance, actual, operands)
    if actual.shape != allowance.shape:
        if (other := allowance.other_layout) and other.shape == actual.shape:
            return _judge_tensor(name, other.under(allowance.rule), actual, operands)
        return _judge_other_shape(name, allowance, actual, operands)
    if isinstance(allowance, DeferredAllowance):
        slabs = allowance.slabs(actual)
        return worst([_judge_region(name, slab, actual, operands, part) for part, slab in slabs])
    if actual.size > _MOST_AT_ONCE and allowance.is_exact and not allowance.check:
        parts = parts_of(allowance.value)
        if all(everywhere(same_elements(allowance.value[part], actual[part])) for part in parts):
            return PASSED
    return _judge_region(name, allowance, actual, operands)


def _judge_region(
    name: str, allowance: Allowance, whole: Array, operands: Operands, region: Region = ()
) -> Judgement:
    actual = whole[region] if region else whole
    if any(reading.result.check for reading in allowance.readings):
        kept = (one for one in allowance.readings if not one.result.check or _holds_whole(one, actual))
        allowance = replace(allowance, readings=tuple(kept))
    grades = grade(allowance, actual)
    if (
        allowance.check is not None
        and grades.max(initial=0) < Grade.WRONG
        and (broken := allowance.check(actual))
    ):
        witness = Witness(name, (), operands.text(), allowance.rule, value_text(actual))
        for reason, result, _ in allowance.readings:
            if result.check:
                return Judgement(Verdict.UNSPECIFIED, f"{name}: {broken}: {reason.text}", witness)
        return Judgement(Verdict.WRONG_VALUE, f"{name}: {broken} ({allowance.rule})", witness)
    if not anywhere(grades):
        return PASSED
    worst_grade = Grade(int(grades.max()))
    index = tuple(int(n) for n in np.unravel_index(int(grades.argmax()), grades.shape))
    place = tuple(n + part.start for n, part in zip(index, region, strict=True)) if region else index
    witness = Witness(
        name,
        place,
        operands.text(place, whole.shape),
        allowed_text(allowance, index),
        element_text(actual, index),
    )
    count = int(np.count_nonzero(grades == worst_grade))
    share = f"{count} of {grades.size} elements{' around it' if region else ''}"
    why = _why(allowance, actual, grades, index)
    return Judgement(_VERDICTS[worst_grade], f"{witness.statement}: {why}; {share}", witness, why=why)


def _holds_whole(reading: Reading, actual: Array) -> bool:
    """Tells whether the tensor follows a reading wherever that counts, and passes its check."""
    if reading.result.shape != actual.shape or (reading.where & ~follows(reading, actual)).any():
        return False
    return not (reading.result.check and reading.result.check(actual))


def _why(allowance: Allowance, actual: Array, grades: Array, index: tuple[int, ...]) -> str:
    if grades[index] == Grade.UNSPECIFIED:
        code = 0 if allowance.reason is None else int(allowance.reason[index])
        followed = (one.reason for one in allowance.readings if follows(one, actual)[index])
        return Reason(
            code or next(followed, 0) or (allowance.number or allowance).hazard or Reason.UNCERTAIN_INPUT
        ).text
    rule = f"the rule is {allowance.rule or 'exact'}"
    if not allowance.dtype.is_float:
        return rule
    wanted, got = (widened(tensor[at(*index, ...)]) for tensor in (allowance.value, actual))
    if allowance.precision and not fits_precision(got, allowance.precision):
        return f"an explicit rounding to {allowance.precision} bits was skipped"
    if narrower := narrower_type(allowance, actual, grades):
        return f"every element has only the precision of {narrower}; {rule}"
    with np.errstate(all="ignore"):
        distance = float(abs(got - wanted) / ulp(wanted, allowance.dtype))
    is_telling = 0 < distance < 2.0**allowance.dtype.precision
    return f"off by {distance:.3g} ULP; {rule}" if is_telling else rule


def _judge_other_shape(name: str, allowance: Allowance, actual: Array, operands: Operands) -> Judgement:
    """Where readings of the spec give other shapes, only those are open, each with its own values."""
    rivals = [reading for reading in allowance.readings if reading.result.shape != allowance.shape]
    if not rivals:
        if not allowance.shape_known and allowance.check and (broken := allowance.check(actual)):
            return _mismatch(Verdict.WRONG_SHAPE, name, allowance, actual, operands, f": {broken}")
        if allowance.reason is not None or not allowance.readings:
            return _shape_mismatch(name, allowance, actual, operands)
    judgement = _mismatch(Verdict.WRONG_SHAPE, name, allowance, actual, operands)
    for reason, result, _ in rivals:
        if result.shape == actual.shape:
            judgement = _judge_tensor(name, replace(result, rule=allowance.rule), actual, operands)
            if not judgement.verdict.fails():
                return _mismatch(Verdict.UNSPECIFIED, name, allowance, actual, operands, f": {reason.text}")
    return judgement


def _shape_mismatch(name: str, allowed: Allowed, actual: Value, operands: Operands) -> Judgement:
    open_tensors = [tensor for tensor in tensors_of(allowed) if not tensor.shape_known]
    if not open_tensors:
        return _mismatch(Verdict.WRONG_SHAPE, name, allowed, actual, operands)
    codes = open_tensors[0].open_codes
    reason = Reason(int(codes.max(initial=0)) if codes is not None else 0) or Reason.UNCERTAIN_INPUT
    return _mismatch(Verdict.UNSPECIFIED, name, allowed, actual, operands, f": {reason.text}")


def _mismatch(
    verdict: Verdict, name: str, allowed: Allowed, actual: Value, operands: Operands, why: str = ""
) -> Judgement:
    witness = Witness(name, (), operands.text(), type_text(conventional(allowed)), type_text(actual))
    return Judgement(verdict, witness.statement + why, witness)
