"""The script behind the weekly scoreboard."""

import json
import runpy
from pathlib import Path

import pytest

from tests.workflows.runner import ROOT, read


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return runpy.run_path(str(ROOT / ".ci" / "scoreboard.py"))


def test_every_runtime_gets_all_its_shards(script):
    names = set(script["runtime_names"]())
    assert names > {"jit", "onnxruntime", "onnxruntime-web", "tract", "samediff"}
    assert names.isdisjoint({"interpreter", "onnxsim", "onnxruntime-offline", "program"})
    job = read("workflows/weekly.yml")["jobs"]["score"]
    (command,) = (step["run"] for step in job["steps"] if "scoreboard.py" in step.get("run", ""))
    shards = job["strategy"]["matrix"]["shard"]
    assert shards == list(range(1, int(command.split()[-1]) + 1))
    assert len(names) * len(shards) <= 256  # This is GitHub's limit on a matrix.


def test_a_runtime_without_a_run_fails_the_job_but_not_the_board(script, capsys):
    for shard in "12":
        assert script["run"]("jit", shard, "2", "--op", "Not", "--suite", "ops", "-j", "1") == 0
    assert script["build"]("jit", "tract") == 1
    assert "not on the scoreboard: tract" in capsys.readouterr().out
    (row,) = json.loads(Path("scoreboard/scores.json").read_text("utf-8"))
    assert row["name"] == "jit" and row["score"]["right"] > 0 == row["score"]["wrong"]
