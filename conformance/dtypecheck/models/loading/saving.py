"""Writes a model to the file that the user names, with its weights beside it if they are large."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto

from dtypecheck_reference.files.writing import DataFile, whole_size, with_weights_inside
from dtypecheck_reference.limits import MAX_MESSAGE_BYTES
from dtypecheck_reference.mapping import references

from ...support.errors import UsageError
from ...support.files import replacing
from .reading import own_files


def save_model(model: ModelProto, target: Path, inputs: Collection[Path], was_split: bool) -> Path | None:
    """Writes the model, and returns the file of its external data if it gets one.

    A large model gets one if it `was_split` before, or does not fit one file. None of `inputs` is replaced.
    """
    is_split = whole_size(model) > (references.MOST_INSIDE if was_split else MAX_MESSAGE_BYTES)
    if not is_split or (target.exists() and not target.is_file()):  # A pipe has no folder.
        with replacing(target) as fresh:
            fresh.write_bytes(with_weights_inside(model).SerializeToString())
        return None
    path = _data_path(target, inputs)
    data = DataFile(model, path.name, also_inside=True)
    # Both are complete before either takes the place of an older file.
    with replacing(target) as fresh, replacing(path) as fresh_data:
        fresh.write_bytes(data.model.SerializeToString())
        with fresh_data.open("wb") as file:
            data.write(file)
    return path


def _data_path(target: Path, inputs: Collection[Path]) -> Path:
    """Returns a name that is free, or that only holds the data of the model that is being replaced.

    Any other file may be the data of a model that has been renamed.
    """
    replaced: list[Path] = []
    with suppress(UsageError):
        replaced = own_files(target)

    def is_free(path: Path) -> bool:
        if not os.path.lexists(path):
            return True
        is_plain = path in replaced and path.is_file() and not path.is_symlink()
        return is_plain and not any(file.is_file() and file.samefile(path) for file in inputs)

    numbered = (f"{target.name}.{number}.data" for number in itertools.count(2))
    return next(filter(is_free, map(target.with_name, itertools.chain([f"{target.name}.data"], numbered))))
