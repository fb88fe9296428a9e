"""What `onnx.defs` says about each operator version's types and attributes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from onnx import defs

from .dtypes import DTYPES, DType
from .errors import TypeConflict, Unsupported

# Operator versions past this one may mean something new, so they count as not covered.
NEWEST_OPSET = 29

_BY_ONNX_NAME = {dtype.onnx_name: dtype for dtype in DTYPES}


class ValueType(NamedTuple):
    """A tensor of `dtype`, perhaps in a sequence, perhaps in an optional."""

    dtype: DType
    sequence: bool = False
    optional: bool = False

    def __str__(self) -> str:
        return "optional." * self.optional + "seq." * self.sequence + self.dtype.name


class Parameter(NamedTuple):
    name: str
    variable: str  # a key of `Signature.constraints`, also where the schema names a fixed type
    optional: bool
    variadic: bool
    homogeneous: bool


@dataclass(frozen=True, eq=False)
class Signature:
    op: str
    version: int
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    constraints: Mapping[str, tuple[ValueType, ...]]
    schema: defs.OpSchema

    def __str__(self) -> str:
        return f"{self.op}-{self.version}"

    @cached_property
    def attribute_types(self) -> dict[str, Any]:
        """As numbers of `AttributeProto.AttributeType`."""
        attributes: Mapping[str, Any] = self.schema.attributes
        return {name: int(attribute.type.value) for name, attribute in attributes.items()}

    def input(self, position: int) -> Parameter:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output(self, position: int) -> Parameter:
        return self.outputs[min(position, len(self.outputs) - 1)]

    def check_types(
        self, inputs: Sequence[ValueType | None], outputs: Sequence[ValueType | None] = ()
    ) -> None:
        """Raise unless the types fit. None stands for an absent value or one whose type is unknown."""
        _check_types(self, tuple(inputs), tuple(outputs))


@cache
def operator_versions() -> dict[str, tuple[int, ...]]:
    """Every operator of the default domain, with the opsets in which it changed."""
    versions = defaultdict(list)
    for schema in defs.get_all_schemas_with_history():
        if schema.domain == "":
            versions[schema.name].append(schema.since_version)
    return {op: tuple(sorted(versions[op])) for op in sorted(versions)}


@cache
def signature_of(op: str, opset: int) -> Signature:
    """The version of `op` that is in force at `opset`."""
    try:
        schema = defs.get_schema(op, opset)
    except (defs.SchemaError, TypeError):
        raise Unsupported(f"Opset {opset} has no operator {op!r}.") from None
    if schema.since_version != opset:
        return signature_of(op, schema.since_version)
    inputs, outputs = (tuple(map(_parameter, side)) for side in (schema.inputs, schema.outputs))
    allowed = {entry.type_param_str: entry.allowed_type_strs for entry in schema.type_constraints}
    constraints = {
        parameter.variable: _value_types(allowed.get(parameter.variable, [parameter.variable]))
        for parameter in inputs + outputs
    }
    return Signature(op, opset, inputs, outputs, constraints, schema)


def _parameter(formal: defs.OpSchema.FormalParameter) -> Parameter:
    options = defs.OpSchema.FormalParameterOption
    variadic = formal.option == options.Variadic
    homogeneous = formal.is_homogeneous or not variadic
    return Parameter(formal.name, formal.type_str, formal.option == options.Optional, variadic, homogeneous)


def _value_types(spellings: Sequence[str]) -> tuple[ValueType, ...]:
    """In the order of the dtype table. Types that it lacks, and maps, are left out."""
    found = set()
    for spelling in spellings:
        match = re.fullmatch(r"(optional\()?(seq\()?tensor\((\w+)\)+", spelling)
        if match and match[3] in _BY_ONNX_NAME:
            found.add(ValueType(_BY_ONNX_NAME[match[3]], bool(match[2]), bool(match[1])))
    return tuple(sorted(found, key=lambda kind: (kind.optional, kind.sequence, DTYPES.index(kind.dtype))))


@cache
def _check_types(
    signature: Signature, inputs: tuple[ValueType | None, ...], outputs: tuple[ValueType | None, ...]
) -> None:
    bound: dict[str, tuple[str, ValueType]] = {}
    slots = [(signature.input(position), kind) for position, kind in enumerate(inputs)]
    slots += [(signature.output(position), kind) for position, kind in enumerate(outputs)]
    for parameter, kind in slots:
        if kind is None:
            continue
        # An optional with content looks like that content.
        content = kind._replace(optional=False)
        allowed = signature.constraints[parameter.variable]
        if content not in allowed and content._replace(optional=True) not in allowed:
            raise TypeConflict(f"{signature} does not take {kind} as {parameter.name}.")
        if parameter.homogeneous:
            first_name, first = bound.setdefault(parameter.variable, (parameter.name, content))
            if first != content:
                names = " and ".join(dict.fromkeys((first_name, parameter.name)))
                raise TypeConflict(f"{signature} needs one type for {names}, not {first} and {content}.")
