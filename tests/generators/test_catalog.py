"""Cases are listed without being built, and built from their rows without the interpreter."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import dtypecheck
from dtypecheck.judging.asking.trial import by_run
from dtypecheck.judging.outputs.grading import constrained_share, judge
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.answers import digest_of
from dtypecheck_generators.building import BrokenCase
from dtypecheck_generators.catalog import files
from dtypecheck_generators.catalog.filtering import listed_row
from dtypecheck_generators.catalog.rows import read_row
from dtypecheck_generators.curation.recording import recorded
from dtypecheck_generators.curation.verifying import problem_of
from dtypecheck_generators.lookup import build_row, exists, row_of, selected_rows
from dtypecheck_generators.variations.input_search import InputSearch
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.interpreter.operators import Operator, conventional

LATER = "Add-14/T=float32/ordinary+later-shapes"
SCALED = "graphs/product/float32,scaled-after/constant"


def modules_after(code, folder):
    script = f"import sys; from dtypecheck.cli import main; {code}; print(*sys.modules)"
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=folder, check=True
    )
    return set(ended.stdout.split())


def test_listing_imports_nothing_that_builds(tmp_path):
    arguments = [["list", "--op=Neg"], ["list", "-k", "mistyped"], ["list", LATER]]
    code = f"assert list(map(main, {arguments})) == [0, 2, 0]"
    modules = modules_after(code, tmp_path)
    assert "dtypecheck_generators.catalog" in modules
    assert not {"dtypecheck_generators.builder", "dtypecheck_reference.interpreter"} & modules


def test_no_run_imports_the_curation(tmp_path):
    run = f"['run', '-b', 'interpreter', '-j', '1', '--seed', '1', '{LATER}', '{SCALED}+c_3.one,rank-1']"
    modules = modules_after(f"assert main({run}) == 0", tmp_path)
    assert "dtypecheck_generators.variations.input_search" in modules
    assert "dtypecheck_generators.curation" not in modules


@pytest.mark.parametrize(
    "case_id",
    [
        "Add-14/T=int8/integer-overflow",
        LATER,
        "invalid/Concat-13/T=int64/mixed-inputs-int32",
        "SequenceInsert-11/S=seq.float32,T=float32,I=int32/ordinary",
        SCALED,
    ],
)
def test_a_listed_case_is_built_without_the_interpreter_or_the_checker(case_id, monkeypatch):
    row = listed_row(case_id)
    with monkeypatch.context() as patch:
        patch.setattr(Operator, "__call__", lambda *_: 1 / 0)
        patch.setattr(onnx.checker, "check_model", lambda *_, **__: 1 / 0)
        patch.setattr(onnx.shape_inference, "infer_shapes", lambda *_, **__: 1 / 0)
        case = build_row(row)
    assert case.digest.startswith(recorded(row).digest)
    assert (case.twin or case).expected[0] is not None


def test_each_set_of_inputs_is_interpreted_once(monkeypatch):
    calls, call = [], Operator.__call__
    monkeypatch.setattr(Operator, "__call__", lambda *given: calls.append(1) or call(*given))
    case = build_case(LATER)
    assert len(case.all_expected) == len(case.all_expected) == len(case.runs) > 2
    assert len(calls) == len(case.runs) - 1  # the last run repeats the first


def test_later_runs_are_searched_for_only_at_another_seed(monkeypatch):
    runs = len(build_case(LATER).runs)
    assert len(build_case(LATER, seed=1).runs) == runs
    monkeypatch.setattr(InputSearch, "_is_admitted", lambda *_: False)
    assert len(build_case(LATER, seed=1).runs) < len(build_case(LATER).runs) == runs


@pytest.mark.parametrize(
    "case_id",
    [f"{SCALED}+c_3.one,rank-1", f"{SCALED}+c_3.one+exposed-0", "Cast-13/T1=int8,T2=int16/constants"],
)
def test_an_id_that_the_catalog_lacks_still_builds(case_id):
    assert listed_row(case_id) is None
    assert [entry.id for entry in select(Selection(ids=(case_id,)))] == [build_case(case_id).id] == [case_id]


@pytest.mark.parametrize("name", ["c_3.one,nothing", "nothing", "c_3.one,", "../c_3.one", "rank-0"])
def test_a_neighbour_that_no_rule_gives_or_that_is_invalid_does_not_exist(name):
    assert not exists(f"{SCALED}+{name}")
    with pytest.raises(InvalidInput, match="did you mean"):
        build_case(f"{SCALED}+{name}")


def test_a_listed_neighbour_that_no_longer_builds_is_a_suite_error(tmp_path, monkeypatch):
    def rejected(*_, **__):
        raise InvalidInput("No.")

    monkeypatch.setattr(InputSearch, "other_shapes", rejected)
    selection = Selection(keyword="Add-14/T=float32/ordinary+later")
    with dtypecheck.run(tmp_path / "run.db", ["interpreter"], selection) as run:
        verdicts = {result.id: result.verdict for result in run.results()}
        assert dtypecheck.assess(run).exit_status == 3
    assert (verdicts[LATER], verdicts[LATER.replace("shapes", "values")]) == ("suite-error", "pass")


def test_other_bytes_than_the_rows_are_refused():
    row = row_of(LATER)._replace(digest="0" * 16)
    with pytest.raises(BrokenCase, match="digest"):
        build_row(row)
    assert "bytes" in problem_of(row)


def test_verifying_notices_a_wrong_answer_and_a_wrong_outline():
    exact, rounded = row_of("Neg-13/T=int32/ordinary"), row_of("Exp-13/T=float64/ordinary")
    exact, rounded = (row._replace(answer=row.answer._replace(digest="0" * 16)) for row in (exact, rounded))
    assert problem_of(exact)
    assert (bool(problem_of(rounded)), bool(problem_of(rounded, is_strict=True))) == (False, True)
    row = row_of("Neg-13/T=int32/ordinary")
    assert "other outputs" in problem_of(row._replace(notes=row.notes.replace('"]', ' whole"]')))


def test_what_an_answer_accepts_is_what_the_judge_passes():
    rows = [row for row in selected_rows(Selection(shard=(1, 300))) if row.answer]
    accepted = 0
    for row in rows:
        case = build_row(row)
        outputs = list(map(conventional, case.all_expected))
        if row.answer.accepts(outputs):
            accepted += 1
            assert {judge(run.expected, *rest).verdict for run, *rest in by_run(case, outputs)} == {"pass"}
        if row.answer.is_exact:
            assert (row.answer.constrained, row.answer.elements) == constrained_share(case.all_expected)
    assert accepted > len(rows) * 0.8


def test_an_answer_tells_outputs_apart_as_the_judge_does():
    x = np.array([0.0, np.nan], np.float32)
    assert digest_of([x]) == digest_of([np.array([0.0, -np.nan], np.float32)])
    others = [
        [x],
        [-x],
        [x.view(np.int32)],
        [x.reshape(1, 2)],
        [[x]],
        [x, None],
        [x, []],
        [[x], x],
        [[x, x]],
        [],
    ]
    assert len(set(map(digest_of, others))) == len(others)


def test_a_row_is_read_as_it_was_written_and_its_last_depth_holds_for_later_opsets():
    row = row_of(LATER)._replace(depths="1-2-0", correction="It was wrong.")
    assert read_row(row.line(), "ops") == row
    assert [row.depth(opset) for opset in (None, "all", 1, 2, 3, 99)] == [1, None, 2, None, 0, 0]


def test_the_catalog_leaves_room_in_a_wheel_of_10_mb():
    assert sum(path.stat().st_size for path in files.subjects().values()) < 8.5 * 10**6
