"""Degenerate forms: each edit does what its name says, and the spec's answer to it is held to."""

from __future__ import annotations

import numpy as np
import onnx
import pytest

from dtypecheck.judging.outputs.grading import judge
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators.building import unlisted_row
from dtypecheck_generators.cases import Depth
from dtypecheck_generators.curation import degenerate
from dtypecheck_generators.lookup import build_case
from dtypecheck_reference import jit
from dtypecheck_reference.signatures import signature_of

ATTENTION = "Attention-23/T1=float32,T2=float32,U=float32"
SCATTER = "ScatterElements-13/T=float32,Tind=int64/ordinary"
SCALED = "graphs/conv-then/float32,MulScalar/constant"


def node_of(case, op):
    return next(node for node in case.model.graph.node if node.op_type == op)


def fails(case, *outputs):
    return judge(case.expected, list(outputs), case.output_names).verdict.fails()


def test_present_keys_without_a_past_are_the_keys():
    case = build_case(f"{ATTENTION}/ordinary+Attention.in-012.out-012")
    for allowed, name in zip(case.expected[1:], "KV", strict=True):
        np.testing.assert_array_equal(allowed.value, case.feeds[name])


@pytest.mark.parametrize(
    ("ending", "inputs", "outputs", "feeds"),
    [("", 2, 2, 2), (".blanks", 3, 3, 2), (".stored", 3, 3, 0)],
)
def test_a_port_is_left_out_by_a_shorter_list_or_an_empty_name(ending, inputs, outputs, feeds):
    stem = "LayerNormalization-17/T=float32,U=float32/ordinary"
    case = build_case(f"{stem}+LayerNormalization.in-01.out-01{ending}")
    node = node_of(case, "LayerNormalization")
    assert (len(node.input), len(node.output), len(case.feeds)) == (inputs, outputs, feeds)
    assert case.output_names == tuple(filter(None, node.output))


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("Trilu-14/T=float32/ordinary", "Trilu.in-01.out-0"),
        ("Gemm-13/T=float32/no-bias", "Gemm.in-012.out-0"),
        (SCALED, "Conv.then-lone-Concat"),
        (SCALED, "Mul.then-lone-Split"),
    ],
)
def test_what_is_added_changes_no_value(stem, name):
    before, after = build_case(stem), build_case(f"{stem}+{name}")
    assert after.model_bytes != before.model_bytes
    np.testing.assert_array_equal(after.expected[0].value, before.expected[0].value)


@pytest.mark.parametrize(
    "case_id",
    [
        f"{ATTENTION}/ordinary+Attention.in-012.out-01",
        "BatchNormalization-15/T=float32,T1=float32,T2=float32/training-ordinary+BatchNormalization.in-01234.out-02",
        "ScatterElements-18/T=float32,Tind=int64/ordinary+ScatterElements.index-count=longer",
        "ScatterND-13/T=float32/ordinary+ScatterND.index-count=longer",
    ],
)
def test_what_the_text_rules_out_is_no_case(case_id):
    assert unlisted_row(case_id.partition("+")[0])
    assert unlisted_row(case_id) is None


def test_equal_writes_to_one_place_leave_nothing_open():
    case = build_case(f"{SCATTER}+ScatterElements.index-count=longer")
    node = node_of(case, "ScatterElements")
    data, indices, _ = (case.operands[name] for name in node.input)
    assert any(more > extent for more, extent in zip(indices.shape, data.shape, strict=True))
    np.testing.assert_array_equal(case.expected[0].value, build_case(SCATTER).expected[0].value)
    assert case.expected[0].open_codes is None


def test_a_convolution_times_infinity_is_infinite():
    case = build_case(f"{SCALED}+c_4=inf")
    result = case.expected[0].value
    assert np.isinf(result).all()
    assert fails(case, np.full_like(result, np.nan))
    assert fails(case, -result)


def test_an_infinite_weight_may_skip_the_padding_but_not_the_image():
    case = build_case("Conv-11/T=float32/pads+W.one=inf")
    result = case.expected[0].value
    finite = onnx.ModelProto.FromString(case.model_bytes)
    weights = np.where(np.isinf(case.operands["W"]), np.float32(0), case.operands["W"])
    finite.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "W"))
    (without,) = jit.prepare(finite).run(case.feeds)
    assert np.isnan(result).any() and np.isinf(result).any()
    assert not fails(case, np.where(np.isnan(result), without, result))
    assert fails(case, without)


def test_keys_and_values_are_cut_together():
    case = build_case(
        "ai.onnx.ml.LabelEncoder-4/T1=float32,T2=float32/tensors+LabelEncoder.default_tensor.is-nan"
    )
    assert np.isnan(case.expected[0].value).any()
    case = build_case("ai.onnx.ml.LabelEncoder-4/T1=float32,T2=float32/tensors+LabelEncoder.keys_tensor.of-1")
    assert [list(one.t.dims) for one in node_of(case, "LabelEncoder").attribute] == [[1]] * 3


@pytest.mark.parametrize(
    "case_id",
    [
        "Einsum-12/T=float32/three+Inputs_2.one=inf",
        "Celu-12/T=float32/alpha+Celu.alpha.is-nan",
        "MatMul-13/T=float32/ordinary+MatMul.1-as-0",
        "Split-18/T=float32/ordinary+Split.one-part",
        "Sum-13/T=float32/ordinary+Sum.only-last",
        f"{SCATTER}+ScatterElements.index-count=none",
    ],
)
def test_the_jit_agrees_at_another_seed(case_id):
    case = build_case(case_id, seed=1)
    onnx.checker.check_model(case.model, full_check=True)
    outputs = list(jit.prepare(case.model).run(case.feeds))
    assert judge(case.expected, outputs, case.output_names).verdict is Verdict.PASS


def test_an_operator_is_sure_of_each_set_of_its_ports():
    chosen = degenerate.candidates(signature_of("Clip", 13))
    ids = [one.plan.entry.id for one in chosen if one.depth is Depth.STANDARD]
    names = {case_id.partition("+")[2] for case_id in ids if "/T=float32/" in case_id}
    assert len(ids) == len(set(ids))
    assert {"Clip.in-0.out-0.blanks", "Clip.in-01.out-0.blanks", "Clip.in-02.out-0", "min=inf"} <= names
