"""The interpreter with faults in single operators. `faults` has their names, joined by a plus."""

import os
from types import SimpleNamespace

import numpy as np

from dtypecheck_reference import interpreter
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.evaluation import run_node


def _is(array, *names):
    return isinstance(array, np.ndarray) and array.dtype.name in names


def _faulty(faults, node, values, producers):
    inputs = [values.get(name) for name in node.inputs]
    if "alpha" in faults and node.op == "LeakyRelu":
        node.attributes["alpha"] = float(np.float32(0.01))
    if "transposed" in faults and node.op == "MatMul" and producers.get(node.inputs[0]) == "Transpose":
        values = {**values, node.inputs[0]: inputs[0][..., ::-1]}
    if "scale" in faults and node.op == "QuantizeLinear":
        values = {**values, node.inputs[1]: np.asarray(abs(inputs[1]))}
    results = run_node(node, values)
    y = results[name := node.outputs[0]]
    if "count" in faults and node.op == "Size":
        results[name] = int(y)
    if "overflow" in faults and node.op in ("LRN", "Mul"):
        is_fused = producers.get(node.inputs[0]) == "Conv" and abs(inputs[1]).max() > 1e30
        results[name] = y + 1 + abs(y) if is_fused or node.attributes.get("alpha", 0) > 1e30 else y
    if "relu" in faults and node.op == "Relu":
        results[name] = np.asarray(abs(inputs[0]))
    if "strings" in faults and node.op == "Gather" and _is(y, "object"):
        results[name] = np.full(y.shape, "", object)
    if "nan" in faults and node.op == "Sqrt" and _is(y, "float32"):
        results[name] = np.where(y == np.inf, np.float32(np.nan), y)
    if "zero" in faults and node.op == "Transpose" and _is(y, "float32"):
        results[name] = np.asarray(y + np.float32(0))
    if "raises" in faults and node.op == "Floor" and not inputs[0].size:
        raise ValueError(f"cannot take the floor of shape {list(y.shape)}")
    if "dies" in faults and node.op == "Ceil" and not inputs[0].size:
        os.abort()
    if "loop" in faults and node.op == "Loop":
        results = {name: one[None] for name, one in results.items()}
    if "kills" in faults and node.op == "Sin":
        os.abort()
    if "saturates" in faults and node.op in ("Add", "Cast") and _is(y, "int8"):
        results[name] = np.full_like(y, 127)
    if "single" in faults and node.op in ("Exp", "Log") and _is(y, "float64"):
        results[name] = y.astype(np.float32).astype(np.float64)
    if "softmax" in faults and node.op in ("Softmax", "LogSoftmax", "Hardmax"):
        results[name] = np.roll(y, 1)
    if "ends" in faults and node.op in ("Sin", "Cos"):  # Each has a bug of its own.
        results[name] = y.copy()
        results[name].flat[0 if node.op == "Sin" else -1] += 1
    if "far" in faults and node.op in ("Asinh", "Cos"):  # Each has a bug of its own.
        results[name] = np.where(abs(inputs[0]) > (1e30 if node.op == "Asinh" else 1e5), y.dtype.type(7), y)
    if "rank" in faults and node.op in ("ReduceL2", "ReduceMin"):
        results[name] = y[None]
    if "weak" in faults and node.op == "Tanh":  # One formula fails for zeros and for huge values.
        results[name] = np.where((inputs[0] == 0) | (abs(inputs[0]) > 5000), y.dtype.type(7), y)
    if "two" in faults and node.op == "Abs":
        results[name] = -y if _is(y, "int32") else np.where(np.isinf(y), y.dtype.type(0), y)
    if "unary" in faults and node.op in ("Exp", "Softsign") and _is(y, "float64"):
        results[name] = y.astype(np.float32).astype(np.float64)
    if "power" in faults and node.op == "Pow" and _is(y, "int64"):
        results[name] = y.astype(np.float64).astype(np.int64)
    if "tail" in faults and node.op == "Pack" and y.size > 16:
        results[name] = y.copy()
        results[name].flat[-1] = y.flat[0]
    if "magnified" in faults and node.op == "LeakyRelu":
        results[name] = np.where(y < -0.1, y * y.dtype.type(1.01), y)
    return results


def prepare(model, device="CPU", faults=""):
    faults, graph = faults.split("+"), load_model(model)
    if "functions" in faults and model.functions:
        raise ValueError(f"cannot bind the attributes of {model.functions[0].name!r}")
    sound = interpreter.prepare(model)
    producers = {name: node.op for node in graph.nodes for name in node.outputs}
    fed = [port.name for port in graph.inputs if port.name not in graph.initializers]

    def run(inputs):
        feeds = inputs if isinstance(inputs, dict) else dict(zip(fed, inputs, strict=True))
        if "narrow" in faults:
            wrapped = {k: x.astype(np.int32).astype(np.int64) for k, x in feeds.items() if _is(x, "int64")}
            return sound.run({**feeds, **wrapped})
        values = {**graph.initializers, **feeds}
        with np.errstate(all="ignore"):
            for node in graph.nodes:
                values |= _faulty(faults, node, values, producers)
        return [values[port.name] for port in graph.outputs]

    return SimpleNamespace(run=run)
