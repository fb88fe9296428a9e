"""Large cases reach past their thresholds, and what a careless kernel would give fails them.

DTYPECHECK_TEST_OPS=Add,Mul (or `all`) searches every case of those operators for one that cannot fail.
"""

import os
from dataclasses import replace

import numpy as np
import onnx
import pytest

from dtypecheck.judging.outputs.grading import constrained_share, judge
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.suites import paired
from dtypecheck_generators.values.draws import Draw
from dtypecheck_reference.allowed import Allowance, Real, Reason, Tier
from dtypecheck_reference.allowed.rounding import narrowed, nearest
from dtypecheck_reference.allowed.wide_bounds import vague
from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.operators import tensors_of
from dtypecheck_reference.signatures import standard_operators

WANTED = os.environ.get("DTYPECHECK_TEST_OPS", "")
SELECTION = Selection(ops=tuple(WANTED.split(",")) if WANTED not in ("", "all") else ())


def is_sized(entry):
    return entry.id.rpartition("/")[2].startswith(("size-", "tight"))


def sized_entries(depth):
    return list(filter(is_sized, select(Selection(suites=("ops",), depth=depth))))


def verdict_of(case, model, feeds):
    outputs = [allowed.value for allowed in evaluate(load_model(model), feeds, False)]
    return judge(case.expected, outputs, case.output_names).verdict


def test_every_operator_with_an_extent_has_sizes():
    covered = {entry.ops[0] for entry in sized_entries("standard")}
    assert set(standard_operators()) - covered == {
        "CastMap",
        "DictVectorizer",
        "ImageDecoder",
        "SequenceEmpty",
    }


def test_a_sample_is_valid_and_builds_from_its_id():
    sample = sized_entries("full")[::97]
    assert len(sample) > 50
    for entry in sample:
        case = build_case(entry.id, seed=1)
        onnx.checker.check_model(case.model, full_check=True)
        assert case.edition >= 2


@pytest.mark.parametrize(
    "case_id",
    [
        "MatMul-13/T=float16/size-k-70001",
        "Gemm-13/T=bfloat16/size-k-70001",
        "Conv-22/T=bfloat16/size-channels-4099",
        "ReduceSum-13/T=float32/size-length-70001",
        "ReduceMean-13/T=bfloat16/size-length-4099",
        "ReduceProd-13/T=float16/size-length-4099",
        "ReduceMax-13/T=int64/size-length-70001",
        "CumSum-14/T=bfloat16,T2=int64/size-length-4099",
        "Softmax-13/T=bfloat16/size-length-4099",
        "InstanceNormalization-22/T=bfloat16/size-pixels-4099",
        "Attention-23/T1=float16,T2=float16,U=float16/size-keys-4099",
    ],
)
def test_a_lost_last_term_is_a_wrong_value(case_id):
    case = build_case(case_id)
    feeds = {name: value.copy() for name, value in case.feeds.items()}
    for value in feeds.values():
        if max(value.shape) > 4096:
            np.moveaxis(value, int(np.argmax(value.shape)), 0)[-1] = 1 if "Prod" in case_id else 0
    assert case.threads > 1
    assert verdict_of(case, case.model, case.feeds) is Verdict.PASS
    assert verdict_of(case, case.model, feeds) is Verdict.WRONG_VALUE


@pytest.mark.parametrize(
    ("group", "optional"),
    [
        ("LSTM-22/T=bfloat16", ["B", "initial_h", "initial_c", "P"]),
        ("GRU-22/T=bfloat16", ["B", "initial_h"]),
        ("Conv-22/T=bfloat16", ["B"]),
        ("Attention-23/T1=bfloat16,T2=bfloat16,U=bfloat16", ["attn_mask"]),
    ],
)
def test_an_ignored_input_is_a_wrong_value(group, optional):
    case = build_case(f"{group}/tight")
    for name in optional:
        model = onnx.ModelProto.FromString(case.model_bytes)
        inputs = model.graph.node[-1].input
        inputs[list(inputs).index(name)] = ""
        assert verdict_of(case, model, case.feeds) is Verdict.WRONG_VALUE, name


def test_indices_pass_16_bits():
    indices = build_case("Gather-13/T=float16,Tind=int64/size-length-70001").feeds["indices"]
    assert (indices >= 2**16).any()
    assert ((indices >= 2**15) & (indices < 2**16)).any()


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16])
def test_the_bound_of_a_sparse_sum_holds_in_any_order(dtype):
    draw, rows, length = Draw(dtype), 400, 300
    terms = draw.uniform(0, 4, rows * length) * draw.one_in(50, rows * length)
    x = nearest(terms, dtype).reshape(rows, length)
    low, high = Real.of(Allowance(narrowed(x, dtype))).sum(1).allowance().bands[Tier.PASS]
    for order in (x, np.sort(x), np.sort(x)[:, ::-1]):
        total = np.zeros(rows, np.float64)
        for column in order.T:
            total = nearest(total + column, dtype)
        assert ((low <= total) & (total <= high)).all()
    assert (high - low <= x.sum(1) / 5).all()


def test_a_bound_that_takes_zeros_constrains_nothing():
    loose, tight = (build_case(f"MatMul-13/T=float16/{name}") for name in ("long", "size-k-70001"))
    zeros = [np.zeros_like(loose.expected[0].value)]
    assert not judge(loose.expected, zeros, loose.output_names).verdict.fails()
    assert constrained_share(loose.expected) == (0, 6)
    assert constrained_share(tight.expected) == (4, 4)


def is_loose(question):
    """Not so of inputs that the spec leaves undefined: a runtime may still die on those."""
    tensors = [
        tensor for allowed in question.expected or () for tensor in tensors_of(allowed) if tensor.value.size
    ]
    return bool(tensors) and all(map(_says_nothing, tensors))


def _says_nothing(tensor):
    from_bounds = Reason.ILL_CONDITIONED, Reason.INTERMEDIATE_OVERFLOW
    is_lost = False if tensor.reason is None else np.isin(tensor.reason, from_bounds)
    return bool((vague(tensor, Tier.PASS) | is_lost).all())


def test_no_case_that_cannot_fail_is_asked_by_default():
    some = ("MatMul", "Conv", "ReduceSum", "ReduceMean", "Softmax", "DFT", "GlobalAveragePool")
    selection = SELECTION if WANTED else Selection(ops=some, dtypes=("float16", "bfloat16"))
    ids = [entry.id for entry in select(replace(selection, suites=("ops",)))]
    asked = [one for one in ids if "+" not in one and not paired.plan_named(one)]
    sample = asked if WANTED else [*asked[::7], *(one for one in asked if "/long" in one)]
    # A few elements may all lie near 0 by chance.
    assert [one for one in sample if all(is_loose(build_case(one, seed)) for seed in range(3))] == []


@pytest.mark.parametrize("variant", ["size-rows-259", "size-rank-6", "size-column-rows-259"])
def test_a_version_before_opset_7_is_told_to_broadcast(variant):
    case = build_case(f"Add-6/T=float32/{variant}")
    first, second = case.operands.values()
    wanted = first + (second[..., None] if "column" in variant else second)
    np.testing.assert_array_equal(case.expected[0].value, wanted)
    assert second.ndim < first.ndim
