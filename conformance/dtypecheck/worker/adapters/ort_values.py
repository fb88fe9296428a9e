"""Passes values to and from onnxruntime's Python binding, which has no arrays of the narrow types."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np
import onnxruntime as ort

from ..adapter import only_for
from ..arrays import DTYPE_NAMES, NARROW, Uncarried, Value, byte_size, to_array_or_bytes, to_numpy
from ..frames import RawMap, RawTensor
from ..wire import message

_TENSOR_ATTRIBUTE = 4
is_narrow = re.compile("bfloat16|float[468]|int[24]").search


def feed_of(value: Value) -> Any:
    if isinstance(value, RawMap):
        return _dict(value)
    if isinstance(value, list) and any(
        isinstance(item, RawTensor) and item.dtype in NARROW for item in value
    ):
        raise Uncarried("The Python binding cannot mix this sequence with narrow types.")
    return list(map(feed_of, value)) if isinstance(value, list) else to_array_or_bytes(value)


def _dict(pairs: RawMap) -> Any:
    """The binding makes float32 of every value, and takes the type of the keys from the first."""
    if pairs.values.dtype != "float32" or not pairs.keys.shape[0]:
        raise Uncarried("The Python binding takes only maps to float32, and no empty one.")
    return dict(zip(to_numpy(pairs.keys).tolist(), to_numpy(pairs.values).tolist()))


@only_for("narrow")
def infer_narrow(session: Any, feeds: dict[str, Any]) -> list[Any]:
    """`run` gives no narrow types and `run_with_ort_values` no sequences, so a model may need both."""
    ports = session.get_outputs()
    results: dict[str, Any] = {}
    if any(is_narrow(port.type) for port in ports):
        names = [port.name for port in ports if is_narrow(port.type) or port.type.startswith("tensor")]
        values = {name: _ort_value(x) for name, x in feeds.items() if x is not None}
        results.update(zip(names, map(_content, session.run_with_ort_values(names, values))))
    if names := [port.name for port in ports if port.name not in results]:
        values = {name: _ort_value(x) if isinstance(x, tuple) else x for name, x in feeds.items()}
        results.update(zip(names, session.run(names, values)))
    return [results[port.name] for port in ports]


def _ort_value(value: Any) -> Any:
    if isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
        raise Uncarried("The Python binding cannot mix maps with narrow types.")
    if isinstance(value, list):
        return _sequence(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return _strings(value)
    if isinstance(value, np.ndarray):
        return ort.OrtValue.ortvalue_from_numpy(value)
    dtype, shape, data = value
    # An array of the logical shape, with the packed bytes at its start.
    bits = np.zeros(shape, np.uint16 if dtype == "bfloat16" else np.uint8)
    bits.reshape(-1).view(np.uint8)[: len(data)] = np.frombuffer(data, np.uint8)
    try:
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, DTYPE_NAMES.index(dtype))
    except (AttributeError, RuntimeError) as error:
        raise Uncarried(f"This Python binding takes no {dtype} tensors.") from error


def _content(value: Any) -> Any:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise Uncarried("The Python binding cannot read sequences or sparse tensors of narrow types.")
    dtype, shape = DTYPE_NAMES[value.element_type()], value.shape()
    if not is_narrow(dtype):
        return value.numpy().copy()
    size = byte_size(dtype, shape)
    return dtype, shape, ctypes.string_at(value.data_ptr(), size) if size else b""


@only_for("strings")
def _strings(array: Any) -> Any:
    texts = ((6, text.encode("utf-8", "surrogateescape")) for text in array.flat)
    proto = message(*((1, extent) for extent in array.shape), (2, DTYPE_NAMES.index("string")), *texts)
    return _made_by("Constant", [], [(5, message((1, "value"), (5, proto), (20, _TENSOR_ATTRIBUTE)))])


@only_for("sequences")
def _sequence(arrays: list[Any]) -> Any:
    if not arrays:
        raise Uncarried("The Python binding cannot mix this sequence with narrow types.")
    return _made_by("SequenceConstruct", arrays, [])


def _made_by(op: str, inputs: list[Any], attributes: list[tuple[int, bytes]]) -> Any:
    """The binding makes no OrtValue of strings or sequences, but a model of one node does."""
    feeds = {f"x{index}": _ort_value(array) for index, array in enumerate(inputs)}
    node = message(*((1, name) for name in feeds), (2, "y"), (4, op), *attributes)
    types = {name: message((1, message((1, x.element_type())))) for name, x in feeds.items()}
    ports = [(11, message((1, name), (2, kind))) for name, kind in types.items()]
    graph = message((1, node), (2, "relay"), *ports, (12, message((1, "y"))))
    model = message((1, 7), (7, graph), (8, message((2, 13))))
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = 1
    session = ort.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    value = session.run_with_ort_values(None, feeds)[0]
    value.owners = session, feeds  # they hold its memory
    return value


@only_for("sparse")
def densified(sparse: Any) -> Any:
    if not hasattr(sparse, "dense_shape"):
        return sparse
    try:
        values, indices = sparse.values(), sparse.get_coo_data().indices()
    except RuntimeError as error:
        raise Uncarried(f"The Python binding cannot read a {sparse.data_type()}.") from error
    dense = np.full(sparse.dense_shape(), "" if values.dtype == object else 0, values.dtype)
    dense.reshape(-1)[np.ravel_multi_index(indices.T, dense.shape) if indices.ndim == 2 else indices] = values
    return dense
