"""Runs models on OpenCV's dnn module."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

import cv2
import numpy as np

from ..adapter import LACKS, Adapter, Run, is_exact
from ..arrays import NARROW, Uncarried, Value, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

_CARRIED = ("bfloat16", "float8_e4m3fn")


def load(model: bytes | str, outputs: list[str]) -> tuple[Any, list[str]]:
    return cv2.dnn.readNetFromONNX(
        model if isinstance(model, str) else np.frombuffer(model, np.uint8)
    ), outputs


def infer(session: tuple[Any, list[str]], feeds: dict[str, Any]) -> list[Any]:
    """Unwrapped, the last axis of a rank 3 array would be taken for an image's channels."""
    net, outputs = session
    for name, array in feeds.items():
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    return list(net.forward(outputs))


class RuntimeAdapter(Adapter):
    loads_files = True
    version = cv2.__version__
    packages = ("opencv-python-headless", "opencv-python")
    refusals = (LACKS, r"\(-21[03]:", "::getTypes", r"(?:[tT]ype|depth)\S* == CV_\d")
    noise = (
        r"OpenCV\(.*?\) \S*: error: ",
        r"\n>",
        r"\[ ?[A-Z]+:\S+\] global \S+ \S+ ",
        r"(?<=in function ')[^'(]*cv::dnn::",
        r"(?<=\w)\(const[^']*",
    )

    def __init__(self, options: dict[str, str]) -> None:
        if is_exact(options):
            cv2.setNumThreads(1)

    def load(self, model: bytes, optimize: bool) -> Run:
        ports = ports_of(model)
        session = _load_or_say_why(self.path or model, [port.name for port in ports.outputs])
        for port in (*ports.inputs, *ports.outputs):
            if not port.dtype:
                raise Uncarried("The binding has no sequences or optionals.")

        def run(feeds: dict[str, Value]) -> list[Value]:
            outputs = infer(session, numpy_inputs(feeds, ports.required, ports, _CARRIED))
            for port in ports.outputs:
                if port.dtype in NARROW:
                    raise Uncarried(f"The binding widens {port.dtype} outputs, so their type cannot be seen.")
            return [from_numpy(output) for output in outputs]

        return run


def _load_or_say_why(model: bytes | str, outputs: list[str]) -> Any:
    """The importer may only log why it failed, and return a net that raises later without saying why."""
    with tempfile.TemporaryFile() as log:
        terminal = os.dup(2)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_INFO)
        try:
            session = load(model, outputs)
        finally:
            cv2.utils.logging.setLogLevel(level)
            os.dup2(terminal, 1)
            os.dup2(terminal, 2)
            os.close(terminal)
        log.seek(0)
        complaints = log.read().decode(errors="replace")
    if "cannot be loaded" in complaints:
        reason = re.search(r"error '(.*?)' occurred", complaints, re.S)
        raise RuntimeError(reason[1] if reason else complaints)
    return session
