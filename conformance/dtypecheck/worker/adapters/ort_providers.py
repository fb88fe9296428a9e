"""Chooses an execution provider of onnxruntime, sets it up, and makes sure that it loads."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any, Iterator

import onnxruntime as ort

from ..adapter import OPENVINO_EXACT_HINTS, only_for
from ..printing import captured_output
from ..wire import message
from .ort_plugins import chosen_device, import_package, is_named, plugin_devices, type_of

CPU = "CPUExecutionProvider"
_CUDA, _OPENVINO, _WEBGPU = (f"{name}ExecutionProvider" for name in ("CUDA", "OpenVINO", "WebGpu"))
_WITH_TF32 = (_CUDA, "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider")
_RELEASE = tuple(map(int, ort.__version__.split(".")[:2]))
NO_RETRY: dict[str, Any] = {"enable_fallback": 0} if _RELEASE >= (1, 8) else {}
NEEDS_THE_CPU = "fallback to CPU EP has been explicitly disabled"
_PREFIX = "provider."
_WARNINGS, _FATAL_ONLY = 2, 4


@only_for("provider")
def session_on(
    model: bytes | str,
    options: Any,
    provider: str,
    given: dict[str, str],
    tf32: bool,
    alone: bool,
    plugin: str = "",
    device: int = 0,
    **more: Any,
) -> Any:
    if not tf32:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # for TensorRT, and for releases without the option
    if alone:  # Folding would compute on the CPU's kernels, even with the fallback off.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        more["disabled_optimizers"] = {"ConstantFolding", *more.get("disabled_optimizers", ())}
    if plugin:
        options.add_provider_for_devices([plugin_devices(plugin)[device]], given)
    else:
        more["providers"] = [(provider, given) if given else provider]
    try:
        session = ort.InferenceSession(model, options, **more)
    except Exception as error:
        if NEEDS_THE_CPU not in str(error):
            raise
        # The optimiser may have made a node that only the CPU has, which is no fault where it can fall back.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(model, options, **more)
    if provider not in session.get_providers():
        raise RuntimeError(f"{provider} could not be set up.")
    return session


class Provider:
    """With `is_exact` it has to run every node, and in full precision. Otherwise it is as users get it."""

    def __init__(self, options: dict[str, str], is_exact: bool) -> None:
        self.given = {key[len(_PREFIX) :]: text for key, text in options.items() if key.startswith(_PREFIX)}
        self.package = ""  # of a plugin
        self._device: Any = None  # of a plugin
        self._is_exact = is_exact
        self.settings: dict[str, Any] = {}  # the arguments of `session_on`
        self.name = self._find(options)
        self.is_alone = is_exact and self.name != CPU
        self.float32 = self._set_precision()
        if self.name == _WEBGPU:  # Otherwise each session makes a device, and compiles its shaders anew.
            self.given.setdefault("preserveDevice", "1")
        if self.name != CPU or self.given:
            tf32 = self.float32 == "tf32"
            self.settings.update(provider=self.name, given=self.given, tf32=tf32, alone=self.is_alone)
        if self.name != CPU:
            self._probe()

    @property
    def accuracy(self) -> tuple[str, ...]:
        if self.name == _OPENVINO and not self._is_exact:
            return ("dynamic-quantisation",)
        return ("wgsl",) if self.name == _WEBGPU else ()

    @property
    def setup(self) -> str:
        if self.name == CPU:
            return ""
        words = [f"float32 in {self.float32}", "no CPU fallback" if self.is_alone else "CPU fallback"]
        if self._device is not None:
            words.append(f"a device of type {type_of(self._device)}")
        return ", ".join(words)

    def _find(self, options: dict[str, str]) -> str:
        name, available = options.get("provider", CPU), ort.get_available_providers()
        built_in = next((str(one) for one in available if is_named(one, name)), "")
        if "plugin" in options and not (built_in and "$unless_built_in" in options):
            self.package, plugin = options.get("$package", ""), options["plugin"]
            if self.package:
                import_package(plugin, self.package, options.get("$folder", ""))
            position, self._device = chosen_device(plugin, name, options.get("device", ""))
            self.settings.update(plugin=plugin, device=position)
            return str(self._device.ep_name)
        if not built_in:
            raise ValueError(
                f"this onnxruntime has no provider {name!r}, only {', '.join(available)};"
                " name a plugin that has it with plugin=PACKAGE or plugin=LIBRARY"
            )
        if "device" in options:
            raise ValueError(f"device= is for plugins; {built_in} is built in, and takes provider.KEY=VALUE")
        return built_in

    def _set_precision(self) -> str:
        """Adds the options that exact settings need, and returns the type that stands for float32."""
        if self.name == _OPENVINO:
            return self._set_openvino_precision()
        is_on_by_default = not self._is_exact and self.name in _WITH_TF32
        if self.given.get("use_tf32", str(is_on_by_default)).lower() in ("1", "true"):
            return "tf32"
        if self.name == _CUDA and _RELEASE >= (1, 18):
            self.given["use_tf32"] = "0"
        return "float32"

    def _set_openvino_precision(self) -> str:
        """Its GPUs and NPUs compute in float16 by default, and an NPU has no float32."""
        is_plugin, given = self._device is not None, self.given
        device = type_of(self._device) if is_plugin else given.get("device_type", "CPU").upper()
        if self._is_exact and "NPU" not in device and not {"precision", "load_config"} & set(given):
            if is_plugin:
                given["load_config"] = json.dumps({device: OPENVINO_EXACT_HINTS})
            elif device.startswith("GPU"):
                given["precision"] = "FP32"
        asked = f"{given.get('precision', '')} {given.get('load_config', '')}"
        if found := re.search(r"(?i)\b(bf16)|\b(fp?16)|\bfp?32|\baccuracy", asked):
            return "bfloat16" if found[1] else "float16" if found[2] else "float32"
        return "float32" if device == "CPU" else "float16"

    def _probe(self) -> None:
        """Loads a tiny model: a provider without its libraries is listed, and would seem to decline all."""
        try:
            with captured_output() as said, _logging_warnings():
                settings = {**self.settings, "alone": False, **NO_RETRY}
                session_on(_relu_model(), ort.SessionOptions(), **settings)
        except Exception as error:
            # The log is given without its colours, times and source lines.
            logged = re.sub(r"\x1b\[[\d;]*m|(?m:^.*\] (: \d+ : \w+ : )?)", "", said.getvalue())
            why = logged.strip() or str(error)
            raise RuntimeError(f"{self.name} is listed, but does not load: {why}") from None


def placement_in(session: Any) -> list[list[str]]:
    """Lists each node of the optimised graph as its provider, operator and name."""
    parts = session.get_provider_graph_assignment_info()
    return [[part.ep_name, node.op_type, node.name] for part in parts for node in part.get_nodes()]


@contextlib.contextmanager
def _logging_warnings() -> Iterator[None]:
    """Only the log names the library that is missing."""
    ort.set_default_logger_severity(_WARNINGS)
    try:
        yield
    finally:
        ort.set_default_logger_severity(_FATAL_ONLY)


def _relu_model() -> bytes:
    one_float = message((1, message((1, 1), (2, message((1, message((1, 1))))))))
    x, y = (message((1, name), (2, one_float)) for name in "xy")
    graph = message((1, message((1, "x"), (2, "y"), (4, "Relu"))), (2, "probe"), (11, x), (12, y))
    return message((1, 6), (7, graph), (8, message((2, 11))))
