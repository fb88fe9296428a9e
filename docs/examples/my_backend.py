"""A small importer for the tutorial. Its Sign forgets zero."""

import numpy as np
from onnx.numpy_helper import to_array

KERNELS = {"Abs": np.abs, "Neg": np.negative, "Sign": lambda x: np.where(x < 0, -1, 1).astype(x.dtype)}

display_name, __version__ = "Acme", "0.1"
supports = {"ops": [*KERNELS, "Constant"], "dtypes": ["float32", "int64"], "functions": False}


class Prepared:
    def __init__(self, graph, weights):
        self.graph, self.weights = graph, weights

    def run(self, inputs):
        if not isinstance(inputs, dict):
            names = [port.name for port in self.graph.input if port.name not in self.weights]
            inputs = dict(zip(names, inputs, strict=True))
        values = self.weights | inputs
        for node in self.graph.node:
            if node.op_type != "Constant":
                values[node.output[0]] = np.asarray(KERNELS[node.op_type](values[node.input[0]]))
            elif node.attribute[0].name == "value":
                values[node.output[0]] = to_array(node.attribute[0].t)
            else:
                raise NotImplementedError(f"Constant with {node.attribute[0].name} is not supported")
        return [values[port.name] for port in self.graph.output]


def prepare(model, device):
    return Prepared(model.graph, {tensor.name: to_array(tensor) for tensor in model.graph.initializer})
