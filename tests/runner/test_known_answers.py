"""The catalog's answers spare a run the interpreter, and change no verdict."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck import Selection
from dtypecheck.runner import prepared
from dtypecheck.runs.answers import rebuilt
from dtypecheck_generators.answers import digest_of

DEVIOUS = Path(__file__).with_name("devious.py")
NEG = Selection(ids=("Neg-13/T=float32/ordinary", "Neg-13/T=bfloat16/ordinary"))
# With bounds, open elements, random outputs, strings, sequences, maps, later runs and invalid models.
OPS = ("Exp", "Mod", "Bernoulli", "SequenceAt", "ZipMap", "StringConcat", "TopK")
MIXED = Selection(ops=OPS, suites=("ops", "invalid"), opset=21, shard=(1, 6))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdicts(path, backend="onnxruntime", selection=NEG, **options):
    with dtypecheck.run(path, backend, selection, **options) as run:
        return sorted(result.verdict for result in run.results())


def test_a_first_run_interprets_neither_a_conventional_output_nor_a_refusal(interpreted):
    assert verdicts("run.db") == ["pass", "unsupported"]
    assert not interpreted
    assert verdicts("run.db", interpret_all=True) == ["pass", "unsupported"]
    assert interpreted == ["Neg"] * 2


def test_any_other_output_is_judged():
    assert "wrong-value" in verdicts("run.db", f"{DEVIOUS},fault=doubles")


def test_results_and_answers_are_those_of_a_run_that_interprets_all():
    def everything(**options):
        with dtypecheck.run("run.db", "onnxruntime", MIXED, **options) as run:
            return [
                (
                    result._replace(case=result.case._replace(packed_expected=None, packed_reasons=None))
                    if "Bernoulli" not in result.case.ops
                    else result.verdict,
                    [
                        values and digest_of(values)
                        for values in (run.expected(result.case), run.reasons(result.case))
                    ]
                    if result.case.exact
                    else len(run.expected(result.case)),
                )
                for result in run.results()
            ]

    assert everything() == everything(interpret_all=True)


def test_a_slip_of_the_interpreter_costs_only_its_case(monkeypatch):
    monkeypatch.setattr(prepared, "interpreted", lambda case: 1 / 0)
    assert verdicts("run.db", interpret_all=True) == ["suite-error"] * 2


def test_a_diff_compares_the_answers_that_both_runs_hold(cli):
    verdicts("some.db")
    verdicts("all.db", interpret_all=True)
    verdicts("other.db", interpret_all=True)
    assert cli("diff", "some.db", "all.db").status == 0
    with closing(sqlite3.connect("other.db")) as connection, connection:
        connection.execute("UPDATE cases SET expected = (SELECT expected FROM cases WHERE number = 1)")
    assert cli("diff", "all.db", "other.db").status == 1


@pytest.mark.parametrize("change", [{"digest": "0" * 32}, {"id": "Neg-13/T=bfloat16/gone"}, {"id": "../?"}])
def test_no_answer_is_given_for_a_case_that_this_version_does_not_build(change):
    with dtypecheck.run("run.db", "onnxruntime", NEG) as run:
        stored = next(run.results()).case
        assert rebuilt(stored, 0)
        assert run.expected(stored._replace(**change)) is None
