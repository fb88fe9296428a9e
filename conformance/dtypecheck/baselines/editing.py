"""Edits the text of a baseline entry by entry, so that all else stays as it was written."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from dtypecheck_generators.catalog.id_patterns import expand

from ..support.errors import UsageError
from ..support.files import read_text, replacing
from ..support.toml_files import plain_key
from .condensing import condense
from .entries import FORMAT, BaselineEntry, EntryIndex
from .expectations import Baseline, load_baseline

_HEAD = """\
# Known failures, and the cells that are supported. `dtypecheck run --baseline FILE --update-baseline`
# brings this file up to date, and keeps the reasons and comments that you write here.
"""
_HEADER = re.compile(r"""\s*\[\[\s*["']?(known|supported)["']?\s*\]\]""", re.IGNORECASE)


@dataclasses.dataclass
class _EntryText:
    """Holds one entry's text with the comments above it, and the changes that it awaits."""

    table: str
    entry: BaselineEntry
    text: str
    removed: set[str] = dataclasses.field(default_factory=set)
    added: set[str] = dataclasses.field(default_factory=set)


class BaselineText:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self.index = EntryIndex(baseline.known)
        text = f"{_HEAD}format = {FORMAT}\nseed = {baseline.seed}\n"
        if baseline.path.exists():
            text = read_text(baseline.path, "baseline")
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._head, tables = _split(re.sub("\r\n?", "\n", text))
        self._spellings = {name.lower(): name for name, _ in tables}
        self._blocks: list[_EntryText] = []
        for table, entries in (("known", baseline.known), ("supported", baseline.supported)):
            texts = [text for name, text in tables if name.lower() == table]
            if len(texts) != len(entries):
                raise UsageError(f"To update {baseline.path}, start each entry with a line [[{table}]].")
            self._blocks += map(_EntryText, [table] * len(texts), entries, texts)

    def remove(self, entry: BaselineEntry, ids: Collection[str]) -> None:
        block = next(block for block in self._blocks if block.entry is entry)
        block.removed.update(case_id.lower() for case_id in ids)

    def add(self, table: str, like: BaselineEntry, ids: Collection[str]) -> None:
        """Adds the ids to the entry that equals `like` but for its cases, and makes that if there is none."""
        for block in self._blocks:
            if block.table == table and _terms(block.entry) == _terms(like):
                block.added.update(ids)
                return
        if ids:
            entry = dataclasses.replace(like, cases=())
            text = _new_text(self._spellings.get(table, table), entry)
            self._blocks.append(_EntryText(table, entry, text, added=set(ids)))

    def save(self, platforms: Sequence[str], edition: int) -> None:
        try:
            head = tomlkit.parse(self._head)
            for key, number in (("format", FORMAT), ("edition", edition)):
                if head.get(_spelling(head, key)) != number:
                    head[_spelling(head, key)] = number
            if list(platforms) != sorted(self._baseline.platforms):
                head[_spelling(head, "platforms")] = list(platforms)
            blocks = sorted(self._blocks, key=lambda block: block.table)
            texts = [head.as_string(), *map(_edited, blocks)]
        except TOMLKitError as error:
            raise UsageError(f"Cannot update {self._baseline.path}: {error}.") from error
        with replacing(self._baseline.path) as fresh:
            text = "\n\n".join(text.strip("\n") for text in texts if text.strip()) + "\n"
            fresh.write_text(text, encoding="utf-8", newline=self._newline)
            load_baseline(fresh)  # a file that would not load must not take the place of one that does


def _split(text: str) -> tuple[str, list[tuple[str, str]]]:
    parts: list[tuple[str, list[str]]] = [("", [])]
    for line in text.split("\n"):
        if header := _HEADER.match(line):
            above: list[str] = []
            while parts[-1][1] and parts[-1][1][-1].lstrip().startswith("#"):
                above.insert(0, parts[-1][1].pop())
            parts.append((header[1], above))
        parts[-1][1].append(line)
    (_, head), *tables = ((name, "\n".join(lines).rstrip() + "\n") for name, lines in parts)
    return head, tables


def _terms(entry: BaselineEntry) -> tuple[object, ...]:
    return dataclasses.astuple(dataclasses.replace(entry, number=0, cases=()))


def _spelling(table: Any, key: str) -> str:
    return next((written for written in table if plain_key(written) == key), key)


def _new_text(table: str, entry: BaselineEntry) -> str:
    fields = {
        "backend": entry.backend,
        "versions": entry.versions,
        "platforms": list(entry.platforms),
        "cpu-dependent": entry.cpu_dependent,
        "verdict": entry.kinds[0] if len(entry.kinds) == 1 else list(entry.kinds),
        "up-to": entry.up_to,
        "reason": entry.reason,
    }
    return f"[[{table}]]\n{tomlkit.dumps({key: value for key, value in fields.items() if value})}cases = []\n"


def _edited(block: _EntryText) -> str:
    if not (block.removed or block.added):
        return block.text
    document = tomlkit.parse(block.text)
    table = next(iter(document.values()))[0]
    key = _spelling(table, "cases")
    if not isinstance(table[key], list):
        table[key] = [str(table[key])]
    cases = table[key]
    added = condense(block.added)
    for position, pattern in reversed(list(enumerate(block.entry.cases))):
        kept = [case_id for case_id in expand(pattern) if case_id.lower() not in block.removed]
        if not kept:
            del cases[position]
        elif len(kept) < len(list(expand(pattern))):
            cases[position], *rest = condense(kept)  # in place, to keep a comment on its line
            added += rest
    cases.extend(added)
    if not cases:
        # What follows an entry's last key, such as a heading for the next ones, is not about it.
        return "".join(re.findall(r"(?:\n\s*#[^\n]*)+\s*\Z", block.text))
    if "\n" not in cases.as_string():
        cases.multiline(len(cases) > 1)
    return document.as_string()
