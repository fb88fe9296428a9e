"""The steps of ci.yml at smoke, on what can be emulated here. `tox -e legs` runs this.

DTYPECHECK_TEST_SELECTION narrows the runs, as in `--shard 1/50`.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

import dtypecheck
from tests.workflows.runner import ROOT, Runner, copy_checkout, legs, read

pytestmark = pytest.mark.workflows

JOBS = read("workflows/ci.yml")["jobs"]
LAUNCHERS = ROOT / ".tox" / "platforms"
# The platform and numpy of a leg; the launcher of its Python; the launcher of onnxruntime's worker.
EMULATED = [
    ("linux-x86_64", "1.26", "", ""),
    ("windows-x86_64", "1.26", "windows-np1", ""),
    ("linux-aarch64", "2", "aarch64", ""),
    ("linux-x86_64", "2", "", "x86-avx2"),
    ("linux-x86_64", "2", "", "x86-sse4"),
]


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


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the emulated legs are those of Python 3.11")
def test_the_legs_and_their_diff_pass(tmp_path):
    runs, failed = tmp_path / "artifacts", {}
    for platform, numpy, python, worker in EMULATED:
        name, started = python or worker or platform, time.monotonic()
        (matrix,) = (
            leg
            for leg in legs(JOBS["platform"])
            if (leg["system"]["platform"], leg["python"], leg["numpy"]) == (platform, "3.11", numpy)
        )
        options = f"--timeout 300 {os.environ.get('DTYPECHECK_TEST_SELECTION', '')}"
        if worker:
            options += " -b " + shlex.quote(f"onnxruntime,python={launcher(worker)}")
        variables = {
            # The whole of the tests would take hours under emulation.
            "MORE_TESTS": "-n 0 -p no:cacheprovider tests/reference/test_tensors.py",
            "MORE_CONFORMANCE": options,
            "LAUNCHER": python and launcher(python),
        }
        runner = runner_in(tmp_path / name, tmp_path / name / "artifacts", variables)
        runner.job(JOBS["platform"], matrix=matrix, inputs={"depth": "smoke"})
        print(f"{name}: {time.monotonic() - started:.0f} s")
        failed[name] = runner.failed
        assert list(runner.artifacts.glob("baseline-*/onnxruntime.toml"))
        (runs / f"run-{name}").mkdir(parents=True)
        for path in runner.artifacts.glob("run-*/*.db"):  # two CPUs share a leg, and so its file's name
            path.rename(runs / f"run-{name}" / f"{name}.db")
    runner = runner_in(tmp_path / "diff", runs, {})
    runner.job(JOBS["diff"])
    failed["diff"] = runner.failed
    assert not any(failed.values()), failed
    assert "## dtypecheck diff" in runner.summary
    for name, has, lacks in (("x86-avx2", "avx2", "avx512vnni"), ("x86-sse4", "sse42", "avx")):
        with dtypecheck.open_run(runs / f"run-{name}" / f"{name}.db") as run:
            assert has in run.backends[0].cpu
            assert lacks not in run.backends[0].cpu
