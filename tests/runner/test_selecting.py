"""Choosing cases: exclusions, files of ids, an earlier run's failures, and parts of a run file."""

import io
import json
from pathlib import Path

import pytest

from dtypecheck import open_run
from dtypecheck_generators import Selection
from dtypecheck_generators.fuzz import CaseSpace
from tests.runner.made_up import write_run

EDGES, LONG, FLOAT = "Concat-13/T=int64/edges", "Concat-13/T=int64/long", "Concat-13/T=float32/edges"
CONCAT = ["--op", "Concat", "--suite", "ops", "--opset", "13", "--depth", "smoke"]


def listed(cli, *arguments):
    ended = cli("list", "--cases", *arguments)
    assert ended.status == 0, ended
    return ended.out.split()


def ran(path):
    with open_run(path) as run:
        return [one.label for one in run.backends], list(run.ids()), run.about.seed


@pytest.mark.parametrize(
    ("exclusion", "left"),
    [
        (["--exclude-dtype", "INT64"], [FLOAT, "Neg-13/T=float32/edges"]),
        (["--exclude-op", "concat"], ["Neg-13/T=float32/edges"]),
        (["--exclude", "EDGES"], [LONG]),
        (["--exclude", "Concat-*/{edges|none}", "--exclude", "Neg"], [LONG]),
    ],
)
def test_exclusions(cli, exclusion, left):
    assert listed(cli, EDGES, LONG, FLOAT, "Neg-13/T=float32/edges", *exclusion) == left


def test_an_exclusion_as_a_setting(cli):
    everything = listed(cli, *CONCAT)
    Path("pyproject.toml").write_text('[tool.dtypecheck]\nexclude-dtype = "int64"\n', "utf-8")
    assert everything != listed(cli, *CONCAT) == [one for one in everything if "=int64" not in one]


def test_bad_exclusions(refusal):
    assert "Cannot exclude" in refusal("list", "--exclude", " ")
    assert "without --exclude-op" in refusal("list", *CONCAT, "--exclude-op", "Concat")
    assert "is left" in refusal("fuzz", "--op", "Abs", "--exclude-op", "Abs")


def test_an_excluded_case_does_not_make_its_baseline_entry_stale(cli):
    entry = '[[known]]\nbackend = "rt"\nverdict = "error"\nreason = "r"\ncases = ["Not-1/*"]\n'
    Path("known.toml").write_text(f"format = 2\nedition = 2\n{entry}", "utf-8")
    cases = dict.fromkeys(listed(cli, "--op", "Not", "--suite", "ops", "--depth", "full"), "pass")
    write_run(Path("whole.db"), cases, ops=["Not"], depth="full")
    write_run(Path("part.db"), cases, ops=["Not"], depth="full", exclude=["/empty"])
    assert cli("show", "whole.db", "--baseline", "known.toml").status == 1
    assert cli("show", "part.db", "--baseline", "known.toml").status == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ids_as_people_save_them(cli, encoding, monkeypatch):
    text = f'# slow ones\r\n\r\n  {LONG}  # why\r\n"{EDGES}"\r\n{LONG}\t\r\n'
    Path("ids.txt").write_bytes(text.encode(encoding))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding)), "ascii"))
    assert listed(cli, "--ids-from", "ids.txt") == listed(cli, "--ids-from", "-") == [EDGES, LONG]


def test_bad_files_of_ids(refusal):
    Path("ids.txt").write_text(f"{EDGES}\n\n{LONG}x\nnonsense\n", "utf-8")
    message = refusal("run", "--ids-from", "ids.txt")
    assert all(words in message for words in ("ids.txt, line 3", f"did you mean {LONG}?", "at line 4"))
    assert "given twice" in refusal("run", "--ids-from", "ids.txt", "--json", "ids.txt")
    Path("ids.txt").write_text("# nothing\n", "utf-8")
    assert "no case id" in refusal("run", "--ids-from", "ids.txt")


def test_a_rerun_takes_the_failures_backends_and_seed(cli):
    cases = {EDGES: "error", LONG: "pass", FLOAT: "imprecise"}
    write_run(Path("old.db"), cases, backends=["onnxruntime,optimize=off"], seed=7)
    assert cli("run", "--failed-in", "old.db", "-o", "new.db").status == 0
    assert ran("new.db") == (["onnxruntime,optimize=off"], [EDGES], 7)
    others = ["-b", "onnxruntime", "--seed", "0", "--strict", "--exclude", "int64"]
    cli("run", "--failed-in", "old.db", "-o", "new.db", *others)
    assert ran("new.db") == (["onnxruntime"], [FLOAT], 0)


def test_a_rerun_of_nothing(cli, refusal):
    write_run(Path("good.db"), {EDGES: "error"})
    entry = f'[[known]]\nbackend = "rt"\nverdict = "error"\nreason = "r"\ncases = ["{EDGES}"]\n'
    Path("known.toml").write_text(f"format = 2\nedition = 2\n{entry}", "utf-8")
    ended = cli("run", "--failed-in", "good.db", "--baseline", "known.toml")
    assert (ended.status, "nothing was run" in ended.out) == (0, True)
    write_run(Path("half.db"), {EDGES: "pass"}, complete=False)
    assert "broke off" in refusal("run", "--failed-in", "half.db")
    assert "given twice" in refusal("run", "--failed-in", "good.db", "-o", "good.db")


@pytest.mark.parametrize("label", ["onnxruntime,python=mine", "mine.py", "mine", "worker,command=mine"])
def test_a_run_file_starts_no_code_of_its_own(refusal, label):
    write_run(Path("old.db"), {EDGES: "error"}, backends=[label])
    assert "if you trust it, give -b" in refusal("run", "--failed-in", "old.db")


def test_show_a_part(cli, refusal):
    cases = {EDGES: "error", LONG: "pass", "Neg-13/T=float32/edges": "crash"}
    write_run(Path("r.db"), cases, backends=["a@1", "b"])
    ended = cli("show", "r.db", "--op", "Concat", "-b", "a", "--json", "part.json")
    assert (ended.status, ended.out.splitlines()[-1]) == (1, "FAILED: 2 cases of 3, 1 failure")
    results = json.loads(Path("part.json").read_bytes())["results"]
    assert [(one["id"], one["backend"]) for one in results] == [(EDGES, "a@1"), (LONG, "a@1")]
    assert cli("show", "r.db", LONG).status == 0
    assert "4 failures" in cli("show", "r.db", "--opset", "13", "--depth", "full").out
    assert "it has a@1, b" in refusal("show", "r.db", "-b", "c")
    assert "No case of r.db" in refusal("show", "r.db", "--op", "Abs")


def test_what_is_excluded_is_never_drawn():
    space = CaseSpace(Selection(("Abs", "Neg"), exclude_ops=("Neg", "Cast"), exclude_dtypes=("float32",)))
    cases = [space.example(0, number) for number in range(8)]
    assert all("Abs" in case.ops for case in cases)
    assert not {"Neg", "Cast", "float32"} & {name for case in cases for name in (*case.ops, *case.dtypes)}
