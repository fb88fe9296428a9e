"""Paths in a backend that a settings file or a test file gives."""

import os
from pathlib import Path

import pytest

from dtypecheck.backends import BackendSpec
from dtypecheck.backends.anchoring import anchored
from dtypecheck.backends.launch import launch_for
from dtypecheck.commands.settings import defaults_for


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    for name in ("venv/bin/python", "python3", "src/other"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    monkeypatch.chdir(folder / "src")
    return folder


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("venv/bin/python", []), ("./venv/bin/python -I", ["-I"]), ("'venv/bin/python'", [])],
)
def test_a_python_in_the_settings_is_found_from_a_folder_below(project, command, arguments):
    text = f'[tool.dtypecheck]\nbackend = "onnxruntime,python={command},threads=2"'
    (project / "pyproject.toml").write_text(text, encoding="utf-8")
    (backend,) = defaults_for("run", Path.cwd())["backend"]
    program, *rest = launch_for(BackendSpec.parse(backend)).command[:-2]
    assert (Path(program), rest) == (project / "venv/bin/python", arguments)
    assert backend.endswith(",threads=2")


def test_a_path_below_the_working_folder_stays_relative_and_a_path(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    found = anchored("mine.py,python=venv/bin/python", project)
    assert found == "my project/mine.py,python=my project/venv/bin/python".replace("/", os.sep)


@pytest.mark.parametrize(
    "command", ["python3", "ssh board venv/bin/python", "~/venv/bin/python", "no/python"]
)
def test_what_is_not_a_path_beside_the_file_is_left(project, command):
    assert anchored(f"tract,python={command}", project) == f"tract,python={command}"
