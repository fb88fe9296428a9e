import numpy as np
import pytest

from dtypecheck_reference import jit
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.jit import replaying
from tests.jit.models import parsed

LAYER = """(float[M, 4] x, int64[N] i) => (float[] z) <float[1, 4] bias = {1, 2, 3, 4}> {
    rows = Gather(x, i)
    joined = Concat<axis = 0>(bias, rows)
    turned = Transpose(joined)
    product = MatMul(joined, turned)
    shape = Shape(product)
    z = Reshape(product, shape)
}"""


def expected(x, i):
    joined = np.concatenate([np.array([[1, 2, 3, 4]], np.float32), x[i]])
    return joined @ joined.T


def inputs(turn, rows=20):
    x = np.arange(turn, turn + 12, dtype=np.float32).reshape(3, 4)
    return [x, (np.arange(rows, dtype=np.int64) + turn) % 3]


@pytest.mark.parametrize("tier", ["auto", "fast"])
def test_later_runs_are_replayed_on_their_own_inputs(tier, monkeypatch):
    model = jit.prepare(parsed(LAYER), tier=tier)
    results = [model.run(inputs(turn))[0] for turn in range(2)]
    monkeypatch.delattr(replaying, "run_model")
    results += [model.run(inputs(turn))[0] for turn in range(2, 5)]
    for turn, result in enumerate(results):
        np.testing.assert_array_equal(result, expected(*inputs(turn)), strict=True)


def test_other_shapes_layouts_and_bad_indices_leave_the_replay():
    model = jit.prepare(parsed(LAYER))
    for turn in range(3):
        model.run(inputs(turn))
    x, i = inputs(7)
    with pytest.raises(InvalidInput, match="Gather"):
        model.run([x, i + 1])
    for feeds in ([x[::-1], i], inputs(1, rows=5)):
        np.testing.assert_array_equal(model.run(feeds)[0], expected(*feeds))


def test_a_shape_that_comes_from_the_inputs_is_never_replayed():
    model = jit.prepare(parsed("(float[N] x, int64[2] s) => (float[] z) { t = Add(s, s) z = Reshape(x, t) }"))
    for half in ([1, 6], [1, 6], [1, 6], [2, 3]):
        (result,) = model.run([np.ones(24, np.float32), np.array(half, np.int64)])
        assert result.shape == (2 * half[0], 2 * half[1])


def test_inputs_that_shared_memory_when_recorded_need_not_later():
    model = jit.prepare(parsed("(float[N] a, float[N] b) => (float[N] c) { c = Sub(a, b) }"))
    x = np.array([1, 2, 4], np.float32)
    assert [model.run([x, x])[0].tolist() for _ in range(3)] == [[0, 0, 0]] * 3
    assert model.run([x * 3, x])[0].tolist() == [2, 4, 8]
