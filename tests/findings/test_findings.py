"""Planted faults must come out as one finding each, with the right nodes, needs and rank."""

import itertools
import json
import tomllib
from pathlib import Path

import pytest

from dtypecheck import build_case, open_run
from dtypecheck.backends import Backend
from dtypecheck.cli import main
from dtypecheck.findings.diagnosing import Diagnoser
from dtypecheck.findings.grouping import group_findings
from dtypecheck.findings.harm import Harm
from dtypecheck.findings.passes.settings import omissions
from dtypecheck.judging.examining import examine
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_reference.interpreter.evaluation import Scope

PLANTED = Path(__file__).with_name("planted.py")
# From the worst on: title, harm, cause, what it needs, and cases that show it. The first is the plainest.
FAULTS = {
    "relu": (
        "Relu",
        Harm.SILENT,
        "",
        [],
        [
            "Relu-14/T=float32/ordinary",
            "Relu-14/T=float16/edges",
            "Relu-14/T=int32/ordinary",
            "graphs/clamp-pair/float32,Relu+Clip/constant",
            "graphs/lenet-stage/float32/constant",
        ],
    ),
    "transposed": (
        "Transpose + MatMul",
        Harm.SILENT,
        "",
        [],
        [
            "graphs/product/float32,transposed-left/constant",
            "graphs/product/float32,transposed-left/fed",
        ],
    ),
    "alpha": (
        "LeakyRelu",
        Harm.SILENT,
        "ignores alpha",
        [],
        ["graphs/conv-then/float32,LeakyRelu/constant", "graphs/qdq/int8,LeakyRelu,same/constant"],
    ),
    "strings": (
        "Gather",
        Harm.SILENT,
        "",
        ["only with string"],
        [
            "Gather-13/T=string,Tind=int64/edges",
            "graphs/movement-pair/string,Gather+Tile/constant",
            "graphs/movement-pair/string,Slice+Gather/constant",
        ],
    ),
    "dies": ("Ceil", Harm.CRASH, "", ["only with an empty tensor"], ["Ceil-13/T=float32/empty-inner"]),
    "nan": ("Sqrt", Harm.EXTREME, "", ["only with infinities"], ["Sqrt-13/T=float32/special"]),
    "raises": ("Floor", Harm.LOUD, "", ["only with an empty tensor"], ["Floor-13/T=float32/empty-inner"]),
    "single": (
        "Exp, Log",
        Harm.SLIGHT,
        "went through float32",
        ["only with float64"],
        ["Exp-13/T=float64/ordinary", "Log-13/T=float64/ordinary", "Log-13/T=float64/edges"],
    ),
    "zero": (
        "Transpose",
        Harm.CORNER,
        "lost the sign of zero",
        ["only with -0 or subnormals"],
        ["Transpose-21/T=float32/special"],
    ),
}
BACKEND = f"{PLANTED},faults={'+'.join(FAULTS)}"


def findings_of(backend, ids):
    with Backend(backend) as worker:
        diagnoser, results = Diagnoser(worker), []
        for case in map(build_case, ids):
            result, trial = examine(case, worker, confirm=False)
            assert result.verdict.fails(), case.id
            results.append(diagnoser.diagnosed(result, case, trial))
    return group_findings(results)


@pytest.fixture(scope="module")
def run_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "run.db"
    ids = [case_id for *_, cases in FAULTS.values() for case_id in cases]
    assert main(["run", *ids, "-b", BACKEND, "-j", "1", "-o", str(path)]) == 1
    return path


@pytest.fixture(scope="module")
def findings(run_file):
    with open_run(run_file) as run:
        return group_findings(result for result in run.results() if result.verdict.fails())


def test_each_fault_is_one_finding_and_the_worst_comes_first(findings):
    seen = [(one.title, one.harm, one.cause, one.only, {r.id for r in one.results}) for one in findings]
    assert seen == [(*facts, set(cases)) for *facts, cases in FAULTS.values()]


def test_the_example_is_the_plainest_case(findings):
    assert findings[0].example.id == "Relu-14/T=float32/ordinary"
    assert findings[3].example.id == "Gather-13/T=string,Tind=int64/edges"


def test_an_id_does_not_depend_on_the_selection(findings):
    (alone,) = findings_of(BACKEND, FAULTS["strings"][-1][-1:])
    assert alone.id == findings[3].id


def test_values_that_only_look_saturated_have_no_cause_and_join_no_operators():
    ids = ["Add-14/T=int8/ordinary", "Cast-21/T1=int32,T2=int8/ordinary"]
    found = findings_of(f"{PLANTED},faults=saturates", ids)
    assert sorted((one.title, one.cause) for one in found) == [("Add", ""), ("Cast", "")]


def test_a_fault_of_every_operator_is_one_finding():
    ids = ["Abs-13/T=int64/edges", "Concat-13/T=int64/edges", "Identity-16/V=optional.int64/edges"]
    (found,) = findings_of(f"{PLANTED},faults=narrow", ids)
    assert (found.title, found.cause) == ("any operator", "went through int32")


def test_a_crash_on_the_valid_twin_of_an_invalid_model_joins_the_crash_on_valid_ones():
    ids = ["Sin-22/T=float32/ordinary", "invalid/Sin-22/T=float32/disallowed-input-int32"]
    (found,) = findings_of(f"{PLANTED},faults=kills", ids)
    assert (found.title, found.harm, found.count, found.example.id) == ("Sin", Harm.CRASH, 2, ids[0])


def test_an_error_on_local_functions_is_one_finding_whatever_they_hold():
    ids = [f"graphs/{name}/T=float32/ordinary+function-defaults" for name in ("RNN-14", "Transpose-25")]
    ids.append("graphs/product/float32,gemm-transposed/constant+function-defaults")
    (found,) = findings_of(f"{PLANTED},faults=functions", ids)
    assert (found.count, found.only) == (3, ["only with a local function"])


def test_a_faulty_loop_takes_the_blame_from_the_nodes_in_it():
    ids = [f"graphs/{name}/T=float32/ordinary+loop-once" for name in ("Conv-11", "Softmax-13")]
    (found,) = findings_of(f"{PLANTED},faults=loop", ids)
    assert found.title == "Loop"


def test_an_update_of_a_baseline_writes_one_entry_for_each_finding(run_file, findings, tmp_path):
    path = tmp_path / "known.toml"
    assert main(["show", str(run_file), "--baseline", str(path), "--update-baseline"]) == 0
    reasons = [entry["reason"] for entry in tomllib.loads(path.read_text(encoding="utf-8"))["known"]]
    assert sorted(reason.partition(":")[0] for reason in reasons) == sorted(one.title for one in findings)


@pytest.mark.parametrize("written, entries", [(["Ours."], 1), (["Ours.", "Theirs."], 3)])
def test_new_cases_of_a_known_finding_take_its_reason_if_it_has_one(run_file, tmp_path, written, entries):
    path, ids = tmp_path / "known.toml", FAULTS["relu"][-1]
    start = f'[[known]]\nbackend = "{Path(BACKEND).name}"\nverdict = "wrong-value"\ncpu-dependent = true\n'
    tables = (
        f'{start}reason = "{reason}"\ncases = ["{case_id}"]\n'
        for reason, case_id in zip(written, ids, strict=False)
    )
    path.write_text("format = 2\nedition = 2\n" + "".join(tables), encoding="utf-8")
    assert main(["show", str(run_file), "--baseline", str(path), "--update-baseline"]) == 0
    known = tomllib.loads(path.read_text(encoding="utf-8"))["known"]
    assert len(known) == len(FAULTS) - 1 + entries
    assert [entry["reason"] for entry in known[: len(written)]] == written


def test_show_takes_a_finding(run_file, findings, capsys):
    assert main(["show", str(run_file), findings[3].id]) == 1
    shown = capsys.readouterr().out
    assert all(case_id in shown for case_id in FAULTS["strings"][-1])
    assert "Relu" not in shown
    assert main(["show", str(run_file), "0123456789"]) == 2
    assert "has no finding 0123456789" in capsys.readouterr().err


def test_repro_takes_a_finding_of_a_run_and_starts_only_a_backend_that_it_is_given(
    run_file, findings, tmp_path, capsys
):
    command = ["repro", findings[0].id, "--run", str(run_file), "-o", str(tmp_path), "--seconds", "0"]
    assert main(command) == 2
    assert "if you trust it" in capsys.readouterr().err
    assert main([*command, "-b", BACKEND]) == 0
    assert "Relu (float32): wrong-value" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_repro_takes_a_finding_of_the_last_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DTYPECHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("DTYPECHECK_LAST_FINDINGS")
    monkeypatch.chdir(tmp_path)
    assert main(["repro", "0123456789"]) == 2
    assert "--run RUN" in capsys.readouterr().err
    main(["run", "Relu-14/T=float32/ordinary", "-b", BACKEND, "--seed", "5", "--json", "out.json"])
    (result,) = json.loads(Path("out.json").read_bytes())["results"]
    assert main(["repro", result["finding"], "--seconds", "0"]) == 0
    assert "Relu-14/T=float32/ordinary, seed 5" in Path("repro/report.md").read_text(encoding="utf-8")


def test_repro_of_a_run_writes_a_folder_for_each_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = [*FAULTS["relu"][-1][:2], *FAULTS["raises"][-1]]
    main(["run", *ids, "-b", BACKEND, "-j", "1", "-o", "run.db", "--json", "out.json"])
    wanted = {result["finding"] for result in json.loads(Path("out.json").read_bytes())["results"]}
    assert main(["repro", "run.db", "-b", BACKEND, "-o", "all", "--seconds", "0"]) == 0
    assert {path.parent.name for path in Path("all").glob("*/repro.py")} == wanted
    index = Path("all/findings.md").read_text(encoding="utf-8")
    assert len(wanted) == 2 and index.index("`Relu`") < index.index("`Floor`")


def test_repro_of_a_case_needs_a_backend(capsys):
    assert main(["repro", "Relu-14/T=float32/ordinary"]) == 2
    assert "-b" in capsys.readouterr().err


@pytest.mark.parametrize("case_id", ["Loop-13/V=bool/ordinary", "Loop-13/V=bool/ordinary+later-values"])
def test_an_edit_that_lets_a_loop_run_away_is_given_up_after_few_iterations(case_id, monkeypatch):
    draft, steps, step = CaseEditor.from_case(build_case(case_id)), itertools.count(), Scope.step

    def counted(*arguments):
        assert next(steps) < 1000
        return step(*arguments)

    monkeypatch.setattr(Scope, "step", counted)
    without = {need.name: edit for need, edit in omissions(draft).items()}
    assert without["M"](draft).case(case_id) is None
    assert draft.case(case_id) is not None


def test_a_part_that_starts_from_an_empty_sequence_of_no_known_type_is_no_case():
    draft = CaseEditor.from_case(build_case("SequenceLength-11/S=seq.float32/mixed"))
    (name,) = draft.operands
    assert with_values(draft, {name: []}).case("typed") is not None
    draft.kinds.clear()
    assert with_values(draft, {name: []}).case("untyped") is None
