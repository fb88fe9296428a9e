"""The backend `outputs,folder=FOLDER` reads what a runtime left in exported folders, elsewhere or earlier."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from onnx import ModelProto

from ...support.errors import UsageError
from ..outcomes import Outcome, Status
from ..requests import Request
from .layout import holds_question
from .results import absent, failure_of, outputs_in, stated_info, tail_of

CONTROLS = "control_"  # with a number: the folders in a case's own that tell what a refusal of it means
_TIMED_OUT = 124  # as from `timeout`


class ReturnedOutputs:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._root = Path(options["folder"]).expanduser()
        if not self._root.is_dir():
            raise UsageError(f"The folder {self._root} does not exist.")
        said = "-".join(tail_of(self._root / "platform.txt").lower().split())[:60]
        self.info = stated_info("outputs", options, said.replace("darwin", "macos") or "unknown")
        self.processes_started = 0

    def answer(self, request: Request) -> Outcome:
        case_id, model, runs = request.case_id, request.model, request.runs
        self.processes_started += 1  # Each model had a process of its own.
        if not case_id:
            raise UsageError("Outputs that were made elsewhere can be judged only by collect and run.")
        own = self._root / case_id
        if not own.is_dir():
            return absent("The case's folder is missing.")
        folders = (own, *sorted(own.glob(f"{CONTROLS}*")))
        folder = next((one for one in folders if holds_question(one, model, runs, request.external)), None)
        if folder is None:
            return absent("The folder does not hold this case's model and inputs, as for another seed.")
        log, status = tail_of(folder / "log.txt"), 0
        if (folder / "status.txt").exists():
            text = tail_of(folder / "status.txt").replace("\0", "").strip("\ufeff\ufffd \r\n")  # or UTF-16
            if not re.fullmatch(r"-?[0-9]{1,10}", text):
                return absent("status.txt holds no exit status.", log)
            status = int(text) % 2**32 if int(text) < -255 else int(text)  # Windows' shells give it a sign
        if status == _TIMED_OUT:
            return Outcome(Status.TIMED_OUT, message="The program did not end in time.", log=log)
        if status:
            return failure_of(status, log, on_windows=self.info.platform.startswith("windows"))
        # Never output_N.pb: that is the name of our own answer.
        return outputs_in(folder, ModelProto.FromString(model), len(runs), ("actual",), log)
