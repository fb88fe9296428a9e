"""Each adapter against its real runtime: sound cases pass, and the known faults of that release are found."""

import json
import subprocess
import sys

import numpy as np
import onnx.parser
import pytest
from uv import find_uv_bin

from dtypecheck.backends import Backend
from dtypecheck.backends.installing.environments import environment_for
from dtypecheck.backends.runtimes import RUNTIMES, VENV_PYTHON
from dtypecheck.cli import main
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.repro.script import script_files
from dtypecheck_generators import build_case
from dtypecheck_reference.tensors import to_proto

pytestmark = pytest.mark.runtimes

SOUND = """
    pass             Add-14/T=float32/ordinary
    pass             Concat-13/T=int32/ordinary
    pass             Gather-13/T=int32,Tind=int64/ordinary
"""
VERDICTS = {
    "onnxruntime@1.32.0": """
        wrong-value      Pow-15/T=int64,T1=int64/large-results
        wrong-value      ReduceSum-13/T=int64/large
        pass             Max-13/T=int64/edges
        pass             invalid/Concat-13/T=int64/mixed-inputs-int32
    """,
    "onnxruntime@1.22.1": """
        wrong-value      Max-13/T=int64/edges
        wrong-value      Min-13/T=int64/edges
        wrong-value      Clip-13/T=int64/edges
        wrong-value      ReduceMax-20/T=int64/edges
        crash            Mod-13/T=int64/lowest-by-minus-one
        pass             ReduceSum-13/T=int64/large
    """,
    "onnxruntime@1.16.3": """
        wrong-value      graphs/cast-chain/float32,float16,float32/constant
        unsupported      Cast-21/T1=float32,T2=float16/ordinary
    """,
    "onnxruntime-web@1.31.1": """
        wrong-value      Pow-15/T=int64,T1=int64/large-results
        wrong-value      ReduceSum-13/T=int64/large
        pass             Concat-13/T=string/ordinary
        pass             Add-14/T=float16/ordinary
        unsupported      Optional-15/V=seq.int32,O=optional.seq.int32/nothing
        unsupported      Concat-13/T=bfloat16/ordinary
    """,
    "onnx-reference@1.24.0": """
        wrong-shape      MaxPool-12/T=float32/same-lower-strides
        error            MaxPool-12/T=int8/same-upper
        accepted-invalid invalid/Concat-13/T=int64/mixed-inputs-int32
        error            Dropout-13/T=float32,T1=float32/default-ratio
        unsupported      RNN-22/T=bfloat16/relu
        pass             Transpose-21/T=int4/ordinary
        pass             Optional-15/V=int32,O=optional.int32/edges
        pass             Optional-15/V=seq.int8,O=optional.seq.int8/edges
        pass             Optional-15/V=seq.int8,O=optional.seq.int8/nothing
    """,
    "openvino@2026.5.1": """
        wrong-value      Concat-13/T=int64/edges
        wrong-value      Add-14/T=float64/ordinary
        wrong-value      Div-14/T=int32/large
        wrong-value      Pow-15/T=int32,T1=int32/large-results
        wrong-value      ReduceSum-13/T=int32/large
        wrong-value      Constant-21/T=uint32/edges
        wrong-value      Constant-21/T=bfloat16/small-typed
        wrong-value      Cast-21/T1=float32,T2=bool/special
        wrong-value      Cast-21/T1=float32,T2=float8_e4m3fn/edges
        wrong-value      Cast-21/T1=float64,T2=float32/edges
        wrong-value      graphs/cast-chain/float32,float16,float32/constant
        pass             Concat-13/T=bfloat16/ordinary
        pass             Constant-21/T=int4/odd
        pass             Dropout-13/T=float32,T1=float32/defaults
        unsupported      Attention-24/T1=float32,T2=float32,U=int16/ordinary
        pass             Constant-21/T=string/small
    """,
    "tract@0.23.9": """
        wrong-value      ReduceSum-13/T=int64/large
        wrong-value      Cast-21/T1=float32,T2=int64/edges
        error            Constant-21/T=uint64/small-typed
        accepted-invalid invalid/Concat-13/T=int64/mixed-inputs-int32
        pass             Shape-21/T=float32/mixed
        unsupported      Concat-13/T=bfloat16/ordinary
        unsupported      BatchNormalization-15/T=float32,T1=float32,T2=float32/offset
        unsupported      Compress-11/T=int64/weights
    """,
    "opencv@5.1.0.95": """
        wrong-value      Cast-21/T1=int32,T2=uint8/edges
        wrong-dtype      Constant-21/T=int64/list
        wrong-value      Pow-15/T=int64,T1=int64/large-results
        wrong-value      ReduceSum-13/T=int64/large
        wrong-value      Mod-28/T=int64/truncated-full
        pass             Cast-21/T1=bfloat16,T2=float32/ordinary
        unsupported      Cast-21/T1=float32,T2=bfloat16/ordinary
    """,
    "tvm@0.27.0.post1": """
        wrong-shape      MaxPool-12/T=float32/same-lower-strides
        wrong-value      Cast-21/T1=float32,T2=float8_e4m3fn/edges
        error            Constant-21/T=int64/list
        unsupported      TopK-11/T=uint8/all-fed
        crash            Mod-13/T=int64/lowest-by-minus-one
        pass             Concat-13/T=bfloat16/ordinary
        pass             Shape-21/T=float32/mixed
    """,
    "iree@3.14.0": """
        wrong-value      Pow-15/T=int32,T1=int32/negative
        wrong-value      Pow-15/T=int64,T1=int64/large-results
        wrong-value      MaxPool-12/T=int8/same-upper
        wrong-value      Cast-21/T1=float32,T2=float16/ties
        error            Constant-21/T=float16/small-typed
        accepted-invalid invalid/Concat-13/T=int64/mixed-inputs-int32
        crash            Mod-13/T=int64/lowest-by-minus-one
        pass             Add-14/T=float64/ordinary
        pass             Concat-13/T=uint32/edges
        pass             Cast-19/T1=uint64,T2=int64/full
    """,
    "mxnet@1.9.1": """
        wrong-shape      MaxPool-12/T=float32/same-upper
        wrong-value      Gather-13/T=float32,Tind=int64/negative
        wrong-dtype      Identity-21/V=int64/overridable
        wrong-value      Pow-15/T=int64,T1=int64/large-results
        error            Gather-13/T=float32,Tind=int64/embedding
        unsupported      Mod-13/T=int32/ordinary
        unsupported      Concat-13/T=bool/axis-0
        unsupported      Cast-19/T1=float8_e4m3fn,T2=float32/initializers
        unsupported      Cast-13/T1=float32,T2=bfloat16/ordinary
    """,
    "mnn@3.6.1": """
        wrong-value      Round-22/T=float32/edges
        crash            MaxPool-12/T=float32/ordinary
        pass             MaxPool-12/T=float32/strides
        wrong-dtype      Equal-13/T=int32/ordinary
        unsupported      Concat-13/T=int64/edges
        unsupported      Add-14/T=float64/ordinary
    """,
    "litert@2.6.9": """
        wrong-dtype      Mul-13/T=int64/edges
        pass             graphs/pad-folded/float32,reflect,Conv/constant
        pass             Neg-13/T=float32/scalar
        unsupported      Add-14/T=float16/ordinary
        unsupported      SwiGLU-28/T=float32/edges
    """,
    "tinygrad@0.14.0": """
        wrong-value      ArgMin-13/T=int8/edges
        wrong-dtype      Einsum-12/T=uint16/edges
        error            GatherElements-13/T=int64,Tind=int64/edges
        pass             Concat-13/T=bfloat16/ordinary
        unsupported      RNN-7/T=float32/edges
    """,
}
# Each of these releases has a bug that was reported against it, and the model shows it.
REPORTED = {
    "opencv@4.6.0.66": (
        "wrong-value",
        "(float[2,2] x) => (float[2,2] y) <float[2,2] w = {1,2,3,4}, float[2] c = {1,2}>"
        " { y = Gemm(x, w, c) }",
    ),
    "tract@0.21.7": (
        "error",
        "(float16[2,1,2] x, float16[1,3,2] w, float16[1,3,1] r) => (float16[2,1,1,1] y)"
        " { y = GRU<hidden_size=1>(x, w, r) }",
    ),
    "tvm@0.25.0": (
        "error",
        "(float[n,m] x) => (int64 y) <int64 a = {0}, int64 b = {1}>"
        " { s = Shape(x) p = Gather(s, a) q = Gather(s, b) y = Mul(p, q) }",
    ),
    "onnxruntime@1.23.2": (
        "error",
        "(float[1,2,3,4] q) => (float[1,2,3,4] y, float[1,2,3,4] k, float[1,2,3,4] v)"
        " { y, k, v = Attention(q, q, q) }",
    ),
}


@pytest.fixture(autouse=True)
def only_if_asked_for(request):
    if "runtimes" not in request.config.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")


@pytest.fixture(params=VERDICTS)
def backend(request):
    with Backend(request.param, timeout=120) as started:
        yield started


def wanted_of(backend):
    rows = (SOUND + VERDICTS[str(backend.spec)]).splitlines()
    return {case_id: verdict for verdict, case_id in filter(None, map(str.split, rows))}


def test_verdicts_of_a_release(backend):
    wanted = wanted_of(backend)
    trials = {case_id: try_case(build_case(case_id, 0), backend, confirm=False) for case_id in wanted}
    assert {case_id: trial.judgement.verdict for case_id, trial in trials.items()} == wanted


@pytest.mark.parametrize("name", [name for name, runtime in RUNTIMES.items() if runtime.oldest])
def test_the_oldest_release_gets_a_trivial_model_right(name):
    options = ",opset=13" if name == "onnx-converter" else ""
    assert main(["backends", f"{name}@{RUNTIMES[name].oldest}{options}"]) == 0


def test_an_old_converter_declines_an_opset_that_came_after_it(capsys):
    assert main(["backends", "onnx-converter@1.11,opset=21"]) == 2
    assert "has no opset 21" in capsys.readouterr().err


@pytest.mark.parametrize("release", REPORTED)
def test_a_reported_bug_is_found_on_its_old_release(release, tmp_path):
    verdict, graph = REPORTED[release]
    opset, ir_version = (23, 11) if "Attention" in graph else (13, 7)
    text = f'<ir_version: {ir_version}, opset_import: ["": {opset}]> g {graph}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert main(["check", str(tmp_path / "m.onnx"), "-b", release, "--json", str(tmp_path / "r.json")]) == 1
    assert verdict in [one["verdict"] for one in json.loads((tmp_path / "r.json").read_bytes())["results"]]


@pytest.mark.parametrize("release", ["tract@0.19.15", "tract@0.21.7", "openvino@2023.1.0"])
def test_an_old_binding_gives_each_type_as_it_is(release):
    ids = [f"Concat-13/T={dtype}/ordinary" for dtype in ("float32", "float16", "int32", "uint8", "bool")]
    with Backend(release) as old:
        assert {try_case(build_case(one), old, confirm=False).judgement.verdict for one in ids} == {"pass"}


def test_an_output_larger_than_a_pipe_arrives_whole(backend):
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 13]> g (float[4000000] x) => (float[4000000] y) { y = Neg(x) }'
    )
    x = np.arange(4_000_000, dtype=np.float32)
    outcome = backend.execute(model.SerializeToString(), {"x": x})
    np.testing.assert_array_equal(outcome.outputs[0], -x)


def test_a_repro_script_exits_with_1_only_for_a_fault(backend, tmp_path):
    wanted = wanted_of(backend)
    wrong = next(case_id for case_id, verdict in wanted.items() if verdict.startswith("wrong"))
    folder = environment_for(backend.spec.runtime, backend.spec.version)
    python = sys.executable if backend.spec.runtime.node_script else folder / VENV_PYTHON
    script, data = tmp_path / "repro.py", tmp_path / "test_data_set_0"
    data.mkdir()
    for case_id, status in (("Add-14/T=float32/ordinary", 0), (wrong, 1)):
        case = build_case(case_id, 0)
        for name, text in script_files(case, try_case(case, backend, confirm=False), backend).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        for index, array in enumerate(case.feeds.values()):  # a script reads large inputs from here
            (data / f"input_{index}.pb").write_bytes(to_proto(array).SerializeToString())
        command = [find_uv_bin(), "run", "--quiet", "--python", python, script]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
        assert "Traceback" not in done.stderr
        assert done.returncode == status
        assert "got" in (done.stdout + done.stderr).lower()
    if backend.spec.runtime.node_script:  # outside its folder, Node does not find the package
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 125
