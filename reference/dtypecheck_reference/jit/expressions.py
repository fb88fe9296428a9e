"""The tensor IR builds these scalar expressions, and the emitter turns them into LLVM.

Besides LLVM's own instructions, `op` is one of:

    constant   data: a Python number, or the bit pattern of a type that has no arithmetic
    variable   a loop's index or state, or a routine's argument
    address    data: an array; args: one index for each of its axes, all in range
    load       args: an address, and EVERY_STEP if the running kernel writes to the array
    check      args: a condition and a value; the kernel perform_call unless the condition holds
    fold       data: Fold; args: the loops' extents, the initial states, the next states
    result     data: which state; args: a fold
    either     args: the same value as the quick tier and as the fast tier compute it
    intrinsic, libm, routine    data: what to call
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..dtypes import INT64, Array, DType

_NOTHING: frozenset[Expr] = frozenset()


class Expr:
    __slots__ = ("__weakref__", "args", "bound", "data", "depth", "dtype", "free", "has_loop", "op")

    def __init__(
        self, op: str, dtype: DType, args: tuple[Expr, ...] = (), data: Any = None, bound: int | None = None
    ) -> None:
        self.op, self.dtype, self.args, self.data = op, dtype, args, data
        self.bound = bound  # if known, 0 <= value < bound
        free, depth, has_loop = _NOTHING, 0, op == "fold"
        for arg in args:
            if not free:
                free = arg.free
            elif not arg.free <= free:
                free = free | arg.free
            if arg.depth >= depth:
                depth = arg.depth + 1
            has_loop = has_loop or arg.has_loop
        if op == "variable":
            free = frozenset((self,))
        elif op == "fold":
            free = free.difference(data.indices, data.states)
        self.free: frozenset[Expr] = free
        self.depth: int = depth
        self.has_loop: bool = has_loop


class Fold(NamedTuple):
    indices: tuple[Expr, ...]
    states: tuple[Expr, ...]


class Routine(NamedTuple):
    """A routine is a function of one scalar that is compiled once and called from many kernels."""

    name: str
    argument: Expr
    body: Expr


class Store(NamedTuple):
    address: Expr
    value: Expr
    mask: Expr | None = None


def variable(dtype: DType = INT64, bound: int | None = None) -> Expr:
    return Expr("variable", dtype, bound=bound)


def integer(value: int) -> Expr:
    return Expr("constant", INT64, (), value, value + 1 if value >= 0 else None)


_AXES: WeakValueDictionary[tuple[int, int], Expr] = WeakValueDictionary()
ZERO = integer(0)
EVERY_STEP = variable()  # changes at every step of a kernel, so that what depends on it is never hoisted


@lru_cache(maxsize=1024)
def axes_for(shape: tuple[int, ...]) -> tuple[Expr, ...]:
    """Returns the index variables that all tensors of this shape share, which makes broadcasting free."""
    return tuple([axis_variable(len(shape) - axis, extent) for axis, extent in enumerate(shape)])


def axis_variable(from_end: int, extent: int) -> Expr:
    if extent == 1:
        return ZERO
    found = _AXES.get((from_end, extent))
    if found is None:
        found = _AXES.setdefault((from_end, extent), Expr("variable", INT64, data=from_end, bound=extent))
    return found


def address(array: Array, dtype: DType, index: Iterable[Expr]) -> Expr:
    return Expr("address", dtype, tuple(index), array)


def substitute(expr: Expr, replacements: dict[Expr, Expr]) -> Expr:
    done = {old: new for old, new in replacements.items() if old is not new and old is not ZERO}
    changed = set(done)

    def visit(node: Expr) -> Expr:
        if node in done:
            return done[node]
        if changed.isdisjoint(node.free):
            return node
        data = node.data
        if node.op == "fold":  # the copy may end up inside the original, so it needs variables of its own
            done.update({old: variable(old.dtype, old.bound) for old in (*data.indices, *data.states)})
            changed.update(data.indices, data.states)
            data = Fold(*(tuple(done[old] for old in group) for group in data))
        done[node] = Expr(node.op, node.dtype, tuple([visit(arg) for arg in node.args]), data, node.bound)
        return done[node]

    return visit(expr)


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """Lists every node under the roots once."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for arg in node.args:
            if arg not in seen:
                seen.add(arg)
                found.append(arg)
    return found
