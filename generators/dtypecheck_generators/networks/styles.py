"""Lists the exporters and the precisions in which a network is written."""

from __future__ import annotations

import enum
from typing import NamedTuple

from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT4, INT8, UINT8, DType


class Tool(enum.Enum):
    TORCHSCRIPT = "torchscript"
    DYNAMO = "dynamo"
    TF2ONNX = "tf2onnx"


class Exporter(NamedTuple):
    """`opset` decides which operators it writes. The model takes a later one if its types need that."""

    tool: Tool
    opset: int

    def __str__(self) -> str:
        return f"{self.tool.value}{self.opset}"


class Quantisation(enum.Enum):
    NONE = enum.auto()
    STATIC = enum.auto()  # QuantizeLinear and DequantizeLinear stand around the layers.
    DYNAMIC = enum.auto()  # DynamicQuantizeLinear feeds products of integers.
    WEIGHTS = enum.auto()  # Only weights are quantised, in blocks where they are matrices.


class Precision(NamedTuple):
    dtype: DType  # It names the precision in an id, and is the type of the weights.
    floats: DType
    quantisation: Quantisation = Quantisation.NONE


EXPORTERS = (
    Exporter(Tool.TORCHSCRIPT, 13),
    Exporter(Tool.DYNAMO, 18),
    Exporter(Tool.TF2ONNX, 15),
    Exporter(Tool.TORCHSCRIPT, 17),
    Exporter(Tool.DYNAMO, 23),
)
# The fusions of a whole BERT were written for its first exports.
EARLY_TORCHSCRIPT = Exporter(Tool.TORCHSCRIPT, 11)
PRECISIONS = (
    Precision(FLOAT32, FLOAT32),
    Precision(FLOAT16, FLOAT16),
    Precision(BFLOAT16, BFLOAT16),
    Precision(INT8, FLOAT32, Quantisation.STATIC),
    Precision(UINT8, FLOAT32, Quantisation.DYNAMIC),
    Precision(INT4, FLOAT32, Quantisation.WEIGHTS),
)
