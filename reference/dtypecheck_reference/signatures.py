"""Reads each operator version's types and attributes, from `onnx.defs` or from a vendor's definition."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from onnx import NodeProto, defs

from .domains import LEFT_OUT, MICROSOFT, NEWEST, Opsets, domain_of, first_opset, full_name
from .dtypes import DTYPES, DType
from .errors import InvalidModel, TypeConflict, Unsupported
from .vendor.declaring import Definition, definitions

NEWEST_OPSET = NEWEST[""]

_BY_ONNX_NAME = {dtype.onnx_name: dtype for dtype in DTYPES}


class ValueType(NamedTuple):
    """Describes a tensor of `dtype` or a map from `key` to it, perhaps in a sequence or an optional."""

    dtype: DType
    sequence: bool = False
    optional: bool = False
    key: DType | None = None

    def __str__(self) -> str:
        keyed = f"map.{self.key}." if self.key else ""
        return "optional." * self.optional + "seq." * self.sequence + keyed + self.dtype.name

    @property
    def is_tensor(self) -> bool:
        return not (self.sequence or self.optional or self.key)


class Parameter(NamedTuple):
    name: str
    variable: str  # a key of `Signature.constraints`, also where the schema names a fixed type
    optional: bool
    variadic: bool
    homogeneous: bool


@dataclass(frozen=True, eq=False)
class Signature:
    op: str  # a key of `operator_versions`
    version: int  # of its domain
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    constraints: Mapping[str, tuple[ValueType, ...]]
    schema: defs.OpSchema
    definition: Definition | None = None  # Only a vendor's operator has one.

    def __str__(self) -> str:
        return f"{self.full_name}-{self.version}"

    @cached_property
    def domain(self) -> str:
        return self.schema.domain

    @property
    def node_domain(self) -> str:
        """Returns the domain that a node names. onnxruntime has two operators in the default one."""
        return "" if self.definition and self.definition.in_default_domain else self.domain

    @cached_property
    def full_name(self) -> str:
        return full_name(self.domain, self.schema.name)

    @property
    def first_opset(self) -> int:
        """Returns the first opset of the default domain with this version. Selections go by that number."""
        return first_opset(self.domain, self.version)

    @property
    def is_too_new(self) -> bool:
        return self.version > NEWEST[self.domain]

    @cached_property
    def attribute_types(self) -> dict[str, Any]:
        """Returns each attribute's type, as a number of `AttributeProto.AttributeType`."""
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
def _versions() -> dict[tuple[str, str], tuple[int, ...]]:
    """Returns, by domain and name, the versions of that domain in which an operator changed."""
    versions = defaultdict(list)
    for schema in defs.get_all_schemas_with_history():
        if schema.domain in NEWEST.keys() - {MICROSOFT} and (schema.domain, schema.name) not in LEFT_OUT:
            versions[schema.domain, schema.name].append(schema.since_version)
    versions |= {(MICROSOFT, name): [1] for name in definitions()}
    return {identity: tuple(sorted(versions[identity])) for identity in sorted(versions)}


@cache
def _identities() -> dict[str, tuple[str, str]]:
    """Maps full and bare names to operators. A bare name goes to the first domain that has it."""
    bare = {name: (domain, name) for domain, name in reversed(_versions())}
    return bare | {full_name(*identity): identity for identity in _versions()}


def short_name(name: str) -> str:
    """Returns the name without its domain, unless that would name another operator."""
    identity = _identities().get(name)
    return identity[1] if identity and _identities()[identity[1]] == identity else name


def operator_spellings() -> list[str]:
    return list(_identities())


@cache
def operator_versions() -> dict[str, tuple[int, ...]]:
    """Returns every operator by its `short_name`, with the versions of its domain in which it changed."""
    return {short_name(full_name(*identity)): versions for identity, versions in _versions().items()}


@cache
def standard_operators() -> tuple[str, ...]:
    """Returns the keys of `operator_versions`, without the vendor's operators."""
    return tuple(op for op in operator_versions() if domain_for(op) != MICROSOFT)


@cache
def vendor_operators() -> tuple[str, ...]:
    return tuple(op for op in operator_versions() if domain_for(op) == MICROSOFT)


def signature_in(node: NodeProto, opsets: Opsets) -> Signature:
    domain = domain_of(node.domain)
    name = full_name(domain, node.op_type)
    if (definition := definitions().get(node.op_type)) and definition.in_default_domain:
        if domain == MICROSOFT:
            raise Unsupported(f"Operator {node.op_type!r} of domain {domain!r} is not covered.")
        if not domain and not defs.has(node.op_type, opsets.get("", 1)):
            return signature_of(full_name(MICROSOFT, node.op_type), 1)
    if reason := LEFT_OUT.get((domain, node.op_type)):
        raise Unsupported(f"{name} is not covered: {reason}.")
    if (domain, node.op_type) not in _versions():
        if not domain:
            raise Unsupported(f"Opset {opsets.get('', 1)} has no operator {node.op_type!r}.")
        raise Unsupported(f"Operator {node.op_type!r} of domain {domain!r} is not covered.")
    if domain and domain not in opsets:
        raise InvalidModel(f"The model uses {name}, but does not import its domain.")
    return signature_of(name, opsets.get(domain, 1))


@cache
def signature_of(op: str, opset: int) -> Signature:
    """Returns the version of `op` that is in force at that version of its own domain."""
    if short_name(op) != op:
        return signature_of(short_name(op), opset)
    domain, name = _identities().get(op, ("", op))
    definition = definitions()[name] if domain == MICROSOFT else None
    try:
        schema = definition.schema if definition else defs.get_schema(name, opset, domain)
    except (defs.SchemaError, TypeError):
        raise Unsupported(f"Opset {opset} has no operator {full_name(domain, name)!r}.") from None
    if schema.since_version != opset:
        return signature_of(op, schema.since_version)
    inputs, outputs = (tuple(map(_parameter, side)) for side in (schema.inputs, schema.outputs))
    allowed = {entry.type_param_str: entry.allowed_type_strs for entry in schema.type_constraints}
    constraints = {
        parameter.variable: _value_types(*allowed.get(parameter.variable, [parameter.variable]))
        for parameter in inputs + outputs
    }
    return Signature(op, opset, inputs, outputs, constraints, schema, definition)


def _parameter(formal: defs.OpSchema.FormalParameter) -> Parameter:
    options = defs.OpSchema.FormalParameterOption
    variadic = formal.option == options.Variadic
    homogeneous = formal.is_homogeneous or not variadic
    return Parameter(formal.name, formal.type_str, formal.option == options.Optional, variadic, homogeneous)


@cache
def _value_types(*spellings: str) -> tuple[ValueType, ...]:
    """Returns the types in the order of the dtype table, and leaves out those that it lacks."""
    found = set()
    for spelling in spellings:
        match = re.fullmatch(r"(optional\()?(seq\()?tensor\((\w+)\)+", spelling)
        if match and match[3] in _BY_ONNX_NAME:
            found.add(ValueType(_BY_ONNX_NAME[match[3]], bool(match[2]), bool(match[1])))
        match = re.fullmatch(r"(seq\()?map\((\w+), ?(?:tensor\()?(\w+)\)+", spelling)
        if match and _BY_ONNX_NAME.keys() >= {match[2], match[3]}:
            found.add(ValueType(_BY_ONNX_NAME[match[3]], bool(match[1]), key=_BY_ONNX_NAME[match[2]]))

    def place(kind: ValueType) -> tuple[bool, bool, str, int]:
        return kind.optional, kind.sequence, kind.key.name if kind.key else "", DTYPES.index(kind.dtype)

    return tuple(sorted(found, key=place))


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
            # A vendor adds types to an operator without giving it a new version.
            error = Unsupported if signature.definition else TypeConflict
            raise error(f"{signature} does not take {kind} as {parameter.name}.")
        if parameter.homogeneous:
            first_name, first = bound.setdefault(parameter.variable, (parameter.name, content))
            if first != content:
                names = " and ".join(dict.fromkeys((first_name, parameter.name)))
                raise TypeConflict(f"{signature} needs one type for {names}, not {first} and {content}.")


def domain_for(op: str) -> str:
    return _identities().get(op, ("", op))[0]
