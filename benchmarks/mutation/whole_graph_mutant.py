"""onnxruntime, with a fault in one node that shows only in a whole graph.

The JSON file `plan` has the node's `output`, the `fault`, and `nodes`: the least size of a whole graph.
"""

import json
import os
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# Each is an operator and its second operand, which the node's result goes through.
FAULTS = {
    "a tenth more": ("Mul", 1.1),
    "half as much": ("Mul", 0.5),
    "twice as much": ("Mul", 2.0),
    "negated": ("Mul", -1.0),
    "zeros": ("Mul", 0.0),
    "shifted": ("Add", 0.25),
    "no negatives": ("Max", 0.0),
    "clipped": ("Min", 1.0),
}


def planted(model, plan):
    nodes = list(model.graph.node)
    if not plan or len(nodes) < plan["nodes"]:
        return model
    name, (op, number) = plan["output"], FAULTS[plan["fault"]]
    position = next(n for n, node in enumerate(nodes) if name in node.output)
    nodes[position].output[list(nodes[position].output).index(name)] = "sound"
    model.graph.initializer.append(numpy_helper.from_array(np.array(number, plan["dtype"]), "fault"))
    model.graph.node.insert(position + 1, helper.make_node(op, ["sound", "fault"], [name]))
    return model


class Session:
    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs):
        names = [port.name for port in self._session.get_inputs()]
        return self._session.run(
            None, inputs if isinstance(inputs, dict) else dict(zip(names, inputs, strict=True))
        )


def prepare(model, device, plan):
    return Session(planted(model, json.loads(Path(plan).read_text(encoding="utf-8"))))
