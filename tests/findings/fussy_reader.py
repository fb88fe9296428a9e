"""The interpreter, behind a reader that trips over one way of writing or delivering a model."""

import os

import onnx

from dtypecheck_reference import interpreter
from dtypecheck_reference.graphs.walking import defined_names, graphs_in, names_read


def _declares(model, is_live):
    graphs = list(graphs_in(model.graph))
    live = {name for graph in graphs for name in defined_names(graph)}
    return any((info.name in live) == is_live for graph in graphs for info in graph.value_info)


TRIPS = {
    "external": lambda model: False,
    "declared": lambda model: _declares(model, is_live=True),
    "stale": lambda model: _declares(model, is_live=False),
    "stale-dies": lambda model: _declares(model, is_live=False) and os._exit(9),
    "imports": lambda model: model.opset_import[0].domain,
    "ir-version": lambda model: model.ir_version > 7,
    "names": lambda model: any(":" in port.name for port in model.graph.output),
    "overridden": lambda model: (
        {x.name for x in model.graph.input} & {x.name for x in model.graph.initializer}
    ),
    "blanks": lambda model: not model.graph.node[0].input[-1],
    "unused": lambda model: model.graph.input[0].name not in names_read(model.graph),
}


def prepare(model, device="CPU", fault=""):
    if fault == "external" and model.graph.node[0].op_type == "Split":
        raise NotImplementedError("no Split")
    if fault == "external" and model.graph.node[0].op_type == "ReduceMax":
        raise RuntimeError("another bug")
    if TRIPS[fault](model):
        raise RuntimeError("the reader has tripped")
    return interpreter.prepare(model)


def prepare_file(path, device="CPU", fault=""):
    bare = onnx.load(path, load_external_data=False)
    for tensor in bare.graph.initializer if fault == "external" else ():
        if tensor.data_type == tensor.INT64 and tensor.data_location == tensor.EXTERNAL:
            raise RuntimeError(f"{bare.graph.node[0].op_type} in {path} has no data")
    return prepare(onnx.load(path), device, fault)
