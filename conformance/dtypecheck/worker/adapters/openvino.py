"""Runs models on OpenVINO, which lowers the precision on many devices unless it is asked for accuracy."""

# ruff: noqa: E402 (telemetry is turned off before the import)

from __future__ import annotations

import os
import re
import sys
from typing import Any

import numpy as np

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # its older releases ignore the variable

import openvino as ov

from ..adapter import LACKS, OPENVINO_EXACT_HINTS, Adapter, Run, is_exact, only_for
from ..arrays import MalformedValue, Uncarried, Value, byte_size, from_array_or_bytes, to_array_or_bytes
from ..feeding import plain_tensors
from ..wire import ports_of

_CORE = ov.Core()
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


def load(
    model: bytes | str, inputs: list[str], device: str, hints: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """An input that is passed straight on, as by Dropout, loses its name to the output."""
    compiled = _CORE.compile_model(_CORE.read_model(model), device, hints)
    ports = dict(zip(inputs, compiled.inputs)) if len(inputs) == len(compiled.inputs) else {}
    ports.update((name, port) for port in compiled.inputs for name in port.get_names())
    return compiled.create_infer_request(), ports


def infer(session: tuple[Any, dict[str, Any]], feeds: dict[str, Any]) -> list[Any]:
    request, ports = session
    for name in filter(ports.__contains__, feeds):
        request.set_tensor(ports[name], _tensor(feeds[name]))
    request.start_async()  # its own `infer` would also convert the outputs, and fails on some types
    request.wait()
    return list(map(_array, request.output_tensors))


def _tensor(value: Any) -> Any:
    if isinstance(value, tuple):
        return _from_bytes(*value)
    if value.dtype == object:
        return _from_strings(value)
    return ov.Tensor(value)


def _array(tensor: Any) -> Any:
    if tensor.element_type.get_type_name() in _NARROW_NAMES:
        return _to_bytes(tensor)
    if tensor.element_type.get_type_name() == "string":
        return _to_strings(tensor)
    if tensor.element_type.bitwidth < 8:
        raise MalformedValue(
            f"The backend returned a tensor of its own type {tensor.element_type.get_type_name()}."
        )
    return tensor.data.copy()


@only_for("narrow")
def _from_bytes(dtype: str, shape: Any, data: Any) -> Any:
    if dtype not in _NARROW_TYPES:
        raise Uncarried(f"The binding takes no {dtype} tensors.")
    tensor = ov.Tensor(getattr(ov.Type, _NARROW_TYPES[dtype]), ov.Shape(list(shape)))
    tensor.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(data, np.uint8)
    return tensor


@only_for("narrow")
def _to_bytes(tensor: Any) -> Any:
    """Narrow types come as arrays of other types that hold their bits."""
    dtype, shape = _NARROW_NAMES[tensor.element_type.get_type_name()], list(tensor.shape)
    return dtype, shape, tensor.data.tobytes()[: byte_size(dtype, shape)]


@only_for("strings")
def _from_strings(array: Any) -> Any:
    if any("\0" in text for text in array.flat):
        raise Uncarried("The binding ends a string at a NUL.")
    texts = [text.encode("utf-8", "surrogateescape") for text in array.flat]
    return ov.Tensor(np.array(texts, dtype=bytes).reshape(array.shape))


@only_for("strings")
def _to_strings(tensor: Any) -> Any:
    texts = [bytes(text).decode("utf-8", "surrogateescape") for text in tensor.bytes_data.flat]
    return np.array(texts, object).reshape(list(tensor.shape))


def _default_float32(device: str) -> str:
    """AUTO and HETERO choose among devices, so the one with the fewest bits counts."""
    kind, _, listed = device.partition(":")
    choices = _CORE.available_devices if kind in ("AUTO", "HETERO", "MULTI") else [device]
    devices = re.findall(r"(?<![\w-])[A-Z][\w.]*", listed) or choices
    types = {_CORE.get_property(one, "INFERENCE_PRECISION_HINT").get_type_name() for one in devices}
    return "bfloat16" if "bf16" in types else "float16" if "f16" in types else "float32"


class RuntimeAdapter(Adapter):
    loads_files = True
    version = ov.__version__.partition("-")[0]
    takes_bytes = True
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
        self.device = options.get("device", "CPU")
        _CORE.get_versions(self.device)
        self.hints: dict[str, Any] = {}
        if is_exact(options):
            self.hints.update(OPENVINO_EXACT_HINTS)
            if self.device == "CPU":
                self.hints["INFERENCE_NUM_THREADS"] = 1
        else:
            self.float32, self.accuracy = _default_float32(self.device), ("dynamic-quantisation",)
        self.setup = f"float32 in {self.float32}"

    def settings(self) -> dict[str, Any]:
        return {"device": self.device, "hints": self.hints}

    def load(self, model: bytes, optimize: bool) -> Run:
        ports = ports_of(model)
        session = load(self.path or model, ports.required, self.device, self.hints)

        def run(feeds: dict[str, Value]) -> list[Value]:
            arrays = {
                name: to_array_or_bytes(x) for name, x in plain_tensors(feeds, session[1], ports).items()
            }
            return list(map(from_array_or_bytes, infer(session, arrays)))

        return run
