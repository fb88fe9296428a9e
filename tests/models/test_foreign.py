"""Tests operators that no standard defines, nodes that are out of order, and files that are linked."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from dtypecheck.cli import main
from dtypecheck_reference.graphs.sorting import sort_nodes

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
HEADER = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>\n'
CONTRIB = HEADER + "g (float[64] x) => (float[64] y) { a = Relu(x) b = com.microsoft.SampleOp(a) y = Exp(b) }"

# It runs SampleOp as another standard operator.
IMPOSTOR = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for node in model.graph.node:
        if node.domain:
            node.domain, node.op_type = "", "Tanh"
    return interpreter.prepare(model)
"""


def verdicts(found, backend):
    return [
        (one["scope"], *one["nodes"], one["verdict"]) for one in found["results"] if one["backend"] == backend
    ]


def test_the_other_nodes_are_judged_and_the_foreign_one_is_named(save, report, capsys):
    found = report(save(CONTRIB), "-b", "interpreter", "-b", "onnxruntime")
    nodes = [("node", "a", "pass"), ("node", "y", "pass")]
    assert verdicts(found, "onnxruntime") == [*nodes, ("graph", "unspecified")]
    assert verdicts(found, "interpreter") == [*nodes, ("graph", "unsupported")]
    (unjudged,) = found["not_judged"]
    assert (unjudged["node"], unjudged["op"], unjudged["source"]) == (
        "b",
        "com.microsoft.SampleOp",
        "onnxruntime",
    )
    assert "FAILED: 0 failures, 1 node not judged" in capsys.readouterr().out


def test_a_fault_after_a_foreign_node_is_located_on_a_backend_that_lacks_it(save, report, tmp_path):
    backend = f"{MUTANT},op=Exp,dtype=float32,fault=via-bfloat16"
    found = report(save(CONTRIB), "-b", backend)
    assert [one["nodes"] for one in found["results"] if one["verdict"] == "wrong-value"] == [["y"]]
    assert (
        main(["repro", str(save(CONTRIB)), "-b", backend, "-o", str(tmp_path / "r"), "--seconds", "0"]) == 0
    )
    assert [node.op_type for node in onnx.load(tmp_path / "r" / "model.onnx").graph.node] == ["Exp"]


def test_backends_are_compared_on_it_without_a_verdict(save, report, tmp_path, capsys):
    (backend := tmp_path / "impostor.py").write_text(IMPOSTOR, encoding="utf-8")
    found = report(save(CONTRIB), "-b", "onnxruntime", "-b", backend)
    other = found["not_judged"][0]["others"][str(backend)]
    assert (found["exit_status"], other["outcome"]) == (0, "differs")
    assert 0.1 < other["difference"] < 0.24  # Up to 1, x - tanh(x) stays below that.
    assert "onnxruntime, not the interpreter, computed 1 node" in found["results"][-1]["detail"]


def test_an_operator_that_onnxruntime_has_before_its_opset_is_judged(save, report):
    text = """<ir_version: 7, opset_import: ["": 11]> g (float[2, 3] x) => (float[2, 3] y)
        <float[3] w = {1, 2, 3}> { n = LayerNormalization(x, w, w) y = Neg(n) }"""
    found = report(save(text), "-b", "onnxruntime")
    assert (found["not_judged"], [one["verdict"] for one in found["results"]]) == ([], ["pass"] * 3)


def test_a_form_that_the_vendor_does_not_document_is_not_judged(save, report):
    text = """g (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) <int64[1] at = {0}, float[2, 1] c = {0.5, 0.5}>
        { r = com.microsoft.RotaryEmbedding<scale=2.0>(x, at, c, c) y = Neg(r) }"""
    found = report(save(HEADER + text), "-b", "onnxruntime")
    assert [one["node"] for one in found["not_judged"]] == ["r"]
    assert verdicts(found, "onnxruntime") == [("node", "y", "pass"), ("graph", "unspecified")]


def test_generated_indices_fit_the_tables_of_a_vendors_node(save, report):
    text = """g (int32[1, 9] ids, int32[1, 9] kinds) => (float[1, 9, 1] y)
        <float[5, 1] words = {1, 2, 3, 4, 5}, float[9, 1] places = {1, 2, 3, 4, 5, 6, 7, 8, 9},
         float[2, 1] segments = {1, 2}, float[1] one = {1}>
        { e, m = com.microsoft.EmbedLayerNormalization(ids, kinds, words, places, segments, one, one)
          y = Neg(e) }"""
    assert report(save(HEADER + text), "-b", "onnxruntime")["exit_status"] == 0


def test_a_node_that_breaks_the_spec_as_exporters_do_is_not_judged(save, report):
    text = """g (float[1, n] x) => (float[1, m, 3, 2] y) <int64 step = {2}, int64 length = {4}>
        { a = Neg(x) s = STFT(a, step, "", length) y = Abs(s) }"""
    found = report(save(text), "-b", "interpreter", "-b", "onnxruntime")
    assert (found["exit_status"], found["sizes"]) == (1, [{"n": 32}])
    assert [(one["node"], one["invalid"]) for one in found["not_judged"]] == [
        ("s", "A signal has rank 3, not 2.")
    ]
    assert verdicts(found, "interpreter") == [
        ("node", "a", "pass"),
        ("node", "y", "pass"),
        ("graph", "unsupported"),
    ]
    assert verdicts(found, "onnxruntime")[-1] == ("graph", "unspecified")
    assert report(save(text))["exit_status"] == 0  # The default JIT refuses it too.


def test_a_model_of_foreign_nodes_alone_is_not_called_ok(save, check, capsys):
    model = save(HEADER + "g (float[2] x) => (float[2] y) { y = com.microsoft.SampleOp(x) }")
    assert check(model, "-b", "onnxruntime") == (0, [])
    assert "NOT TESTED" in capsys.readouterr().out


def test_an_operator_that_nothing_runs_is_bad_input(save, check, capsys):
    assert check(save(CONTRIB.replace("SampleOp", "NoSuchOp")))[0] == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "com.microsoft.NoSuchOp node 'b', and no backend runs it" in line


def test_unsorted_nodes_are_sorted_with_a_warning(save, report):
    found = report(
        save("g (float[2] x) => (float16[2] y) { y = Relu(h) h = Cast<to=10>(x) }"), "-b", "interpreter"
    )
    assert verdicts(found, "interpreter") == [("node", "h", "pass"), ("node", "y", "pass"), ("graph", "pass")]
    assert "sorted" in found["warnings"][0]


def test_sorting_sees_what_subgraphs_read_and_sorts_them_too(save):
    text = """g (float[2] x, bool c) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[2] u) { u = Neg(w) w = Abs(a) },
        else_branch = e () => (float[2] v) { v = Neg(x) }> a = Abs(x) }"""
    model = onnx.load(save(text))
    assert sort_nodes(model)
    onnx.checker.check_model(model)
    assert not sort_nodes(model)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [("y = Neg(a) a = Neg(y)", "before anything defines it"), ("y = Neg(x) y = Abs(x)", "more than once")],
)
def test_what_no_order_mends_is_refused(save, check, capsys, nodes, words):
    assert check(save(f"g (float[2] x) => (float[2] y) {{ {nodes} }}"))[0] == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("store", "target", "location", "status"),
    [
        ("blobs", "blobs/data", "w.bin", 0),
        ("blobs", "secret", "w.bin", 2),
        ("blobs", "blobs/data", "../../../blobs/data", 2),
        ("downloads", "downloads/data", "w.bin", 2),
    ],
    ids=["as the cache links it", "a link elsewhere", "a path into the store", "not a cache"],
)
def test_linked_external_data(save, check, tmp_path, store, target, location, status):
    path = save("g (float[2] x) => (float[2] y) { y = Add(x, w) }", f"{store}/graph")
    model = onnx.load(path)
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1)
    weights.external_data.add(key="location", value=location)
    path.write_bytes(model.SerializeToString())
    (tmp_path / target).write_bytes(np.ones(2, np.float32).tobytes())
    (folder := tmp_path / "snapshots" / "revision" / "onnx").mkdir(parents=True)
    try:
        (folder / "model.onnx").symlink_to(path)
        (folder / "w.bin").symlink_to(tmp_path / target)
    except OSError:
        pytest.skip("this account cannot make links")
    assert check(folder / "model.onnx", "-b", "interpreter")[0] == status


def test_a_structured_array_is_no_input(save, check, tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.zeros(2, [("a", np.int16), ("b", np.int16)]))
    model = save("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert check(model, "--input", f"x={tmp_path / 'x.npy'}")[0] == 2
    assert "structured array" in capsys.readouterr().err
