"""Reads the entries of a baseline or of a file of accepted divergences: which cases, where, and why."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from dtypecheck_generators.catalog.id_patterns import expand, is_well_formed, size_of, wildcard_matches

from ..backends.spec import split_options
from ..runs import RunBackend
from ..support.errors import UsageError
from ..support.machine import plain_platform
from ..support.text import suggestion
from ..support.toml_files import checked_table, plain_key, read_toml, texts_at

FORMAT = 2
MAX_IDS = 1_000_000
MAX_WILDCARDS = 2_000
MAX_PATTERN_LENGTH = 10_000
PLATFORM_WORDS = ("linux", "windows", "macos", "x86_64", "aarch64")


@dataclass(frozen=True, eq=False)
class BaselineEntry:
    number: int  # among the entries of its table, from 1
    cases: tuple[str, ...]  # patterns
    reason: str = ""
    kinds: tuple[str, ...] = ()  # verdicts, or classes of divergence
    backend: str = ""  # empty for any, as are the next two
    versions: str = ""
    platforms: tuple[str, ...] = ()
    cpu_dependent: bool = False
    up_to: float | None = None  # An output of `compare` may have this relative error.

    def applies_to(self, backend: RunBackend) -> bool:
        return (
            (not self.backend or backend_key(self.backend) == backend_key(backend.label))
            and self.covers_platform(backend.platform)
            and self._covers_version(backend.version)
        )

    def covers_platform(self, platform: str) -> bool:
        names = {plain_platform(platform), *plain_platform(platform).split("-")}
        return not self.platforms or not names.isdisjoint(self.platforms)

    def _covers_version(self, version: str) -> bool:
        if not self.versions:
            return True
        try:
            # A build's suffix, as in 2026.5.1-21000-a1b2c3, is no part of the release number.
            return SpecifierSet(self.versions).contains(Version(version.partition("-")[0]), prereleases=True)
        except InvalidVersion:
            return False


def backend_key(label: str) -> str:
    """Returns a backend's name and options, without its version, Python, plugin, folder or memory limit."""
    name, *options = split_options(label.lower())
    name = PureWindowsPath(name).name if name.endswith(".py") else name.partition("@")[0]
    places: tuple[str, ...] = ("python=", "memory=", "plugin=", "settings=exact")
    if name in ("program", "outputs"):
        places += ("folder=", "version=", "platform=")
    return ",".join([name, *sorted(option for option in options if not option.startswith(places))])


def check_updatable(labels: Collection[str]) -> None:
    if len(set(map(backend_key, labels))) < len(set(labels)):
        raise UsageError("Update a baseline with one version and platform of a backend at a time.")


class EntryIndex:
    """Finds the entries that name a case, in any letter case."""

    def __init__(self, entries: Iterable[BaselineEntry]) -> None:
        self.exact: dict[str, list[BaselineEntry]] = {}
        self._wildcards: list[tuple[str, BaselineEntry]] = []
        for entry in entries:
            for case_id in {case_id for pattern in entry.cases for case_id in expand(pattern.lower())}:
                if "*" in case_id:
                    self._wildcards.append((case_id, entry))
                else:
                    self.exact.setdefault(case_id, []).append(entry)

    def find(self, case_id: str) -> list[BaselineEntry]:
        return self.exact.get(case_id.lower(), []) + [entry for _, entry in self.wildcards(case_id)]

    def wildcards(self, case_id: str) -> list[tuple[str, BaselineEntry]]:
        case_id = case_id.lower()
        return [(pattern, entry) for pattern, entry in self._wildcards if wildcard_matches(pattern, case_id)]


def read_document(path: Path, what: str, keys: Collection[str]) -> dict[str, Any]:
    document = read_toml(path, what)
    version = next((value for key, value in document.items() if plain_key(key) == "format"), None)
    if version is None:
        state = "lacks" if document else "is empty; it needs at least"
        raise UsageError(f"The {what} {path} {state} the line 'format = {FORMAT}'.")
    if type(version) is not int or version < 1:
        raise UsageError(f"The {what} {path} must give 'format' as a number, such as {FORMAT}.")
    if version > FORMAT:
        raise UsageError(f"The {what} {path} has a newer format than this dtypecheck reads; upgrade it.")
    return checked_table(document, ["format", *keys], f"The {what} {path}")


def read_entries(
    document: dict[str, Any], name: str, path: Path, kind_key: str = "", kinds: Collection[str] = ()
) -> tuple[BaselineEntry, ...]:
    """Reads the `[[name]]` tables. With a `kind_key`, each must say what happens to its cases, and why."""
    tables = document.get(name, [])
    if not isinstance(tables, list):
        raise UsageError(f"In {path}, each entry must start with [[{name}]], in double brackets.")
    entries = tuple(
        _entry(number, table, f"In {path}, [[{name}]] entry {number}", kind_key, kinds)
        for number, table in enumerate(tables, 1)
    )
    sizes = [(size_of(pattern), pattern) for entry in entries for pattern in entry.cases]
    # A pattern's length stands in for that of its ids where it is short.
    if sum(size * max(1, len(next(expand(text))) // 100) for size, text in sizes) > MAX_IDS:
        raise UsageError(f"{path} is past the limit of {MAX_IDS:,} cases.")
    if sum(size for size, pattern in sizes if "*" in pattern) > MAX_WILDCARDS:
        raise UsageError(f"{path} is past the limit of {MAX_WILDCARDS:,} patterns with '*'.")
    return entries


def _entry(number: int, table: object, where: str, kind_key: str, kinds: Collection[str]) -> BaselineEntry:
    keys = ["backend", "versions", "platforms", "cases", "reason"]
    found = checked_table(table, [*keys, kind_key, "cpu-dependent", "up-to"] if kind_key else keys, where)
    for key in ["cases", "reason", kind_key] if kind_key else ["cases"]:
        if not any(texts_at(found, key, where)):
            raise UsageError(f"{where} needs {key!r}.")
    cases = texts_at(found, "cases", where)
    for pattern in cases:
        if len(pattern) > MAX_PATTERN_LENGTH or not is_well_formed(pattern):
            raise UsageError(f"{where} has {pattern[:80]!r}, which is no case id or pattern like {{a|b}}/*.")
    named = tuple(map(plain_key, texts_at(found, kind_key, where)))
    if unknown := [kind for kind in named if kind not in kinds]:
        raise UsageError(f"{where} has the unknown {kind_key} {unknown[0]!r}{suggestion(unknown[0], kinds)}")
    if not isinstance(cpu_dependent := found.get("cpu-dependent", False), bool):
        raise UsageError(f"{where} must give 'cpu-dependent' as true or false, without quotes.")
    if (up_to := found.get("up-to")) is not None and not (type(up_to) in (int, float) and up_to >= 0):
        raise UsageError(f"{where} must give 'up-to' as a number from 0 on, without quotes.")
    if len(backends := texts_at(found, "backend", where)) > 1:
        raise UsageError(f"{where} must name one backend.")
    reason = " ".join(texts_at(found, "reason", where))
    versions = _versions(",".join(texts_at(found, "versions", where)), where)
    platforms = read_platforms(found, where)
    return BaselineEntry(
        number, cases, reason, named, "".join(backends), versions, platforms, cpu_dependent, up_to
    )


def read_platforms(table: dict[str, Any], where: str) -> tuple[str, ...]:
    platforms = tuple(map(plain_platform, texts_at(table, "platforms", where)))
    for platform in platforms:
        if "-" not in platform and platform not in PLATFORM_WORDS:
            raise UsageError(
                f"{where} has the unknown platform {platform!r}{suggestion(platform, PLATFORM_WORDS)}"
            )
    return platforms


def _versions(text: str, where: str) -> str:
    text = f"=={text}.*" if text[:1].isdigit() else text
    try:
        SpecifierSet(text)
    except InvalidSpecifier as error:
        raise UsageError(f"{where} must give 'versions' like '1.21' or '>=1.21,<1.23'.") from error
    return text
