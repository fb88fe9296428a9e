import math

import numpy as np
import pytest

from dtypecheck_reference import jit
from dtypecheck_reference.dtypes import FLOAT32, FLOAT64
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.jit import ir
from dtypecheck_reference.jit.ir import Tensor
from dtypecheck_reference.jit.native import launch, tiles
from dtypecheck_reference.jit.native.run_state import running
from dtypecheck_reference.jit.settings import Settings
from tests.jit.models import parsed


def whole_numbers(shape, dtype):
    """Small enough for every sum and product to be exact."""
    return (np.arange(math.prod(shape), dtype=np.int64) * 7919 % 17 - 8).reshape(shape).astype(dtype)


@pytest.fixture(params=[("host", 1), ("generic", 3)], ids=str)
def fast(request, monkeypatch):
    monkeypatch.setattr(launch, "_STEPS_PER_THREAD", 1)
    monkeypatch.setattr(tiles, "_PRODUCTS_PER_THREAD", 1)
    with running(Settings("fast", *request.param)):
        yield


def test_a_fused_chain_is_one_kernel_and_rounds_at_every_node():
    model = parsed(
        "(float16[N] x, float16[N] y) => (float[N] z) { s = Add(x, y) d = Sub(s, y) z = Cast<to = 1>(d) }"
    )
    x, y = np.arange(37, dtype=np.float16), np.full(37, 4096, np.float16)
    fused = jit.prepare(model, tier="fast")
    assert len(fused.llvm_modules([x, y])) == 1
    np.testing.assert_array_equal(fused.run([x, y])[0], ((x + y) - y).astype(np.float32), strict=True)


def test_a_bad_index_is_found_even_if_its_element_is_never_read():
    model = parsed("(float[N] x, int64[M] i) => (int64[1] z) { g = Gather(x, i) z = Shape(g) }")
    with pytest.raises(InvalidInput, match="Gather"):
        jit.prepare(model, tier="fast").run([np.ones(3, np.float32), np.arange(40, dtype=np.int64)])


@pytest.mark.parametrize(("name", "exact"), [("exp", math.exp), ("tanh", math.tanh), ("erf", math.erf)])
def test_the_polynomials_are_within_an_ulp(fast, name, exact):
    x = (np.arange(1 << 16, dtype=np.uint32) * np.uint32(65537)).view(np.float32)
    x = np.concatenate([x[~np.isnan(x)], np.linspace(-5, 5, 20001, dtype=np.float32)])
    wanted = np.array([exact(min(value, 700)) for value in x.tolist()], np.float64)
    got = getattr(ir, name)(Tensor.of(x)).numpy()
    finite = wanted <= FLOAT32.max
    assert np.isposinf(got[~finite]).all() and (np.signbit(got) == np.signbit(wanted)).all()
    assert (
        np.abs(got[finite] - wanted[finite]) <= 0.6 * np.spacing(np.abs(got[finite])).astype(np.float64)
    ).all()
    assert np.isnan(getattr(ir, name)(ir.vector([math.nan] * 16, FLOAT32)).numpy()).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 16)),
        ((7, 5), (5, 3)),
        ((13, 9), (9, 131)),
        ((2, 1, 5, 4), (3, 4, 33)),
        ((2, 7, 3), (3, 20)),
    ],
)
def test_matrix_products(fast, left, right, dtype):
    a, b = whole_numbers(left, dtype), whole_numbers(right, dtype)
    np.testing.assert_array_equal(ir.matmul(Tensor.of(a), Tensor.of(b)).numpy(), a @ b)


def test_a_tile_that_overflows_is_redone_in_float64(fast):
    a, b = ir.vector([3e38, 3e38, -3e38], FLOAT32).reshape((1, 3)), ir.full((3, 32), 1, FLOAT32)
    assert ir.matmul(a, b).cast(FLOAT64).tolist() == [float(np.float32(3e38))] * 32


@pytest.mark.parametrize("shape", [(32,), (3, 47), (19, 64), (17, 2, 33)])
@pytest.mark.parametrize("axes", [(-1,), (0,), None])
def test_reductions_in_lanes(fast, shape, axes):
    x = whole_numbers(shape, np.float32)
    np.testing.assert_array_equal(ir.total(Tensor.of(x), axes).numpy(), x.sum(axes, keepdims=True))
    np.testing.assert_array_equal(ir.largest(Tensor.of(x), axes, keepdims=False).numpy(), x.max(axes))


def test_strided_and_data_dependent_reads(fast):
    x = whole_numbers((21, 35), np.int16)
    np.testing.assert_array_equal(Tensor.of(x).transpose((1, 0)).copy().numpy(), x.T)
    i, j = ir.indices(x.shape)
    np.testing.assert_array_equal(
        Tensor.of(x).get((i, j - 2), 9).numpy()[:, 1:], np.insert(x[:, :-2], 0, 9, 1)
    )
    with pytest.raises(InvalidInput):
        Tensor.of(x)[i, j + 1].stored()
