"""Defines what a run file holds, as plain values."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from ..judging.results import Result, StoredCase
from ..support.text import printable
from .packing import TensorRow


@dataclass(frozen=True)
class RunBackend:
    label: str  # as given to -b
    name: str
    version: str
    platform: str  # of the worker, which may be another machine's
    packages: Mapping[str, str]
    cpu: tuple[str, ...] = ()  # its features; of merged shards, those that all had
    float32: str = "float32"  # the type by whose bounds its float32 results were judged
    setup: str = ""  # how it computed, if its default and exact settings may differ in that
    display_name: str = ""
    scope: str = ""  # what it declares that it supports, in words; no other case was asked

    @property
    def title(self) -> str:
        """Names it in a heading."""
        return self.display_name or self.label

    @property
    def scope_note(self) -> str:
        return f"its scope is {self.scope}. The rest is out of scope, and was not asked."

    @property
    def caveat(self) -> str:
        """Gives the note that has to stand wherever the backend's results are shown."""
        return "" if self.float32 == "float32" else f"float32 judged as {self.float32}"

    @property
    def origin(self) -> str:
        where = f"{self.version} on {self.platform}".removeprefix("unknown ").strip()
        return ", ".join(filter(None, (where, self.setup, self.caveat)))


@dataclass(frozen=True)
class RunMetadata:
    """Says where and how a run was made."""

    platform: str
    packages: Mapping[str, str]
    backends: tuple[RunBackend, ...]
    selection: Mapping[str, Any]  # the fields of a Selection, as JSON has them
    seed: int
    started: str
    complete: bool = False
    edition: int = 1  # the newest that the suite had
    stopped: str = ""  # why it ended early
    unusable: Mapping[str, str] = field(default_factory=dict)  # by label: the words of one that does not work
    blame: bool = True  # Failures were narrowed down by experiments, on which their findings depend.

    def difference(self, other: RunMetadata) -> str:
        """Names the first fact that keeps the two from being parts of one run, or returns ""."""
        mine, theirs = self._identity(), other._identity()
        changed = (
            f"{name} {printable(str(mine.get(name)), 200)}, not {printable(str(theirs.get(name)), 200)}"
            for name in mine | theirs
            if (mine.get(name) or None) != (theirs.get(name) or None)  # An older file lacks the newer fields.
        )
        return next(changed, "")

    def _identity(self) -> dict[str, object]:
        facts: dict[str, object] = {"the backends": [backend.label for backend in self.backends]}
        facts |= {"seed": self.seed, "platform": self.platform, **self.packages}
        facts |= {"blame": "on" if self.blame else "off"}
        facts |= {f"the selection's {key}": value for key, value in self.selection.items()}
        facts |= {f"the scope of {one.label}": one.scope for one in self.backends}
        return facts | {one.label: one.origin for one in self.backends}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> RunMetadata:
        found = json.loads(text)
        backends = tuple(
            RunBackend(
                str(one["label"]),
                str(one["name"]),
                str(one["version"]),
                str(one["platform"]),
                _texts(one["packages"]),
                tuple(map(str, one.get("cpu", ()))),
                str(one.get("float32", "float32")),
                str(one.get("setup", "")),
                str(one.get("display_name", "")),
                str(one.get("scope", "")),
            )
            for one in found["backends"]
        )
        if not backends or len({backend.label for backend in backends}) < len(backends):
            raise ValueError("its list of backends is empty or names one twice")
        return RunMetadata(
            str(found["platform"]),
            _texts(found["packages"]),
            backends,
            dict(found["selection"]),
            int(found["seed"]),
            str(found["started"]),
            found["complete"] is True,
            int(found.get("edition", 1)),
            str(found.get("stopped", "")),
            _texts(found.get("unusable", {})),
            found.get("blame", True) is True,
        )


def _texts(table: Any) -> dict[str, str]:
    return {str(key): str(text) for key, text in dict(table).items()}


class CaseRows(NamedTuple):
    """Holds one judged case on its way into the tables, with the tensors that it names."""

    case: StoredCase
    results: list[Result]  # one per backend, in the run's order
    tensors: list[TensorRow]
    cost: int = 0  # This is the catalog's estimate of its work, for showing progress.
