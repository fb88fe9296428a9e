"""Says which cases a run asks for."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from onnx import defs

from dtypecheck_reference.domains import LEFT_OUT, MICROSOFT, full_name
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.signatures import (
    NEWEST_OPSET,
    operator_spellings,
    short_name,
    standard_operators,
    vendor_operators,
)

from ..cases import Depth, Entry
from ..values.draws import stable_hash
from .id_patterns import expand, is_well_formed, size_of, wildcard_matches
from .ids import SUITES, VENDOR, is_vendors

Opset: TypeAlias = int | Literal["all"] | None

OPSETS: tuple[Opset, ...] = (None, "all", *range(1, NEWEST_OPSET + 1))
DEFAULT_SUITES = SUITES[:3]
_MOST_EXCLUSIONS = 10_000  # once their braces are expanded


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything, but for `suites` and `opset`, which then take their defaults."""

    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    opset: Opset = None
    keyword: str = ""
    shard: tuple[int, int] | None = None  # (i, n), with i from 1
    ids: tuple[str, ...] = ()
    depth: str = "standard"  # does not apply to `ids`, nor do `suites` and `opset`
    exclude_ops: tuple[str, ...] = ()
    exclude_dtypes: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # each a text within an id or, with `*`, a pattern of a whole id

    def __post_init__(self) -> None:
        canonical = {
            "ops": tuple(map(known_operator, _each(self.ops))),
            "dtypes": tuple(dtype_named(name).name for name in _each(self.dtypes)),
            "suites": tuple(known("suite", name, SUITES) for name in _each(self.suites)),
            "depth": known("depth", self.depth, (depth.name.lower() for depth in Depth)),
            "ids": tuple(dict.fromkeys(_each(self.ids))),
            # Sorted, so that shards and a resumed run may give them in any order.
            "exclude_ops": tuple(sorted(set(map(known_operator, _each(self.exclude_ops))))),
            "exclude_dtypes": tuple(sorted({dtype_named(name).name for name in _each(self.exclude_dtypes)})),
            "exclude": tuple(sorted(set(map(_exclusion, _each(self.exclude))))),
        }
        for name, value in canonical.items():
            object.__setattr__(self, name, value)
        if VENDOR in self.suites:
            object.__setattr__(self, "ops", _with_namesakes(self.ops))
            object.__setattr__(self, "exclude_ops", tuple(sorted(_with_namesakes(self.exclude_ops))))
        if sum(map(size_of, self.exclude)) > _MOST_EXCLUSIONS:
            raise InvalidInput(f"The exclusions stand for more than {_MOST_EXCLUSIONS:,} texts.")
        newest = defs.onnx_opset_version()
        if self.opset not in (None, "all") and not (
            isinstance(self.opset, int) and 1 <= self.opset <= newest
        ):
            raise InvalidInput(f"There is no opset {self.opset}; give a number from 1 to {newest}, or 'all'.")
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise InvalidInput(
                f"There is no shard {self.shard[0]}/{self.shard[1]}; shards count from 1 to N."
            )

    @property
    def deepest(self) -> Depth:
        return Depth[self.depth.upper()]

    def reaches(self, depth: Depth | None) -> bool:
        return depth is not None and depth <= self.deepest

    @property
    def operators(self) -> tuple[str, ...]:
        """Gives the operators that are named, or else all those of the suites."""
        standard = () if set(self.suites) == {VENDOR} else standard_operators()
        return self.ops or (*standard, *(vendor_operators() if VENDOR in self.suites else ()))

    def suites_in(self, subject: str) -> Collection[str]:
        """Returns the suites that count in that file. A vendor's operator also counts if it is named."""
        if not is_vendors(subject):
            return set(self.suites or DEFAULT_SUITES) - {VENDOR}
        is_named = not self.suites and short_name(subject.partition("/")[2]) in self.ops
        return (VENDOR,) if is_named or VENDOR in self.suites else ()

    def has_any_op(self, ops: Iterable[str]) -> bool:
        return not self.ops or not set(self.ops).isdisjoint(ops)

    def has_any_dtype(self, dtypes: Iterable[str]) -> bool:
        return not self.dtypes or not set(self.dtypes).isdisjoint(dtypes)

    def admits(self, entry: Entry) -> bool:
        return self.admits_id(entry.id) and self.admits_contents(entry)

    def admits_id(self, case_id: str) -> bool:
        """Applies the keyword and the shard, for which the rest of a row need not be read."""
        return (not self.keyword or self.keyword.lower() in case_id.lower()) and (
            self.shard is None or stable_hash(case_id) % self.shard[1] == self.shard[0] - 1
        )

    def admits_contents(self, entry: Entry) -> bool:
        return self.has_any_op(entry.ops) and self.has_any_dtype(entry.dtypes) and not self.excludes(entry)

    def excludes(self, entry: Entry) -> bool:
        if not (self.exclude_ops or self.exclude_dtypes or self.exclude):
            return False
        case_id = entry.id.lower()
        return (
            any(op in entry.ops for op in self.exclude_ops)
            or any(dtype in entry.dtypes for dtype in self.exclude_dtypes)
            or any(
                wildcard_matches(text, case_id) if "*" in text else text in case_id for text in self._excluded
            )
        )

    @cached_property
    def _excluded(self) -> list[str]:
        return [text for pattern in self.exclude for text in expand(pattern.lower())]


def _each(names: Iterable[str]) -> Iterable[str]:
    """One string stands for itself, not for its letters."""
    return filter(None, [names]) if isinstance(names, str) else names


def _with_namesakes(ops: tuple[str, ...]) -> tuple[str, ...]:
    """In the vendor's suite, a name such as Gelu also stands for the vendor's operator of that name."""
    namesakes = (name for op in ops if (name := full_name(MICROSOFT, op)) in vendor_operators())
    return tuple(dict.fromkeys((*ops, *namesakes)))


def _exclusion(text: str) -> str:
    if not is_well_formed(text := text.strip()):  # an empty one would be in every id
        raise InvalidInput(f"Cannot exclude {text!r}: give a part of an id, or a pattern like {{a|b}}/*.")
    return text


def known_operator(name: str) -> str:
    """Returns the operator that `name` spells, with or without its domain, or raises InvalidInput."""
    for (domain, op), reason in LEFT_OUT.items():
        if name.strip().lower() in (op.lower(), full_name(domain, op).lower()):
            raise InvalidInput(f"{op} is not covered: {reason}.")
    return short_name(known("operator", name, operator_spellings()))


def known(what: str, name: str, choices: Iterable[str]) -> str:
    """Returns the choice that `name` spells in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if name.strip().lower() in by_lower:
        return by_lower[name.strip().lower()]
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    raise InvalidInput(
        f"Unknown {what} {name!r}" + (f"; did you mean {by_lower[close[0]]}?" if close else ".")
    )
