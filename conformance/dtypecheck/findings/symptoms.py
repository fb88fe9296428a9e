"""The one notion of "the same fault", by which the reducer keeps an edit and findings are grouped."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from dtypecheck_reference.signatures import operator_spellings

from ..backends.exits import STRAY_ACCESSES
from ..backends.outcomes import ErrorSiteKind
from ..judging.asking.trial import Trial
from ..judging.diagnosis import Symptom
from ..judging.verdicts import Verdict

# Quoted names, shapes, dumps of graphs, types and numbers differ between two reports of one fault.
# An apostrophe within a word opens no quotation.
_PARTICULARS = re.compile(
    r"""\b\w+: -?\d[\w.+-]*|(?<!\w)'[^']*'|"[^"]*"|\[[^\]]*\]|\([^()]*\)|\{[^{}]*\}|\{.*"""
    r"""|\b(bool|string|half|float|double|nan|inf)\b|-?[\w.]*\d[\w.,+-]*"""
)
# A compiler quotes its own operations as in 'dialect.name', and fails on each in the same words.
_QUOTED_OPERATION = re.compile(r"\b(?:op|operation) '([a-z_]+(?:\.[a-z_]\w*)+)'")
# It is chance whether a stray access meets a fault at once, or is found later by one of glibc's checks.
_DAMAGED_HEAP = re.compile(
    r"\b(free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or|corrupted (size|double)"
)
_WORD = re.compile(r"\b[A-Z]\w*\b(?![.(])")
_LONGEST = 400  # A longer message is cut, between two words.
_WORDS_OF_A_SPECIFIC_ERROR = 8  # Fewer may say no more than that loading failed.


def symptom_of(trial: Trial) -> Symptom:
    """Where the place of an error says enough, its words are left out: they change with what wraps them."""
    verdict, failure = trial.judgement.verdict, trial.failure
    if failure is None:
        return Symptom(verdict)
    if verdict is Verdict.CRASH and (
        failure.exit_code in STRAY_ACCESSES or _DAMAGED_HEAP.search(failure.message)
    ):
        return Symptom(verdict, "The worker died of a bad access to memory.")
    if failure.site.place and failure.site.kind is not ErrorSiteKind.CODE:
        return Symptom(verdict, site=failure.site)
    return Symptom(verdict, without_particulars(failure.message), failure.site)


def speaks_of_no_operator(trial: Trial, ops: Iterable[str]) -> bool:
    """Tells whether code for any graph failed to load or to write it, as far as a message can show."""
    failure, verdict = trial.failure, trial.judgement.verdict
    if failure is None:
        return False
    if verdict is not Verdict.INVALID_MODEL and (verdict, failure.phase) != (Verdict.ERROR, "load"):
        return False
    is_specific = len(symptom_of(trial).message.split()) >= _WORDS_OF_A_SPECIFIC_ERROR
    return is_specific and set(_WORD.findall(failure.message)).isdisjoint(ops)


def are_alike(first: Symptom, second: Symptom) -> bool:
    """One mistake gives a wrong value on one input and a wrong shape on another."""
    return first == second or {first.verdict, second.verdict} == {Verdict.WRONG_VALUE, Verdict.WRONG_SHAPE}


def without_particulars(message: str) -> str:
    """Also leaves out the names of operators, unless they are names in the runtime's code."""
    start = message if len(message) <= _LONGEST else message[:_LONGEST].rpartition(" ")[0]
    plain = _WORD.sub(lambda word: "" if word[0] in _operators() else word[0], start)
    count = 1
    while count:  # Brackets may be nested.
        plain, count = _PARTICULARS.subn("", plain)
    operations = _QUOTED_OPERATION.findall(start)
    # A message repeats itself for each node that fails, and for each scope around the node.
    return " ".join(dict.fromkeys([*operations, *plain.split()]))[:200]


@cache
def _operators() -> frozenset[str]:
    return frozenset(operator_spellings())
