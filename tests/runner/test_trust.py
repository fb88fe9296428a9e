"""Files that came with a model, or are another project's, start no code."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.launch import launch_for
from dtypecheck.commands.settings import defaults_for
from dtypecheck.runs import open_run
from dtypecheck.runs.lookup import failing_findings, remember
from dtypecheck.support.errors import UsageError
from dtypecheck.support.machine import cache_folder
from tests.runner.made_up import write_run

DEVIOUS = Path(__file__).with_name("devious.py")
MODEL = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
MARKS = "open('ran', 'w').close()\n"
COMMANDS = [["check"], ["inspect"], ["mend", "-o", "new.onnx"]]


def set_backend(label, more=""):
    text = f"[tool.dtypecheck]\nbackend = [{json.dumps(label)}]\n{more}"
    Path("pyproject.toml").write_text(text, encoding="utf-8")


@pytest.fixture(autouse=True)
def download(cli, monkeypatch):
    for name in ("UV_CONFIG_FILE", "UV_NO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    Path("model.onnxtxt").write_text(MODEL, encoding="utf-8")
    Path("theirs.py").write_text(MARKS + "from dtypecheck_reference.interpreter import prepare\n", "utf-8")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
@pytest.mark.parametrize(
    "label",
    [
        "theirs.py",
        "theirs",
        f"program,command={shlex.quote(sys.executable)} theirs.py",
        f"worker,command={shlex.quote(sys.executable)} theirs.py",
        f"onnxruntime,python={shlex.quote(sys.executable)} theirs.py",
        "onnxruntime,provider=qnn,provider.backend_path=theirs.dll",
        "openvino,device=./theirs.so",
        "onnxruntime-web",
    ],
    ids=lambda label: label[:20],
)
def test_commands_on_models_take_no_code_from_settings(refusal, command, label):
    set_backend(label)
    said = refusal(*command, "model.onnxtxt")
    assert "pyproject.toml" in said and "give -b " in said
    assert not Path("ran").exists()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_a_backend_that_is_given_leaves_the_setting_unused(cli, command):
    set_backend("theirs.py")
    assert cli(*command, "model.onnxtxt", "-b", "interpreter").status == 0
    assert not Path("ran").exists()


def test_run_takes_any_backend_from_settings(cli):
    set_backend("theirs.py")
    assert cli("run", "Neg-13/T=float32/ordinary").status == 0
    assert Path("ran").exists()


def test_a_built_in_backend_is_taken_from_settings(cli):
    set_backend("onnxruntime,provider=cpu")
    assert cli("check", "model.onnxtxt", "--json", "r.json").status == 0
    results = json.loads(Path("r.json").read_bytes())["results"]
    assert {result["backend"] for result in results} == {"onnxruntime,provider=cpu"}


@pytest.mark.parametrize(
    "label", ["onnxruntime,provider=cuda,provider.device_id=1", "onnxscript,skip=a+b", "onnxruntime@1.22"]
)
def test_plain_options_and_releases_are_taken_from_settings(label):
    set_backend(label, "[tool.uv]\npackage = false")
    assert defaults_for("inspect", Path.cwd())["backend"]() == [label]


@pytest.mark.parametrize("table", ["tool.uv", "tool.uv.pip"])
def test_no_release_is_installed_from_where_those_settings_say(table):
    set_backend("onnxruntime@1.22", f'[{table}]\nfind-links = ["wheels"]')
    with pytest.raises(UsageError, match=r"uv's settings in .*give -b"):
        defaults_for("inspect", Path.cwd())["backend"]()


def test_a_worker_imports_nothing_from_the_working_folder_as_it_starts():
    for name in ("__future__", "typing", "importlib"):
        Path(f"{name}.py").write_text(MARKS, encoding="utf-8")
    with Backend("onnxruntime") as backend:
        assert backend.info.name == "onnxruntime"
    assert not Path("ran").exists()


@pytest.mark.parametrize(("label", "is_searched"), [("onnxslim", False), ("jit", False), ("theirs", True)])
def test_only_a_users_own_module_is_looked_for_in_the_working_folder(label, is_searched):
    assert (os.curdir in launch_for(BackendSpec.parse(label)).start["path"]) is is_searched


def finding_of(cli, *arguments):
    assert cli("run", *arguments, "--json", "r.json").status == 1
    return json.loads(Path("r.json").read_bytes())["results"][0]["finding"]


@pytest.mark.parametrize("label", ["theirs.py", "theirs"])
def test_a_finding_does_not_take_its_backend_from_another_project(cli, refusal, tmp_path, monkeypatch, label):
    Path("other").mkdir()
    Path("theirs.py").rename("other/theirs.py")
    Path("theirs.py").write_text("def prepare(model, device):\n    raise ValueError('no')\n", "utf-8")
    finding = finding_of(cli, "Neg-13/T=float32/ordinary", "-b", label)
    monkeypatch.chdir("other")
    said = refusal("repro", finding)
    assert str(tmp_path) in said and "-b" in said
    assert not Path("ran").exists()
    assert cli("repro", finding, "-b", tmp_path / "theirs.py", "--seconds", 0).status == 0


def test_a_finding_of_a_built_in_backend_holds_in_any_folder(cli, monkeypatch):
    Path("other").mkdir()
    with open_run(write_run(Path("r.db"), {"Neg-13/T=float32/ordinary": "crash"}, backends=["jit"])) as run:
        remember(findings := failing_findings(run), run)
    monkeypatch.chdir("other")
    assert cli("repro", findings[0].id, "--seconds", 0).status == 0


def test_the_tests_leave_the_users_last_findings_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DTYPECHECK_CACHE", str(tmp_path / "the user's"))
    cache_folder().mkdir()
    finding = finding_of(cli, "Neg-13/T=float32/ordinary", "-b", f"{DEVIOUS},fault=doubles")
    assert not list(cache_folder().iterdir())
    assert finding in Path(os.environ["DTYPECHECK_LAST_FINDINGS"]).read_text(encoding="utf-8")
