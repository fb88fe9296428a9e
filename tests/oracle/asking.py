"""Putting questions to the interpreter, and reading its answers as Python numbers."""

import numpy as np
import onnx
from hypothesis import HealthCheck, Phase, settings
from onnx import helper

from dtypecheck.judging.outputs.elements import grade
from dtypecheck_reference.allowed import Tier
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate

NEWEST = onnx.defs.onnx_opset_version()


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=(Phase.explicit, Phase.generate),
        suppress_health_check=list(HealthCheck),
    )


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def model_of(nodes, feeds, opset=NEWEST):
    """Every node's result is an output."""
    inputs = [helper.make_tensor_value_info(name, code_of(x.dtype), x.shape) for name, x in feeds.items()]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "audit", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def one_node(op, *inputs, opset=NEWEST, **attributes):
    """A model and its feeds. None leaves an input out."""
    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
    return model_of([helper.make_node(op, names, ["y"], **attributes)], feeds, opset), feeds


def allowances(model, feeds):
    return evaluate(load_model(model), feeds)


def ask(op, *inputs, **keywords):
    return allowances(*one_node(op, *inputs, **keywords))[0]


def numbers(array):
    kind = "f" if "float" in array.dtype.name else "b" if array.dtype == np.bool_ else "i"
    carrier = np.uint64 if array.dtype == np.uint64 else {"f": np.float64, "b": np.bool_, "i": np.int64}[kind]
    with np.errstate(invalid="ignore"):
        return array.astype(carrier).ravel().tolist()


def left_open(allowance):
    codes = allowance.open_codes
    return [False] * allowance.value.size if codes is None else numbers(codes != 0)


def band(allowance, tier=Tier.PASS):
    """The (low, high) of each element."""
    low, high = (np.broadcast_to(end, allowance.shape) for end in allowance.spans[tier])
    return list(zip(numbers(low), numbers(high), strict=True))


def grades(allowance, actual):
    return grade(allowance, actual.reshape(allowance.shape)).ravel().tolist()
