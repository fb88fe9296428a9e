import numpy as np
import pytest

from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT8, INT64, STRING
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.jit import ir
from dtypecheck_reference.jit.ir import Tensor

pytestmark = pytest.mark.usefixtures("in_a_run")
GRID = np.arange(24, dtype=np.int64).reshape(2, 3, 4) * 7 % 11


def test_indexing_composes_with_lazy_tensors():
    i, j, k = ir.indices((4, 2, 3))
    assert (Tensor.of(GRID) + 1)[j, k, 3 - i].tolist() == (GRID + 1).transpose(2, 0, 1)[::-1].ravel().tolist()


def test_a_masked_load_fills_and_a_plain_one_refuses():
    x, (i,) = ir.vector([5, 6]), ir.indices([4])
    assert x.get([i - 1], -1).tolist() == [-1, 5, 6, -1]
    assert ir.vector([]).get([i], 3).tolist() == [3] * 4
    for source in (x, ir.vector([])):
        with pytest.raises(InvalidInput, match="out of range"):
            source[i].stored()


def test_integer_division_never_traps():
    a, b = ir.vector([-128, 7, -7, 7], INT8), ir.vector([-1, 0, 2, -2], INT8)
    assert (a / b).tolist() == [-128, 0, -3, -3]
    assert (a // b).tolist() == [-128, 0, -4, -4]
    assert (a % b).tolist() == [0, 0, 1, -1]
    assert ir.fmod(a, b).tolist() == [0, 0, -1, 1]


def test_shifts_past_the_width():
    a, count = ir.vector([-3, -3, 3], INT8), ir.vector([1, 8, 100], INT8)
    assert (a << count).tolist() == [-6, 0, 0]
    assert (a >> count).tolist() == [-2, -1, 0]


def test_extremes_order_zeros_and_propagate_nan():
    a, b = ir.vector([0.0, -0.0, np.nan, 1], FLOAT32), ir.vector([-0.0, 0.0, 1, np.nan], FLOAT32)
    assert str(ir.maximum(a, b).tolist()) == "[0.0, 0.0, nan, nan]"
    assert str(ir.minimum(a, b).tolist()) == "[-0.0, -0.0, nan, nan]"


@pytest.mark.parametrize("axes", [(), (0,), (1, 2), (0, -1), None])
def test_reductions(axes):
    x = Tensor.of(GRID)
    np.testing.assert_array_equal(ir.total(x, axes).numpy(), GRID.sum(axes, keepdims=True), strict=True)
    np.testing.assert_array_equal(ir.largest(x, axes, keepdims=False).numpy(), GRID.max(axes), strict=True)


def test_arg_best_takes_the_first_and_nan_wins():
    assert ir.arg_best(Tensor.of(GRID), 1).tolist() == GRID.argmax(1).ravel().tolist()
    assert ir.arg_best(ir.vector([1, np.nan, -5, np.nan], FLOAT32), 0, ir.undercuts).tolist() == [1]


def test_folds_nest_and_their_extents_may_be_data():
    (n,) = ir.indices([5])
    nested = ir.sum_over([n], lambda j: ir.sum_over([j + 1], lambda k: k * n))
    assert nested.tolist() == [sum(k * n for j in range(n) for k in range(j + 1)) for n in range(5)]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_scan(axis):
    assert ir.scan(Tensor.of(GRID), axis, lambda a, b: a + b).tolist() == GRID.cumsum(axis).ravel().tolist()


def test_recurrence_reads_what_it_wrote():
    def fibonacci(so_far, i):
        return ir.where(i < 2, 1, so_far.get([i - 1]) + so_far.get([i - 2]))

    assert ir.recurrence(ir.full([7], 0), fibonacci).tolist() == [1, 1, 2, 3, 5, 8, 13]


def test_scatter_combines_in_order():
    base, index, updates = ir.vector([1, 1, 1]), ir.vector([2, 0, 2]), ir.vector([3, 4, 5])
    assert ir.scatter(base, [index], updates).tolist() == [4, 1, 5]
    assert ir.scatter(base, [index], updates, lambda old, new: old * 10 + new).tolist() == [14, 1, 135]
    assert ir.scatter(base, [1], updates, lambda old, new: old + new).tolist() == [1, 13, 1]
    assert ir.scatter(base, [index * 2], updates, mask=index == 0).tolist() == [4, 1, 1]
    for target in (base, ir.vector([])):
        with pytest.raises(InvalidInput):
            ir.scatter(target, [index + 1], updates)


@pytest.mark.parametrize("extent", [0, 1, 2, 7, 16, 37])
def test_sorting_is_stable(extent):
    keys = (np.arange(extent * 2, dtype=np.int64) * 37 % 5).reshape(extent, 2)
    order = ir.argsort(Tensor.of(keys), 0, lambda a, b: a < b)
    assert order.tolist() == np.argsort(keys, 0, kind="stable").ravel().tolist()


@pytest.mark.parametrize("mask", [[], [0], [1], [0, 0], [0, 1, 1, 0, 1]])
def test_nonzero(mask):
    found = ir.nonzero(ir.vector(mask, BOOL))
    assert (found.dtype, found.tolist()) == (INT64, [place for place, bit in enumerate(mask) if bit])


def test_strings_move_and_compare_as_handles():
    texts, (i,) = ir.vector(["a", "é", "a"], STRING), ir.indices([4])
    assert texts.get([i]).tolist() == ["a", "é", "a", ""]
    assert (texts == ir.vector(["a"], STRING)).tolist() == [True, False, True]


def test_a_long_chain_does_not_exhaust_the_stack():
    x = ir.vector([1, 2])
    for _ in range(2000):
        x = x + 1
    assert x.tolist() == [2001, 2002]


def test_stores_that_differ_only_in_what_they_share_get_their_own_kernels():
    a, b = ir.vector([1, 2]), ir.vector([10, 20])
    assert [(x - y * a).tolist() for x, y in ((a, b), (b, a), (b, b))] == [[-9, -38], [9, 16], [0, -20]]
    base, index = ir.vector([0, 0], BOOL), ir.vector([0, 1])
    first, second = ir.vector([1, 0], BOOL), ir.vector([0, 1], BOOL)
    written = [ir.scatter(base, [index], first, mask=mask).tolist() for mask in (first, None, second)]
    assert written == [[True, False], [True, False], [False, False]]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_sorting_along_each_axis(axis):
    order = ir.argsort(Tensor.of(GRID), axis, lambda a, b: a < b)
    np.testing.assert_array_equal(order.numpy(), np.argsort(GRID, axis, kind="stable"))
