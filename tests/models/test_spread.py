"""A whole graph is held to the spread that rounding gives it: no fault passes, and no sound backend fails."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import dtypecheck
from dtypecheck.cli import main
from dtypecheck.judging.outputs.grading import judge
from dtypecheck.models.checking import segments, spread_check
from dtypecheck.models.spread.drift import distance_text, drift_of
from dtypecheck.models.spread.limits import within_spread
from dtypecheck_reference.spread.limits import Samples

# In a graph of at least `size` nodes, the result called `at` is multiplied by `by` per cent.
WHOLE_ONLY = """
import numpy as np
import onnx
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", at="", by=150, size=13):
    graph = model.graph
    for position, node in enumerate(graph.node if len(graph.node) >= size else ()):
        if node.output[0] == at:
            node.output[0] = "sound"
            graph.initializer.append(onnx.numpy_helper.from_array(np.float32(float(by) / 100), "by"))
            graph.node.insert(position + 1, onnx.helper.make_node("CastLike", ["by", "sound"], ["factor"]))
            graph.node.insert(position + 2, onnx.helper.make_node("Mul", ["sound", "factor"], [at]))
            break
    return interpreter.prepare(model)
"""
LAST_DIV_TO_MUL = """
def rewrite(model):
    if len(model.graph.node) > 12:
        model.graph.node[-1].op_type = "Mul"
    return model
"""
# Its fault is gone once the inputs are constants, as that of a tool which then folds the whole graph.
NEGATING_IF_FED = """
def rewrite(model):
    if len(model.graph.node) > 12 and model.graph.input:
        model.graph.node[-1].op_type = "Sub"
    return model
"""
# Its integers saturate, which the spec allows where they overflow.
SATURATING = """
import onnx
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for node in model.graph.node:
        if node.output[0] == "wrapped":
            node.op_type = "Max"
    return interpreter.prepare(model)
"""


def padded(body, count=12):
    """The body starts from `v`, which is `x` after many exact nodes."""
    steps = " ".join(f"n{n + 1} = Identity(n{n})" for n in range(count))
    return f"{{ n0 = Identity(x) {steps} v = Identity(n{count}) {body} }}"


def rms_norm(count):
    body = "h = Mul(v, gain) [square] s = Mul(h, h) m = ReduceMean(s) r = Sqrt(m) y = Div(h, r)"
    return f"g (float[1, 6] x) => (float[1, 6] y) <float gain = {{900}}> {padded(body, count)}"


def layers(save, count=6, dtype=np.float32, quantised=False):
    """Saves a residual network on 64 rows of 64 features."""
    name, steps = {np.float32: "float", np.float16: "float16"}[dtype], []
    for n in range(count):
        product = f"p{n} = MatMul(x{n}, w{n})"
        if quantised == "fused":
            product = f"p{n} = com.microsoft.DynamicQuantizeMatMul(x{n}, w{n}, step)"
        elif quantised:
            product = f"""q{n}, s{n}, z{n} = DynamicQuantizeLinear(x{n})
                i{n} = MatMulInteger(q{n}, w{n}, z{n})
                f{n} = Cast<to = 1>(i{n})
                k{n} = Mul(s{n}, step) p{n} = Mul(f{n}, k{n})"""
        steps.append(f"{product} t{n} = Tanh(p{n}) x{n + 1} = Add(x{n}, t{n})")
    path = save(
        f"g ({name}[64, 64] x0) => ({name}[64, 64] x{count}) <float step = {{0.03}}> {{ {' '.join(steps)} }}"
    )
    model, random = onnx.load(path), np.random.RandomState(0)
    if quantised == "fused":
        model.opset_import.add(domain="com.microsoft", version=1)
    for n in range(count):
        weights = random.randint(-60, 61, (64, 64))
        tensor = weights.astype(np.int8) if quantised else (weights / 300).astype(dtype)
        model.graph.initializer.append(onnx.numpy_helper.from_array(tensor, f"w{n}"))
    onnx.save(model, path)
    return path


@pytest.fixture
def backend(tmp_path):
    def backend(source):
        (path := tmp_path / "backend.py").write_text(source, encoding="utf-8")
        return str(path)

    return backend


def graph_of(model, backend, **options):
    report = dtypecheck.check(model, [backend], **options)
    return next(result for result in report.results if result.id == "graph"), report.exit_status()


@pytest.mark.parametrize("count", [0, 12], ids=["short", "long"])
def test_a_converter_whose_float16_overflows_fails_at_that_node(save, count):
    graph, status = graph_of(save(rms_norm(count)), "onnxruntime-float16")
    assert (status, graph.verdict, graph.nodes) == (1, "wrong-value", ("square",))
    assert "which overflows" in graph.detail


def test_a_lost_value_is_no_small_error():
    assert drift_of([np.ones(2)], [np.array([1.0, np.nan])]).relative > 1e300
    assert drift_of([np.array([1.0, np.inf])], [np.array([1.0, np.inf])]).relative == 0
    assert distance_text(sys.float_info.max, None) == "relative error inf from the interpreter"


def test_a_converter_that_only_rounds_passes(save):
    graph, status = graph_of(layers(save), "onnxruntime-float16")
    assert (status, graph.verdict) == (0, "pass")
    assert 1e-4 < graph.relative_error < graph.spread


def test_a_rewriter_that_breaks_only_a_long_graph_fails(save, backend, check, capsys):
    status, results = check(save(rms_norm(12)), "-b", backend(LAST_DIV_TO_MUL))
    assert [(one["scope"], one["nodes"]) for one in results if one["verdict"] != "pass"] == [("graph", ["y"])]
    assert (status, results[-1]["verdict"]) == (1, "wrong-value")
    assert (
        f"relative error {results[-1]['relative_error']:.2g} from the interpreter" in capsys.readouterr().out
    )


def test_what_is_shown_as_allowed_is_the_interpreters_answer(save, backend, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([3]))
    model = save(f"g (float[1] x) => (float[1] y) {padded('y = Add(v, v)')}")
    report = dtypecheck.check(model, [backend(NEGATING_IF_FED)], inputs=[f"x={tmp_path / 'x.npy'}"])
    (failure,) = (result for result in report.results if result.verdict.fails())
    assert (failure.id, failure.witness.allowed[:5], failure.witness.actual) == ("graph", "6.0 (", "0.0")


@pytest.mark.parametrize(("dtype", "by"), [(np.float32, 101), (np.float16, 150)])
@pytest.mark.parametrize("at", ["p0", "t3", "x6"])
def test_a_fault_that_only_the_whole_graph_has_is_found_at_its_node(save, backend, dtype, by, at):
    graph, status = graph_of(layers(save, dtype=dtype), f"{backend(WHOLE_ONLY)},at={at},by={by}")
    assert (status, graph.verdict, graph.nodes) == (1, "wrong-value", (at,))


@pytest.mark.parametrize("quantised", [True, "fused"])
def test_a_fault_within_the_spread_of_a_quantised_graph_is_found(save, backend, monkeypatch, quantised):
    model, faulty = layers(save, 12, quantised=quantised), f"{backend(WHOLE_ONLY)},at=t10,by=105"
    graph, status = graph_of(model, faulty)
    assert (status, graph.verdict, graph.nodes) == (1, "wrong-value", ("t10",))
    assert graph_of(model, "onnxruntime")[1] == 0
    monkeypatch.setattr(segments.SegmentCheck, "on", lambda *arguments: None)
    assert graph_of(model, faulty)[1] == 0  # So the outputs alone do not show it.


def test_limits_that_are_not_kept_give_the_same_results(save, backend, monkeypatch):
    model = layers(save, 12, quantised=True)
    backends = [f"{backend(WHOLE_ONLY)},{fault}" for fault in ("at=t0,by=100.01", "at=t10,by=105")]
    kept = dtypecheck.check(model, backends).results
    assert {one.verdict for one in kept if one.scope == "graph"} >= {"wrong-value", "imprecise"}
    assert "graph-in-segments" in [one.id for one in kept]
    monkeypatch.setattr(spread_check, "SLAB", 0)
    assert dtypecheck.check(model, backends).results == kept


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [{}, {"dtype": np.float16}], ids=["float32", "float16"])
def test_sound_backends_stay_within_the_spread(save, kind, seed):
    report = dtypecheck.check(layers(save, **kind), ["onnxruntime", "jit"], seed=seed)
    assert {result.verdict for result in report.results if result.scope == "graph"} == {"pass"}


def test_a_graph_that_rounding_moves_anywhere_is_not_constrained(save, capsys):
    steps = " ".join(f"a{n} = Mul(x{n}, gain) x{n + 1} = Sin(a{n})" for n in range(14))
    model = save(f"g (float[50] x0) => (float[50] x14) <float gain = {{9.7}}> {{ {steps} }}")
    assert main(["check", str(model), "-b", "onnxruntime"]) == 0
    printed = capsys.readouterr().out
    assert "graph    unspecified: not constrained" in printed and "1 graph not constrained" in printed
    assert "from the interpreter" not in printed and "100.0% of elements" not in printed


def test_a_tie_leaves_its_own_element_open_and_no_other(save, backend):
    body = """e = Exp(v) s = Sqrt(e) p = Mul(s, s) q = Div(p, e) f = Floor(q) t = Slice(f, zero, one)
        r = Tanh(v) y = Concat<axis = 0>(t, r)"""
    model = save(
        f"g (float[20] x) => (float[21] y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {padded(body)}"
    )
    verdicts = {
        graph_of(model, f"{backend(WHOLE_ONLY)},at=p,by={by}")[0].verdict for by in (99.99997, 100.00003)
    }
    assert verdicts == {"pass", "unspecified"}
    assert graph_of(model, f"{backend(WHOLE_ONLY)},at=r,by=101")[0].verdict == "wrong-value"


def test_a_tie_that_no_sample_meets_is_no_fault(save, backend):
    model = save(f"g (float[20] x) => (float[20] y) {padded('e = Exp(v) q = Div(e, e) y = Floor(q)')}")
    graph, status = graph_of(model, f"{backend(WHOLE_ONLY)},at=q,by=99.99999")
    assert (status, graph.verdict) == (0, "unspecified")
    assert "not constrained after Floor-13 node 'y'" in graph.detail


def test_masks_and_extents_that_are_computed_in_floats_stay_exact(save, backend):
    body = """size = Size(v) n = Cast<to = 1>(size) h = Mul(n, half) k = Cast<to = 7>(h)
        end = Unsqueeze(k, zero) part = Slice(v, zero, end) on = Greater(part, lowest)
        m = Cast<to = 1>(on) both = Mul(m, m) off = Sub(one, both) bias = Mul(off, lowest)
        s = Add(part, bias) y = Softmax(s)"""
    constants = "float half = {0.5}, float one = {1}, float lowest = {-3e38}, int64[1] zero = {0}"
    model = save(f"g (float[40] x) => (float[20] y) <{constants}> {padded(body)}")
    assert graph_of(model, f"{backend(WHOLE_ONLY)},at=s,by=101")[0].verdict == "wrong-value"


def test_what_the_spec_leaves_open_in_one_node_is_no_fault_of_the_graph(save, backend):
    body = "a = Abs(v) wrapped = Add(a, most) y = Cast<to = 1>(wrapped)"
    model = save(f"g (int32[5] x) => (float[5] y) <int32 most = {{2147483647}}> {padded(body)}")
    graph, status = graph_of(model, backend(SATURATING))
    assert (status, graph.verdict) == (0, "unspecified")


def test_skipping_an_overflow_of_float16_is_no_fault(save):
    body = "h = Mul(v, gain) s = Mul(h, h) m = ReduceMean(s) r = Sqrt(m) y = Div(h, r)"
    model = save(f"g (float16[1, 6] x) => (float16[1, 6] y) <float16 gain = {{25552}}> {padded(body)}")
    assert graph_of(model, "onnxruntime")[1] == 0


def test_a_random_graph_is_judged_with_its_draws_fixed(save, backend):
    model = save(
        f"g (float[30] x) => (float[30] y) {padded('r = RandomNormalLike(v) t = Tanh(v) y = Add(t, r)')}"
    )
    report = dtypecheck.check(model, ["onnxruntime"])
    graphs = {result.id: result.verdict for result in report.results if result.scope == "graph"}
    assert graphs == {"graph": "unspecified", "graph-with-fixed-draws": "pass"}
    graph, status = graph_of(model, f"{backend(WHOLE_ONLY)},at=t")
    assert (status, graph.verdict, graph.nodes) == (1, "wrong-value", ("t",))


def test_rounding_inside_a_loop_counts(save, backend):
    model = save("""g (float[40] x) => (float[40] y) <int64 n = {30}, float gain = {9.7}> {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[40] u) => (bool d, float[40] w) {
            d = Identity(c) a = Mul(u, gain) w = Sin(a) }> z = Neg(y) }""")
    assert graph_of(model, "onnxruntime")[1] == 0


def test_repro_writes_a_script_for_a_fault_of_the_whole_graph(save, backend, tmp_path, monkeypatch):
    arguments = layers(save), f"{backend(WHOLE_ONLY)},at=t3", tmp_path / "r"
    assert dtypecheck.write_repro(*arguments, seconds=0).judgement.verdict == "wrong-value"
    script = tmp_path / "r" / "repro.py"
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 1
    with_limits_kept = script.read_bytes()
    monkeypatch.setattr(spread_check, "SLAB", 0)
    dtypecheck.write_repro(*arguments, seconds=0)
    assert script.read_bytes() == with_limits_kept


def verdict(value, actual, *usual):
    allowed = within_spread(np.float32(value), Samples([np.float32(one) for one in usual]), 24, "")
    return judge([allowed], [np.float32(actual)], ["y"]).verdict


def test_small_elements_are_not_hidden_by_large_ones():
    value = [-1e9, -1e9, -1e9, 0.5, 0.25]
    assert verdict(value, [-1e9, -1e9, -1e9, 0.5, 0.250001], value) == "pass"
    assert verdict(value, [-1e9, -1e9, -1e9, 0.5, 0.26], value) == "wrong-value"


def test_a_wide_spread_does_not_allow_everything():
    assert verdict([1, 1], [-1, 3], [2, 0]) == "unspecified"
    assert verdict([1, 1], [1, 6e5], [2, 0]) == "wrong-value"


def test_nan_in_place_of_a_number_is_wrong():
    assert verdict([1, 2], [1, np.nan], [1, 2]) == "wrong-value"
