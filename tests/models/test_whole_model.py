"""A backend that the user names must load the model from its file, and run all of it."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest

import dtypecheck
from dtypecheck.cli import main
from dtypecheck_reference import interpreter

VENDOR = """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
    g (float[8] x) => (float[8] y) { a = Neg(x) b = com.microsoft.SampleOp(a) y = Exp(b) }"""
CHAIN = "g (float[4] x) => (float[4] y) { a = Neg(x) b = Exp(a) c = Abs(b) d = Sqrt(c) y = Tanh(d) }"
# It raises `error` on a model of `least` to `most` nodes.
PICKY = """
import builtins
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", least=0, most=99, error="RuntimeError"):
    if least <= len(model.graph.node) <= most:
        raise getattr(builtins, error)("these very words")
    return interpreter.prepare(model)
"""
# It doubles what an Exp gives to an Abs, as a wrong fusion would.
FUSING = """
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for first, second in zip(model.graph.node, model.graph.node[1:]):
        if (first.op_type, second.op_type) == ("Exp", "Abs"):
            second.op_type = "Add"
            second.input.append(second.input[0])
    return interpreter.prepare(model)
"""


@pytest.fixture
def backend(tmp_path):
    def backend(source, options=""):
        (path := tmp_path / "backend.py").write_text(source, encoding="utf-8")
        return f"{path}{options}"

    return backend


def with_external_data(path):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, path, save_as_external_data=True, location="data.bin", size_threshold=0)
    return path


@pytest.mark.parametrize("command", ["check", "inspect"])
@pytest.mark.parametrize("error", ["RuntimeError", "NotImplementedError"])
def test_a_backend_that_runs_only_the_pieces_fails_in_its_own_words(save, backend, capsys, command, error):
    assert main([command, str(save(CHAIN)), "-b", backend(PICKY, f",least=5,error={error}")]) == 1
    assert "these very words" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["check", "inspect"])
@pytest.mark.parametrize("op", ["SampleOp", "NoSuchOp"], ids=["another runs it", "nothing runs it"])
def test_a_named_backend_that_lacks_a_vendors_operator_fails(save, capsys, command, op):
    assert main([command, str(save(VENDOR.replace("SampleOp", op))), "-b", "interpreter"]) == 1
    assert any(
        op in line for line in capsys.readouterr().out.splitlines() if "not judged" not in line.lower()
    )


def test_a_default_backend_that_lacks_an_operator_is_not_called_ok(save, capsys):
    model = save("g (bfloat16[4] x) => (bfloat16[4] y) { a = Exp(x) y = Mod<fmod = 1>(a, a) }")
    assert main(["check", str(model)]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("NOT TESTED")
    assert main(["check", str(model), "-b", "jit", "-b", "onnxruntime"]) == 1


def test_what_is_compared_with_itself_does_not_pass(save, capsys):
    assert main(["check", str(save(VENDOR)), "-b", "onnxruntime"]) == 0
    printed = capsys.readouterr().out
    assert (
        "graph    unspecified" in printed and "onnxruntime, not the interpreter, computed 1 node" in printed
    )
    assert "100.0%" not in printed and "from the interpreter" not in printed


def test_the_model_is_loaded_from_its_path(save, capsys, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    text = "g (float[2, 3] x) => (float[2, 1] y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }"
    path = with_external_data(save(text))
    try:
        onnxruntime.InferenceSession(path)
    except Exception:
        pass
    else:
        pytest.skip("this onnxruntime reads axes from external data")
    for command in ("check", "inspect"):
        assert main([command, str(path), "-b", "onnxruntime"]) == 1
        assert "external tensors" in " ".join(capsys.readouterr().out.split())
    assert main(["repro", str(path), "-b", "onnxruntime", "-o", str(tmp_path / "r")]) == 0
    assert (
        subprocess.run([sys.executable, str(tmp_path / "r" / "repro.py")], capture_output=True).returncode
        == 1
    )


def test_a_program_gets_the_models_own_files(save, tmp_path):
    path = with_external_data(save("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"))
    (program := tmp_path / "program.py").write_text(
        "import os, sys\nsys.exit(' '.join(sorted(os.listdir(sys.argv[1]))))",
        encoding="utf-8",
    )
    (result,) = dtypecheck.check(path, [f'program,command="{sys.executable}" "{program}"']).results
    assert result.detail.endswith("data.bin model.onnx test_data_set_0")


@pytest.mark.parametrize(("most", "scopes"), [(4, {"window"}), (1, {"node"})])
def test_an_error_of_a_piece_alone_is_a_note(save, backend, report, capsys, most, scopes):
    label = backend(PICKY, f",least={min(most, 2)},most={most}")
    found = report(save(CHAIN), "-b", label)
    assert found["exit_status"] == 0
    assert {one["id"].partition("-")[0] for one in found["cut_out_errors"]} == scopes
    assert "fails only when it is cut out of the model" in capsys.readouterr().out
    assert main(["inspect", str(save(CHAIN)), "-b", label]) == 0


def test_an_error_that_the_model_has_too_is_a_failure_of_the_piece(save, backend, report):
    found = report(save(CHAIN), "-b", backend(PICKY, ",least=2"))
    assert {one["scope"] for one in found["results"] if one["verdict"] == "error"} == {"window", "graph"}
    assert not found["cut_out_errors"]


def test_a_wrong_fusion_stands_in_the_way_and_is_not_mended(save, backend, tmp_path):
    model, label, out = save(CHAIN), backend(FUSING), tmp_path / "found.json"
    assert main(["inspect", str(model), "-b", label, "--json", str(out)]) == 1
    assert json.loads(out.read_text(encoding="utf-8"))["graphs"][0]["verdict"] == "wrong-value"
    mending = dtypecheck.mend(model, tmp_path / "mended.onnx", [label])
    assert (mending.exit_status(), [item.kind for item in mending.not_mended]) == (1, ["backend"])


def test_a_flipping_bucket_is_named_and_the_overflow_beside_it_is_mended(save, tmp_path):
    # 2.9995 is 3 in float16.
    model = save("""g (float16[1, 4] x) => (float16[1, 4] y)
        <float top = {2.9995}, float gain = {900}, float[4, 1] rows = {0, 10, 20, 30}>
        { t = Cast<to = 10>(top) k = Cast<to = 10>(gain) table = Cast<to = 10>(rows)
          [bucket] b = Cast<to = 7>(t) bias = Gather(table, b)
          h = Mul(x, k) [square] s = Mul(h, h) m = ReduceMean(s) r = Sqrt(m)
          n = Div(h, r) y = Add(n, bias) }""")
    mending = dtypecheck.mend(model, tmp_path / "mended.onnx")
    assert (mending.exit_status(), [item.place for item in mending.notes]) == (0, ["bucket"])
    assert mending.changes[0].place == "square"
    (y,) = interpreter.prepare(onnx.load(tmp_path / "mended.onnx")).run([np.full((1, 4), 0.5, np.float16)])
    np.testing.assert_array_equal(y, np.full((1, 4), 31, np.float16))


@pytest.mark.parametrize("node", ["Reshape(x, ones)", "Unsqueeze(x, axes)"])
def test_a_rank_past_our_limit_is_no_fault_of_the_backend(save, capsys, node):
    ones, axes = ", ".join(["1"] * 40), ", ".join(map(str, range(39)))
    model = save(
        f"g (float[1] x) => (y) <int64[40] ones = {{{ones}}}, int64[39] axes = {{{axes}}}> {{ y = {node} }}"
    )
    assert main(["check", str(model), "-b", "onnxruntime"]) == 2
    assert np.__version__ < "2" or "past the limit of 32" in capsys.readouterr().err


def test_external_data_past_2_gb_is_left_unread(save):
    path = save("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    path.with_name("data.bin").write_bytes(bytes(2**24))
    model = onnx.load(path)
    for number in range(130):
        tensor = model.graph.initializer.add(name=f"w{number}", data_type=1, dims=[2**22], data_location=1)
        tensor.external_data.add(key="location", value="data.bin")
    path.write_bytes(model.SerializeToString())
    tracemalloc.start()
    try:
        assert dtypecheck.check(path, ["jit"]).exit_status() == 0
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_the_memory_of_a_resize_follows_its_tensors(save):
    model = save("""g (float[1, 4, 300, 300] x) => (float[1, 4, 600, 600] y) <float[4] s = {1, 1, 2, 2}>
        { y = Resize<mode = "linear">(x, "", s) }""")
    tracemalloc.start()
    try:
        assert dtypecheck.check(model, ["onnxruntime"]).exit_status() == 0
        assert tracemalloc.get_traced_memory()[1] < 20 * 4 * 4 * 600 * 600
    finally:
        tracemalloc.stop()
