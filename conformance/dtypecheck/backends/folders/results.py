"""Reads what a program leaves in a test folder as an outcome. docs/programs.md describes the files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, ValueInfoProto

from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_port
from dtypecheck_reference.tensors import Value

from ..exits import cause_of_death, describe_exit
from ..outcomes import Outcome, Status
from ..requests import BackendInfo
from ..workers.output import final_message
from .layout import data_set, decoded, message_for

DECLINES = 77  # as for a skipped test in Automake and Meson
_SHELL_SIGNALS = range(129, 160)
_KEPT_BYTES = 2**14


def failure_of(status: int, log: str, *, on_windows: bool) -> Outcome:
    """Gives the outcome of a program that ended with another status than 0."""
    words = final_message(log)
    if status == DECLINES:
        return Outcome(Status.DECLINED, message=words or f"The program exited with status {DECLINES}.")
    code = 128 - status if status in _SHELL_SIGNALS else status  # A shell gives 128 + N for the signal N.
    ending = describe_exit(code, on_windows=on_windows)
    message = f"The program {ending}{': ' + words if words else '.'}"
    if cause_of_death(code, on_windows=on_windows) or status > 255:
        return Outcome(Status.CRASHED, message=message, log=log, exit_code=status)
    if status in (126, 127):  # it was never started, so it has refused nothing
        return absent(message, log)
    return Outcome(Status.RAISED, message=message, log=log)


def absent(message: str, log: str = "", run: int = 0) -> Outcome:
    return Outcome(Status.ABSENT, message=message, log=log, run=run, is_malformed=True)


def outputs_in(folder: Path, model: ModelProto, runs: int, stems: Sequence[str], log: str) -> Outcome:
    """Output N of a run is in `STEM_N.pb`, for the first of the stems that has such a file."""
    outputs = []
    for run in range(runs):
        for number, port in enumerate(model.graph.output):
            paths = [data_set(folder, run) / f"{stem}_{number}.pb" for stem in stems]
            path = next(filter(Path.is_file, paths), None)
            if path is None:
                return absent(f"There is no {paths[0].name}.", log, run)
            try:
                outputs.append(_value_in(path, port))
            except (OSError, DecodeError, ModelError, Unsupported, ValueError) as error:
                why = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
                return absent(f"{path.name} cannot be read: {why}.", log, run)
    for path in sorted(path for stem in stems for path in folder.glob(f"test_data_set_*/{stem}_*.pb")):
        name = path.relative_to(folder).as_posix()
        place = re.fullmatch(r"test_data_set_([0-9]+)/[a-z]+_([0-9]+)\.pb", name)
        if place and (int(place[1]) >= runs or int(place[2]) >= len(model.graph.output)):
            return absent(f"{name} is an output too many.", log, min(int(place[1]), runs - 1))
    return Outcome(Status.RAN, outputs=tuple(outputs))


def _value_in(path: Path, port: ValueInfoProto) -> Value:
    kind, data = load_port(port).type, path.read_bytes()
    if not data:  # protobuf would read this as an empty sequence or optional
        raise ValueError("it is empty")
    proto = message_for(kind)
    proto.ParseFromString(data)
    size = proto.ByteSize()
    proto.DiscardUnknownFields()
    if proto.DESCRIPTOR.name != "TensorProto" and proto.ByteSize() < size:
        raise ValueError(f"it is not a {proto.DESCRIPTOR.name}")
    return decoded(proto, kind)


def tail_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _KEPT_BYTES, 0))
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


def stated_info(name: str, options: Mapping[str, str], platform: str) -> BackendInfo:
    """Describes a runtime that has no worker, from the options that the user gave."""
    version, float32 = options.get("version", "unknown"), options.get("float32", "float32")
    accuracy = (options["declared-accuracy"],) if "declared-accuracy" in options else ()
    return BackendInfo(name, version, options.get("platform") or platform, float32=float32, accuracy=accuracy)
