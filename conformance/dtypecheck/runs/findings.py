"""Thousands of failing cases as the few bugs behind them, the worst first."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dtypecheck_reference.signatures import domain_for

from ..judging.faults import Need, Trigger
from ..judging.results import Result
from ..support.text import listed
from .harm import Harm, harm_of
from .identity import blame_of, fault_of, finding_id, identity

_COMMON_TYPES = ("float32", "float16", "int64", "int8", "uint8", "int32", "bool", "bfloat16", "float64")
_PHRASES = {
    Trigger.EXTREMES: "extreme values",
    Trigger.CORNERS: "-0 or subnormals",
    Trigger.EMPTY: "an empty tensor",
    Trigger.SCALAR: "a scalar",
    Trigger.LARGE: "a long axis",
    Trigger.CONSTANTS: "constant inputs",
    Trigger.SYMBOLS: "symbolic extents",
    Trigger.LATER_RUN: "an earlier run of the session",
    Trigger.THREADS: "several threads",
    Trigger.FUNCTION: "a local function",
}


class Grouping(enum.StrEnum):
    CAUSE = "cause"  # one finding for one bug
    OP = "op"
    DTYPE = "dtype"  # by operator and dtypes
    CASE = "case"


@dataclass(eq=False)
class Finding:
    """The results that show one fault of one backend."""

    results: list[Result]

    @cached_property
    def example(self) -> Result:
        """The plainest of the most harmful. It is slightly off if most of those are, and else far off."""
        worst = min(map(harm_of, self.results))
        results = [one for one in self.results if harm_of(one) is worst]
        is_slight = 2 * sum(one.blame.is_slight for one in results) > len(results)
        return min((one for one in results if one.blame.is_slight == is_slight), key=_plainness)

    @property
    def id(self) -> str:
        return finding_id(self.example) or ""

    @property
    def count(self) -> int:
        return len(self.results)

    @property
    def harm(self) -> Harm:
        return harm_of(self.example)

    @cached_property
    def ops(self) -> dict[str, None]:
        """Those blamed, the example's first; an ordered set."""
        return dict.fromkeys(op for one in (self.example, *self.results) for op in blame_of(one).ops)

    @cached_property
    def dtypes(self) -> dict[str, None]:
        return dict.fromkeys(name for one in (self.example, *self.results) for name in blame_of(one).dtypes)

    @cached_property
    def title(self) -> str:
        """Nodes that fail only together are joined by a plus."""
        blame = self.example.blame
        if not blame.ops:
            return listed(dict.fromkeys(one.case.subject for one in self.results), 6)
        if blame.is_everywhere:
            return "any operator"
        return " + ".join(dict.fromkeys(blame.ops)) if len(blame.ops) > 1 else listed(self.ops, 6)

    @cached_property
    def cause(self) -> str:
        """One that explains most of its cases, since any hypothesis fits a few by chance."""
        ignored = (blame_of(one).names(Trigger.IGNORED) for one in self.results)
        causes = Counter(f"ignores {', '.join(names)}" for names in ignored if names)
        causes.update(blame_of(one).cause for one in self.results)
        return next((cause for cause, n in causes.most_common() if cause and 2 * n > self.count), "")

    @property
    def only(self) -> list[str]:
        """What each of its cases has, and passes without."""
        needs = [{_subject(need): need for need in one.blame.needs} for one in self.results]
        shared = [subject for subject in needs[0] if all(subject in others for others in needs)]
        shared = [subject for subject in shared if self.cause != f"ignores {subject}"]  # it says so already
        phrases = [f"with {_phrase([own[subject] for own in needs])}" for subject in shared]
        conditions = {one.condition for one in self.results}
        return [
            f"only {phrase}" for phrase in (*phrases, *(conditions if len(conditions) == 1 else ())) if phrase
        ]


def group_findings(results: Iterable[Result], by: Grouping = Grouping.CAUSE) -> list[Finding]:
    groups: dict[object, list[Result]] = {}
    for result in results:
        groups.setdefault((result.backend, _key(result, by)), []).append(result)
    return sorted(map(Finding, groups.values()), key=_rank)


def _key(result: Result, by: Grouping) -> object:
    if by is Grouping.CAUSE:
        return identity(result)
    case = result.case
    subject = {
        Grouping.OP: case.subject,
        Grouping.DTYPE: (case.subject, case.dtypes),
        Grouping.CASE: case.id,
    }[by]
    return result.verdict, fault_of(result), bool(result.only_with_optimizer), subject


def _subject(need: Need) -> str:
    return need.name or need.trigger.value


def _phrase(needs: list[Need]) -> str:
    trigger, name, _ = needs[0]
    values = list(dict.fromkeys(need.value for need in needs))
    if trigger is Trigger.TYPE:
        return listed(values, 3)
    return _PHRASES.get(trigger) or (
        f"`{name}={values[0]}`" if values[0] and len(values) == 1 else f"`{name}`"
    )


def _rarity(result: Result) -> int:
    """Of its rarest type, but for the int64 that indices and shapes have."""
    names = blame_of(result).dtypes
    places = [_COMMON_TYPES.index(name) if name in _COMMON_TYPES else len(_COMMON_TYPES) for name in names]
    return max(places, default=0)


def _plainness(result: Result) -> tuple[object, ...]:
    case = result.case
    is_varied = "+" in case.id.rpartition("/")[2]
    size = len(result.before), len(case.ops), is_varied, _rarity(result), result.blame.edits
    return *size, len(case.id), result.elements, case.id


def _rank(finding: Finding) -> tuple[object, ...]:
    """Within one harm: far off before slightly off, then by how likely a model is to meet it."""
    example = finding.example
    blame = blame_of(example)
    is_rare = _rarity(example) >= len(_COMMON_TYPES) or any(map(domain_for, blame.ops))
    weight = finding.count / 2 ** (len(set(map(_subject, blame.needs))) + 2 * is_rare)
    return finding.harm, blame.is_slight, -weight, example.id, example.backend
