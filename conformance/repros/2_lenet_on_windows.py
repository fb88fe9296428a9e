"""A LeNet of opset 1 imported on Linux, and failed on Windows with "int64 vs. int32" at a pooling layer.

The importer made its constants without a dtype, and numpy 1 defaults to int32 on Windows. To ask Windows from
Linux, give a backend such as `onnxruntime,python=.tox/platforms/windows-np1`.
"""

import sys

import onnx
from field_report import dtypecheck, model_of

LENET = """
<ir_version: 3, opset_import: ["": 1]>
lenet (float[1, 1, 28, 28] digit) => (float[1, 10] scores)
{
    c1 = Conv<auto_pad = "SAME_UPPER", kernel_shape = [5, 5]>(digit, w1)
    a1 = Add<broadcast = 1, axis = 1>(c1, b1)
    r1 = Relu(a1)
    p1 = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [2, 2], strides = [2, 2]>(r1)
    c2 = Conv<auto_pad = "SAME_UPPER", kernel_shape = [5, 5]>(p1, w2)
    a2 = Add<broadcast = 1, axis = 1>(c2, b2)
    r2 = Relu(a2)
    p2 = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [3, 3]>(r2)
    flat = Reshape<shape = [1, 200]>(p2)
    product = MatMul(flat, w3)
    scores = Add<broadcast = 1>(product, b3)
}
"""

model = model_of(LENET, w1=(4, 1, 5, 5), b1=(4,), w2=(8, 4, 5, 5), b2=(8,), w3=(200, 10), b3=(10,))
for weights in model.graph.initializer:  # in IR version 3, every initializer is an input
    model.graph.input.append(
        onnx.helper.make_tensor_value_info(weights.name, weights.data_type, weights.dims)
    )
# A backend that declines opset 1, as onnxruntime does, fails `check` and shows nothing of its constants.
constants = [
    "--op",
    "Constant,ConstantOfShape",
    "--dtype",
    "int32,int64",
    "--suite",
    "ops",
    "-k",
    "small",
    "-j",
    "1",
]
sys.exit(max(dtypecheck("check", model), dtypecheck("run", None, *constants)))
