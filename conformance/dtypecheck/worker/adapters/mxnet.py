"""Runs models on Apache MXNet 1.9, through the importer in its contrib package."""

from __future__ import annotations

import importlib
from typing import Any

import mxnet as mx
from mxnet.contrib.onnx import import_model

from ..adapter import LACKS, Adapter, Run, model_file
from ..arrays import DTYPE_NAMES, NARROW, Uncarried, Value, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of


def load(model: bytes | str) -> Any:
    """A manager of its own numbers the nodes from 0, so that messages do not depend on earlier models."""
    with model_file(model) as path, mx.name.NameManager():
        return import_model(path)


def infer(session: Any, feeds: dict[str, Any]) -> list[Any]:
    if any(array.ndim == 0 or array.size == 0 for array in feeds.values()):
        raise Uncarried("The binding reads rank 0 and extent 0 as an unknown shape.")
    symbol, weights, states = session
    fed = {name: mx.nd.array(array, dtype=array.dtype) for name, array in feeds.items()}
    executor = symbol.bind(mx.cpu(), {**weights, **fed}, aux_states={**states, **fed}, grad_req="null")
    return [output.asnumpy() for output in executor.forward()]


class RuntimeAdapter(Adapter):
    loads_files = True
    packages = ("mxnet", "onnx")
    refusals = (
        LACKS,
        r"^KeyError: (\d+|<class 'numpy\.\w+'>)$",
        r"Invalid Input: '\w+', valid values",
        "Unknown type enum",
        "is not a float8",
    )
    noise = (
        r"Traceback \(most recent call last\):",
        r'File "[^\n]*',
        r"\[\d\d:\d\d:\d\d\] \S+",
        r"(?<=\s)MXNetError: ",
    )

    def __init__(self, options: dict[str, str]) -> None:
        # The importer reads this table, in which an onnx newer than MXNet maps narrow types to wider ones.
        table = importlib.import_module("onnx.mapping").TENSOR_TYPE_TO_NP_TYPE
        for dtype in NARROW:
            table.pop(DTYPE_NAMES.index(dtype), None)

    def load(self, model: bytes, optimize: bool) -> Run:
        ports = ports_of(model)
        try:
            session = load(self.path or model)
        except KeyError as error:
            if error.args[0] in ports.initializers - {port.name for port in ports.inputs}:
                raise RuntimeError("KeyError for an initializer that is not also a graph input") from None
            raise

        def run(feeds: dict[str, Value]) -> list[Value]:
            names = [name for name in session[0].list_inputs() if name in feeds]
            return list(map(from_numpy, infer(session, numpy_inputs(feeds, names, ports))))

        return run
