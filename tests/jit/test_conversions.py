import numpy as np
import pytest

from dtypecheck_reference import dtypes
from dtypecheck_reference.jit import ir
from dtypecheck_reference.jit.formulas import text
from dtypecheck_reference.jit.ir import Tensor
from dtypecheck_reference.tensors import bits_of, from_bits

pytestmark = [pytest.mark.usefixtures("in_a_run"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
NARROW = [dtype for dtype in dtypes.DTYPES if dtype.is_float and dtype.bits < 32]


def every_value(dtype):
    return from_bits(np.arange(2**dtype.bits, dtype=np.uint32), dtype)


def assert_same(actual, expected):
    numbers = ~np.isnan(expected.astype(np.float32))
    np.testing.assert_array_equal(~np.isnan(actual.astype(np.float32)), numbers)
    np.testing.assert_array_equal(bits_of(actual)[numbers], bits_of(expected)[numbers])


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_every_narrow_float_widens_exactly(dtype):
    values = every_value(dtype)
    assert_same(Tensor.of(values).widened().numpy(), values.astype(np.float32))


@pytest.mark.parametrize("dtype", [dtype for dtype in NARROW if dtype.mantissa_bits], ids=str)
def test_rounding_at_and_around_every_tie(dtype):
    grid = every_value(dtype).astype(np.float64)
    grid = np.unique(grid[np.isfinite(grid)])
    ties = np.append((grid[1:] + grid[:-1]) / 2, 1.5 * grid[-1] - grid[-2] / 2).astype(np.float32)
    values = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), -ties * 4])
    for source in (values, values.astype(np.float64)):
        assert_same(Tensor.of(source).cast(dtype, saturate=False).numpy(), values.astype(dtype.numpy))


@pytest.mark.parametrize(
    ("value", "source", "to", "expected"),
    [
        (1 + 2**-11 + 2**-40, dtypes.FLOAT64, dtypes.FLOAT16, 1 + 2**-10),
        (2**60 + 2**52 + 1, dtypes.INT64, dtypes.BFLOAT16, 2**60 + 2**53),
        (-(2**60 + 2**52 + 1), dtypes.INT64, dtypes.BFLOAT16, -(2**60 + 2**53)),
        (2**63 + 2**39 + 1, dtypes.UINT64, dtypes.FLOAT32, 2**63 + 2**40),
        (1e30, dtypes.FLOAT32, dtypes.INT32, -1),
        (np.nan, dtypes.FLOAT32, dtypes.INT64, 0),
        (-1.5, dtypes.FLOAT32, dtypes.UINT64, 0),
        (9, dtypes.INT32, dtypes.INT4, -7),
        (1e9, dtypes.FLOAT32, dtypes.FLOAT8E4M3FN, 448),
        (1.1, dtypes.FLOAT32, dtypes.FLOAT8E8M0, 2),
    ],
)
def test_conventional_casts(value, source, to, expected):
    assert ir.vector([value], source).cast(to).item() == expected


def test_text_is_the_shortest_that_reads_back():
    values = ir.vector([0.1, -0.0, 65504, np.nan, -np.inf], dtypes.FLOAT32)
    assert text.formatted(values).tolist() == ["0.1", "-0.0", "65504.0", "NaN", "-INF"]


def test_text_is_parsed_with_one_rounding():
    def parse(texts, to):
        return text.parsed(ir.vector(texts, dtypes.STRING), to).cast(to).tolist()

    assert parse(["1.00048828125000000000000001", "pear"], dtypes.FLOAT16) == [1 + 2**-10, 0]
    assert parse(["9007199254740993", "100.5"], dtypes.INT64) == [2**53 + 1, 100]
