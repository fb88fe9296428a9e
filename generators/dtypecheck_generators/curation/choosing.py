"""Lists the rows that today's rules put forward for one subject, before any of them is built."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from dtypecheck_reference.signatures import Signature, operator_versions

from ..cases import Depth
from ..catalog import Row
from ..catalog.ids import group_of, subject_of
from ..catalog.rows import written_depths
from ..catalog.selection import OPSETS, Opset
from ..networks.declaring import NETWORKS
from ..patterns.declaring import GROUPS
from ..suites import exhaustive, invalid
from ..suites.combinations import combinations, signatures_of
from . import bug_finders, degenerate, networks, old_versions, ops, paired, patterns, sampling, sized, smoke
from .candidates import Candidate


@cache
def generated_subjects() -> dict[str, str]:
    """Maps each subject that has a recipe or patterns to the name of its operator or group."""
    versions = (signature for op in operator_versions() for signature in signatures_of(op, "all"))
    operators = {subject_of(str(signature)): signature.op for signature in versions}
    return {subject_of(f"graphs/{group}"): group for group in sorted([*GROUPS, *NETWORKS])} | operators


def chosen_rows(subject: str) -> list[Row]:
    """The rows have no digests yet, and those of variations may be of invalid models."""
    name = generated_subjects().get(subject)
    depths: dict[str, dict[Opset, Depth]] = defaultdict(dict)
    rows: dict[str, Row] = {}
    order: list[str] = []
    neighbours: dict[object, list[Candidate]] = {}
    # `all` goes first, since it has nearly every row and so sets their order.
    for opset in sorted(OPSETS, key=lambda one: one != "all") if name else ():
        ids = []
        for start in _unvaried(subject, opset):
            if start.stem and (start.plan.entry.id, start.stem) not in neighbours:
                neighbours[start.plan.entry.id, start.stem] = list(sampling.varied(start))
            near = neighbours.get((start.plan.entry.id, start.stem), ())
            for one in (start, *(one for one in near if one.fits(opset))):
                ids.append(case_id := one.plan.entry.id)
                depths[case_id][opset] = one.depth
                if case_id not in rows:
                    rank = one.stem.type_rank if one.stem else None
                    rows[case_id] = Row(one.plan.entry, stem_rank=rank, variation=one.variation)
        order = merged(order, ids)
    order.sort(key=_place_of_group)
    chosen = (rows[case_id]._replace(depths=written_depths(depths[case_id])) for case_id in order)
    return [bug_finders.at_smoke(row) if row.id in bug_finders.listed_ids() else row for row in chosen]


def merged(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """Adds the ids that only `second` has, each after the one that it follows there."""
    known, before = set(first), ""
    following = defaultdict(list)
    for case_id in dict.fromkeys(second):
        if case_id in known:
            before = case_id
        else:
            following[before].append(case_id)
    return [*following[""], *(one for case_id in first for one in (case_id, *following.get(case_id, ())))]


def _place_of_group(case_id: str) -> tuple[int, str]:
    """Puts versions in numerical order."""
    group = group_of(case_id)
    return len(group), group


def _unvaried(subject: str, opset: Opset) -> Iterator[Candidate]:
    name = generated_subjects()[subject]
    if name in GROUPS or name in NETWORKS:
        yield from (patterns if name in GROUPS else networks).unvaried(name, opset)
        return
    yield from old_versions.candidates(name) if opset is None else ()
    for place, signature in enumerate(signatures_of(name, opset)):
        yield from ops.unvaried(signature, opset)
        yield from sized.candidates(signature, opset)
        yield from paired.candidates(signature)
        yield from degenerate.candidates(signature)
        refused, every_value = _others(signature)
        yield from refused if place else smoke.with_one_chosen(refused)
        yield from every_value


@lru_cache(maxsize=16)
def _others(signature: Signature) -> tuple[list[Candidate], list[Candidate]]:
    """Returns the cases of the invalid suite, and those of the exhaustive one."""
    plans = (plan for types in combinations(signature) for plan in exhaustive.plans(str(signature), types))
    return list(map(Candidate, invalid.every_plan(signature))), [Candidate(one, Depth.SMOKE) for one in plans]
