import json

import numpy as np
import onnx
import onnxruntime
import pytest

import dtypecheck
from dtypecheck.cli import main
from dtypecheck.models.mending import sentinels
from dtypecheck_reference import interpreter
from dtypecheck_reference.tensors import from_proto, to_proto

END = 2**63 - 1
LIMITED = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", lacks="", narrow=""):
    if any(port.name.isdigit() for port in model.graph.input):
        raise TypeError("got multiple values for an argument")
    casts = {node.output[0] for node in model.graph.node if node.op_type == "Cast"}
    for node in model.graph.node:
        if node.op_type == lacks:
            raise NotImplementedError(lacks)
        if node.op_type == narrow and node.input[0] not in casts:
            node.op_type = "Identity"
    return interpreter.prepare(model)
"""
# The mask is gathered as PyTorch's dynamo exporter writes it, or as its TorchScript exporter does.
MASKS = {
    "dynamo": ("int64[1, 1, 1, 4, 2] at = {0, 0, 0, 1, 0, 2, 0, 3}", "seen = GatherND(keep, at)"),
    "script": (
        "int64[1, 1, 1, 4] at = {0, 1, 2, 3}, int64[1] all = {-1}",
        "flat = Reshape(keep, all)  seen = Gather(flat, at)",
    ),
}
BERT = """g (int64[1, 4] ids, int64[1, 4] mask) => (float[1, 4, 6] y, float[1, 6] pooled)
<%s, float open = {0}, float shut = {-10000}, int64[4] split = {1, 4, -1, 3}, int64 first = {0}> {
    x = Gather(table, ids)  keep = Cast<to=9>(mask)  %s  bias = Where(seen, open, shut)
    heads = Reshape<allowzero=1>(x, split)
    q = Transpose<perm=[0, 2, 1, 3]>(heads)  k = Transpose<perm=[0, 2, 3, 1]>(heads)
    scores = MatMul(q, k)  masked = Add(scores, bias)  weights = Softmax(masked)  mixed = MatMul(weights, q)
    back = Transpose<perm=[0, 2, 1, 3]>(mixed)  join = Constant<value = int64[3] {1, 4, 6}>()
    y = Reshape(back, join)  pooled = Gather<axis=1>(y, first) }"""


@pytest.fixture
def mend(tmp_path):
    """Gives the report, and the new model if one was written."""

    def mend(model, *backends, **options):
        report = dtypecheck.mend(model, tmp_path / "mended.onnx", backends, **options)
        if not report.written:
            return report, None
        onnx.checker.check_model(mended := onnx.load(tmp_path / "mended.onnx"), full_check=True)
        return report, mended

    return mend


@pytest.fixture
def limited(tmp_path):
    (tmp_path / "limited.py").write_text(LIMITED, encoding="utf-8")
    return tmp_path / "limited.py"


def on_onnxruntime(model, **feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def numbers(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7).astype(np.float32).reshape(shape)


@pytest.mark.parametrize("exporter", MASKS)
def test_a_freed_bert_gives_each_row_what_it_got_alone(save, mend, exporter):
    original = onnx.load(path := save(BERT % MASKS[exporter]))
    original.graph.initializer.append(to_proto(numbers(20, 6), "table"))
    onnx.save(onnx.shape_inference.infer_shapes(original), path)
    assert [pin.constant for pin in dtypecheck.inspect(path, []).batch.pins] == ["at", "split", "join"]
    report, mended = mend(path, free_batch=True)
    assert report.exit_status() == 0
    ids = np.arange(20, dtype=np.int64).reshape(5, 4)
    mask = np.array([[1, 1, 1, 1], [1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 0, 1]], np.int64)
    alone = [on_onnxruntime(original, ids=ids[n : n + 1], mask=mask[n : n + 1]) for n in range(5)]
    for got, rows in zip(on_onnxruntime(mended, ids=ids, mask=mask), zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(got, np.concatenate(rows), atol=1e-6)


@pytest.mark.parametrize(
    ("size", "rest", "constants", "body"),
    [
        (1, "6", "int64[2] s = {1, -1}", "y = Reshape(x, s)"),
        (2, "6", "int64[1] a = {2}, int64[1] b = {-1}", "s = Concat<axis=0>(a, b)  y = Reshape(x, s)"),
        (1, "3, 3", "float[1, 1, 3] token = {1, 2, 3}", "y = Concat<axis=1>(token, x)"),
        (2, "2, 3", "int64[3] s = {2, 2, 3}", "zeros = ConstantOfShape(s)  y = Add(x, zeros)"),
        (2, "2, 3", "int64[3] s = {2, 2, 3}", "y = Expand(x, s)"),
        (
            2,
            "2, 3",
            "float[2, 2, 3] state = {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}",
            """t = Transpose<perm=[1, 0, 2]>(x)  s = Shape(t)  e = Expand(state, s)  a = Add(t, e)
            y = Transpose<perm=[1, 0, 2]>(a)""",
        ),
        (1, "2, 3", "int64[1] a = {0}, int64[1] b = {1}", "y = Slice(x, a, b)"),
        (1, "2, 6", "int64[3] s = {1, 2, 6}", 'y = Resize(x, "", "", s)'),
        (2, "3", "int64[2, 2] at = {0, 1, 1, 1}", "y = GatherND(x, at)"),
        (1, "1, 3", "int64[1, 1, 3] at = {1, 0, 1}", "y = GatherElements<axis=1>(x, at)"),
        (
            1,
            "2, 3",
            "int64[3] heads = {2, 3, 1}, int64[2] flat = {2, 3}, int64[3] back = {2, 1, 3}",
            """t = Transpose<perm=[1, 0, 2]>(x)  h = Reshape(t, heads)  s = Softmax<axis=0>(h)
            f = Reshape(s, flat)  b = Reshape(f, back)  y = Transpose<perm=[1, 0, 2]>(b)""",
        ),
        (
            1,
            "1, 1",
            "float[1, 1, 3] w = {1, 2, 3}, float[1, 1, 1] r = {0.5}, float[1, 1, 1] h = {0.25}",
            """t = Transpose<perm=[1, 0, 2]>(x)  all, last = RNN<hidden_size=1>(t, w, r, "", "", h)
            y = Transpose<perm=[1, 0, 2]>(last)""",
        ),
    ],
)
def test_each_kind_of_pin_is_freed(save, mend, size, rest, constants, body):
    path = save(f"g (float[{size}, 2, 3] x) => (float[{size}, {rest}] y) <{constants}> {{ {body} }}")
    report, mended = mend(path, free_batch=True)
    assert not report.not_mended
    x, original = numbers(4, 2, 3), onnx.load(path)
    wanted = np.concatenate([on_onnxruntime(original, x=part)[0] for part in np.split(x, 4 // size)])
    np.testing.assert_allclose(on_onnxruntime(mended, x=x[:3])[0], wanted[:3], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[1, 2] x) => (float[2] y) <int64[1] a = {0}> { y = Squeeze(x, a) }", "Squeeze"),
        ("(float[2, 1] x) => (float[2, 1] y) <float[2, 1] c = {1, 2}> { y = Add(x, c) }", "'c'"),
        ("(float[1, 2] x) => (float[1, 2] y) { y = Softmax<axis=0>(x) }", "affect one another"),
    ],
)
def test_a_batch_that_cannot_be_freed_stays_frozen(save, mend, text, words):
    report, mended = mend(path := save(f"g {text}"), free_batch=True)
    assert (report.exit_status(), mended) == (1, onnx.load(path))
    assert words in str(report.not_mended[0])


def test_a_type_conflict_gets_a_cast_that_loses_nothing(save, mend):
    model = save("""g (float[n, 3, 2] x, int32[1] small, int64[1] big) => (float[n, 6] y, int64[1] sum)
        <int32[1] rest = {-1}, double half = {0.5}> {
        n = Shape<end=1>(x)  target = Concat<axis=0>(n, rest)  flat = Reshape(x, target)  y = Mul(flat, half)
        both = Add(small, big)  sum = Add(both, small) }""")
    report, mended = mend(model)
    assert [change.place for change in report.changes] == ["target", "y", "both", "sum", "y"]
    x, small, big = numbers(2, 3, 2), np.array([1], np.int32), np.array([2**40], np.int64)
    y, total = on_onnxruntime(mended, x=x, small=small, big=big)
    assert (y.tolist(), total.tolist()) == ((x.reshape(2, 6) / 2).tolist(), [2**40 + 2])


def test_an_output_keeps_its_declared_type(save, mend):
    _, mended = mend(save("g (float16[1] a, float[1] b) => (float16[1] y) { y = Add(a, b) }"))
    (y,) = on_onnxruntime(mended, a=np.ones(1, np.float16), b=np.ones(1, np.float32))
    assert (y.dtype, y.tolist()) == (np.float16, [2])


def test_a_conflict_that_no_cast_resolves_is_said(save, mend):
    report, mended = mend(save("g (int64[1] a, uint64[1] b) => (int64[1] y) { y = Add(a, b) }"))
    assert (report.exit_status(), mended, report.not_mended[0].kind) == (1, None, "cast")


def test_sentinels_are_clamped_and_true_numbers_are_not(save, mend):
    model = save(f"""g (float[4] x, int64[1] i) => (float[3] y, float[4] z, int64[1] j)
        <int64[1] one = {{1}}, int64[1] end = {{{END}}}, int64[1] zero = {{0}}, int64[1] back = {{-1}}> {{
        y = Slice(x, one, end)  j = Sub(end, i)
        far = Constant<value_int={-END}>()  start = Unsqueeze(far, zero)
        z = Slice(x, back, start, zero, back) }}""")
    report, mended = mend(model)
    assert [item.place for item in (*report.changes, *report.notes)] == ["end", "far", "end"]
    feeds = {"x": numbers(4), "i": np.array([1], np.int64)}
    assert on_onnxruntime(mended, **feeds)[2] == END - 1
    for tensor in mended.graph.initializer:  # A runtime with 32-bit indices reads them so.
        tensor.CopyFrom(to_proto(from_proto(tensor).astype(np.int32).astype(np.int64), tensor.name))
    y, z, _ = on_onnxruntime(mended, **feeds)
    assert (y.tolist(), z.tolist()) == (feeds["x"][1:].tolist(), feeds["x"][::-1].tolist())


def test_a_change_that_alters_the_results_is_not_written(save, mend, monkeypatch):
    monkeypatch.setattr(sentinels, "_narrowed", lambda values: np.minimum(values, 2))
    text = f"""g (float[4] x) => (float[n] y) <int64[1] a = {{1}}, int64[1] b = {{{END}}}>
        {{ y = Slice(x, a, b) }}"""
    report, mended = mend(save(text))
    assert (report.exit_status(), mended, report.not_mended[0].kind) == (1, None, "proof")


@pytest.mark.parametrize("scale", [1000.0, 0.0001])
def test_nodes_that_leave_float16s_range_stay_in_float32(save, mend, scale):
    model = save(f"""g (float[n, 8] x) => (float[n, 8] y) <float s = {{{scale}}}> {{
        wide = Mul(x, s)  h = Cast<to=10>(wide)  p = Mul(h, h)  v = ReduceMean<axes=[-1]>(p)  r = Sqrt(v)
        y16 = Div(h, r)  y = Cast<to=1>(y16) }}""")
    report, mended = mend(model)
    assert (report.exit_status(), report.changes[0].place) == (0, "p")
    x = numbers(3, 8)
    wanted = x / np.sqrt((x * x).mean(-1, keepdims=True))
    assert not np.allclose(interpreter.prepare(onnx.load(model)).run([x])[0], wanted, atol=0.01)
    np.testing.assert_allclose(interpreter.prepare(mended).run([x])[0], wanted, atol=0.01)


def test_an_output_that_float16_cannot_hold_is_said(save, mend):
    text = "g (float[8] x) => (float16[8] y) <float s = {1e9}> { w = Mul(x, s)  y = Cast<to=10>(w) }"
    report, _ = mend(save(text))
    assert [(item.kind, item.place) for item in report.not_mended] == [("float16", "y")]


@pytest.mark.parametrize(
    ("fault", "dtype", "node", "words"),
    [
        ("lacks=LayerNormalization", "float", "LayerNormalization(x, x)", "function body"),
        ("narrow=Neg", "float16", "Neg(x)", "runs in float32"),
        ("narrow=Abs", "int8", "Abs(x)", "runs in int32"),
        ("lacks=Expand", "float", "Expand(x, s)", "product with ones"),
    ],
)
def test_what_a_backend_lacks_or_gets_wrong_is_replaced(
    save, mend, limited, tmp_path, fault, dtype, node, words
):
    path = save(f"g ({dtype}[8] x) => ({dtype}[8] y) <int64[1] s = {{8}}> {{ y = {node} }}")
    backend = f"{limited},{fault}"
    assert dtypecheck.check(path, [backend]).exit_status(strict=True) == 1
    report, mended = mend(path, backend)
    x = (numbers(8) * 9).astype(
        onnx.helper.tensor_dtype_to_np_dtype(mended.graph.input[0].type.tensor_type.elem_type)
    )
    assert (report.exit_status(), len(report.changes)) == (0, 1)
    assert words in report.changes[0].detail
    got, wanted = (interpreter.prepare(one).run([x])[0] for one in (mended, onnx.load(path)))
    assert got.dtype == wanted.dtype
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_a_gap_without_an_equivalent_is_said(save, mend, limited):
    report, _ = mend(save("g (float[2] x) => (float[2] y) { y = Sin(x) }"), f"{limited},lacks=Sin")
    assert (report.exit_status(), report.changes) == (1, [])
    assert "Sin has no equivalent" in report.not_mended[0].detail


def test_numeric_names_are_changed_only_for_a_backend_that_fails_on_them(save, mend, limited):
    path = save('g (float[?] "6") => (float[?] "7") { "7" = Neg("6") }')
    assert mend(path, "interpreter")[1].graph.input[0].name == "6"
    report, mended = mend(path, str(limited))
    assert (report.exit_status(), mended.graph.input[0].name) == (0, "t6")


def test_no_input_is_overwritten(save, tmp_path):
    model = onnx.load(path := save("g (float[2] x) => (float[2] y) { y = Add(x, w) }"))
    model.graph.initializer.append(to_proto(numbers(2), "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    np.save(tmp_path / "x.npy", numbers(2))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for file in before:
        flags = ["mend", str(tmp_path), "--input", f"x={tmp_path / 'x.npy'}"]
        assert main([*flags, "-o", str(file)]) == 2
        assert main([*flags, "-o", str(tmp_path / "new.onnx"), "--json", str(file)]) == 2
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_the_command_lists_its_changes(save, tmp_path, capsys):
    path = save("g (float[1, 2] x) => (float[1, 2] y) { y = Neg(a)  a = Relu(x) }")
    files = ["-o", str(tmp_path / "new.onnx"), "--json", str(tmp_path / "out.json")]
    assert main(["mend", str(path), "--free-batch", *files]) == 0
    found = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert ([change["kind"] for change in found["changes"]], found["written"]) == (["form", "batch"], True)
    assert "in batches of 1, 2 and 5, each row" in capsys.readouterr().out
