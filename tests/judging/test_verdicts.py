"""The verdict that each kind of answer gets, as docs/numerics.md states it."""

import math

import numpy as np
import onnx.parser
import pytest

from dtypecheck.judging.outputs.grading import judge
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate

NAN, INF = math.nan, math.inf


def judged(source, target, body, inputs, answer):
    names = "abc"[: len(inputs)]
    declared = ", ".join(f"{source}[n{name}] {name}" for name in names)
    text = f'<ir_version: 10, opset_import: ["": 21]> g ({declared}) => ({target}[m] y) {{ {body} }}'
    feeds = [as_dtype(np.ravel(np.array(x, object)).tolist(), dtype_named(source)) for x in inputs]
    expected = evaluate(load_model(onnx.parser.parse_model(text)), feeds)
    if not isinstance(answer, np.ndarray):
        answer = as_dtype([answer], dtype_named(target))
    return judge(expected, [answer], ["y"])


ROWS = [
    # Exact: bits count, and all NaNs are equal.
    ("float", "float", "y = Identity(a)", [-0.0], 0.0, "wrong-value"),
    ("float", "float", "y = Identity(a)", [NAN], np.array([0xFFC00123], np.uint32).view(np.float32), "pass"),
    ("float", "float", "y = Identity(a)", [1e-40], 0.0, "wrong-value"),
    ("int64", "int64", "y = Add(a, b)", [2**53, 1], 2**53, "wrong-value"),
    ("int64", "int64", "y = Identity(a)", [1], np.ones(1, np.int32), "wrong-dtype"),
    ("int64", "int64", "y = Identity(a)", [1], np.ones((), np.int64), "wrong-shape"),
    # Rounded: the budget, then 2^(-p/2) of the scale.
    ("float", "float", "y = Add(a, b)", [1, 0.5], 1.5 + 2**-23, "imprecise"),
    ("float", "float", "y = Add(a, b)", [1, 0.5], 1.5 + 2**-12, "imprecise"),
    ("float", "float", "y = Add(a, b)", [1, 0.5], 1.5 + 2**-11, "wrong-value"),
    ("float", "float", "y = Div(a, b)", [3, 2], 1.5 + 2**-23, "pass"),
    ("double", "double", "y = Sqrt(a)", [2], float(np.float32(math.sqrt(2))), "wrong-value"),
    ("float", "float", "y = Sqrt(a)", [-1], 0, "wrong-value"),
    ("float", "float", "y = Add(a, b)", [3e38, 3e38], 3e38, "wrong-value"),
    ("bfloat16", "bfloat16", "y = ReduceSum(a)", [[1] * 1000], 256, "pass"),
    ("float", "float", "y = ReduceSum(a)", [[1e8, 1, -1e8]], 0, "pass"),
    # Casts.
    ("float", "float16", "y = Cast<to=10>(a)", [1 + 2**-12], 1 + 2**-10, "imprecise"),
    ("float", "float16", "y = Cast<to=10>(a)", [2**-24], 0, "wrong-value"),
    ("float", "float16", "y = Cast<to=10>(a)", [1e6], 65504, "wrong-value"),
    ("float", "float8e4m3fn", "y = Cast<to=17>(a)", [1.0625], 1.125, "wrong-value"),
    ("float", "int32", "y = Cast<to=6>(a)", [-0.3], -1, "imprecise"),
    ("float", "int32", "y = Cast<to=6>(a)", [2], 1, "wrong-value"),
    ("int16", "int8", "y = Cast<to=3>(a)", [200], 127, "wrong-value"),
    ("float", "string", "y = Cast<to=8>(a)", [0.1], "1.00000001e-01", "pass"),
    ("double", "string", "y = Cast<to=8>(a)", [1 / 3], "0.333333", "unspecified"),
    ("int64", "string", "y = Cast<to=8>(a)", [2**53 + 1], str(2**53), "wrong-value"),
    # Unspecified.
    ("uint8", "uint8", "y = Add(a, b)", [200, 100], 44, "pass"),
    ("uint8", "uint8", "y = Add(a, b)", [200, 100], 255, "unspecified"),
    ("int32", "int32", "y = Div(a, b)", [1, 0], -1, "unspecified"),
    ("float", "uint32", "y = Cast<to=12>(a)", [5e9], 0, "unspecified"),
    ("float", "float", "y = Max(a, b)", [NAN, 1], 1, "unspecified"),
    ("float", "float", "y = Max(a, b)", [0.0, -0.0], -0.0, "unspecified"),
    ("float", "float", "y = Max(a, b)", [0.0, -0.0], 1, "wrong-value"),
    ("float", "float", "y = Mul(a, b)", [1e-20, 1e-20], 0, "unspecified"),
    ("float", "float", "y = Mul(a, b)", [1e-20, 1e-20], 1, "wrong-value"),
    ("float", "float", "y = ReduceSum(a)", [[3e38, 3e38, -3e38]], INF, "unspecified"),
    # Between nodes: rounding may be skipped, but an explicit Cast always rounds.
    ("float16", "float16", "t = Add(a, b) y = Sub(t, a)", [2048, 1], 1, "unspecified"),
    ("float16", "float16", "t = Add(a, b) y = Sub(t, a)", [2048, 1], 500, "wrong-value"),
    ("float", "float", "t = Cast<to=10>(a) y = Cast<to=1>(t)", [1 / 3], 1 / 3, "wrong-value"),
    ("float", "bool", "t = Cast<to=6>(a) y = Cast<to=9>(t)", [0.3], True, "wrong-value"),
    ("float", "bool", "t = Cast<to=6>(a) y = Cast<to=9>(t)", [0.7], True, "imprecise"),
    ("float", "bool", "t = Div(a, b) y = Equal(t, c)", [1, 3, 1 / 3], False, "pass"),
    ("uint8", "uint8", "t = Add(a, b) y = Transpose(t)", [200, 100], 255, "unspecified"),
]


@pytest.mark.parametrize(("source", "target", "body", "inputs", "answer", "verdict"), ROWS)
def test_verdict(source, target, body, inputs, answer, verdict):
    assert judged(source, target, body, inputs, answer).verdict == verdict


def test_the_worst_element_decides_and_the_rule_is_named():
    judgement = judged("uint8", "uint8", "y = Add(a, b)", [[200, 1], [100, 2]], np.array([255, 4], np.uint8))
    assert (judgement.verdict, judgement.witness.index, judgement.witness.allowed) == (
        "wrong-value",
        (1,),
        "3",
    )
    assert "Add-14: exact" in judgement.detail


def test_a_tensor_with_only_a_narrower_precision_is_wrong_even_within_the_scale():
    x = np.linspace(0.1, 0.9, 40)
    answer = (
        (1 / (1 + np.exp(-x.astype(np.float32).astype(np.float64)))).astype(np.float16).astype(np.float32)
    )
    judgement = judged("float", "float", "y = Sigmoid(a)", [x], answer)
    assert judgement.verdict == "wrong-value"
    assert "precision of float16" in judgement.detail
