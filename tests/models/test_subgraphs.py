"""The nodes inside If, Loop and Scan are judged one by one, whatever their neighbours are."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import dtypecheck
from dtypecheck.models.checking.notes import UnjudgedReason

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
FAULTY = f"{MUTANT},op=Exp,dtype=float32,fault=via-bfloat16"
HEADER = '<ir_version: 8, opset_import: ["": 18, "com.microsoft": 1]>\n'
# Each gives y from x by way of BODY, which makes v of u.
FORMS = {
    "If": """no = Constant<value = bool {0}>() u = Abs(x) y = If(no) <
        then_branch = t () => (float[3, 8] w) { n = Neg(u) w = Neg(n) },
        else_branch = e () => (float[3, 8] v) { BODY }>""",
    "Loop": """two = Constant<value_int = 2>() y = Loop(two, "", x) <
        body = b (int64 i, bool c, float[3, 8] u) => (bool d, float[3, 8] v) { d = Identity(c) BODY }>""",
    "Scan": """y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
        body = b (float[3] u) => (float[3] v) { BODY }>""",
}
FLAWED = """
from dtypecheck_reference.graphs.walking import graphs_in
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for node in (node for graph in graphs_in(model.graph) for node in graph.node):
        if node.op_type == "Softsign":
            raise NotImplementedError("no Softsign")
        if node.op_type == "Exp":
            node.op_type = "Cosh"
    return interpreter.prepare(model)
"""


@pytest.fixture
def flawed(tmp_path):
    (path := tmp_path / "flawed.py").write_text(FLAWED, encoding="utf-8")
    return [str(path)]


def model_text(form, body):
    return f"{HEADER} g (float[3, 8] x) => (float[3, 8] y) {{ {FORMS[form].replace('BODY', body)} }}"


@pytest.mark.parametrize(("form", "not_run"), [("If", 2), ("Loop", 0), ("Scan", 0)])
def test_a_fault_after_a_foreign_node_in_a_subgraph_is_located(save, form, not_run):
    model = save(model_text(form, "f = com.microsoft.SampleOp(u) v = Exp(f)"))
    report = dtypecheck.check(model, ["onnxruntime", FAULTY])
    (failure,) = (one for one in report.results if one.verdict.fails())
    assert (failure.backend, failure.nodes) == (FAULTY, ("v",))
    assert f"{form}/node-" in failure.id
    counts = [(one.op, one.count) for one in report.not_judged]
    assert counts == [("com.microsoft.SampleOp", 1), (f"ai.onnx.{form}", 1 + not_run)]
    assert [one.reason for one in report.not_judged] == [
        UnjudgedReason.FOREIGN,
        UnjudgedReason.FOREIGN_INSIDE,
    ]
    assert "reason" not in report.notes_as_json()["not_judged"][0]


def test_the_node_around_a_faulty_one_is_not_blamed_too(save, flawed):
    report = dtypecheck.check(save(model_text("Loop", "v = Exp(u)")), flawed)
    assert [one.nodes for one in report.results if one.verdict.fails()] == [("v",), ()]


def test_a_long_branch_is_judged_by_its_nodes_and_hands_on_its_result(save, tmp_path):
    chain = " ".join(f"a{n + 1} = Sin(a{n})" for n in range(13))
    model = save(model_text("If", f"a0 = Neg(u) {chain} v = Exp(a13)"))
    results = dtypecheck.check(model, ["onnxruntime"]).results
    assert {one.verdict for one in results} == {"pass"}
    assert [one.nodes for one in results if one.scope == "node"][-2:] == [("a13",), ("v",)]
    dtypecheck.write_repro(model, FAULTY, tmp_path / "r", seconds=0)
    assert [node.op_type for node in onnx.load(tmp_path / "r" / "model.onnx").graph.node] == ["Exp"]


@pytest.mark.parametrize("form", FORMS)
def test_a_gap_in_a_subgraph_is_named_and_mended(save, flawed, tmp_path, form):
    model, output = save(model_text(form, "v = Softsign(u)")), tmp_path / "mended.onnx"
    uses = dtypecheck.inspect(model, flawed).uses
    assert [use.nodes for use in uses if use.verdict != "pass"] == [("v",)]
    report = dtypecheck.mend(model, output, flawed)
    assert ([one.place for one in report.changes], report.not_mended) == (["v"], [])
    feeds = {"x": np.linspace(-3, 3, 24, dtype=np.float32).reshape(3, 8)}
    old, new = (onnxruntime.InferenceSession(path).run(None, feeds)[0] for path in (model, output))
    np.testing.assert_allclose(new, old, rtol=1e-6)
