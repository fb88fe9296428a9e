"""Tests values that leave a narrow type's range, and drift that comes of a narrow type."""

import numpy as np
import pytest

RMS = """g (float[1, 8] x) => (float[1, 8] y) <float two32 = {2}>
    { h = Cast<to = TYPE>(x) two = Cast<to = TYPE>(two32) p = Pow(h, two) v = ReduceMean<axes = [-1]>(p)
      r = Sqrt(v) q = Div(h, r) y = Cast<to = 1>(q) }"""

# It computes float16 in float32 without rounding between the nodes. A long graph gets Cos for `op`.
WIDE = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", op=""):
    for node in model.graph.node:
        if len(model.graph.node) > 14 and node.op_type == op:
            node.op_type = "Cos"
        if len(model.graph.node) > 14 and model.graph.output[0].name == "y" and node.op_type == "Cast":
            node.attribute[0].i = 1
    return interpreter.prepare(model)
"""


@pytest.fixture
def ranges(save, report, tmp_path):
    def ranges(text, x, *flags):
        np.save(tmp_path / "x.npy", x)
        found = report(save(text), "-b", "interpreter", "--input", f"x={tmp_path / 'x.npy'}", *flags)
        assert found["exit_status"] == 0
        return [(one["node"], one["kind"], one["size"], one["as_if"]) for one in found["ranges"]]

    return ranges


def row(value):
    return np.full((1, 8), value, np.float32)


def test_the_node_that_overflows_float16_is_named(ranges, capsys):
    assert ranges(RMS.replace("TYPE", "10"), row(1000)) == [("p", "overflows", 1e6, False)]
    assert (
        "Pow node 'p': 'p' reaches 1e+06, past the 65504 of float16; it should stay float32"
        in capsys.readouterr().out
    )


def test_so_is_one_whose_values_vanish_but_not_the_division_by_their_zero(ranges):
    assert ranges(RMS.replace("TYPE", "10"), row(2.0**-13)) == [("p", "vanishes", 2.0**-26, False)]


def test_a_cast_can_overflow_too(ranges):
    assert ranges(RMS.replace("TYPE", "10"), row(1e5)) == [("h", "overflows", 1e5, False)]


def test_true_zeros_true_infinities_and_the_tail_of_a_softmax_are_not_reported(ranges):
    text = "g (float16[3] x) => (float16[3] y) { s = Softmax(x) z = Sub(s, s) y = Log(z) }"
    assert ranges(text, np.array([0, -30, 1], np.float16)) == []


def test_a_float32_model_is_asked_only_on_request(ranges):
    model = RMS.replace("TYPE", "1")
    assert ranges(model, row(1000)) == ranges(model, row(100), "--as-if", "float16") == []
    assert ranges(model, row(1000), "--as-if", "float16")[0] == ("p", "overflows", 1e6, True)
    assert ranges(model, row(2.0**-13), "--as-if", "float16")[0] == ("p", "vanishes", 2.0**-26, True)


def test_int64_values_that_int32_would_wrap(ranges):
    text = """g (int64[2] x) => (int64[2] y) <int64[1] start = {0}, int64[1] end = {9223372036854775807}>
        { s = Slice(x, start, end) y = Mul(s, s) }"""
    assert ranges(text, np.array([1, 46340], np.int64), "--as-if", "int32") == []
    assert ranges(text, np.array([1, 46341], np.int64), "--as-if", "int32") == [
        ("y", "overflows", 46341**2, True)
    ]


def test_an_unknown_type_is_refused(save, check):
    assert check(save(RMS.replace("TYPE", "1")), "--as-if", "int8")[0] == 2


def halves(tmp_path):
    (tmp_path / "wide.py").write_text(WIDE, encoding="utf-8")
    steps = " ".join(f"t{n + 1} = {'Erf' if n == 17 else 'Sin'}(t{n})" for n in range(20))
    return f"g (float[999] x) => (float[999] y) {{ t0 = Cast<to = 10>(x) {steps} y = Cast<to = 1>(t20) }}"


def test_rounding_in_float16_is_no_drift_at_a_final_cast(save, report, tmp_path):
    graph = report(save(halves(tmp_path)), "-b", tmp_path / "wide.py")["results"][-1]
    assert graph["verdict"] == "pass"
    assert graph["drift"] > 2.0**-12 / 3  # That is too much for float32, since no value is above 1/3.


def test_a_true_drift_is_traced_past_a_final_cast(save, report, tmp_path):
    graph = report(save(halves(tmp_path)), "-b", f"{tmp_path / 'wide.py'},op=Erf")["results"][-1]
    assert "the departure starts at Erf-13 node 't18'" in graph["detail"]


MASK_THEN_SQUARE = """g (TYPE[1, 4] x) => (TYPE[1, 4] p, TYPE[1, 4] y)
    <float[4] lowest = {0, 0, 0, -65504}, float offset = {-30}, float gain = {900}>
    { m = CastLike(lowest, x) o = CastLike(offset, x) k = CastLike(gain, x)
      s = Add(x, o) masked = Add(s, m) p = Softmax(masked)
      h = Mul(x, k) square = Mul(h, h) v = ReduceMean(square) r = Sqrt(v) y = Div(h, r) }"""


@pytest.mark.parametrize(("dtype", "flags"), [("float16", []), ("float", ["--as-if", "float16"])])
def test_the_overflow_that_changes_an_output_is_named_first(save, report, capsys, dtype, flags):
    found = report(save(MASK_THEN_SQUARE.replace("TYPE", dtype)), "-b", "interpreter", *flags)
    effects = {one["node"]: one["changes_output"] for one in found["ranges"]}
    assert (effects["masked"], effects["square"]) == (False, True)
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("range"))
    assert "Mul node 'square'" in line
