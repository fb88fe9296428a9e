import numpy as np
import onnx
import pytest

from dtypecheck.repro.literals import array_source
from dtypecheck_reference.dtypes import dtype_named


@pytest.mark.parametrize(
    ("dtype", "values", "is_uniform"),
    [
        ("float32", [0.1] * 6, True),
        ("float16", [-0.0] * 6, True),
        ("float16", [0.0] * 5 + [-0.0], False),
        ("bfloat16", [np.inf] * 6, True),
        ("uint64", [2**64 - 1] * 6, True),
        ("int4", [-8] * 6, True),
        ("string", ["é'\n"] * 6, True),
    ],
)
def test_a_tensor_is_written_exactly_and_a_repeated_value_once(dtype, values, is_uniform):
    array = np.array(values, dtype_named(dtype).numpy).reshape(2, 3)
    source = array_source(array)
    again = eval(source, {"np": np, "onnx": onnx, "inf": np.inf})
    assert (again.dtype, repr(again.tolist())) == (array.dtype, repr(array.tolist()))
    assert source.startswith("np.full") == is_uniform
