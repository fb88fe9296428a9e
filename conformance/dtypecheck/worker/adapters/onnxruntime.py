"""onnxruntime. A provider that is asked for runs every node, or the model is refused."""

from __future__ import annotations

import functools
import re
from typing import Any

import onnxruntime as ort

from ..adapter import LACKS, Adapter, Run
from ..arrays import Value
from ..wire import message
from .ort_providers import CPU, Provider
from .ort_values import feed_for_run, from_ort_value, from_run, to_ort_value

_OP_TYPE = 4  # its field in a NodeProto
_LEVELS = {"off": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}
_is_narrow = re.compile("bfloat16|float[468]|int[24]").search
_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"


class Runtime(Adapter):
    carries_maps = True
    version = ort.__version__
    packages = ("onnxruntime",)
    refusals = (
        LACKS,
        "NOT_IMPLEMENTED",
        "is till opset",
        "No Op registered for",
        "is not a registered function/op",
        "is not currently registered",
        "MemberShip values is only implemented for integers",
        "Invalid tensor data type",
        "Failed to construct locale",  # the machine lacks it
        "InsertedPrecisionFreeCast.*Mismatched attribute type",  # float16 before opset 7
        "fallback to CPU EP has been explicitly disabled",
    )
    noise = (
        r"\[ONNXRuntimeError\] : \d+ : \w+ : ",
        rf"/\S+\.(?:h|cc|cpp):\d+ (?:[\w:<>,&*~ ]+(?:{_ARGUMENTS})+(?: const)?(?: \[with .*?\](?= ))?)?",
        r"[A-Z]:\\\S+:\d+ (?:\S*<.*>::)?\S+",
    )

    def __init__(self, options: dict[str, str]) -> None:
        ort.set_default_logger_severity(4)
        self.provider = Provider(options)
        if self.provider.uses_tf32:
            self.float32 = "tf32"
        level = options.get("optimize", "all")
        self.has_optimizer = level != "off"
        self.level, self.fixed_threads = level, int(options["threads"]) if "threads" in options else None
        self.settings = functools.lru_cache(self._settings)
        self.settings(level, 1)

    def _settings(self, level: str, threads: int) -> Any:
        settings = ort.SessionOptions()
        settings.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{_LEVELS[level]}")
        settings.intra_op_num_threads = settings.inter_op_num_threads = threads
        settings.add_session_config_entry(
            "session.intra_op.allow_spinning", "0"
        )  # other workers need the cores
        settings.log_severity_level = 4
        if self.provider.name != CPU:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return settings

    def declines(self, error: BaseException, phase: str) -> bool:
        """While it runs, "unsupported" is said of values too."""
        is_about_values = phase == "run" and re.search(r"(?i)\b(values?|index|indices)\b", str(error))
        is_plain = "NOT_IMPLEMENTED" in str(error) or "only supports" in str(error)
        return is_plain or (not is_about_values and super().declines(error, phase))

    def load(self, model: bytes, optimize: bool) -> Run:
        threads = self.threads if self.fixed_threads is None else self.fixed_threads
        settings = self.settings(self.level if optimize else "off", threads)
        try:
            session = self.provider.session(model, settings)
        except Exception as error:
            if _is_about_an_expansion(str(error), model):
                raise NotImplementedError(f"No kernel, and its function body is not valid: {error}") from None
            raise
        return functools.partial(_run, session)


def _is_about_an_expansion(text: str, model: bytes) -> bool:
    """For want of a kernel, a node is replaced by its function body, whose operators may lack the type."""
    found = re.search(r"Type Error: .*? (?:of operator|[oO]ptype) \((\w+)\)", text)
    return found is not None and message((_OP_TYPE, found[1])) not in model


def _run(session: Any, feeds: dict[str, Value]) -> list[Value]:
    """`run` gives no narrow types and `run_with_ort_values` no sequences, so a model may need both."""
    outputs = session.get_outputs()
    raw = [port.name for port in outputs if _is_narrow(port.type)]
    if raw:
        raw += [port.name for port in outputs if port.type.startswith("tensor") and port.name not in raw]
    plain = [port.name for port in outputs if port.name not in raw]
    results: dict[str, Value] = {}
    if raw:
        values = {name: to_ort_value(value) for name, value in feeds.items() if value is not None}
        results.update(zip(raw, map(from_ort_value, session.run_with_ort_values(raw, values))))
    if plain:
        arrays = {name: feed_for_run(value) for name, value in feeds.items()}
        results.update(zip(plain, map(from_run, session.run(plain, arrays))))
    return [results[port.name] for port in outputs]
