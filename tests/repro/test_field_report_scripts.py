import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMPORTER = ROOT / "tests" / "runner" / "importer.py"


def ended(number, *backends):
    (script,) = (ROOT / "conformance" / "repros").glob(f"{number}_*.py")
    return subprocess.run(
        [sys.executable, str(script), *backends], capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("number", range(1, 6))
def test_a_sound_backend_passes(number):
    result = ended(number, "jit")
    assert result.returncode == 0, result.stdout + result.stderr
    assert ("pinned to 1 by 1 constant" in result.stdout) == (number == 5)
    assert ("mended.onnx\nOK: " in result.stdout.partition("Wrote ")[2]) == (number in (1, 3, 5))


@pytest.mark.parametrize(
    ("number", "fault", "words"),
    [
        (1, "bert", "Expand-13"),
        (2, "lenet", "int64 vs. int32"),
        (3, "view", "Shape"),
        (4, "embedding", "the table"),
    ],
)
def test_the_importers_fault_is_named(number, fault, words):
    result = ended(number, f"{IMPORTER},fault={fault}")
    assert result.returncode == 1, result.stderr
    assert words in result.stdout


@pytest.mark.parametrize(
    ("backend", "status", "words"),
    [
        ("onnxruntime", 0, "OK: 0 failures"),
        (f"{IMPORTER},first_opset=7,fault=lenet", 1, "int64 vs. int32"),
        (f"{IMPORTER},first_opset=10", 1, "the whole model did not run"),
    ],
    ids=["sound", "faulty", "declines-both"],
)
def test_where_opset_1_is_declined_the_lenet_of_opset_9_decides(backend, status, words):
    result = ended(2, backend)
    _, _, later = result.stdout.partition("declines the model of opset 1")
    assert words in later.partition("Integer constants")[0], result.stdout + result.stderr
    assert result.returncode == status
