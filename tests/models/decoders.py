"""Builds decoders of one layer, in the forms that exporters write."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

HEADER = '<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1]>\n'
TOKENS = "int64[batch, new] input_ids, int64[batch, total] attention_mask, int64[batch, new] position_ids"
PAST = "float[batch, 2, past, 8] past_key, float[batch, 2, past, 8] past_value"
PRESENT = "float[batch, 2, total, 8] present_key, float[batch, 2, total, 8] present_value"
CONSTANTS = """int64[4] split = {0, 0, 2, 8}, int64[3] merge = {0, 0, 16}, int64[2] middle = {1, 2},
    int64[1] last = {1}, int64 one = {1}, float scale = {0.35}, float hidden = {-10000}"""
START = """e = Gather(words, input_ids) p = Gather(places, position_ids) x = Add(e, p)
    q3 = MatMul(x, wq) k3 = MatMul(x, wk) v3 = MatMul(x, wv)"""
HEADS = " ".join(f"{x}4 = Reshape({x}3, split) {x} = Transpose<perm = [0, 2, 1, 3]>({x}4)" for x in "qkv")
APPEND = "present_key = Concat<axis = -2>(past_key, k) present_value = Concat<axis = -2>(past_value, v)"
ATTEND = """keys = Transpose<perm = [0, 1, 3, 2]>(present_key) products = MatMul(q, keys)
    scores = Mul(products, scale) wide = Unsqueeze(attention_mask, middle) shown = Cast<to = 9>(wide)
    masked = Where(shown, scores, hidden) weights = Softmax(masked) mixed = MatMul(weights, present_value)
    rows = Transpose<perm = [0, 2, 1, 3]>(mixed) y = Reshape(rows, merge)"""
GROUPED = """count = ReduceSum<keepdims = 0>(attention_mask, last) end = Sub(count, one)
    ends = Cast<to = 6>(end) shape = Shape(attention_mask) length = Gather(shape, one)
    total = Cast<to = 6>(length)
    y, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads = 2, kv_num_heads = 2, scale = 0.35>(q3, k3, v3, past_key, past_value, ends, total)"""


def text(body=f"{HEADS} {APPEND} {ATTEND}", tokens=TOKENS, past=PAST, present=PRESENT):
    return f"g ({tokens}, {past}) => (float[batch, new, 16] y, {present}) <{CONSTANTS}> {{ {START} {body} }}"


def branch(name, body, outputs):
    ports = ", ".join(f"{one}_{name}" for one in outputs)
    ends = " ".join(f"{one}_{name} = Identity({inner})" for one, inner in outputs.items())
    return f"{name} () => ({ports}) {{ {body} {ends} }}"


def merged():
    """Its prefill makes an encoder's keys, and its decode steps put out a placeholder for them."""
    inside = ATTEND.replace("present_", "all_").replace("y =", "own =")
    both = "mean = ReduceMean(encoded) sum = Add(own, mean)"
    prefill = f"{HEADS} all_key = Identity(k) all_value = Identity(v) {inside} encoded = Neg(states) {both}"
    decode = f"{HEADS} {APPEND.replace('present_', 'all_')} {inside} encoded = Identity(past_encoder) {both}"
    decode += " nothing = Constant<value = float[0, 1, 16] {}>()"
    outputs = {"y": "sum", "key": "all_key", "value": "all_value"}
    body = f"""y, present_key, present_value, present_encoder = If(flag) <
        then_branch = {branch("decode", decode, outputs | {"encoder": "nothing"})},
        else_branch = {branch("prefill", prefill, outputs | {"encoder": "encoded"})}>"""
    past = f"{PAST}, float[batch, frames, 16] states, float[batch, frames, 16] past_encoder, bool[1] flag"
    return text(body, past=past, present=f"{PRESENT}, float[?, ?, 16] present_encoder")


PLAIN = text()
# onnxruntime-genai's builder leaves the size of a head symbolic.
BUILT = text(GROUPED, past=PAST.replace("8]", "width]"), present=PRESENT.replace("8]", "width]"))
TOLD_LENGTHS = text(
    GROUPED[GROUPED.index("y, present") :],
    TOKENS.replace("int64[batch, total] attention_mask", "int32[batch] ends, int32 total"),
)
FIXED_SIZE = text(
    f"""{HEADS} present_key = TensorScatter(past_key, k, at) present_value = TensorScatter(past_value, v, at)
    {ATTEND}""",
    TOKENS.replace("total", "20") + ", int64[batch] at",
    PAST.replace("past,", "20,"),
    PRESENT.replace("total", "20"),
)
# Older exports keep a layer's keys and values in one tensor, whose second axis is the batch.
STACKED = text(
    f"""{HEADS} zero = Sub(one, one) first = Sub(last, last)
    past_key = Gather(cache, zero) past_value = Gather(cache, one) {APPEND} {ATTEND}
    keys5 = Unsqueeze(present_key, first) values5 = Unsqueeze(present_value, first)
    grown = Concat<axis = 0>(keys5, values5)""",
    past="float[2, batch, 2, past, 8] cache",
    present="float[2, batch, 2, total, 8] grown",
)


def saved(source, path, positions=24):
    model, draws = onnx.parser.parse_model(HEADER + source), np.random.default_rng(0)
    shapes = {"words": (50, 16), "places": (positions, 16), "wq": (16, 16), "wk": (16, 16), "wv": (16, 16)}
    for name, shape in shapes.items():
        weights = draws.uniform(-0.6, 0.6, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path)
    return path
