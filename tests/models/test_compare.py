"""Tests `compare`, and what `mend` does with its suspects."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import dtypecheck
from dtypecheck.cli import main
from dtypecheck.models.spread.drift import UNBOUNDED, difference_of
from dtypecheck_reference import interpreter
from dtypecheck_reference.graphs.names import names_in, rename

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
LAYERS = """g (float[batch, 16] x) => (float[batch, 16] logits) <float half = {0.5}> {
    [in] a = MatMul(x, w1)  [bias] b = Add(a, b1)  [act] c = Relu(b)  [mid] d = MatMul(c, w2)
    [scale] e = Mul(d, half)  [soft] f = Softmax<axis = 1>(e)  [skip] h = Add(f, c)
    [out] logits = MatMul(h, w3) }"""
# T5's bucket of a position: the distance 16 lies on a boundary. Beside it, a norm overflows in float16.
BUCKET = """g (float[4, 16] x) => (float[4, 16] y)
<int64[4] distance = {9, 16, 20, 5}, float eight = {8}, float ln = {2.7725887}, float big = {%s}> {
    d = Cast<to = 1>(distance)  r = Div(d, eight)  l = Log(r)  q = Div(l, ln)  s = Mul(q, eight)
    [bucket] b = Cast<to = 7>(s)  bias = Gather(w1, b)
    p = MatMul(x, w2)  h = Mul(p, big)  [square] sq = Mul(h, h)  m = ReduceMean(sq)  rms = Sqrt(m)
    n = Div(h, rms)  y = Add(n, bias) }"""
WRONG_SOFTMAX = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", fused=""):
    producers = {node.output[0]: node.op_type for node in model.graph.node}
    shown = {port.name for port in model.graph.output}
    for node in model.graph.node:
        is_fused = producers.get(node.input[0]) == "Mul" and node.input[0] not in shown
        if node.op_type == "Softmax" and (is_fused or not fused):
            node.op_type = "Hardmax"
    return interpreter.prepare(model)
"""


def weight(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.5, shape).astype(np.float32)


WEIGHTS = {"w1": weight(1, 16, 16), "w2": weight(2, 16, 16), "w3": weight(3, 16, 16), "b1": weight(4, 16)}


def built(text, *changes, **weights):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    model = onnx.parser.parse_model(HEADER + text)
    used = {name for node in model.graph.node for name in node.input}
    tensors = (numpy_helper.from_array(x, name) for name, x in (WEIGHTS | weights).items() if name in used)
    model.graph.initializer.extend(tensors)
    return model


def renamed(model):
    ports = {port.name for port in (*model.graph.input, *model.graph.output)}
    rename(model.graph, {name: f"t{n}" for n, name in enumerate(names_in(model.graph)) if name not in ports})
    return model


def halved(model):
    from dtypecheck.worker.rewriters.onnxruntime_float16 import rewrite

    return rewrite(model)


def quantised(high, source="b"):
    """Quantises the Relu's result, and drops the Relu as quantisers do."""
    pair = f"[quantise] q = QuantizeLinear({source}, step, zero)  c = DequantizeLinear(q, step, zero)"
    return built(LAYERS, "[act] c = Relu(b)", pair, step=np.float32(high / 255), zero=np.uint8(0))


@pytest.fixture
def saved(tmp_path):
    def saved(*models):
        paths = [tmp_path / f"{number}.onnx" for number in range(len(models))]
        for model, path in zip(models, paths, strict=True):
            onnx.save(model, path)
        return paths

    return saved


@pytest.fixture
def compare(saved):
    return lambda *models, backends=(), **options: dtypecheck.compare(
        *saved(*models), backends=backends, **options
    )


def named(report):
    return [(one.node, one.kind) for one in report.suspects]


def error_of(run, first, second, **feeds):
    wanted, got = (run(model, feeds)[0] for model in (first, second))
    return np.linalg.norm(wanted - got) / np.linalg.norm(wanted)


def on_onnxruntime(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def on_interpreter(model, feeds):
    return interpreter.prepare(model).run(feeds)


def test_the_command_gives_the_error_the_suspect_and_each_nodes_own_error(saved, tmp_path, capsys):
    first, second = built(LAYERS), built(LAYERS, w2=WEIGHTS["w2"] * 1.5)
    np.save(tmp_path / "x.npy", x := weight(5, 3, 16))
    flags = ["--input", f"x={tmp_path / 'x.npy'}", "--json", str(tmp_path / "out.json")]
    assert main(["compare", *map(str, saved(first, second)), *flags]) == 1
    report = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    (output,), (suspect,) = report["outputs"], report["suspects"]
    error = error_of(on_onnxruntime, first, second, x=x)
    assert output["relative_error"] == pytest.approx(error, rel=1e-3)
    assert output["sqnr"] == pytest.approx(-20 * np.log10(error), rel=1e-3)
    tops = [on_onnxruntime(model, {"x": x})[0].argmax(-1) for model in (first, second)]
    assert output["top1"] == np.mean(tops[0] == tops[1])
    assert [suspect[key] for key in ("node", "op", "kind")] == ["mid", "MatMul", "changed-weight"]
    assert (suspect["error_after"], suspect["share"]) == (0, 1)
    nodes = {node["node"]: node for node in report["nodes"]}
    assert [name for name, node in nodes.items() if node["own_error"]] == ["mid"]
    assert [nodes[name]["error"] for name in ("act", "mid", "scale")] == pytest.approx([0, 0.5, 0.5])
    assert nodes["in"]["high"] == pytest.approx((x @ WEIGHTS["w1"]).max())
    assert "1. MatMul node 'mid', changed-weight" in capsys.readouterr().out


CHANGES = {
    "operator": (["Add(f, c)", "Sub(f, c)"], "skip", "changed-operator"),
    "dropped": (["Relu(b)", "Identity(b)"], "act", "changed-operator"),
    "attribute": (["axis = 1", "axis = 0"], "soft", "changed-operator"),
    "operand": (["Add(f, c)", "Add(f, b)"], "skip", "changed-operator"),
    "scalar": (["{0.5}", "{0.6}"], "scale", "changed-weight"),
    "inserted": (
        ["[mid] d = MatMul(c,", "[new] n = Tanh(c)  [mid] d = MatMul(n,"],
        "new",
        "changed-operator",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_the_only_suspect_though_no_name_is_shared(compare, change):
    edits, node, kind = CHANGES[change]
    report = compare(built(LAYERS), renamed(built(LAYERS, *edits)), dims={"batch": [4]})
    assert named(report) == [(node, kind)]


def test_a_fused_copy_is_equal_and_a_fault_in_it_is_found(compare):
    fusion = "[in] a = MatMul(x, w1)  [bias] b = Add(a, b1)", "[fused] b = Gemm(x, w1, b1)"
    report = compare(built(LAYERS), renamed(built(LAYERS, *fusion)))
    assert report.agrees and not report.suspects
    assert (report.unmatched_first, report.unmatched_second) == (("in",), ())
    assert [(one.first_tensor, one.matched_by) for one in report.nodes[:2]] == [
        ("b", "value"),
        ("c", "structure"),
    ]
    report = compare(built(LAYERS), renamed(built(LAYERS, *fusion, b1=-WEIGHTS["b1"])))
    assert named(report) == [("fused", "changed-weight")]


def test_a_changed_projection_is_not_taken_for_the_one_beside_it(compare):
    text = """g (float[4, 16] x) => (float[4, 16] y) { [query] q = MatMul(x, w1)  k = MatMul(x, w2)
        a = Tanh(q)  b = Sin(k)  y = Mul(a, b) }"""
    report = compare(built(text), renamed(built(text, w1=WEIGHTS["w2"] * 1.3)))
    assert named(report) == [("query", "changed-weight")]


def test_a_loud_change_that_reaches_no_output_is_no_suspect(compare):
    shifted = "[soft] f = Softmax<axis = 1>(e)", "[shift] s = Add(e, shift)  [soft] f = Softmax<axis = 1>(s)"
    first = built(LAYERS, *shifted, shift=np.float32(0))
    second = built(LAYERS, *shifted, shift=np.float32(9), w3=WEIGHTS["w3"] * 1.01)
    assert named(compare(first, second, verify=False))[0] == ("shift", "changed-weight")
    assert named(compare(first, second)) == [("out", "changed-weight")]


@pytest.mark.parametrize(("high", "kinds"), [(6, []), (0.3, ["saturation"]), (900, ["underflow"])])
def test_a_bad_range_is_named(compare, high, kinds):
    report = compare(built(LAYERS), quantised(high))
    assert (report.tolerance, report.tolerance_from, report.agrees) == (0.1, "uint8", not kinds)
    assert named(report) == [("quantise", kind) for kind in kinds]
    (node,) = (one for one in report.nodes if one.node == "quantise")
    assert (node.first_tensor, node.limit_low, node.limit_high) == ("c", 0, pytest.approx(high))


def test_bad_ranges_that_hide_each_other_come_before_a_smaller_change(compare):
    text = """g (float[8, 16] x) => (float[8, 16] y) <float s = {0.001}, int8 z = {0}, float k = {1}>
        { a = Sin(x)  b = Neg(a)  y = Mul(b, k) }"""
    early = "[early] p = QuantizeLinear(x, s, z)  d = DequantizeLinear(p, s, z)  a = Sin(d)"
    late = "[late] q = QuantizeLinear(a, s, z)  e = DequantizeLinear(q, s, z)  b = Neg(e)"
    report = compare(built(text), built(text, "a = Sin(x)", early, "b = Neg(a)", late, "{1}", "{0.7}"))
    assert named(report) == [("early", "saturation"), ("late", "saturation"), ("y", "changed-weight")]


def test_a_bad_range_is_named_between_quantised_operators(compare):
    first = built("g (float[4, 16] x) => (float[4, 16] y) { a = MatMul(x, w1)  y = MatMul(a, w2) }")
    text = """g (float[4, 16] x) => (float[4, 16] y)
    <float sx = {0.008}, float sw = {0.0125}, float sa = {0.004}, float sy = {0.1}, int8 z = {0}> {
        qx = QuantizeLinear(x, sx, z)  [one] qa = QLinearMatMul(qx, sx, z, q1, sw, z, sa, z)
        [two] qy = QLinearMatMul(qa, sa, z, q2, sw, z, sy, z)  y = DequantizeLinear(qy, sy, z) }"""
    levels = {f"q{n}": np.rint(WEIGHTS[f"w{n}"] / 0.0125).clip(-127, 127).astype(np.int8) for n in (1, 2)}
    report = compare(first, built(text, **levels))
    assert named(report) == [("one", "saturation")]
    assert report.suspects[0].error_after < 0.05


def test_a_flip_shows_on_onnxruntime_and_the_overflow_that_it_hides_on_the_interpreter(compare):
    models = built(BUCKET % 1000), halved(built(BUCKET % 1000))
    found = [(one.backend, one.node, one.kind) for one in compare(*models).suspects]
    assert found == [("onnxruntime", "bucket", "flip"), ("interpreter", "square", "overflow")]


def test_an_underflow_fails_by_default_and_is_noted_on_a_backend_that_hides_it(compare):
    models = [built(BUCKET % 1e-5, "16, 20", "17, 20") for _ in range(2)]
    report = compare(models[0], second := halved(models[1]))
    assert [one.agrees for one in report.outputs] == [True, False]
    assert report.suspects[0].kind == "underflow" and "square" in report.suspects[0].nodes
    report = compare(models[0], second, backends=["onnxruntime"])
    assert report.agrees and "as on a GPU" in report.notes[0]


def test_integers_and_shapes_must_agree_whatever_the_tolerance(compare):
    text = """g (float[2, 16] x) => (int64[2] i, float[2, n] y)
        { i = ArgMax<axis = 1, keepdims = 0>(x)  y = Neg(x) }"""
    second = built(text, "ArgMax", "ArgMin", "Neg(x)", "Concat<axis = 1>(x, x)")
    report = compare(built(text), second, tolerance=100)
    assert [one.problem for one in report.outputs] == [
        "differs from the first's at 2 of 2 elements",
        "has the shape [2, 32], not [2, 16]",
    ]
    assert report.exit_status() == 1 and {one.node for one in report.suspects} == {"i", "y"}


def test_the_worst_of_many_sets_is_examined(compare, tmp_path):
    (folder := tmp_path / "sets").mkdir()
    for name, size in (("dim", 0.01), ("bright", 10), ("dark", 0.001)):
        np.savez(folder / name, x=weight(5, 2, 16) * size)
    report = compare(built(LAYERS), quantised(3), inputs=[str(folder)])
    assert (report.data_sets, report.examined_set, report.outputs[0].data_set) == (3, *["bright.npz"] * 2)
    assert named(report) == [("quantise", "saturation")]
    report = compare(built(LAYERS), quantised(3), inputs=[str(folder / x) for x in ("dim.npz", "dark.npz")])
    assert report.agrees and report.data_sets == 2


@pytest.mark.parametrize("option", ["", ",fused=yes"])
def test_the_node_that_one_of_two_backends_gets_wrong_is_named(compare, tmp_path, option):
    (backend := tmp_path / "wrong.py").write_text(WRONG_SOFTMAX, encoding="utf-8")
    report = compare(built(LAYERS), backends=[f"{backend}{option}", "onnxruntime"])
    assert report.suspects[0].node in (["soft", "scale"] if option else ["soft"])
    assert report.suspects[0].kind == "changed-operator" and report.suspects[0].error_after < 1e-6
    assert "wrong.py" in report.notes[0]


def test_random_nodes_draw_alike_and_unknown_operators_are_run(compare):
    text = """g (float[4, 4] x) => (float[4, 4] y) <float k = {2}>
        { r = RandomNormalLike(x)  s = Add(x, r)  i = com.microsoft.Inverse(s)  [last] y = Mul(i, k) }"""
    assert compare(built(text), renamed(built(text))).agrees
    assert named(compare(built(text), renamed(built(text, "{2}", "{3}")))) == [("last", "changed-weight")]


def test_the_branch_that_is_taken_is_entered_and_its_types_set_the_tolerance(compare, tmp_path):
    text = """g (float[4, 16] x, bool cached) => (float[4, 16] y) { y = If(cached) <
        then_branch = t () => (float[4, 16] o) { a = MatMul(x, w)  [inner] b = Tanh(a)  o = Neg(b) },
        else_branch = e () => (float[4, 16] p) { p = Abs(x) }> }"""
    rounded = "[inner] b = Tanh(a)", "h = Cast<to = 10>(a)  [inner] s = Sin(h)  b = Cast<to = 1>(s)"
    models = built(text), built(text, *rounded)
    for model in models:
        model.graph.initializer.append(numpy_helper.from_array(WEIGHTS["w1"], "w"))
    np.savez(tmp_path / "cached.npz", cached=np.array(True))
    report = compare(*models, inputs=[str(tmp_path / "cached.npz")])
    assert (report.tolerance_from, named(report)) == ("float16", [("inner", "changed-operator")])
    report = dtypecheck.mend(tmp_path / "0.onnx", tmp_path / "mended.onnx", float16=True)
    assert "with the 1 product inside it" in report.not_mended[0].detail


def test_bad_usage_is_refused(saved, capsys):
    first, second = map(str, saved(built(LAYERS), built(LAYERS, "x) =>", "x, float z) =>")))
    for arguments, words in [
        (["compare", first, second], "Only the second model has the input 'z'"),
        (["compare", first, first, "--tolerance", "nan"], "--tolerance must be"),
        (["mend", first, "--original", second, "-o", second], "never overwrites"),
        (["mend", first, "--tolerance", "1", "-o", f"{first}.onnx"], "--tolerance needs"),
    ]:
        assert main(arguments) == 2
        assert words in capsys.readouterr().err


def test_masks_are_equal_however_low_and_hide_no_error():
    wanted = np.array([3, 4, np.finfo(np.float32).min], np.float32)
    assert difference_of(wanted, np.array([3, 5, -np.inf], np.float16)).relative == pytest.approx(0.2)
    assert difference_of(wanted, np.array([3, 4, 0], np.float16)).relative == pytest.approx(1)
    assert difference_of(np.array([np.inf, 1]), np.array([7.0, 1])).relative == UNBOUNDED
    assert difference_of(np.array([np.nan, 1]), np.array([np.nan, 1])).relative == 0


def mended(path, **options):
    report = dtypecheck.mend(path, target := path.with_name("mended.onnx"), **options)
    onnx.checker.check_model(model := onnx.load(target), full_check=True)
    return report, model


def types_of(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {one.name: one.type.tensor_type.elem_type for one in (*graph.value_info, *graph.output)}
    return [(node.op_type, types[node.output[0]]) for node in graph.node if node.op_type != "Cast"]


@pytest.mark.parametrize("way", ["converts", "restores"])
def test_mend_keeps_the_bucket_and_the_norm_in_float32(saved, way):
    original, narrow = saved(first := built(BUCKET % 1000), halved(built(BUCKET % 1000)))
    report, model = mended(original, float16=True) if way == "converts" else mended(narrow, original=original)
    assert report.exit_status() == 0
    assert {"bucket", "square"} <= {change.place for change in report.changes}
    in_float16 = [op for op, code in types_of(model) if code == onnx.TensorProto.FLOAT16]
    assert in_float16[:3] == ["Gather", "MatMul", "Mul"]
    for run in (on_onnxruntime, on_interpreter):
        assert error_of(run, first, model, x=weight(6, 4, 16)) < 0.002


def test_mend_keeps_only_what_the_tolerance_needs(saved):
    text = """g (float[8, 16] x) => (float[8, 16] y) <float far = {200}> {
        a = MatMul(x, w1)  b = Tanh(a)  c = Add(b, far)  d = Sub(c, far)  y = MatMul(d, w2) }"""
    (path,) = saved(first := built(text))
    _, model = mended(path, float16=True)
    assert [op for op, code in types_of(model) if code == onnx.TensorProto.FLOAT] == ["Add", "Sub"]
    assert error_of(on_interpreter, first, model, x=weight(6, 8, 16)) < 0.005
    _, model = mended(path, float16=True, tolerance=0.2)
    assert {code for _, code in types_of(model)} == {onnx.TensorProto.FLOAT16}


def test_mend_converts_around_what_has_to_stay_in_float32(saved):
    text = """g (float[1, 1, 4, 4] x, bool c) => (float[1, 1, 8, 8] y, float[1, 1, 4, 4] z)
    <float[4] scales = {1, 1, 2, 2}> {
        z = Tanh(x)  n = Shape(z)  ones = ConstantOfShape<value = float[1] {1}>(n)  a = Add(z, ones)
        b = If(c) <then_branch = t () => (float[1, 1, 4, 4] o) { o = Neg(a) },
                   else_branch = e () => (float[1, 1, 4, 4] p) { p = Abs(a) }>
        y = Resize(b, , scales) }"""
    report, model = mended(*saved(first := built(text)), float16=True)
    assert report.exit_status() == 0
    assert [op for op, code in types_of(model) if code == onnx.TensorProto.FLOAT] == ["If"]
    assert error_of(on_onnxruntime, first, model, x=weight(6, 1, 1, 4, 4), c=np.array(True)) < 0.002


def test_mend_takes_a_bad_range_out_and_leaves_a_good_one(saved):
    second = quantised(0.3)
    good = onnx.parser.parse_graph(
        "g () => () { q2 = QuantizeLinear(h, s, zero)  h2 = DequantizeLinear(q2, s, zero) }"
    )
    for node in good.node:
        second.graph.node.insert(len(second.graph.node) - 1, node)
    second.graph.node[-1].input[0] = "h2"
    second.graph.initializer.append(numpy_helper.from_array(np.float32(0.03), "s"))
    first = built(LAYERS)
    first.opset_import[0].version = 17
    original, narrow = saved(first, second)
    report, model = mended(narrow, original=original)
    assert [change.place for change in report.changes] == ["quantise"]
    assert [node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"] == ["q2"]
    assert error_of(on_onnxruntime, first, model, x=weight(6, 4, 16)) < 0.02


@pytest.mark.parametrize("dtype", ["float", "float16", "bfloat16"])
@pytest.mark.parametrize("other", ["Neg", "Identity"])
def test_a_small_generated_input_has_both_signs(tmp_path, dtype, other):
    text = '<ir_version: 8, opset_import: ["": 17]> g ({0}[2] x) => ({0}[2] y) {{ y = {1}(x) }}'
    paths = [tmp_path / f"{op}.onnxtxt" for op in ("Abs", other)]
    for path in paths:
        path.write_text(text.format(dtype, path.stem), encoding="utf-8")
    for seed in range(3):
        report = dtypecheck.compare(*paths, ["jit"], seed=seed, verify=False)
        assert not report.outputs[0].agrees


@pytest.mark.parametrize("tolerance", [None, 0, 0.5])
def test_integers_in_place_of_equal_floats_differ(tmp_path, tolerance):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => ({}[4] y) {{ f = Floor(x) y = {}(f) }}'
    first, second = tmp_path / "float.onnxtxt", tmp_path / "int.onnxtxt"
    first.write_text(text.format("float", "Identity"), encoding="utf-8")
    second.write_text(text.format("int64", "Cast<to = 7>"), encoding="utf-8")
    (output,) = dtypecheck.compare(first, second, ["jit"], tolerance=tolerance).outputs
    assert (output.agrees, output.problem) == (False, "is int64, not float32")
