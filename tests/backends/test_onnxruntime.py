import ml_dtypes
import numpy as np
import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.support.errors import UsageError
from dtypecheck_generators import build_case
from dtypecheck_reference.tensors import strings
from tests.backends.models import identity, model

HALVES = np.array([0.5, -1.5, 3], ml_dtypes.bfloat16)


@pytest.fixture(scope="module")
def ort():
    with Backend("onnxruntime") as backend:
        yield backend


def test_it_describes_itself(ort):
    assert ort.info.version == ort.info.packages["onnxruntime"]
    assert ort.info.has_optimizer
    with Backend("onnxruntime,optimize=off,provider=cpu") as plain:
        assert not plain.info.has_optimizer


def test_a_missing_provider_is_never_replaced():
    with Backend("onnxruntime,provider=abacus") as backend, pytest.raises(UsageError, match="no provider"):
        backend.execute(identity(), {})


def test_narrow_types_go_in_and_out(ort):
    graph = """g (int4[3] x, float s) => (float[3] y, bfloat16[3] z)
        {y = DequantizeLinear(x, s) z = Cast<to=16>(y)}"""
    feeds = {"x": np.array([-8, 7, 1], ml_dtypes.int4), "s": np.array(0.5, np.float32)}
    y, z = ort.execute(model(graph), feeds).outputs
    assert (y.tolist(), z.dtype, z.tolist()) == ([-4, 3.5, 0.5], HALVES.dtype, [-4, 3.5, 0.5])


def test_strings_mix_with_narrow_types(ort):
    graph = "g (string[3] x) => (bfloat16[3] y, string[3] z) {y = Cast<to=16>(x) z = Identity(x)}"
    y, z = ort.execute(model(graph), {"x": strings(["0.5", "-1.5", "3"])}).outputs
    assert (y.tolist(), z.tolist()) == (HALVES.tolist(), ["0.5", "-1.5", "3"])


def test_sequences_mix_with_narrow_types(ort):
    graph = """g (seq(float[N]) s, bfloat16[3] x) => (bfloat16[3] y, seq(float[N]) t, int64 n)
        {y = Identity(x) t = SequenceErase(s) n = SequenceLength(s)}"""
    sequence = [np.array([1, 2], np.float32), np.array([3], np.float32)]
    y, t, n = ort.execute(model(graph), {"s": sequence, "x": HALVES}).outputs
    assert (y.tolist(), [item.tolist() for item in t], n) == (HALVES.tolist(), [[1, 2]], 2)


def test_an_empty_optional_goes_in_and_out(ort):
    graph = "g (optional(float[N]) x) => (optional(float[N]) y) {y = Identity(x)}"
    assert ort.execute(model(graph), {"x": None}).outputs == (None,)


def test_a_sparse_output_is_read_where_the_binding_can(ort):
    case = build_case("Constant-13/T=int8/sparse-coordinates", 0)
    assert np.array_equal(ort.execute(case.model_bytes, {}).outputs[0], case.expected[0].value)
    assert ort.execute(build_case("Constant-13/T=bool/sparse", 0).model_bytes, {}).status is Status.UNCARRIED


@pytest.mark.parametrize(
    ("graph", "opset", "status"),
    [
        ("g (float[1] x) => (float[1] y) {y = Relu(x)}", 999, Status.DECLINED),
        ("g (float[1] x) => (float[1] y) {y = Unheard(x)}", 21, Status.DECLINED),
        ("g (complex64[1] x) => (complex64[1] y) {y = Identity(x)}", 21, Status.DECLINED),
        ("g (bfloat16[1] x, bfloat16 m) => (bfloat16[1] y) {y = Clip(x, m)}", 13, Status.DECLINED),
        ("g (float16[1] x) => (float16[1] y) {y = Relu(x)}", 1, Status.DECLINED),
        ("g (uint16[1] x) => (uint16[1] y) {y = Relu(x)}", 21, Status.RAISED),
        ("g (float[1] x, int64[1] z) => (float[1] y) {y = Add(x, z)}", 21, Status.RAISED),
    ],
)
def test_a_refusal_is_told_from_a_failure(ort, graph, opset, status):
    outcome = ort.execute(model(graph, opset), {})
    assert (outcome.status, outcome.phase) == (status, "load")
    assert ".cc:" not in outcome.message
