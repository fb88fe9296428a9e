"""Generated models are what they claim to be, by the judgement of onnx's own checker.

By default this takes a sample. DTYPECHECK_TEST_OPS=Add,Mul (or `all`) checks every case of those operators.
"""

import os
import re

import onnx
import pytest

from dtypecheck_generators import Selection, build_case, select
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.checking import check_model
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.signatures import operator_versions, vendor_operators

WANTED = os.environ.get("DTYPECHECK_TEST_OPS", "")
OPS = WANTED.split(",") if WANTED not in ("", "all") else list(operator_versions())


def entries(op, suite):
    found = list(select(Selection(ops=(op,), suites=(suite,), opset="all" if WANTED else None)))
    ids = [entry.id for entry in found]
    assert len({case_id.lower() for case_id in ids}) == len(ids)
    assert max(map(len, ids), default=0) <= 160
    assert all(re.fullmatch(r"[\w=,.+-]+(/[\w=,.+-]+)+", case_id, re.ASCII) for case_id in ids)
    return found if WANTED else found[:: max(len(found) // (3 if suite == "vendor" else 25), 1)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("op", OPS)
def test_cases_are_valid(op):
    found = entries(op, "vendor" if op in vendor_operators() else "ops")
    assert found
    for entry in found:
        try:
            case = build_case(entry.id)
            check_model(case.model)
        except Exception as error:
            error.add_note(entry.id)
            raise
        assert op in [
            node.op for node in load_model(case.model).nodes[0 if entry.suite == "vendor" else -1 :]
        ]


@pytest.mark.parametrize("op", [op for op in OPS if op not in vendor_operators()])
def test_invalid_cases_break_a_type_constraint_and_their_twins_do_not(op):
    found = entries(op, "invalid")
    assert found
    for entry in found:
        case = build_case(entry.id)
        assert case.expected is None
        onnx.checker.check_model(case.twin.model, full_check=True)
        with pytest.raises((onnx.checker.ValidationError, onnx.shape_inference.InferenceError)):
            onnx.checker.check_model(case.model, full_check=True)
            pytest.fail(f"onnx accepts {entry.id}")
        with pytest.raises(ModelError):
            evaluate(load_model(case.model), case.feeds)
            pytest.fail(f"the interpreter accepts {entry.id}")
