"""Has a worker open a case's model from a folder in which its tensors are external data."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..outcomes import Outcome, Status
from ..requests import Request
from ..saved import FOLDER, SavedModel, model_files

_NO_REACH = Outcome(Status.UNCARRIED, "load", message="The worker cannot reach this machine's files.")


def answer_from_files(request: Request, answer: Callable[[Request], Outcome]) -> Outcome:
    """A worker elsewhere is not asked with the tensors inside, since a pass would then claim too much."""
    with tempfile.TemporaryDirectory(prefix="dtypecheck-", ignore_cleanup_errors=True) as name:
        folder, files = Path(name), model_files(request.model, request.external)
        size = sum((folder / file).write_bytes(data) for file, data in files.items())
        model, *beside = files
        saved = SavedModel(request.model, folder / model, tuple(beside))
        outcome = answer(request._replace(external=None, saved=saved, weights=size))
    if outcome.status is Status.NO_FILE:
        return _NO_REACH
    return replace(outcome, message=_without(folder, outcome.message), log=_without(folder, outcome.log))


def _without(folder: Path, text: str) -> str:
    """With the folder's name in them, no two messages would be alike. A runtime may respell its path."""
    return text.replace(str(folder), FOLDER).replace(folder.name, FOLDER)
