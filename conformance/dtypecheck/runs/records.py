"""What a run file holds, as plain values."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ..judging.verdicts import Verdict, Witness
from .packing import TensorRow


@dataclass(frozen=True)
class RunBackend:
    label: str  # as given to -b
    name: str
    version: str
    platform: str  # of the worker, which may be another machine's
    packages: Mapping[str, str]


@dataclass(frozen=True)
class About:
    """Where and how a run was made."""

    platform: str
    packages: Mapping[str, str]
    backends: tuple[RunBackend, ...]
    selection: Mapping[str, Any]  # the fields of a Selection, as JSON has them
    seed: int
    started: str
    complete: bool = False

    def difference(self, other: About) -> str:
        """What keeps the two from being parts of one run, as this one has it; empty if nothing does."""
        theirs = other._identity()
        changed = (
            f"{name} {value}, not {theirs.get(name)}"
            for name, value in self._identity().items()
            if value != theirs.get(name)
        )
        return next(changed, "")

    def _identity(self) -> dict[str, object]:
        facts: dict[str, object] = {"the backends": [backend.label for backend in self.backends]}
        facts |= {"seed": self.seed, "platform": self.platform, **self.packages}
        facts |= {f"the selection's {key}": value for key, value in self.selection.items()}
        return facts | {one.label: f"{one.version} on {one.platform}" for one in self.backends}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> About:
        found = json.loads(text)
        backends = tuple(
            RunBackend(
                str(one["label"]),
                str(one["name"]),
                str(one["version"]),
                str(one["platform"]),
                _texts(one["packages"]),
            )
            for one in found["backends"]
        )
        if not backends or len({backend.label for backend in backends}) < len(backends):
            raise ValueError("its list of backends is empty or names one twice")
        return About(
            str(found["platform"]),
            _texts(found["packages"]),
            backends,
            dict(found["selection"]),
            int(found["seed"]),
            str(found["started"]),
            found["complete"] is True,
        )


def _texts(table: Any) -> dict[str, str]:
    return {str(key): str(text) for key, text in dict(table).items()}


class StoredCase(NamedTuple):
    """A case and the interpreter's answer. `build_case(id, seed)` gives its model, inputs and bounds."""

    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str
    digest: str  # of the model and inputs; empty if the case could not be built
    exact: bool  # no output has bounds, so the answer must be the same on every platform
    packed_expected: str | None
    packed_reasons: str | None

    @property
    def subject(self) -> str:
        """Its operator, or for a graph the name of its pattern."""
        return "/".join(self.id.split("/")[:2]) if self.suite == "graphs" else "+".join(self.ops)


class Result(NamedTuple):
    """One case on one backend."""

    case: StoredCase
    backend: str
    verdict: Verdict
    detail: str
    witness: Witness | None
    only_with_optimizer: bool | None
    cause: str  # the hypothesis that explains the wrong output, if one does
    constrained: int
    elements: int
    packed_outputs: str | None

    @property
    def id(self) -> str:
        return self.case.id


class Rows(NamedTuple):
    """One judged case on its way into the tables: the columns after their keys, and its tensors."""

    case: tuple[Any, ...]
    results: list[tuple[Any, ...]]  # one per backend, in the run's order
    tensors: list[TensorRow]
