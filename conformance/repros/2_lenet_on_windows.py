"""A LeNet of opset 1 imported on Linux, and failed on Windows with "int64 vs. int32" at a pooling layer.

The importer made its constants without a dtype, and numpy 1 defaults to int32 on Windows. To ask Windows from
Linux, give a backend such as `onnxruntime,python=.tox/platforms/windows-np1`.

The fault is in the pooling layer and the constants, and not in the opset. So a backend may decline the model
of opset 1, as onnxruntime does, and the script then says so. Every backend has to run the same
network at opset 9.
"""

import json
import sys
import tempfile
from pathlib import Path

import onnx
from field_report import check, dtypecheck, model_of

from dtypecheck import Verdict

LENET = """
<ir_version: 3, opset_import: ["": {opset}]>
lenet (float[1, 1, 28, 28] digit) => (float[1, 10] scores)
{{
    c1 = Conv<auto_pad = "SAME_UPPER", kernel_shape = [5, 5]>(digit, w1)
    a1 = {add_to_channels}(c1, b1)
    r1 = Relu(a1)
    p1 = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 2], strides = [2, 2]>(r1)
    c2 = Conv<auto_pad = "SAME_UPPER", kernel_shape = [5, 5]>(p1, w2)
    a2 = {add_to_channels}(c2, b2)
    r2 = Relu(a2)
    p2 = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [3, 3]>(r2)
    {flatten}
    product = MatMul(flat, w3)
    scores = {add_to_rows}(product, b3)
}}
"""
OPSET_1 = LENET.format(
    opset=1,
    add_to_channels="Add<broadcast = 1, axis = 1>",
    add_to_rows="Add<broadcast = 1>",
    flatten="flat = Reshape<shape = [1, 200]>(p2)",
)
OPSET_9 = LENET.format(
    opset=9,
    add_to_channels="Add",
    add_to_rows="Add",
    flatten="target = Constant<value = int64[2] {1, 200}>()  flat = Reshape(p2, target)",
)
CONSTANTS = "--op Constant,ConstantOfShape --dtype int32,int64 --suite ops -k small -j 1"


def lenet(text: str, bias_axes: tuple[int, ...] = ()) -> onnx.ModelProto:
    model = model_of(
        text, w1=(4, 1, 5, 5), b1=(4, *bias_axes), w2=(8, 4, 5, 5), b2=(8, *bias_axes), w3=(200, 10), b3=(10,)
    )
    for weights in model.graph.initializer:  # In IR version 3, every initializer is an input.
        port = onnx.helper.make_tensor_value_info(weights.name, weights.data_type, weights.dims)
        model.graph.input.append(port)
    return model


def check_unless_declined(model: onnx.ModelProto) -> int:
    """Gives the status of `check`, but 0 if its only complaint is that a backend declines the model."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "check.json")
        status = dtypecheck("check", model, "--json", str(path))
        if status != 1:
            return status
        results = json.loads(path.read_text(encoding="utf-8"))["results"]
    if any(Verdict(result["verdict"]).fails() for result in results):
        return status
    graphs = [result for result in results if result["scope"] == "graph"]
    declining = [graph["backend"] for graph in graphs if Verdict(graph["verdict"]) is Verdict.UNSUPPORTED]
    for backend in declining:
        print(
            f"{backend} declines the model of opset 1. That is not this report's fault, so opset 9 decides."
        )
    return 0 if declining else status


print("LeNet at opset 1, as it was reported")
statuses = [check_unless_declined(lenet(OPSET_1))]
print("\nThe same network at opset 9")
statuses.append(check(lenet(OPSET_9, bias_axes=(1, 1))))
print("\nInteger constants")
statuses.append(dtypecheck("run", None, *CONSTANTS.split()))
sys.exit(max(statuses))
