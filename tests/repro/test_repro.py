import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

from dtypecheck.cli import main

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"

# Faulty for as long as the file `bug` lies beside it.
BACKEND = """
import os, sys
from pathlib import Path
from types import SimpleNamespace
import numpy as np
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", fault=""):
    fault = fault if Path(__file__).with_name("bug").exists() else ""
    if fault == "crash":
        os._exit(70)
    if fault == "accepts":
        return SimpleNamespace(run=lambda inputs: [np.concatenate(inputs, 1)])
    if fault == "raw" and any(tensor.raw_data for tensor in model.graph.initializer):
        raise ValueError('no raw_data \\n\"\"\"; import antigravity')
    sound = interpreter.prepare(model)
    changes = {
        "narrow": lambda y: y.astype(np.int32).astype(y.dtype),
        "half": lambda y: y.astype(np.float16).astype(y.dtype),
        "dtype": lambda y: y.astype(np.int32),
        "zero": lambda y: y + np.zeros((), y.dtype),
        "three-bits": lambda y: (y.astype(np.int8) & 7).astype(y.dtype),
        "digits": lambda y: np.array([text[:9] for text in y.flat], object).reshape(y.shape),
    }
    return SimpleNamespace(run=lambda inputs: [changes.get(fault, lambda y: y)(y) for y in sound.run(inputs)])
"""


def exit_status(folder):
    ended = subprocess.run([sys.executable, str(folder / "repro.py")], capture_output=True, check=False)
    assert b"SyntaxError" not in ended.stderr and b"NameError" not in ended.stderr, ended.stderr
    return ended.returncode


@pytest.mark.parametrize(
    ("case_id", "fault"),
    [
        ("Max-13/T=int64/edges", "narrow"),
        ("Softmax-13/T=float32/ordinary", "half"),
        ("Shape-21/T=float32/mixed", "dtype"),
        ("Transpose-13/T=float32/special", "zero"),
        ("Transpose-21/T=int4/edges", "three-bits"),
        ("Cast-13/T1=int64,T2=string/edges", "digits"),
        ("Add-14/T=float32/weights", "raw"),
        ("Add-14/T=float32/ordinary", "crash"),
        ("invalid/Concat-13/T=int64/mixed-inputs-int32", "accepts"),
    ],
)
def test_the_script_fails_while_the_bug_is_there_and_passes_once_it_is_fixed(tmp_path, case_id, fault):
    backend, folder = tmp_path / "a backend.py", tmp_path / "out"
    backend.write_text(BACKEND, encoding="utf-8")
    (tmp_path / "bug").touch()
    seconds = "0" if fault == "crash" else "60"
    assert (
        main(["repro", case_id, "-b", f"{backend},fault={fault}", "-o", str(folder), "--seconds", seconds])
        == 0
    )
    script = (folder / "repro.py").read_text(encoding="utf-8")
    assert len(script.splitlines()) < 75
    assert ("b64decode" in script) == (fault in ("raw", "accepts"))  # a valid twin is kept as bytes
    assert exit_status(folder) == 1
    (tmp_path / "bug").unlink()
    assert exit_status(folder) == 0
    backend.write_text("import a_runtime_that_is_not_installed", encoding="utf-8")
    assert exit_status(folder) == 125
    backend.unlink()
    assert exit_status(folder) == 125


@pytest.mark.parametrize(
    ("case_id", "fault"),
    [
        ("Max-13/T=int64/edges", "narrow"),
        ("Add-14/T=float32/weights", "raw"),
        ("Add-14/T=float32/ordinary", "crash"),
        ("invalid/Concat-13/T=int64/mixed-inputs-int32", "accepts"),
    ],
)
def test_another_mishap_is_neither_the_fault_nor_the_right_result(tmp_path, case_id, fault):
    backend, folder = tmp_path / "backend.py", tmp_path / "out"
    backend.write_text(BACKEND, encoding="utf-8")
    (tmp_path / "bug").touch()
    main(["repro", case_id, "-b", f"{backend},fault={fault}", "-o", str(folder), "--seconds", "0"])
    for mishap in ("ctypes.CDLL('a-library-that-is-gone')", "raise ValueError('no device')", "os._exit(127)"):
        backend.write_text(f"import ctypes, os\ndef prepare(*_, **__):\n    {mishap}", encoding="utf-8")
        assert exit_status(folder) == 125, mishap


def test_a_missing_input_file_is_a_skip_and_any_wrong_element_is_not_right(tmp_path):
    backend, folder = tmp_path / "backend.py", tmp_path / "out"
    backend.write_text(BACKEND, encoding="utf-8")
    case_id = "MatMul-13/T=float32/long"
    main(["repro", case_id, "-b", f"{backend},fault=half", "-o", str(folder), "--seconds", "0"])
    assert exit_status(folder) == 0
    backend.write_text(BACKEND.replace("lambda y: y)(y)", "lambda y: y + 99)(y)"), encoding="utf-8")
    assert exit_status(folder) == 125
    backend.write_text(BACKEND, encoding="utf-8")
    (folder / "test_data_set_0" / "input_0.pb").unlink()
    assert exit_status(folder) == 125


@pytest.mark.parametrize(
    "case_id",
    ["Cast-21/T1=int4,T2=bfloat16/edges", "Cast-21/T1=string,T2=int4/ordinary", "Concat-13/T=string/edges"],
)
def test_the_script_for_onnxruntime_carries_narrow_types_and_strings(tmp_path, case_id):
    assert main(["repro", case_id, "-b", "onnxruntime", "-o", str(tmp_path)]) == 0
    assert "dtypecheck" not in (tmp_path / "repro.py").read_text(encoding="utf-8").partition("model =")[0]
    assert exit_status(tmp_path) == 0


def test_a_graph_shrinks_to_the_faulty_node_and_one_element(tmp_path):
    backend = f"{MUTANT},op=Sqrt,dtype=float32,fault=via-bfloat16"
    assert (
        main(["repro", "graphs/decomposed-layer-norm/float32/exported", "-b", backend, "-o", str(tmp_path)])
        == 0
    )
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert [node.op_type for node in graph.node] == ["Sqrt"]
    assert {dim.dim_value for dim in graph.output[0].type.tensor_type.shape.dim} == {1}
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert all(words in report for words in ("wrong-value", "numpy", "Platform", "Sqrt-13", "Square root"))
    assert main(["check", str(tmp_path), "-b", backend]) == 1


def test_a_users_model_is_never_overwritten(tmp_path, capsys):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Sqrt(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    assert main(["repro", str(tmp_path / "model.onnx"), "-b", "jit", "-o", str(tmp_path)]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert main(["repro", str(tmp_path / "model.onnx"), "-b", "jit", "-o", str(tmp_path / "out")]) == 2
    assert "nothing to reproduce" in capsys.readouterr().err
