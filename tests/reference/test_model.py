import ast
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import dtypecheck_generators
import dtypecheck_reference
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.errors import InvalidInput, InvalidModel, TooLarge, TypeConflict, Unsupported

both = pytest.mark.parametrize("implementation", [interpreter, jit], ids=["interpreter", "jit"])


def model(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')


def function(text):
    return f'<domain: "local", opset_import: ["": 18, "local": 1]> {text}'


@both
def test_inputs_come_as_a_list_or_by_name_and_may_override_an_initializer(implementation):
    prepared = implementation.prepare(
        model("g (int64[1] a, int64[1] b = {5}) => (int64[1] y) { y = Sub(a, b) }")
    )
    seven, one = np.array([7], np.int64), np.array([1], np.int64)
    assert prepared.run([seven])[0].tolist() == [2]
    assert prepared.run([seven, one])[0].tolist() == prepared.run({"b": one, "a": seven})[0].tolist() == [6]
    with pytest.raises(InvalidInput, match="must be int64, not int32"):
        prepared.run([seven.astype(np.int32)])
    with pytest.raises(InvalidInput, match="'a' is missing"):
        prepared.run({})


@both
def test_numpy_promotion_cannot_hide_mixed_types(implementation):
    mixed = model("g (int64[1] a, int32[1] b) => (int64[2] y) { y = Concat<axis=0>(a, b) }")
    with pytest.raises(TypeConflict, match="int64 and int32"):
        implementation.prepare(mixed).run([np.ones(1, np.int64), np.ones(1, np.int32)])


@both
def test_local_functions_take_attributes_defaults_and_nested_calls(implementation):
    text = "g (float[2] x) => (double[2] y, int32[2] z) { y = local.Twice(x) z = local.Twice<kind=6>(x) }"
    text += function("Twice <kind: int = 11> (a) => (b) { t = local.Double(a) b = Cast<to: int = @kind>(t) }")
    text += function("Double (a) => (t) { t = Add(a, a) }")
    y, z = implementation.prepare(model(text)).run([np.array([1.5, -4], np.float32)])
    assert (y.dtype, y.tolist(), z.dtype, z.tolist()) == (np.float64, [3, -8], np.int32, [3, -8])


def test_functions_that_recurse_or_explode_are_refused():
    call = "g (float[1] x) => (float[1] y) { y = local.F0(x) }"
    with pytest.raises(TooLarge, match="recurse"):
        interpreter.prepare(model(call + function("F0 (a) => (b) { b = local.F0(a) }")))
    body = " ".join(f"t{n + 1} = local.F{{next}}(t{n})" for n in range(10))
    levels = [function(f"F{n} (t0) => (t10) {{ {body.format(next=n + 1)} }}") for n in range(9)]
    with pytest.raises(TooLarge, match="1,000,000 nodes"):
        interpreter.prepare(model(call + " ".join(levels)))


@both
def test_a_tiny_model_cannot_ask_for_a_terabyte(implementation):
    huge = model("g () => (float[a, b] y) <int64[2] s = {1000000, 1000000}> { y = ConstantOfShape(s) }")
    with pytest.raises(TooLarge):
        implementation.prepare(huge).run([])


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("y = Frobnicate(x)", Unsupported, "no operator 'Frobnicate'"),
        ("y = local.Other(x)", Unsupported, "domain 'local'"),
        ("y = Relu(nothing)", InvalidModel, "reads 'nothing'"),
        ("y = Relu(x, x)", InvalidModel, "2 inputs"),
        ("y = Relu<slope=1>(x)", InvalidModel, "no attribute 'slope'"),
        ("y = Cast(x)", InvalidModel, "needs the attribute 'to'"),
        ("y = Cast<to=7>(x)", TypeConflict, "declared as float32"),
    ],
)
def test_bad_models_are_named(body, error, message):
    with pytest.raises(error, match=message):
        interpreter.prepare(model(f"g (float[1] x) => (float[1] y) {{ {body} }}")).run(
            [np.ones(1, np.float32)]
        )


def test_neither_the_reference_nor_the_generators_import_onnx_reference():
    imports = [
        (f"{getattr(node, 'module', '')}.{alias.name}", path)
        for package in (dtypecheck_reference, dtypecheck_generators)
        for path in Path(package.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert "onnx.helper" in dict(imports)
    assert [path for name, path in imports if "onnx.reference" in name] == []


@both
@pytest.mark.parametrize("call", ['Concat<axis = 0>("", a)', 'Sum(a, a, "")'])
def test_no_operand_of_a_variadic_input_may_be_left_out(implementation, call):
    with pytest.raises(InvalidModel, match="needs the input"):
        implementation.prepare(model(f"g (float[1] a) => (float[n] y) {{ y = {call} }}"))
