"""The interpreter with four planted bugs and one gap, like those of a real runtime."""

import numpy as np
from onnx import TensorProto

from dtypecheck_reference import interpreter


class Prepared:
    def __init__(self, model):
        self.ops = {node.op_type for node in model.graph.node}
        self.right = interpreter.prepare(model)

    def run(self, inputs):
        return [self.spoiled(np.array(output)) for output in self.right.run(inputs)]

    def spoiled(self, y):
        if "Gather" in self.ops and y.dtype == object and y.size:
            y.flat[-1] = "lost"
        if "ReduceSum" in self.ops and y.dtype == np.int64:
            y ^= 1
        if {"Transpose", "MatMul"} <= self.ops:
            y += 1
        if {"MatMul", "Add"} <= self.ops:
            raise RuntimeError("the fused kernel is out of range")
        return y


def prepare(model, device="CPU"):
    is_attention = model.graph.node[0].op_type == "Attention"
    if is_attention and model.graph.output[0].type.tensor_type.elem_type == TensorProto.BFLOAT16:
        raise NotImplementedError("no kernel")
    return Prepared(model)
