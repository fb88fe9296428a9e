"""The interpreter with one fault of the kinds that whole networks show. `fault` names it."""

from types import SimpleNamespace

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.evaluation import run_node

_PRODUCTS = ("Conv", "MatMul", "Gemm", "ConvInteger", "MatMulInteger", "LSTM", "GRU")


def _is_large_float(value):
    return dtype_of(value).is_float and value.size >= 32


def _computed(graph, fed):
    names = set(fed)
    for node in graph.nodes:
        if not names.isdisjoint(node.reads):
            names.update(node.outputs)
    return names


def _run(graph, feeds, fault, op):
    values, computed = {**graph.initializers, **feeds}, _computed(graph, feeds)
    products = [node for node in graph.nodes if node.op in _PRODUCTS]
    middle = products[len(products) // 2] if products else None
    read = set()
    for node in graph.nodes:
        results, name = run_node(node, values), node.outputs[0]
        y = results[name]
        if (fault == "middle" and node is middle) or (fault == "operator" and node.op == op):
            results[name] = np.roll(y, 1, -1)
        if fault == "half" and y.dtype == np.float32 and name in computed:
            results[name] = y.astype(np.float16).astype(np.float32)
        if fault in ("residual", "buffer") and node.op == "Add" and computed.issuperset(node.inputs):
            # A residual is an operand that an earlier node has read too.
            kept = [x for x in node.inputs if x not in read and values[x].shape == y.shape]
            if len(kept) == 1 and all(values[x].shape == y.shape for x in node.inputs) and _is_large_float(y):
                # If its buffer was given to the other operand, that is added to itself.
                results[name] = values[kept[0]] if fault == "residual" else values[kept[0]] + values[kept[0]]
        read.update(node.reads)
        values |= results
    return [values[port.name] for port in graph.outputs]


def prepare(model, device="CPU", fault="", op=""):
    graph = load_model(model)
    fed = [port.name for port in graph.inputs if port.name not in graph.initializers]

    def run(inputs):
        feeds = inputs if isinstance(inputs, dict) else dict(zip(fed, inputs, strict=True))
        with np.errstate(all="ignore"):
            return _run(graph, feeds, fault, op)

    return SimpleNamespace(run=run)
