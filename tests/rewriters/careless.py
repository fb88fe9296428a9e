"""A rewriter with two sound passes and three planted faults."""

import numpy as np
from onnx import helper, numpy_helper

refusals = ["no rule for"]


def rename(model):
    graph = model.graph
    ports = {port.name for port in (*graph.input, *graph.output)}
    inner = {name for node in graph.node for name in node.output if name} - ports
    if not any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [f"{name}_renamed" if name in inner else name for name in names]
        del graph.value_info[:]


def add_dead_code(model):
    if any(entry.domain == "" for entry in model.opset_import):
        model.graph.node.add().CopyFrom(helper.make_node("RandomNormal", [], ["unread"], shape=[1]))


def drop_relu(model):
    for node in model.graph.node:
        node.op_type = "Identity" if node.op_type == "Relu" else node.op_type


def fold_neg_in_float64(model):
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in list(model.graph.node):
        if node.op_type == "Neg" and node.input[0] in constants:
            x = constants[node.input[0]]
            with np.errstate(all="ignore"):
                folded = numpy_helper.from_array((-x.astype(np.float64)).astype(x.dtype))
            node.CopyFrom(helper.make_node("Constant", [], node.output, value=folded))


def forget_an_operand(model):
    for node in model.graph.node:
        if node.op_type == "Sub":
            del node.input[1]


_STEPS = (rename, add_dead_code, drop_relu, fold_neg_in_float64, forget_an_operand)
passes = [step.__name__ for step in _STEPS]


def rewrite_without(model, skipped):
    for step in _STEPS:
        if step.__name__ not in skipped:
            step(model)
    return model


def rewrite(model):
    operators = {node.op_type for node in model.graph.node}
    if "Floor" in operators:
        raise ValueError("no rule for Floor")
    if "Ceil" in operators:
        raise KeyError("Ceil")
    return None if "Sign" in operators else rewrite_without(model, ())
