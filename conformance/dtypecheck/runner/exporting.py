"""Cases as folders in the layout of ONNX's own backend tests."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import OptionalProto, SequenceProto, TypeProto

from dtypecheck_generators import Case, Selection, build_case, select
from dtypecheck_reference.allowed import Allowance, Reason
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, to_map_proto, to_proto

from ..support.errors import UsageError
from ..support.nested import flattened, mapped
from .selecting import require_cases


def export_cases(folder: Path, selection: Selection, seed: int) -> int:
    require_cases(selection)
    count = 0
    for entry in select(selection):
        case = build_case(entry.id, seed)
        try:
            write_case(case, seed, folder / case.id)
        except OSError as error:
            raise UsageError(f"Cannot write {folder / case.id}: {error.strerror}.") from error
        count += 1
    return count


def write_case(case: Case, seed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for data in folder.glob("test_data_set_*"):
        for old in [*data.glob("input_*.pb"), *data.glob("output_*.pb")]:
            old.unlink()
        if not any(data.iterdir()):
            data.rmdir()
    (folder / "model.onnx").write_bytes(case.model_bytes)
    for number, run in enumerate(case.runs):
        _write_data_set(run, folder / f"test_data_set_{number}")
    about = {"id": case.id, "seed": seed, "ops": case.ops, "dtypes": case.dtypes, "digest": case.digest}
    about |= {
        "valid": case.expected is not None,
        "tensors": list(map(_terms, flattened(case.expected or ()))),
    }
    if case.later:
        about["later"] = [list(map(_terms, flattened(rerun.expected))) for rerun in case.later]
    if case.threads > 1:
        about["threads"] = case.threads
    (folder / "case.json").write_bytes(json.dumps(about, indent=1).encode() + b"\n")


def _write_data_set(run: Case, data: Path) -> None:
    data.mkdir(exist_ok=True)
    graph = run.model.graph
    for number, port in enumerate(port for port in graph.input if port.name in run.feeds):
        (data / f"input_{number}.pb").write_bytes(_encoded(run.feeds[port.name], port.name, port.type))
    for number, value in enumerate(mapped(lambda one: one.value, run.expected or ())):
        port = graph.output[number]
        (data / f"output_{number}.pb").write_bytes(_encoded(value, port.name, port.type))


def _encoded(value: Value, name: str, declared: TypeProto) -> bytes:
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


def _terms(allowance: Allowance) -> dict[str, object]:
    """What a harness must know before it compares: the stored output is only the conventional one."""
    codes = np.zeros(0, np.uint8) if allowance.open_codes is None else allowance.open_codes.reshape(-1)
    open_at = {
        Reason(int(code)).text: np.flatnonzero(codes == code).tolist() for code in np.unique(codes) if code
    }
    exact = allowance.is_exact and allowance.number is None and allowance.check is None
    return {"exact": exact, "rule": allowance.rule, "unspecified": open_at}
