"""Describes a change of the catalog in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..catalog import Row

_MOST_SHOWN = 5


def change_lines(old: Mapping[str, Row], new: Mapping[str, Row]) -> Iterator[str]:
    """Yields a heading for each kind of change, with some of its ids. Both mappings are by id."""
    changes = defaultdict(list)
    for case_id in {**old, **new}:
        for kind in _kinds(old.get(case_id), new.get(case_id)):
            changes[kind].append(case_id)
    for kind, ids in changes.items():
        yield f"{len(ids):,} {kind}"
        yield from (f"  {case_id}" for case_id in ids[:_MOST_SHOWN])
        if rest := ids[_MOST_SHOWN:]:
            yield f"  and {len(rest):,} more"


def _kinds(old: Row | None, new: Row | None) -> Iterator[str]:
    if new is None:
        yield "removed"
    elif old is None:
        source = f" by the variation {new.variation}" if new.variation else ""
        yield f"added to edition {new.edition} at {_depth(new)}{source}"
    elif (old.edition, old.correction) != (new.edition, new.correction):
        yield f"corrected in edition {new.edition}: {new.correction}"
    elif (old.entry, old.digest) != (new.entry, new.digest):
        yield "with other bytes"
    elif old.answer != new.answer:
        yield "with another conventional answer, or other bounds"
    elif old._replace(depths=new.depths, earlier_depths=new.earlier_depths) != new:
        yield "with other notes for building"
    if old and new and old.depths != new.depths:
        yield (
            f"moved from {_depth(old)} to {_depth(new)}"
            if old.depth() != new.depth()
            else "moved at some opset"
        )


def _depth(row: Row) -> str:
    depth = row.depth()
    return "other opsets only" if depth is None else depth.name.lower()
