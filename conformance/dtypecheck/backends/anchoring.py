"""Makes the paths in a backend's text relative to the file that gives the text."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .spec import split_options

_PATH_OPTIONS = ("python", "command", "folder")
_FIRST_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(\S*))(.*)""", re.DOTALL)


def anchored(backend: str, folder: Path) -> str:
    """Returns the backend as it would be typed in the working folder, for a file that is in `folder`."""
    if folder == Path.cwd():
        return backend
    name, *options = split_options(backend)
    if name.lower().endswith(".py"):
        name = _from_working_folder(folder / Path(name).expanduser())
    return ",".join([name, *(_anchored_option(option, folder) for option in options)])


def _anchored_option(option: str, folder: Path) -> str:
    """Of a command, only the program is a path here: its arguments may be about another machine."""
    key, _, value = option.partition("=")
    if key not in _PATH_OPTIONS:
        return option
    if _is_below(folder, value, needs_slash=key != "folder"):
        return f"{key}={_from_working_folder(folder / value)}"
    *spellings, arguments = next(_FIRST_WORD.finditer(value)).groups()
    program = "".join(filter(None, spellings))
    if key == "folder" or not _is_below(folder, program, needs_slash=True):
        return option
    return f'{key}="{_from_working_folder(folder / program)}"{arguments}'


def _is_below(folder: Path, text: str, needs_slash: bool) -> bool:
    """A program without a slash is looked for on PATH."""
    is_path = "/" in text or os.sep in text or not needs_slash
    return bool(text) and is_path and not Path(text).is_absolute() and os.path.lexists(folder / text)


def _from_working_folder(path: Path) -> str:
    """Links are not resolved, since the Python of a virtual environment is one."""
    if not path.is_relative_to(Path.cwd()):
        return str(path)
    relative = path.relative_to(Path.cwd())
    return str(relative if len(relative.parts) > 1 or relative.suffix.lower() == ".py" else path)
