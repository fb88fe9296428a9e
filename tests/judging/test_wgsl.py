"""A backend that declares WGSL's accuracy may be as far off as that standard's table says, and no further."""

import numpy as np
import onnx.parser
import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.judging.asking.trial import trial_of
from dtypecheck_generators import build_case
from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate

NAMES = {np.float32: "float", np.float16: "float16", np.bool_: "bool"}


def judged(node, operands, output, accuracy=("wgsl",)):
    feeds = dict(zip("ab", operands, strict=False))
    inputs = ", ".join(f"{NAMES[x.dtype.type]}[N] {name}" for name, x in feeds.items())
    graph = f"g ({inputs}) => ({NAMES[output.dtype.type]}[N] y) {{y = {node}({', '.join(feeds)})}}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    loaded = load_model(model)
    case = case_of("case", loaded.nodes, Question(model, feeds, tuple(evaluate(loaded, feeds)), feeds))
    return trial_of(case, Outcome(Status.RAN, outputs=(output,)), accuracy=accuracy).judgement


@pytest.mark.parametrize(
    ("op", "function", "dtype", "x", "error"),
    [
        ("Log", np.log, np.float32, 0.99999994, 2**-21),
        ("Log", np.log, np.float16, 1.001, 2**-7),
        ("Sin", np.sin, np.float32, 0.01, 2**-11),
        ("Sin", np.sin, np.float16, 0.01, 2**-7),
        ("Cos", np.cos, np.float32, 1.5, 2**-11),
        ("Asin", np.arcsin, np.float32, 0.001, 6.81e-5),
        ("Asin", np.arcsin, np.float16, 0.001, 3.91e-3),
        ("Atan", np.arctan, np.float32, 0.001, 4096 * 2**-33),
        ("Atan", np.arctan, np.float32, 1.0, 4096 * 2**-24),
    ],
)
def test_an_entry_of_the_table_is_imprecise_and_twice_as_much_is_wrong(op, function, dtype, x, error):
    x = np.array([x], dtype)
    near, far = ((function(x.astype(np.float64)) + share * error).astype(dtype) for share in (0.95, 2))
    assert judged(op, [x], near, accuracy=()).verdict == "wrong-value"
    assert judged(op, [x], near).verdict == "imprecise"
    assert "WGSL" in judged(op, [x], near).detail
    assert judged(op, [x], far).verdict == "wrong-value"


def worst_log(x, sign):
    """Gives a logarithm that uses nearly all of its room."""
    y = np.log(x.astype(np.float64))
    room = np.where((x >= 0.5) & (x <= 2), 2.0**-21, 2 * np.spacing(np.abs(y).astype(np.float32)))
    return (y + sign * 0.9 * room).astype(np.float32)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("op", "formula", "operands"),
    [
        ("Asinh", lambda x, s: worst_log(x + np.sqrt(x * x + 1), s), [[-300, -1e-5, 1e-3, 20]]),
        ("Acosh", lambda x, s: worst_log(x + np.sqrt(x * x - 1), s), [[1, 1.0000001, 1.001, 300]]),
        ("Atanh", lambda x, s: worst_log((1 + x) / (1 - x), s) / 2, [[-0.999, 1e-7, 0.3, 0.9]]),
        ("Tan", lambda x, s: (np.sin(x) + s * 4e-4) / (np.cos(x) - s * 4e-4), [[-3, 1e-3, 1, 1.56]]),
        ("Pow", lambda x, y, s: np.exp(y * worst_log(x, s)), [[3, 0.01, 40], [9, -12, 0.3]]),
        (
            "Mod<fmod=1>",
            lambda x, y, s: x - y * np.trunc(x / y * np.float32(1 + s * 2**-23)),
            [[6, 7], [3, 2]],
        ),
    ],
)
def test_an_inherited_entry_admits_its_formula(op, formula, operands, sign):
    operands = [np.array(x, np.float32) for x in operands]
    result = formula(*operands, sign).astype(np.float32)
    assert not judged(op, operands, result).verdict.fails()
    assert judged(op, operands, result * np.float32(1.1) + np.float32(0.1)).verdict == "wrong-value"


def test_a_power_near_one_magnifies_the_error_of_the_logarithm():
    operands = [np.array([0.99999994], np.float32), np.array([65536], np.float32)]
    assert judged("Pow", operands, np.array([0.9932538], np.float32)).verdict == "imprecise"
    assert judged("Pow", operands, np.array([0.95], np.float32)).verdict == "wrong-value"


def test_a_comparison_may_flush_either_operand_but_only_a_subnormal():
    zero, no = np.zeros(1, np.float32), np.array([False])
    tiny, normal = np.array([1e-45], np.float32), np.array([2e-38], np.float32)
    assert judged("Greater", [tiny, zero], no, accuracy=()).verdict == "wrong-value"
    assert judged("Greater", [tiny, zero], no).verdict == "imprecise"
    assert judged("Less", [zero, tiny], no).verdict == "imprecise"
    assert judged("Greater", [normal, zero], no).verdict == "wrong-value"


def test_what_the_table_does_not_cover_stays_wrong():
    def floats(*values):
        return np.array(values, np.float32)

    assert judged("Pow", [floats(0), floats(-2)], floats(0)).verdict == "wrong-value"
    assert judged("Tanh", [floats(100)], floats(np.nan)).verdict == "wrong-value"
    assert judged("Sin", [floats(100)], floats(0)).verdict == "wrong-value"
    assert judged("Erf", [floats(1e-6)], floats(1.2e-6)).verdict == "wrong-value"


def test_it_excuses_no_narrower_type_and_takes_no_credit_for_other_errors():
    x = np.array([1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9], np.float32)
    in_halves = np.sqrt(x).astype(np.float16).astype(np.float32)
    close = np.abs(in_halves / np.sqrt(x) - 1) < 2**-12
    assert judged("Sqrt", [x[close]], in_halves[close]).verdict == "wrong-value"
    rough = judged("Sqrt", [x], np.sqrt(x) * np.float32(1 + 2**-14))
    assert (rough.verdict, "WGSL" in rough.detail) == ("imprecise", False)


def test_any_backend_can_name_the_table():
    with Backend("interpreter,declared-accuracy=wgsl") as backend:
        assert backend.info.accuracy == ("wgsl",)
        case = build_case("Log-13/T=float32/ordinary")
        assert backend.execute(case.model_bytes, case.feeds).status is Status.RAN
