"""A model of one node, run on both implementations or used to judge a made-up result."""

import numpy as np
import pytest
from onnx import helper

from dtypecheck.judging.outputs.grading import judge
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.tensors import to_proto

both = pytest.mark.parametrize("implementation", [interpreter, jit], ids=["interpreter", "jit"])


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


class OneNode:
    def __init__(self, op, *inputs, opset=29, domain="", outputs=1, **attributes):
        self.feeds = {f"x{n}": array for n, array in enumerate(inputs)}
        attributes = {name: to_proto(x) if isinstance(x, np.ndarray) else x for name, x in attributes.items()}
        self.names = [f"y{n}" for n in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(op, list(self.feeds), self.names, domain=domain or None, **attributes)],
            "one",
            [helper.make_tensor_value_info(k, dtype_of(x).code, x.shape) for k, x in self.feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in self.names],
        )
        self.model = helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)])

    def run(self, implementation):
        return implementation.prepare(self.model).run(self.feeds)

    def lists(self, implementation):
        return [output.tolist() for output in self.run(implementation)]

    def allowed(self):
        return interpreter.evaluate(load_model(self.model), self.feeds)

    def verdict(self, *outputs):
        """The outputs are converted to the right dtypes first."""
        allowed = self.allowed()
        actual = [np.array(y, wanted.value.dtype) for y, wanted in zip(outputs, allowed, strict=True)]
        return judge(allowed, actual, self.names).verdict.value
