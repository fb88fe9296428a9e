"""Which cases a run asks for."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from onnx import defs

from dtypecheck_reference.domains import LEFT_OUT, full_name
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.signatures import operator_spellings, short_name

from ..cases import Depth, Entry
from ..values.draws import stable_hash

SUITES = ("ops", "graphs", "invalid", "exhaustive")
DEFAULT_SUITES = SUITES[:3]


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything, but for `suites` and `opset`, which then take their defaults."""

    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    opset: int | Literal["all"] | None = None
    keyword: str = ""
    shard: tuple[int, int] | None = None  # (i, n), with i from 1
    ids: tuple[str, ...] = ()
    depth: str = "standard"  # does not apply to `ids`

    def __post_init__(self) -> None:
        canonical = {
            "ops": tuple(map(known_operator, self.ops)),
            "dtypes": tuple(dtype_named(name).name for name in self.dtypes),
            "suites": tuple(known("suite", name, SUITES) for name in self.suites),
            "depth": known("depth", self.depth, (depth.name.lower() for depth in Depth)),
            "ids": tuple(dict.fromkeys(self.ids)),
        }
        for name, value in canonical.items():
            object.__setattr__(self, name, value)
        newest = defs.onnx_opset_version()
        if self.opset not in (None, "all") and not (
            isinstance(self.opset, int) and 1 <= self.opset <= newest
        ):
            raise InvalidInput(f"There is no opset {self.opset}; give a number from 1 to {newest}, or 'all'.")
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise InvalidInput(
                f"There is no shard {self.shard[0]}/{self.shard[1]}; shards count from 1 to N."
            )

    def reaches(self, depth: Depth | None) -> bool:
        return depth is not None and depth <= Depth[self.depth.upper()]

    def has_any_op(self, ops: Iterable[str]) -> bool:
        return not self.ops or not set(self.ops).isdisjoint(ops)

    def has_any_dtype(self, dtypes: Iterable[str]) -> bool:
        return not self.dtypes or not set(self.dtypes).isdisjoint(dtypes)

    def admits(self, entry: Entry) -> bool:
        return (
            self.has_any_op(entry.ops)
            and self.has_any_dtype(entry.dtypes)
            and self.keyword.lower() in entry.id.lower()
            and (self.shard is None or stable_hash(entry.id) % self.shard[1] == self.shard[0] - 1)
        )


def known_operator(name: str) -> str:
    """From its name, with or without its domain."""
    for (domain, op), reason in LEFT_OUT.items():
        if name.strip().lower() in (op.lower(), full_name(domain, op).lower()):
            raise InvalidInput(f"{op} is not covered: {reason}.")
    return short_name(known("operator", name, operator_spellings()))


def known(what: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` spells in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if name.strip().lower() in by_lower:
        return by_lower[name.strip().lower()]
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    raise InvalidInput(
        f"Unknown {what} {name!r}" + (f"; did you mean {by_lower[close[0]]}?" if close else ".")
    )
