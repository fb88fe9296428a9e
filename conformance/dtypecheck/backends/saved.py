"""Describes models as they lie on disk: a user's, for backends that load from a path, and our own."""

from __future__ import annotations

import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterable
from pathlib import Path

from onnx import ModelProto

from dtypecheck_reference.files.reading import parse_file
from dtypecheck_reference.graphs.packaging import ExternalData, packaged
from dtypecheck_reference.mapping.references import refer

FOLDER = "FOLDER"  # In a message, this stands for the temporary folder of a model.


class SavedModel:
    """`content` is the model as one message. `external` has the files of its data, from its folder."""

    def __init__(self, content: bytes, path: Path, external: tuple[str, ...]) -> None:
        self.path, self.external = path, external
        self._size, self._checksum = len(content), zlib.crc32(content)

    def holds(self, model: bytes) -> bool:
        return len(model) == self._size and zlib.crc32(model) == self._checksum

    def description(self) -> dict[str, object]:
        """A worker on another machine can tell by the size that it does not have this file."""
        return {"path": str(self.path.absolute()), "size": self.path.stat().st_size}


class TemporaryModel:
    """Keeps a model in a file for as long as it lives. `referring` is the model without its large weights."""

    def __init__(self, content: Iterable[memoryview]) -> None:
        path = Path(tempfile.mkdtemp(prefix="dtypecheck-"), "model.onnx")
        weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        with path.open("wb") as file:
            file.writelines(content)
        model, left_out = parse_file(path)
        for tensor, stored in left_out:
            refer(tensor, stored)
        self.referring: bytes = model.SerializeToString()


def model_files(model: bytes, external: ExternalData | None) -> dict[str, bytes]:
    """Gives the model's file and then those of its external data, by name."""
    content, beside = packaged(ModelProto.FromString(model), external) if external else (model, {})
    return {"model.onnx": content, **beside}
