"""A table of choices says what can vary in a call. `curation` makes the values meet each other."""

from __future__ import annotations

import inspect
import string
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, TypeVar

from dtypecheck_reference.signatures import Signature, operator_versions, short_name, signature_of

from .forms import RECIPES, Form, Op

FLAG = (False, True)
_LONGEST_SPELLING = 88  # so that an exported case fits the 260 characters of a path on Windows
_LONGEST_VENDOR_SPELLING = 64  # the start of its ids is longer
_ETC, _DIGITS = ",etc-", string.digits + string.ascii_lowercase  # past that, a digit for each choice's value
SWITCH = (None, 1)  # an attribute that is 0 unless it is set

Rule = Callable[..., object]
Chosen = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Form])

chosen = partial(Form, "chosen")  # the case is named after its choices


class Isolated(NamedTuple):
    """Marks a value that may hide what the others do: it empties the result, or many runtimes decline it."""

    value: object


@dataclass(frozen=True, eq=False)
class ChoiceTable:
    name: str
    ops: tuple[str, ...]
    make: Callable[..., Form]
    choices: Mapping[str, Sequence[object]]
    rules: Sequence[Rule]
    first_rules: Sequence[Rule]
    lead: str | None
    partners: Callable[[Op], object] | None
    is_rich: bool

    def spelling(self, picks: Chosen) -> str:
        """Names a row in a case's id.

        First values go unsaid, so an id outlives the adding of a choice or a value.
        """
        said = (name for name, values in self.choices.items() if picks[name] != values[0])
        whole = ",".join([self.name, *(_word(name, picks[name]) for name in said)])
        longest = _LONGEST_VENDOR_SPELLING if picks["op"].signature.definition else _LONGEST_SPELLING
        if len(whole) <= longest:
            return whole
        places = (list(map(unwrapped, values)).index(picks[name]) for name, values in self.choices.items())
        code = _ETC + "".join(_DIGITS[place] for place in places).rstrip("0")
        return whole[: longest - len(code)].rpartition(",")[0] + code

    def read(self, op: Op, spelling: str) -> Chosen | None:
        """Returns the row that `spelling` names, if the rules allow it, whether or not the catalog has it."""
        words, options = spelling.split(","), self.options(op.signature)
        picks = {
            name: next((value for value in map(unwrapped, values) if _word(name, value) in words), values[0])
            for name, values in options.items()
        }
        for (name, values), digit in zip(options.items(), spelling.partition(_ETC)[2], strict=False):
            picks[name] = unwrapped(values[_DIGITS.find(digit) % len(values)])
        row = picks | {"op": op}
        return row if self.allows(row) and self.spelling(row) == spelling else None

    def allows(self, row: Chosen) -> bool:
        return all(rule(*(row[name] for name in parameters_of(rule))) for rule in self.rules)

    def options(self, signature: Signature) -> dict[str, Sequence[object]]:
        lacking = self._port_names - _port_names(signature)
        return {name: values[:1] if name in lacking else values for name, values in self.choices.items()}

    @cached_property
    def _port_names(self) -> set[str]:
        versions = (signature_of(op, version) for op in self.ops for version in operator_versions()[op])
        return set().union(*map(_port_names, versions))


_TABLES: dict[str, list[ChoiceTable]] = defaultdict(list)


def choices(
    ops: str,
    *rules: Rule,
    first_rules: Sequence[Rule] = (),
    name: str = "with",
    lead: str | None = None,
    partners: Callable[[Op], object] | None = None,
    is_rich: bool = False,
    **values: Sequence[object],
) -> Callable[[Function], Function]:
    """Registers a function from an `Op` and a value of each choice to a form.

    A choice named after an attribute, input or output keeps its first value in versions that lack it.
    Every table also has the choice `arrival`. A released table stays as it is: add another, by `name`.

    - `rules`: each takes some choices, or `op`, by name, and says whether they make a valid call.
    - `first_rules`: further rules for the first rows, so that no value hides the effect of another. In those
      rows, `rank` and `extents` keep their first values.
    - `lead`: the type variable that meets every dtype. Default: the first.
    - `partners`: which typings to use. Default: the other variables are like the lead, or common integers.
    - `is_rich`: runtimes have so many paths for it that triples are worth the standard depth.
    """

    def register(function: Function) -> Function:
        every = {**values, "arrival": ("usual", "exported", "constant", "all-fed")}
        table = ChoiceTable(
            name,
            tuple(map(short_name, ops.split())),
            function,
            every,
            rules,
            first_rules,
            lead,
            partners,
            is_rich,
        )
        for op in table.ops:
            _TABLES[op].append(table)
        return function

    return register


def changed(shared: Mapping[str, Any], **values: Sequence[object]) -> dict[str, Any]:
    """Returns shared choices, with other values for some of them."""
    return {**shared, **values}


def tables_of(signature: Signature) -> list[ChoiceTable]:
    return _TABLES[signature.op] if RECIPES.get(signature) else []


@cache
def _port_names(signature: Signature) -> set[str]:
    return {*signature.attribute_types, *(port.name for port in (*signature.inputs, *signature.outputs))}


def unwrapped(value: object) -> object:
    return value.value if isinstance(value, Isolated) else value


def _word(name: str, value: object) -> str:
    return name if value is True else f"{name}={value}"


@cache
def parameters_of(rule: Rule) -> tuple[str, ...]:
    return tuple(inspect.signature(rule).parameters)
