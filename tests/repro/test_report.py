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


def test_the_title_has_the_pass_and_what_it_took_for_granted(tmp_path):
    report, _ = report_on("graphs/quantised/int8,argmax-of-negative-scale/constant", tmp_path)
    title, _, headline = report.splitlines()[:3]
    assert "QDQSelectorActionTransformer drops the DequantizeLinear with a negative x_scale" in title
    assert "ArgMax" not in headline


def test_a_wrong_shape_has_the_formula_and_the_shape_that_onnx_infers(tmp_path):
    report, case = report_on("MaxPool-22/T=float32/same-upper-dilations", tmp_path)
    basis = report.partition("Basis in the spec")[2]
    assert "SAME_UPPER or SAME_LOWER: output_spatial_shape[i] =" in basis
    assert f"shape inference gives `Y: {list(case.expected[0].shape)}`" in basis
    assert "int64" not in report.splitlines()[0]


def test_the_settings_that_belong_to_a_need_are_quoted(tmp_path):
    report, _ = report_on("GRU-7/T=float32/thresholdedrelu-defaults", tmp_path)
    assert "> activation_alpha: " in report


def test_a_node_that_only_has_to_be_there_is_any_operator_and_its_settings_are_no_needs(tmp_path):
    report, _ = report_on("graphs/reshape-chain/float32,expand-to-empty/enclosed", tmp_path)
    assert report.startswith("# Expand + any operator (")
    assert "axes" not in re.search(r"Needs each of.*", report)[0]


def test_a_loop_keeps_only_the_result_that_is_wrong_and_its_rule_is_quoted(tmp_path):
    report, case = report_on("Loop-13/V=float32/condition-ignored", tmp_path)
    (loop,) = case.model.graph.node
    assert len(loop.output) == 1
    assert all(x.size == 1 for x in case.operands.values())
    assert "cond = ...; // ignored" in report


def test_a_recurrent_layer_shrinks_to_one_unit(tmp_path):
    _, case = report_on("GRU-7/T=float32/thresholdedrelu-defaults", tmp_path)
    assert (case.operands["R"].shape, len(case.output_names)) == ((1, 3, 1), 1)


def test_the_sizes_of_a_result_shrink(tmp_path):
    variant = "with,coordinates=tf_crop_and_resize,by=sizes,layout=chw,height=1,etc-051514010001"
    _, case = report_on(f"Resize-13/T1=float32,T2=float32/{variant}", tmp_path)
    assert case.expected[0].value.size <= 12
    assert case.expected[0].shape != case.operands["X"].shape  # That would be another bug.


def test_a_sequence_keeps_one_item(tmp_path):
    _, case = report_on("Loop-13/V=seq.float32/untouched", tmp_path)
    assert {len(value) for value in case.feeds.values() if isinstance(value, list)} == {1}
