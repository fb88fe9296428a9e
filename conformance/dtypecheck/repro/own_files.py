"""Puts a user's own backend file into a repro, which has to work here and also be fit to send."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import os
import tokenize
import zlib
from dataclasses import dataclass
from pathlib import Path

from ..backends import Backend

COPIES = "backend"  # the folder in a repro


@dataclass(frozen=True)
class OwnFile:
    location: str  # an expression for the script
    files: dict[str, str]  # its copy, and those of the modules beside it that it imports


def own_file(backend: Backend, folder: Path | None) -> OwnFile | None:
    """Says where a script finds the backend's file. Returns None if the backend is no Python file.

    In the folder where it was written, a script runs the user's file, and so sees a fix. Elsewhere it runs a
    copy.
    """
    path = _path_of(backend)
    if path is None:
        return None
    location = f"HERE / {f'{COPIES}/{path.name}'!a}"
    if folder and (relative := _relative_path(path, folder.resolve())):
        mark = zlib.crc32(bytes(folder.resolve()))
        location = f"HERE / {relative!a} if zlib.crc32(bytes(HERE.resolve())) == {mark} else {location}"
    sources: dict[str, str] = {}
    _gather(path, sources)
    return OwnFile(location, {f"{COPIES}/{name}": _as_utf8(text) for name, text in sources.items()})


def name_and_version(backend: Backend) -> str:
    """Names the backend. A file that has no `__version__` gets its digest as its version."""
    path, version = _path_of(backend), backend.info.version
    if path and version == "unknown":
        version = f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    return f"{path.name if path else backend.spec.name} {version}"


def _path_of(backend: Backend) -> Path | None:
    module = backend.spec.runtime.module
    return Path(module) if module.lower().endswith(".py") else None


def _relative_path(path: Path, folder: Path) -> str | None:
    """Returns None if the path would lead through the root, and so spell out the absolute one."""
    with contextlib.suppress(ValueError):  # They may be on different drives.
        if Path(os.path.commonpath([path, folder])).name:
            return Path(os.path.relpath(path, folder)).as_posix()
    return None


def _gather(path: Path, sources: dict[str, str]) -> None:
    with tokenize.open(path) as file:
        sources[path.name] = file.read()
    with contextlib.suppress(SyntaxError, UnicodeError):
        for node in ast.walk(ast.parse(sources[path.name])):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module or ""] if isinstance(node, ast.ImportFrom) else names:
                if (beside := path.with_name(f"{name}.py")).name not in sources and beside.is_file():
                    _gather(beside, sources)


def _as_utf8(text: str) -> str:
    """Blanks any line that declares an encoding, since the copy is written in UTF-8."""
    lines = text.split("\n")
    return "\n".join(
        "#" if n < 2 and tokenize.cookie_re.match(line) else line for n, line in enumerate(lines)
    )
