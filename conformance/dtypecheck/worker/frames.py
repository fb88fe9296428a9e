"""Reads and writes frames and the values in them, for both ends of the stream.

docs/protocol.md describes the format.
"""

from __future__ import annotations

import itertools
import json
import mmap
import struct
import sys
from typing import IO, Any, Dict, Final, NamedTuple, Sequence

PROTOCOL = 1
START_OF_OUTPUT = b"\0dtypecheck: start of output\0"  # on the stream of prints, before each request or model
END_OF_OUTPUT = b"\0dtypecheck: end of output\0"  # on the stream of prints, after a failure
GREETING = b"dtypecheck-worker %d\n" % PROTOCOL
SHARED_BYTES = 2**28
PHASES: Final = ("load", "run", "release")

_PREFIX = struct.Struct("<4sIQ")
_MAGIC = b"DTCK"
_MAX_HEADER, _MAX_PAYLOAD = 2**28, 2**34
_ALIGNMENT = 16
_WORTH_SHARING = 2**16
_READ_AT_ONCE = 2**22
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Header = Dict[str, Any]


class RawTensor(NamedTuple):
    """`data` is a buffer laid out as ONNX's `raw_data`, or for strings a list of bytes."""

    dtype: str
    shape: Sequence[int]
    data: Any


class RawMap(NamedTuple):
    """Holds a map as two vectors of one length."""

    keys: RawTensor
    values: RawTensor


class BadFrame(Exception):
    """The other end sent something that is not a frame."""


class Payload:
    """Gathers the bytes that follow a header."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.size = 0

    def add(self, data: Any) -> int:
        offset = self.size + -self.size % _ALIGNMENT
        self.parts += (bytes(offset - self.size), data)
        self.size = offset + len(data)
        return offset

    def describe(self, value: RawTensor | RawMap | list[Any] | None) -> Any:
        """Adds a value's bytes, and returns what stands for it in the header."""
        if isinstance(value, RawMap):
            return {"keys": self.describe(value.keys), "values": self.describe(value.values)}
        if not isinstance(value, RawTensor):
            return None if value is None else [self.describe(item) for item in value]
        entry: Header = {"dtype": value.dtype, "shape": value.shape}
        data = value.data
        if value.dtype == "string":
            entry["lengths"] = [len(text) for text in data]
            data = b"".join(data)
        entry["offset"], entry["size"] = self.add(data), len(data)
        return entry


def described_value(entry: Any, payload: memoryview) -> Any:
    if not isinstance(entry, dict):
        return None if entry is None else [described_value(item, payload) for item in entry]
    if "keys" in entry and "dtype" not in entry:
        return RawMap(described_value(entry["keys"], payload), described_value(entry["values"], payload))
    data: Any = payload[entry["offset"] : entry["offset"] + entry["size"]]
    if entry["dtype"] == "string":
        ends = itertools.accumulate(entry["lengths"])
        data = [bytes(data[end - length : end]) for end, length in zip(ends, entry["lengths"])]
    return RawTensor(entry["dtype"], tuple(entry["shape"]), data)


class SharedBuffers(NamedTuple):
    """Holds the memory that a local worker shares with the host."""

    phase: memoryview  # one byte, an index into PHASES: what the worker is doing, should it die
    requests: memoryview
    replies: memoryview


def map_shared(handle: int | str) -> SharedBuffers:
    if sys.platform == "win32":
        memory = memoryview(mmap.mmap(-1, SHARED_BYTES, str(handle)))
    else:
        memory = memoryview(mmap.mmap(int(handle), SHARED_BYTES))
    return SharedBuffers(memory[:1], memory[_ALIGNMENT : SHARED_BYTES // 2], memory[SHARED_BYTES // 2 :])


def frame(header: Header, payload: Payload | None = None, shared: memoryview | None = None) -> bytes:
    return b"".join(frame_parts(header, payload, shared))


def frame_parts(
    header: Header, payload: Payload | None = None, shared: memoryview | None = None
) -> list[Any]:
    """Returns the buffers to write. A large payload is left in `shared` instead, if it fits."""
    parts, size = (payload.parts, payload.size) if payload else ([], 0)
    if shared is not None and _WORTH_SHARING <= size <= len(shared):
        offset = 0
        for part in parts:
            shared[offset : offset + len(part)] = part
            offset += len(part)
        header, parts, size = {**header, "shared": size}, [], 0
    text = _to_json(header).encode()
    return [_PREFIX.pack(_MAGIC, len(text), size), text, *parts]


def read_frame(stream: IO[bytes], shared: memoryview | None = None) -> tuple[Header, memoryview]:
    prefix = stream.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size:
        raise EOFError
    magic, header_size, payload_size = _PREFIX.unpack(prefix)
    if magic != _MAGIC or header_size > _MAX_HEADER or payload_size > _MAX_PAYLOAD:
        raise BadFrame(f"a frame began with {prefix!r}")
    text, payload = _read(stream, header_size), _read(stream, payload_size)
    try:
        header = json.loads(text.decode())
        if header.get("shared") and shared is not None:
            return header, shared[: header["shared"]]
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise BadFrame(f"a header read {bytes(text[:60])!r}") from error
    return header, memoryview(payload)


def _read(stream: IO[bytes], size: int) -> bytearray:
    """Reads in parts, so that a large payload is held once, and a false size costs no memory."""
    data = bytearray()
    while len(data) < size:
        part = stream.read(min(size - len(data), _READ_AT_ONCE))
        if not part:
            raise EOFError
        data += part
    return data
