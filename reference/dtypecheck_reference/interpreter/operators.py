"""Declares an operator, and calls it with its inputs in the form that its annotations ask for.

| Annotation | The function gets | If the input is uncertain |
|---|---|---|
| `Real`, `Number` | a float with error bounds; for `Number`, integers as `Integer` | the formula carries it |
| `Data` | an array whose elements it only moves | it is called again on the bounds |
| `Allowance`, `list[Allowance]`, `Allowed` | the allowance itself | the function carries it |
| anything else | the plain array, list or None | every output is unspecified |

An input's readings stay apart through `Data` and element-wise operators. Elsewhere they allow any value.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_type_hints

import numpy as np

from ..allowed import Allowance, Allowed, ErrorBudget, Integer, Number, Real, Reason, carry
from ..allowed.masks import anywhere
from ..dtypes import Array
from ..graphs.loading import Node
from ..nesting import Map, each, tensors_in
from ..registry import Registry
from ..shapes import broadcast_shape
from ..tensors import Value
from ..traits import Trait
from .combinators.input_readings import through_readings
from .traits import FACTS, Facts

Function = TypeVar("Function", bound=Callable[..., Any])

EXACT = "exact"
CORRECTLY_ROUNDED = "correctly rounded"
SUM = "a sum in any order"
FORMULA = "the errors of its formula's steps"


class _ArgumentKind(enum.Enum):
    NUMBER = enum.auto()
    DATA = enum.auto()
    ALLOWANCE = enum.auto()
    PLAIN = enum.auto()


Data: TypeAlias = Annotated[Array, _ArgumentKind.DATA]


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    accuracy: str | ErrorBudget
    unspecified: str
    defines_nan: bool
    is_pointwise: bool  # an output element depends only on the input elements at its own index
    native: np.ufunc | None = None  # gives the conventional answer in numpy's own types, and far sooner

    def __call__(self, node: Node, inputs: Sequence[Allowed], scope: Any, bounded: bool) -> list[Allowed]:
        if self.native and not bounded and not node.attributes:
            tensors = [tensor.value for tensor in tensors_of(list(inputs))]
            if tensors[0].dtype.kind in "iuf" and tensors[0].dtype.isbuiltin == 1:
                broadcast_shape(*(tensor.shape for tensor in tensors))
                return [self._finished(self.native(*tensors), node)]
        kinds = self._kinds[: len(inputs)] + self._kinds[-1:] * (len(inputs) - len(self._kinds))
        if not self.is_pointwise:
            inputs = [
                _without_readings(item) if kind is _ArgumentKind.NUMBER else item
                for item, kind in zip(inputs, kinds, strict=True)
            ]
            return self._outputs(node, inputs, kinds, scope, bounded)

        def output(operands: Sequence[Allowed]) -> Allowance:
            (result,) = self._outputs(node, operands, kinds, scope, bounded)
            assert isinstance(result, Allowance)
            return result

        # A Real carries its readings itself.
        followed = [n for n, item in enumerate(inputs) if not _becomes_real(item, kinds[n])]
        return [through_readings(output, inputs, followed)]

    def _outputs(
        self, node: Node, inputs: Sequence[Allowed], kinds: Sequence[_ArgumentKind], scope: Any, bounded: bool
    ) -> list[Allowed]:
        arguments = [_as_argument(item, kind, bounded) for item, kind in zip(inputs, kinds, strict=True)]
        keywords = dict(node.attributes)
        if "node" in self._parameters:
            keywords["node"] = node
        if "scope" in self._parameters:
            keywords["scope"] = scope
        data = {
            position: item
            for position, item in enumerate(inputs)
            if kinds[position] is _ArgumentKind.DATA and isinstance(item, Allowance)
        }

        def call(*moved: Array) -> tuple[Any, ...]:
            replaced = list(arguments)
            for position, part in zip(data, moved, strict=True):
                replaced[position] = part
            results = self.function(*replaced, **keywords)
            return (results if isinstance(results, tuple) else (results,))[: len(node.outputs)]

        results = call(*(item.value for item in data.values()))
        if data and not all(item.is_exact for item in data.values()):
            results = tuple(_carried(call, index, result, data) for index, result in enumerate(results))
        outputs = [self._finished(result, node) for result in results]
        if any(map(_is_unusable, inputs, kinds)):
            return [unknown(output) for output in outputs]
        return outputs

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @cached_property
    def _kinds(self) -> list[_ArgumentKind]:
        positional = (p for p in self._parameters.values() if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD))
        hints = get_type_hints(self.function, include_extras=True)
        return [_kind_of(hints.get(parameter.name)) for parameter in positional]

    def _finished(self, result: Any, node: Node) -> Any:
        if result is None:
            return None
        if isinstance(result, list | Map):
            return each(partial(self._finished, node=node), result)
        if isinstance(result, Real):
            result = result.allowance(self.defines_nan)
        elif isinstance(result, Integer):
            result = result.allowance()
        elif not isinstance(result, Allowance):
            result = Allowance(np.asarray(result, object if isinstance(result, str) else None))
        is_rounded = result.dtype.is_float or result.bands is not None or result.check is not None
        return result.under(f"{node.signature}: {self.accuracy if is_rounded else EXACT}")


OPERATORS: Registry[Operator] = Registry("the interpreter", f"{__package__}.families")


@dataclass(frozen=True)
class Family:
    """Registers related operators. Finding ids are hashed from `name`, so it must not change."""

    name: str

    def operator(
        self,
        op: str,
        accuracy: str | ErrorBudget = EXACT,
        *,
        since: int = 1,
        unspecified: str = "",
        defines_nan: bool = False,
        traits: Trait = Trait.NONE,
        sized_by: tuple[int, ...] = (),
        native: np.ufunc | None = None,
    ) -> Callable[[Function], Function]:
        """Register a function for `op` from version `since` on.

        Inputs are positional and attributes are keywords; it also gets `node` and `scope` if it names them.
        It returns one output, or a tuple. `accuracy` and `unspecified` fill its row in docs/numerics.md.
        The newest version states `traits` and `sized_by` for all; see `traits.Facts`.
        """
        is_pointwise = Trait.ELEMENTWISE in traits

        def register(function: Function) -> Function:
            OPERATORS.add(
                op,
                since,
                Operator(function, accuracy, unspecified, defines_nan, is_pointwise, native),
            )
            FACTS.add(op, since, Facts(self.name, traits, sized_by))
            return function

        return register

    def pointwise(
        self, op: str, accuracy: str | ErrorBudget = EXACT, *, traits: Trait = Trait.NONE, **others: Any
    ) -> Callable[[Function], Function]:
        """Register an element-wise operator. The keywords are those of `operator`."""
        return self.operator(op, accuracy, traits=traits | Trait.ELEMENTWISE, **others)


def ints(values: Array | Sequence[int]) -> list[int]:
    """Returns Python integers from an input, or from the attribute that it was in earlier versions."""
    return values.reshape(-1).tolist() if isinstance(values, np.ndarray) else list(values)


def number(allowance: Allowance, bounded: bool = True) -> Number:
    return Real.of(allowance, bounded=bounded) if allowance.dtype.is_float else Integer.of(allowance)


def certain(value: Value) -> Allowed:
    return each(Allowance, value)


def conventional(allowed: Allowed) -> Value:
    return each(lambda item: item.value, allowed)


def tensors_of(allowed: Allowed) -> list[Allowance]:
    return tensors_in(allowed)


def unknown(allowed: Allowed) -> Allowed:
    """Keeps the conventional answer, but leaves its elements and even its shape unspecified."""

    def opened(item: Allowance) -> Allowance:
        return Allowance(item.value, rule=item.rule, shape_known=False).unspecified(
            True, Reason.UNCERTAIN_INPUT
        )

    return each(opened, allowed)


def _kind_of(hint: Any) -> _ArgumentKind:
    if isinstance(hint, _ArgumentKind):
        return hint
    if hint in (Real, Number, Allowance):
        return _ArgumentKind.ALLOWANCE if hint is Allowance else _ArgumentKind.NUMBER
    inner = (_kind_of(argument) for argument in get_args(hint))
    return next((kind for kind in inner if kind is not _ArgumentKind.PLAIN), _ArgumentKind.PLAIN)


def _as_argument(item: Allowed, kind: _ArgumentKind, bounded: bool) -> Any:
    if kind is _ArgumentKind.NUMBER and isinstance(item, Allowance):
        return number(item, bounded)
    return _without_readings(item) if kind is _ArgumentKind.ALLOWANCE else conventional(item)


def _becomes_real(item: Allowed, kind: _ArgumentKind) -> bool:
    return kind is _ArgumentKind.NUMBER and isinstance(item, Allowance) and item.dtype.is_float


def _without_readings(item: Allowed) -> Allowed:
    return each(Allowance.without_readings, item)


def _is_unusable(item: Allowed, kind: _ArgumentKind) -> bool:
    if not isinstance(item, Allowance):
        return any(_is_unusable(tensor, kind) for tensor in tensors_of(item))
    return not item.shape_known or (
        kind is _ArgumentKind.PLAIN and not item.is_exact and anywhere(item.uncertain())
    )


def _carried(
    call: Callable[..., tuple[Any, ...]], index: int, result: Any, data: Mapping[int, Allowance]
) -> Any:
    def piece(position: int) -> Allowance:
        return carry(lambda *parts: call(*parts)[index][position], *data.values())

    if isinstance(result, list):
        return [piece(position) for position in range(len(result))]
    return carry(lambda *parts: call(*parts)[index], *data.values())
