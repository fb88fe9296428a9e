"""Sums up a case's conventional answer, so that equal outputs can pass without the interpreter."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed
from dtypecheck_reference.allowed.wide_bounds import unconstrained
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.nesting import Map, each, tensors_in
from dtypecheck_reference.tensors import Value

from .cases import content_of


class Answer(NamedTuple):
    """Sums up the outputs of all the case's runs."""

    digest: str  # of the conventional values; empty if only the interpreter can pass them
    is_exact: bool  # no output has bounds, so every platform has the same answer
    is_open: bool  # the spec leaves some element open
    constrained: int  # how many elements have a bound that says something
    elements: int

    def accepts(self, outputs: Iterable[Value]) -> bool:
        """Returns True if the outputs are sure to pass. After False they may still be allowed."""
        return bool(self.digest) and digest_of(outputs) == self.digest


def answer_of(expected: Sequence[Allowed]) -> Answer:
    tensors = [tensor for allowed in expected for tensor in tensors_in(allowed)]
    values = (each(lambda tensor: tensor.value, allowed) for allowed in expected)
    elements = sum(tensor.value.size for tensor in tensors)
    return Answer(
        digest_of(values) if all(map(_passes_by_itself, tensors)) else "",
        not any(one.has_bounds for one in tensors),
        any(one.open_codes is not None for one in tensors),
        elements - sum(int(np.count_nonzero(unconstrained(tensor))) for tensor in tensors),
        elements,
    )


def digest_of(outputs: Iterable[Value]) -> str:
    """Hashes nesting, dtypes, shapes and bits, except that all NaNs of a float type are equal."""
    digest = hashlib.blake2b(digest_size=8)

    def add(value: Value) -> None:
        if isinstance(value, np.ndarray):
            digest.update(f"{dtype_of(value)}{value.shape}".encode())
            digest.update(content_of(_with_one_nan(value)))
        elif value is None:
            digest.update(b"none")
        else:
            items = [value.keys, value.values] if isinstance(value, Map) else value
            digest.update(b"map" if isinstance(value, Map) else b"list%d:" % len(items))
            for item in items:
                add(item)

    add(list(outputs))
    return digest.hexdigest()


def _passes_by_itself(tensor: Allowance) -> bool:
    return tensor.joint is None and not (tensor.check and tensor.check(tensor.value))


def _with_one_nan(array: Array) -> Array:
    if not dtype_of(array).is_float:
        return array
    with np.errstate(invalid="ignore"):
        is_nan = np.isnan(array)
    if is_nan.any():
        array = array.copy()
        array[is_nan] = np.nan
    return array
