import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from dtypecheck.judging.outputs.elements import same_elements
from dtypecheck_generators.values.limits import edges
from dtypecheck_reference import dtypes as d
from dtypecheck_reference.errors import InvalidInput, InvalidModel, TooLarge
from dtypecheck_reference.tensors import from_proto, from_sparse_proto, to_bytes, to_proto

every_dtype = pytest.mark.parametrize("dtype", d.DTYPES, ids=str)


def test_the_table_has_a_row_for_each_onnx_type_up_to_float6():
    assert sorted(dtype.code for dtype in d.DTYPES) == list(range(1, 29))
    for dtype in d.DTYPES:
        assert TensorProto.DataType.Name(dtype.code).lower() == dtype.onnx_name
        assert helper.tensor_dtype_to_np_dtype(dtype.code) == dtype.numpy


@pytest.mark.parametrize("dtype", [one for one in d.DTYPES if one.is_float or one.is_integer], ids=str)
def test_limits_agree_with_ml_dtypes(dtype):
    info = (ml_dtypes.finfo if dtype.is_float else ml_dtypes.iinfo)(dtype.numpy)
    number = float if dtype.is_float else int
    assert (dtype.min, dtype.max) == (number(info.min), number(info.max))
    if dtype.is_float:
        assert dtype.smallest_normal == float(info.smallest_normal)
        assert dtype.smallest_subnormal == float(info.smallest_subnormal)


@every_dtype
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("shape", [(), (0, 2), (1,), (3, 5), (2, 3)], ids=str)
def test_encodings_round_trip_and_onnx_reads_them_alike(dtype, raw, shape):
    tensor = np.resize(edges(dtype)[::-1], shape).astype(dtype.numpy)
    proto = to_proto(tensor, "t", raw=raw)
    onnx.checker.check_tensor(proto)
    for decoded in (
        from_proto(proto),
        numpy_helper.to_array(proto),
        from_proto(numpy_helper.from_array(tensor)),
    ):
        assert (decoded.dtype, decoded.shape) == (tensor.dtype, shape)
        assert same_elements(decoded, tensor).all()


def test_narrow_types_are_packed_from_the_low_bit():
    assert to_bytes(np.array([1, -2, 7], ml_dtypes.int4)) == bytes([0xE1, 0x07])
    assert to_bytes(np.array([1, 2, 3, 0, 3], ml_dtypes.uint2)) == bytes([0b00_11_10_01, 0b11])
    sixes = np.array([0b000001, 0b111110, 0b101010], np.uint8).view(ml_dtypes.float6_e2m3fn)
    assert to_bytes(sixes) == bytes([0b10_000001, 0b1010_1111, 0b10])


@pytest.mark.parametrize(
    ("proto", "error"),
    [
        (TensorProto(data_type=1, dims=[3], raw_data=b"1234"), InvalidModel),
        (TensorProto(data_type=7, dims=[3], int64_data=[1]), InvalidModel),
        (TensorProto(data_type=1, dims=[-1]), InvalidInput),
        (TensorProto(data_type=1, dims=[2**20, 2**20]), TooLarge),
    ],
)
def test_a_tensor_that_lies_about_its_size_is_refused(proto, error):
    with pytest.raises(error):
        from_proto(proto)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_become_dense(indices):
    values, places = to_proto(np.array([7, 2**60], np.int64)), to_proto(np.array(indices, np.int64))
    dense = from_sparse_proto(onnx.SparseTensorProto(values=values, indices=places, dims=[2, 3]))
    assert dense.tolist() == [[0, 7, 0], [0, 0, 2**60]]


def test_dtypes_are_found_by_any_spelling():
    assert d.dtype_named("DOUBLE") is d.dtype_named("tensor(double)") is d.dtype_named("float64")
    assert d.dtype_named("float") is d.FLOAT32
    with pytest.raises(InvalidInput, match="did you mean int64"):
        d.dtype_named("itn64")
