"""Values to and from onnxruntime's Python binding, which has no arrays of the narrow types."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np
import onnxruntime as ort

from ..arrays import DTYPE_NAMES, NARROW, Uncarried, Value, bit_width, byte_size, from_numpy, to_numpy
from ..frames import Pairs, Tensor
from ..wire import message

_TENSOR_ATTRIBUTE = 4


def feed_for_run(value: Value) -> Any:
    if isinstance(value, Pairs):
        return _dict(value)
    tensors: list[Any] = value if isinstance(value, list) else [value] if value else []
    if tensors and isinstance(tensors[0], Pairs):
        return list(map(_dict, tensors))
    return to_ort_value(value) if any(tensor.dtype in NARROW for tensor in tensors) else to_numpy(value)


def from_run(output: Any) -> Value:
    return from_numpy(_dense(output) if hasattr(output, "dense_shape") else output)


def to_ort_value(value: Any) -> Any:
    if isinstance(value, Pairs) or (isinstance(value, list) and value and isinstance(value[0], Pairs)):
        raise Uncarried("The Python binding cannot mix maps with narrow types.")
    if isinstance(value, list):
        return _sequence(value)
    if value.dtype == "string":
        return _strings(value)
    if value.dtype not in NARROW:
        return ort.OrtValue.ortvalue_from_numpy(to_numpy(value))
    # An array of the logical shape, with the packed bytes at its start.
    bits = np.zeros(math.prod(value.shape), np.uint16 if bit_width(value.dtype) == 16 else np.uint8)
    bits.view(np.uint8)[: len(value.data)] = np.frombuffer(value.data, np.uint8)
    try:
        code = DTYPE_NAMES.index(value.dtype)
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits.reshape(value.shape), code)
    except (AttributeError, RuntimeError) as error:
        raise Uncarried(f"This Python binding takes no {value.dtype} tensors.") from error


def from_ort_value(value: Any) -> Value:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise Uncarried("The Python binding cannot read sequences or sparse tensors of narrow types.")
    dtype, shape = DTYPE_NAMES[value.element_type()], value.shape()
    if dtype not in NARROW:
        return from_numpy(value.numpy().copy())
    size = byte_size(dtype, shape)
    return Tensor(dtype, shape, ctypes.string_at(value.data_ptr(), size) if size else b"")


def _dict(pairs: Pairs) -> Any:
    """The binding makes float32 of every value, and takes the type of the keys from the first."""
    if pairs.values.dtype != "float32" or not pairs.keys.shape[0]:
        raise Uncarried("The Python binding takes only maps to float32, and no empty one.")
    return dict(zip(to_numpy(pairs.keys).tolist(), to_numpy(pairs.values).tolist()))


def _strings(tensor: Tensor) -> Any:
    fields = [*((1, extent) for extent in tensor.shape), (2, DTYPE_NAMES.index("string"))]
    proto = message(*fields, *((6, text) for text in tensor.data))
    return _made_by("Constant", [], [(5, message((1, "value"), (5, proto), (20, _TENSOR_ATTRIBUTE)))])


def _sequence(tensors: list[Tensor]) -> Any:
    if not tensors or tensors[0].dtype in NARROW:
        raise Uncarried("The Python binding cannot mix this sequence with narrow types.")
    return _made_by("SequenceConstruct", tensors, [])


def _made_by(op: str, inputs: list[Tensor], attributes: list[tuple[int, bytes]]) -> Any:
    """The binding makes no OrtValue of strings or sequences, but a model of one node does."""
    feeds = {f"x{index}": tensor for index, tensor in enumerate(inputs)}
    node = message(*((1, name) for name in feeds), (2, "y"), (4, op), *attributes)
    types = {name: message((1, message((1, DTYPE_NAMES.index(x.dtype))))) for name, x in feeds.items()}
    ports = [(11, message((1, name), (2, kind))) for name, kind in types.items()]
    graph = message((1, node), (2, "relay"), *ports, (12, message((1, "y"))))
    model = message((1, 7), (7, graph), (8, message((2, 13))))
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = 1
    session = ort.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    arguments = {name: to_ort_value(tensor) for name, tensor in feeds.items()}
    value = session.run_with_ort_values(None, arguments)[0]
    value.owners = session, arguments  # they hold its memory
    return value


def _dense(sparse: Any) -> Any:
    try:
        values, indices = sparse.values(), sparse.get_coo_data().indices()
    except RuntimeError as error:
        raise Uncarried(f"The Python binding cannot read a {sparse.data_type()}.") from error
    dense = np.full(sparse.dense_shape(), "" if values.dtype == object else 0, values.dtype)
    dense.reshape(-1)[np.ravel_multi_index(indices.T, dense.shape) if indices.ndim == 2 else indices] = values
    return dense
