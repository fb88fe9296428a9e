import json

import numpy as np
import onnx
import pytest

from dtypecheck.cli import main
from dtypecheck.models.batches import batch_pins
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.model import load_model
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
    assert [pin.constant for pin in batch_pins(load_model(model), {}).pins] == pins


@pytest.mark.download
def test_bert_frozen_to_batch_1_has_its_reshapes_named(hub_model):
    model = onnx.load(hub_model("onnx/model.onnx"))
    graph = load_model(model)
    assert not batch_pins(graph, {"sequence_length": [4]}).pins
    values = {**graph.initializers, **{port.name: np.ones((1, 4), np.int64) for port in graph.inputs}}
    for node in graph.nodes:
        values |= run_node(node, values)
    frozen = []
    for node in model.graph.node:
        if node.op_type == "Reshape":
            frozen.append(f"{node.name}/frozen")
            model.graph.initializer.append(to_proto(values[node.input[1]], frozen[-1]))
            node.input[1] = frozen[-1]
    report = batch_pins(load_model(model), {"sequence_length": [4]})
    assert (report.size, [pin.constant for pin in report.pins], report.stopped) == (1, frozen, "")
