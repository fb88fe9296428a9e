"""The action and the reusable workflow in someone else's repository. `tox -e action` runs these."""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import dtypecheck
from dtypecheck.backends.installing.installers import _local_python
from tests import tutorial
from tests.workflows.runner import ROOT, Runner, legs, read

pytestmark = pytest.mark.workflows

ACTION = ROOT / ".github" / "actions" / "conformance"
NEGATING = """
import types

def prepare(model, device):
    if [node.op_type for node in model.graph.node] != ["Neg"] or model.graph.initializer:
        raise NotImplementedError
    return types.SimpleNamespace(run=lambda inputs: [-inputs[0]])
"""


def environment(folder, *packages, python=sys.executable):
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--python", python, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, *packages], check=True)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def runner_in(folder, job_python, artifacts=None):
    workspace = folder / "their repository"
    (workspace / "onnx").mkdir(parents=True)
    (workspace / "onnx" / "__init__.py").write_text("raise ImportError('not built')", encoding="utf-8")
    (workspace / "negating.py").write_text(NEGATING, encoding="utf-8")
    return Runner(workspace, folder / "temp", artifacts, job_python / "bin")


def test_an_older_runtime_is_judged_and_left_as_it_was(tmp_path):
    job_python = environment(tmp_path / "job", "onnxruntime==1.22.1", "onnx==1.17.0")
    runner, before = runner_in(tmp_path, job_python), contents(job_python)
    selection = "--op Relu --dtype float32,bfloat16 --depth smoke --suite ops -j 2"
    outputs = runner.action(ACTION, {"backend": "onnxruntime", "arguments": f"{selection} --strict"})
    assert contents(job_python) == before
    with dtypecheck.open_run(runner.workspace / outputs["run-file"]) as run:
        assert (run.backends[0].version, run.about.packages["onnx"]) == ("1.22.1", "1.24.0")
        assert {result.verdict.value for result in run.results()} >= {"pass", "unsupported"}
        assert not dtypecheck.assess(run).exit_status
    # It declines bfloat16, which fails only with --strict.
    assert runner.failed == ["Run the suite"]
    assert "dtypecheck: FAILED" in runner.summary
    assert not runner.used


def test_the_tutorials_job_is_green_until_something_breaks(tmp_path, monkeypatch):
    runner = Runner(tmp_path / "their repository", tmp_path / "temp", None, Path(sys.prefix, "bin"))
    runner.workspace.mkdir()
    monkeypatch.chdir(runner.workspace)
    tutorial.follow()
    runner.action(ACTION, tutorial.ci_inputs())
    assert not runner.failed
    assert "dtypecheck: OK" in runner.summary and re.search(r"Acme.*\| 0\.\d+%", runner.summary)
    tutorial.edit_backend("np.negative", "np.positive")
    runner.action(ACTION, tutorial.ci_inputs())
    assert runner.failed == ["Run the suite"] and "Neg" in runner.summary


def test_a_model_is_checked_or_compared_with_its_original(tmp_path):
    runner = runner_in(tmp_path, Path(sys.prefix))
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] y) {{ [last] y = {}(x) }}'
    for name, op in (("old model.onnxtxt", "Abs"), ("new.onnxtxt", "Neg")):
        (runner.workspace / name).write_text(text.format(op), encoding="utf-8")
    runner.action(ACTION, {"backend": "jit", "model": "new.onnxtxt"})
    assert not runner.failed and "dtypecheck check new.onnxtxt: OK" in runner.summary
    inputs = {"model": "new.onnxtxt", "original": "old model.onnxtxt", "page": "model.html"}
    runner.action(ACTION, {"backend": "jit", **inputs})
    assert runner.failed == ["Run the suite"] and "Neg node 'last'" in runner.summary
    assert (runner.workspace / "model.html").is_file()


def test_a_python_too_old_for_dtypecheck_and_without_onnx_serves_a_backend(tmp_path):
    if not (old := _local_python(9)):
        pytest.skip("needs Python 3.9")
    job_python = environment(tmp_path / "job", "numpy==1.26.4", python=old)
    runner, before = runner_in(tmp_path, job_python), contents(job_python)
    runner.action(ACTION, {"backend": "negating", "arguments": "--op Neg --suite ops --depth smoke -b jit"})
    assert (runner.failed, runner.used) == ([], ["actions/setup-python"])
    assert contents(job_python) == before
    with dtypecheck.open_run(runner.workspace / "dtypecheck.db") as run:
        theirs, ours = (backend.packages for backend in run.backends)
        assert (theirs["python"][:4], theirs["numpy"]) == ("3.9.", "1.26.4")
        assert ours["numpy"] == run.about.packages["numpy"]


def test_the_reusable_workflow_shards_merges_diffs_and_uploads_the_page(tmp_path):
    workflow, artifacts = read("workflows/conformance.yml"), tmp_path / "artifacts"
    inputs = {name: one.get("default") for name, one in workflow["on"]["workflow_call"]["inputs"].items()}
    inputs |= {"backend": "rt.py", "shards": 2, "baseline": "known.toml", "install": "cp negating.py rt.py"}
    inputs |= {"arguments": "--op Neg --dtype float32,int32 --suite ops -j 1"}
    job_python = environment(tmp_path / "job", "onnx", "ml_dtypes")
    context = {"inputs": inputs, "needs": {}}
    for name, job in workflow["jobs"].items():
        for number, matrix in enumerate(legs(job, context)):
            runner = runner_in(tmp_path / f"{name}-{number}", job_python, artifacts)
            runner.temp = tmp_path / "temp"  # so that the dependencies are installed once
            (runner.workspace / "known.toml").write_text("format = 2\nedition = 2", encoding="utf-8")
            context["needs"][name] = {"outputs": runner.job(job, matrix=matrix, **context)}
            assert not runner.failed
    assert len(list(artifacts.iterdir())) == 2 * 2 + 1
    results = {path.name for path in (artifacts / "dtypecheck").iterdir()}
    assert results >= {"report.html", "ubuntu-24.04.db", "windows-2025.db"}
    assert "## dtypecheck diff" in runner.summary


def test_the_manuals_tox_recipe_leaves_the_runtime_alone(tmp_path):
    text = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
    recipe = re.search(r"```ini\n(.*?)```", text, re.DOTALL)[1]
    recipe = re.sub(r"dtypecheck @ \S+", f"dtypecheck @ {ROOT.as_uri()}", recipe)
    recipe = recipe.replace("my_runtime.onnx_backend", "onnxruntime").replace("tests/known-failures", "known")
    recipe = recipe.replace("[testenv:runtime]", "[testenv:runtime]\nskip_install = true")
    (tmp_path / "tox.ini").write_text(recipe.replace("ml_dtypes", "onnxruntime==1.22.1"), encoding="utf-8")
    (tmp_path / "known.toml").write_text("format = 2\nedition = 2", encoding="utf-8")
    variables = {
        name: text for name, text in os.environ.items() if name not in ("PIP_CONSTRAINT", "PYTHONPATH")
    }
    command = [sys.executable, "-m", "tox", "-e", "runtime,dtypecheck", "--", "Neg-13/T=float32/ordinary"]
    subprocess.run([*command, "-o", "run.db"], cwd=tmp_path, env=variables, check=True)
    with dtypecheck.open_run(tmp_path / "run.db") as run:
        assert run.backends[0].version == "1.22.1"
