"""Keeps the fuzzer's failures as ONNX test folders, so that later runs can replay them."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question, Rerun
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.interpreter import evaluate

from ..models.loading.reading import read_data_sets, read_model
from ..runner.exporting import write_case
from ..support.errors import UsageError


class FailureDatabase:
    """Manages a folder that is made at the first failure. Nothing in it is ever removed or replaced."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise UsageError(f"Cannot keep failures in {folder}: {nearest} is not a folder.")
        if not os.access(nearest, os.W_OK):
            raise UsageError(f"Cannot keep failures in {folder}: permission denied.")

    def kept(self) -> list[Path]:
        return sorted(path.parent for path in self._folder.glob("[!.]*/case.json"))

    def keep(self, case: Case, name: str, seed: int) -> Path:
        """Writes the case whole or not at all, so that an interrupted run leaves nothing unreadable."""
        folder = self._folder / f"{name}-{case.digest[:8]}"
        fresh = folder.with_name(f".{folder.name}.{os.getpid()}")
        try:
            write_case(case, seed, fresh)
            fresh.rename(folder)
        except OSError as error:
            if not (folder / "case.json").is_file():  # Another backend or run may have kept it.
                raise UsageError(f"Cannot write {folder}: {error.strerror}.") from error
        finally:
            shutil.rmtree(fresh, ignore_errors=True)
        return folder


def read_case(folder: Path) -> Case:
    """Reads a kept case. What the spec allows is worked out anew, since the folder has no bounds."""
    try:
        model = read_model(folder).model
        graph = load_model(model)
        runs = [dict(data.inputs) for data in read_data_sets(folder, model)] or [{}]
        (feeds, expected), *later = (Rerun(feeds, tuple(evaluate(graph, feeds))) for feeds in runs)
        external = _external_in(folder)
    except (UsageError, ModelError, Unsupported) as error:
        raise UsageError(f"Cannot replay {folder}, so repair or remove it: {error}") from error
    question = Question(
        model, feeds, expected, {**graph.initializers, **feeds}, later=tuple(later), external=external
    )
    return case_of(f"fuzz/kept/{folder.name}", graph.walk(), question)


def _external_in(folder: Path) -> ExternalData | None:
    try:
        named = json.loads((folder / "case.json").read_bytes()).get("external")
        return ExternalData(named) if named else None
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(f"its case.json cannot be read: {error}.") from error
