"""Implements optionals. One with content is that content, and an empty one is None."""

from __future__ import annotations

import numpy as np
from onnx import TypeProto

from ...allowed import Allowed
from ...dtypes import Array
from ...errors import InvalidInput
from ..operators import Family

family = Family("optionals")


@family.operator("Optional")
def optional(content: Allowed = None, *, type: TypeProto | None = None) -> Allowed:
    return content


@family.operator("OptionalHasElement")
def optional_has_element(content: Allowed = None) -> Array:
    return np.array(content is not None)


@family.operator("OptionalGetElement")
def optional_get_element(content: Allowed) -> Allowed:
    if content is None:
        raise InvalidInput("The optional is empty.")
    return content
