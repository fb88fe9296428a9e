"""The worker's loop: answers start, load, run and release until the stream ends."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import io
import os
import platform
import signal
import sys
import sysconfig
import warnings
from typing import IO, TYPE_CHECKING, Any

from .cpu import cpu_features
from .frames import (
    END_OF_OUTPUT,
    GREETING,
    PHASES,
    Header,
    Payload,
    Shared,
    Tensor,
    described_value,
    frame,
    map_shared,
    read_frame,
)

if TYPE_CHECKING:
    from .adapter import Adapter, Run

_MAX_MESSAGE = 2000
_MAX_TRACE = 8000
_DONE = frame({"status": "ok"})
_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "RUST_BACKTRACE": "0"}


class Server:
    def __init__(self, adapter: Adapter, shared: Shared | None) -> None:
        self.adapter, self.shared = adapter, shared
        self.sessions: dict[int, Run] = {}

    def answer(self, request: Header, data: memoryview) -> bytes:
        if request["op"] == "execute":
            return self._execute(request, data)
        if request["op"] == "rewrite":
            return self._rewrite(request, data)
        return self._step(request["op"], request, data)

    def _execute(self, request: Header, data: memoryview) -> bytes:
        """All three steps for one reply, which saves waking the host twice."""
        assert self.shared is not None
        reply = self._step("load", request, data[: request["model_size"]])
        if request["session"] in self.sessions:
            self.shared.phase[0] = PHASES.index("run")
            reply = self._step("run", request, data)
            self.shared.phase[0] = PHASES.index("release")
            self._step("release", request, data)
        return reply

    def _rewrite(self, request: Header, data: memoryview) -> bytes:
        assert self.adapter.rewriter is not None
        try:
            model = self.adapter.rewriter.rewrite(bytes(data), request["skip"])
        except BaseException as error:
            return frame(self._failure(error, "rewrite"))
        payload = Payload()
        outputs = [payload.describe(Tensor("uint8", (len(model),), model))]
        return frame({"status": "ok", "outputs": outputs}, payload)

    def _step(self, phase: str, request: Header, data: memoryview) -> bytes:
        session = request["session"]
        try:
            if phase == "load":
                self.adapter.threads = request.get("threads", 1)
                self.sessions[session] = self.adapter.load(bytes(data), request["optimize"])
            elif phase == "release":
                self.sessions.pop(session, None)
            elif session not in self.sessions:
                return frame({"status": "raised", "message": "The model is not loaded."})
            else:
                feeds = {name: described_value(entry, data) for name, entry in request["feeds"].items()}
                payload = Payload()
                outputs = list(map(payload.describe, self.sessions[session](feeds)))
                return frame(
                    {"status": "ok", "outputs": outputs}, payload, self.shared and self.shared.replies
                )
        except BaseException as error:  # a runtime may call sys.exit, and a panic in Rust is no Exception
            return frame({**self._failure(error, phase), "phase": phase})
        return _DONE

    def _failure(self, error: BaseException, phase: str) -> Header:
        from .arrays import Nonsense, Uncarried

        if isinstance(error, (Uncarried, Nonsense)):
            return {
                "status": "uncarried" if isinstance(error, Uncarried) else "raised",
                "message": str(error),
                "malformed": isinstance(error, Nonsense),
            }
        status = "declined" if self.adapter.declines(error, phase) else "raised"
        if status == "raised" and self.adapter.is_own_fault(error):
            status = "adapter-fault"
        failure = {"status": status, "message": self.adapter.message(error)[:_MAX_MESSAGE]}
        if status == "declined":
            return failure
        import traceback

        return {**failure, "trace": traceback.format_exc()[-_MAX_TRACE:], "marked": _mark_end_of_output()}


def _mark_end_of_output() -> bool:
    """Prints travel apart from replies, so the host needs a mark to know that it has them all."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(2, END_OF_OUTPUT)
    except (OSError, ValueError, AttributeError):  # the runtime has closed or replaced a stream
        return False
    return True


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    def send(data: bytes) -> None:
        replies.write(data)
        replies.flush()

    _die_quietly()
    _keep_last_words()
    send(GREETING)
    start, _ = read_frame(requests)
    try:
        adapter = _adapter(start)
        shared = map_shared(start["memory"]) if "memory" in start else None
    except BaseException as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        send(frame({"status": "raised", "message": f"{type(error).__name__}: {error}", "missing": missing}))
        return
    send(frame({"status": "ok", **_description(adapter)}))
    server = Server(adapter, shared)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            request, data = read_frame(requests, shared and shared.requests)
            if shared:
                send(server.answer(request, data))
            else:
                # A host at the far end of ssh cannot kill us. This timer works without the GIL.
                faulthandler.dump_traceback_later(start["give_up_after"], exit=True)
                send(server.answer(request, data))
                faulthandler.cancel_dump_traceback_later()
    os._exit(0)  # a runtime's threads and exit handlers must not keep the process alive


def _adapter(start: Header) -> Adapter:
    os.environ.update(_ENVIRONMENT)
    # Older releases of this package do not know the variable. Without it, OpenVINO uses a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool is slow to start
    warnings.simplefilter("ignore")
    sys.path += [entry for entry in start.get("path", ()) if entry not in sys.path]
    module = importlib.import_module(f"{__package__}.adapters.{start['adapter']}")
    return module.Runtime(start["options"])


def _description(adapter: Adapter) -> Header:
    packages = {"python": platform.python_version()}
    for name in filter(None, ("numpy", *adapter.packages)):
        version = _version_of(name)
        if version:
            packages[name] = version
    if sys.platform == "win32":
        system, machine = "windows", sysconfig.get_platform().rpartition("-")[2]
    else:
        system, machine = sys.platform.replace("darwin", "macos"), os.uname().machine
    return {
        "version": adapter.version or packages.get(next(iter(adapter.packages), ""), "unknown"),
        "rewriter": adapter.rewriter and adapter.rewriter.description(),
        "platform": f"{system}-{machine}",
        "packages": packages,
        "has_optimizer": adapter.has_optimizer,
        "cpu": cpu_features(),
        "float32": adapter.float32,
        "script": {"settings": adapter.settings(), "takes_bytes": adapter.takes_bytes},
        "maps": adapter.carries_maps,
    }


def _version_of(package: str) -> str:
    version: Any = getattr(sys.modules.get(package), "__version__", None)
    if isinstance(version, str):
        return version
    from importlib import metadata  # slow, so only where the module does not say

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _keep_last_words() -> None:
    """A crash loses what is buffered, and says nothing of where Python was."""
    import ctypes

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # A sanitizer's own handler says more, and has to be the first to see the signal.
    if sys.platform == "win32" or not hasattr(ctypes.CDLL(None), "__asan_init"):
        faulthandler.enable(all_threads=False)


def _die_quietly() -> None:
    """No traceback on Ctrl-C; no core dump or dialog on a crash."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(0x8003)  # critical errors, faults and missing files
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL("ucrtbase")._set_abort_behavior(0, 3)  # neither a message box nor a report
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
