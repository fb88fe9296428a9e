"""The backend `program,command=COMMAND` starts any program, once for each model, on a new test folder."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from onnx import ModelProto

from ...support.errors import UsageError
from ...support.machine import platform_name
from ..exits import WINDOWS_CTRL_C
from ..launch import split_command
from ..outcomes import Outcome, Status
from ..process_groups import ProcessGroup
from ..requests import Request
from ..saved import FOLDER, SavedModel
from ..workers.process import MEMORY_PER_BYTE, memory_of, patience_for
from .layout import write_question
from .results import failure_of, outputs_in, stated_info, tail_of

PLACEHOLDER = "{}"
_TICK = 0.1


def command_of(text: str) -> list[str]:
    """Splits the command into words, and adds a placeholder for the folder if it has none."""
    words = split_command(text)
    return words if any(PLACEHOLDER in word for word in words) else [*words, PLACEHOLDER]


def _copy_files(saved: SavedModel, folder: Path) -> None:
    shutil.copyfile(saved.path, folder / "model.onnx")
    for name in saved.external:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(saved.path.parent / name, folder / name)


class Program:
    def __init__(self, options: Mapping[str, str], timeout: float, memory_limit: int) -> None:
        self.info = replace(stated_info("program", options, platform_name()), loads_files=True)
        self.processes_started = 0
        self._command, self._timeout, self._memory_limit = (
            command_of(options["command"]),
            timeout,
            memory_limit,
        )
        if not shutil.which(self._command[0]):
            raise UsageError(f"The program {self._command[0]} does not exist, or cannot be executed.")

    def answer(self, request: Request) -> Outcome:
        model, runs, saved = request.model, request.runs, request.saved
        self.processes_started += 1
        with tempfile.TemporaryDirectory(prefix="dtypecheck-", ignore_cleanup_errors=True) as scratch:
            folder, log_file = Path(scratch, "case"), Path(scratch, "log.txt")
            write_question(folder, model, runs, request.external)
            if saved and all(
                (folder / name).resolve().is_relative_to(folder.resolve()) for name in saved.external
            ):
                _copy_files(saved, folder)
            elif request.weights:
                return Outcome(Status.NO_FILE, "load")
            ending = self._run(folder, log_file, request.weights)
            log = tail_of(log_file).replace(str(folder), FOLDER)  # or no two messages would be alike
            if isinstance(ending, tuple):
                return Outcome(ending[0], message=f"The program {ending[1]}, and was stopped.", log=log)
            if ending == WINDOWS_CTRL_C:
                raise KeyboardInterrupt
            if ending:
                return failure_of(ending, log, on_windows=sys.platform == "win32")
            # The folder is new, so even an output_N.pb is the program's.
            return outputs_in(folder, ModelProto.FromString(model), len(runs), ("actual", "output"), log)

    def _run(self, folder: Path, log_file: Path, weights: int) -> int | tuple[Status, str]:
        """Runs the program on the folder, and returns its exit status or why it had to be stopped."""
        command = [word.replace(PLACEHOLDER, str(folder)) for word in self._command]
        with log_file.open("wb") as log, contextlib.closing(ProcessGroup()) as group:
            try:
                process = group.start(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            except OSError as error:
                raise UsageError(f"The program {command[0]} cannot start: {error.strerror}.") from None
            try:
                return self._watch(
                    process,
                    self._timeout * patience_for(weights),
                    self._memory_limit + MEMORY_PER_BYTE * weights,
                )
            finally:
                group.kill()
                process.kill()
                process.wait()

    def _watch(
        self, process: subprocess.Popen[bytes], timeout: float, memory_limit: int
    ) -> int | tuple[Status, str]:
        left = timeout
        while left > 0:
            began = time.monotonic()
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(min(_TICK, left))
            if memory_of(process.pid) > memory_limit:
                return Status.CRASHED, f"took more than {memory_limit // 2**20:,} MB of memory"
            left -= min(time.monotonic() - began, 5 * _TICK)  # time that we spent suspended does not count
        return Status.TIMED_OUT, f"did not end in {timeout:g} s"
