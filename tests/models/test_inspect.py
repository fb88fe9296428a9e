import json

import numpy as np
import onnx
import pytest

from dtypecheck.cli import main
from dtypecheck.models.batch_sizes.search import BatchSearch
from dtypecheck.models.evaluating.evaluator import ModelEvaluator
from dtypecheck.models.evaluating.fed_model import FedModel
from dtypecheck.models.evaluating.sizes import with_fitting_sizes
from dtypecheck.models.loading.inputs import data_sets
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.tensors import to_proto

LACKING = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for node in model.graph.node:
        if node.op_type == "Expand":
            raise NotImplementedError("no Expand")
        if node.op_type == "Abs":
            node.op_type = "Identity"
    return interpreter.prepare(model)
"""


FUSSY = """
from dtypecheck_reference import interpreter
from onnx import TensorProto

def prepare(model, device="CPU"):
    fed = {port.name: port.type.tensor_type.elem_type for port in model.graph.input}
    types = {*fed.values(), *(port.type.tensor_type.elem_type for port in model.graph.output)}
    if types & {TensorProto.BFLOAT16, TensorProto.FLOAT16}:
        raise RuntimeError("no halves")
    for node in model.graph.node:
        if node.op_type in ("Pad", "ConstantOfShape") and node.input[node.op_type == "Pad"] in fed:
            raise NotImplementedError("only constant extents")
        if node.op_type == "Softmax" and any(one.i == 0 for one in node.attribute):
            node.op_type = "LogSoftmax"
        if node.op_type == "Size" and len(model.graph.node) == 1:
            raise NotImplementedError("only folded away")
    return interpreter.prepare(model)
"""


def batch_pins(model, dims):
    graph = load_model(model)
    with ModelEvaluator(model) as evaluator:
        data = with_fitting_sizes(graph, next(data_sets(graph, [], {}, dims, 0)), evaluator)
        return BatchSearch(FedModel(model, graph, data, evaluator)).run()


@pytest.fixture
def fussy(tmp_path):
    (tmp_path / "fussy.py").write_text(FUSSY, encoding="utf-8")
    return tmp_path / "fussy.py"


@pytest.fixture
def inspect(tmp_path):
    def inspect(model, backend="interpreter"):
        status = main(["inspect", str(model), "-b", str(backend), "--json", str(tmp_path / "out.json")])
        return status, json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))

    return inspect


def test_every_gap_fault_and_conflict_is_listed_at_once(save, inspect, tmp_path):
    (tmp_path / "lacking.py").write_text(LACKING, encoding="utf-8")
    model = save("""g (float[n, 3] x) => (float[n, 3] y) <int32[1] rest = {-1}, int64[1] end = {4294967298}> {
        s = Shape(x)  zero = Constant<value_ints=[0]>()  n = Gather(s, zero)  target = Concat<axis=0>(n, rest)
        r = Reshape(x, target)  e = Expand(r, s)  a = Abs(e)  y = Slice(a, zero, end) }""")
    status, found = inspect(model, tmp_path / "lacking.py")
    assert status == 1
    faults = {use["op"]: use["verdict"] for use in found["uses"] if use["verdict"] != "pass"}
    assert faults == {"Expand-13": "unsupported", "Abs-13": "wrong-value"}
    assert [conflict["operands"] for conflict in found["conflicts"]] == [
        ["'n' is int64, from Shape node 's' through Gather", "'rest' is int32, from initializer 'rest'"]
    ]
    assert [(one["name"], one["as_int32"]) for one in found["wide_constants"]] == [("end", 2)]


def test_a_sound_model_has_nothing_to_report(save, inspect):
    status, found = inspect(
        save("g (float[n, 2, 3] x) => (float[n, 6] y) <int64[2] s = {0, -1}> { y = Reshape(x, s) }")
    )
    assert (status, found["conflicts"], found["batch"]["pins"]) == (0, [], [])


def test_types_that_the_model_lacks_are_not_held_against_a_backend(save, inspect, fussy):
    model = save("""g (float[1, 1, 4] x) => (float[1, 1, 8] y)
        <float[4] w = {1, 1, 1, 1}, float[3] s = {1, 1, 2}> {
        n = LayerNormalization(x, w)  y = Resize<mode="nearest">(n, "", s) }""")
    status, found = inspect(model, fussy)
    assert (status, [(use["verdict"], use["note"]) for use in found["uses"]]) == (0, [("pass", "")] * 2)


def test_a_node_is_tried_with_its_own_constants(save, inspect, fussy):
    body = "a = Pad(x, p)  c = ConstantOfShape<value = float[1] {1}>(s)  y = Add(a, c)"
    text = "g (float[1, 2] x) => (float[1, 4] y) <int64[4] p = {0, 1, 0, 1}, int64[2] s = {1, 4}>"
    assert inspect(save(f"{text} {{ {body} }}"), fussy)[0] == 0


@pytest.mark.parametrize(("axis", "status", "verdict"), [(1, 0, "pass"), (0, 1, "wrong-value")])
def test_a_fault_that_the_node_does_not_meet_is_a_note(save, inspect, fussy, axis, status, verdict):
    found = inspect(save(f"g (float[2, 3] x) => (float[2, 3] y) {{ y = Softmax<axis={axis}>(x) }}"), fussy)
    (use,) = found[1]["uses"]
    assert (found[0], use["verdict"], "wrong-value" in use["note"]) == (status, verdict, not status)


def test_a_node_that_is_declined_only_alone_is_no_gap(save, inspect, fussy):
    status, found = inspect(save("g (float[2] x) => (int64 y) { n = Size(x)  y = Neg(n) }"), fussy)
    assert status == 0
    assert "runs the whole model" in found["uses"][0]["note"]


def test_unsorted_nodes_are_sorted_with_a_warning(save, inspect):
    status, found = inspect(save("g (float[2] x) => (float[2] y) { y = Neg(a)  a = Relu(x) }"))
    assert (status, [use["tried"] for use in found["uses"]]) == (0, [True, True])
    assert "topological" in found["warnings"][0]


def test_a_foreign_node_is_a_gap_only_of_a_runtime_that_lacks_it(tmp_path, inspect, fussy):
    (path := tmp_path / "model.onnxtxt").write_text(
        """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[2] x) => (float[2] y) { b = com.microsoft.SampleOp(x)  y = Softmax<axis=0>(b) }""",
        encoding="utf-8",
    )
    status, found = inspect(path)
    assert (status, found["not_covered"]) == (1, ["com.microsoft.SampleOp"])
    assert ([use["verdict"] for use in found["uses"]], found["graphs"][0]["verdict"]) == (
        ["pass"],
        "unsupported",
    )
    assert main(["inspect", str(path)]) == 0  # The default JIT stands for the standard.
    assert [use["verdict"] for use in inspect(path, fussy)[1]["uses"]] == ["unsupported", "wrong-value"]


def test_generated_cases_stand_in_where_the_model_cannot_be_run(save, inspect, tmp_path):
    (tmp_path / "lacking.py").write_text(LACKING, encoding="utf-8")
    model = save("g (float[] x) => (float[] y) <int64[1] s = {2}> { y = Expand(x, s) }")
    status, found = inspect(model, tmp_path / "lacking.py")
    assert (status, [(use["verdict"], use["tried"]) for use in found["uses"]]) == (
        1,
        [("unsupported", False)],
    )


def test_a_pin_that_raises_nothing_is_named(save, inspect):
    model = save("""g (float[1, 2] x, float[1, 2] mask) => (float[1, 2] y)
        <int64[1, 2, 2] idx = {0, 0, 0, 1}> {
        m = GatherND(mask, idx)  y = Mul(x, m) }""")
    assert [(pin["constant"], pin["silent"]) for pin in inspect(model)[1]["batch"]["pins"]] == [("idx", True)]


def test_rows_that_affect_one_another_are_no_pin(save):
    report = batch_pins(
        onnx.load(save("g (float[n, 3] x) => (float[n, 3] y) { y = Softmax<axis=0>(x) }")), {}
    )
    assert (report.pins, report.mixing) == ((), ("Softmax-13 node 'y'",))


@pytest.mark.parametrize(
    ("batch", "constants", "body", "pins"),
    [
        (1, "int64[2] s = {1, -1}", "y = Reshape(x, s)", ["s"]),
        (1, "int64[3] s = {-1, 1, 6}", "y = Reshape(x, s)", []),
        ("n", "int64[2] s = {4, 6}", "y = Reshape(x, s)", ["s"]),
        (
            1,
            "int64[1] one = {1}, int64[1] six = {6}",
            "s = Concat<axis=0>(one, six) y = Reshape(x, s)",
            ["one"],
        ),
        (1, "int64[3] s = {2, 1, 3}", "t = Transpose<perm=[1, 0, 2]>(x) y = Reshape(t, s)", ["s"]),
        (1, "float[1, 1, 3] token = {1, 2, 3}", "y = Concat<axis=1>(token, x)", ["token"]),
        (1, "float[1, 1, 3] bias = {1, 2, 3}", "y = Add(bias, x)", []),
        (2, "int64[3] s = {2, 2, 3}", "zeros = ConstantOfShape(s) y = Add(x, zeros)", ["s"]),
        (1, "int64[1] a = {0}, int64[1] b = {1}", "y = Slice(x, a, b)", ["b"]),
    ],
)
def test_constants_that_pin_the_batch_are_named(save, batch, constants, body, pins):
    model = onnx.load(save(f"g (float[{batch}, 2, 3] x) => (float[] y) <{constants}> {{ {body} }}"))
    assert [pin.constant for pin in batch_pins(model, {}).pins] == pins


@pytest.mark.download
def test_bert_frozen_to_batch_1_has_its_reshapes_named(hub_model):
    model = onnx.load(hub_model("onnx/model.onnx"))
    graph = load_model(model)
    assert not batch_pins(model, {"sequence_length": [4]}).pins
    values = {**graph.initializers, **{port.name: np.ones((1, 4), np.int64) for port in graph.inputs}}
    for node in graph.nodes:
        values |= run_node(node, values)
    frozen = []
    for node in model.graph.node:
        if node.op_type == "Reshape":
            frozen.append(f"{node.name}/frozen")
            model.graph.initializer.append(to_proto(values[node.input[1]], frozen[-1]))
            node.input[1] = frozen[-1]
    report = batch_pins(model, {"sequence_length": [4]})
    assert (report.size, [pin.constant for pin in report.pins], report.stopped) == (1, frozen, "")


def test_the_search_says_where_shapes_start_to_depend_on_values(save):
    text = "g (float[n, 3] x) => (int64[2, k] y) { found = NonZero(x)  y = Neg(found) }"
    report = batch_pins(onnx.load(save(text)), {})
    assert (report.pins, report.mixing) == ((), ())
    assert "depends on values; 1 node after it" in report.stopped


SELECTED = """big = Greater(x, zero)  found = NonZero(big)  at = Transpose(found)  some = GatherND(x, at)
    roots = Sqrt(some)"""


@pytest.mark.parametrize(
    ("body", "pins"),
    [
        (f"{SELECTED}  z = ScatterND(x, at, roots)  y = Reshape(z, row)", ["row"]),
        (f"{SELECTED}  blank = ConstantOfShape(row)  y = ScatterND(blank, at, roots)", ["row"]),
        (f"{SELECTED}  y = ScatterND(x, at, roots)", []),
        (
            """sizes = Abs(x)  most = ReduceMax<keepdims = 0>(sizes)  end = Mul(most, many)
            steps = Range(zero, end, one)  s = ReduceMean<axes = [1]>(x)
            z = Mul(s, steps)  y = Reshape(z, row)""",
            ["row"],
        ),
    ],
    ids=["after a masked assignment", "in one", "none", "after padding to the longest row"],
)
def test_the_search_goes_on_where_values_decide_shapes(save, body, pins):
    constants = "float zero = {0}, float one = {1}, float many = {1000}"
    row = "{1, 8}" if "blank" in body else "{1, -1}"
    text = f"g (float[1, 8] x) => (float[] y) <{constants}, int64[2] row = {row}> {{ {body} }}"
    assert [pin.constant for pin in batch_pins(onnx.load(save(text)), {}).pins] == pins
