"""Reads the text files that people edit, and writes files without losing the old one."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeAlias

from .errors import UsageError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**24


def read_text(path: Path, what: str, most: int = MAX_TEXT_BYTES) -> str:
    """Reads UTF-8 or PowerShell's UTF-16, with or without a BOM. Line ends are left as they are."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    return decoded(data, str(path), what, most)


def decoded(data: bytes, path: str, what: str, most: int) -> str:
    if len(data) > most:
        raise UsageError(f"The {what} {path} is past the limit of {most >> 20} MB.")
    if data.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not a {what}; fetch it with 'git lfs pull'.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"The {what} {path} is not UTF-8 text at line {line}; save it as UTF-8.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    check_writable(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            yield path
            return
        target = path.resolve()
        fresh = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            yield fresh
            if target.exists():
                shutil.copymode(target, fresh)
            fresh.replace(target)
        finally:
            with suppress(OSError):
                fresh.unlink()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    with replacing(path) as fresh, fresh.open("w", encoding="utf-8", newline="\n") as file:
        yield file


def check_writable(path: Path) -> None:
    """Makes the file's folder. It is called before long work, so that a mistyped path does not waste that."""
    if path.is_dir():
        raise UsageError(f"Cannot write {path}: it is a folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: permission denied.")


def check_distinct(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuses to write two outputs to one file, or one over an input."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path} is given twice, and would be overwritten.")
        taken.add(path.resolve())
        check_writable(path)


def write_json(path: Path, head: Mapping[str, object], key: str, items: Iterable[object]) -> None:
    """Writes `head` with one more key, whose long list goes an item a line and is never held in memory."""
    with writing_text(path) as file:
        file.write(json.dumps({**head, key: []}).removesuffix("]}"))
        for number, item in enumerate(items):
            file.write(f"{',' if number else ''}\n{json.dumps(item)}")
        file.write("\n]}\n")
