"""onnxruntime. Narrow types go in and out as raw bytes, because `run` does not take or give them."""

from __future__ import annotations

import ctypes
import functools
import math
from typing import Any

import numpy as np
import onnxruntime as ort

from ..adapter import Adapter, Run
from ..arrays import DTYPE_NAMES, NARROW, Uncarried, Value, bit_width, byte_size, from_numpy, to_numpy
from ..frames import Tensor

_CPU = "CPUExecutionProvider"
_LEVELS = {"off": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}
_NARROW_MARKS = ("bfloat16", "float8", "float6", "float4", "int4", "int2")


class Runtime(Adapter):
    version = ort.__version__
    packages = ("onnxruntime",)
    picks_kernels_at_load = True
    refusals = (
        r"NOT_IMPLEMENTED|Could not find an implementation|Unsupported model IR version|is till opset"
        r"|No Op registered for|is not a registered function/op|is not currently registered or supported"
        r"|Invalid tensor data type|fallback to CPU EP has been explicitly disabled"
    )

    def __init__(self, options: dict[str, str]) -> None:
        ort.set_default_logger_severity(4)
        self.provider = _provider(options.get("provider", _CPU))
        level = options.get("optimize", "all")
        self.has_optimizer = level != "off"
        threads = int(options.get("threads", 1))
        self.settings = {True: self._settings(level, threads), False: self._settings("off", threads)}

    def _settings(self, level: str, threads: int) -> Any:
        settings = ort.SessionOptions()
        settings.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{_LEVELS[level]}")
        settings.intra_op_num_threads = settings.inter_op_num_threads = threads
        settings.log_severity_level = 4
        if self.provider != _CPU:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return settings

    def load(self, model: bytes, optimize: bool) -> Run:
        session = ort.InferenceSession(
            model, self.settings[optimize], providers=[self.provider], enable_fallback=0
        )
        session.disable_fallback()
        if self.provider != _CPU and self.provider not in session.get_providers():
            raise RuntimeError(f"{self.provider} could not be set up.")
        return functools.partial(_run, session)


def _provider(name: str) -> str:
    available = ort.get_available_providers()
    for provider in available:
        if provider.lower() in (name.lower(), f"{name.lower()}executionprovider"):
            return str(provider)
    raise ValueError(f"this onnxruntime has no provider {name!r}, only {', '.join(available)}")


def _run(session: Any, feeds: dict[str, Value]) -> list[Value]:
    types = [output.type for output in session.get_outputs()]
    if any(mark in kind for kind in types for mark in _NARROW_MARKS):
        values = {name: _ort_value(value) for name, value in feeds.items()}
        return [_from_ort_value(value) for value in session.run_with_ort_values(None, values)]
    outputs = session.run(None, {name: _feed(value) for name, value in feeds.items()})
    return [from_numpy(_dense(value) if hasattr(value, "dense_shape") else value) for value in outputs]


def _feed(value: Value) -> Any:
    if isinstance(value, list) and any(item.dtype in NARROW for item in value):
        raise Uncarried(f"The Python binding takes no sequences of {value[0].dtype}.")
    return _ort_value(value) if isinstance(value, Tensor) and value.dtype in NARROW else to_numpy(value)


def _ort_value(value: Value) -> Any:
    if not isinstance(value, Tensor) or value.dtype == "string":
        raise Uncarried("The Python binding cannot mix strings or sequences with narrow outputs.")
    if value.dtype not in NARROW:
        return ort.OrtValue.ortvalue_from_numpy(to_numpy(value))
    # An array of the logical shape, with the packed bytes at its start.
    bits = np.zeros(math.prod(value.shape), np.uint16 if bit_width(value.dtype) == 16 else np.uint8)
    bits.view(np.uint8)[: len(value.data)] = np.frombuffer(value.data, np.uint8)
    try:
        code = DTYPE_NAMES.index(value.dtype)
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits.reshape(value.shape), code)
    except (AttributeError, RuntimeError) as error:
        raise Uncarried(f"This Python binding takes no {value.dtype} tensors.") from error


def _from_ort_value(value: Any) -> Value:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise Uncarried("The Python binding cannot mix sequences with narrow outputs.")
    dtype, shape = DTYPE_NAMES[value.element_type()], value.shape()
    if dtype not in NARROW:
        return from_numpy(value.numpy().copy())
    size = byte_size(dtype, shape)
    return Tensor(dtype, shape, ctypes.string_at(value.data_ptr(), size) if size else b"")


def _dense(sparse: Any) -> Any:
    values, indices = sparse.values(), sparse.get_coo_data().indices()
    dense = np.full(sparse.dense_shape(), "" if values.dtype == object else 0, values.dtype)
    dense.reshape(-1)[np.ravel_multi_index(indices.T, dense.shape) if indices.ndim == 2 else indices] = values
    return dense
