"""The worker's loop answers start, load, run and release until the stream ends."""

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
import time
import warnings
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Iterable, Iterator, NamedTuple

from .cpu import cpu_features
from .frames import (
    END_OF_OUTPUT,
    GREETING,
    PHASES,
    START_OF_OUTPUT,
    Header,
    Payload,
    RawTensor,
    SharedBuffers,
    described_value,
    frame,
    map_shared,
    read_frame,
)

if TYPE_CHECKING:
    from .adapter import Adapter, Run

_MAX_MESSAGE = 2000
_MAX_TRACE = 8000
_SECONDS_PER_BATCH = 0.5
_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "RUST_BACKTRACE": "0"}


class _Reply(NamedTuple):
    status: str
    frame: bytes


def _reply(header: Header, payload: Payload | None = None, shared: memoryview | None = None) -> _Reply:
    return _Reply(header["status"], frame(header, payload, shared))


_DONE = _reply({"status": "ok"})


class Server:
    def __init__(self, adapter: Adapter, shared: SharedBuffers | None) -> None:
        self.adapter, self.shared = adapter, shared
        self.sessions: dict[int, Run] = {}

    def answer(self, request: Header, data: memoryview) -> Iterable[bytes]:
        if request["op"] == "batch":
            return self._batch(request["optimize"], io.BytesIO(data))
        if request["op"] == "rewrite":
            return [self._rewrite(request, data)]
        if request["op"] == "place":
            return [self._place(request, data)]
        if request["op"] == "execute":
            return (reply.frame for reply in self._execute(request, data, [request["feeds"]]))
        return [self._step(request["op"], request, data).frame]

    def _batch(self, settings: list[bool], queries: IO[bytes]) -> Iterator[bytes]:
        """Runs models in turn.

        It stops after an error, whose prints the host has yet to read, and when it takes long.
        """
        deadline, goes_on = time.monotonic() + _SECONDS_PER_BATCH, True
        for number, optimize in enumerate(settings):
            if number and not (goes_on and time.monotonic() < deadline):
                yield frame({"status": "stopped"})
                return
            if number:
                _mark_output(START_OF_OUTPUT)
            query, data = read_frame(queries)
            query.update(session=0, optimize=optimize, in_batch=True)
            for reply in self._execute(query, data, query["runs"]):
                goes_on = reply.status in ("ok", "declined", "uncarried")
                yield reply.frame

    def _execute(self, request: Header, data: memoryview, runs: list[Header]) -> Iterator[_Reply]:
        """Yields one reply for each run, up to the first failure, and none for loading and releasing."""
        assert self.shared is not None
        reply = self._step("load", request, data[: request["model_size"]])
        if reply.status == "ok":
            self.shared.phase[0] = PHASES.index("run")
            for number, feeds in enumerate(runs, 1):
                reply = self._step("run", {**request, "feeds": feeds}, data)
                if reply.status != "ok" or number == len(runs):
                    break
                yield reply
            self.shared.phase[0] = PHASES.index("release")
            self._step("release", request, data)
            self.shared.phase[0] = PHASES.index("load")
        yield reply

    def _rewrite(self, request: Header, data: memoryview) -> bytes:
        assert self.adapter.rewriter is not None
        try:
            model = self.adapter.rewriter.rewrite(bytes(data), request["skip"])
        except BaseException as error:
            return frame(self._failure(error, "rewrite"))
        payload = Payload()
        outputs = [payload.describe(RawTensor("uint8", (len(model),), model))]
        return frame({"status": "ok", "outputs": outputs}, payload)

    def _place(self, request: Header, data: memoryview) -> bytes:
        try:
            self.adapter.path = _path_of(request.get("file"))
            return frame({"status": "ok", "nodes": self.adapter.placement(bytes(data))})
        except BaseException as error:
            return frame(self._failure(error, "load"))

    def _step(self, phase: str, request: Header, data: memoryview) -> _Reply:
        session = request["session"]
        try:
            if phase == "load":
                self.adapter.threads = request.get("threads", 1)
                self.adapter.skipped = request.get("skip", ())
                self.adapter.path = _path_of(request.get("file"))
                if not self.adapter.path and request.get("file", {}).get("needed"):
                    return _reply({"status": "no-file", "phase": phase})
                self.sessions[session] = self.adapter.load(bytes(data), request["optimize"])
            elif phase == "release":
                self.sessions.pop(session, None)
            elif session not in self.sessions:
                return _reply({"status": "raised", "message": "The model is not loaded."})
            else:
                feeds = {name: described_value(entry, data) for name, entry in request["feeds"].items()}
                payload = Payload()
                outputs = list(map(payload.describe, self.sessions[session](feeds)))
                # The shared memory holds one reply, and the host reads those of a batch later.
                memory = self.shared.replies if self.shared and "in_batch" not in request else None
                return _reply({"status": "ok", "outputs": outputs}, payload, memory)
        except BaseException as error:  # a runtime may call sys.exit, and a panic in Rust is no Exception
            return _reply({**self._failure(error, phase), "phase": phase})
        return _DONE

    def _failure(self, error: BaseException, phase: str) -> Header:
        from .arrays import MalformedValue, Uncarried

        if isinstance(error, (Uncarried, MalformedValue)):
            return {
                "status": "uncarried" if isinstance(error, Uncarried) else "raised",
                "message": str(error),
                "malformed": isinstance(error, MalformedValue),
            }
        status = "declined" if self.adapter.declines(error, phase) else "raised"
        if status == "raised" and self.adapter.is_own_fault(error):
            status = "adapter-fault"
        failure = {"status": status, "message": self.adapter.message(error)[:_MAX_MESSAGE]}
        if status == "declined" and (self.adapter.rewriter or self.adapter.surely_declines(error)):
            return failure
        import traceback

        from .sites import site_of

        explained = {**failure, "site": site_of(error), "trace": traceback.format_exc()[-_MAX_TRACE:]}
        if status == "declined":
            return {**explained, "doubtful": True}
        return {**explained, "marked": _mark_output(END_OF_OUTPUT)}


def _path_of(file: Header | None) -> str:
    """Returns nothing unless this machine has the model's file."""
    with contextlib.suppress(OSError):
        if file and Path(file["path"]).stat().st_size == file["size"]:
            return str(file["path"])
    return ""


def _mark_output(mark: bytes) -> bool:
    """Prints travel apart from replies, so the host needs a mark to know which belong to one."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(2, mark)
    except (OSError, ValueError, AttributeError):  # the runtime has closed or replaced a stream
        return False
    return True


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    def send(data: bytes) -> None:
        replies.write(data)
        replies.flush()

    _silence_crash_reports()
    _keep_output_on_crash()
    send(GREETING)
    start, _ = read_frame(requests)
    if "debugger_input" in start:
        with contextlib.suppress(OSError):  # Another machine has no such descriptor.
            sys.stdin = open(start["debugger_input"], encoding="utf-8")  # noqa: PTH123, SIM115
    if "scratch" in start and Path(start["scratch"]).is_dir():  # Another machine has no such folder.
        import tempfile

        tempfile.tempdir = start["scratch"]
    try:
        adapter = adapter_class(start)(start["options"])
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
            if not shared:
                # A host at the far end of ssh cannot kill us. This timer works without the GIL.
                faulthandler.dump_traceback_later(start["give_up_after"], exit=True)
            _mark_output(START_OF_OUTPUT)  # what the last request printed may still be on its way
            for reply in server.answer(request, data):
                send(reply)
            reply = b""  # a large one must not outlive its request
            if not shared:
                faulthandler.cancel_dump_traceback_later()
    os._exit(0)  # a runtime's threads and exit handlers must not keep the process alive


def adapter_class(start: Header) -> type[Adapter]:
    """Imports the runtime that the start frame names."""
    os.environ.update(_ENVIRONMENT)
    # Older releases of this package do not know the variable. Without it, OpenVINO uses a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool is slow to start
    warnings.simplefilter("ignore")
    sys.path += [entry for entry in start.get("path", ()) if entry not in sys.path]
    module = importlib.import_module(f"{__package__}.adapters.{start['adapter']}")
    return module.RuntimeAdapter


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
        "passes": adapter.passes,
        "cpu": cpu_features(),
        "float32": adapter.float32,
        "setup": adapter.setup,
        "accuracy": adapter.accuracy,
        "display_name": adapter.display_name,
        "supports": adapter.supports,
        "script": {"settings": adapter.settings(), "takes_bytes": adapter.takes_bytes},
        "maps": adapter.carries_maps,
        "files": adapter.loads_files,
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


def _keep_output_on_crash() -> None:
    """A crash loses what is buffered, and says nothing of where Python was."""
    import ctypes

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # A sanitizer's own handler says more, and has to be the first to see the signal.
    if sys.platform == "win32" or not hasattr(ctypes.CDLL(None), "__asan_init"):
        faulthandler.enable(all_threads=False)


def _silence_crash_reports() -> None:
    """Turns off the traceback on Ctrl-C, and the core dump or dialog on a crash."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(0x8003)  # critical errors, faults and missing files
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL("ucrtbase")._set_abort_behavior(0, 3)  # neither a message box nor a report
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
