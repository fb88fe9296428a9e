"""Parses `NAME[@VERSION][,key=value]...`, which says which runtime, which release, and how to set it up."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..support.errors import UsageError
from ..support.text import suggestion
from .plugins import Plugin, plugin_of
from .runtimes import (
    ANYTHING,
    COMMON_OPTIONS,
    PATTERN_WORDS,
    PROVIDER_PREFIX,
    RUNTIMES,
    Runtime,
    added_runtimes,
)

_RELEASE = r"latest|[0-9]+(\.[0-9]+)*((a|b|rc)[0-9]+)?(\.post[0-9]+)?(\.dev[0-9]+)?"
JAVA_RELEASE = r"latest|[0-9]+(\.[0-9]+)*(-(alpha|beta|M)([0-9]+(\.[0-9]+)?)?)?"


@dataclass(frozen=True)
class BackendSpec:
    text: str
    name: str
    version: str | None
    options: tuple[tuple[str, str], ...]
    runtime: Runtime = field(compare=False, repr=False)
    is_debugged: bool = False  # Its prints and its debugger reach the terminal.

    def __str__(self) -> str:
        return self.text

    def at(self, version: str) -> BackendSpec:
        """Returns the same backend at another release."""
        return self.parse(",".join([f"{self.name}@{version}", *map("=".join, self.options)]))

    def with_defaults(self) -> BackendSpec:
        """Returns the backend with its runtime's own default settings, unless the user has chosen."""
        is_open = "settings" in (self.runtime.options or {}) and "settings" not in dict(self.options)
        return replace(self, options=(*self.options, ("settings", "default"))) if is_open else self

    @property
    def has_defaults(self) -> bool:
        return "settings" in (self.runtime.options or {}) and ("settings", "default") in self.options

    @property
    def plugin(self) -> Plugin | None:
        takes_one = "plugin" in (self.runtime.options or {})
        return plugin_of(dict(self.options), may_install=bool(self.version)) if takes_one else None

    @classmethod
    def parse(cls, text: str) -> BackendSpec:
        head, *settings = split_options(text)
        options = {key: value for key, _, value in (setting.partition("=") for setting in settings)}
        if len(options) < len(settings):
            raise UsageError(f"The backend {text!r} gives an option twice.")
        if "," in head and not _is_file(head):
            raise UsageError(f"The options of backend {text!r} must be key=value, as in optimize=off.")
        name, at, version = (head, "", "") if _is_file(head) else head.partition("@")
        runtime = _runtime_named(name, is_elsewhere="python" in options)
        _check_options(runtime, options)
        if at:
            _check_version(runtime, version, options)
        return cls(text, name, version or None, tuple(options.items()), runtime)


def specs_of(texts: str | Iterable[str]) -> list[BackendSpec]:
    """Parses the backends for a user's model, without repetitions. They get the settings that users have."""
    distinct = dict.fromkeys([texts] if isinstance(texts, str) else texts)
    return [BackendSpec.parse(text).with_defaults() for text in distinct]


def split_options(text: str) -> list[str]:
    """A path or a command may hold commas, so only a comma before `key=` separates."""
    return re.split(r",\s*(?=(?:provider\.[\w.-]+|[\w-]+)=)", text.strip())


def _is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def _runtime_named(name: str, *, is_elsewhere: bool) -> Runtime:
    if name in RUNTIMES:
        return RUNTIMES[name]
    if _is_file(name):
        path = Path(name).expanduser()
        if not path.is_file():
            raise UsageError(f"The backend file {name} does not exist.")
        return Runtime(name, "standard", module=str(path.resolve()), options=None)
    if name in added_runtimes():
        return added_runtimes()[name]
    if is_elsewhere and re.fullmatch(r"\w[\w.-]*", name):  # a module there, or an entry point there
        return Runtime(name, "standard", module=name, options=None)
    if all(part.isidentifier() for part in name.split(".")) and _is_importable(name):
        return Runtime(name, "standard", module=name, options=None)
    raise UsageError(f"Unknown backend {name!r}{suggestion(name, [*RUNTIMES, *added_runtimes()])}")


def _is_importable(module: str) -> bool:
    """Only the top package is looked for: finding more would run its code in this process."""
    top = module.partition(".")[0]
    if top != module and Path(top).is_dir():
        return True
    return (
        Path(f"{top}.py").is_file()
        or Path(top, "__init__.py").is_file()
        or importlib.util.find_spec(top) is not None
    )


def _check_version(runtime: Runtime, version: str, options: dict[str, str]) -> None:
    if not runtime.packages:
        raise UsageError(f"The backend {runtime.name} has no releases to choose from with @.")
    if not re.fullmatch(JAVA_RELEASE if runtime.java_release else _RELEASE, version):
        like = runtime.java_release or "1.20.1"
        raise UsageError(
            f"{version!r} is not a release of {runtime.name}; write one like @{like}, or @latest."
        )
    if "python" in options:
        raise UsageError("@VERSION builds its own Python environment, so it cannot go with python=.")


def _check_options(runtime: Runtime, options: dict[str, str]) -> None:
    known = {**(runtime.options or {}), **COMMON_OPTIONS}
    if not runtime.adapter:
        del known["python"]
    if "provider" in known and (passed_on := [key for key in options if key.startswith(PROVIDER_PREFIX)]):
        if "provider" not in options:
            raise UsageError(f"The option {passed_on[0]} needs the provider that it is for: provider=NAME.")
        known |= dict.fromkeys(passed_on, ANYTHING)
    if runtime.name == "worker" and "command" not in options:
        raise UsageError("The backend worker needs the program to start: worker,command=COMMAND.")
    if runtime.needs_option and runtime.needs_option.partition("=")[0] not in options:
        raise UsageError(
            f"The backend {runtime.name} needs an option, as in {runtime.name},{runtime.needs_option}."
        )
    for key, value in options.items():
        if key not in known:
            if runtime.options is not None:
                raise UsageError(f"The backend {runtime.name} has no option {key!r}{suggestion(key, known)}")
        elif not re.fullmatch(known[key], value):
            choices = known[key].split("|")
            wanted = PATTERN_WORDS.get(known[key], known[key] if known[key].isalpha() else "a value")
            wanted = f"one of {', '.join(choices)}" if len(choices) > 1 else wanted
            raise UsageError(f"The option {key} of {runtime.name} takes {wanted}, not {value!r}.")
    if "plugin" in known:
        plugin_of(options, may_install=False)
