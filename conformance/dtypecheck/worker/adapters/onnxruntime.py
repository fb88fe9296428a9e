"""Runs models on onnxruntime. With exact settings, a provider runs every node or the model is refused."""

from __future__ import annotations

import os
import re
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

from ..adapter import LACKS, Adapter, Run, is_exact
from ..arrays import Value, from_array_or_bytes
from ..wire import message
from .ort_passes import JOINED_PASSES
from .ort_providers import CPU, NEEDS_THE_CPU, NO_RETRY, Provider, placement_in, session_on
from .ort_values import densified, feed_of, infer_narrow, is_narrow

_AS_MANY_AS_CORES = 0
_OP_TYPE = 4  # its field in a NodeProto
_LEVELS = {"off": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}
_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"


def load(model: bytes | str, optimize: str, threads: int, options: Any = None, **more: Any) -> Any:
    options = options or ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{_LEVELS[optimize]}")
    options.intra_op_num_threads = options.inter_op_num_threads = threads
    if hasattr(options, "add_session_config_entry"):  # From 1.5 on. Other workers need the cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if "provider" in more:
        return session_on(model, options, **more)
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], **more)


def infer(session: Any, feeds: dict[str, Any]) -> list[Any]:
    if any(isinstance(x, tuple) for x in feeds.values()) or any(
        is_narrow(y.type) for y in session.get_outputs()
    ):
        outputs = infer_narrow(session, feeds)
    else:
        outputs = session.run(None, feeds)
    if any(hasattr(y, "dense_shape") for y in outputs):
        return list(map(densified, outputs))
    return list(outputs)


class RuntimeAdapter(Adapter):
    loads_files = True
    carries_maps = takes_bytes = True
    version = ort.__version__
    packages: tuple[str, ...] = ("onnxruntime",)
    refusals = (
        LACKS,
        "NOT_IMPLEMENTED",
        "is till opset",
        "Unknown model file format version",  # of a later IR version, in old releases
        "No Op registered for",
        "is not a registered function/op",
        "is not currently registered",
        "MemberShip values is only implemented for integers",
        "Invalid tensor data type",
        r"(QLinearMatmul|MatmulInteger) : input1? (zero point|scale) must be a scalar",  # not by row
        "should have no zero point or all zero points should be 0",  # of float8
        r"Input X must be 4D \(N, C, H, W\)",  # of DeformConv
        "Failed to construct locale",  # the machine lacks it
        "InsertedPrecisionFreeCast.*Mismatched attribute type",  # float16 before opset 7
        "currently requires CUDA",
        "bfloat16 QMoE requires a shared layout",
        NEEDS_THE_CPU,
        "Provider type for .* is not set",  # No provider has a kernel.
        "WebGPU QMoE .* must be 32-bit aligned",
        "expert_weight_bits must be 2, 4, or 8",
        "k_norm_weight require do_rotary",
        "batch_size must be 1 when sequence_length > 1 and past context is given",
    )
    noise = (
        r"\[ONNXRuntimeError\] : \d+ : \w+ : ",
        rf"/\S+\.(?:h|cc|cpp):\d+ (?:[\w:<>,&*~ ]+(?:{_ARGUMENTS})+(?: const)?(?: \[with .*?\](?= ))?)?",
        r"[A-Z]:\\\S+:\d+ (?:\S*<.*>::)?\S+",
    )

    def __init__(self, options: dict[str, str]) -> None:
        ort.set_default_logger_severity(4)
        self.is_exact = is_exact(options)
        self.provider = provider = Provider(options, self.is_exact)
        self.float32, self.setup = provider.float32, provider.setup
        self.packages += (provider.package,) if provider.package else ()
        level = options.get("optimize", "all")
        self.has_optimizer = level != "off"
        always_off = ("ConstantFolding",) if provider.is_alone else ()
        self.passes = tuple(one for one in JOINED_PASSES if self.has_optimizer and one not in always_off)
        self.accuracy = provider.accuracy
        if level in ("extended", "all"):
            self.accuracy += ("fused-weights",)
        self.level, self.fixed_threads = level, int(options["threads"]) if "threads" in options else None

    def settings(self) -> dict[str, Any]:
        threads = self.fixed_threads or (self.threads if self.is_exact else _AS_MANY_AS_CORES)
        return {"optimize": self.level, "threads": threads, **self.provider.settings}

    def declines(self, error: BaseException, phase: str) -> bool:
        """While a model runs, onnxruntime says "unsupported" of values too, which is no refusal."""
        is_about_values = phase == "run" and re.search(r"(?i)\b(values?|index|indices)\b", str(error))
        is_plain = "NOT_IMPLEMENTED" in str(error) or re.search("only supports|not supported yet", str(error))
        return bool(is_plain) or (not is_about_values and super().declines(error, phase))

    def load(self, model: bytes, optimize: bool) -> Run:
        settings = self.settings() if optimize else {**self.settings(), "optimize": "off"}
        if self.skipped:
            settings["disabled_optimizers"] = set("+".join(self.skipped).split("+"))
        try:
            session = load(self.path or model, **settings, **NO_RETRY)
        except Exception as error:
            if _is_about_an_expansion(str(error), model) and not self._loads_unoptimized(model, settings):
                raise NotImplementedError(f"No kernel, and its function body is not valid: {error}") from None
            raise
        session.disable_fallback()

        def run(feeds: dict[str, Value]) -> list[Value]:
            outputs = infer(session, {name: feed_of(value) for name, value in feeds.items()})
            return list(map(from_array_or_bytes, outputs))

        return run

    def _loads_unoptimized(self, model: bytes, settings: dict[str, Any]) -> bool:
        """The optimiser too adds nodes that the model lacks, and a type error in those is its own."""
        if settings["optimize"] == "off":
            return False
        try:
            load(self.path or model, **{**settings, "optimize": "off"}, **NO_RETRY)
        except Exception:
            return False
        return True

    def placement(self, model: bytes) -> list[list[str]] | None:
        if self.provider.name == CPU or not hasattr(
            ort.InferenceSession, "get_provider_graph_assignment_info"
        ):
            return None
        options = ort.SessionOptions()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return placement_in(load(self.path or model, **self.settings(), options=options, **NO_RETRY))


def _is_about_an_expansion(text: str, model: bytes) -> bool:
    """For want of a kernel, a node is replaced by its function body, whose operators may lack the type."""
    found = re.search(r"Type Error: .*? (?:of operator|[oO]ptype) \((\w+)\)", text)
    return found is not None and message((_OP_TYPE, found[1])) not in model
