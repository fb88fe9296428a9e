"""Frees frozen batch sizes, and compares the new models row by row on onnxruntime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

import dtypecheck
from dtypecheck_reference.tensors import to_proto

HEADER = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>'
ROW, SEQUENCE = "float[1, 4] x", "float[1, 3, 4] x"
ROWS = "s = Shape(x)  n = Gather(s, i0)  ns = Unsqueeze(n, v0)"
SCALES = (1, 300, 0.001, 20, 1e-6, 0.1, 4000)


def choice(condition, then, otherwise="t = Identity(x)"):
    return f"""y = If({condition}) <then_branch = a () => (float[] t) {{ {then} }},
        else_branch = b () => (float[] t) {{ {otherwise} }}>"""


def loop(step, start="x", trips="i3"):
    return f"""yes = Constant<value = bool {{1}}>()  y = Loop({trips}, yes, {start})
        <body = b (int64 i, bool go, float[] v) => (bool on, float[] u) {{ {step}  on = Identity(go) }}>"""


def scan(data, start):
    return f"""last, y = Scan({start}, {data}) <num_scan_inputs = 1, body = b (float[] h, float[] e) =>
        (float[] k, float[] o) {{ k = Add(h, e)  o = Identity(k) }}>"""


def constant(name):
    """The name of a constant spells it: i3 and f3 are scalars, v1_m1 is [1, -1], w4_2 are 4 by 2 weights."""
    numbers = [int(part.replace("m", "-")) for part in name[1:].split("_")]
    if name[0] == "w":
        return np.sin(np.arange(1, np.prod(numbers) + 1) * 2.3).astype(np.float32).reshape(numbers)
    if name[0] == "z":
        return np.zeros(numbers, np.float32)
    return np.array(numbers if name[0] == "v" else numbers[0], np.float32 if name[0] == "f" else np.int64)


# Each has its inputs, the shape of its output, and its nodes.
SAFE = {
    "perceptron": (ROW, "1, 2", "h = Gemm(x, w4_3, w3)  r = Relu(h)  l = MatMul(r, w3_2)  y = Softmax(l)"),
    "convolutions": (
        "float[1, 2, 4, 4] x",
        "1, 3",
        "c = Conv(x, w3_2_3_3)  p = GlobalAveragePool(c)  y = Reshape(p, v1_m1)",
    ),
    "attention": (
        "float[2, 3, 4] x",
        "2, 3, 4",
        """a = Tanh(x)  h = Reshape(a, v2_3_2_2)  t = Transpose<perm=[0, 2, 1, 3]>(h)  q = Reshape(t, v4_3_2)
        k = Transpose<perm=[0, 2, 1]>(q)  s = MatMul(q, k)  p = Softmax(s)  m = MatMul(p, q)
        b = Reshape(m, v2_2_3_2)  u = Transpose<perm=[0, 2, 1, 3]>(b)  y = Reshape(u, v2_3_4)""",
    ),
    "maximum of each row": (ROW, "1, 4", "m = ReduceMax(x, v1)  d = Div(x, m)  y = Reshape(d, v1_4)"),
    "tokens merged with rows": (
        "float[4, 3, 4] x",
        "4, 3, 2",
        "f = Reshape(x, v12_4)  m = Gemm(f, w4_2)  y = Reshape(m, v4_3_2)",
    ),
    "recurrent": (
        SEQUENCE,
        "1, 1, 2",
        """t = Transpose<perm=[1, 0, 2]>(x)  all, h = GRU<hidden_size=2>(t, w1_6_4, w1_6_2, "", "", z1_1_2)
        y = Transpose<perm=[1, 0, 2]>(h)""",
    ),
    "rows on the second axis": (SEQUENCE, "3, 1, 4", "y = Transpose<perm=[1, 0, 2]>(x)"),
    "running sum": (ROW, "1, 4", "y = CumSum(x, i1)"),
    "best two": (ROW, "1, 2", "y, at = TopK(x, v2)"),
    "einsum": (SEQUENCE, "1, 3, 3", 'y = Einsum<equation="bik,bjk->bij">(x, x)'),
    "padding": (ROW, "1, 6", "y = Pad(x, v0_1_0_1)"),
    "first eight rows": (ROW, "1, 4", "p = Slice(x, v0, v8, v0)  y = Reshape(p, v1_4)"),
    "first million rows": (ROW, "1, 2", "y = Slice(x, v0_0, v1000000_2)"),
    "all rows": (ROW, "1, 2", f"y = Slice(x, v0_1, v{2**63 - 1}_3)"),
    "as many rows as there are": (ROW, "1, 4", f"{ROWS}  y = Slice(x, v0, ns, v0)"),
    "halves of features": ("float[3, 4] x", "3, 2", "a, b = Split<axis=1, num_outputs=2>(x)  y = Mul(a, b)"),
    "sequence of columns": (ROW, "1, 1", "s = SplitToSequence<axis=1>(x)  y = SequenceAt(s, i2)"),
    "two passes in one batch": (
        ROW,
        "1, 4",
        """m = Neg(x)  c = Concat<axis=0>(x, m)  r = Relu(c)
        a, b = Split<num_outputs=2>(r)  y = Add(a, b)""",
    ),
    "class token": (
        SEQUENCE,
        "1, 4, 4",
        f"""{ROWS}  e = Concat<axis=0>(ns, vm1_m1)  open = Equal(e, im1)  full = Where(open, i1, e)
        token = Expand(w1_1_4, full)  y = Concat<axis=1>(token, x)""",
    ),
    "size over rows": (
        SEQUENCE,
        "1, 12",
        f"{ROWS}  all = Size(x)  k = Div(all, ns)  to = Concat<axis=0>(ns, k)  y = Reshape(x, to)",
    ),
    "at least one row": (
        ROW,
        "1, 4",
        f"{ROWS}  k = Max(ns, v1)  to = Concat<axis=0>(k, v4)  y = Reshape(x, to)",
    ),
    "token counted from the end": (
        SEQUENCE,
        "1, 4",
        """m = ReduceMax<keepdims=0>(x, v2)  best = ArgMax<axis=1, keepdims=0>(m)  at = Sub(best, i3)
        f = Reshape(x, v3_4)  y = Gather(f, at)""",
    ),
    "type of the rows": (ROW, "1, 4", "k = CastLike(i2, x)  y = Mul(x, k)"),
    "masked assignment": (
        ROW,
        "1, 4",
        """big = Greater(x, f0)  found = NonZero(big)  at = Transpose(found)  some = GatherND(x, at)
        roots = Sqrt(some)  y = ScatterND(x, at, roots)""",
    ),
    "branch on a width": (
        ROW,
        "1, 4",
        f"{ROWS}  k = Gather(s, i1)  c = Equal(k, i4)  " + choice("c", "t = Neg(x)"),
    ),
    "equal branches": (
        ROW,
        "1, 4",
        f"{ROWS}  c = Greater(n, i16)  " + choice("c", "t = Add(x, x)", "t = Mul(x, f2)"),
    ),
    "loop": (ROW, "1, 4", loop("m = MatMul(v, w4_4)  u = Tanh(m)")),
    "scan over time": (
        SEQUENCE,
        "3, 1, 4",
        "t = Transpose<perm=[1, 0, 2]>(x)  h0 = Gather(t, i0)  " + scan("t", "h0"),
    ),
    "vendor's operator": (ROW, "1, 4", "y = com.microsoft.SampleOp(x)"),
    "large": ("float[1, 20000] x", "1, 20000", "y = LpNormalization<axis=1>(x)"),
}
HIDDEN = "d = Sub(x, f5)  r = Relu(d)"  # It is zero on the inputs that mend generates.
MIXES, NO_ROWS, PINNED = "affect one another", "cannot be told apart", "holds for one batch size"
# The last part is what the refusal says.
TREACHEROUS = {
    "shared maximum": (ROW, "m = ReduceMax(x)  f = Sub(m, f8)  y = Max(x, f)", "at ReduceMax"),
    "hidden mean": (ROW, f"{HIDDEN}  m = ReduceMean(r, v0)  y = Sub(x, m)", "at ReduceMean"),
    "hidden running sum": (ROW, f"{HIDDEN}  y = CumSum(r, i0)", "at CumSum"),
    "hidden norm": (SEQUENCE, f"{HIDDEN}  y = MeanVarianceNormalization<axes=[0, 2]>(r)", MIXES),
    "hidden shift": (ROW, f"{HIDDEN}  y = Pad(r, v1_0_m1_0)", "at Pad"),
    "hidden by a reshape": (
        ROW,
        f"{HIDDEN}  {ROWS}  to = Concat<axis=0>(v4, ns)  t = Reshape(r, to)  y = Transpose(t)",
        "at Reshape",
    ),
    "large softmax": ("float[1, 20000] x", "y = Softmax<axis=0>(x)", "at Softmax"),
    "large einsum": ("float[1, 20000] x", 'y = Einsum<equation="bi,ci->bi">(x, x)', "at Einsum"),
    "time first": ("float[6, 1, 2] x", "y = LSTM<hidden_size=1>(x, w1_4_2, w1_4_1)", "at LSTM"),
    "one step, time first": ("float[1, 1, 2] x", "y = RNN<hidden_size=1>(x, w1_1_2, z1_1_1)", "at RNN"),
    "shared scale": (
        ROW,
        "q, s, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, s, z)",
        "DynamicQuantize",
    ),
    "last hundred rows": (ROW, "y = Slice(x, vm100, v2147483647, v0)", PINNED),
    "first nine rows": ("float[2, 4] x", "y = Slice(x, v0, v9, v0)", PINNED),
    "rows in reverse": (ROW, f"{HIDDEN}  y = Slice(r, vm1, vm2147483648, v0, vm1)", PINNED),
    "first row": (ROW, f"{HIDDEN}  first = Gather(r, i0)  y = Sub(x, first)", PINNED),
    "first of a sequence": (
        ROW,
        f"{HIDDEN}  s = SplitToSequence(r)  first = SequenceAt(s, i0)  y = Sub(x, first)",
        "SplitToSequence",
    ),
    "rows from the tenth on": (
        ROW,
        "rest = Slice(x, v9, v2147483647, v0)  y = Concat<axis=0>(x, rest)",
        PINNED,
    ),
    "target of at most 64 rows": (
        ROW,
        f"{ROWS}  k = Min(ns, v64)  to = Concat<axis=0>(k, vm1)  y = Reshape(x, to)",
        "in a batch of 65",
    ),
    "columns up to the size": (
        ROW,
        f"{ROWS}  end = Sub(v24, ns)  y = Slice(x, v0, end, v1)",
        "in a batch of 21",
    ),
    "remainder of the size": (
        ROW,
        f"{ROWS}  k = Mod(ns, v30)  to = Concat<axis=0>(k, vm1)  y = Reshape(x, to)",
        "in a batch of 31",
    ),
    "hidden clip in large batches": (
        ROW,
        f"{ROWS}  c = Greater(n, i12)  " + choice("c", "t = Clip(x, fm6, f6)"),
        "different results",
    ),
    "rows as channels": (SEQUENCE, "u = Unsqueeze(x, v0)  y = LRN<size=3>(u)", "at LRN"),
    "a twentieth more rows": (
        ROW,
        's = Constant<value_floats=[1.05, 1.0]>()  y = Resize(x, "", s)',
        "at Resize",
    ),
    "similarity of rows": (ROW, "t = Transpose(x)  g = MatMul(t, x)  y = MatMul(x, g)", "at MatMul"),
    "triangle": (ROW, "y = Trilu(x, im40)", "at Trilu"),
    "pairs of rows": ("float[2, 4] x", "p = Reshape(x, vm1_8)  s = Softmax(p)  y = Reshape(s, vm1_4)", MIXES),
    "rows side by side": (SEQUENCE, "y = Flatten<axis=0>(x)", "merged"),
    "divided by the size": (ROW, f"{HIDDEN}  {ROWS}  k = Cast<to=1>(n)  y = Div(r, k)", "Div"),
    "at most 64 rows": (ROW, f"{ROWS}  k = Min(ns, v64)  y = Slice(x, v0, k, v0)", "Slice"),
    "table of 32 rows": (ROW, f"{ROWS}  t = Slice(z32_4, v0, ns, v0)  y = Add(x, t)", "Add"),
    "table of positions": (
        ROW,
        f"{ROWS}  at = Range(i0, n, i1)  t = Gather(z50_4, at)  y = Add(x, t)",
        "Add",
    ),
    "rows past 40": (
        ROW,
        f"{ROWS}  at = Range(i0, n, i1)  c = Less(at, i40)  u = Unsqueeze(c, v1)  y = Where(u, x, f0)",
        "Where",
    ),
    "size in blocks": (ROW, f"{ROWS}  b = Div(n, i48)  k = Cast<to=1>(b)  y = Add(x, k)", "Add"),
    "size in a byte": (
        ROW,
        f"{ROWS}  b = Cast<to=2>(ns)  k = Cast<to=7>(b)  y = Slice(x, v0, k, v0)",
        "Cast",
    ),
    "square of the size": (
        ROW,
        f"{ROWS}  q = Mul(n, n)  c = Greater(q, i400)  " + choice("c", "t = Neg(x)"),
        "Mul",
    ),
    "branch on 12 rows": (
        ROW,
        f"{ROWS}  c = Equal(n, i12)  " + choice("c", "t = Neg(x)"),
        "different results",
    ),
    "branch on one row": (
        "float[4, 4] x",
        f"{ROWS}  c = Equal(n, i1)  " + choice("c", "t = Neg(x)"),
        "in a batch of 1",
    ),
    "branch on a million rows": (
        ROW,
        f"{ROWS}  c = Greater(n, i1000000)  " + choice("c", "t = Identity(x)"),
        "too large to try",
    ),
    "branch on a flag": (f"{ROW}, bool c", choice("c", "t = Neg(x)"), "not static"),
    "bound in a branch": (ROW, "c = Less(i0, i1)  " + choice("c", "t = Slice(x, v0, v30, v0)"), "inside If"),
    "mixing in the other branch": (
        "float[1, width] x",
        f"{ROWS}  k = Gather(s, i1)  c = Greater(k, i100)  " + choice("c", "t = Softmax<axis=0>(x)"),
        "inside If",
    ),
    "mixing in a loop": (ROW, loop("m = ReduceMax(v)  f = Sub(m, f8)  u = Max(v, f)"), "inside Loop"),
    "loop over the size": (ROW, f"{HIDDEN}  {ROWS}  " + loop("u = Add(v, v)", "r", "n"), "Loop"),
    "scan over rows": (ROW, f"{HIDDEN}  " + scan("r", "z4"), "Scan"),
    "mean of the selected": (
        ROW,
        """big = Greater(x, f5)  found = NonZero(big)  at = Transpose(found)  some = GatherND(x, at)
        shares = Softmax(some)  y = ScatterND(x, at, shares)""",
        f"{NO_ROWS} at Softmax",
    ),
    "selected elements": (ROW, "big = Greater(x, f5)  at = NonZero(big)  y = Cast<to=1>(at)", NO_ROWS),
    "shared noise": (ROW, "e = RandomNormal<shape=[1, 4]>()  y = Add(x, e)", "random draw"),
}


def build(path, inputs, shape, body):
    model = onnx.parser.parse_model(f"{HEADER} g ({inputs}) => (float[{shape}] y) {{ {body} }}")
    names = re.findall(r"(?<=[( ])[fivwz]m?\d[m\d_]*(?=[,)])", body)
    model.graph.initializer.extend(to_proto(constant(name), name) for name in dict.fromkeys(names))
    onnx.save(model, path)
    return path


def assert_rows_are_kept(original, mended):
    old, new = (onnxruntime.InferenceSession(str(path)) for path in (original, mended))
    (size, *rest), shape = old.get_inputs()[0].shape, new.get_outputs()[0].shape
    axis = shape.index("batch")
    x = np.sin(np.arange(72 * np.prod(rest)) * 1.7).reshape(72, -1) * np.resize(SCALES, (72, 1))
    x = x.astype(np.float32).reshape(72, *rest)
    alone = np.concatenate([old.run(None, {"x": part})[0] for part in np.split(x, 72 // size)], axis)
    for count in (1, 2, 3, 9, 17, 70):
        (together,) = new.run(None, {"x": x[:count]})
        assert together.shape == alone.take(range(count), axis).shape
        for n in range(count):
            wanted = alone.take(n, axis)
            np.testing.assert_allclose(together.take(n, axis), wanted, atol=1e-3 * np.abs(wanted).max())


@pytest.mark.parametrize("name", SAFE)
def test_each_row_of_a_freed_model_gets_what_it_got_alone(tmp_path, name):
    original = build(tmp_path / "model.onnx", *SAFE[name])
    report = dtypecheck.mend(original, tmp_path / "mended.onnx", free_batch=True)
    assert not report.not_mended
    assert_rows_are_kept(original, tmp_path / "mended.onnx")


@pytest.mark.parametrize("name", TREACHEROUS)
def test_a_model_whose_rows_may_not_stay_apart_keeps_its_batch_size(tmp_path, name):
    inputs, body, words = TREACHEROUS[name]
    original = build(tmp_path / "model.onnx", inputs, "", body)
    report = dtypecheck.mend(original, tmp_path / "mended.onnx", free_batch=True)
    assert report.exit_status() == 1
    assert words in report.not_mended[0].detail
    assert onnx.load(tmp_path / "mended.onnx").graph.input == onnx.load(original).graph.input


def test_rows_that_mix_in_a_batch_that_is_free_already_are_a_note(tmp_path):
    original = build(tmp_path / "model.onnx", "float[n, 4] x", "n, 4", "y = Softmax<axis=0>(x)")
    report = dtypecheck.mend(original, tmp_path / "mended.onnx", free_batch=True)
    assert (report.exit_status(), report.changes) == (0, [])
    assert MIXES in report.notes[0].detail


def test_each_row_may_have_noise_of_its_own(tmp_path):
    body = "s = Shape(x)  blank = ConstantOfShape(s)  e = RandomNormalLike(blank)  y = Add(x, e)"
    original, mended = build(tmp_path / "model.onnx", ROW, "1, 4", body), tmp_path / "mended.onnx"
    assert dtypecheck.mend(original, mended, free_batch=True).exit_status() == 0
    (y,) = onnxruntime.InferenceSession(str(mended)).run(None, {"x": np.zeros((3, 4), np.float32)})
    assert len(np.unique(y, axis=0)) == 3


def test_an_empty_input_has_rows_too(tmp_path):
    inputs, body = "float[n, 2, 4] x, float[n, past, 4] cache", "y = Concat<axis=1>(cache, x)"
    batch = dtypecheck.inspect(build(tmp_path / "model.onnx", inputs, "", body), [], dims={"past": [0]}).batch
    assert (batch.size, batch.pins, batch.mixing, batch.stopped) == (1, (), (), "")
