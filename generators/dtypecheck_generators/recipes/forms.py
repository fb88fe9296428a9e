"""A recipe says how an operator can be called. The suites cross that with types, values and arrivals."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.domains import MICROSOFT, full_name
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.registry import Registry
from dtypecheck_reference.signatures import Signature, ValueType

from ..cases import Depth
from ..values.classes import Work
from .operands import Operand

EVERY_CLASS = ("*",)


class Treatment(enum.IntEnum):
    """Says how much of a recipe one combination of types gets."""

    SMALL = 0  # the main form, on one or two classes of values
    VALUES = 1  # the main form on every class, and the forms that ask for this treatment
    FULL = 2


class Unreachable(Exception):
    """A recipe raises this, with the reason, for types that the schema allows but no valid model has."""


class Form:
    """Describes one way to call an operator.

    A recipe's first form is its main one, and meets every class of values.

    `inputs` are positional, with None for one left out. A keyword sets the attribute of that name, or in
    versions where it is an input, that input. A version that has neither skips the form; None is left out.

    - `outputs`: how many, or which are present.
    - `values`: the classes of values to use, or EVERY_CLASS. Default: one mixed class.
    - `since`: the first version in which the form is valid.
    - `keep`: of `Paired` operands with an integer result, keep the rows that have this reason.
    - `reasons`: gives each row's reason from the first input, in place of the interpreter.
    - `undeclared`: the outputs whose extents the model only names, even if the spec fixes them.
    - `depth`: the least that asks for its cases.
    - `opset`: what the operators in its subgraphs need.
    - `delivery`: a way for its tensors to arrive, by its name in the ops suite.
    - `outer`: by name, the values that its subgraphs read from the outer scope, each with its type.
    - `needs_constants`: what is not `fed` may never be, since the operator's documentation says so.
    - `later`: further runs of the session. Each takes the fed inputs of such a form, drawn anew or `FedBack`.
    """

    def __init__(
        self,
        name: str,
        /,
        *inputs: Operand | None,
        outputs: int | Sequence[bool] = 1,
        values: Sequence[str] = (),
        since: int = 1,
        keep: Reason | None = None,
        reasons: Callable[[Any], Any] | None = None,
        undeclared: Sequence[int] = (),
        treatment: Treatment = Treatment.FULL,
        depth: Depth = Depth.STANDARD,
        opset: int = 1,
        delivery: str = "fed",
        outer: Mapping[str, tuple[Operand, ValueType]] | None = None,
        needs_constants: bool = False,
        later: Sequence[Form] = (),
        **keywords: Any,
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.outputs = (True,) * outputs if isinstance(outputs, int) else tuple(outputs)
        self.values = tuple(values)
        self.since = since
        self.keep = keep
        self.reasons = reasons
        self.undeclared = undeclared
        self.treatment = treatment
        self.depth = depth
        self.opset = opset
        self.delivery = delivery
        self.outer = outer or {}
        self.needs_constants = needs_constants
        self.later = later
        self.keywords = {key: value for key, value in keywords.items() if value is not None}


@dataclass(frozen=True, eq=False)
class Op:
    """Holds an operator version with a type for each of its type variables."""

    signature: Signature
    types: Mapping[str, ValueType]

    @property
    def name(self) -> str:
        return self.signature.op

    @property
    def version(self) -> int:
        return self.signature.version

    @property
    def dtype(self) -> DType:
        """This is the dtype of the first input or, where there is none, of the first output."""
        return next(iter(self.types.values())).dtype

    def input_type(self, position: int) -> ValueType:
        return self.types[self.signature.input(position).variable]

    def output_type(self, position: int = 0) -> ValueType:
        return self.types[self.signature.output(position).variable]


Forms = Iterator[Form]
Function = TypeVar("Function", bound=Callable[[Op], Forms])


@dataclass(frozen=True)
class Recipe:
    forms: Callable[[Op], Forms]
    work: Work
    minor: Treatment
    legacy: bool


RECIPES: Registry[Recipe] = Registry(
    "the generators", "dtypecheck_generators.families", "dtypecheck_generators.vendor"
)


def microsoft(ops: str) -> str:
    """Gives each of these names of onnxruntime's own operators its domain."""
    return " ".join(full_name(MICROSOFT, op) for op in ops.split())


def recipe(
    ops: str, work: Work, *, since: int = 1, minor: Treatment = Treatment.SMALL, legacy: bool = False
) -> Callable[[Function], Function]:
    """Registers a recipe for operators, named with spaces between them.

    Where type variables have many combinations, each dtype gets the full treatment in one of them, and
    the rest get `minor`. With `legacy`, the versions that ended before opset 7 are generated too.
    """

    def register(function: Function) -> Function:
        for op in ops.split():
            RECIPES.add(op, since, Recipe(function, work, minor, legacy))
        return function

    return register
