"""Junk put into a region that the spec leaves open must be wrong, unless any value really is allowed there.

Those few are in any_value/, each with its reason: `REASON = "why"` under `[Operator]`, or under `["*"]` for
every operator. `SHAPE` stands for a result that may have any shape. By default this takes each form of each
operator in a few types, and a few later cases;
DTYPECHECK_TEST_OPS=Add,Mul (or `all`) takes every case, and finds unused entries.
"""

import functools
import os
import tomllib
from pathlib import Path

import numpy as np
import pytest

from dtypecheck.judging.outputs.elements import Grade, grade, same_elements
from dtypecheck.judging.outputs.grading import judge
from dtypecheck.support.nested import flattened
from dtypecheck_generators import Selection, build_case
from dtypecheck_generators.lookup import selected_rows
from dtypecheck_reference.allowed import Reason, Tier
from dtypecheck_reference.allowed.rounding import narrowed, nearest, widened
from dtypecheck_reference.dtypes import STRING, Kind
from dtypecheck_reference.signatures import standard_operators, vendor_operators

WANTED = os.environ.get("DTYPECHECK_TEST_OPS", "")
OPS = WANTED.split(",") if WANTED not in ("", "all") else list(standard_operators())
SAMPLED = ("float16", "float32", "int32")


@functools.cache
def listed():
    tables = {}
    for path in Path(__file__).with_name("any_value").glob("*.toml"):
        for op, reasons in tomllib.loads(path.read_text(encoding="utf-8")).items():
            tables.setdefault(op, set()).update(reasons)
    return tables


def ids(op):
    suite = "vendor" if op in vendor_operators() else "ops"
    rows = list(selected_rows(Selection(ops=(op,), suites=(suite,), opset="all" if WANTED else None)))
    if WANTED:
        return [row.entry.id for row in rows]
    by_form, later = {}, [row for row in rows if row.edition > 1]
    for entry in (row.entry for row in rows if row.edition == 1 or row in later[:: len(later) // 8 + 1]):
        kind = entry.dtypes[0] if entry.dtypes[0] in SAMPLED else "another"
        by_form[entry.id.rpartition("/")[2], kind] = entry.id
    return by_form.values()


def junk(allowance):
    """Unrelated constants. A reading may happen to give one of them, but not all."""
    dtype = allowance.dtype
    if dtype is STRING:
        return [np.full(allowance.shape, text, object) for text in ("junk", "123")]
    numbers = np.array([123, -77, 0.3137, -0.0421, 2.5, 1.1e4], np.float64)
    if dtype.is_float:
        numbers = nearest(np.clip(numbers, dtype.min, dtype.max), dtype)
    elif dtype.bits == 2:
        numbers = np.arange(dtype.min, dtype.max + 1, dtype=np.int64)
    elif dtype.kind is not Kind.COMPLEX:
        numbers = np.array([123, -77, 2, 7, 11003], np.int64) % min(dtype.max + 1, 2**40)
    return [np.broadcast_to(number, allowance.shape) for number in narrowed(numbers, dtype)]


def regions_that_take_anything(allowance):
    if not allowance.shape_known:
        other = np.resize(allowance.value, (*allowance.shape, 7, 1, 1))
        if not judge([allowance], [other], ["y"]).verdict.fails():
            yield "SHAPE"
    is_narrow_band = allowance.bands is None or allowance.hazard is Reason.NONE
    if allowance.open_codes is None and is_narrow_band:
        return
    takes_all = np.ones(allowance.shape, np.bool_)
    is_excused = np.zeros(allowance.shape, np.bool_)
    for tensor in map(np.array, junk(allowance)):
        grades = grade(allowance, tensor)
        takes_all &= grades < Grade.WRONG
        is_excused |= (grades == Grade.UNSPECIFIED) & ~same_elements(allowance.value, tensor)
        if allowance.check and allowance.check(tensor):
            return
    codes = np.zeros(allowance.shape, np.uint8) if allowance.open_codes is None else allowance.open_codes
    if allowance.bands is not None and allowance.dtype.is_float:
        # A rounding bound that says nothing is no open region.
        low, high = allowance.bands[Tier.PASS]
        with np.errstate(all="ignore"):
            is_excused &= (codes != 0) | ~(high - low > np.abs(widened(allowance.value)))
    for code in np.unique(codes[takes_all & is_excused]):
        yield Reason(int(code) or allowance.hazard).name


@pytest.mark.parametrize("op", OPS)
def test_junk_is_wrong_unless_any_value_is_allowed(op):
    found = {}
    for case_id in ids(op):
        for allowance in flattened(build_case(case_id).expected):
            found |= dict.fromkeys(regions_that_take_anything(allowance), case_id)
    own = listed().get(op, set())
    assert {name: one for name, one in found.items() if name not in own | listed()["*"]} == {}
    assert not WANTED or own <= found.keys()
