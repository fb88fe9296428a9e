"""Gives the interpreter's answer to a case, in the form in which a run file holds it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dtypecheck_generators import Case, build_case
from dtypecheck_generators.lookup import exists
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.tensors import Value

from ..judging.results import StoredCase
from ..support.nested import flattened, mapped


class Interpreted(NamedTuple):
    """The defaults stand for an invalid case."""

    values: tuple[Value, ...] | None = None
    reasons: tuple[Value, ...] | None = None  # None if the spec decides every element
    is_exact: bool = True


def interpreted(case: Case) -> Interpreted:
    if case.expected is None:
        return Interpreted()
    expected = case.all_expected
    allowances = flattened(expected)
    is_open = any(one.open_codes is not None for one in allowances)
    return Interpreted(
        tuple(mapped(lambda one: one.value, expected)),
        tuple(mapped(_reasons, expected)) if is_open else None,
        not any(one.has_bounds for one in allowances),
    )


@lru_cache(maxsize=1)
def rebuilt(stored: StoredCase, seed: int) -> Case | None:
    """Returns None unless the case is valid, and this version builds the very one that was run."""
    if stored.suite == "invalid" or not stored.digest or not exists(stored.id):
        return None
    case = build_case(stored.id, seed)
    return case if case.digest == stored.digest else None


def _reasons(allowance: Allowance) -> Array:
    codes = allowance.open_codes
    return np.zeros(allowance.shape, np.uint8) if codes is None else codes
