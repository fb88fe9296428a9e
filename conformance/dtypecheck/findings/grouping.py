"""Thousands of failing cases as the few bugs behind them, the worst first."""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dtypecheck_reference.signatures import domain_for

from ..judging.diagnosis import INPUTS, Diagnosis, Need, Trigger
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..support.text import listed
from .harm import Harm, harm_of
from .identity import diagnosis_of, finding_id, identity

_COMMON_TYPES = ("float32", "float16", "int64", "int8", "uint8", "int32", "bool", "bfloat16", "float64")
_MANY_CASES = 32  # More than these say that many types share a kernel, not that a fault is common.
_PHRASES = {
    Trigger.EXTREMES: "extreme values",
    Trigger.CORNERS: "-0 or subnormals",
    Trigger.VALUES: "particular values",
    Trigger.EMPTY: "an empty tensor",
    Trigger.SCALAR: "a scalar",
    Trigger.LARGE: "a long axis",
    Trigger.CONSTANTS: "constant inputs",
    Trigger.TYPED_FIELD: "a typed field in place of `raw_data`",
    Trigger.SYMBOLS: "symbolic extents",
    Trigger.LATER_RUN: "an earlier run of the session",
    Trigger.THREADS: "several threads",
    Trigger.FUNCTION: "a local function",
    Trigger.EXTERNAL: "external data",
    Trigger.DECLARED: "`value_info` for inner values",
    Trigger.STALE: "a `value_info` that names no value",
    Trigger.IMPORTS: "an unused opset import",
    Trigger.IR_VERSION: "a later IR version than it needs",
    Trigger.NAMES: "these names of nodes and values",
    Trigger.OVERRIDDEN: "an initializer that is overridden",
    Trigger.BLANKS: "empty names for a node's last inputs or outputs",
    Trigger.UNUSED: "a value that no output depends on",
}
_NAMING_PHRASES = {
    Trigger.EXTREMES: "an extreme `{}`",
    Trigger.DEFAULT: "`{}` left out",
    Trigger.NEGATIVE: "a negative {}",
    Trigger.RANK: "{} of a rank above 0",
}


class Grouping(enum.StrEnum):
    CAUSE = "cause"  # There is one finding for one bug.
    OP = "op"
    DTYPE = "dtype"  # This goes by operator and dtypes.
    CASE = "case"


@dataclass(eq=False)
class Finding:
    """The results that show one fault of one backend. All that is said of it holds for one reduced case."""

    results: list[Result]

    @cached_property
    def example(self) -> Result:
        """Gives the plainest of the most harmful results, among those that are typical of the finding."""
        harms = Counter(map(harm_of, self.results))
        # A slight error becomes a large one at a threshold or by wrapping, which a few cases then meet.
        worst = Harm.SLIGHT if harms[Harm.SLIGHT] > 2 * harms[Harm.SILENT] else min(harms)
        typical = [one for one in self.results if harm_of(one) is worst]
        causes = Counter(one.cause for one in typical)
        # Where the whole backend narrows a type, the cause is known even if few cases show it clearly.
        has_cause = causes[""] < len(typical) and (
            2 * causes[""] <= len(typical) or diagnosis_of(typical[0]).narrowed
        )
        cause = next(text for text, _ in causes.most_common() if bool(text) == bool(has_cause))
        return min((one for one in typical if one.cause == cause), key=_plainness)

    @property
    def diagnosis(self) -> Diagnosis:
        return diagnosis_of(self.example)

    @property
    def reduced(self) -> Result:
        """Gives the example's result as it is for the reduced case."""
        if (shown := self.diagnosis.example) is None:
            return self.example
        return self.example._replace(
            verdict=self.diagnosis.symptom.verdict, detail=shown.detail, witness=shown.witness
        )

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
        """Gives the operators at fault as an ordered set, the example's first."""
        return dict.fromkeys(op for one in (self.example, *self.results) for op in diagnosis_of(one).ops)

    @cached_property
    def dtypes(self) -> dict[str, None]:
        return dict.fromkeys(
            name for one in (self.example, *self.results) for name in diagnosis_of(one).dtypes
        )

    @cached_property
    def title(self) -> str:
        """Nodes that fail only together are joined by a plus."""
        diagnosis = self.diagnosis
        if diagnosis.symptom.verdict is Verdict.ACCEPTED_INVALID or (
            diagnosis.narrowed and not diagnosis.arrivals
        ):
            return listed(self.ops, 6)
        if not diagnosis.is_reduced:
            return listed(dict.fromkeys(one.case.subject for one in self.results), 6)
        if diagnosis.arrivals == (INPUTS,):
            return "any operator"
        if diagnosis.arrivals:
            return " and ".join(diagnosis.arrivals)
        if diagnosis.has_bystanders:
            return " + ".join([*dict.fromkeys(diagnosis.ops), "any operator"])
        if len(diagnosis.ops) > 1:
            return " + ".join(dict.fromkeys(diagnosis.ops))
        return listed(self._single_ops, 6)

    @property
    def cause(self) -> str:
        return self.diagnosis.cause.text if self.diagnosis.cause else self.example.cause

    @property
    def only(self) -> list[str]:
        return [f"only {condition}" for condition in self.conditions]

    @property
    def conditions(self) -> list[str]:
        """Says what the reduced case has, and passes without."""
        diagnosis = self.diagnosis
        phrases = [f"with {self._phrase_for(need)}" for need in diagnosis.needs_beside_the_cause]
        if diagnosis.passes:
            phrases.append(f"with the pass {' or '.join(diagnosis.passes)}")
        if self.example.condition and not (diagnosis.passes and self.example.only_with_optimizer):
            phrases.append(self.example.condition)
        return phrases

    def _phrase_for(self, need: Need) -> str:
        """A type is followed by those of its class that other results need in its place."""
        if need.trigger is not Trigger.TYPE:
            return phrase_for(need)
        needs = {other for one in self.results for other in diagnosis_of(one).needs}
        others = {one.value for one in needs - {*self.diagnosis.needs} if one[:2] == need[:2]}
        return f"{need.value} (or {listed(sorted(others), 3)})" if others else need.value

    @property
    def _single_ops(self) -> dict[str, None]:
        diagnoses = map(diagnosis_of, (self.example, *self.results))
        return dict.fromkeys(one.ops[0] for one in diagnoses if len(one.ops) == 1 and not one.has_bystanders)


def group_findings(results: Iterable[Result], by: Grouping = Grouping.CAUSE) -> list[Finding]:
    groups: dict[object, list[Result]] = {}
    for result in results:
        groups.setdefault((result.backend, _key(result, by)), []).append(result)
    return sorted(map(Finding, groups.values()), key=_rank)


def phrase_for(need: Need) -> str:
    if need.trigger is Trigger.TYPE or (need.trigger is Trigger.EXTREMES and need.value):
        return need.value
    if need.trigger in _NAMING_PHRASES and need.name:
        return _NAMING_PHRASES[need.trigger].format(need.name)
    return _PHRASES.get(need.trigger) or (f"`{need.name}={need.value}`" if need.value else f"`{need.name}`")


def _key(result: Result, by: Grouping) -> object:
    if by is Grouping.CAUSE:
        return identity(result)
    case = result.case
    subject = {Grouping.OP: case.subject, Grouping.DTYPE: (case.subject, case.dtypes), Grouping.CASE: case.id}
    return (
        result.verdict,
        diagnosis_of(result).symptom,
        result.cause,
        bool(result.only_with_optimizer),
        subject[by],
    )


def _rarity(dtypes: Iterable[str]) -> int:
    """Gives the place of the rarest type among the common ones."""
    places = (_COMMON_TYPES.index(x) if x in _COMMON_TYPES else len(_COMMON_TYPES) for x in dtypes)
    return max(places, default=0)


def _plainness(result: Result) -> tuple[object, ...]:
    case, diagnosis = result.case, diagnosis_of(result)
    reduced = len(set(diagnosis.ops)), len(diagnosis.ops), _rarity(diagnosis.dtypes)
    return (
        len(result.before),
        diagnosis.is_borrowed,  # Its script would come from another case than its description.
        *reduced,
        len(case.ops),
        _rarity(case.dtypes),
        len(case.id),
        result.elements,
        case.id,
    )


def _rank(finding: Finding) -> tuple[object, ...]:
    """Within one harm, the finding that a model is likelier to meet comes first."""
    diagnosis = finding.diagnosis
    is_rare = _rarity(diagnosis.dtypes) >= len(_COMMON_TYPES) or any(map(domain_for, diagnosis.ops))
    # Nearly every model has constants and the optimiser on.
    obstacles = sum(need.trigger is not Trigger.CONSTANTS for need in diagnosis.needs) + (3 if is_rare else 0)
    return (
        finding.harm,
        obstacles - math.log2(min(finding.count, _MANY_CASES)),
        finding.example.id,
        finding.example.backend,
    )
