"""What a report says comes from one reduced case, which still has the bug that the run found."""

import re

import onnx
import pytest

import dtypecheck
from dtypecheck.fuzzing.database import read_case


def report_on(case_id, folder):
    made = dtypecheck.write_repro(case_id, "onnxruntime", folder)
    if not made.judgement.verdict.fails():
        pytest.skip("This release of onnxruntime does not have the bug.")
    return (folder / "report.md").read_text(encoding="utf-8"), read_case(folder)


def test_the_exponent_of_a_pattern_stays_and_the_pass_is_named(tmp_path):
    report, case = report_on("graphs/layer-norm/float32,mean-minus-input/constant", tmp_path)
    (power,) = (node for node in case.model.graph.node if node.op_type == "Pow")
    assert case.operands[power.input[1]] == 2
    assert "swaps the operands of Sub" in report and "LayerNormFusion" in report


def test_a_negative_scale_stays(tmp_path):
    report, case = report_on("graphs/requantised/uint8,relu-negative-scale/constant", tmp_path)
    (quantise,) = (node for node in case.model.graph.node if node.op_type == "QuantizeLinear")
    assert case.operands[quantise.input[1]] < 0
    assert "ReluQuantRewrite" in report


def test_every_value_is_shown_and_the_spec_is_quoted_on_what_the_failure_needs(tmp_path):
    report, case = report_on("MaxPool-22/T=float32/same-upper-dilations", tmp_path)
    (x,) = case.feeds.values()
    shown = re.search(r"Inputs:\s+\w+ = float32\[[\d, ]*\] (.*)", report)[1]
    assert [float(text) for text in re.findall(r"-?[\d.]+", shown)] == x.ravel().tolist()
    assert x.all() and (x == x.round()).all()
    description = onnx.defs.get_schema("MaxPool", 22).attributes["dilations"].description
    assert description[:40] in report.partition("Basis in the spec")[2]
