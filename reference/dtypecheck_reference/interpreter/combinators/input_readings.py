"""Takes the readings of its inputs through an element-wise operator, by calling it once for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...allowed import Allowance, Allowed, Reading

_MOST_READINGS = 16  # past this a tensor's open elements take any value, so that a long graph stays quick


def through_readings(
    call: Callable[[Sequence[Allowed]], Allowance], inputs: Sequence[Allowed], positions: Sequence[int]
) -> Allowance:
    """Calls `call` once for each reading of the inputs at `positions`, and gathers the results.

    `call` never sees those readings, since it would allow any value where an input has one.
    """
    followed = {
        position: item
        for position in positions
        if isinstance(item := inputs[position], Allowance) and item.shape_known
        if 0 < _count(item) <= _MOST_READINGS
    }
    if not followed:
        return call(inputs)
    usual = list(inputs)
    for position, item in followed.items():
        usual[position] = replace(item, readings=())
    result = call(usual)
    if any(item.shape != result.shape for item in followed.values()):
        return call(inputs)
    for position, item in followed.items():
        for reason, other, where in item.readings:
            # The earlier inputs keep their readings, so that each combination comes up once.
            operands = [*inputs[:position], other, *usual[position + 1 :]]
            earlier = [one for one in followed if one <= position]
            result = _with(result, Reading(reason, through_readings(call, operands, earlier), where))
    return result


def _count(item: Allowance) -> int:
    return sum(1 + _count(reading.result) for reading in item.readings)


def _with(result: Allowance, reading: Reading) -> Allowance:
    reason, other, where = reading
    if result.onward is not None:
        result = replace(result, onward=result.onward.or_else(other.onward or other, reason, where))
    elif other.onward is not None:
        result = replace(result, onward=result.or_else(other.onward, reason, where))
    return result.or_else(other, reason, where)
