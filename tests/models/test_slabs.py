"""Large tensors are judged slab by slab, by the very bounds that they would get whole."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import dtypecheck
from dtypecheck.judging.outputs.deferred import DeferredAllowance
from dtypecheck.judging.outputs.grading import constrained_share, judge
from dtypecheck.models.checking import windows
from dtypecheck.models.checking.check import CheckedModel
from dtypecheck.models.checking.node_check import NodeCheck
from dtypecheck.models.checking.parts import CheckContext
from dtypecheck.models.evaluating import slabs
from dtypecheck.models.evaluating.evaluator import ModelEvaluator
from dtypecheck.models.evaluating.fed_model import FedModel
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.evaluation import run_node

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
ATTENTION = "k = Transpose<perm = [0, 2, 1]>(x) s = MatMul(x, k) p = Softmax(s) y = MatMul(p, x)"
IMAGE = "float[3, 4, 5, 6] x"
SCALES = "s = Constant<value_floats = [1.0, 1.0, 2.0, 1.5]>()"
OLD_SCALES = "s = Constant<value = float[4] {1, 1, 2, 3}>()"
PIECES = {
    "broadcast": (17, "float[9, 1, 5] x, float[7, 1] b", "y = Div(x, b)"),
    "where": (17, "bool[9, 1] c, int32[9, 8] x, int32 b", "y = Where(c, x, b)"),
    "cast": (17, IMAGE, "y = Cast<to = 10>(x)"),
    "softmax": (17, IMAGE, "y = Softmax<axis = 1>(x)"),
    "flattening softmax": (11, IMAGE, "y = Softmax<axis = 2>(x)"),
    "layer norm": (17, f"{IMAGE}, float[5, 6] w", "y = LayerNormalization<axis = -2>(x, w)"),
    "reduction": (17, IMAGE, "y = ReduceMean<axes = [1], keepdims = 0>(x)"),
    "product": (17, "float[3, 1, 7, 4] x, float[2, 4, 9] w", "y = MatMul(x, w)"),
    "convolution": (17, f"{IMAGE}, float[7, 4, 2, 2] w, float[7] b", "y = Conv(x, w, b)"),
    "pool": (17, IMAGE, "y = AveragePool<kernel_shape = [2, 2]>(x)"),
    "instance norm": (17, f"{IMAGE}, float[4] w", "y = InstanceNormalization(x, w, w)"),
    "attention": (17, "float[2, 13, 3] x", ATTENTION),
    "fused": (23, f"{IMAGE}, float[5, 5] m", "y = Attention(x, x, x, m)"),
    "causal": (23, IMAGE, "y = Attention<is_causal = 1>(x, x, x)"),
    "reshape": (
        17,
        IMAGE,
        "s = Constant<value_ints = [3, 20, 6]>() e = Exp(x) r = Reshape(e, s) y = Tanh(r)",
    ),
    "resize": (19, IMAGE, f'{SCALES} y = Resize<mode = "cubic">(x, "", s)'),
    "resize to sizes": (18, IMAGE, 's = Constant<value_ints = [3, 4, 9, 4]>() y = Resize(x, "", "", s)'),
    "resize some axes": (
        19,
        IMAGE,
        's = Constant<value_ints = [11]>() y = Resize<mode = "linear", axes = [2]>(x, "", "", s)',
    ),
    "upsample": (9, IMAGE, f'{OLD_SCALES} y = Upsample<mode = "linear">(x, s)'),
    "repeat": (9, IMAGE, f"{OLD_SCALES} y = Upsample(x, s)"),
    "grid": (20, f"{IMAGE}, float[3, 7, 2, 2] g", "y = GridSample(x, g)"),
    "transposed convolution": (17, f"{IMAGE}, float[4, 7, 2, 2] w, float[7] b", "y = ConvTranspose(x, w, b)"),
    "gemm": (17, "float[4, 19] x, float[9, 4] w, float[9] b", "y = Gemm<transA = 1, transB = 1>(x, w, b)"),
    "gemm with a column": (17, "float[19, 4] x, float[4, 9] w, float[19, 1] b", "y = Gemm(x, w, b)"),
    "quantise": (17, f"{IMAGE}, float s", "y = QuantizeLinear(x, s)"),
    "dequantise": (
        17,
        "int8[3, 4, 5, 6] x, float[5] s, int8[5] z",
        "y = DequantizeLinear<axis = -2>(x, s, z)",
    ),
    "lrn": (17, IMAGE, "y = LRN<size = 3>(x)"),
    "lp norm": (17, IMAGE, "y = LpNormalization<axis = 2>(x)"),
    "cumulative": (17, IMAGE, "a = Constant<value_int = -2>() y = CumSum(x, a)"),
    "argmax": (17, IMAGE, "y = ArgMax<axis = 1, keepdims = 0>(x)"),
    "unlinked": (
        17,
        "float[4, 3] x, float[8, 40, 3] z",
        "e = Exp(x) c = Concat<axis = 0>(e, e) t = Transpose(c) y = MatMul(z, t)",
    ),
}


def piece_of(save, opset, inputs, nodes):
    checked = CheckedModel(
        save(f'<ir_version: 10, opset_import: ["": {opset}]> g ({inputs}) => (y) {{ {nodes} }}')
    )
    graph, inputs = checked.graph, checked.data_sets[0].inputs
    values = dict(inputs)
    for node in graph.nodes:
        values |= run_node(node, values)
    nodes = [node for node in graph.nodes if node.op != "Constant"]
    shapes = {name: value.shape for name, value in values.items()} if len(nodes) > 1 else None
    return slabs.SlabEvaluator(nodes, values, shapes), evaluate(graph, inputs)[0]


@pytest.mark.parametrize("name", PIECES)
def test_slabs_have_the_bounds_of_the_whole(save, monkeypatch, name):
    monkeypatch.setattr(slabs, "SLAB", 60)
    piece, whole = piece_of(save, *PIECES[name])
    (deferred,) = piece.allowed(["y"])
    assert isinstance(deferred, DeferredAllowance)
    np.testing.assert_array_equal(deferred.value, whole.value, strict=True)
    covered = np.zeros(whole.shape, np.int64)
    for region, slab in deferred.slabs():
        covered[region] += 1
        for ours, theirs in zip(slab.spans, whole.spans, strict=True):
            np.testing.assert_allclose(np.array(ours), np.array(theirs)[(slice(None), *region)], rtol=1e-12)
    assert (covered == 1).all()
    assert constrained_share([deferred]) == constrained_share([whole])


def test_one_wrong_element_is_found_at_its_place(save, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB", 60)
    piece, whole = piece_of(save, *PIECES["attention"])
    actual = whole.value.copy()
    actual[1, 11, 2] += 1
    found = judge(piece.allowed(["y"]), [actual], ["y"])
    assert (found.verdict, found.witness) == ("wrong-value", judge([whole], [actual], ["y"]).witness)
    assert found.witness.index == (1, 11, 2)


def test_a_fault_in_a_large_node_is_found_and_reproduced(save, check, monkeypatch, tmp_path):
    monkeypatch.setattr(slabs, "SLAB", 200)
    model = save(f"g (float[2, 13, 3] x) => (float[2, 13, 3] y) {{ {ATTENTION} }}")
    backend = f"{MUTANT},op=Softmax,dtype=float32,fault=via-bfloat16"
    assert {one["verdict"] for one in check(model, "-b", "onnxruntime")[1]} == {"pass"}
    first = next(one for one in check(model, "-b", backend)[1] if one["verdict"] != "pass")
    assert (first["nodes"], first["verdict"]) == (["p"], "wrong-value")
    # The last result is the whole graph's.
    assert dtypecheck.check(model, [backend]).results[-1].verdict == "wrong-value"
    assert (
        dtypecheck.write_repro(model, backend, tmp_path / "r", seconds=0).judgement.verdict == "wrong-value"
    )


def test_a_large_tensor_gets_a_cause(save, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB", 60)
    model = save("g (float[9, 20] x) => (float[9, 20] y) { y = Exp(x) }")
    (result,) = dtypecheck.check(model, [f"{MUTANT},op=Exp,dtype=float32,fault=via-bfloat16"]).results
    assert (result.cause, result.detail.endswith("around it")) == ("went through bfloat16", True)


@pytest.mark.parametrize("name", ["attention", "reshape", "softmax", "cast"])
def test_margins_change_no_verdict(save, monkeypatch, name):
    """The margins are those of the last node alone, and those that an earlier backend has left."""
    monkeypatch.setattr(slabs, "SLAB", 60)
    piece, whole = piece_of(save, *PIECES[name])
    values = dict(piece._values)
    for node in piece._nodes:
        values |= run_node(node, values)
    (alone,) = slabs.SlabEvaluator(piece._nodes[-1:], values, piece._shapes).allowed(["y"])
    allowed = piece.allowed(["y"], known={"y": alone.margins})
    verdicts = set()
    for steps in (0, 1, 3, 10, 30, 100, 1000, 2 ** (5 * whole.value.itemsize), 1000, 100, 30, 10, 3, 1):
        actual = whole.value.copy()
        actual.view(f"i{actual.itemsize}").flat[-1] -= steps
        verdicts.add(verdict := judge([whole], [actual], ["y"]).verdict)
        assert judge(allowed, [actual], ["y"]).verdict == verdict
    assert {"pass", "wrong-value"} <= verdicts


def test_a_tensor_that_passes_needs_its_bounds_only_once(save, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB", 60)
    piece, whole = piece_of(save, *PIECES["softmax"])
    assert not list(piece.allowed(["y"])[0].slabs(np.nextafter(whole.value, np.float32(0))))


def test_twelve_blocks_hold_two_tensors_of_scores_at_a_time(save, monkeypatch):
    """This counts what is alive after any node. benchmarks/check_models.py measures whole processes."""
    monkeypatch.setattr(windows, "MOST_SPARE", 5 * (scores := 2 * 40 * 40 * 4) // 4)
    block = "k{0} = Transpose<perm = [0, 2, 1]>(x{0}) s{0} = MatMul(x{0}, k{0}) t{0} = Neg(s{0})"
    block += " p{0} = Softmax(t{0}) x{1} = MatMul(p{0}, x{0})"
    nodes = " ".join(block.format(n, n + 1) for n in range(12))
    checked = CheckedModel(save(f"g (float[2, 40, 2] x0) => (x12) {{ {nodes} }}"))
    held = []

    def tick():
        held.append(sum(value.nbytes for value in check.values.values()))

    with ModelEvaluator(checked.model) as evaluator:
        context = CheckContext([], evaluator, checked.notes, tick=tick)
        list(
            check := NodeCheck(
                context, FedModel(checked.model, checked.graph, checked.data_sets[0], evaluator)
            )
        )
    assert 2 * scores < max(held) < 3 * scores


def test_allocations_follow_the_tensors(save, monkeypatch):
    """The model has a tenth of the real size, and slabs to match."""
    monkeypatch.setattr(slabs, "SLAB", 2**16)
    monkeypatch.setattr(slabs, "_MOST_CARRIED", 2**17)
    text = """g (float[1] x) => (float y) <int64[1] s = {COUNT}>
        { a = ConstantOfShape(s) b = Add(a, x) y = ReduceSum<keepdims = 0>(b) }"""
    # This keeps imports out of the count.
    dtypecheck.check(save(text.replace("COUNT", "1")), ["onnxruntime"])
    tracemalloc.start()
    try:
        report = dtypecheck.check(save(text.replace("COUNT", "1000000")), ["onnxruntime"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report.exit_status() == 0
    assert peak < 10 * 4_000_000


def test_bounds_are_not_carried_where_every_slab_would_repeat_a_large_product(save):
    nodes = f"{ATTENTION} t = Transpose<perm = [0, 2, 1]>(y) z = MatMul(y, t)"
    graph = CheckedModel(save(f"g (float[6, 1500, 64] x) => (z) {{ {nodes} }}")).graph
    rows, scores = (6, 1500, 64), (6, 1500, 1500)
    shapes = {"k": (6, 64, 1500), "s": scores, "p": scores, "y": rows, "t": (6, 64, 1500), "z": scores}
    values = {"x": np.broadcast_to(np.float32(0), rows), "s": np.broadcast_to(np.float32(0), scores)}
    assert slabs.SlabEvaluator(graph.nodes[:4], values, shapes).can_carry_bounds(["y"])
    assert not slabs.SlabEvaluator(graph.nodes[2:], values, shapes).can_carry_bounds(["z"])
