"""Reads defaults for the commands' options, from `[tool.dtypecheck]` in pyproject.toml."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..support.errors import UsageError
from ..support.limits import checked
from ..support.toml_files import checked_table, plain_key, read_toml, texts_at
from .trust import trusted_settings

_SELECTING = ("run", "export", "list")
# Each key has its type, and the commands whose option of that name it is the default of.
_SETTINGS: dict[str, tuple[type, tuple[str, ...]]] = {
    "backend": (list, ("run", "check", "inspect", "mend", "fuzz")),
    "op": (list, (*_SELECTING, "fuzz")),
    "dtype": (list, (*_SELECTING, "fuzz")),
    "exclude-op": (list, (*_SELECTING, "fuzz")),
    "exclude-dtype": (list, (*_SELECTING, "fuzz")),
    "exclude": (list, _SELECTING),
    "suite": (list, _SELECTING),
    "opset": (str, (*_SELECTING, "fuzz")),
    "depth": (str, _SELECTING),
    "keyword": (str, _SELECTING),
    "seed": (int, ("run", "export", "repro", "fuzz")),
    "jobs": (int, ("run", "collect")),
    "timeout": (float, ("run", "check", "compare", "inspect", "mend", "fuzz")),
    "strict": (bool, ("run", "collect", "show", "report", "check", "fuzz")),
    "baseline": (Path, ("run", "collect", "show", "report")),
    "supports": (dict, ("run", "fuzz")),
    "accept": (Path, ("diff",)),
    "bitwise": (bool, ("diff",)),
}
# The other commands with a backend take a model, and the settings may have been downloaded with it.
_TAKING_ANY_BACKEND = ("run", "fuzz")
_PLURALS = {f"{key}s": key for key, (kind, _) in _SETTINGS.items() if kind is list}
_WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    Path: "a path in quotes",
    dict: "a table",
}


def defaults_for(command: str, folder: Path) -> dict[str, Any]:
    """Reads the command's defaults from the nearest pyproject.toml at or above `folder`."""
    if not any(command in commands for _, commands in _SETTINGS.values()):
        return {}
    candidates = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    if (path := next(filter(Path.is_file, candidates), None)) is None:
        return {}
    defaults = {
        key.replace("-", "_"): value
        for key, value in read_settings(path).items()
        if command in _SETTINGS[key][1]
    }
    if "backend" in defaults and command not in _TAKING_ANY_BACKEND:
        # A default that is a function is called only if the option is not given.
        defaults["backend"] = partial(trusted_settings, defaults["backend"], path)
    return defaults


def narrowing(defaults: Mapping[str, Any]) -> str:
    """Names the defaults that narrow a selection, which the user does not see on the command line."""
    keys = (key for key, (_, commands) in _SETTINGS.items() if "list" in commands)
    given = [f"{key} = {defaults[name]!r}" for key in keys if (name := key.replace("-", "_")) in defaults]
    return f" pyproject.toml sets {', '.join(given)}; --no-settings ignores that." if given else ""


def read_settings(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to it."""
    # Another project's file is none of our business, even if it is broken.
    if b"dtypecheck" not in path.read_bytes().replace(b"\0", b"").lower():
        return {}
    table: Any = read_toml(path, "settings file")
    for name in ("tool", "dtypecheck"):
        tables = table.items() if isinstance(table, dict) else ()
        table = next((value for key, value in tables if plain_key(key) == name), {})
    where = f"In {path}, [tool.dtypecheck]"
    found = checked_table(table, [*_SETTINGS, *_PLURALS], where)
    if twice := [key for plural, key in _PLURALS.items() if plural in found and key in found]:
        raise UsageError(f"{where} has both {twice[0]!r} and '{twice[0]}s'.")
    return {_PLURALS.get(key, key): _value(found, key, path.parent, where) for key in found}


def _value(table: dict[str, Any], key: str, folder: Path, where: str) -> Any:
    kind = _SETTINGS[_PLURALS.get(key, key)][0]
    value: Any = table[key]
    if kind is list:
        texts = texts_at(table, key, where)
        if not key.startswith("backend"):
            return list(texts)
        from ..backends.anchoring import anchored

        return [anchored(text, folder) for text in texts]
    if kind is dict and isinstance(value, dict):
        from ..backends.scope import as_declarations

        return as_declarations(value)
    if kind is Path and isinstance(value, str) and value:
        return str(folder / value.replace("\\", "/"))
    if type(value) is kind or (type(value) is int and kind in (float, str)):
        if kind in (int, float):
            return checked(key, table[key], f"{where} {key}")
        return str(value) if kind is str else value
    raise UsageError(f"{where} must give {key!r} as {_WORDS.get(kind, 'text in quotes')}.")
