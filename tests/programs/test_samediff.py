"""The Java worker on the real SameDiff, which Maven fetches."""

import itertools
import subprocess
import sys

import pytest

from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.installing.maven import comparable
from dtypecheck.cli import main
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.support.errors import UsageError
from dtypecheck_generators import build_case

VERDICTS = {
    "Add-14/T=float32/ordinary": "pass",
    "Add-14/T=float16/ordinary": "pass",
    "Add-14/T=float32/weights": "pass",
    "Concat-13/T=int64/edges": "pass",
    "Transpose-13/T=float32/special": "pass",
    "Identity-14/V=float32/ordinary": "pass",
    "Add-14/T=uint32/ordinary": "wrong-dtype",
    "Mish-22/T=float32/ordinary": "unsupported",
    "Concat-13/T=string/ordinary": "unsupported",
}


@pytest.fixture
def samediff(request):
    if "runtimes" not in request.config.option.markexpr:
        pytest.skip("installs SameDiff; ask for it with -m runtimes")
    return "samediff@1.0.0-M2.1"


def test_mavens_releases_are_ordered():
    releases = ["0.9.1", "1.0.0-alpha", "1.0.0-beta7", "1.0.0-M1", "1.0.0-M1.1", "1.0.0-M2.1", "1.0.0"]
    assert all(comparable(a) < comparable(b) for a, b in itertools.pairwise(releases))
    assert [BackendSpec.parse(f"samediff@{release}").version for release in releases] == releases
    with pytest.raises(UsageError, match="not a release"):
        BackendSpec.parse("samediff@../1")


@pytest.mark.runtimes
def test_the_worker_keeps_the_protocol(samediff):
    assert main(["protocol", samediff, "--timeout", "200"]) == 0


@pytest.mark.runtimes
def test_verdicts(samediff):
    with Backend(samediff, timeout=120) as backend:
        trials = {case_id: try_case(build_case(case_id), backend, confirm=False) for case_id in VERDICTS}
    assert {case_id: trial.judgement.verdict for case_id, trial in trials.items()} == VERDICTS


@pytest.mark.runtimes
def test_a_repro_script_shows_the_fault(samediff, tmp_path):
    assert (
        main(["repro", "Add-14/T=uint32/ordinary", "-b", samediff, "-o", str(tmp_path), "--seconds", "0"])
        == 0
    )
    assert subprocess.run([sys.executable, tmp_path / "repro.py"]).returncode == 1
