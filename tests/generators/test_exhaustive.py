"""The `exhaustive` suite builds for each of its operators, and leaves no value out."""

import numpy as np
import onnx
import pytest

from dtypecheck_generators import Selection, build_case, select


def test_every_form_of_every_operator_builds():
    entries = select(Selection(suites=("exhaustive",)))
    examples = {(entry.ops, entry.id.rpartition("/")[2]): entry.id for entry in entries}
    assert {("Cast",), ("CastLike",), ("Add",), ("Sqrt",)} <= {ops for ops, _ in examples}
    for case_id in examples.values():
        onnx.checker.check_model(build_case(case_id).model, full_check=True)


@pytest.mark.parametrize(
    ("cell", "operands", "count"),
    [
        ("Sqrt-13/T=float16", 1, 2**16),
        ("Abs-13/T=int16", 1, 2**16),
        ("Cast-21/T1=float8_e4m3fn,T2=float32", 1, 2**8),
        ("CastLike-19/T1=bfloat16,T2=float16", 1, 2**16),
        ("Add-14/T=int8", 2, 2**16),
        ("Div-14/T=int8", 2, 2**16),
    ],
)
def test_the_cases_of_a_cell_hold_every_bit_pattern_between_them(cell, operands, count):
    seen = set()
    op = cell.partition("-")[0]
    for entry in select(Selection(suites=("exhaustive",), ops=(op,), keyword=f"/{cell}/")):
        feeds = list(build_case(entry.id).feeds.values())[:operands]
        seen.update(zip(*(np.ravel(x).view(f"u{x.itemsize}").tolist() for x in feeds), strict=True))
    assert len(seen) == count
