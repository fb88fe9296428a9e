"""Ways for a backend or a run to go wrong, none of which may end in OK."""

import json
import subprocess
import sys
import time
from pathlib import Path

import onnx
import onnx.parser
import pytest

from dtypecheck import UsageError, open_run, update_baseline
from dtypecheck.baselines import load_baseline
from dtypecheck.runs.writer import RunFilePaths, locked_for_writing
from dtypecheck.terminal import progress

DEVIOUS = Path(__file__).with_name("devious.py")
MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
CASE = "Add-14/T=float32/ordinary"
SOME = ["--op", "Add", "--dtype", "float32", "--suite", "ops", "--opset", "21", "-j", "1"]
ALIKE = [f"{op}/T=float32/ordinary" for op in ("Neg-13", "Abs-13", "Relu-14", "Floor-13", "Ceil-13")]


def backend(fault):
    return f"{DEVIOUS},fault={fault}"


def results(path="r.json"):
    return json.loads(Path(path).read_text(encoding="utf-8"))["results"]


def script_status(folder="repro"):
    return subprocess.run(
        [sys.executable, Path(folder, "repro.py")], capture_output=True, check=False
    ).returncode


@pytest.fixture
def model(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "neg.onnx")
    return tmp_path / "neg.onnx"


@pytest.mark.parametrize(
    ("fault", "first", "needed"), [("third", "crash", 2), ("first-buffer", "wrong-value", 1)]
)
def test_a_failure_after_other_cases_is_unstable_and_can_be_replayed(cli, fault, first, needed):
    label = f"{backend(fault)},cure={Path('cure').resolve()}"
    ended = cli("run", *ALIKE, "-b", label, "-j", 1, "-o", "r.db", "--json", "r.json")
    assert ended.status == 1
    assert "unstable" in ended.out and "--after" in ended.out
    found = next(result for result in results() if result["verdict"] == "unstable")
    assert found["detail"].startswith(first) and found["before"]

    shown = cli("repro", found["id"], "-b", label, "--run", "r.db")
    assert "unstable" in shown.out
    assert len(list(Path("repro").glob("before_*"))) == needed
    assert script_status() == 1
    Path("cure").touch()
    assert script_status() == 0


def test_repro_shrinks_a_long_sequence_and_guesses_one_if_it_is_given_none(cli):
    others = [f"Abs-13/T={dtype}/ordinary" for dtype in ("int8", "int16", "int32", "int64", "uint8")]
    after = [word for case_id in (others[0], ALIKE[1], *others[1:]) for word in ("--after", case_id)]
    cli("repro", ALIKE[0], "-b", backend("first-buffer"), *after)
    kept = [json.loads(path.read_bytes())["id"] for path in Path("repro").glob("before_*/case.json")]
    assert kept == [ALIKE[1]]
    assert "unstable" in cli("repro", CASE, "-b", backend("third")).out


def test_an_entry_for_an_unstable_case_is_never_stale_and_hides_no_other_operator(cli):
    run = ["run", "-b", backend("first-buffer"), "-j", 1, "--baseline", "known.toml"]
    assert cli(*run, *ALIKE[:2], "--update-baseline").status == 0
    (entry,) = load_baseline("known.toml").known
    assert (entry.kinds, entry.cases) == (("unstable",), (ALIKE[1],))
    assert cli(*run, *ALIKE[:2]).status == 0
    assert cli(*run, ALIKE[1]).status == 0
    assert cli(*run, *ALIKE[2:4]).status == 1


@pytest.mark.parametrize(
    ("fault", "selection", "words"),
    [
        ("no-library", ALIKE[:2], "libfoo.so.3"),
        ("raises", ALIKE[:2], "the kernel table is empty"),
        ("raises", ["--op", "Neg", "--suite", "ops"], "each of its first 20 cases"),
        ("doubles", ALIKE[:2], "no trivial"),
        ("", ["Sub-14/T=float32/ordinary"], "no case ran"),
    ],
)
def test_a_backend_that_did_not_work_updates_no_baseline(refusal, fault, selection, words):
    cases = json.dumps([*ALIKE[:2], "Sub-14/T=float32/ordinary"])
    text = f'format = 1\n# Reported.\n[[known]]\nverdict = "crash"\nreason = "r"\ncases = {cases}\n'
    Path("known.toml").write_text(text, encoding="utf-8")
    label, flags = backend(fault) if fault else DEVIOUS, ["--baseline", "known.toml", "--update-baseline"]
    assert words in refusal("run", *selection, "-b", label, "-j", 1, "-o", "r.db", *flags)
    kept = RunFilePaths(Path("r.db")).working if "first 20" in words else "r.db"
    assert words in refusal("show", kept, *flags)
    with open_run(kept) as run, pytest.raises(UsageError, match=words):
        update_baseline(run, "known.toml")
    assert Path("known.toml").read_text(encoding="utf-8") == text


def test_a_working_backend_that_fails_the_whole_selection_updates_the_baseline(cli):
    run = ["run", "Max-13/T=float32/special", "-b", backend("nan-aborts"), "--baseline", "known.toml"]
    assert cli(*run, "--update-baseline").status == 0
    assert load_baseline("known.toml").known[0].kinds == ("crash",)


@pytest.mark.parametrize(("fault", "verdict"), [("nan-aborts", "crash"), ("nan-hangs", "timeout")])
def test_dying_or_hanging_on_an_open_input_fails(cli, fault, verdict):
    arguments = ["Max-13/T=float32/special", "-b", backend(fault), "--timeout", 2, "--json", "r.json"]
    assert cli("run", *arguments).status == 1
    assert [result["verdict"] for result in results()] == [verdict]


def test_a_backend_that_runs_nothing_is_bad_usage_in_every_command(cli, model):
    label = backend("no-library")
    for command in (
        ["run", CASE, "-b", label, "-o", "a.db"],
        ["run", CASE, "-b", label, "-o", "b.db"],
        ["diff", "a.db", "b.db"],
        ["check", model, "-b", label],
        ["fuzz", "-b", label, "--count", 3],
        ["sweep", "Neg", "--dtype", "float16", "-b", label],
    ):
        ended = cli(*command)
        assert (ended.status, "libfoo.so.3" in ended.err) == (2, True), ended
        assert "no case ran" in ended.out.splitlines()[-1]


def test_a_sound_backend_that_declines_the_selection_is_not_called_ok(cli):
    ended = cli("run", "Sub-14/T=float32/ordinary", "-b", DEVIOUS, "--json", "r.json")
    assert ended.status == 0
    assert ended.out.splitlines()[-1].startswith("NOT TESTED")
    assert [result["verdict"] for result in results()] == ["unsupported"]  # by is_compatible


def test_onnxs_own_way_to_decline_is_a_refusal(cli):
    cli("run", CASE, "-b", backend("skips"), "--json", "r.json")
    assert [result["verdict"] for result in results()] == ["unsupported"]


def test_a_refusal_at_run_time_is_unsupported_and_an_older_baseline_stays_green(cli):
    case_id = "LSTM-14/T=float64/ordinary"
    entry = f'format = 1\n[[known]]\nverdict = "error"\nreason = "no double"\ncases = ["{case_id}"]\n'
    Path("old.toml").write_text(entry, encoding="utf-8")
    ended = cli("run", case_id, CASE, "-b", "onnxruntime", "--baseline", "old.toml", "--json", "r.json")
    assert (ended.status, "0 stale" in ended.out) == (0, True)
    assert {result["id"]: result["verdict"] for result in results()} == {case_id: "unsupported", CASE: "pass"}


@pytest.mark.parametrize(("fault", "most"), [("raises", 20), ("hangs", 3)])
def test_a_run_that_fails_in_one_way_stops_early(cli, fault, most):
    selection = ["--op", "Add,Mul", "--suite", "ops", "-j", 1]
    ended = cli("run", "-b", backend(fault), *selection, "--timeout", 0.5 if most == 3 else 30, "-o", "r.db")
    assert ended.status == 1
    assert ended.out.splitlines()[-1].startswith("STOPPED EARLY")
    with open_run("r.db") as run:
        assert len(run) == most


def test_a_baseline_for_another_backend_is_pointed_out(cli):
    entry = f'backend = "old_name.py"\nverdict = "error"\nreason = "r"\ncases = ["{CASE}"]\n'
    Path("known.toml").write_text(f"format = 2\nedition = 2\n[[known]]\n{entry}", encoding="utf-8")
    out = cli("run", CASE, "-b", DEVIOUS, "--baseline", "known.toml").out
    assert any("devious.py" in line and "old_name.py" in line for line in out.splitlines())


def test_resuming_a_finished_run_says_that_nothing_was_run(cli):
    run = ["run", CASE, "-b", "onnxruntime", "-o", "r.db", "--resume"]
    assert "nothing was run" not in cli(*run).out.lower()
    assert "nothing was run" in cli(*run).out.splitlines()[-1]


def test_a_second_writer_is_refused(refusal):
    with locked_for_writing(Path("r.db")):
        assert "Another dtypecheck is writing" in refusal("run", CASE, "-b", "jit", "-o", "r.db")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raises", ["kernel log: about to fail", "Traceback", "in prepare"]),
        ("sanitizer", ["heap-buffer-overflow", "add_kernel", "ABORTING"]),
    ],
)
def test_the_runtimes_own_words_are_kept_and_shown(cli, fault, words):
    alone = cli("run", CASE, "-b", backend(fault)).out
    brief = cli("run", *ALIKE[:2], "-b", backend(fault), "-j", 1, "-o", "r.db", "--json", "r.json").out
    cli("repro", CASE, "-b", backend(fault), "--seconds", 0)
    report = Path("repro/report.md").read_text(encoding="utf-8")
    for text in (alone, cli("show", "r.db", "-v").out, results()[0]["log"], report):
        assert all(word in text for word in words), text
    assert words[1] not in brief


def test_progress_is_printed_without_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_PAUSES", (0.01,) * 3000)
    said = ""
    with progress.progress_bar() as note:
        note(1200, 0.25)
        for _ in range(3000):
            if "1,200 cases, 25%" in (said := said + capsys.readouterr().err):
                break
            time.sleep(0.01)
    assert "1,200 cases, 25%" in said


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
def test_sigterm_ends_like_ctrl_c(tmp_path):
    start = "import os, sys; os.environ['DEVIOUS_VICTIM'] = str(os.getpid()); from dtypecheck.cli import main"
    command = [sys.executable, "-c", f"{start}; sys.exit(main())", "run", "-b", backend("terminates"), *SOME]
    ended = subprocess.run([*command, "-o", tmp_path / "r.db"], capture_output=True, check=False)
    assert (ended.returncode, b"--resume" in ended.stderr) == (130, True)
    with open_run(tmp_path / "r.db") as run:
        assert not run.about.complete


def test_check_names_a_cause_and_shares_the_json_form(cli):
    case_id, label = "Max-13/T=int64/edges", f"{MUTANT},op=Max,dtype=int64,fault=via-int32"
    cli("run", case_id, "-b", label, "--json", "run.json")
    cli("export", "cases", case_id)
    assert "cause" in cli("check", Path("cases", case_id), "-b", label, "--json", "r.json").out
    (of_run,), (of_check,) = results("run.json"), results()
    assert of_check["cause"] == of_run["cause"] != ""
    assert of_check["finding"] == of_run["finding"]
    assert of_check.keys() >= of_run.keys() - {"baseline"}
