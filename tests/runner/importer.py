"""A backend with the faults that real importers had. Give `fault=NAME`; without one it is sound."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from dtypecheck_reference import interpreter


def prepare(model, device="CPU", fault="", gate="", first_opset=1):
    if model.opset_import[0].version < first_opset:
        raise NotImplementedError(f"Opsets before {first_opset} are not supported.")
    graph = model.graph
    ops = {node.op_type for node in graph.node}
    inputs = {port.name for port in graph.input}
    if fault == "bert":
        if "Expand" in ops:
            raise NotImplementedError("Operator Expand is not supported.")
        if any(name.isdigit() for name in inputs):
            raise TypeError("got multiple values for an argument")
    if fault == "embedding" and "Gather" in ops and inputs & {table.name for table in graph.initializer}:
        raise RuntimeError("Cannot infer the dtype of the table.")
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    if fault == "lenet" and any(one.name == "auto_pad" and one.s.startswith(b"SAME") for one in attributes):
        raise TypeError("int64 vs. int32")
    if fault == "bert" and len({port.type.tensor_type.elem_type for port in graph.input}) > 1:
        return SimpleNamespace(run=lambda feeds: [np.concatenate(feeds, attributes[0].i)])  # promotes
    if fault == "view" and {"Shape", "Concat"} <= ops:
        raise TypeError("Concat of int32 with int64")
    _wait_at(gate, ops)
    sound = interpreter.prepare(model)
    narrows = (fault, graph.node[-1].op_type) in (("lenet", "Constant"), ("view", "Shape"))

    def run(feeds):
        outputs = sound.run(feeds)
        return [one.astype(np.int32) if narrows and one.dtype == np.int64 else one for one in outputs]

    return SimpleNamespace(run=run)


def _wait_at(gate, ops):
    """Holds up Sub for as long as the file `gate` exists, and says so beside it."""
    while gate and "Sub" in ops and Path(gate).exists():
        Path(f"{gate}.{os.getpid()}").touch()
        time.sleep(0.05)
