"""Faults that need symbolic shapes are shrunk like any other."""

import onnx
import onnx.parser
import pytest

from dtypecheck.cli import main

# Cannot flatten two symbolic extents into one.
BACKEND = """
import onnx
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", symbols=2):
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = {info.name: info.type.tensor_type.shape.dim for info in (*graph.input, *graph.value_info)}
    for node in graph.node:
        if node.op_type == "Flatten" and sum(not dim.dim_value for dim in shapes[node.input[0]]) >= symbols:
            raise RuntimeError("cannot multiply symbols")
    return interpreter.prepare(model)
"""


@pytest.mark.parametrize("extents", ["b, t, 3", "?, ?, 3", '"b + 1", t, u'])
@pytest.mark.parametrize("symbols", [2, 0])
def test_the_node_and_the_symbols_that_matter_are_left(tmp_path, capsys, extents, symbols):
    text = f"""<ir_version: 8, opset_import: ["": 20]> g (float[{extents}] x) => (float[n, 1] y)
        {{ a = Relu(x) c = Neg(a) f = Flatten<axis = 3>(c) d = Abs(f) y = Neg(d) }}"""
    onnx.save(onnx.parser.parse_model(text), model := tmp_path / "symbolic.onnx")
    (backend := tmp_path / "backend.py").write_text(BACKEND, encoding="utf-8")
    assert main(["repro", str(model), "-b", f"{backend},symbols={symbols}", "-o", str(tmp_path / "r")]) == 0
    graph = onnx.load(tmp_path / "r" / "model.onnx").graph
    assert [node.op_type for node in graph.node] == ["Flatten"]
    assert sum(bool(dim.dim_param) for dim in graph.input[0].type.tensor_type.shape.dim) == symbols
    assert ("fixed shapes avoid it" in capsys.readouterr().out) == bool(symbols)
    assert ("With fixed shapes" in (tmp_path / "r" / "report.md").read_text(encoding="utf-8")) == bool(
        symbols
    )
