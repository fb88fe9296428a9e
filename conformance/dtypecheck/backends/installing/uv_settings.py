"""Keeps only those of the user's settings for uv that say where packages and Pythons come from.

The rest is about their project: `output-file` would overwrite a file of theirs, and
`override-dependencies` would install another release than the one that is asked for.
"""

from __future__ import annotations

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...support.errors import UsageError

_INDEX_KEYS = frozenset(
    ("index", "index-url", "extra-index-url", "no-index", "find-links", "index-strategy", "keyring-provider")
)
_ACCESS_KEYS = frozenset(
    (
        *("offline", "native-tls", "system-certs", "allow-insecure-host", "http-proxy", "https-proxy"),
        *("no-proxy", "cache-dir", "no-cache", "python-downloads", "python-install-mirror"),
    )
)
_KEPT_VARIABLES = re.compile(
    r"UV_(INDEX.*|DEFAULT_INDEX|EXTRA_INDEX_URL|NO_INDEX|FIND_LINKS|KEYRING_PROVIDER|CREDENTIALS_DIR|OFFLINE"
    r"|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|HTTP_.*|CONCURRENT_.*|CACHE_DIR|NO_CACHE|LINK_MODE"
    r"|PYTHON_(DOWNLOADS.*|INSTALL_DIR|INSTALL_MIRROR))"
)


def kept_variables() -> dict[str, str]:
    return {
        name: text
        for name, text in os.environ.items()
        if not name.startswith("UV_") or _KEPT_VARIABLES.fullmatch(name)
    }


def kept_settings() -> dict[str, Any]:
    """Merges the settings files as uv does: the nearer file's value wins, and its lists come first."""
    general: dict[str, Any] = {}
    for_pip: dict[str, Any] = {}
    for path, table in _tables():
        _merge(general, table, _INDEX_KEYS | _ACCESS_KEYS, path.parent)
        if isinstance(table.get("pip"), dict):
            _merge(for_pip, table["pip"], _INDEX_KEYS, path.parent)
    return general | {"pip": for_pip}


def project_file_in_use() -> Path | None:
    """Finds a file at or above the working folder that has a say in where packages come from."""
    for path, table in _tables():
        keys = {*table, *table["pip"]} if isinstance(table.get("pip"), dict) else set(table)
        if path in _project_files() and keys & (_INDEX_KEYS | _ACCESS_KEYS):
            return path
    return None


def _merge(kept: dict[str, Any], table: dict[str, Any], keys: frozenset[str], folder: Path) -> None:
    for key in keys.intersection(table):
        value = _anchored(key, table[key], folder)
        if isinstance(value, list) and isinstance(kept.get(key), list):
            kept[key] += value
        else:
            kept.setdefault(key, value)


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """A relative path is relative to the file that it is in."""
    if isinstance(value, list):
        return [_anchored(key, item, folder) for item in value]
    if isinstance(value, dict):
        return {name: _anchored(name, item, folder) for name, item in value.items()}
    is_place = key in ("url", "index-url", "extra-index-url", "find-links", "cache-dir")
    is_path = is_place and isinstance(value, str) and not re.match(r"\w\w+:", value)
    return str(folder / value) if is_path else value


def _tables() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yields the settings of the project, the user and the system, each with its file."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen).absolute(), _read(Path(chosen))
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    for candidates in (_project_files(), *_user_and_system_files()):
        for path in filter(os.path.isfile, candidates):
            if (table := _uv_table(path)) is not None:
                yield path, table
                break


def _project_files() -> list[Path]:
    folders = (Path.cwd(), *Path.cwd().parents)
    return [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]


def _user_and_system_files() -> tuple[list[Path], list[Path]]:
    get = os.environ.get
    if sys.platform == "win32":
        user, system = get("APPDATA", ""), [f"{get('SYSTEMDRIVE', 'C:')}/ProgramData"]
    else:
        user = get("XDG_CONFIG_HOME") or str(Path.home() / ".config")
        system = [*filter(None, (get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")), "/etc"]
    return [Path(user, "uv", "uv.toml")], [Path(folder, "uv", "uv.toml") for folder in system]


def _uv_table(path: Path) -> dict[str, Any] | None:
    if path.name == "uv.toml":
        return _read(path)
    try:
        table = _read(path)["tool"]["uv"]
    except (UsageError, KeyError, TypeError):  # uv too goes past such a project file
        return None
    return table if isinstance(table, dict) else None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read uv's settings in {path}: {error}.") from None
