"""Runs models on OpenCV's dnn module."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

import cv2
import numpy as np

from ..adapter import LACKS, Adapter, Run, is_exact
from ..arrays import NARROW, Uncarried, Value, from_numpy
from ..feeding import numpy_inputs
from ..frames import RawTensor
from ..printing import captured_output
from ..wire import ports_of

_CARRIED = ("bfloat16", "float8_e4m3fn")
_IS_4 = cv2.__version__.startswith("4.")
_HAS_MAT = hasattr(cv2, "Mat")  # from 4.5.4 on
_LOG = getattr(cv2.utils, "logging", cv2)
_INFO_LEVEL = 4


def load(model: bytes | str, outputs: list[str], ranks: list[int]) -> tuple[Any, list[str], list[int]]:
    net = cv2.dnn.readNetFromONNX(model if isinstance(model, str) else np.frombuffer(model, np.uint8))
    return net, outputs, ranks


def infer(session: tuple[Any, list[str], list[int]], feeds: dict[str, Any]) -> list[Any]:
    """Unwrapped, the last axis of a rank 3 array would be taken for an image's channels."""
    net, outputs, ranks = session
    for name, array in feeds.items():
        net.setInput(cv2.Mat(array, wrap_channels=False) if _HAS_MAT else array, name)
    return list(map(_array, net.forward(outputs), ranks))


def _array(output: Any, rank: int) -> Any:
    """Before OpenCV 5 a Mat has at least two axes, so a vector or a scalar comes as a matrix."""
    if (
        _IS_4
        and np.ndim(output) == 2
        and (output.size == 1 if rank == 0 else rank == 1 and 1 in output.shape)
    ):
        return output.reshape(-1 if rank else ())
    return output


class RuntimeAdapter(Adapter):
    loads_files = True
    version = cv2.__version__
    packages = ("opencv-python-headless", "opencv-python")
    refusals = (
        LACKS,
        r"\(-21[03]:",
        "::getTypes",
        r"(?:[tT]ype|depth)\S* == CV_\d",
        *(("Can't create layer", "has_tensor_type", "not found in const blobs") if _IS_4 else ()),
    )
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
        with captured_output() as said, _logging_why():
            session = load(
                self.path or model, [y.name for y in ports.outputs], [y.rank for y in ports.outputs]
            )
        if "cannot be loaded" in said.getvalue():
            reason = re.search(r"error '(.*?)' occurred", said.getvalue(), re.S)
            raise RuntimeError(reason[1] if reason else said.getvalue())
        for port in (*ports.inputs, *ports.outputs):
            if not port.dtype:
                raise Uncarried("The binding has no sequences or optionals.")

        def run(feeds: dict[str, Value]) -> list[Value]:
            if _IS_4 and any(isinstance(x, RawTensor) and 0 in x.shape for x in feeds.values()):
                raise Uncarried("The binding takes an empty array for no input.")
            if not _HAS_MAT and any(isinstance(x, RawTensor) and len(x.shape) == 3 for x in feeds.values()):
                raise Uncarried("The binding takes an array of rank 3 for an image.")
            outputs = infer(session, numpy_inputs(feeds, ports.required, ports, _CARRIED))
            for port in ports.outputs:
                if port.dtype in NARROW:
                    raise Uncarried(f"The binding widens {port.dtype} outputs, so their type cannot be seen.")
            return [from_numpy(output) for output in outputs]

        return run


@contextlib.contextmanager
def _logging_why() -> Iterator[None]:
    """The importer may only log why it failed, and return a net that raises later without saying why."""
    if not hasattr(_LOG, "setLogLevel"):  # Such an early release raises, and says why.
        yield
        return
    level = _LOG.setLogLevel(_INFO_LEVEL)
    try:
        yield
    finally:
        _LOG.setLogLevel(level)
