"""The one notion of "the same fault", by which the reducer keeps an edit and findings are grouped."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from dtypecheck_reference.signatures import operator_spellings

from ..backends.outcomes import ErrorSiteKind
from ..judging.asking.trial import Trial
from ..judging.diagnosis import Symptom
from ..judging.verdicts import Verdict

# Quoted names, shapes, dumps of graphs, types and numbers differ between two reports of one fault.
_PARTICULARS = re.compile(
    r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\([^()]*\)|\{[^{}]*\}|\{.*"""
    r"""|\b(bool|string|float|double|nan|inf)\b|-?[\w.]*\d[\w.,+-]*"""
)
_WORD = re.compile(r"\b[A-Z]\w*\b(?![.(])")
_WORDS_OF_A_SPECIFIC_ERROR = 8  # Fewer may say no more than that loading failed.


def symptom_of(trial: Trial) -> Symptom:
    """Where the place of an error says enough, its words are left out: they change with what wraps them."""
    verdict, failure = trial.judgement.verdict, trial.failure
    if failure is None:
        return Symptom(verdict)
    if failure.site.place and failure.site.kind is not ErrorSiteKind.CODE:
        return Symptom(verdict, site=failure.site)
    return Symptom(verdict, without_particulars(failure.message), failure.site)


def speaks_of_no_operator(trial: Trial, ops: Iterable[str]) -> bool:
    """Tells whether loading failed in code for any graph, as far as a message without a place can show."""
    failure = trial.failure
    if failure is None or failure.phase != "load" or trial.judgement.verdict is not Verdict.ERROR:
        return False
    is_specific = len(symptom_of(trial).message.split()) >= _WORDS_OF_A_SPECIFIC_ERROR
    return is_specific and set(_WORD.findall(failure.message)).isdisjoint(ops)


def are_alike(first: Symptom, second: Symptom) -> bool:
    """One mistake gives a wrong value on one input and a wrong shape on another."""
    return first == second or {first.verdict, second.verdict} == {Verdict.WRONG_VALUE, Verdict.WRONG_SHAPE}


def without_particulars(message: str) -> str:
    """Also leaves out the names of operators, unless they are names in the runtime's code."""
    plain = _WORD.sub(lambda word: "" if word[0] in _operators() else word[0], message[:400])
    count = 1
    while count:  # Brackets may be nested.
        plain, count = _PARTICULARS.subn("", plain)
    return " ".join(plain.split())[:200]


@cache
def _operators() -> frozenset[str]:
    return frozenset(operator_spellings())
