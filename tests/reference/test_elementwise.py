"""Corners of the element-wise operators, worked out from the spec's text."""

import math

import numpy as np
import pytest

from dtypecheck.judging.outputs.elements import Grade
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.errors import InvalidInput, InvalidModel
from tests.oracle.asking import ask, code_of, grades, numbers, one_node
from tests.oracle.formats import numpy_type, same
from tests.reference.single_node import OneNode

INF, NAN = math.inf, math.nan
both = pytest.mark.parametrize("backend", [interpreter, jit], ids=["interpreter", "jit"])


def f16(*values):
    return np.array(values, np.float16)


def f32(*values):
    return np.array(values, np.float32)


def f64(*values):
    return np.array(values, np.float64)


def i64(*values):
    return np.array(values, np.int64)


def u8(*values):
    return np.array(values, np.uint8)


def run(backend, op, inputs, keywords):
    model, feeds = one_node(op, *inputs, **keywords)
    return backend.prepare(model).run(feeds)[0]


@both
@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "wanted"),
    [
        (
            "Mod",
            [f32(0, -0.0, 3, 3, INF, 1), f32(-2, 2, INF, -INF, 1, 0)],
            {},
            [-0.0, 0.0, 3, -INF, NAN, NAN],
        ),
        ("Mod", [f32(-4, 5.5, 3), f32(2, -2, -INF)], {"fmod": 1}, [-0.0, 1.5, 3]),
        ("Mod", [i64(-(2**63), -7, 5), i64(-1, 3, 0)], {}, [0, 2, 0]),
        ("Round", [f32(0.49999997, 2.5, -0.0, 8388609)], {}, [0.0, 2, -0.0, 8388609]),
        ("Clip", [f32(0, 5), f32(3)[0], f32(1)[0]], {}, [1, 1]),
        ("Clip", [f16(INF, -INF)], {"opset": 6}, [65504, -65504]),
        ("Log1p", [f32(-0.0, -1, -2, 2**-30)], {}, [-0.0, -INF, NAN, 2**-30]),
        ("Expm1", [f32(-0.0, -INF, 100, 2**-30)], {}, [-0.0, -1, INF, 2**-30]),
        ("Gelu", [f32(INF, -100)], {"approximate": "tanh"}, [INF, -0.0]),
        ("Softplus", [f32(1000, -INF)], {}, [1000, 0.0]),
        ("Shrink", [u8(0, 1, 2, 255)], {"lambd": 1.5, "bias": 1.0}, [0, 0, 1, 254]),
        ("PRelu", [-np.ones((1, 2, 2), np.float32), f32(2, 3)], {"opset": 6}, [-2, -2, -3, -3]),
        ("PRelu", [-np.ones((1, 2, 2), np.float32), f32(2, 3)], {"opset": 7}, [-2, -3, -2, -3]),
        ("BitShift", [i64(-8, -8, 8, 8), i64(1, 64, -1, 64)], {"direction": "RIGHT"}, [-4, -1, 0, 0]),
        ("BitCast", [f32(1, -0.0)], {"to": code_of(np.uint32)}, [0x3F800000, 0x80000000]),
        ("BitCast", [i64(-1, 2).astype(numpy_type("int4"))], {"to": code_of(numpy_type("uint4"))}, [15, 2]),
        (
            "Greater",
            [f32(1, 2, 3, 4).reshape(2, 2), f32(1, 3)],
            {"opset": 1, "broadcast": 1, "axis": 0},
            [0, 1, 0, 1],
        ),
    ],
)
def test_answers(backend, op, inputs, keywords, wanted):
    got = numbers(run(backend, op, [np.asarray(x) for x in inputs], keywords))
    assert len(got) == len(wanted) and all(map(same, got, wanted)), got


@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "actual", "grade"),
    [
        ("Neg", [f32(0)], {}, f32(0), Grade.WRONG),
        ("Abs", [f32(-0.0)], {}, f32(-0.0), Grade.WRONG),
        ("Floor", [f32(-0.0)], {}, f32(0), Grade.WRONG),
        ("Floor", [f32(-0.0)], {"opset": 6}, f32(0), Grade.UNSPECIFIED),
        ("Ceil", [f32(-0.5)], {}, f32(0), Grade.UNSPECIFIED),
        ("Ceil", [f32(1e-40)], {}, f32(0), Grade.UNSPECIFIED),
        ("Expm1", [f32(-0.0)], {}, f32(0), Grade.WRONG),
        ("Expm1", [f32(1e-8)], {}, f32(0), Grade.WRONG),
        ("Log1p", [f32(NAN)], {}, f32(0), Grade.WRONG),
        ("Log1p", [f32(-2)], {}, f32(-INF), Grade.WRONG),
        ("Log", [f32(-2)], {}, f32(-INF), Grade.UNSPECIFIED),
        ("Sigmoid", [f32(-30)], {}, f32(0), Grade.PASS),
        ("Tanh", [f32(100)], {}, f32(NAN), Grade.WRONG),
        ("Sinh", [f32(89)], {}, f32(INF), Grade.UNSPECIFIED),
        ("Sinh", [f32(88)], {}, f32(INF), Grade.WRONG),
        ("Softplus", [f16(20)], {}, f16(INF), Grade.UNSPECIFIED),
        ("Gelu", [f32(INF)], {}, f32(NAN), Grade.WRONG),
        ("Sin", [f32(1e30)], {}, f32(0), Grade.IMPRECISE),
        ("Sin", [f32(1e30)], {}, f32(NAN), Grade.WRONG),
        ("HardSwish", [f64(1)], {}, f64(float(np.float32(1 / 6)) + 0.5), Grade.PASS),
        ("HardSwish", [f64(1)], {}, f64(np.float32(2 / 3)), Grade.WRONG),
        ("ThresholdedRelu", [f16(0.7)], {"alpha": 0.7}, f16(0), Grade.PASS),
        ("ThresholdedRelu", [f16(0.701)], {"alpha": 0.7}, f16(0), Grade.WRONG),
        ("Clip", [f32(INF)], {}, f32(INF), Grade.UNSPECIFIED),
        ("Clip", [f32(1), np.array(INF, np.float32)], {}, f32(INF), Grade.UNSPECIFIED),
        ("Clip", [f32(1)], {"opset": 6, "min": INF}, f32(INF), Grade.UNSPECIFIED),
        ("Clip", [f64(1e300)], {"opset": 6}, f64(np.finfo(np.float32).max), Grade.UNSPECIFIED),
        ("Clip", [f32(0)], {"opset": 6, "min": 3.0, "max": 1.0}, f32(3), Grade.UNSPECIFIED),
        ("Mod", [f32(1), f32(0.1)], {"fmod": 1, "opset": 13}, f32(0), Grade.WRONG),
        ("Mod", [f32(1), f32(0.1)], {"fmod": 1}, f32(0), Grade.PASS),
        ("Mod", [f32(-0.0), f32(2)], {"fmod": 1, "opset": 13}, f32(0), Grade.PASS),
        ("Mod", [i64(-7), i64(3)], {"fmod": 1, "opset": 13}, i64(2), Grade.WRONG),
        ("Mod", [i64(-7), i64(3)], {"fmod": 1}, i64(2), Grade.WRONG),
        ("BitShift", [u8(1), u8(8)], {"direction": "LEFT", "opset": 11}, u8(1), Grade.UNSPECIFIED),
        ("BitShift", [u8(1), u8(8)], {"direction": "LEFT"}, u8(1), Grade.WRONG),
    ],
)
def test_grades(op, inputs, keywords, actual, grade):
    assert grades(ask(op, *inputs, **keywords), actual) == [grade]


@both
@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "error"),
    [
        ("Mod", [f32(1), f32(2)], {"opset": 13}, InvalidModel),
        ("Mod", [i64(1), i64(2)], {"fmod": 2}, InvalidModel),
        ("Gelu", [f32(1)], {"approximate": "fast"}, InvalidModel),
        ("BitShift", [u8(1), u8(1)], {"direction": "UP"}, InvalidModel),
        ("BitCast", [f32(1)], {"to": code_of(np.int64)}, InvalidModel),
        ("Clip", [f32(1, 2), f32(1, 2)], {}, InvalidInput),
        ("PRelu", [f32(1), f32(1, 2)], {}, InvalidInput),
        ("SwiGLU", [f32(1, 2), f32(1)], {}, InvalidInput),
        ("Sum", [f32(1, 2), f32(1, 2, 3)], {}, InvalidInput),
        ("Less", [f32(1, 2), f32(1, 2, 3)], {}, InvalidInput),
    ],
)
def test_refusals(backend, op, inputs, keywords, error):
    with pytest.raises(error):
        run(backend, op, inputs, keywords)


@both
def test_a_power_of_one_half_is_no_root_at_minus_zero_and_minus_infinity(backend):
    (y,) = OneNode("Pow", f32(-0.0, -INF, 4), f32(0.5).reshape(())).run(backend)
    assert y.tobytes() == f32(0.0, INF, 2).tobytes()
