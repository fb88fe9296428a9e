"""Gets a model to a backend when its weights have been left in their files."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from onnx import ModelProto

from dtypecheck_reference.errors import TooLarge
from dtypecheck_reference.files.writing import DataFile, references_in, with_weights_inside
from dtypecheck_reference.mapping import references

from .outcomes import Outcome, Status
from .requests import Driver, Request
from .saved import SavedModel

_DATA = "model.onnx.data"
_SPARE_DISK = 2**28
_NO_FILES = "This backend cannot load a model from its file."
_NO_REACH = "This backend cannot reach the model's files."


class WeightDelivery:
    """Has a backend load such a model from a file if it can, and sends the weights inside if not.

    The file is the user's own. A part or a variant of the model is written to a temporary folder, since
    runtimes take external data only from beside the model.
    """

    def __init__(self) -> None:
        self._folders: list[tempfile.TemporaryDirectory[str]] = []
        self._written: DataFile | None = None  # It is in the last folder.

    def answer(self, request: Request, driver: Driver) -> Outcome:
        try:
            for form in self.forms(request, driver):
                if (outcome := driver.answer(form)).status is not Status.NO_FILE:
                    break
            return outcome
        except TooLarge as error:
            return Outcome(Status.UNCARRIED, "load", message=str(error))

    def forms(self, request: Request, driver: Driver) -> Iterator[Request]:
        """Yields the ways to put the request, the best first. It raises TooLarge if none is left."""
        if references.KEY_PREFIX.encode() not in request.model:
            yield request
            return
        model = ModelProto.FromString(request.model)
        size = sum(reference.size for reference in references_in(model))
        why = _NO_REACH if driver.info.loads_files else _NO_FILES
        if driver.info.loads_files and (request.saved or size > references.MOST_INSIDE):
            try:
                saved = request.saved or self._saved(model, request.model)
            except OSError as error:
                why = f"Cannot copy the weights to {tempfile.gettempdir()}: {error.strerror or error}."
            else:
                yield request._replace(saved=saved, weights=size)
        try:
            whole = with_weights_inside(model).SerializeToString()
        except TooLarge as error:
            raise TooLarge(f"{why} {error}") from None
        yield request._replace(model=whole, referring=request.model)

    def close(self) -> None:
        """Windows cannot delete a file that a worker has mapped, so such a one is left for the next call."""
        for folder in self._folders:
            folder.cleanup()
        self._folders, self._written = [one for one in self._folders if Path(one.name).exists()], None

    def _saved(self, model: ModelProto, content: bytes) -> SavedModel:
        """Writes the model, and its weights unless they are among those that were written last."""
        located = self._written.model_for(model) if self._written else None
        if located is None:
            data = DataFile(model, _DATA)
            self.close()
            if shutil.disk_usage(tempfile.gettempdir()).free < data.size + _SPARE_DISK:
                raise OSError(f"it has no room for {data.size / 1e9:.1f} GB")
            self._folders.append(
                tempfile.TemporaryDirectory(prefix="dtypecheck-", ignore_cleanup_errors=True)
            )
            with Path(self._folders[-1].name, _DATA).open("wb") as file:
                data.write(file)
            self._written, located = data, data.model
        (path := Path(self._folders[-1].name, "model.onnx")).write_bytes(located.SerializeToString())
        return SavedModel(content, path, (_DATA,))
