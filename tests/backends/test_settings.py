"""A user's model gets each runtime's default settings, and the suite gets exact ones."""

import json

import numpy as np
import onnx
import pytest

from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.spec import specs_of
from dtypecheck.cli import main
from dtypecheck.models.checking.check import check
from tests.backends.models import model

# This is OpenVINO on a CPU that has bfloat16, as far as a MatMul of two inputs needs it.
OPENVINO = """
import os, types, ml_dtypes, numpy as np

__version__ = "2026.5.1"
named = lambda name, bits=32: types.SimpleNamespace(get_type_name=lambda: name, bitwidth=bits)

class Tensor:
    def __init__(self, data):
        self.data, self.element_type = data, named("f32")

class Port(str):
    def get_names(self):
        return [self]

class Request:
    inputs = [Port("A"), Port("B")]
    def __init__(self, dtype):
        self.dtype, self.fed = dtype, {}
    def create_infer_request(self):
        return self
    def set_tensor(self, port, tensor):
        self.fed[port] = tensor.data.astype(self.dtype).astype(np.float32)
    def start_async(self):
        self.output_tensors = [Tensor(self.fed["A"] @ self.fed["B"] * np.float32(os.getenv("FACTOR", 1)))]
    def wait(self):
        pass

class Core:
    available_devices = ["CPU", "GPU"]
    get_versions = read_model = lambda self, *arguments: None
    def get_property(self, device, name):
        return named({"CPU": "bf16", "GPU": "f16"}[device])
    def compile_model(self, model, device, hints):
        return Request(np.float32 if hints.get("INFERENCE_PRECISION_HINT") == "f32" else ml_dtypes.bfloat16)
"""
BY_DEFAULT = "On openvino, default settings: float32 in bfloat16."


@pytest.fixture
def product(site, tmp_path):
    site("openvino.py", OPENVINO)
    path = tmp_path / "product.onnx"
    path.write_bytes(model("g (float[16, 64] A, float[64, 16] B) => (float[16, 16] Y) {Y = MatMul(A, B)}"))
    return str(path)


def test_check_shows_the_error_that_users_get(product):
    usual, exact = check(product, ["openvino", "openvino,settings=exact"]).results
    assert (usual.verdict, exact.verdict) == ("imprecise", "pass")
    assert "with its default settings, the runtime computes float32 in bfloat16" in usual.detail
    assert exact.relative_error < 1e-6 < 1e-3 < usual.relative_error


def test_a_narrow_default_excuses_no_fault(product, monkeypatch):
    monkeypatch.setenv("FACTOR", "-3")
    assert check(product, ["openvino"]).results[0].verdict == "wrong-value"


@pytest.mark.parametrize("command", ["check", "inspect", "mend", "compare"])
def test_each_command_on_a_model_says_which_precision_it_got(product, tmp_path, capsys, command):
    output = ["-o", str(tmp_path / "mended.onnx")] if command == "mend" else []
    main([command, product, "-b", "openvino", *output, "--json", str(tmp_path / "report.json")])
    assert BY_DEFAULT in capsys.readouterr().out
    assert json.loads((tmp_path / "report.json").read_bytes())["setups"][0]["float32"] == "bfloat16"


def test_run_is_exact_unless_asked_and_says_so(product, capsys):
    backends = ["-b", "openvino", "-b", "openvino,settings=default"]
    assert main(["run", "MatMul-13/T=float32/ordinary", *backends, "-j", "1"]) == 0
    exact, its_tally, usual, tally = capsys.readouterr().out.splitlines()[:4]
    assert ("exact settings: float32 in float32" in exact, its_tally) == (True, "  1 pass")
    assert ("default settings: float32 in bfloat16" in usual, tally) == (True, "  1 imprecise")


@pytest.mark.parametrize(
    ("device", "float32"), [("GPU", "float16"), ("AUTO:GPU", "float16"), ("AUTO", "bfloat16")]
)
def test_the_precision_is_that_of_the_device(product, device, float32):
    with Backend(specs_of(f"openvino,device={device}")[0]) as backend:
        assert backend.info.float32 == float32


@pytest.mark.parametrize(("options", "threads"), [("", 0), (",settings=exact", 1), (",threads=3", 3)])
def test_onnxruntime_chooses_its_own_threads_for_a_model(options, threads):
    with Backend(specs_of(f"onnxruntime{options}")[0]) as backend:
        assert backend.info.script["settings"]["threads"] == threads


def test_a_runtime_with_one_way_to_run_is_left_as_it_is():
    assert specs_of("jit") == [BackendSpec.parse("jit")]


@pytest.mark.runtimes
def test_openvino_with_its_defaults_raises_no_alarm(with_runtimes, tmp_path):
    graph = """g (float[16, 64] x, float[64, 64] a) => (float[16, 16] y)
        {p = MatMul(x, a) d = DequantizeLinear(w, s) y = MatMul(p, d)}"""
    proto = onnx.ModelProto.FromString(model(graph))
    weights = {"w": (np.arange(1024) % 251).astype(np.uint8).reshape(64, 16), "s": np.array(0.01, np.float32)}
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(proto, tmp_path / "model.onnx")
    report = check(tmp_path / "model.onnx", ["openvino@2026.5.1"])
    assert report.exit_status() == 0
    assert report.setups[0].settings.startswith("default settings: float32 in ")


@pytest.mark.runtimes
def test_iree_demotes_float64_unless_it_is_exact(with_runtimes, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model("g (double[4] x) => (double[4] y) {y = Add(x, x)}"))
    usual, exact = check(path, ["iree@3.14.0", "iree@3.14.0,settings=exact"]).results
    assert (usual.verdict.fails(), exact.verdict) == (True, "pass")
