"""A backend that builds constants with no dtype. numpy 1 picks int32 on Windows, and int64 elsewhere."""

import numpy as np
from onnx import helper

from dtypecheck_reference import interpreter
from dtypecheck_reference.tensors import to_proto


def prepare(model, device="CPU"):
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value_ints":
            tensor = to_proto(np.array(list(node.attribute[0].ints)))
            node.attribute[0].CopyFrom(helper.make_attribute("value", tensor))
    for output in model.graph.output:
        output.ClearField("type")  # it infers its own types, as importers do
    return interpreter.prepare(model)
