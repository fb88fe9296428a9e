"""Gives each dtype of a case its role, such as data, index or mask, and says what the spec allows there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dtypecheck_generators.catalog.ids import types_by_variable, without_version
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import Parameter, Signature, operator_versions, signature_of
from dtypecheck_reference.traits import Trait

DATA = ""  # the role of the data. Any other role has the name of an input or output, such as `indices`


_CONTAINERS = {"seq": "sequences", "optional": "optionals", "map": "maps"}


class RoleType(NamedTuple):
    dtype: str  # of the elements
    container: str = ""  # such as `sequences`, in a role that a tensor can have too


def types_by_role(op: str, version: str, types: str) -> dict[str, RoleType]:
    """Reads the parts of an id, such as `Gather-13` and `T=string,Tind=int64`. Unknown ones give nothing."""
    known = _versions(op).get(version)
    if known is None:  # the run was made with a later onnx
        return {}
    signature, variables = known
    named = types_by_variable(types)
    found = {}
    for role, variable in variables.items():
        choices = signature.constraints[variable]
        if variable in named:
            found[role] = _role_type(op, role, named[variable])
        elif len(choices) == 1:  # an id names only what has a choice
            found[role] = _role_type(op, role, str(choices[0]))
    return found if DATA in found else {}


@cache
def operator_in(version: str) -> str | None:
    """Returns `Scaler` for `ai.onnx.ml.Scaler-1`, and None for a pattern's name."""
    name = without_version(version) or ""
    return next((op for op in (name, name.rpartition(".")[2]) if version in _versions(op)), None)


@cache
def allowed_dtypes(op: str, role: str, opset: int | None, container: str = "") -> frozenset[str] | None:
    """Returns the dtypes that the version in force at `opset`, or else any version, allows in the role.

    It returns None if this onnx has no such version.
    """
    versions = list(_versions(op).values())
    if opset is not None:
        versions = [version for version in versions if version[0].first_opset <= opset][-1:]
    kinds = (signature.constraints[roles[role]] for signature, roles in versions if role in roles)
    types = (_role_type(op, role, str(kind)) for choices in kinds for kind in choices)
    return frozenset(one.dtype for one in types if one.container == container) if versions else None


@cache
def parameter_of(op: str, role: str) -> str:
    """Returns the spec's name for the first input or output in that role."""
    if role != DATA or not _versions(op):
        return role
    signature, variables = list(_versions(op).values())[-1]
    return next(one.name for one in _parameters(signature) if one.variable == variables[DATA])


def data_name(node: Node) -> str | None:
    """Returns the name of the input or output whose type is that of the node's data."""
    signature = node.signature
    ports = [
        *((name, signature.input(position)) for position, name in enumerate(node.inputs)),
        *((name, signature.output(position)) for position, name in enumerate(node.outputs)),
    ]
    return next((name for name, one in ports if name and one.variable == _data_variable(signature)), None)


@cache
def _role_type(op: str, role: str, kind: str) -> RoleType:
    """Where every type is a container, as for SequenceAt, there is no tensor to keep it apart from."""
    versions = _versions(op).values()
    choices = (
        one for signature, roles in versions if role in roles for one in signature.constraints[roles[role]]
    )
    container = _CONTAINERS.get(kind.partition(".")[0], "") if any(one.is_tensor for one in choices) else ""
    return RoleType(kind.rpartition(".")[2], container)


@cache
def _versions(op: str) -> dict[str, tuple[Signature, dict[str, str]]]:
    """Returns the operator's versions by their names in ids, oldest first, with each role's type variable."""
    signatures = [signature_of(op, version) for version in operator_versions().get(op, ())]
    # Variables are renamed, split and joined from one version to the next; parameters keep their names.
    roles = dict.fromkeys(role for signature in signatures for role in _other_roles(signature))
    found = {}
    for signature in signatures:
        variables = {one.name: one.variable for one in _parameters(signature) if one.name in roles}
        found[str(signature)] = signature, {DATA: _data_variable(signature), **variables}
    return found


def _data_variable(signature: Signature) -> str:
    if has_trait(signature.op, Trait.SETTING_FIRST):
        return signature.outputs[0].variable
    variables = [parameter.variable for parameter in _parameters(signature)]
    return next((one for one in variables if len(signature.constraints[one]) > 1), variables[0])


def _other_roles(signature: Signature) -> Iterator[str]:
    # The result first, so that QuantizeLinear's narrow type is that of `y` and not of its zero point.
    parameters = (*signature.outputs[:1], *_parameters(signature))
    for variable, choices in signature.constraints.items():
        if len(choices) > 1 and variable != _data_variable(signature):
            yield next(one.name for one in parameters if one.variable == variable)


def _parameters(signature: Signature) -> tuple[Parameter, ...]:
    return (*signature.inputs, *signature.outputs)
