"""onnxruntime's WebGPU provider itself. `tox -e webgpu` sets up a software driver and runs this."""

import subprocess

import pytest
from uv import find_uv_bin

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.models.checking.check import check
from dtypecheck.repro.writing import repro
from dtypecheck_generators import build_case
from tests.backends.models import model

pytestmark = pytest.mark.webgpu
WEBGPU = "onnxruntime@1.32.0,provider=webgpu"
VERDICTS = {
    "Add-14/T=float16/ordinary": "pass",
    "Exp-13/T=float32/initializers": "pass",
    "Det-11/T=float32/ordinary": "unsupported",  # Only the CPU has a kernel.
    "Det-11/T=float32/initializers": "unsupported",  # Folding would use that kernel.
    "Det-22/T=bfloat16/ordinary": "unsupported",  # No provider has one.
    "graphs/slices/float32,space-to-depth/constant": "pass",  # The optimiser would need the CPU.
    "graphs/pad-folded/float32,zeros,MaxPool-indices/constant": "unsupported",  # It says so as it runs.
    "vendor/com.microsoft.QMoE-1/T=float16,T1=uint8,T2=float16/three-bits": "unsupported",
    # It applies the scale and the bias in float16, on which the documentation is silent.
    "vendor/com.microsoft.LayerNormalization-1/T=float32,V=float16,U=float32/ordinary": "unspecified",
    "Log-13/T=float32/edges": "imprecise",
    "ScatterND-18/T=float32/min-special": "imprecise",
    "ReduceL1-18/T=float32/noop": "wrong-value",
    "ThresholdedRelu-10/T=float16/edges": "error",
}


@pytest.fixture(autouse=True)
def only_if_asked(request):
    if "webgpu" not in request.config.option.markexpr:
        pytest.skip("needs a Vulkan driver; ask for it with -m webgpu")


def test_verdicts():
    with Backend(WEBGPU, timeout=120) as backend:
        assert backend.info.packages["onnxruntime-ep-webgpu"] == "0.5.0"
        found = {name: try_case(build_case(name), backend, False).judgement.verdict for name in VERDICTS}
    assert found == VERDICTS


def test_a_model_with_shape_arithmetic_runs_as_it_does_for_users(tmp_path):
    graph = """g (float[N, 2] x) => (float[2, N] y) <int64[2] order = {1, 0}>
        {s = Shape(x) t = Gather(s, order) r = Reshape(x, t) y = Tanh(r)}"""
    (tmp_path / "model.onnx").write_bytes(model(graph))
    report = check(tmp_path / "model.onnx", [WEBGPU])
    assert report.exit_status() == 0
    providers = {node.op: node.provider for node in report.setups[0].nodes}
    assert (providers["Tanh"], providers["Gather"]) == ("WebGpuExecutionProvider", "CPUExecutionProvider")


def test_a_script_installs_and_registers_the_plugin(tmp_path):
    repro("ReduceL1-18/T=float32/noop", WEBGPU, tmp_path, seconds=0)
    command = [find_uv_bin(), "run", "--quiet", "--no-project", tmp_path / "repro.py"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 1
