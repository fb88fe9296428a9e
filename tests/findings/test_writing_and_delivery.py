"""A fault in reading a model is one finding that names what it needs, and every command keeps that."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck.backends import Backend
from dtypecheck.backends.saved import SavedModel
from dtypecheck.cli import main
from dtypecheck.fuzzing.database import FailureDatabase, read_case
from dtypecheck.judging.examining import examine
from dtypecheck.judging.verdicts import Verdict
from dtypecheck.runner.prepared import from_record, prepared
from dtypecheck.runs.lookup import failing_findings
from dtypecheck.worker.frames import read_frame
from dtypecheck_generators import build_case
from dtypecheck_generators.building import unlisted_row

READER = Path(__file__).with_name("fussy_reader.py")
SUM, SPLIT, ADD = (f"{op}/T=float32/ordinary" for op in ("ReduceSum-13", "Split-13", "Sub-13"))
EXTERNAL = f"{READER},fault=external"


def run(tmp_path, backend, *ids):
    with dtypecheck.run(tmp_path / "run.db", backend, dtypecheck.Selection(ids=ids), jobs=1) as done:
        return {one.case.id: one for one in done.results()}, failing_findings(done)


def test_external_data_is_one_finding_among_cases_that_pass(tmp_path):
    failing = [f"{SUM}+external", f"{SUM}+external-each", f"{SPLIT}+external"]
    results, (finding,) = run(tmp_path, EXTERNAL, SUM, *failing, ADD, f"{ADD}+external")
    assert {name for name, one in results.items() if one.verdict is not Verdict.PASS} == set(failing)
    assert finding.only[0] == "only with external data"
    assert "FOLDER" in finding.example.detail


def test_external_data_is_a_need_where_another_bug_waits_behind_it(tmp_path):
    _, (finding,) = run(tmp_path, EXTERNAL, f"{SUM}+external", "ReduceMax-18/T=float32/ordinary+external")
    assert finding.count == 2


@pytest.mark.parametrize(
    ("fault", "case_id", "phrase"),
    [
        ("declared", "graphs/{}+declared-ranks", "`value_info` for inner values"),
        ("stale-dies", "{}+declared-stale", "a `value_info` that names no value"),
        ("imports", "graphs/{}+unused-imports", "an unused opset import"),
        ("ir-version", "{}+newer-ir", "a later IR version than it needs"),
        ("names", "{}+names-tensorflow", "these names of nodes and values"),
        ("unused", "graphs/{}+unused-input", "a value that no output depends on"),
    ],
)
def test_the_reducer_keeps_and_names_the_writing(tmp_path, fault, case_id, phrase):
    _, (finding,) = run(tmp_path, f"{READER},fault={fault}", case_id.format(ADD))
    assert finding.only == [f"only with {phrase}"]


def test_an_overridden_initializer_is_one_finding_in_any_operator(tmp_path):
    ids = (f"{SUM}+axes.overridden", "Reshape-14/T=float32/ordinary+shape.overridden")
    _, (finding,) = run(tmp_path, f"{READER},fault=overridden", *ids)
    assert (finding.count, finding.only[0]) == (2, "only with an initializer that is overridden")


def test_empty_names_at_the_end_are_a_need(tmp_path):
    case_id = "Squeeze-13/T=float32/ordinary+Squeeze.in-0.out-0.blanks"
    _, (finding,) = run(tmp_path, f"{READER},fault=blanks", case_id)
    assert finding.only == ["only with empty names for a node's last inputs or outputs"]


def test_a_writing_that_the_fault_does_not_need_is_shed(tmp_path):
    ids = [
        f"ReduceMin-18/T=float32/ordinary{variation}" for variation in ("", "+axes.overridden", "+external")
    ]
    results, (finding,) = run(tmp_path, f"{READER.with_name('planted.py')},faults=rank", *ids)
    assert finding.count == 3 and not any(one.diagnosis.needs for one in results.values())


def test_raising_on_a_stale_declaration_is_excused():
    with Backend(f"{READER},fault=stale") as backend:
        assert examine(build_case(f"{ADD}+declared-stale"), backend).result.verdict is Verdict.UNSPECIFIED


def test_a_backend_that_takes_no_path_gets_the_tensors_inside():
    with Backend("interpreter") as backend:
        assert examine(build_case(f"{SUM}+external"), backend).result.verdict is Verdict.PASS


def test_a_worker_without_the_files_neither_passes_nor_fails(monkeypatch):
    monkeypatch.setattr(SavedModel, "description", lambda _: {"path": "elsewhere/model.onnx", "size": 1})
    with Backend(EXTERNAL) as backend:
        result = examine(build_case(f"{SUM}+external"), backend).result
    assert result.verdict is Verdict.UNSUPPORTED and "cannot reach" in result.detail


def test_the_cache_and_the_fuzzers_folder_keep_the_delivery(tmp_path):
    row = unlisted_row(f"{SUM}+external-each")
    first = prepared(row, 0)
    assert from_record(row, 0, *read_frame(io.BytesIO(first.record()))).order == first.order
    assert read_case(FailureDatabase(tmp_path).keep(first.case, "kept", 0)).external is first.case.external


def test_a_repro_opens_the_files(tmp_path):
    assert main(["repro", f"{SUM}+external", "-b", EXTERNAL, "-o", str(tmp_path)]) == 0
    assert subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True).returncode == 1
    assert json.loads((tmp_path / "case.json").read_bytes())["external"] == "one-file"


def test_an_export_fails_in_check_as_the_case_does_in_run(tmp_path):
    assert main(["export", str(tmp_path), f"{SUM}+external"]) == 0
    assert main(["check", str(tmp_path / f"{SUM}+external"), "-b", EXTERNAL]) == 1
