"""Converts a float16 model and its inputs to float32."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np
from google.protobuf.message import Message
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, TypeProto

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32
from dtypecheck_reference.mapping.references import reference_in
from dtypecheck_reference.tensors import from_proto, to_proto


def is_float16(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float16


def all_in_float32(model: ModelProto) -> ModelProto:
    """Returns a copy with float32 wherever the model has float16, which is what it is meant to compute."""
    wide = deepcopy(model)
    _retype(wide)
    return wide


def with_float32(value: Any) -> Any:
    return value.astype(np.float32) if is_float16(value) else value


def _retype(message: Message) -> None:
    if isinstance(message, TensorProto):
        if message.data_type == FLOAT16.code and (reference := reference_in(message)):
            message.CopyFrom(reference.converted(FLOAT32).proto(message.name))
        elif message.data_type == FLOAT16.code:
            message.CopyFrom(to_proto(from_proto(message).astype(np.float32), message.name))
        return
    if isinstance(message, NodeProto) and message.op_type == "BitCast":
        return
    if isinstance(message, TypeProto.Tensor) and message.elem_type == FLOAT16.code:
        message.elem_type = FLOAT32.code
    if (
        isinstance(message, AttributeProto)
        and message.name in ("to", "dtype", "output_dtype")
        and message.i == FLOAT16.code
    ):
        message.i = FLOAT32.code
    for descriptor, content in message.ListFields():
        if descriptor.message_type is not None:
            for child in [content] if isinstance(content, Message) else content:
                _retype(child)
