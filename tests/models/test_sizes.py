"""Tests symbolic sizes that have to fit together, and loops that have to end."""

import pytest

from dtypecheck.models.checking.check import CheckedModel
from dtypecheck_reference import interpreter
from dtypecheck_reference.errors import TooLarge
from dtypecheck_reference.limits import Limits, within

CACHE = """g (float[batch, seq, 4] x, float[batch, past, 4] key, float[batch, total, 1] mask)
    => (float[batch, total, 4] y)
    { k = Concat<axis = 1>(key, x) y = Mul(k, mask) }"""
# Exporters gather the mask at each position, so a short one is an index out of range.
DECODER = """g (float[b, s] x, int64[b, t] attention_mask, float[b, p] past) => (float[b, n] y)
    <int64 zero = {0}, int64 one = {1}>
    { k = Concat<axis = 1>(past, x) shape = Shape(k) n = Gather(shape, one) places = Range(zero, n, one)
      m = Gather<axis = 1>(attention_mask, places) f = Cast<to = 1>(m) y = Mul(k, f) }"""
IMAGE = """g (float[b, c, h, w] x) => (float[b, 1, 2] y)
    <int64[4] filter = {1, 3, 32, 32}, int64[3] rows = {0, 1, -1}, int64[2] places = {49, 2}>
    { k = ConstantOfShape(filter) v = Conv<strides = [32, 32]>(x, k) r = Reshape(v, rows)
      table = ConstantOfShape(places) y = MatMul(r, table) }"""


@pytest.mark.parametrize(
    ("text", "dims", "sizes"),
    [
        (CACHE, [], {"batch": 1, "seq": 32, "past": 32, "total": 64}),
        (CACHE, ["seq=1", "past=7"], {"batch": 1, "seq": 1, "past": 7, "total": 8}),
        (CACHE, ["seq=3", "total=10"], {"batch": 1, "seq": 3, "past": 7, "total": 10}),
        (
            CACHE.replace("total", '"past + seq"'),
            ["seq=2"],
            {"batch": 1, "seq": 2, "past": 32, "past + seq": 34},
        ),
        (CACHE.replace("total", "?"), [], {"batch": 1, "seq": 32, "past": 32, "mask[1]": 64}),
        (DECODER, [], {"b": 1, "s": 32, "t": 64, "p": 32}),
        (IMAGE, [], {"b": 1, "c": 3, "h": 224, "w": 224}),
    ],
    ids=["sum", "given terms", "given sum", "formula", "unnamed", "decoder", "image"],
)
def test_sizes_that_fit_are_found_and_printed(save, report, capsys, text, dims, sizes):
    found = report(save(text), "-b", "interpreter", *(word for dim in dims for word in ("--dim", dim)))
    assert (found["exit_status"], found["sizes"]) == (0, [sizes])
    assert ", ".join(f"{name}={size}" for name, size in sizes.items()) in capsys.readouterr().out


def test_an_impossible_combination_does_not_end_the_rest(save, report):
    found = report(
        save(CACHE), "-b", "interpreter", "--dim", "seq=2", "--dim", "past=3", "--dim", "total=4,5"
    )
    assert [one["id"] for one in found["results"] if one["scope"] == "graph"] == [
        "seq=2,past=3,total=5/graph"
    ]
    assert found["exit_status"] == 0
    (warning,) = found["warnings"]
    assert "total=4" in warning and "Mul-14 node 'y'" in warning


def test_where_no_sizes_fit_the_first_error_is_told(save, check, capsys):
    text = "g (float[n, 2] a, float[m, 3] b) => (float[n, 2] y) { y = Add(a, b) }"
    assert check(save(text), "-b", "interpreter")[0] == 2
    assert "n=1, m=1, and no sizes that fit" in capsys.readouterr().err


def test_a_model_that_makes_much_of_its_input_gets_a_short_one(save, report, monkeypatch):
    monkeypatch.setattr("dtypecheck.models.evaluating.sizes._MUCH_WORK", 1000)
    text = "g (float[1, n] x) => (float[n, n] y) { t = Transpose(x) y = Mul(t, x) }"
    assert report(save(text), "-b", "interpreter")["sizes"] == [{"n": 8}]


def test_settings_and_lengths_get_neutral_values(save):
    text = """g (float[1, n] x, int64[1] x_lengths, float[1] speed) => (float[m] y)
        { c = Cast<to = 1>(x_lengths) d = Div(c, speed) m = Cast<to = 7>(d) y = ConstantOfShape(m) }"""
    (data,) = CheckedModel(save(text)).data_sets
    assert (data.inputs["x_lengths"].tolist(), data.inputs["speed"].tolist()) == ([32], [1.0])


def loops(count, going="Identity(d)"):
    return f"""g (float[1] x) => (float[1] y) <int64 n = {{{count}}}, bool t = {{1}}> {{
        y = Loop(n, t, x) <body = b (int64 i, bool c, float[1] a) => (bool c2, float[1] a2) {{
            c2 = Identity(c)
            a2 = Loop(n, t, a) <body = bb (int64 j, bool d, float[1] e) => (bool d2, float[1] e2) {{
                d2 = {going} e2 = Neg(e) }}> }}> }}"""


@pytest.mark.parametrize(("count", "steps"), [(10**6, "1,000,001,000,000"), (2000, "4,002,000")])
def test_nested_loops_are_refused_before_they_start(save, check, capsys, count, steps):
    assert check(save(loops(count)))[0] == 2
    assert f"{steps} iterations in all" in capsys.readouterr().err


def test_a_loop_that_may_stop_is_not(save, check):
    assert check(save(loops(1001, "Not(d)")), "-b", "interpreter")[0] == 0


def test_loops_that_might_have_stopped_are_counted_together(save):
    checked = CheckedModel(save(loops(9, "And(d, d)")))
    prepared, inputs = interpreter.prepare(checked.model), checked.data_sets[0].inputs
    with within(Limits(iterations=90)):
        assert prepared.run(inputs)[0] == -inputs["x"]
    with within(Limits(iterations=89)), pytest.raises(TooLarge, match="iterations in all"):
        prepared.run(inputs)
