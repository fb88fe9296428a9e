"""What a worker sees to before its first model: providers, telemetry, and the names of another Python."""

import json
import sys

import pytest

import dtypecheck
from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.spec import specs_of
from dtypecheck.baselines.entries import backend_key
from dtypecheck.cli import main
from dtypecheck.support.errors import UsageError

# Lists CUDA as onnxruntime-gpu does, and like it goes on with the CPU if a library is missing.
WITH_CUDA = """
import json, os, pathlib, onnxruntime as ort

class Session(ort.InferenceSession):
    def __init__(self, model, settings, providers, **more):
        asked = [providers, os.environ.get("NVIDIA_TF32_OVERRIDE")]
        pathlib.Path(__file__).with_name("asked.json").write_text(json.dumps(asked))
        super().__init__(model, providers=["CPUExecutionProvider"])

    def get_providers(self):
        if "NO_LIBRARIES" not in os.environ:
            return ["CUDAExecutionProvider"]
        os.write(2, b"[E:onnxruntime:Default] Failed to load library libcublasLt.so.12")
        return ["CPUExecutionProvider"]

ort.InferenceSession, ort.get_available_providers = Session, lambda: ["CUDAExecutionProvider"]
"""
# As the releases of OpenVINO do at import.
REPORTING = """
try:
    import openvino_telemetry
except ImportError:
    pass
prepare = print
"""


def test_a_provider_that_does_not_load_is_bad_usage(site, monkeypatch, capsys):
    site("sitecustomize.py", WITH_CUDA)
    monkeypatch.setenv("NO_LIBRARIES", "1")
    assert main(["run", "Neg-13/T=float32/ordinary", "-b", "onnxruntime,provider=cuda", "-j", "1"]) == 2
    assert "listed, but does not load: Failed to load library libcublasLt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "passed_on", "override", "float32"),
    [
        (",provider.device_id=1", {"device_id": "1", "use_tf32": "0"}, "0", "float32"),
        (",provider.use_tf32=1", {"use_tf32": "1"}, None, "tf32"),
    ],
)
def test_a_provider_gets_its_options_and_tf32_only_if_asked(
    site, tmp_path, options, passed_on, override, float32
):
    site("sitecustomize.py", WITH_CUDA)
    with Backend(f"onnxruntime,provider=cuda{options}") as backend:
        assert backend.info.float32 == float32
    asked = json.loads((tmp_path / "asked.json").read_bytes())
    assert asked == [[["CUDAExecutionProvider", passed_on]], override]


@pytest.mark.parametrize(
    ("options", "passed_on", "override", "float32"),
    [
        ("", None, None, "tf32"),
        (",settings=exact", {"use_tf32": "0"}, "0", "float32"),
        (",provider.use_tf32=0", {"use_tf32": "0"}, "0", "float32"),
    ],
)
def test_a_users_model_gets_tf32_as_its_users_do(site, tmp_path, options, passed_on, override, float32):
    site("sitecustomize.py", WITH_CUDA)
    with Backend(specs_of(f"onnxruntime,provider=cuda{options}")[0]) as backend:
        assert backend.info.float32 == float32
    provider = ["CUDAExecutionProvider", passed_on] if passed_on else "CUDAExecutionProvider"
    assert json.loads((tmp_path / "asked.json").read_bytes()) == [[provider], override]


def test_a_providers_options_need_a_provider():
    with pytest.raises(UsageError, match="provider=NAME"):
        BackendSpec.parse("onnxruntime,provider.device_id=1")
    with pytest.raises(UsageError, match="has no option"):
        BackendSpec.parse("jit,provider.device_id=1")
    assert backend_key("rt,python=a,provider.b.c=1,provider=d") == "rt,provider.b.c=1,provider=d"


def test_telemetry_that_knows_no_variable_is_never_imported(site, tmp_path):
    site("openvino_telemetry.py", "open(__file__ + '.sent', 'w').close()")
    site("reporting.py", REPORTING)
    with Backend(str(tmp_path / "reporting.py")) as backend:
        assert backend.info.platform
    assert not list(tmp_path.glob("*.sent"))


def test_an_entry_point_of_another_python_names_a_backend(site):
    site("acme_impl.py", "prepare = print")
    site("acme-4.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 4.2\n")
    site("acme-4.2.dist-info/entry_points.txt", "[dtypecheck.backends]\nacme-rt = acme_impl\n")
    with Backend(f"acme-rt,python={sys.executable}") as backend:
        assert backend.info.version == "4.2"


def test_a_run_records_the_workers_cpu(tmp_path):
    selection = dtypecheck.Selection(ids=("Neg-13/T=float32/ordinary",))
    with dtypecheck.run(tmp_path / "run.db", ["onnxruntime"], selection) as run:
        assert {"sse42", "asimd"} & set(run.backends[0].cpu)  # any that numpy runs on has one of them
