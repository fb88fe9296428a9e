"""Reads a model's inputs and outputs, and writes a tiny model, without onnx or protobuf."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from .arrays import DTYPE_NAMES


class ModelPort(NamedTuple):
    name: str
    dtype: str  # empty for anything but a plain tensor
    rank: int = 0  # also 0 if it is not declared


class ModelPorts(NamedTuple):
    inputs: list[ModelPort]
    outputs: list[ModelPort]
    initializers: set[str]

    @property
    def required(self) -> list[str]:
        return [port.name for port in self.inputs if port.name not in self.initializers]


def ports_of(model: bytes) -> ModelPorts:
    graph = _first(memoryview(model), 7)
    ports = ModelPorts([], [], set())
    for number, content in _fields(graph):
        if number == 5:
            ports.initializers.add(bytes(_first(content, 8)).decode())
        elif number in (11, 12):
            tensor = _first(_first(content, 2), 1)
            code, rank = _first(tensor, 1) or 0, len(list(_fields(_first(tensor, 2))))
            dtype = DTYPE_NAMES[code] if code < len(DTYPE_NAMES) else ""
            port = ModelPort(bytes(_first(content, 1)).decode(), dtype, rank)
            (ports.inputs if number == 11 else ports.outputs).append(port)
    return ports


def has_maps(model: bytes) -> bool:
    """Tells whether an input or output is a map, or holds maps."""
    try:
        for number, content in _fields(_first(memoryview(model), 7)):
            kind = _first(content, 2) if number in (11, 12) else b""
            while inner := _first(kind, 4) or _first(kind, 9):  # a sequence, an optional
                kind = _first(inner, 1)
            if _first(kind, 5):
                return True
    except (IndexError, TypeError):  # no model, which is for the runtime to say
        pass
    return False


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    parts = []
    for number, content in fields:
        if isinstance(content, int):
            parts += [_varint(number << 3), _varint(content)]
        else:
            data = content.encode() if isinstance(content, str) else content
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _first(data: Any, wanted: int) -> Any:
    return next((content for number, content in _fields(data) if number == wanted), b"")


def _fields(data: Any) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        if key & 7 in (1, 5):
            at += 8 if key & 7 == 1 else 4
            continue
        number, at = _read_varint(data, at)
        if key & 7 == 2:
            yield key >> 3, data[at : at + number]
            at += number
        else:
            yield key >> 3, number


def _read_varint(data: Any, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at
