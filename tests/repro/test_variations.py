import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from dtypecheck.cli import main
from dtypecheck.fuzzing.database import read_case
from dtypecheck.runner.exporting import write_case
from dtypecheck_generators import build_case
from dtypecheck_generators.editing import CaseEditor

DEVIOUS = Path(__file__).parents[1] / "runner" / "devious.py"
GEMM = "Gemm-13/T=float32/ordinary"

# Negates its results if the model's bytes hold the word given.
BACKEND = """
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", word=""):
    sound, is_wrong = interpreter.prepare(model), word.encode() in model.SerializeToString()
    return SimpleNamespace(run=lambda inputs: [-y if is_wrong else y for y in sound.run(inputs)])
"""


def reproduced(case_id, backend, folder):
    assert main(["repro", case_id, "-b", backend, "-o", str(folder)]) == 0
    ended = subprocess.run([sys.executable, str(folder / "repro.py")], capture_output=True, check=False)
    assert ended.returncode == 1 and b"NameError" not in ended.stderr, ended.stderr
    return read_case(folder)


@pytest.mark.parametrize(
    ("fault", "name"), [("first-run", "later-values"), ("second-run-raises", "later-shapes")]
)
def test_a_fault_of_a_later_run_keeps_two_runs(fault, name, tmp_path):
    case = reproduced(f"{GEMM}+{name}", f"{DEVIOUS},fault={fault}", tmp_path)
    assert len(case.runs) == 2
    assert max(array.size for run in case.runs for array in run.feeds.values()) == 1


@pytest.mark.parametrize(
    ("name", "word", "outermost"),
    [
        ("function-nested", "Gemm", "Gemm"),
        ("function-nested", "local", "f"),
        ("if-nested", "Gemm", "Gemm"),
        ("loop-once", "Loop", "Loop"),
    ],
)
def test_a_scope_stays_only_if_the_fault_needs_it(name, word, outermost, tmp_path):
    (backend := tmp_path / "wrong.py").write_text(BACKEND, "utf-8")
    original = build_case(f"graphs/{GEMM}+{name}")
    case = reproduced(original.id, f"{backend},word={word}", tmp_path / "out")
    assert [node.op_type for node in case.model.graph.node] == [outermost]
    assert all((array == array.round()).all() for array in case.feeds.values())


@pytest.mark.parametrize(
    "name", ["function-0-alpha", "function-nested", "if-fed", "loop-carried", "later-weights"]
)
def test_a_draft_and_an_export_keep_all_of_a_case(name, tmp_path):
    case = build_case(f"graphs/{GEMM}+{name}")
    again = CaseEditor.from_case(case).case(case.id)
    assert (again.model.functions, again.model.graph.node) == (case.model.functions, case.model.graph.node)
    assert [one.value.tolist() for one in again.all_expected] == [
        one.value.tolist() for one in case.all_expected
    ]

    write_case(case, 0, tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert len(list(tmp_path.glob("test_data_set_*"))) == len(case.runs)
    assert read_case(tmp_path).digest == case.digest
