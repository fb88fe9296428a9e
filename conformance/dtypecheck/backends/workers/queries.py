"""Encodes a model and its inputs as the bytes that a worker is sent."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any, NewType

from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ...worker.arrays import from_numpy, tensor_of
from ...worker.frames import Header, Payload, RawMap, described_value, frame, read_frame
from .replies import array_of

Query = NewType("Query", bytes)  # one frame, which is the same for every backend


def query_of(model: bytes, runs: Sequence[Mapping[str, Value]], threads: int = 1) -> Query:
    payload = Payload()
    payload.add(model)
    feeds = [described(run, payload) for run in runs]
    return Query(frame({"model_size": len(model), "threads": threads, "runs": feeds}, payload))


def parts_of(query: Query) -> tuple[bytes, list[dict[str, Value]], int]:
    """Decodes a query into its model, the inputs of its runs, and its number of threads."""
    header, data = read_frame(io.BytesIO(query))
    runs = [
        {name: _fed(described_value(entry, data)) for name, entry in run.items()} for run in header["runs"]
    ]
    return bytes(data[: header["model_size"]]), runs, header["threads"]


def described(feeds: Mapping[str, Value], payload: Payload) -> Header:
    return {name: payload.describe(_sent(value)) for name, value in feeds.items()}


def _sent(value: Value) -> Any:
    if isinstance(value, list):
        return list(map(_sent, value))
    return (
        RawMap(tensor_of(value.keys), tensor_of(value.values))
        if isinstance(value, Map)
        else from_numpy(value)
    )


def _fed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_fed, value))
    return Map(*map(array_of, value)) if isinstance(value, RawMap) else value and array_of(value)
