"""Tests that `mend` writes onnxruntime's own operators as standard ones."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from dtypecheck.cli import main
from dtypecheck_reference.tensors import to_proto
from tests.vendor.calls import floats, integers

STANDARD_ONLY = """
import onnx
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for node in model.graph.node:
        if node.domain or not onnx.defs.has(node.op_type, model.opset_import[0].version):
            raise NotImplementedError(node.op_type)
    return interpreter.prepare(model)
"""
LAYER = """<ir_version: 8, opset_import: ["": {opset}, "com.microsoft": 1]>
g (float[batch, length, 32] x, float[batch, 1, past, 16] past_key, float[batch, 1, past, 16] past_value)
    => (float[batch, length, 32] y, float[batch, 1, total, 16] key, float[batch, 1, total, 16] value)
    <int64 second = {{1}}, int64 third = {{2}}, int64[1] start = {{0}}, int32 one = {{1}}>
{{
    shape = Shape(x)  cached = Shape(past_key)
    new = Gather(shape, second)  old = Gather(cached, third)  both = Add(new, old)
    tokens = Cast<to=6>(both)  last = Sub(tokens, one)
    rows = Gather(shape, start)  lasts = Expand(last, rows)
    normal = SimplifiedLayerNormalization(x, gamma)
    qkv = com.microsoft.MatMulNBits<K=32, N=64, block_size=16>(normal, levels, scales)
    mixed, key, value = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1>(
        qkv, "", "", past_key, past_value, lasts, tokens, cos, sin)
    summed = com.microsoft.SkipSimplifiedLayerNormalization(mixed, x, gamma)
    y = com.microsoft.BiasGelu(summed, gamma)
}}"""


@pytest.mark.parametrize("opset", [14, 22])
def test_a_decoder_layer_runs_elsewhere_and_at_other_sizes(tmp_path, opset):
    model, angles = onnx.parser.parse_model(LAYER.format(opset=opset)), floats(64, 8)
    weights = {
        "gamma": floats(32),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "scales": floats(64, 2) / 50,
    }
    weights["levels"] = integers(0, 256, 64, 2, 8, dtype=np.uint8)
    model.graph.initializer.extend(to_proto(tensor, name) for name, tensor in weights.items())
    onnx.save(model, old := tmp_path / "old.onnx")
    (backend := tmp_path / "standard.py").write_text(STANDARD_ONLY, encoding="utf-8")
    new, sizes = tmp_path / "new.onnx", ["--dim", "length=3", "--dim", "past=0"]
    assert main(["mend", str(old), "-o", str(new), "-b", str(backend), *sizes]) == 0

    mended = onnx.load(new)
    onnx.checker.check_model(mended, full_check=True)
    assert [(one.domain, one.version) for one in mended.opset_import] == [("", max(opset, 21))]
    feeds = {
        "x": floats(2, 1, 32),
        "past_key": floats(2, 1, 5, 16),
        "past_value": floats(2, 1, 5, 16, seed=1),
    }
    before, after = (onnxruntime.InferenceSession(path).run(None, feeds) for path in (old, new))
    for theirs, ours in zip(before, after, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


QUANTISED = """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
g (float[steps, 1, 5] x) => (float[steps, 2, 1, 3] y)
    <float[2] scale = {0.01, 0.02}, int8[2] zero = {0, 0}, float step = {0.01}, uint8 middle = {128}>
{
    h = com.microsoft.DynamicQuantizeLSTM<hidden_size=3, direction="bidirectional">(
        x, w, r, "", "", "", "", "", scale, zero, scale, zero)
    q = com.microsoft.QuantizeLinear(h, step, middle)
    s = com.microsoft.QLinearSigmoid(q, step, middle, step, middle)
    y = com.microsoft.DequantizeLinear(s, step, middle)
}"""


def test_a_quantised_lstm_runs_elsewhere_and_on_longer_sequences(tmp_path):
    model = onnx.parser.parse_model(QUANTISED)
    for name, rows in (("w", 5), ("r", 3)):
        model.graph.initializer.append(to_proto(integers(-60, 60, 2, rows, 12, dtype=np.int8), name))
    onnx.save(model, old := tmp_path / "old.onnx")
    (backend := tmp_path / "standard.py").write_text(STANDARD_ONLY, encoding="utf-8")
    new = tmp_path / "new.onnx"
    assert main(["mend", str(old), "-o", str(new), "-b", str(backend), "--dim", "steps=2"]) == 0

    onnx.checker.check_model(onnx.load(new), full_check=True)
    before, after = (
        onnxruntime.InferenceSession(str(path)).run(None, {"x": floats(4, 1, 5)})[0] for path in (old, new)
    )
    np.testing.assert_allclose(after, before, atol=0.011)  # This is one level.


EXPERTS = """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
g (float[batch, length, 8] x, int32[batch, length] mask) => (float[batch, length, 8] y)
    <int64[2] rows = {-1, 8}>
{
    mixed = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, weights, bias, mask)
    tokens = Reshape(mixed, rows)  scores = MatMul(tokens, router)
    y = com.microsoft.MoE<k=2, activation_type="swiglu", swiglu_fusion=1>(mixed, scores, up, "", down)
}"""


def test_attention_and_experts_run_elsewhere_and_at_other_sizes(tmp_path):
    model = onnx.parser.parse_model(EXPERTS)
    shapes = {"weights": (8, 24), "bias": (24,), "router": (8, 4), "up": (4, 6, 8), "down": (4, 8, 3)}
    model.graph.initializer.extend(to_proto(floats(*shape) / 4, name) for name, shape in shapes.items())
    onnx.save(model, old := tmp_path / "old.onnx")
    (backend := tmp_path / "standard.py").write_text(STANDARD_ONLY, encoding="utf-8")
    new = tmp_path / "new.onnx"
    assert main(["mend", str(old), "-o", str(new), "-b", str(backend), "--dim", "length=4"]) == 0

    onnx.checker.check_model(onnx.load(new), full_check=True)
    feeds = {"x": floats(2, 3, 8), "mask": np.array([[1, 1, 1], [1, 1, 0]], np.int32)}
    before, after = (onnxruntime.InferenceSession(path).run(None, feeds) for path in (old, new))
    np.testing.assert_allclose(after[0], before[0], atol=1e-4)
