"""Chooses which rows of the tables of choices are asked: each version and dtype gets a covering."""

from __future__ import annotations

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..recipes.choices import ChoiceTable, Chosen, Isolated, Rule, parameters_of, unwrapped
from ..recipes.forms import RECIPES, Op
from ..suites.combinations import combinations, signatures_of
from ..suites.paired import FLOATS, LEADS, lead_of, plan_of, tables_for
from ..values.classes import Work
from .candidates import Candidate
from .covering import ChoiceSpace, Constraint, Picks

_USUAL_OPSET = 21  # most models and runtimes have its versions


class Strength(enum.IntEnum):
    """Says what a covering has. Each holds the one before."""

    EFFECTS = 0  # each attribute and optional input, where ignoring it would show
    VALUES = 1
    PAIRS = 2
    TRIPLES = 3


@lru_cache(maxsize=16)
def candidates(signature: Signature) -> list[Candidate]:
    found = []
    for table in tables_for(signature):
        for place, (dtype, ops) in enumerate(_typings(table, signature).items()):
            standard, full = (
                _vendor_strengths(table, place)
                if signature.definition
                else _strengths(table, signature, dtype, is_first=place == 0)
            )
            for needed, chosen in () if full is None else _covering(table, ops, full, f"{signature}/{dtype}"):
                is_standard = standard is not None and needed <= standard
                found.append(Candidate(plan_of(table, chosen), Depth.STANDARD if is_standard else Depth.FULL))
    return found


def _strengths(
    table: ChoiceTable, signature: Signature, dtype: DType, is_first: bool
) -> tuple[Strength | None, Strength | None]:
    """Returns the strengths at the standard and the full depth.

    The first dtype, mostly float32, has the most tuned paths.
    """
    versions = signatures_of(signature.op, None)
    usual = next((other for other in reversed(versions) if other.version <= _USUAL_OPSET), versions[0])
    is_usual = signature.version == usual.version
    earlier = [other for other in versions if other.version < signature.version]
    is_changed = _ports(signature) not in map(_ports, (usual, *earlier[-1:]))
    is_changed |= table.is_rich and signature.schema.doc not in (o.schema.doc for o in (usual, *earlier[-1:]))
    is_new = is_changed or (bool(earlier) and dtype not in _typings(table, earlier[-1]))
    only_moves = RECIPES.find(signature).work is Work.MOVES
    if is_first and is_usual:
        standard = Strength.TRIPLES if table.is_rich else Strength.PAIRS
        return standard, standard if only_moves else Strength.TRIPLES
    if is_first:
        return (Strength.PAIRS, Strength.PAIRS) if is_changed else (None, Strength.VALUES)
    if dtype.name in FLOATS:
        is_tuned = is_usual and dtype.name == "float16" and not only_moves
        return (
            Strength.EFFECTS if is_new or is_usual else None,
            Strength.PAIRS if is_tuned else Strength.VALUES,
        )
    is_common = is_usual and dtype.name not in ("int32", "bool")
    return Strength.EFFECTS if is_common else None, Strength.VALUES if is_new or is_usual else None


def _vendor_strengths(table: ChoiceTable, place: int) -> tuple[Strength, Strength]:
    """`place` counts the commoner dtypes. The second, mostly float16, is what many models ship in."""
    if place == 0 or (place == 1 and table.is_rich):
        return Strength.PAIRS, Strength.PAIRS
    return Strength.VALUES, Strength.PAIRS if place == 1 else Strength.VALUES


def _ports(signature: Signature) -> object:
    attributes = {name: attribute.description for name, attribute in signature.schema.attributes.items()}
    return attributes, [port.name for port in (*signature.inputs, *signature.outputs)]


def _typings(table: ChoiceTable, signature: Signature) -> dict[DType, list[Op]]:
    """Groups the combinations of types by the dtype of the leading variable, the commonest first."""
    found = defaultdict(list)
    for op in combinations(signature).values():
        if lead := lead_of(table, op):
            found[lead].append(op)
    return {dtype: found[dtype] for dtype in sorted(found, key=lambda dtype: LEADS.index(dtype.name))}


def _covering(
    table: ChoiceTable, ops: Sequence[Op], strength: Strength, salt: str
) -> Iterator[tuple[Strength, Chosen]]:
    """`ops` are typings of one version, which count as a choice named `op`."""
    options = {"op": ops, **table.options(ops[0].signature)}
    names, values = list(options), [list(map(unwrapped, some)) for some in options.values()]
    isolated = frozenset(
        (choice, position)
        for choice, some in enumerate(options.values())
        for position, value in enumerate(some)
        if isinstance(value, Isolated)
    )
    sizes, first_rules = (
        list(map(len, values)),
        [_constraint(rule, names, values) for rule in table.first_rules],
    )
    first_rules += [_at_first_value(names.index(name)) for name in ("rank", "extents") if name in names]
    constraints = [_constraint(rule, names, values) for rule in table.rules]
    start = [row for _, row in ChoiceSpace(sizes, first_rules + constraints, isolated).covering(1, salt)]
    rest = ChoiceSpace(sizes, constraints, isolated).covering(strength, salt, start)
    for size, row in itertools.chain(((0, row) for row in start), rest):
        yield Strength(size), {name: some[at] for name, some, at in zip(names, values, row, strict=True)}


def _at_first_value(choice: int) -> Constraint:
    return Constraint((choice,), lambda row: row[choice] == 0)


def _constraint(rule: Rule, names: list[str], values: list[list[object]]) -> Constraint:
    read = tuple(map(names.index, parameters_of(rule)))

    def holds(row: Picks) -> bool:
        return bool(rule(*[values[choice][row[choice]] for choice in read]))

    return Constraint(read, holds)
