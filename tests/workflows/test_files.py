"""What can be checked of the workflows without running them."""

import re
import subprocess
import sys

import numpy as np
import pytest
import yaml

from dtypecheck.support.machine import platform_name
from tests.workflows.runner import ROOT, evaluated, legs, read

FILES = sorted((ROOT / ".github").rglob("*.yml"))
FIRST_ON_NODE_24 = {"checkout": 5, "setup-python": 6, "upload-artifact": 6, "download-artifact": 7}
HERE = f"{platform_name()}-py3.{sys.version_info.minor}-numpy{np.__version__[0]}"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_images_are_pinned_and_actions_are_past_node_20(path):
    text = path.read_text(encoding="utf-8")
    assert not re.search(r"\w-latest", text)
    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", text)
    assert used
    assert all(int(major) >= FIRST_ON_NODE_24[name] for name, major in used)


def test_each_leg_has_a_name_of_its_own_and_the_environment_for_it():
    job = read("workflows/ci.yml")["jobs"]["platform"]
    settings = [evaluated(job["env"], {"matrix": leg, "inputs": {}}) for leg in legs(job)]
    factors = {one["DTYPECHECK_LEG"]: one["FACTOR"] for one in settings}
    assert len(factors) == len(settings)
    assert factors["windows-x86_64-py3.12-numpy1.26"] == "-np1"
    assert factors["macos-aarch64-py3.12-numpy2"] == ""


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        (HERE, ""),
        ("conformance", ""),
        (f"py3{sys.version_info.minor}", ""),
        ("py31", "claims Python 3.1,"),
        ("macos-x86_64", "claims platform macos-x86_64"),
        (f"{platform_name()}-numpy1.2", "claims numpy 1.2,"),
        ("conformance-np1", "" if np.__version__.startswith("1.26.") else "claims numpy 1.26"),
    ],
)
def test_a_leg_is_what_its_name_claims(name, complaint):
    done = subprocess.run([sys.executable, ROOT / ".ci" / "leg.py", name], capture_output=True, text=True)
    assert (done.returncode, complaint in done.stderr) == (bool(complaint), True)


def test_the_manuals_examples_give_inputs_that_exist():
    text = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
    calling, (step,) = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", text, re.DOTALL))
    (job,) = calling["jobs"].values()
    assert job["with"].keys() <= read("workflows/conformance.yml")["on"]["workflow_call"]["inputs"].keys()
    assert step["with"].keys() <= read("actions/conformance/action.yml")["inputs"].keys()
    assert job["uses"].endswith("@COMMIT")
    assert step["uses"].endswith("@COMMIT")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_checkouts_own_onnx_folder_hides_nothing(tmp_path, jobs):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "__init__.py").write_text("raise ImportError('not built')", encoding="utf-8")
    (tmp_path / "theirs.py").write_text("from dtypecheck_reference.interpreter import prepare", "utf-8")
    command = [sys.executable, "-m", "dtypecheck", "run", "Neg-13/T=float32/ordinary", "-b", "theirs"]
    assert subprocess.run([*command, "-j", jobs], cwd=tmp_path, capture_output=True).returncode == 0
