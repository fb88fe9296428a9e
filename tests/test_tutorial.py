"""A small importer that follows the tutorial gets a scope, a baseline, a score and a job that can fail."""

import json
from pathlib import Path

import dtypecheck
from dtypecheck.cli import main
from tests import tutorial


def test_an_importer_gets_from_nothing_to_a_green_job(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert tutorial.follow() == [1, 0, 0, 0]
    with dtypecheck.open_run("run.db") as run:
        asked = {op for result in run.results() for op in result.case.ops}
    assert asked == {"Abs", "Constant", "Neg", "Sign"}
    (row,) = json.loads(Path("site", "scores.json").read_text(encoding="utf-8"))
    assert row["name"] == "Acme" and row["score"]["right"] > 0 and row["score"]["wrong"] > 0
    assert len(list(Path("site", "badges").glob("*.svg"))) == 1

    # `tox -e action` gives these inputs to the action itself.
    inputs = tutorial.ci_inputs()
    job = ["run", "-b", inputs["backend"], *inputs["arguments"].split(), "--baseline", inputs["baseline"]]
    assert job == tutorial.commands()[2], "the job should be the command that was green"
    capsys.readouterr()
    tutorial.edit_backend("np.where(x < 0, -1, 1)", "np.sign(x)")
    assert main([*job, "-j", "1", "-o", "fixed.db"]) == 1
    assert " 0 new failures" in (printed := capsys.readouterr().out) and " 0 stale" not in printed
    assert main(["show", "fixed.db", "--baseline", inputs["baseline"], "--update-baseline"]) == 0
    assert "wrong-value" not in Path(inputs["baseline"]).read_text(encoding="utf-8")
