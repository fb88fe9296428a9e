"""Checks whether a worker keeps docs/protocol.md. What its runtime computes is for `run` to judge."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from onnx import helper

from ...support.errors import UsageError
from ...worker.arrays import DTYPE_NAMES, byte_size, tensor_of
from ...worker.frames import Header, Payload, RawTensor, described_value, frame_parts
from ..launch import launch_for
from ..runtimes import COMMON_OPTIONS
from ..spec import BackendSpec
from .process import WorkerLost, WorkerProcess

_MEMORY_LIMIT = 2**32
_FAILURES = ("declined", "uncarried", "raised", "adapter-fault")
_START_KEYS = {"version": str, "platform": str, "packages": dict, "has_optimizer": bool, "cpu": list}
_IDENTITIES = ("Identity", "Relu", "Abs")  # on positive numbers. A young runtime may have only one of them
_OPSET = 13


@dataclass(frozen=True)
class RuleResult:
    rule: str
    result: Literal["pass", "fail", "skip"]
    detail: str = ""


class _RuleBroken(Exception):
    """The worker has broken the rule."""


class _Untestable(Exception):
    """Its runtime does not do what the check needs."""


def check_worker(spec: BackendSpec, timeout: float) -> Iterator[RuleResult]:
    """A worker that has broken a rule is replaced, so that one fault does not fail the later checks."""
    checker = _ProtocolChecks(spec, timeout)
    try:
        for number, (rule, check) in enumerate(checker.checks()):
            try:
                yield RuleResult(rule, "pass", check() or "")
            except _Untestable as reason:
                yield RuleResult(rule, "skip", str(reason))
            except (_RuleBroken, WorkerLost) as fault:
                yield RuleResult(rule, "fail", str(fault))
                checker.close()
                if number < 2:  # all the others need these
                    return
    finally:
        checker.close()


class _ProtocolChecks:
    def __init__(self, spec: BackendSpec, timeout: float) -> None:
        self._launch, self._timeout = launch_for(spec), timeout
        self._process: WorkerProcess | None = None
        self._started: Header = {}
        self._op = _IDENTITIES[0]

    def checks(self) -> list[tuple[str, Callable[[], str | None]]]:
        return [
            ("greets, and answers start", self._starts),
            ("loads, runs and releases a model", self._runs),
            ("describes itself", self._describes),
            ("answers requests that were sent together", self._pipelines),
            ("ignores keys that it does not know", self._ignores_keys),
            ("runs a session several times", self._reruns),
            ("keeps sessions apart", self._keeps_sessions),
            ("reads feeds at their offsets, and gives outputs in graph order", self._keeps_order),
            ("carries a value larger than a pipe", lambda: self._echoes(_floats(2**19))),
            ("carries rank 0", lambda: self._carries(tensor_of(np.float32(3)))),
            ("carries an empty tensor", lambda: self._carries(tensor_of(np.zeros((2, 0), np.float32)))),
            ("lays out each dtype as raw_data", self._lays_out),
            ("goes on after a load that fails", self._survives),
            ("exits when its input ends", self._exits),
        ]

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    @property
    def _worker(self) -> WorkerProcess:
        if self._process is None:
            try:
                self._process = WorkerProcess(self._launch, self._timeout, _MEMORY_LIMIT)
            except OSError as error:
                raise UsageError(f"{self._launch.command[0]} cannot start: {error.strerror}.") from None
            self._started = self._process.greet(self._timeout)
        return self._process

    def _starts(self) -> None:
        _ = self._worker
        _require_ok(self._started, "start")

    def _describes(self) -> str:
        reply = self._started
        for key, kind in _START_KEYS.items():
            if (key in reply or key in ("version", "platform")) and not isinstance(reply.get(key), kind):
                raise _RuleBroken(f'The reply to start has no "{key}" of the right JSON type.')
        if not re.fullmatch(COMMON_OPTIONS["float32"], str(reply.get("float32", "float32"))):
            raise _RuleBroken('In the reply to start, "float32" is none of tf32, float16 and bfloat16.')
        return f"{reply['version']} on {reply['platform']}"

    def _runs(self) -> str:
        said = []
        for self._op in _IDENTITIES:
            try:
                self._echoes(_floats(6))
                return f"with {self._op}"
            except _Untestable as reason:
                said.append(str(reason))
        raise _RuleBroken(f"It runs none of {', '.join(_IDENTITIES)} on float32: {said[0]}")

    def _pipelines(self) -> None:
        feeds = {"x": _floats(6)}
        self._worker.send([*_load(1, self._op, feeds), *_run(1, feeds), *_release(1)])
        _require_ok(self._reply()[0], "load")
        _require_same(self._outputs(), feeds)
        _require_ok(self._reply()[0], "release")

    def _ignores_keys(self) -> None:
        try:
            self._echoes(_floats(6), from_a_later_version={"é": [1, None, "}"]})
        except _Untestable as reason:
            raise _RuleBroken(str(reason)) from None

    def _reruns(self) -> None:
        self._ask_ok(_load(7, self._op, {"x": _floats(6)}), "load")
        for first in (1, 50, 1):
            self._run_echo(7, {"x": _floats(6, first)})
        self._ask_ok(_release(7), "release")

    def _keeps_sessions(self) -> None:
        sessions = {3: {"x": _floats(6)}, 4: {"a": _floats(2), "b": _floats(5)}}
        for session, feeds in sessions.items():
            self._ask_ok(_load(session, self._op, feeds), "load")
        for session, feeds in sessions.items():
            self._run_echo(session, feeds)
            self._ask_ok(_release(session), "release")

    def _keeps_order(self) -> None:
        feeds = {"c": _floats(3), "a": _floats(5, 10), "b": _floats(1, 20)}
        self._ask_ok(_load(5, self._op, feeds), "load")
        self._run_echo(5, feeds)
        self._ask_ok(_release(5), "release")

    def _lays_out(self) -> str:
        if self._op != "Identity":
            raise _Untestable("This needs Identity.")
        carried = []
        for dtype in filter(None, DTYPE_NAMES):
            try:
                self._carries(_sample(dtype))
                carried.append(dtype)
            except _Untestable:
                continue
        return f"{len(carried)} of {len(DTYPE_NAMES) - 1} are carried"

    def _survives(self) -> None:
        payload = Payload()
        payload.add(b"\xff\xff\xff\xff no model")
        request = {"op": "load", "session": 9, "optimize": True}
        self._worker.send([*frame_parts(request, payload), *_run(9, {"x": _floats(6)}), *_release(9)])
        loaded, ran, released = (self._reply()[0] for _ in range(3))
        if loaded["status"] == "ok":
            raise _Untestable("It takes any bytes for a model.")
        if ran["status"] == "ok":
            raise _RuleBroken("It answers ok to the run of a session whose load failed.")
        _require_ok(released, "the release of a session whose load failed")
        self._echoes(_floats(6))

    def _exits(self) -> None:
        if not self._worker.ends_with_its_input():
            raise _RuleBroken(f"It is still there {self._timeout:g} s later.")

    def _carries(self, tensor: RawTensor) -> None:
        """Checks only the reply's form, since a changed value may be the runtime's fault."""
        self._session(tensor)

    def _echoes(self, tensor: RawTensor, **extra: Any) -> None:
        _require_same(self._session(tensor, **extra), {"x": tensor})

    def _session(self, tensor: RawTensor, **extra: Any) -> list[Any]:
        self._worker.send(_load(2, self._op, {"x": tensor}, **extra))
        reply, data = self._reply()
        if reply["status"] == "ok":
            self._worker.send(_run(2, {"x": tensor}, **extra))
            reply, data = self._reply()
        self._ask_ok(_release(2, **extra), "release")
        if reply["status"] != "ok":
            raise (_RuleBroken if reply["status"] == "adapter-fault" else _Untestable)(reply["message"])
        return _values(reply, data)

    def _run_echo(self, session: int, feeds: Mapping[str, RawTensor]) -> None:
        self._worker.send(_run(session, feeds))
        _require_same(self._outputs(), feeds)

    def _outputs(self) -> list[Any]:
        reply, data = self._reply()
        _require_ok(reply, "run")
        return _values(reply, data)

    def _ask_ok(self, request: list[Any], what: str) -> None:
        self._worker.send(request)
        _require_ok(self._reply()[0], what)

    def _reply(self) -> tuple[Header, memoryview]:
        reply, data = self._worker.receive()
        status = reply.get("status")
        if status != "ok" and status not in _FAILURES:
            raise _RuleBroken(f"A reply has the status {status!r}, not ok or one of {', '.join(_FAILURES)}.")
        if status != "ok" and not isinstance(reply.get("message"), str):
            raise _RuleBroken(f'A reply with the status {status} has no "message".')
        return reply, data


def _require_ok(reply: Header, what: str) -> None:
    if reply.get("status") != "ok":
        raise _RuleBroken(f"It answers {what} with {reply.get('status')}: {reply.get('message')}")


def _require_same(outputs: list[Any], feeds: Mapping[str, RawTensor]) -> None:
    if len(outputs) != len(feeds):
        raise _RuleBroken(f"It gives {len(outputs)} outputs for a model that has {len(feeds)}.")
    for number, (output, fed) in enumerate(zip(outputs, feeds.values(), strict=True)):
        if (output.dtype, output.shape) != (fed.dtype, fed.shape):
            forms = (f"{one.dtype}{list(one.shape)}" for one in (output, fed))
            raise _RuleBroken("Output {} is {}, not {}.".format(number, *forms))
        if bytes(output.data) != bytes(fed.data):
            raise _RuleBroken(
                f"Output {number} does not have the bytes of the input that the model passes on."
            )


def _values(reply: Header, data: memoryview) -> list[Any]:
    if not isinstance(reply.get("outputs"), list):
        raise _RuleBroken('The reply to run has no list "outputs".')
    for entry in reply["outputs"]:
        if problem := _problem_with(entry, len(data)):
            raise _RuleBroken(f"The output {entry!r:.120} {problem}.")
    return [described_value(entry, data) for entry in reply["outputs"]]


def _problem_with(entry: Any, payload_size: int) -> str:
    if not isinstance(entry, dict) or not entry.get("dtype") or entry["dtype"] not in DTYPE_NAMES:
        return "is not a tensor with one of the protocol's dtypes"
    shape, lengths = entry.get("shape"), entry.get("lengths")
    if not (_are_counts(shape) and _are_counts([entry.get("offset"), entry.get("size")])):
        return "needs whole numbers in shape, offset and size"
    if entry["offset"] + entry["size"] > payload_size:
        return f"ends past the payload of {payload_size} bytes"
    if entry["dtype"] == "string" and not (
        _are_counts(lengths) and len(entry["lengths"]) == math.prod(entry["shape"])
    ):
        return "needs a length for each string"
    size = sum(entry["lengths"]) if entry["dtype"] == "string" else byte_size(entry["dtype"], shape)
    return "" if size == entry["size"] else f"should have the size {size}"


def _are_counts(numbers: Any) -> bool:
    return isinstance(numbers, list) and all(type(number) is int and number >= 0 for number in numbers)


def _floats(count: int, first: int = 1) -> RawTensor:
    """Makes small whole numbers, which a runtime that computes in bfloat16 keeps too."""
    return tensor_of((np.arange(count) % 100 + first).astype(np.float32))


def _sample(dtype: str) -> RawTensor:
    """An odd count shows how types under 8 bits are packed, and the accent whether lengths count bytes."""
    return RawTensor(
        dtype, (3,), ["é".encode(), b"", b"abc"] if dtype == "string" else bytes(byte_size(dtype, (3,)))
    )


def _load(session: int, op: str, feeds: Mapping[str, RawTensor], **extra: Any) -> list[Any]:
    inputs, outputs = (
        [
            helper.make_tensor_value_info(name + end, DTYPE_NAMES.index(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        for end in ("", "_out")
    )
    nodes = [helper.make_node(op, [name], [f"{name}_out"], f"{name}_out") for name in sorted(feeds)]
    newest = max(port.type.tensor_type.elem_type for port in inputs)
    opset = next(
        opset
        for last, opset in ((16, _OPSET), (22, 21), (23, 23), (24, 24), (26, 25), (99, 28))
        if newest <= last
    )
    graph = helper.make_graph(nodes, "check", inputs, outputs)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    payload = Payload()
    payload.add(model.SerializeToString())
    return frame_parts({"op": "load", "session": session, "optimize": True, "threads": 1, **extra}, payload)


def _run(session: int, feeds: Mapping[str, RawTensor], **extra: Any) -> list[Any]:
    payload = Payload()
    entries = {name: payload.describe(feeds[name]) for name in sorted(feeds)}  # so offsets are out of order
    return frame_parts(
        {"op": "run", "session": session, "feeds": {name: entries[name] for name in feeds}, **extra}, payload
    )


def _release(session: int, **extra: Any) -> list[Any]:
    return frame_parts({"op": "release", "session": session, **extra})
