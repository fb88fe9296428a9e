"""Putting hypotheses to the test: the backend gets fresh inputs, and has to go wrong as they predict."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from dtypecheck_reference.dtypes import dtype_of

from ...judging.diagnosis import Cause, Need
from ...judging.verdicts import WRONG_RESULTS, Verdict
from ..operands import data_names
from ..reducer import Attempt, Reducer, Removal
from .evidence import evidence_in, would_be_wrong
from .fresh_inputs import Redraw, with_fresh_inputs
from .hypotheses import Hypothesis, arithmetic_hypotheses
from .misreadings import misreadings, zero_defaults

_MOST_DRAWS = 12
_DRAWS_FOR_A_FIRST_SIGN = 4
_WEIGHT_OF_OTHER_OUTPUTS = 2  # A wrong tensor of strings counts as so many wrong elements.


class Explanation(NamedTuple):
    confirmed: Hypothesis | None = None
    suspect: Cause | None = None  # It fits, but too few results on fresh inputs are wrong to test it.


def explanation_of(reducer: Reducer, needs: Mapping[Need, Removal]) -> Explanation:
    """Other inputs cannot test most claims about a shape, so only a wrong default explains one."""
    failure = reducer.best
    hypotheses = zero_defaults(needs)
    if failure.verdict is Verdict.WRONG_VALUE:
        hypotheses = itertools.chain(hypotheses, arithmetic_hypotheses(failure), misreadings(failure, needs))
    return _first_confirmed(reducer, hypotheses)


def confirmed_narrowing(reducer: Reducer) -> Hypothesis | None:
    if reducer.best.verdict is not Verdict.WRONG_VALUE:
        return None
    return _first_confirmed(
        reducer, (one for one in arithmetic_hypotheses(reducer.best) if one.cause.is_narrowing)
    ).confirmed


def _first_confirmed(reducer: Reducer, hypotheses: Iterable[Hypothesis]) -> Explanation:
    failure = reducer.best
    if failure.verdict not in WRONG_RESULTS or failure.case.later:
        return Explanation()
    fresh, suspect = cache(partial(fresh_attempt, reducer)), None
    for one in hypotheses:
        if one.fits(failure) and (predicted := _predicted(one, failure, fresh)) is not None:
            if predicted >= one.least_wrong:
                return Explanation(one)
            suspect = suspect or one.cause
    return Explanation(suspect=suspect)


def fresh_attempt(reducer: Reducer, redraw: Redraw, number: int) -> Attempt | None:
    """Returns None if no valid case has other data."""
    editor = reducer.editor
    names, tensors = data_names(editor), editor.tensors
    if number % 3 == 2 and all(dtype_of(x).is_integer for x in tensors.values()):
        names = names[:1]  # Another exponent or factor would make an integer result overflow.
    elif number % 4 >= 2 and len(editor.nodes) > 1:  # Other constants may leave the result open.
        names = [name for name in names if name in editor.feeds] or names
    several = [name for name in names if name not in tensors or tensors[name].size > 1]
    for chosen in dict.fromkeys([tuple(names), tuple(several)]):  # A single number may have a narrow domain.
        if (attempt := reducer.ask(with_fresh_inputs(editor, chosen, redraw, number))) is not None:
            return attempt if attempt.case.digest != reducer.best.case.digest else None
    return None


def _predicted(
    hypothesis: Hypothesis, failure: Attempt, fresh: Callable[[Redraw, int], Attempt | None]
) -> int | None:
    """Counts the wrong elements that it predicts on fresh inputs. Returns None if one of those refutes it."""
    predicted, first = 0, evidence_in(failure)
    for number, redraw in zip(range(_MOST_DRAWS), itertools.cycle(hypothesis.redraws)):
        is_settled = predicted >= hypothesis.least_wrong and number >= len(hypothesis.redraws)
        if is_settled or (not predicted and number == _DRAWS_FOR_A_FIRST_SIGN):
            break
        if (attempt := fresh(redraw, number)) is None or attempt.trial.outputs is None:
            continue
        if attempt.verdict in WRONG_RESULTS:
            if not hypothesis.fits(attempt):
                return None
            evidence = evidence_in(attempt)
            if evidence and first and hypothesis.alter:
                predicted += evidence.support_for(hypothesis.alter, first)
            else:
                predicted += int(evidence.wrong.sum()) if evidence else _WEIGHT_OF_OTHER_OUTPUTS
        elif hypothesis.alter and would_be_wrong(attempt, hypothesis.alter):
            return None
    return predicted
