"""Registers the function that lowers each operator to the tensor IR."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ..graphs.loading import Graph
from ..nesting import Nested
from ..registry import Registry
from .ir import Tensor

LazyValue: TypeAlias = Nested[Tensor]
Function = TypeVar("Function", bound=Callable[..., Any])


class Lowering(NamedTuple):
    function: Callable[..., LazyValue | tuple[LazyValue, ...]]
    takes_node: bool


@dataclass(frozen=True)
class Subgraph:
    """Stands for a graph attribute. Calling it runs the graph, which sees the values around its node."""

    graph: Graph
    run: Callable[[tuple[LazyValue, ...]], list[LazyValue]]

    def __call__(self, *inputs: LazyValue) -> list[LazyValue]:
        return self.run(inputs)


LOWERINGS: Registry[Lowering] = Registry("the JIT", f"{__package__}.families")


def lowering(*ops: str, since: int = 1) -> Callable[[Function], Function]:
    """Inputs arrive by position and attributes by name; `node` is passed if there is such a parameter."""

    def register(function: Function) -> Function:
        for op in ops:
            LOWERINGS.add(op, since, Lowering(function, "node" in inspect.signature(function).parameters))
        return function

    return register
