"""Execution providers, without a device: one that has no kernels, and a plugin that is only pretended."""

import json
import subprocess
import sys

import onnxruntime
import pytest
from uv import find_uv_bin

from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.outcomes import Status
from dtypecheck.backends.plugins import Plugin
from dtypecheck.backends.runtimes import VENV_PYTHON
from dtypecheck.baselines.entries import backend_key
from dtypecheck.cli import main
from dtypecheck.commands.trust import is_built_in
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.models.checking.check import check
from dtypecheck.support.errors import UsageError
from dtypecheck_generators import build_case
from tests.backends.models import model

# This provider is built in, and has no kernels.
IDLE = "onnxruntime,provider=azure"
needs_idle = pytest.mark.skipif(
    "AzureExecutionProvider" not in onnxruntime.get_available_providers(), reason="lacks that provider"
)
WITH_PLUGINS = """
import json, pathlib, types, onnxruntime as ort

devices = []

def register(name, path):
    for kind in ("CPU", "GPU"):
        hardware = types.SimpleNamespace(type=types.SimpleNamespace(name=kind))
        facts = {"ep_name": "AcmeExecutionProvider", "ep_metadata": {"library_path": path}}
        devices.append(types.SimpleNamespace(device=hardware, **facts))

class Options(ort.SessionOptions):
    def add_provider_for_devices(self, chosen, given):
        asked = [chosen[0].ep_metadata["library_path"], chosen[0].device.type.name, given]
        pathlib.Path(__file__).with_name("asked.json").write_text(json.dumps(asked))

ort.register_execution_provider_library, ort.get_ep_devices = register, lambda: devices
ort.SessionOptions, ort.InferenceSession.get_providers = Options, lambda self: ["AcmeExecutionProvider"]
"""


@needs_idle
def test_what_the_cpu_would_compute_is_no_pass_of_a_provider():
    folded = model("g () => (float y) <float[2, 2] x = {1, 2, 3, 4}> {y = Det(x)}")
    with Backend(IDLE) as backend:
        assert backend.execute(folded, {}).status is Status.DECLINED
        assert "ConstantFolding" not in backend.info.passes
        assert backend.info.setup == "exact settings: float32 in float32, no CPU fallback"


@needs_idle
def test_a_users_model_may_fall_back_and_is_told_where_it_ran(tmp_path, capsys):
    path, report = tmp_path / "model.onnx", tmp_path / "report.json"
    path.write_bytes(model("g (float[N] x) => (int64[1] y) {[extents] y = Shape(x)}"))
    assert main(["check", str(path), "-b", IDLE, "--json", str(report)]) == 0
    printed = capsys.readouterr().out
    assert f"On {IDLE}, default settings: float32 in float32, CPU fallback." in printed
    assert "CPUExecutionProvider took 1 of 1 node: Shape (1)" in printed
    (setup,) = json.loads(report.read_bytes())["setups"]
    assert setup["nodes"] == [{"provider": "CPUExecutionProvider", "op": "Shape", "name": "extents"}]
    assert main(["check", str(path), "-b", f"{IDLE},settings=exact"]) == 2  # It then runs nothing at all.
    assert "fallback to CPU EP has been explicitly disabled" in capsys.readouterr().out


def test_a_plugin_is_named_by_its_package_or_its_library(site, tmp_path):
    site("sitecustomize.py", WITH_PLUGINS)
    site("acme_ep.py", "def get_library_path(): return 'packaged.so'")
    site("acme_ep-4.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme-ep\nVersion: 4.2\n")
    with Backend("onnxruntime,provider=acme,plugin=acme-ep,provider.level=3") as backend:
        assert backend.info.packages["acme-ep"] == "4.2"
    assert json.loads((tmp_path / "asked.json").read_bytes()) == ["packaged.so", "CPU", {"level": "3"}]
    library = tmp_path / "libacme.so"
    with Backend(f"onnxruntime,provider=acme,plugin={library},device=gpu") as backend:
        assert backend.info.setup.endswith("a device of type GPU")
    assert json.loads((tmp_path / "asked.json").read_bytes()) == [str(library), "GPU", {}]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("provider=abacus,plugin=acme.so", "no provider 'abacus', only AcmeExecutionProvider"),
        ("provider=acme,plugin=acme.so,device=npu", r"no device npu, only 0 \(cpu\), 1 \(gpu\)"),
        ("provider=acme,plugin=acme-ep", "acme-ep is not installed"),
        ("plugin=acme-ep", "provider=NAME"),
        ("provider=acme,plugin=--upgrade", "takes PACKAGE"),
        ("provider=acme,plugin=acme-ep@1.0,python=python3", "cannot go with python="),
    ],
)
def test_a_plugin_that_cannot_be_had_is_bad_usage(site, options, words):
    site("sitecustomize.py", WITH_PLUGINS)
    with pytest.raises(UsageError, match=words), Backend(f"onnxruntime,{options}") as backend:
        assert not backend.info


@pytest.mark.parametrize(
    ("text", "plugin"),
    [
        ("onnxruntime@1.32.0,provider=webgpu", Plugin("", "onnxruntime-ep-webgpu", "0.5.0", is_implied=True)),
        (
            "onnxruntime,provider=WebGpuExecutionProvider",
            Plugin("", "onnxruntime-ep-webgpu", is_implied=True),
        ),
        ("onnxruntime@1.32.0,provider=acme,plugin=acme-ep", Plugin("", "acme-ep", "latest")),
        ("onnxruntime,provider=acme,plugin=acme-ep@4.2", Plugin("", "acme-ep", "4.2")),
        ("onnxruntime@1.32.0,provider=acme", None),
    ],
)
def test_only_a_known_or_named_package_is_installed(text, plugin):
    assert BackendSpec.parse(text).plugin == plugin


def test_a_plugin_is_code_and_no_part_of_a_baselines_backend():
    text = "onnxruntime@1.32.0,provider=webgpu,plugin=onnxruntime-ep-webgpu@0.4.0,settings=exact"
    assert backend_key(text) == "onnxruntime,provider=webgpu"
    assert not is_built_in(text)


def assert_runs_as_a_provider(text, tmp_path):
    with Backend(text, timeout=120) as backend:
        for case_id, verdict in (("Add-14/T=float32", "pass"), ("Det-11/T=float32", "unsupported")):
            assert try_case(build_case(f"{case_id}/ordinary"), backend).judgement.verdict == verdict
    (tmp_path / "model.onnx").write_bytes(model("g (float[2, 2] x) => (float y) {r = Tanh(x) y = Det(r)}"))
    report = check(tmp_path / "model.onnx", [text])
    assert report.exit_status() == 0
    providers = {node.op: node.provider for node in report.setups[0].nodes}
    assert providers == {"Tanh": "OpenVINOExecutionProvider", "Det": "CPUExecutionProvider"}


@pytest.mark.runtimes
def test_openvinos_provider_as_it_is_built_in(with_runtimes, tmp_path):
    folder, uv = tmp_path / "environment", find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", folder, "onnxruntime-openvino==1.24.1"], check=True)
    assert_runs_as_a_provider(f"onnxruntime,provider=openvino,python={folder / VENV_PYTHON}", tmp_path)


@pytest.mark.runtimes
def test_openvinos_provider_as_a_plugin(with_runtimes, tmp_path):
    try:
        assert_runs_as_a_provider("onnxruntime@1.32.0,provider=openvino,device=cpu", tmp_path)
    except UsageError as error:
        if "is registered, but finds no device" not in str(error):
            raise
        pytest.skip("the plugin offers no device on this machine")
