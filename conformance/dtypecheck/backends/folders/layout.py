"""Reads and writes the files of an ONNX test folder: a model, and for each run a folder of values."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from onnx import MapProto, ModelProto, OptionalProto, SequenceProto, TensorProto, TypeProto

from dtypecheck_reference.dtypes import FLOAT32
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value, from_map_proto, from_proto, to_map_proto, to_proto

from ..requests import Runs
from ..saved import model_files

Stored: TypeAlias = TensorProto | MapProto | SequenceProto | OptionalProto


def data_set(folder: Path, run: int) -> Path:
    return folder / f"test_data_set_{run}"


def question_files(
    folder: Path, model: bytes, runs: Runs, external: ExternalData | None = None
) -> Iterator[tuple[Path, bytes]]:
    yield from ((folder / name, data) for name, data in model_files(model, external).items())
    ports = ModelProto.FromString(model).graph.input
    for run, feeds in enumerate(runs):
        for number, port in enumerate(port for port in ports if port.name in feeds):
            yield (
                data_set(folder, run) / f"input_{number}.pb",
                encoded(feeds[port.name], port.name, port.type),
            )


def write_question(folder: Path, model: bytes, runs: Runs, external: ExternalData | None = None) -> None:
    for run in range(len(runs)):
        data_set(folder, run).mkdir(parents=True, exist_ok=True)
    for path, data in question_files(folder, model, runs, external):
        path.write_bytes(data)


def holds_question(folder: Path, model: bytes, runs: Runs, external: ExternalData | None = None) -> bool:
    try:
        is_same = all(
            path.read_bytes() == data for path, data in question_files(folder, model, runs, external)
        )
    except OSError:
        return False
    return is_same and not data_set(folder, len(runs)).exists()


def encoded(value: Value, name: str, declared: TypeProto) -> bytes:
    if not declared.HasField("optional_type"):
        return _message(value, name).SerializeToString()
    holds_sequence = declared.optional_type.elem_type.HasField("sequence_type")
    optional = OptionalProto(
        name=name, elem_type=OptionalProto.SEQUENCE if holds_sequence else OptionalProto.TENSOR
    )
    if value is not None:
        (optional.sequence_value if holds_sequence else optional.tensor_value).CopyFrom(_message(value, name))
    return optional.SerializeToString()


def _message(value: Any, name: str) -> Any:
    if isinstance(value, Map):
        return to_map_proto(value, name)
    if isinstance(value, list) and any(isinstance(item, Map) for item in value):
        return SequenceProto(name=name, elem_type=SequenceProto.MAP, map_values=map(to_map_proto, value))
    if isinstance(value, list):
        return SequenceProto(name=name, elem_type=SequenceProto.TENSOR, tensor_values=map(to_proto, value))
    return to_proto(value, name)


def message_for(kind: ValueType | None) -> Stored:
    """Returns an empty message of the class in which a value of this type is stored."""
    if kind and (kind.optional or kind.sequence):
        return OptionalProto() if kind.optional else SequenceProto()
    return MapProto() if kind and kind.key else TensorProto()


def decoded(proto: Stored, kind: ValueType | None) -> Value:
    if isinstance(proto, TensorProto):
        return from_proto(proto)
    if isinstance(proto, MapProto):
        return from_map_proto(proto, kind.dtype if kind else FLOAT32)
    if isinstance(proto, SequenceProto):
        return [decoded(item, kind) for item in proto.tensor_values or proto.map_values]
    content = next(
        (name for name in ("tensor_value", "sequence_value", "map_value") if proto.HasField(name)), None
    )
    return None if content is None else decoded(getattr(proto, content), kind)
