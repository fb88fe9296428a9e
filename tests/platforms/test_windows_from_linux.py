"""`tox -e cross-platform` runs these, with a launcher for Windows' Python and numpy 1.26."""

import json
import os
from pathlib import Path

import pytest

from dtypecheck.cli import main

WINDOWS = os.environ.get("DTYPECHECK_WINDOWS_PYTHON")
pytestmark = pytest.mark.skipif(not WINDOWS, reason="needs Wine; run tox -e cross-platform")


def divergences(folder, backend, *selection):
    """The exit statuses of the Linux run, the Windows run and their diff, and what the diff found."""
    statuses = [
        main(["run", "-b", spec, *selection, "-j", "1", "-o", str(folder / name)])
        for name, spec in [("linux.db", backend), ("windows.db", f"{backend},python={WINDOWS}")]
    ]
    files = [str(folder / name) for name in ("linux.db", "windows.db")]
    statuses.append(main(["diff", *files, "--json", str(folder / "diff.json")]))
    return statuses, json.loads((folder / "diff.json").read_bytes())["divergences"]


def test_constants_from_a_bare_np_array_pass_on_linux_and_fail_on_windows(tmp_path):
    backend = str(Path(__file__).with_name("bare_constants.py"))
    statuses, found = divergences(tmp_path, backend, "--op", "Constant", "--dtype", "int64", "--suite", "ops")
    assert statuses == [0, 1, 1]
    assert [(one["id"], one["class"], one["verdicts"]) for one in found] == [
        ("Constant-13/T=int64/list-small", "failure", ["pass", "wrong-dtype"])
    ]


def test_onnxruntime_differs_between_linux_and_windows(tmp_path):
    wanted = {
        "Cast-13/T1=float32,T2=uint32/out-of-range": "unspecified",
        "Cast-13/T1=string,T2=float64/subnormal": "failure",
        "Sinh-9/T=float32/ordinary": "rounding",
    }
    _, found = divergences(tmp_path, "onnxruntime", *wanted)
    assert {one["id"]: one["class"] for one in found} == wanted
