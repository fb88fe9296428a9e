"""Numbers the inputs of a sweep by their bit patterns, and builds the model that takes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import AttributeProto, ModelProto

from dtypecheck_generators.catalog.selection import known_operator
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.dtypes import BOOL, Array, DType, Kind, dtype_named
from dtypecheck_reference.interpreter.operators import OPERATORS
from dtypecheck_reference.signatures import Signature, ValueType, operator_versions, signature_of

from ..judging.outputs.text import element_text
from ..support.errors import UsageError
from ..support.text import suggestion

MOST_BITS = 32
_OLDEST_USUAL_OPSET = 13
_PARSERS: dict[int, type] = {AttributeProto.INT: int, AttributeProto.FLOAT: float, AttributeProto.STRING: str}


@dataclass(frozen=True)
class InputSet:
    """Input number n is the value with bit pattern n, or the pair with its high and low halves."""

    signature: Signature
    dtype: DType
    attributes: Mapping[str, Any]
    model: ModelProto

    @property
    def names(self) -> list[str]:
        return [port.name for port in self.model.graph.input]

    @property
    def bits(self) -> int:
        """This is the width of one operand."""
        return _bits(self.dtype)

    @property
    def size(self) -> int:
        return 1 << self.bits * len(self.names)

    def feeds(self, numbers: Array) -> dict[str, Array]:
        """`numbers` are uint32."""
        halves = [numbers]
        if len(self.names) == 2:
            halves = [numbers >> np.uint32(self.bits), numbers & np.uint32((1 << self.bits) - 1)]
        storage, patterns = self.dtype.numpy, f"u{self.dtype.numpy.itemsize}"
        return {
            n: h.astype(patterns, copy=False).view(storage) for n, h in zip(self.names, halves, strict=True)
        }

    def texts(self, number: int) -> dict[str, str]:
        return {name: element_text(x, (0,)) for name, x in self.feeds(np.array([number], np.uint32)).items()}

    def __str__(self) -> str:
        shown = (f", {name}={value}" for name, value in self.attributes.items())
        return f"{self.signature} on {self.dtype}{''.join(shown)}"


def space_of(op: str, dtype_name: str, settings: Sequence[str] = (), opset: int | None = None) -> InputSet:
    """`settings` are attributes, as NAME=VALUE."""
    op, dtype = known_operator(op), dtype_named(dtype_name)
    given = dict(map(_name_and_value, settings))
    types = [dtype, *([dtype_named(given["to"])] if "to" in given else [])]
    signature = signature_of(op, opset or _oldest_fitting(op, types, given))
    arity = sum(2 if entry.variadic else not entry.optional for entry in signature.inputs)
    if not OPERATORS.find(signature).is_pointwise or arity > 2:
        raise UsageError(f"{op} is not an element-wise operator of one or two inputs.")
    if any(kind.kind in (Kind.STRING, Kind.COMPLEX) for kind in types) or _bits(dtype) * arity > MOST_BITS:
        raise UsageError(
            f"A sweep takes real numbers of up to {MOST_BITS} bits, or pairs of up to {MOST_BITS // 2}; "
            f"{op} on {' to '.join(map(str, types))} is past that."
        )
    attributes = {name: _attribute(signature, name, text) for name, text in given.items()}
    editor = CaseEditor.empty(opset or signature.version, symbolic=True)
    inputs = [editor.add_operand(np.ones(2, dtype.numpy), name) for name in "xy"[:arity]]
    codes: dict[str, Any] = {
        name: value.code if isinstance(value, DType) else value for name, value in attributes.items()
    }
    editor.set_outputs([editor.add(op, *inputs, **codes)])
    return InputSet(signature, dtype, attributes, editor.question().model)


def _bits(dtype: DType) -> int:
    return 1 if dtype is BOOL else dtype.bits


def _name_and_value(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise UsageError(f"--attribute takes NAME=VALUE, not {setting!r}.")
    return name, value


def _oldest_fitting(op: str, dtypes: Sequence[DType], attributes: Mapping[str, str]) -> int:
    """Returns the version that most runtimes have.

    If none fits, it returns the newest, which then says what is wrong.
    """
    versions = operator_versions()[op]
    usual = max((version for version in versions if version <= _OLDEST_USUAL_OPSET), default=0)
    for version in (version for version in versions if version >= usual):
        signature = signature_of(op, version)
        allowed = {kind for kinds in signature.constraints.values() for kind in kinds}
        if (
            allowed.issuperset(map(ValueType, dtypes))
            and attributes.keys() <= signature.attribute_types.keys()
        ):
            return max(version, _OLDEST_USUAL_OPSET)
    return versions[-1]


def _attribute(signature: Signature, name: str, text: str) -> Any:
    types = signature.attribute_types
    if name not in types:
        raise UsageError(f"{signature} has no attribute {name!r}{suggestion(name, types) if types else '.'}")
    try:
        value = dtype_named(text) if name == "to" else _PARSERS[types[name]](text)
    except (KeyError, ValueError):
        raise UsageError(f"The attribute {name} of {signature} cannot be {text!r}.") from None
    if isinstance(value, int) and abs(value) >= 2**63:
        raise UsageError(f"The attribute {name} of {signature} does not fit 64 bits.")
    return value
