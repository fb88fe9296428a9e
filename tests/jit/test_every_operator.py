"""The JIT against the interpreter, on a sample of each operator's cases. `tox -e exhaustive` takes all."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.trial import try_once
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators import Case, Selection
from dtypecheck_generators.suites.matrix import selected_plans
from dtypecheck_reference.signatures import operator_versions

SAMPLE = 6
PARSERS = ("ImageDecoder", "RegexFullMatch", "StringNormalizer", "StringSplit")
SLOW_TO_LIST = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")


@pytest.fixture(scope="module")
def backend():
    with Backend("jit", timeout=300) as started:
        yield started


@pytest.mark.parametrize("op", operator_versions())
def test_the_jit_gives_what_the_interpreter_allows(backend, op):
    dtypes = ("float64",) * (op in SLOW_TO_LIST)
    plans = list(selected_plans(Selection((op,), dtypes, ("ops",), depth="smoke")))
    assert plans
    for plan in plans[:: -(-len(plans) // SAMPLE)]:
        found = try_once(Case.of(plan.entry, plan.build(0), plan.edition), backend).judgement
        wanted = Verdict.UNSUPPORTED if op in PARSERS else Verdict.PASS
        assert found.verdict is wanted, (plan.entry.id, found.detail)
