"""Telling a runtime's refusal from its slip."""

import operator

import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.cli import main
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.worker.adapter import LACKS, Adapter
from dtypecheck_generators import build_case
from tests.scripted import scripted


class Worded(Adapter):
    refusals = (LACKS, "No kernel")


@pytest.mark.parametrize(
    "message", ["Unsupported dtype", "int4 is not supported", "only supports float", "not yet implemented"]
)
def test_a_runtime_that_says_it_lacks_something_declines(message):
    assert Worded({}).declines(TypeError(message), "load")


@pytest.mark.parametrize(
    ("slip", "arguments"),
    [
        (operator.ge, (0.5, None)),
        (operator.add, (1, "a")),
        (format, (None, "d")),
        (operator.setitem, ((), 0, 0)),
        (operator.delitem, ((), 0)),
    ],
)
def test_a_python_type_error_is_no_refusal(slip, arguments):
    with pytest.raises(TypeError, match="support") as raised:
        slip(*arguments)
    wrapped = RuntimeError("The operator failed.")
    wrapped.__cause__ = raised.value
    assert not Worded({}).declines(raised.value, "run")
    assert not Worded({}).declines(wrapped, "run")


def test_a_general_word_alone_leaves_a_refusal_in_doubt():
    errors = (
        NotImplementedError("unsupported"),
        ValueError("No kernel: unsupported"),
        ValueError("unsupported"),
    )
    assert [Worded({}).surely_declines(error) for error in errors] == [True, True, False]


GRAPH, POOL = "graphs/computed-shape/float32,reshape-as-empty/constant", "MaxPool-12/T=float32/"


def verdict_on(case_id, message, is_doubtful=True, others=Status.RAN):
    case, refusal = build_case(case_id), Outcome(Status.DECLINED, message=message, is_doubtful=is_doubtful)
    backend = scripted(lambda model, *_: refusal if model == case.model_bytes else Outcome(others))
    return try_case(case, backend, confirm=False).judgement.verdict


@pytest.mark.parametrize(
    ("case_id", "message", "verdict"),
    [
        (GRAPH, "ValueError: ('Unsupported numpy or ml_dtypes dtype: ', dtype('O'))", "error"),
        (GRAPH, "Dynamic shapes are not supported", "unsupported"),
        (POOL + "pads", "Unsupported expression in MaxPool", "error"),
        (POOL + "pads", "Dilation is not supported", "error"),
        (POOL + "dilations", "Dilation is not supported", "unsupported"),
        (POOL + "ceil-mode", "CeilMode not supported", "unsupported"),
        (POOL + "same-lower", "SAME_LOWER is not implemented", "unsupported"),
        (POOL + "3d", "Only 2D is supported", "unsupported"),
        (POOL + "indices-ordinary", "Indices are not supported", "unsupported"),
        (POOL + "pads", "Only supports a node with Indices", "error"),
        ("MaxPool-12/T=int8/initializers", "Unsupported data type: 3", "unsupported"),
    ],
)
def test_where_the_plainest_case_runs_a_refusal_has_to_name_a_form(case_id, message, verdict):
    assert verdict_on(case_id, message) == verdict


@pytest.mark.parametrize("others", [Status.DECLINED, Status.RAISED, Status.UNCARRIED])
def test_a_refusal_is_believed_if_the_plainest_case_does_not_run(others):
    assert verdict_on(GRAPH, "Unsupported", others=others) == "unsupported"


def test_a_sure_refusal_needs_no_evidence():
    assert verdict_on(GRAPH, "Unsupported", is_doubtful=False) == "unsupported"


def test_a_run_settles_the_doubt_of_a_real_worker(tmp_path, monkeypatch, capsys):
    (tmp_path / "tract.py").write_text(FAKE_TRACT, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    ids = "Neg-13/T=float32/scalar", "Neg-13/T=int32/scalar"
    assert main(["run", "-b", "tract", "-j1", "--no-blame", *ids]) == 1
    assert "1 unsupported, 1 error" in capsys.readouterr().out


FAKE_TRACT = """
class Tensor:
    def __init__(self, array): self.to_numpy = lambda: array
    from_numpy = classmethod(lambda cls, array: cls(array))

class Model:
    load = into_model = into_runnable = lambda self, *_: self
    input_count, input_name = lambda self: 1, lambda self, _: "X"

    def run(self, inputs):
        if inputs[0].ndim == 0 or inputs[0].dtype != "float32":
            raise ValueError("Unsupported state")
        return [Tensor(-inputs[0])]

onnx = Model
"""


def test_onnxruntimes_limits_are_all_refusals_and_its_optimisers_errors_are_none():
    limits = (
        "ConvInteger-10/T1=int8,T2=int8/per-channel",
        "MatMulInteger-10/T1=int8,T2=int8/per-row",
        "QLinearMatMul-10/T1=int8,T2=int8,T3=int8/per-row",
        "DequantizeLinear-19/T1=float8_e5m2,T2=float32/zero-point",
        "DeformConv-19/T=float32/1d",
        "CenterCropPad-18/T=int8,Tind=int32/edges",
    )
    fused = build_case("graphs/qdq/int8,Where,rescaled/constant+QuantizeLinear.no-zero-point")
    with Backend("onnxruntime") as backend:
        verdicts = {try_case(build_case(one), backend, confirm=False).judgement.verdict for one in limits}
        judgement = try_case(fused, backend, confirm=False).judgement
    assert verdicts == {"unsupported"}
    assert (judgement.verdict, judgement.only_with_optimizer) == ("error", True)
    assert "function body" not in judgement.detail


def test_a_call_that_another_release_does_not_take_is_the_adapters_fault(tmp_path, monkeypatch):
    other_release = FAKE_TRACT.replace("def run(self, inputs)", "def run(self, inputs, state)")
    (tmp_path / "tract.py").write_text(other_release, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Backend("tract") as backend:
        assert try_case(build_case("Neg-13/T=float32/ordinary"), backend).judgement.verdict == "suite-error"


def test_a_worker_that_dies_leaves_no_temporary_file(tmp_path, monkeypatch):
    dying = (
        FAKE_TRACT + "import os\nModel.load = lambda self, path: os._exit(9 if os.path.isfile(path) else 0)"
    )
    (tmp_path / "tract.py").write_text(dying, encoding="utf-8")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with Backend("tract") as backend:
        assert try_case(build_case("Neg-13/T=float32/ordinary"), backend).failure.exit_code == 9
    assert not list(temporary.iterdir())
