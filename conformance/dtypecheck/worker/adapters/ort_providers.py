"""Choosing an execution provider of onnxruntime, and making sure that it loads."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator

import onnxruntime as ort

from ..wire import message

CPU = "CPUExecutionProvider"
_RELEASE = tuple(map(int, ort.__version__.split(".")[:2]))
_NO_RETRY = {"enable_fallback": 0} if _RELEASE >= (1, 8) else {}
_PREFIX = "provider."
_WARNINGS, _FATAL_ONLY = 2, 4


class Provider:
    def __init__(self, options: dict[str, str]) -> None:
        self.name = _available(options.get("provider", CPU))
        self.options = {key[len(_PREFIX) :]: text for key, text in options.items() if key.startswith(_PREFIX)}
        self.uses_tf32 = self.options.get("use_tf32", "0").lower() in ("1", "true")
        if self.name == CPU:
            return
        if not self.uses_tf32:
            os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # for TensorRT, and for releases without the option
            if self.name == "CUDAExecutionProvider" and _RELEASE >= (1, 18):
                self.options["use_tf32"] = "0"
        self._probe()

    def session(self, model: bytes, settings: ort.SessionOptions) -> ort.InferenceSession:
        chosen = (self.name, self.options) if self.options else self.name
        session = ort.InferenceSession(model, settings, providers=[chosen], **_NO_RETRY)
        session.disable_fallback()
        if self.name != CPU and self.name not in session.get_providers():
            raise RuntimeError(f"{self.name} could not be set up.")
        return session

    def _probe(self) -> None:
        """One that lacks its libraries is listed all the same, and would seem to decline every model."""
        said: list[str] = []
        try:
            with _warnings_into(said):
                self.session(_relu_model(), ort.SessionOptions())
        except Exception as error:
            why = "".join(said) or str(error)
            raise RuntimeError(f"{self.name} is listed, but does not load: {why}") from None


def _available(name: str) -> str:
    available = ort.get_available_providers()
    for provider in available:
        if provider.lower() in (name.lower(), f"{name.lower()}executionprovider"):
            return str(provider)
    raise ValueError(f"this onnxruntime has no provider {name!r}, only {', '.join(available)}")


@contextlib.contextmanager
def _warnings_into(said: list[str]) -> Iterator[None]:
    """Only the log names the library that is missing."""
    import tempfile

    with tempfile.TemporaryFile() as log:
        standard_error = os.dup(2)
        os.dup2(log.fileno(), 2)
        ort.set_default_logger_severity(_WARNINGS)
        try:
            yield
        finally:
            ort.set_default_logger_severity(_FATAL_ONLY)
            os.dup2(standard_error, 2)
            os.close(standard_error)
            log.seek(0)
            text = log.read().replace(b"\0", b"").decode(errors="replace")  # Windows writes UTF-16
            # Without the colours, times and source lines.
            said.append(re.sub(r"\x1b\[[\d;]*m|(?m:^.*\] (: \d+ : \w+ : )?)", "", text).strip())


def _relu_model() -> bytes:
    one_float = message((1, message((1, 1), (2, message((1, message((1, 1))))))))
    x, y = (message((1, name), (2, one_float)) for name in "xy")
    graph = message((1, message((1, "x"), (2, "y"), (4, "Relu"))), (2, "probe"), (11, x), (12, y))
    return message((1, 6), (7, graph), (8, message((2, 11))))
