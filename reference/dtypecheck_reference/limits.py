"""States the limits on a model, since a few bytes can ask for a terabyte or nest without end."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from .errors import InvalidInput, TooLarge
from .mapping.references import ARRAYS

MAX_ELEMENTS = 2**29
MAX_MESSAGE_BYTES = 2**31 - 1  # This is protobuf's limit.
MAX_RANK = 32
MAX_NESTING = 16
MAX_NODES = 1_000_000
MAX_ITERATIONS = 1_000_000


class Limits(NamedTuple):
    elements: int = MAX_ELEMENTS  # of one tensor
    iterations: int = MAX_ITERATIONS  # of all the loops of one evaluation


_STATED = Limits()
LIMITS = ContextVar("limits", default=_STATED)


@contextmanager
def within(limits: Limits) -> Iterator[None]:
    """Applies tighter limits, for an evaluation that is not worth all that the stated ones allow."""
    before = LIMITS.set(limits)
    try:
        yield
    finally:
        LIMITS.reset(before)


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise TooLarge(f"A tensor of rank {rank} is past the limit of {MAX_RANK}.")


def checked_shape(extents: Sequence[int]) -> tuple[int, ...]:
    """Returns the shape as Python ints, or raises if no tensor of that shape may be allocated."""
    shape = tuple(map(int, extents))
    check_rank(len(shape))
    if shape and min(shape) < 0:
        raise InvalidInput(f"The shape {list(shape)} has a negative extent.")
    count, most = math.prod(filter(None, shape)), LIMITS.get().elements
    if count > most and most == MAX_ELEMENTS:  # A model that brings a larger tensor may also reshape it.
        most = max([most, *(array.size for array in list(ARRAYS.values()))])
    if count > most:
        raise TooLarge(f"A tensor of shape {list(shape)} is past the limit of {most:,} elements.")
    return shape
