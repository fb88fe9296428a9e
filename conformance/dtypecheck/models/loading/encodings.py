"""Tells what a file is that is no ONNX model, and what to do about it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

HEAD = 512  # This many bytes tell the encoding.
_EXPORT = "export the model to ONNX first"
_UNPACK = "unpack it, and name the .onnx file in it"
_AS_BINARY = "save it as a binary file with onnx.save"


class _Encoding(NamedTuple):
    what: str
    advice: str
    start: bytes | None  # The file's first bytes match this pattern.
    suffixes: tuple[str, ...] = ()


_ENCODINGS = (
    _Encoding(
        "in onnxruntime's own ORT format",
        "name the .onnx file that it was converted from",
        rb"[^\x08].{3}ORTM",
        (".ort",),
    ),
    _Encoding("a TensorFlow Lite model", _EXPORT, rb".{4}TFL3", (".tflite",)),
    _Encoding("an ExecuTorch program", _EXPORT, rb".{4}ET\d\d", (".pte",)),
    _Encoding("a GGUF or GGML model", _EXPORT, rb"GGUF|lmgg|tjgg|fmgg", (".gguf",)),
    _Encoding(
        "a safetensors file, with weights but no graph", _EXPORT, rb'.{4}\0{4}\{\s*"', (".safetensors",)
    ),
    _Encoding("a TensorRT engine", "name the .onnx file that it was built from", rb"[fp]trt", (".engine",)),
    _Encoding(
        "a PyTorch file", _EXPORT, rb"PK\x03\x04.*/(data\.pkl|data/)", (".pt", ".pth", ".pt2", ".ckpt")
    ),
    _Encoding("a Python pickle", _EXPORT, rb"\x80[\x02-\x05]"),
    _Encoding("a Keras or HDF5 file", _EXPORT, rb"\x89HDF", (".keras",)),
    _Encoding("a numpy file", "give tensors with --input", rb"\x93NUMPY", (".npz",)),
    _Encoding("a zip archive", _UNPACK, rb"PK\x03\x04"),
    _Encoding("a tar archive", _UNPACK, rb".{257}ustar"),
    _Encoding("a compressed file", _UNPACK, rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!"),
    _Encoding("a git-annex pointer", "fetch it with 'git annex get'", rb"\S*/annex/objects/"),
    _Encoding("a web page", "download the raw file in its place", rb"(?i)\s*<(!doctype html|html)"),
    _Encoding("a model in OpenVINO's IR", "name the .onnx file that it was converted from", rb".*<net\s"),
    _Encoding("a model in ONNX's JSON encoding", _AS_BINARY, rb'\s*\{\s*"ir_?[vV]ersion"'),
    _Encoding("a model in protobuf's text format", _AS_BINARY, rb"\s*ir_version\s*:"),
    _Encoding("a JSON file", "name the .onnx file", rb'\s*\{\s*"'),
    _Encoding("a Core ML model", _EXPORT, None, (".mlmodel", ".mlpackage")),
    _Encoding("external data", "name the .onnx file beside it", None, (".data", ".onnx_data")),
    _Encoding("a tensor or a TensorFlow graph", "name an .onnx file", None, (".pb",)),
)


def other_encoding(path: Path, head: bytes) -> str | None:
    """Returns a sentence about a file that does not parse as a model, if its start or its name tells."""
    suffix = path.suffix.lower()
    fitting = [one for one in _ENCODINGS if one.start and re.match(one.start, head, re.DOTALL)]
    # A name alone says little, but it tells apart the formats that are zip archives.
    named = [one for one in _ENCODINGS if suffix in one.suffixes and (not fitting or head.startswith(b"PK"))]
    found = next(iter([*named, *fitting]), None)
    return found and f"{path} is {found.what}, which dtypecheck does not read; {found.advice}."


def other_model_in(folder: Path) -> str | None:
    """Returns that sentence for a folder's first file whose name is that of another format."""
    suffixes = {suffix for one in _ENCODINGS if one.start for suffix in one.suffixes} - {".npz"}
    found = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in suffixes)
    return next((other_encoding(path, b"") for path in found), None)
