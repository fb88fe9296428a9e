"""The JIT against the interpreter, on a sample of each operator's cases. `tox -e exhaustive` takes all."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_once
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_reference.signatures import standard_operators, vendor_operators

SAMPLE = 6
PARSERS = ("ImageDecoder", "RegexFullMatch", "StringNormalizer", "StringSplit")


@pytest.fixture(scope="module")
def backend():
    with Backend("jit", timeout=300) as started:
        yield started


@pytest.mark.parametrize("op", standard_operators())
def test_the_jit_gives_what_the_interpreter_allows(backend, op):
    entries = list(select(Selection((op,), suites=("ops",), depth="smoke")))
    assert entries
    for entry in entries[:: -(-len(entries) // SAMPLE)]:
        found = try_once(build_case(entry.id), backend).judgement
        wanted = Verdict.UNSUPPORTED if op in PARSERS else Verdict.PASS
        assert found.verdict is wanted, (entry.id, found.detail)


def test_the_jit_runs_a_sample_of_the_vendors_cases(backend):
    """Their bodies are long, so `tox -e vendor` takes the rest."""
    sample = vendor_operators()[::4]
    assert len(sample) >= 10
    for op in sample:
        entry, *_ = select(Selection((op,), suites=("vendor",), depth="smoke"))
        found = try_once(build_case(entry.id), backend).judgement
        assert found.verdict is Verdict.PASS, (entry.id, found.detail)
