"""Reads model files, tensor files and ONNX test folders, and trusts none of them."""

from __future__ import annotations

import math
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import onnx.parser
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto

from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.files.external_data import LFS_POINTER, locations_in
from dtypecheck_reference.files.reading import load_weights, parse_file
from dtypecheck_reference.graphs.loading import Port, load_port
from dtypecheck_reference.limits import MAX_MESSAGE_BYTES, checked_shape
from dtypecheck_reference.mapping.references import ByteRange
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.folders.layout import decoded, message_for
from ...backends.saved import SavedModel
from ...support.errors import UsageError
from ...support.files import read_text
from ...support.text import suggestion
from ..structure.decoders import Step
from .encodings import HEAD, other_encoding, other_model_in

_MAX_TEXT_NESTING = 64
_TEXT_HEAD = 2**16  # The signature of a model in text lies within this many bytes.
_TEXT_SUFFIXES = (".onnxtxt", ".onnxtext", ".txt")


@dataclass(frozen=True)
class DataSet:
    """Holds one set of inputs by name, and the outputs that a test folder stores for it."""

    name: str
    inputs: dict[str, Value]
    outputs: dict[str, Value] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # Each symbolic dimension has this size.
    free: tuple[str, ...] = ()  # Nobody has asked for a size of these dimensions.
    generated: tuple[str, ...] = ()  # These inputs were not given.
    step: Step | None = None  # For a decoder, this says which run they are for.

    def id_of(self, label: str) -> str:
        return "/".join(filter(None, [self.name, self.step.label if self.step else "", label]))


class ModelFile(NamedTuple):
    model: ModelProto  # It holds its weights, or if they are large it refers to their files.
    path: Path | None  # This is None for ONNX text, which no runtime loads.
    external: tuple[str, ...]  # These files hold its external data, and are named from its folder.

    def point_out_to(self, backends: Iterable[Backend]) -> None:
        """Makes the backends load this model from its file, as its user would."""
        saved = SavedModel(self.model.SerializeToString(), self.path, self.external) if self.path else None
        for backend in backends:
            backend.saved = saved


def read_model(path: Path) -> ModelFile:
    """Reads a binary or text file, or the one that a folder holds."""
    path = model_file(path)
    head = _read_bytes(path, "model", _TEXT_HEAD)
    binary = None if is_text(path) else _parsed_binary(path)
    if binary and path.stat().st_size > MAX_MESSAGE_BYTES:
        raise UsageError(f"No runtime reads {path}, which is past 2 GB; save its weights as external data.")
    model, left_out = binary or (_from_text(path, head), [])
    if not model.graph.output:
        raise UsageError(f"The model {path} has no outputs.")
    try:
        return ModelFile(model, path if binary else None, load_weights(model, path, left_out))
    except ModelError as error:
        raise UsageError(str(error)) from error


def _parsed_binary(path: Path) -> tuple[ModelProto, list[tuple[TensorProto, ByteRange]]] | None:
    try:
        return parse_file(path)
    except DecodeError:
        return None
    except OSError as error:
        raise UsageError(f"Cannot read the model {path}: {error.strerror}.") from error


def _from_text(path: Path, head: bytes) -> ModelProto:
    """Parses a file that is no binary model, or says what else it is."""
    problem = f"{path} is not an ONNX model, or is cut short."
    if is_text(path) or _looks_like_text(head):
        try:
            return _parsed_text(path)
        except UsageError as error:
            problem = str(error)
    raise UsageError(other_encoding(path, head[:HEAD]) or problem)


def _looks_like_text(head: bytes) -> bool:
    return bool(re.search(rb"=\0?>", head) and re.match(rb"[\s\0\xef\xbb\xbf\xff\xfe]*[<#\w]", head))


def is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES


def own_files(path: Path) -> list[Path]:
    """Returns the model's file, the files of its external data, and those of a test folder's tensors."""
    file = model_file(path)
    _read_bytes(file, "model", HEAD)
    external = locations_in(parsed[0]) if (parsed := _parsed_binary(file)) else ()
    return [file, *(file.parent / name for name in external), *path.glob("test_data_set_*/*.pb")]


def model_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for pattern in ("model.onnx", "*.onnx", "*.onnxtxt"):
        found = sorted(path.glob(pattern))
        if len(found) > 1:
            raise UsageError(f"{path} holds several models; name one, such as {found[0]}.")
        if found:
            return found[0]
    if inner := next(iter(sorted(path.glob("*/*.onnx"))), None):
        raise UsageError(f"The folder {path} holds no model.onnx; name a file, such as {inner}.")
    raise UsageError(other_model_in(path) or f"The folder {path} holds no model.onnx.")


def read_data_sets(path: Path, model: ModelProto) -> list[DataSet]:
    """Reads the inputs and outputs in an ONNX test folder. A plain model file has none."""
    folders = [folder for folder in path.glob("test_data_set_*") if folder.is_dir()] if path.is_dir() else []
    initialized = {tensor.name for tensor in model.graph.initializer}
    inputs = sorted(map(load_port, model.graph.input), key=lambda port: port.name in initialized)
    outputs = list(map(load_port, model.graph.output))
    return [
        DataSet(folder.name, _numbered(folder, "input", inputs), _numbered(folder, "output", outputs))
        for folder in sorted(folders, key=lambda folder: (len(folder.name), folder.name))
    ]


def read_value(path: Path, port: Port) -> Value:
    """Reads an .npy, a .pb, or an .npz that has one array or one that is named after the port."""
    if path.suffix.lower() == ".pb":
        return _read_proto(path, port)[1]
    arrays = read_arrays(path)
    if len(arrays) != 1 and port.name not in arrays:
        raise UsageError(f"{path} has no array {port.name!r}{suggestion(port.name, arrays)}")
    array = arrays.get(port.name, next(iter(arrays.values())))
    # numpy saves the types of ml_dtypes as bytes of no type.
    if port.type and array.dtype.kind == "V" and array.itemsize == port.type.dtype.numpy.itemsize:
        return np.frombuffer(array.tobytes(), port.type.dtype.numpy).reshape(array.shape)
    return array


def read_arrays(path: Path) -> dict[str, Array]:
    """Reads the arrays of an .npz by name, or the array of an .npy under the file's stem."""
    magic = _read_bytes(path, "tensor file", 64)
    try:
        if magic.startswith(b"\x93NUMPY"):
            with path.open("rb") as file:
                return {path.stem: _read_npy(file, path)}
        if magic.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                members = archive.namelist()
                return {name.removesuffix(".npy"): _read_npy(archive.open(name), path) for name in members}
    except UsageError:
        raise
    except Exception as error:  # numpy's header parser and zipfile raise many kinds.
        raise UsageError(f"{path} is damaged: {str(error).rstrip('.')}.") from error
    raise UsageError(f"{path} is not an .npy, .npz or .pb file.")


def _read_npy(file: IO[bytes], path: Path) -> Array:
    version = np.lib.format.read_magic(file)
    read_header = (
        np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    )
    shape, fortran_order, dtype = read_header(file)
    if dtype.hasobject:
        raise UsageError(
            f"{path} holds pickled objects, which are never loaded; save strings as numpy's str."
        )
    if dtype.names is not None or dtype.subdtype is not None:
        raise UsageError(f"{path} holds a structured array, not a tensor; save one of its fields.")
    size = math.prod(checked_shape(shape)) * dtype.itemsize
    if size > MAX_MESSAGE_BYTES:
        raise UsageError(f"{path} holds an array past the limit of 2 GB.")
    return np.frombuffer(file.read(size), dtype).reshape(shape, order="F" if fortran_order else "C")


def _numbered(folder: Path, kind: str, ports: list[Port]) -> dict[str, Value]:
    """Reads a folder's tensors. Each goes to the port whose name it carries, or else by its number."""
    by_name, values = {port.name: port for port in ports}, {}
    for path in sorted(folder.glob(f"{kind}_*.pb")):
        number = path.stem.removeprefix(f"{kind}_")
        if not (number.isascii() and number.isdigit()) or int(number) >= len(ports):
            raise UsageError(f"The model has {len(ports)} {kind}s, so {path} has no place.")
        name, value = _read_proto(path, ports[int(number)])
        values[name if name in by_name else ports[int(number)].name] = value
    return values


def _read_proto(path: Path, port: Port) -> tuple[str, Value]:
    data, kind = _read_bytes(path, "tensor file"), port.type
    proto = message_for(kind)
    if not _parses(proto, data) or (isinstance(proto, TensorProto) and not proto.data_type):
        raise UsageError(f"{path} is not an ONNX {type(proto).__name__}.")
    return proto.name, decoded(proto, kind)


def _read_bytes(path: Path, what: str, most: int = -1) -> bytes:
    try:
        if not path.is_file() and path.exists():
            raise UsageError(f"{path} is not a regular file.")
        if most < 0 and path.stat().st_size > MAX_MESSAGE_BYTES:
            raise UsageError(f"The {what} {path} is past the limit of 2 GB.")
        with path.open("rb") as file:
            data = file.read(most)
    except OSError as error:
        siblings = [entry.name for entry in path.parent.glob(f"*{path.suffix}")][:500] if path.suffix else []
        hint = suggestion(path.name, siblings) if isinstance(error, FileNotFoundError) and siblings else ""
        hint = hint if "did you mean" in hint else "."
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}{hint}") from error
    if not data:
        raise UsageError(f"{path} is empty, not a {what}.")
    if data.startswith(LFS_POINTER):
        raise UsageError(f"{path} is a Git LFS pointer, not a {what}; fetch it with 'git lfs pull'.")
    return data


def _parses(proto: Message, data: bytes) -> bool:
    try:
        proto.ParseFromString(data)
    except DecodeError:
        return False
    return True


def _parsed_text(path: Path) -> ModelProto:
    text = read_text(path, "model")
    depth = 0
    for bracket in re.findall(r"[({]|[)}]", text):  # onnx's parser recurses on the C stack.
        depth = depth + 1 if bracket in "({" else max(depth - 1, 0)
        if depth > _MAX_TEXT_NESTING:
            raise UsageError(f"{path} nests past the limit of {_MAX_TEXT_NESTING} levels.")
    try:
        return onnx.parser.parse_model(text)
    except (onnx.parser.ParseError, DecodeError, ValueError, IndexError, RuntimeError) as error:
        first = error.args[0] if error.args else ""
        message = " ".join(
            (first.decode("utf-8", "replace") if isinstance(first, bytes) else str(first)).split()
        )
        raise UsageError(f"{path} is not a model in ONNX text: {message[:200].rstrip('.')}.") from error
