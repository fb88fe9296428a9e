"""Writes tensors and models as Python source, in which other people's text stays text."""

from __future__ import annotations

import base64
import textwrap

import numpy as np
from onnx import ModelProto

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import FLOAT32, STRING, Array, DType, Kind, dtype_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, bits_of

from ..support.text import printable

MOST_ELEMENTS = 256
_LONGEST_REPEAT = 4


def is_narrow(dtype: DType) -> bool:
    """Tells whether numpy needs ml_dtypes for the dtype."""
    return dtype.numpy.type.__module__ != "numpy"


def dtype_source(dtype: DType) -> str:
    if is_narrow(dtype):
        return f"onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.{dtype.onnx_name.upper()})"
    return "object" if dtype is STRING else f'"{dtype}"'


def value_source(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(value_source, value))}]"
    if isinstance(value, Map):  # Every binding takes Python's own numbers.
        return ascii(dict(zip(value.keys.tolist(), value.values.tolist(), strict=True)))
    return "None" if value is None else array_source(value)


def array_source(array: Array) -> str:
    dtype = dtype_of(array)
    if not array.size:
        return f"np.zeros({array.shape}, {dtype_source(dtype)})"
    if dtype.kind is Kind.COMPLEX:
        return f"{array_source(np.stack([array.real, array.imag], -1))}.view({dtype_source(dtype)})[..., 0]"
    points = widened(array)
    if dtype.is_float and (np.isnan(points) & np.signbit(points)).any():  # It may matter which NaN it is.
        patterns = bits_of(array)
        return f'np.array({patterns.tolist()}, "{patterns.dtype}").view({dtype_source(dtype)})'
    if dtype is FLOAT32:
        points = np.vectorize(lambda x: float(np.format_float_scientific(x)), otypes=[np.float64])(array)
    if array.size > _LONGEST_REPEAT and len({repr(point) for point in points.flat}) == 1:
        return f"np.full({array.shape}, {points.ravel()[:1].tolist()[0]!a}, {dtype_source(dtype)})"
    return f"np.array({points.tolist()!a}, {dtype_source(dtype)})"


def text_source(text: str) -> str | None:
    """Returns an expression that parses a model's text, or None if a raw string cannot hold that."""
    is_safe = '"""' not in text and all(line.isprintable() for line in text.split("\n"))
    return f'onnx.parser.parse_model(r"""\n{text}\n""")' if is_safe else None


def bytes_source(model: ModelProto, text: str) -> str:
    lines = textwrap.wrap(base64.b64encode(model.SerializeToString()).decode(), 100)
    body = "\n".join([comment(text), *(f'"{line}"' for line in lines)])
    return f"onnx.load_from_string(base64.b64decode(\n{textwrap.indent(body, '    ')}\n))"


def comment(text: str, most_lines: int = 20) -> str:
    return "\n".join(f"# {printable(line, 160)}".rstrip() for line in text.split("\n")[:most_lines])
