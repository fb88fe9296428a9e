"""Apache MXNet 1.9, through the importer in its contrib package."""

from __future__ import annotations

import mxnet as mx
from mxnet.contrib.onnx import import_model

from ..adapter import LACKS, Adapter, Run, model_file
from ..arrays import Value, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of


class Runtime(Adapter):
    packages = ("mxnet", "onnx")
    refusals = LACKS

    def load(self, model: bytes, optimize: bool) -> Run:
        with model_file(model) as path:
            symbol, weights, states = import_model(path)
        ports = ports_of(model)

        def run(feeds: dict[str, Value]) -> list[Value]:
            names = [name for name in symbol.list_arguments() if name in feeds]
            arrays = (mx.nd.array(array, dtype=array.dtype) for array in numpy_inputs(feeds, names, ports))
            arguments = {**weights, **dict(zip(names, arrays))}
            outputs = symbol.bind(mx.cpu(), arguments, aux_states=states, grad_req="null").forward()
            return [from_numpy(output.asnumpy()) for output in outputs]

        return run
