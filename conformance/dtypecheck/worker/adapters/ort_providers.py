"""Chooses an execution provider of onnxruntime, and makes sure that it loads."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Iterator

import onnxruntime as ort

from ..adapter import only_for
from ..wire import message

CPU = "CPUExecutionProvider"
_RELEASE = tuple(map(int, ort.__version__.split(".")[:2]))
NO_RETRY: dict[str, Any] = {"enable_fallback": 0} if _RELEASE >= (1, 8) else {}
_PREFIX = "provider."
_WARNINGS, _FATAL_ONLY = 2, 4


@only_for("provider")
def session_on(
    model: bytes | str, options: Any, provider: str, given: dict[str, str], tf32: bool, **more: Any
) -> Any:
    if not tf32:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # for TensorRT, and for releases without the option
    if provider != CPU and more.pop("alone", True):
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = ort.InferenceSession(
        model, options, providers=[(provider, given) if given else provider], **more
    )
    if provider not in session.get_providers():
        raise RuntimeError(f"{provider} could not be set up.")
    return session


class Provider:
    def __init__(self, options: dict[str, str]) -> None:
        self.name = _available(options.get("provider", CPU))
        given = {key[len(_PREFIX) :]: text for key, text in options.items() if key.startswith(_PREFIX)}
        self.uses_tf32 = given.get("use_tf32", "0").lower() in ("1", "true")
        if not self.uses_tf32 and self.name == "CUDAExecutionProvider" and _RELEASE >= (1, 18):
            given["use_tf32"] = "0"
        self.settings: dict[str, Any] = {}  # the arguments of `session_on`
        if self.name != CPU or given:
            self.settings = {"provider": self.name, "given": given, "tf32": self.uses_tf32}
        if self.name != CPU:
            self._probe()

    def _probe(self) -> None:
        """Loads a tiny model: a provider without its libraries is listed, and would seem to decline all."""
        said: list[str] = []
        try:
            with _warnings_into(said):
                session_on(_relu_model(), ort.SessionOptions(), **self.settings, alone=False, **NO_RETRY)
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
