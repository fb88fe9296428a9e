"""OpenVINO, asked for accuracy so that it does not lower the precision on its own."""

from __future__ import annotations

from typing import Any

import numpy as np
import openvino as ov

from ..adapter import LACKS, Adapter, Run
from ..arrays import NARROW, Nonsense, Uncarried, Value, byte_size, from_numpy, to_numpy
from ..feeding import plain_tensors
from ..frames import Tensor
from ..wire import ports_of

_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}
_NARROW_TYPES = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e8m0fnu": "f8e8m0",
    "float4_e2m1fn": "f4e2m1",
    "int4": "i4",
    "uint4": "u4",
}
_NARROW_NAMES = {theirs: ours for ours, theirs in _NARROW_TYPES.items()}


class Runtime(Adapter):
    version = ov.__version__.partition("-")[0]
    refusals = (
        LACKS,
        "No conversion rule found",
        "Unknown type",
        "is_supported_type",
        r"(_et|get_element_type\(\)) == (ov::)?element::\w+ \|\|",
    )
    noise = (
        r"(Exception from|Check 'false' failed at) \S+",
        r" failed at \S+(?=:\s)",
        "FrontEnd API failed with OpConversionFailure:.*?detailed log:",
        "While validating ONNX node '.*?':",
        "While validating node '.*?with friendly_name '.*?':",
        r"Summary:\s*-- Conversion is failed.*",
    )

    def __init__(self, options: dict[str, str]) -> None:
        self.core = ov.Core()
        self.device = options.get("device", "CPU")
        self.core.get_versions(self.device)
        self.settings = {**_SETTINGS, "INFERENCE_NUM_THREADS": 1} if self.device == "CPU" else _SETTINGS

    def load(self, model: bytes, optimize: bool) -> Run:
        compiled = self.core.compile_model(self.core.read_model(model), self.device, self.settings)
        request = compiled.create_infer_request()
        ports = ports_of(model)
        inputs = {name: port for port in compiled.inputs for name in port.get_names()}
        if len(compiled.inputs) == len(ports.required):
            # An input that is passed straight on, as by Dropout, loses its name to the output.
            inputs = {**dict(zip(ports.required, compiled.inputs)), **inputs}

        def run(feeds: dict[str, Value]) -> list[Value]:
            for name, tensor in plain_tensors(feeds, inputs, ports).items():
                request.set_tensor(inputs[name], _ov_tensor(tensor))
            request.start_async()  # `infer` would also convert the outputs, and fails on some types
            request.wait()
            return [_value(request.get_output_tensor(index)) for index in range(len(compiled.outputs))]

        return run


def _ov_tensor(tensor: Tensor) -> Any:
    if tensor.dtype == "string":
        if any(b"\0" in text for text in tensor.data):
            raise Uncarried("The binding ends a string at a NUL.")
        return ov.Tensor(np.array(tensor.data, dtype=bytes).reshape(tensor.shape))
    if tensor.dtype not in NARROW:
        return ov.Tensor(to_numpy(tensor))
    if tensor.dtype not in _NARROW_TYPES:
        raise Uncarried(f"The binding takes no {tensor.dtype} tensors.")
    result = ov.Tensor(getattr(ov.Type, _NARROW_TYPES[tensor.dtype]), ov.Shape(list(tensor.shape)))
    result.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(tensor.data, np.uint8)
    return result


def _value(tensor: Any) -> Value:
    """Narrow types come as arrays of other types that hold their bits, so the tensor is asked."""
    kind, shape = tensor.element_type.get_type_name(), list(tensor.shape)
    if kind == "string":
        return Tensor("string", shape, [bytes(text) for text in tensor.bytes_data.flat])
    if kind not in _NARROW_NAMES:
        if tensor.element_type.bitwidth < 8:
            raise Nonsense(f"The backend returned a tensor of its own type {kind}.")
        return from_numpy(tensor.data.copy())
    dtype = _NARROW_NAMES[kind]
    return Tensor(dtype, shape, tensor.data.tobytes()[: byte_size(dtype, shape)])
