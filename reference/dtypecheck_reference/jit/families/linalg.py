"""Lowers matrix products, contractions and determinants."""

from __future__ import annotations

import functools
import math
import operator

from ...attributes.equations import read_equation
from ...graphs.loading import Node
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    product = ir.matmul(a[None, :] if a.rank == 1 else a, b[:, None] if b.rank == 1 else b)
    *batch, rows, columns = product.shape
    return product.reshape(batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


@lowering("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    node: Node,
    broadcast: int = 1,
) -> Tensor:
    ir.require(a.rank >= 1 and b.rank == 2, f"Gemm does not take ranks {a.rank} and {b.rank}.")
    a, b = a.moveaxis(-1, -2) if transA and a.rank > 1 else a, b.moveaxis(1, 0) if transB else b
    c = None if beta == 0 and node.version >= 29 else c
    if a.dtype.is_integer and alpha.is_integer() and (c is None or beta.is_integer()):
        product = matmul(a, b) * int(alpha)
        return product if c is None else product + c.expand(product.shape) * int(beta)
    product = matmul(a, b).double() * alpha
    return product if c is None else product + c.expand(product.shape).double() * beta


@lowering("GroupedMatMul")
def grouped_matmul(
    x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None, *, transB: int
) -> Tensor:
    ir.require((x.rank, weights.rank, groups.rank) == (2, 3, 2), "The inputs' ranks are not 2, 3 and 2.")
    weights = weights.moveaxis(1, 2) if transB else weights
    count, inner, columns = weights.shape
    fits = x.shape == (groups.shape[0], inner) and (bias is None or bias.shape == (count, columns))
    ir.require(fits, f"The other inputs do not fit weights of shape {list(weights.shape)}.")
    row, choice, column = ir.indices((*groups.shape, columns))
    group = groups[row, choice]
    product = ir.sum_over([inner], lambda k: x[row, k].double() * weights[group, k, column])
    return product if bias is None else product + bias[group, column]


@lowering("Einsum")
def einsum(*inputs: Tensor, equation: str) -> Tensor:
    parsed = read_equation(equation, [x.shape for x in inputs])
    shape = [parsed.extents[label] for label in parsed.output]
    operands = [
        (x.double() if x.dtype.is_float else x).stored().expand([parsed.extents[label] for label in labels])
        for x, labels in zip(inputs, parsed.inputs, strict=True)
    ]

    def term(*position: Tensor) -> Tensor:
        index = dict(zip(parsed.output + parsed.summed, ir.indices(shape) + position, strict=True))
        factors = (x[[index[n] for n in labels]] for x, labels in zip(operands, parsed.inputs, strict=True))
        return functools.reduce(operator.mul, factors)

    extents = [parsed.extents[label] for label in parsed.summed]
    return (ir.sum_over(extents, term) if extents else term()).expand(shape)


@lowering("Det")
def det(x: Tensor) -> Tensor:
    """Eliminates with partial pivoting. Each step leaves a smaller matrix for the same kernels."""
    ir.require(x.rank > 1 and x.shape[-1] == x.shape[-2], f"The shape {list(x.shape)} is not square.")
    batch, n = x.shape[:-2], x.shape[-1]
    rest = x.double().reshape([math.prod(batch), n, n]).stored()
    result = ir.where(ir.smallest(abs(rest) < math.inf, [1, 2]), 1.0, math.nan)
    for _ in range(n):
        chosen = ir.arg_best(abs(rest[:, :, :1]), 1).stored()
        row = rest.along(1, chosen).stored()
        pivot, below = row[:, :, :1], rest[:, 1:]
        result = (result * ir.where(chosen == 0, pivot, -pivot)).stored()
        others = ir.where(ir.indices(below.shape)[1] + 1 == chosen, rest[:, :1], below).stored()
        rest = (
            others[:, :, 1:] - ir.where(pivot == 0, 0.0, others[:, :, :1] / pivot) * row[:, :, 1:]
        ).stored()
    return result.reshape(batch)
