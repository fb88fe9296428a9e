"""`check` keeps one session across data sets and sizes."""

from pathlib import Path

import onnx
import onnx.parser
import pytest

import dtypecheck

DEVIOUS = Path(__file__).parents[1] / "runner" / "devious.py"


def chain(tmp_path, length):
    nodes = "\n".join(f"x{n + 1} = Neg(x{n})" for n in range(length))
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float[n] x0) => (float[n] x{length}) {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "chain.onnx")
    return tmp_path / "chain.onnx"


def failures(*arguments, **options):
    report = dtypecheck.check(*arguments, **options)
    return {result.id: result.verdict for result in report.results if result.verdict.fails()}


@pytest.mark.parametrize("length", [1, 14])
def test_a_fault_of_a_later_run_is_found(tmp_path, length):
    model, sizes = chain(tmp_path, length), {"n": [2, 3]}
    assert failures(model, [str(DEVIOUS)], dims=sizes) == {}
    assert failures(model, [f"{DEVIOUS},fault=first-run"], dims=sizes) == {"one-session": "wrong-shape"}
    assert failures(model, [f"{DEVIOUS},fault=second-run-raises"]) == {"one-session": "error"}
    assert failures(model, [f"{DEVIOUS},fault=accumulates"]) == {"one-session": "wrong-value"}
