"""The steps of ci.yml at smoke, on what can be emulated here. `tox -e legs` runs this.

DTYPECHECK_TEST_SELECTION narrows the runs, as in `--shard 1/50`. The diff takes the legs that ran before it.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck.baselines import load_baseline
from tests.workflows.runner import ROOT, Runner, copy_checkout, legs, read

pytestmark = [
    pytest.mark.workflows,
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the emulated legs are those of Python 3.11"),
]

JOBS = read("workflows/ci.yml")["jobs"]
LAUNCHERS = ROOT / ".tox" / "platforms"
# By launcher: the platform and numpy of its leg. "linux" needs none, and goes through tox itself.
LEGS = {
    "linux": ("linux-x86_64", "1.26"),
    "windows-np1": ("windows-x86_64", "1.26"),
    "aarch64": ("linux-aarch64", "2"),
    "x86-avx2": ("linux-x86_64", "2"),
    "x86-avx": ("linux-x86_64", "2"),
}
# On these only onnxruntime runs, in an emulated worker. Each has the first feature and lacks the second.
CPUS = {"x86-avx2": ("avx2", "avx512vnni"), "x86-avx": ("avx", "avx2")}


def launcher(name):
    subprocess.run([sys.executable, ROOT / ".ci" / "platforms.py", name], check=True)
    return LAUNCHERS / name


def runner_in(folder, artifacts, variables):
    """Its `python` installs nothing, since tox is here already."""
    copy_checkout(folder / "checkout")
    (folder / "bin").mkdir()
    tox = shlex.join([sys.executable, str(Path(__file__).with_name("tox_elsewhere.py"))])
    for name, script in (("tox", f'exec {tox} "$@"'), ("python", '[ "$*" = "-m pip install tox" ]')):
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        (folder / "bin" / name).chmod(0o755)
    return Runner(folder / "checkout", folder / "temp", artifacts, folder / "bin", variables)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.mark.parametrize("name", LEGS)
def test_a_leg_passes(tmp_path, runs, name):
    (matrix,) = (
        leg
        for leg in legs(JOBS["platform"])
        if (leg["system"]["platform"], leg["numpy"], leg["python"]) == (*LEGS[name], "3.11")
    )
    python = "" if name == "linux" else launcher(name)
    options = f"--timeout 300 {os.environ.get('DTYPECHECK_TEST_SELECTION', '')}"
    if name in CPUS:
        python, options = sys.executable, f"{options} -b " + shlex.quote(f"onnxruntime,python={python}")
    variables = {
        # The whole of the tests would take hours under emulation.
        "MORE_TESTS": "-n 0 -p no:cacheprovider tests/reference/test_tensors.py",
        "MORE_CONFORMANCE": options,
        "LAUNCHER": python,
    }
    runner = runner_in(tmp_path, tmp_path / "artifacts", variables)
    runner.job(JOBS["platform"], matrix=matrix, inputs={"depth": "smoke"})
    (uploaded,) = runner.artifacts.glob("run-*/*.db")
    (runs / f"run-{name}").mkdir()
    kept = uploaded.rename(runs / f"run-{name}" / f"{name}.db")  # the two CPUs share a leg, and so its name
    assert not runner.failed
    (proposed,) = runner.artifacts.glob("baseline-*/onnxruntime.toml")
    assert LEGS[name][0] in load_baseline(proposed).platforms
    if name in CPUS:
        with dtypecheck.open_run(kept) as run:
            assert [feature in run.backends[0].cpu for feature in CPUS[name]] == [True, False]


def test_their_diff_passes(tmp_path, runs):
    runner = runner_in(tmp_path, runs, {"LAUNCHER": ""})
    runner.job(JOBS["diff"])
    assert not runner.failed
    assert "## dtypecheck diff" in runner.summary
