"""Reads the labels, tables and choices in the attributes of the ai.onnx.ml operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import INT64, STRING, Array, DType, dtype_of
from ..errors import InvalidInput, InvalidModel, TypeConflict
from ..graphs.loading import Node
from ..tensors import strings

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
KERNELS = ("LINEAR", "POLY", "RBF", "SIGMOID")

_LISTS = {"ints": np.int64, "int64s": np.int64, "floats": np.float32}


def choice(node: Node, name: str, choices: Sequence[str]) -> str:
    """Reads an attribute that holds one of the words, or its number."""
    given = node.attributes[name]
    if given not in choices and given not in range(len(choices)):
        raise InvalidModel(f"`{name}` must be one of {', '.join(choices)}, not {given!r}.")
    return given if isinstance(given, str) else choices[given]


def one_list(node: Node, *prefixes: str) -> Array:
    """Reads the one attribute with that prefix, such as `classlabels_`, in the type that it is stored in."""
    found = {name: value for name, value in node.attributes.items() if name.startswith(prefixes)}
    filled = {name: value for name, value in found.items() if np.size(value)} or found
    if len(filled) != 1:
        raise InvalidModel(f"Exactly one of the attributes {'*, '.join(prefixes)}* must be set.")
    ((name, value),) = filled.items()
    if isinstance(value, np.ndarray):
        return value.reshape(-1)
    if "string" in name:
        return strings(value)
    return np.array(value, _LISTS.get(name.rpartition("_")[2], np.int64))


def class_labels(node: Node) -> Array:
    labels = one_list(node, "classlabels_")
    if not labels.size:
        raise InvalidModel("There are no class labels.")
    return labels


def rows_and_features(shape: Sequence[int]) -> tuple[int, int]:
    """A vector is one example."""
    if len(shape) not in (1, 2):
        raise InvalidInput(f"The input must have shape [N, C] or [C], not {list(shape)}.")
    return (shape[0] if len(shape) == 2 else 1), shape[-1]


def table(node: Node, name: str, rows: int | None, columns: int) -> Array:
    """Reads a list of floats as a float32 matrix. With None, it has as many rows as it fills."""
    numbers = np.array(node.attributes.get(name, ()), np.float32)
    count = numbers.size // max(columns, 1) if rows is None else rows
    if count < 0 or count * columns != numbers.size:
        raise InvalidInput(f"The {numbers.size} numbers of `{name}` are not {count} rows of {columns}.")
    return numbers.reshape(count, columns)


def per_feature(numbers: Array, shape: Sequence[int]) -> Array:
    """Accepts one number for all features, or one for each."""
    if numbers.size != 1 and numbers.shape != tuple(shape[-1:]):
        raise InvalidInput(f"{numbers.size} values do not fit the features of shape {list(shape)}.")
    return numbers.reshape(()) if numbers.size == 1 else numbers


def kernel_of(node: Node) -> tuple[str, float, float, float]:
    """Returns the kernel's name, gamma, coef0 and degree."""
    numbers = node.attributes.get("kernel_params") or (0.0, 0.0, 0.0)
    if len(numbers) != 3:
        raise InvalidModel("`kernel_params` must hold gamma, coef0 and degree.")
    return choice(node, "kernel_type", KERNELS), numbers[0], numbers[1], numbers[2]


class Encoding(NamedTuple):
    keys: Array
    values: Array  # one for each key, and last the default


def encoding_of(node: Node, source: DType) -> Encoding:
    """Reads the mapping of a LabelEncoder or a CategoryMapper."""
    attributes = node.attributes
    if node.version >= 2:
        keys, values = one_list(node, "keys_"), one_list(node, "values_")
    else:
        texts = strings(attributes.get("classes_strings") or attributes.get("cats_strings", ()))
        is_counted = "classes_strings" in node.signature.attribute_types
        numbers = np.array(range(len(texts)) if is_counted else attributes.get("cats_int64s", ()), np.int64)
        keys, values = (texts, numbers) if source is STRING else (numbers, texts)
    if dtype_of(keys) is not source:
        raise TypeConflict(f"Keys of {dtype_of(keys)} do not fit an input of {source}.")
    default = _default(attributes, dtype_of(values))
    if len(keys) != len(values) or (default.dtype, default.size) != (values.dtype, 1):
        raise InvalidModel("Each key needs one value, and the values need one default of their type.")
    return Encoding(keys, np.concatenate([values, default]))


def categories_of(node: Node, source: DType) -> Array:
    """Reads the categories of a OneHotEncoder."""
    categories = one_list(node, "cats_")
    if dtype_of(categories) is not (STRING if source is STRING else INT64):
        raise TypeConflict(f"Categories of {dtype_of(categories)} do not fit an input of {source}.")
    return categories


def _default(attributes: Mapping[str, Any], dtype: DType) -> Array:
    name = "default_string" if dtype is STRING else "default_float" if dtype.is_float else "default_int64"
    if "default_tensor" in attributes:
        return attributes["default_tensor"].reshape(-1)
    return (
        strings([attributes[name]]) if dtype is STRING else np.array([attributes[name]]).astype(dtype.numpy)
    )
