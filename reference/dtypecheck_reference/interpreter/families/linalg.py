"""Implements matrix products, contractions and determinants."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ...allowed import Allowance, Integer, Number, Real, Reason, carry
from ...allowed.radii import own_error
from ...attributes.equations import Labels, read_equation
from ...dtypes import FLOAT32, Array
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import broadcast_shape
from ...traits import Trait
from ..casting.conversion import either_integer, fits, truncated
from ..evaluation import Scope
from ..operators import SUM, Family, number

family = Family("linalg")

_WORTH_PLANNING = 2**14  # elements, past which numpy's search for a matrix product pays
_WEIGHTS_AT_ONCE = 2**20


def matrix_product(a: Number, b: Number) -> Number:
    _check_product(a.shape, b.shape)
    return a @ b


def _check_product(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    checked_shape([*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]])


@family.operator("MatMul", SUM, traits=Trait.WEIGHTED | Trait.ANY_EXTENTS)
def matmul(a: Number, b: Allowance, *, scope: Scope) -> Number:
    """Large weights are taken some columns at a time: with their bounds, they take many times their size."""
    if b.value.ndim < 2 or b.value.size <= _WEIGHTS_AT_ONCE:
        return matrix_product(a, number(b, scope.bounded))
    _check_product(a.shape, b.shape)
    step = max(1, _WEIGHTS_AT_ONCE * b.shape[-1] // b.value.size)
    columns = (itemgetter((..., slice(start, start + step))) for start in range(0, b.shape[-1], step))
    first, *rest = (a @ number(carry(some, b), scope.bounded) for some in columns)
    return first.move(lambda *parts: np.concatenate(parts, -1), *rest)


@family.operator(
    "Gemm",
    f"{SUM}, scaled",
    unspecified="integers with a fractional alpha or beta; an alpha of 0, or before version 29 a beta of 0, "
    "times what is not finite",
    traits=Trait.FRACTIONAL | Trait.WEIGHTED | Trait.ANY_EXTENTS,
)
def gemm(
    a: Number,
    b: Allowance,
    c: Number | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    node: Node,
    scope: Scope,
    broadcast: int = 1,
) -> Number | Allowance:
    if b.value.ndim != 2 or (a.ndim != 2 and node.version < 29):
        raise InvalidInput("Gemm multiplies matrices.")
    a = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a
    product = matmul(a, carry(np.transpose, b) if transB else b, scope=scope)
    if c is not None and broadcast_shape(product.shape, c.shape) != product.shape:
        raise InvalidInput(f"C of shape {list(c.shape)} does not broadcast to {list(product.shape)}.")
    if c is None or (beta == 0 and node.version >= 29):
        c, beta = None, 0.0
    if isinstance(product, Integer) and not (alpha.is_integer() and beta.is_integer()):
        assert c is None or isinstance(c, Integer)
        return _scaled_by_fractions([(alpha, product)] + ([] if c is None else [(beta, c)]))
    scaled = product if alpha == 1 else product * alpha
    added = c if c is None or beta == 1 else c * beta
    # A runtime may start its accumulator at C, so that C meets every rounding of the sum.
    result = scaled if added is None else scaled.accumulated(added, a.shape[-1] - product.zero_terms)
    if not isinstance(result, Real):
        return result
    # BLAS does not read a term whose factor is 0.
    lost = np.isnan(result.value)
    if alpha == 0:
        result = result.or_else(added if isinstance(added, Real) else 0.0, Reason.NOT_A_NUMBER, lost)
    if beta == 0 and c is not None and isinstance(scaled, Real):
        result = result.or_else(scaled, Reason.NOT_A_NUMBER, lost)
    return result


def _scaled_by_fractions(terms: list[tuple[float, Integer]]) -> Allowance:
    """The sum may become an integer, or each term, or the factors themselves."""
    first = terms[0][1]
    parts = [factor * term.value.astype(np.float64) for factor, term in terms]
    real = np.asarray(sum(parts))
    result = first.step(truncated(real, first.dtype), *(term.reason for _, term in terms)).allowance()
    # The factors are float32, and so may the products be.
    error = sum(np.abs(part) for part in parts) * 2.0 ** (2 - FLOAT32.precision) + (len(terms) - 1)
    result = result.or_else(either_integer(real, first.dtype, error), Reason.FRACTIONAL_INTEGER)
    if all(math.isfinite(factor) for factor, _ in terms):
        cast = first.step(sum(math.trunc(factor) * term.value for factor, term in terms))
        result = result.or_else(cast.allowance().value, Reason.FRACTIONAL_INTEGER)
    return result.unspecified(~fits(np.trunc(real), first.dtype), Reason.INTEGER_OVERFLOW)


@family.operator("GroupedMatMul", SUM)
def grouped_matmul(x: Real, weights: Real, groups: Array, bias: Real | None = None, *, transB: int) -> Real:
    if (x.ndim, weights.ndim, groups.ndim) != (2, 3, 2):
        raise InvalidInput("GroupedMatMul takes a matrix, a stack of matrices and a matrix of indices.")
    weights = weights.swapaxes(1, 2) if transB else weights
    count, inner, columns = weights.shape
    if x.shape != (len(groups), inner) or (bias is not None and bias.shape != (count, columns)):
        raise InvalidInput(f"The other inputs do not fit weights of shape {list(weights.shape)}.")
    if ((groups < 0) | (groups >= count)).any():
        raise InvalidInput(f"A group index is out of range for {count} groups.")
    shape = checked_shape((*groups.shape, columns))

    def multiply(rows: Array, matrices: Array) -> Array:
        result = np.zeros(shape)
        for group in np.unique(groups):
            chosen = np.nonzero(groups == group)
            result[chosen] = rows[chosen[0]] @ matrices[group]
        return result

    product = x.bilinear(multiply, weights, inner)
    return product if bias is None else product.accumulated(bias[groups], inner - product.zero_terms)


@family.operator(
    "Einsum",
    SUM,
    unspecified="of three or more operands, whether an infinite one gives NaN",
    traits=Trait.ANY_EXTENTS,
)
def einsum(*inputs: Number, equation: str) -> Number:
    parsed = read_equation(equation, [item.shape for item in inputs])
    terms = math.prod(parsed.extents[label] for label in parsed.summed)
    if len(inputs) == 1:
        return inputs[0].linear(functools.partial(_contract, [*parsed.inputs], parsed.output), terms)
    result, labels = inputs[0], parsed.inputs[0]
    for position in range(1, len(inputs)):
        pair, later = [labels, parsed.inputs[position]], parsed.inputs[position + 1 :]
        needed = set(parsed.output).union(*later)
        labels = tuple(n for n in dict.fromkeys(pair[0] + pair[1]) if n in needed) if later else parsed.output
        checked_shape([parsed.extents[label] for label in labels])
        # One loop over every summed index is sound too, so each step is charged all the terms.
        # An added axis keeps scalars arrays: numpy unwraps those of Python integers.
        multiply = functools.partial(_contract, [(*own, "") for own in pair], labels)
        result = result[..., np.newaxis].bilinear(multiply, inputs[position][..., np.newaxis], terms)
    if len(inputs) > 2 and isinstance(result, Real) and any(np.isinf(one.value).any() for one in inputs):
        # Infinity times a sum is not the sum of the products, and the text gives no order of contraction.
        is_nan = _infinities_cancel([*parsed.inputs], parsed.output, [one.value for one in inputs])
        result = replace(result, value=np.where(is_nan, np.nan, result.value))
        return result.or_non_finite(Reason.NOT_STATED, ~np.isfinite(result.value))
    return result


def _infinities_cancel(inputs: list[Labels], output: Labels, operands: list[Array]) -> Array:
    """Tells where the products that have an infinite factor do not all have one sign, or one has none."""

    def over_infinite_products(factors: list[Array]) -> Array:
        finite = [np.where(np.isfinite(x), factor, 0.0) for x, factor in zip(operands, factors, strict=True)]
        return _contract(inputs, output, *factors) - _contract(inputs, output, *finite)

    signs = over_infinite_products([np.sign(np.nan_to_num(x)) for x in operands])
    return np.abs(signs) < over_infinite_products([np.ones(x.shape, np.float64) for x in operands])


def _contract(inputs: list[Labels], output: Labels, *arrays: Array) -> Array:
    numbers = {label: n for n, label in enumerate(dict.fromkeys(sum(inputs, ())))}
    arguments: list[Any] = []
    for array, labels in zip(arrays, inputs, strict=True):
        arguments += [array, [numbers[label] for label in labels]]
    optimize = arrays[0].dtype != object and max(array.size for array in arrays) > _WORTH_PLANNING
    result = np.einsum(*arguments, [numbers[label] for label in output], optimize=optimize)
    return np.asarray(result, arrays[0].dtype)


@family.operator(
    "Det",
    "n(n+1) roundings of the product of the rows' lengths, or of the columns'",
    unspecified="a matrix that is not finite",
)
def det(x: Real) -> Real:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise InvalidInput(f"A tensor of shape {list(x.shape)} is no stack of square matrices.")
    dtype, n, matrix = x.dtype, x.shape[-1], (-2, -1)
    finite = np.isfinite(x.value).all(matrix)
    value = np.where(finite, _eliminated(x.value), np.nan)
    if not x.bounded:
        return Real(value, dtype, bounded=False)

    def volume(entries: Array, least: float = 0.0) -> Array:
        """Takes Hadamard's bound on the determinant both ways, since a runtime may pivot either way."""
        lengths = (np.maximum(np.hypot.reduce(entries, axis, initial=0.0), least) for axis in matrix)
        return np.maximum(*(np.prod(length, -1) for length in lengths))

    size = np.where(np.isfinite(x.value), np.abs(x.value), 0.0)
    scale, largest = volume(size), volume(size, 1.0)
    error = n * (n + 1) * 2.0**-dtype.precision * scale + n * dtype.smallest_subnormal * largest
    radii = own_error(error, scale, dtype, n * dtype.smallest_normal * largest)
    radii = radii.joined(x.radii and x.radii.map(lambda radius: volume(size + radius) - scale))
    reason = None if x.reason is None else np.asarray(x.reason.max(matrix, initial=0))
    result = Real(value, dtype, radii, reason, unrounded=True, hazard=x.hazard)
    if not finite.all():  # elimination may stop at a pivot of 0, or never multiply by such an entry
        rest = replace(result, value=_eliminated(np.copysign(size, x.value)))
        for other in (0.0, rest):
            result = result.or_else(other, Reason.NOT_A_NUMBER, np.asarray(~finite))
    if (lost := finite & ~np.isfinite(value)).any():  # float64 has no wider type to hold the true result
        shifts = np.frexp(size.max(-1, keepdims=True))[1]
        small = np.ldexp(x.value, -shifts)
        centre, reach = _eliminated(small), volume(np.abs(small)) * 2.0 ** (-dtype.precision / 2)
        low, high = (np.ldexp(centre + side, shifts.sum(matrix, np.int32)) for side in (-reach, reach))
        swamped = np.abs(centre) <= reach
        result = result.or_between(low, high, Reason.INTERMEDIATE_OVERFLOW, lost & ~swamped)
        result, finite = (
            result.unspecified(lost & swamped, Reason.ILL_CONDITIONED),
            finite & ~(lost & swamped),
        )
    # A step of elimination may double an entry.
    return result.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, finite & (2 * largest > dtype.max))


def _eliminated(matrices: Array) -> Array:
    """Computes determinants by partial pivoting. LAPACK's differ by platform, and go through a logarithm."""
    batch, n = matrices.shape[:-2], matrices.shape[-1]
    rest = matrices.reshape(math.prod(batch), n, n).copy()
    each, result = np.arange(len(rest), dtype=np.int64), np.ones(len(rest))
    for _ in range(n):
        chosen = np.abs(rest[:, :, 0]).argmax(1)
        row = rest[each, chosen]
        rest[each, chosen] = rest[:, 0]
        result *= np.where(chosen == 0, row[:, 0], -row[:, 0])
        factors = np.where(row[:, :1] == 0, 0.0, rest[:, 1:, 0] / row[:, :1])
        rest = rest[:, 1:, 1:] - factors[:, :, np.newaxis] * row[:, np.newaxis, 1:]
    return result.reshape(batch)
