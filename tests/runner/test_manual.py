"""The examples in the manual's pages on runs work as they are written."""

import re
from pathlib import Path

from dtypecheck.baselines import load_baseline
from dtypecheck.commands.settings import read_settings
from dtypecheck.diffs import load_accepted


def example(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_files(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text(example("commands.md", "toml"), "utf-8")
    assert read_settings(path)["jobs"] == 4
    path.write_text(example("baselines.md", "toml"), "utf-8")
    assert load_baseline(path).known[0].kinds == ("wrong-value",)
    path.write_text(example("diff.md", "toml"), "utf-8")
    assert load_accepted(path).entries[0].platforms == ("windows",)


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example("python.md", "python"), names)
    assert names["run"].about.complete
