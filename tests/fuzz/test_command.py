import json
import multiprocessing
from pathlib import Path

import onnx
import pytest

from dtypecheck.cli import main
from dtypecheck.fuzzing.database import FailureDatabase, read_case
from dtypecheck.fuzzing.drawing import examples
from dtypecheck_generators import Selection
from dtypecheck_generators.fuzz import CaseSpace

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
NARROW_ADD = f"{MUTANT},op=Add,dtype=int64,fault=via-int32"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fuzz(backend, *arguments):
    status = main(["fuzz", "-b", backend, "--json", "out.json", *arguments])
    return status, json.loads(Path("out.json").read_text("utf-8"))


def kept():
    return sorted(Path("fuzz-failures").iterdir())


def test_a_planted_fault_is_reported_once_kept_and_replayed(capsys):
    status, report = fuzz(NARROW_ADD, "--op", "Add", "--dtype", "int64", "--count", "40", "--shrink", "60")
    (fault,) = report["results"]
    assert (status, report["examples"]) == (1, 40)
    assert (fault["ops"], fault["verdict"], fault["dtypes"]) == (["Add"], "wrong-value", ["int64"])
    assert fault["count"] > 5
    assert capsys.readouterr().out.count("dtypecheck repro") == 1
    assert kept() == [Path(fault["folder"])]
    assert main(["repro", fault["folder"], "-b", NARROW_ADD, "--seconds", "0"]) == 0

    status, again = fuzz(NARROW_ADD, "--count", "0")
    assert (status, [one["folder"] for one in again["results"]]) == (1, [fault["folder"]])
    status, cured = fuzz("interpreter", "--count", "0")
    assert (status, cured["replayed"], kept()) == (0, 1, [Path(fault["folder"])])


def test_a_fault_that_breaks_later_nodes_is_put_down_to_its_own():
    backend = f"{MUTANT},op=Neg,dtype=int64,fault=gives-int32"
    _, report = fuzz(backend, "--op", "Neg", "--dtype", "int64", "--start", "1", "--count", "20")
    assert [(one["ops"], one["verdict"]) for one in report["results"]] == [(["Neg"], "wrong-dtype")]
    assert [node.op_type for node in onnx.load(kept()[0] / "model.onnx").graph.node] == ["Neg"]


def test_the_jit_passes_and_nothing_is_kept():
    status, report = fuzz("jit", "--count", "60")
    assert (status, report["results"]) == (0, [])
    assert report["backends"]["jit"]["verdicts"]["pass"] > 50
    assert not Path("fuzz-failures").exists()


@pytest.mark.parametrize("selection", [Selection(), Selection(("TreeEnsembleClassifier",))])
def test_examples_that_another_process_draws_are_the_same(selection):
    drawn = [example.case() for example in examples(selection, 5, range(3, 103))]
    assert [case.id for case in drawn] == [f"fuzz/5/{number}" for number in range(3, 103)]
    space = CaseSpace(selection)
    assert [case.digest for case in drawn] == [space.example(5, number).digest for number in range(3, 103)]
    assert not multiprocessing.active_children()


def test_time_bounds_the_run():
    assert fuzz("interpreter", "--seconds", "0", "--count", "1000")[1]["examples"] == 0


def test_a_fault_in_drawing_is_ours_and_the_run_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(CaseSpace, "graph", lambda self, chooser: 1 // 0)
    status, report = fuzz("interpreter", "--op", "Abs", "--seed", "4", "--count", "6")
    assert (status, [(one["verdict"], one["count"]) for one in report["results"]]) == (
        3,
        [("suite-error", 3)],
    )
    assert report["backends"]["interpreter"]["verdicts"] == {"pass": 3, "suite-error": 3}
    assert "--op Abs --seed 4 --start 1 --count 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "Sin", "--dtype", "bool"], "No operator"),
        (["--seconds", "nan"], "number of seconds"),
        (["--database", "file/below"], "not a folder"),
        (["--database", "broken"], "repair or remove"),
    ],
)
def test_bad_input_is_refused(arguments, message, capsys):
    Path("file").write_bytes(b"")
    Path("broken/one").mkdir(parents=True)
    Path("broken/one/case.json").write_bytes(b"{}")
    assert main(["fuzz", "-b", "interpreter", "--count", "1", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_fault_that_needs_two_nodes_keeps_both():
    Path("fuser.py").write_text(
        "from dtypecheck_reference import interpreter\n"
        "def prepare(model, device):\n"
        "    if {'Neg', 'Abs'} <= {node.op_type for node in model.graph.node}:\n"
        "        raise RuntimeError('cannot fuse')\n"
        "    return interpreter.prepare(model)\n",
        "utf-8",
    )
    _, report = fuzz("fuser.py", "--op", "Neg,Abs", "--dtype", "int8", "--count", "80", "--shrink", "0")
    (fault,) = report["results"]
    assert {"Abs", "Neg"} <= set(fault["ops"])
    assert fault["count"] > 1


@pytest.mark.parametrize("op", ["SequenceInsert", "OptionalHasElement", "Identity", "Loop", "Concat"])
def test_a_kept_case_is_read_back_as_it_was(op):
    space, database = CaseSpace(Selection(ops=(op,))), FailureDatabase(Path("kept"))
    for number in range(8):
        case = space.example(0, number)
        assert read_case(database.keep(case, op, 0)).digest == case.digest
