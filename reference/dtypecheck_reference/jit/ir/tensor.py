"""A tensor is lazy: it is a shape, and one expression for the element at any index."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from types import EllipsisType, NoneType
from typing import Any, TypeAlias

import numpy as np

from ...dtypes import BOOL, FLOAT64, INT64, STRING, Array, DType, dtype_of
from ...errors import InvalidInput
from ...limits import checked_shape
from ...shapes import axes_of, axis_of, broadcast_shape
from ...tensors import strings
from ..expressions import ZERO, Expr, Routine, Store, address, axes_for, integer, substitute, variable
from ..native.buffers import allocate
from ..native.launch import launch
from ..native.loops import loops_over
from ..native.run_state import current_run
from . import conversions, elements
from .elements import ARITHMETIC_TYPES, common_type, working_type
from .elementwise import PythonNumber

Shape = tuple[int, ...]
TensorLike: TypeAlias = "Tensor | PythonNumber"
Binary: TypeAlias = Callable[["Tensor", "Tensor"], "Tensor"]
_VIEW_PARTS = frozenset((NoneType, EllipsisType, slice))
_MAX_DEPTH = 100  # the passes over an expression recurse
_EQUAL: Binary = elements.comparison("eq")
_UNEQUAL: Binary = elements.comparison("ne")


def _operator(formula: Binary, *, reflected: bool = False) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Tensor:
        a, b = promoted(other, self) if reflected else promoted(self, other)
        return formula(a, b)

    return method


def _both_ways(
    formula: Binary,
) -> tuple[Callable[[Tensor, TensorLike], Tensor], Callable[[Tensor, TensorLike], Tensor]]:
    return _operator(formula), _operator(formula, reflected=True)


class Tensor:
    """Nothing is computed until `stored`. A stored tensor is never written to again."""

    __slots__ = ("_expr", "array", "dtype", "shape")
    __array_ufunc__ = None  # numpy's scalars defer to the operators here
    _expr: Expr | None
    array: Array | None

    def __init__(self, shape: Shape, dtype: DType, source: Expr | Array) -> None:
        self.shape, self.dtype = shape, dtype
        if isinstance(source, Expr):
            self._expr, self.array = source, None
        else:
            self._expr, self.array = None, source

    @staticmethod
    def of(array: Array) -> Tensor:
        dtype = dtype_of(array)
        if dtype is STRING:
            handles = current_run().handles
            flat = [handles.setdefault(text, len(handles)) for text in array.flat]
            array = np.array(flat, np.int64).reshape(array.shape)
        borrowed = array.view()
        borrowed.setflags(write=False)
        return Tensor(array.shape, dtype, borrowed)

    @staticmethod
    def empty(shape: Sequence[int], dtype: DType) -> Tensor:
        shape = checked_shape(shape)
        return Tensor(shape, dtype, allocate(shape, (INT64 if dtype is STRING else dtype).numpy))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def expr(self) -> Expr:
        if self._expr is None:
            self._expr = self._element(axes_for(self.shape))
        return self._expr

    @property
    def is_closed(self) -> bool:
        """This is false inside a `fold`, for a tensor that depends on the step."""
        return self.array is not None or all(free.data is not None for free in self.expr.free)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)})"

    # Computing and reading

    def stored(self) -> Tensor:
        return self if self.array is not None else self.copy()

    def dense(self) -> Tensor:
        """Stores the tensor in row-major order without gaps."""
        return self if self.array is not None and self.array.flags.c_contiguous else self.copy()

    def copy(self) -> Tensor:
        result = Tensor.empty(self.shape, self.dtype)
        if 0 not in self.shape:
            result.assign(self)
        return result

    def assign(self, source: Tensor) -> None:
        """Fills this tensor, which must be a view of `Tensor.empty`."""
        assert source.dtype is self.dtype
        place = address(self.memory(), self.dtype, axes_for(self.shape))
        launch(loops_over(self.shape), Store(place, source.expand(self.shape).expr))

    def memory(self) -> Array:
        array = self.array if self.array is not None else self.copy().array
        assert array is not None
        return array

    def numpy(self) -> Array:
        """Python must read values only through this. `memory` is for addresses and views."""
        array, run = self.memory(), current_run()
        if run.recording is not None:
            run.recording.note_read(array)
        if self.dtype is not STRING:
            return array
        texts = list(run.handles)
        return strings([texts[handle] for handle in array.flat], self.shape)

    def tolist(self) -> list[Any]:
        """Returns the elements in row-major order, as Python values."""
        return (
            (self.double() if self.dtype.is_float and self.dtype.bits < 32 else self).numpy().ravel().tolist()
        )

    def item(self) -> Any:
        if self.size != 1:
            raise InvalidInput(f"A tensor of shape {list(self.shape)} is not a single value.")
        return self.tolist()[0]

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no truth value: use `where`, `&` and `|`, or `item`.")

    # Views

    def expand(self, shape: Sequence[int]) -> Tensor:
        shape = tuple(shape)
        if shape == self.shape:
            return self
        if broadcast_shape(self.shape, shape) != shape:
            raise InvalidInput(f"The shape {list(self.shape)} does not broadcast to {list(shape)}.")
        return Tensor(shape, self.dtype, self.expr)

    def reshape(self, shape: Sequence[int]) -> Tensor:
        shape = checked_shape(shape)
        if shape == self.shape:
            return self
        if math.prod(shape) != self.size:
            raise InvalidInput(f"A tensor of shape {list(self.shape)} cannot take the shape {list(shape)}.")
        if [n for n in shape if n != 1] != [n for n in self.shape if n != 1]:
            return Tensor(shape, self.dtype, self.dense().memory().reshape(shape))
        if self.array is not None:
            return Tensor(shape, self.dtype, self.array.reshape(shape))
        moved = (index for index in axes_for(shape) if index is not ZERO)
        return Tensor(shape, self.dtype, self._element([ZERO if n == 1 else next(moved) for n in self.shape]))

    def transpose(self, order: Iterable[int]) -> Tensor:
        order = axes_of(order, self.rank)
        if sorted(order) != list(range(self.rank)):
            raise InvalidInput(f"{list(order)} is not a permutation of {self.rank} axes.")
        shape = tuple(self.shape[axis] for axis in order)
        if self.array is not None:
            return Tensor(shape, self.dtype, self.array.transpose(order))
        index = axes_for(shape)
        return Tensor(
            shape, self.dtype, self._element([index[order.index(axis)] for axis in range(self.rank)])
        )

    def moveaxis(self, source: int, destination: int) -> Tensor:
        order = list(range(self.rank))
        order.insert(axis_of(destination, self.rank), order.pop(axis_of(source, self.rank)))
        return self.transpose(order)

    # Indexing

    def __getitem__(self, key: Any) -> Tensor:
        """Slices give a view, as in numpy. Else each axis takes an index, and one out of range is refused."""
        key = tuple(key) if isinstance(key, tuple | list) else (key,)
        if not _VIEW_PARTS.isdisjoint(map(type, key)):
            try:
                view = self.memory()[key if ... in key else (*key, ...)]
            except IndexError as error:
                raise InvalidInput(f"A tensor of shape {list(self.shape)} has no such part.") from error
            return Tensor(view.shape, self.dtype, view)
        value, inside = self._read(key)
        return value if inside is None else inside.apply("check", self.dtype, value)

    def get(self, index: Sequence[TensorLike], fill: TensorLike = 0) -> Tensor:
        """Returns the element at the index, or `fill` where that is out of range."""
        value, inside = self._read(index)
        filler = as_tensor(fill, self.dtype)
        return (as_tensor(True) if inside is None else inside).select(value, filler)

    def along(self, axis: int, position: TensorLike) -> Tensor:
        """Indexes one axis. The others keep their places, and broadcast with `position`."""
        axis = axis_of(axis, self.rank)
        index: list[TensorLike] = [*indices((*self.shape[:axis], 1, *self.shape[axis + 1 :]))]
        index[axis] = position
        return self[index]

    def locate(self, index: Sequence[TensorLike]) -> tuple[Shape, list[Expr], Tensor | None]:
        """Returns the indices' shape, their values forced into range, and whether they were in range.

        The last is None if they are known to be.
        """
        if len(index) != self.rank:
            raise InvalidInput(f"A tensor of rank {self.rank} does not take {len(index)} indices.")
        positions = [as_tensor(position, INT64) for position in index]
        safe, inside = [], None
        for position, extent in zip(positions, self.shape, strict=True):
            expr = position.expr
            if expr.bound is None or expr.bound > extent:
                fits = position.is_below(extent)
                inside = fits if inside is None else inside & fits
                expr = Expr("select", INT64, (fits.expr, expr, ZERO), bound=extent)
            safe.append(expr)
        return joint_shape(positions), safe, inside

    def _read(self, index: Sequence[TensorLike]) -> tuple[Tensor, Tensor | None]:
        shape, safe, inside = self.locate(index)
        if self.size == 0:
            return as_tensor(0, self.dtype).expand(shape), as_tensor(False)
        source = self.stored() if self.array is None and self.expr.has_loop and self.is_closed else self
        return Tensor(shape, self.dtype, source._element(safe)), inside

    def _element(self, index: Sequence[Expr]) -> Expr:
        if self.array is not None:
            return Expr("load", self.dtype, (address(self.array, self.dtype, index),))
        return substitute(self.expr, dict(zip(axes_for(self.shape), index, strict=True)))

    # Element-wise

    def apply(self, op: str, dtype: DType, *others: Tensor, data: Any = None) -> Tensor:
        """Applies one instruction, to operands that already have the types it takes."""
        shape, args = self.shape, [self._expr or self.expr]
        for other in others:
            args.append(other._expr or other.expr)
            if other.shape and other.shape != shape:
                shape = joint_shape((self, *others)) if shape else other.shape
        expr = Expr(op, dtype, tuple(args), data)
        result = Tensor(shape, dtype, expr)
        return result.stored() if expr.depth > _MAX_DEPTH and expr.free and result.is_closed else result

    def as_routine(self, formula: Callable[..., Tensor], *settings: Any) -> Tensor:
        """Calls `formula(self, *settings)` as a routine, which is traced and compiled once for each dtype."""
        routine = _routine(formula, self.dtype, settings)
        return self.apply("routine", routine.body.dtype, data=routine)

    def cast(self, to: DType, *, saturate: bool = True, round_mode: str = "up") -> Tensor:
        """Rounds once. The options are those of Cast, for the 8-bit floats."""
        if to is self.dtype:
            return self
        return conversions.convert(self, to, conversions.Rounding(bool(saturate), round_mode))

    def double(self) -> Tensor:
        return self.cast(FLOAT64)

    def widened(self) -> Tensor:
        """Casts to the type that its arithmetic uses, which is float32 for the narrow floats."""
        return self.cast(working_type(self.dtype))

    def bitcast(self, to: DType) -> Tensor:
        """Reinterprets the bits as a type of the same width.

        A type under 8 bits also converts to and from the low bits of a byte.
        """
        if to.bits == self.dtype.bits and BOOL in (to, self.dtype):
            return (
                self.cast(conversions.UNSIGNED[8]).bitcast(to)
                if to is not BOOL
                else self.apply("icmp ne", to, as_tensor(0, self.dtype))
            )
        if to.bits == self.dtype.bits:
            return self.apply("bitcast", to)
        return self.apply("zext" if to.bits > self.dtype.bits else "trunc", to)

    def select(self, chosen: TensorLike, otherwise: TensorLike) -> Tensor:
        dtype = common_type(chosen, otherwise)
        return self.cast(BOOL).apply("select", dtype, as_tensor(chosen, dtype), as_tensor(otherwise, dtype))

    def is_nan(self) -> Tensor:
        x = self.widened()
        return x != x

    def is_below(self, limit: int) -> Tensor:
        """Tests 0 <= self < limit, for integers."""
        return self.apply("icmp ult", BOOL, as_tensor(limit, self.dtype))

    def __neg__(self) -> Tensor:
        x = self.widened()
        return x.apply("fneg", x.dtype) if x.dtype.is_float else 0 - x

    def __abs__(self) -> Tensor:
        x = self.widened()
        return x.apply("intrinsic", x.dtype, data="fabs") if x.dtype.is_float else (x < 0).select(-x, x)

    def __invert__(self) -> Tensor:
        return self ^ (True if self.dtype is BOOL else -1)

    __add__, __radd__ = _both_ways(elements.arithmetic("add", "fadd"))
    __sub__, __rsub__ = _both_ways(elements.arithmetic("sub", "fsub"))
    __mul__, __rmul__ = _both_ways(elements.arithmetic("mul", "fmul"))
    __truediv__, __rtruediv__ = _both_ways(elements.divide)
    __floordiv__, __rfloordiv__ = _both_ways(elements.floor_divide)
    __mod__, __rmod__ = _both_ways(elements.floored_remainder)
    __and__, __rand__ = _both_ways(elements.arithmetic("and"))
    __or__, __ror__ = _both_ways(elements.arithmetic("or"))
    __xor__, __rxor__ = _both_ways(elements.arithmetic("xor"))
    __lshift__, __rlshift__ = _both_ways(elements.shift_left)
    __rshift__, __rrshift__ = _both_ways(elements.shift_right)
    __lt__ = _operator(elements.comparison("lt"))
    __le__ = _operator(elements.comparison("le"))
    __gt__ = _operator(elements.comparison("gt"))
    __ge__ = _operator(elements.comparison("ge"))

    def __eq__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        return _EQUAL(*promoted(self, other))

    def __ne__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        return _UNEQUAL(*promoted(self, other))


def as_tensor(value: TensorLike, dtype: DType | None = None) -> Tensor:
    """A Python number becomes a bool, int64 or float64 scalar, unless `dtype` says otherwise."""
    if isinstance(value, Tensor):
        return value if dtype is None or dtype is value.dtype else value.cast(dtype)
    dtype = dtype or elements.type_of_number(value)
    if dtype not in ARITHMETIC_TYPES:
        if value == 0 and math.copysign(1, value) > 0:  # all bits clear; for strings, the empty one
            return Tensor((), dtype, Expr("constant", dtype, data=0))
        return as_tensor(value).cast(dtype)
    number: PythonNumber = elements.representable(value, dtype)
    return Tensor((), dtype, integer(int(number)) if dtype is INT64 else Expr("constant", dtype, data=number))


def promoted(a: TensorLike, b: TensorLike) -> tuple[Tensor, Tensor]:
    if isinstance(a, Tensor) and a.dtype in ARITHMETIC_TYPES:  # most operands need no conversion
        if isinstance(b, Tensor):
            if b.dtype is a.dtype:
                return a, b
        elif a.dtype.is_float or (a.dtype.is_integer and isinstance(b, int)):
            return a, as_tensor(b, a.dtype)
    dtype = working_type(common_type(a, b))
    return as_tensor(a, dtype), as_tensor(b, dtype)


def indices(shape: Sequence[int]) -> tuple[Tensor, ...]:
    """Returns for each axis an int64 tensor of this shape, which holds every element's position on it."""
    shape = checked_shape(shape)
    return tuple([Tensor(shape, INT64, index) for index in axes_for(shape)])


def joint_shape(tensors: Iterable[Tensor]) -> Shape:
    shapes = {tensor.shape for tensor in tensors if tensor.shape}
    return broadcast_shape(*shapes) if len(shapes) > 1 else shapes.pop() if shapes else ()


@cache
def _routine(formula: Callable[..., Tensor], dtype: DType, settings: tuple[Any, ...]) -> Routine:
    argument = variable(dtype)
    name = ".".join(map(str, (formula.__name__.strip("_"), dtype, *settings)))
    return Routine(name, argument, formula(Tensor((), dtype, argument), *settings).expr)
