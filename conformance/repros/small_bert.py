"""One layer of BERT, as exporters write it."""

from __future__ import annotations

import onnx
from field_report import model_of

TEXT = """
<ir_version: 7, opset_import: ["": 13]>
bert (int64[batch, 6] ids, int64[batch, 6] mask) => (float[batch, 6, 8] encoded)
<int64 zero = {0}, int64[1] front = {0}, int64[2] middle = {1, 2}, int64[1, 6] steps = {0, 1, 2, 3, 4, 5},
 int64[3] by_head = {6, 2, 4}, int64[2] by_token = {6, 8}, float one = {1}, float two = {2},
 float half = {0.5}, float root_two = {1.4142135}, float hidden = {-10000}, float epsilon = {0.00001}>
{
    shape = Shape(ids)
    size = Gather(shape, zero)
    rows = Unsqueeze(size, front)
    positions = Expand(steps, shape)
    words = Gather(word_table, ids)
    places = Gather(place_table, positions)
    x = Add(words, places)

    keep = Cast<to = 1>(mask)
    drop = Sub(one, keep)
    penalty = Mul(drop, hidden)
    bias = Unsqueeze(penalty, middle)

    split = Concat<axis = 0>(rows, by_head)
    q = MatMul(x, to_query)  q_heads = Reshape(q, split)  query = Transpose<perm = [0, 2, 1, 3]>(q_heads)
    k = MatMul(x, to_key)    k_heads = Reshape(k, split)  key = Transpose<perm = [0, 2, 3, 1]>(k_heads)
    v = MatMul(x, to_value)  v_heads = Reshape(v, split)  value = Transpose<perm = [0, 2, 1, 3]>(v_heads)
    scores = MatMul(query, key)
    scaled = Div(scores, two)
    masked = Add(scaled, bias)
    weights = Softmax(masked)
    mixed = MatMul(weights, value)
    by_place = Transpose<perm = [0, 2, 1, 3]>(mixed)
    join = Concat<axis = 0>(rows, by_token)
    attended = Reshape(by_place, join)

    summed = Add(x, attended)
    mean = ReduceMean<axes = [-1]>(summed)
    centred = Sub(summed, mean)
    squares = Pow(centred, two)
    variance = ReduceMean<axes = [-1]>(squares)
    guarded = Add(variance, epsilon)
    deviation = Sqrt(guarded)
    normal = Div(centred, deviation)

    wide = MatMul(normal, to_wide)
    argument = Div(wide, root_two)
    curve = Erf(argument)
    lifted = Add(curve, one)
    gated = Mul(wide, lifted)
    gelu = Mul(gated, half)
    encoded = MatMul(gelu, to_narrow)
}
"""


def small_bert(frozen: bool = False, narrowed: bool = False) -> onnx.ModelProto:
    """If `frozen`, as an export that traced a batch of one; if `narrowed`, with a shape in int32."""
    text = (
        TEXT.replace("rows = Unsqueeze(size, front)", "rows = Constant<value_ints = [1]>()")
        if frozen
        else TEXT
    )
    text = text.replace("int64[3] by_head", "int32[3] by_head") if narrowed else text
    squares = dict.fromkeys(("to_query", "to_key", "to_value"), (8, 8))
    return model_of(
        text, word_table=(30, 8), place_table=(6, 8), to_wide=(8, 16), to_narrow=(16, 8), **squares
    )
