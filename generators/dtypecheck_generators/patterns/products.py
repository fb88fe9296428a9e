"""Draws what optimisers fold into MatMul and Gemm: biases, scales, normalisations and layout changes."""

from __future__ import annotations

from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from .declaring import ARITHMETIC, REAL, Pattern, family, rewrites
from .formulas import Drawing, Formula, Step, Term
from .steps import FUSED_ACTIVATIONS, batch_norm


def _gemm(g: Formula, bias: tuple[int, ...] | None = (3,), **attributes: Any) -> Term:
    """Makes a Gemm whose result has the shape (2, 3)."""
    a = g.input(4, 2) if attributes.get("transA") else g.input(2, 4)
    b = g.weight(3, 4) if attributes.get("transB") else g.weight(4, 3)
    return g.Gemm(a, b, *([] if bias is None else [g.weight(*bias)]), **attributes)


def _matmul(g: Formula, *batch: int) -> Term:
    """Makes a MatMul whose result has the shape (*batch, 3)."""
    return g.input(*batch, 4) @ g.weight(4, 3)


@family
def product() -> dict[str, Pattern]:
    draws: dict[str, Drawing] = {
        "bias": lambda g: g.input(5, 3) @ g.weight(3, 7) + g.weight(7),
        "bias-first": lambda g: g.weight(5, 1) + g.input(5, 3) @ g.weight(3, 7),
        "bias-of-batches": lambda g: g.input(2, 5, 3) @ g.weight(3, 7) + g.weight(7),
        "bias-of-higher-rank": lambda g: g.input(5, 3) @ g.weight(3, 7) + g.weight(2, 1, 7),
        "scaled-after": lambda g: (g.input(5, 3) @ g.weight(3, 7)) * g.weight(),
        "scaled-before": lambda g: (g.input(5, 3) * g.weight()) @ g.weight(3, 7),
        "divided-after": lambda g: (g.input(5, 3) @ g.weight(3, 7)) / 3,
        "divided-before": lambda g: (g.input(5, 3) / 3) @ g.weight(3, 7),
        "transposed-left": lambda g: g.Transpose(g.input(3, 5)) @ g.weight(3, 7),
        "transposed-right": lambda g: g.input(2, 5, 3) @ g.Transpose(g.input(2, 7, 3), perm=[0, 2, 1]),
        "transposed-batch": lambda g: g.Transpose(g.input(5, 2, 3), perm=[1, 0, 2]) @ g.input(2, 3, 7),
        "transposed-by-vector": lambda g: g.Transpose(g.input(3, 3)) @ g.weight(3),
        "twice": lambda g: g.input(5, 3) @ g.weight(3, 2) @ g.weight(2, 7),
        "gemm-transposed": lambda g: g.Transpose(
            g.Gemm(g.Transpose(g.input(3, 5)), g.weight(7, 3), transB=1)
        ),
        "gemm-sum": lambda g: g.Sum(g.Gemm(g.input(5, 3), g.weight(3, 7), alpha=2.0), g.weight(7)),
        "batch-norm": lambda g: batch_norm(g, g.input(5, 4) @ g.weight(4, 3), 3, epsilon=0.125),
    }

    def activated(step: Step, g: Formula) -> Term:
        return step(g, g.Gemm(g.input(5, 3), g.weight(3, 7), g.weight(7)))

    draws |= {f"gemm-{name}": partial(activated, step) for name, step in FUSED_ACTIVATIONS.items()}
    return {name: Pattern(draw) for name, draw in draws.items()}


@family
def product_normalised() -> dict[str, Pattern]:
    def gemm(g: Formula, bias: tuple[int, ...] | None = (3,), **attributes: Any) -> Term:
        return batch_norm(g, _gemm(g, bias, **attributes), 3, epsilon=0.125)

    def reshaped(inner: list[int], g: Formula) -> Term:
        return g.Reshape(batch_norm(g, g.Reshape(_matmul(g, 6), shape=inner), inner[1]), shape=[6, 3])

    canonical: dict[str, Drawing] = {
        "gemm": gemm,
        "linear": partial(gemm, transB=1),
        "gemm-without-bias": partial(gemm, bias=None),
        "matmul-bias": lambda g: batch_norm(g, _matmul(g, 2) + g.weight(3), 3),
        "matmul-reshaped": partial(reshaped, [6, 3, 1]),
        "before-gemm": lambda g: g.Gemm(batch_norm(g, g.input(2, 4), 4), g.weight(4, 3), g.weight(3)),
    }
    near_misses: dict[str, Drawing] = {
        "gemm-scaled": partial(gemm, alpha=0.5, beta=2.0, transA=1),
        "gemm-bias-by-row": partial(gemm, bias=(2, 1)),
        "matmul-of-batches": lambda g: batch_norm(g, _matmul(g, 2, 3), 3),
        "matmul-regrouped": partial(reshaped, [2, 3, 3]),
        "matmul-transposed": lambda g: batch_norm(g, g.Transpose(_matmul(g, 3)), 3),
        "matmul-weights-first": lambda g: batch_norm(g, g.weight(3, 4) @ g.input(4, 3), 3),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def product_affine() -> dict[str, Pattern]:
    def flattened(g: Formula, shape: list[int], bias: tuple[int, ...] = (3,), **attributes: Any) -> Term:
        rows = g.Reshape(g.input(2, 3, 4), shape=[6, 4])
        return g.Reshape(g.Gemm(rows, g.weight(4, 3), g.weight(*bias), **attributes), shape=shape)

    def reshaped(a: tuple[int, ...], b: tuple[int, ...], shapes: list[list[int]], g: Formula) -> Term:
        product = g.Reshape(g.input(*a), shape=shapes[0]) @ g.Reshape(g.input(*b), shape=shapes[1])
        return g.Reshape(product, shape=shapes[2])

    canonical: dict[str, Drawing] = {
        "columns-scaled": lambda g: _matmul(g, 2) * g.weight(3),
        "batches-scaled": lambda g: _matmul(g, 2, 2) * 3,
        "weights-scaled": lambda g: g.input(2, 4) @ (g.input(4, 3) * 3),
        "all-scaled": lambda g: ((g.input(2, 4) * 2) @ (g.input(4, 3) * 3)) * 5,
        "bias-relu": lambda g: g.Relu(_matmul(g, 2, 2) + g.weight(3)),
        "residual": lambda g: _matmul(g, 2) + g.input(2, 3),
        "bias-twice": lambda g: _matmul(g, 2) + g.weight(3) + g.weight(3),
        "shifted-before": lambda g: (g.input(2, 4) + g.weight(4)) @ g.weight(4, 3),
        "gemm-add": lambda g: _gemm(g) + g.weight(3),
        "gemm-mul": lambda g: _gemm(g, transB=1) * g.weight(3),
        "gemm-without-bias-add": lambda g: _gemm(g, None) + g.weight(3),
        "gemm-zero-bias": lambda g: g.Gemm(g.input(2, 4), g.weight(4, 3), g.number([0, 0, 0])),
        "gemm-between-reshapes": partial(flattened, shape=[2, 3, 3]),
        "gemm-reshaped-mul": lambda g: flattened(g, [2, 3, 3]) * g.weight(3),
        "gemm-reshaped-add": lambda g: flattened(g, [2, 3, 3]) + g.weight(3),
        "sliced-before": lambda g: g.Slice(g.input(3, 2, 4), starts=[1], ends=[3], axes=[0]) @ g.weight(4, 3),
        "between-reshapes": partial(
            reshaped, (1, 2, 3, 4), (1, 2, 4, 3), [[2, 3, 4], [2, 4, 3], [1, 2, 3, 3]]
        ),
        "transposes-bias": lambda g: (
            g.Transpose(g.input(4, 2), perm=[1, 0]) @ g.Transpose(g.weight(3, 4), perm=[1, 0]) + g.weight(3)
        ),
        "transposed-after": lambda g: g.Transpose(_matmul(g, 2, 3), perm=[0, 2, 1]),
        "siblings": lambda g: [(x := g.input(2, 4)) @ g.weight(4, 3) + g.weight(3), x @ g.weight(4, 3)],
    }
    near_misses: dict[str, Drawing] = {
        "number-over-product": lambda g: 3 / (g.input(2, 4, low=1) @ g.weight(4, 3, low=1)),
        "number-over-operand": lambda g: (3 / g.input(2, 4, low=1)) @ g.weight(4, 3),
        "rows-scaled": lambda g: _matmul(g, 3) * g.weight(3, 1),
        "bias-subtracted": lambda g: g.weight(3) - _matmul(g, 2),
        "bias-widens-rows": lambda g: _matmul(g, 1) + g.weight(2, 3),
        "bias-widens-columns": lambda g: g.input(2, 4) @ g.weight(4, 1) + g.weight(3),
        "bias-of-each-row": lambda g: _matmul(g, 2, 3) + g.weight(3, 3),
        "vector-first": lambda g: _matmul(g) + g.weight(3),
        "vector-second": lambda g: g.input(3, 4) @ g.weight(4) + g.weight(3),
        "weights-of-batches": lambda g: g.input(3, 4) @ g.weight(2, 4, 3) + g.weight(3),
        "product-doubled": lambda g: (y := _matmul(g, 2)) + y,
        "two-products": lambda g: _matmul(g, 2) + _matmul(g, 2),
        "gemm-sum-with-beta": lambda g: g.Sum(_gemm(g, None, beta=2.0), g.input(2, 3)),
        "gemm-sum-of-three": lambda g: g.Sum(_gemm(g, None), g.input(2, 3), g.weight(3)),
        "gemm-with-bias-sum": lambda g: g.Sum(_gemm(g, beta=2.0), g.input(2, 3)),
        "gemm-scaled-add": lambda g: _gemm(g, alpha=2.0, beta=3.0) + g.weight(3),
        "gemm-scaled-mul": lambda g: _gemm(g, alpha=2.0, beta=3.0) * g.weight(3),
        "gemm-columns-split-mul": lambda g: flattened(g, [9, 2]) * g.weight(2),
        "gemm-columns-split-add": lambda g: flattened(g, [3, 3, 2]) + g.weight(3, 1),
        "depth-sliced-before": lambda g: (
            g.Slice(g.input(2, 6), starts=[1], ends=[5], axes=[-1]) @ g.weight(4, 3)
        ),
        "gemm-regrouped": partial(flattened, shape=[3, 2, 3]),
        "gemm-reshaped-bias-by-row": partial(flattened, shape=[2, 3, 3], bias=(6, 1)),
        "reshapes-regroup": partial(reshaped, (2, 4, 4), (2, 4, 4), [[4, 2, 4], [4, 4, 2], [4, 4]]),
        "reshapes-swap-batches": partial(
            reshaped, (2, 1, 3, 3), (1, 2, 3, 3), [[1, 2, 3, 3], [2, 1, 3, 3], [2, 2, 3, 3]]
        ),
    }
    return rewrites(ARITHMETIC, canonical, near_misses)


@family
def product_transposed() -> dict[str, Pattern]:
    """All extents are equal, so that a wrong permutation still has the right shape."""

    def operand(perm: tuple[int, ...], side: int, g: Formula) -> Term:
        operands = [g.input(*[2] * len(perm)) for _ in range(2)]
        operands[side] = g.Transpose(operands[side], perm=perm)
        return g.MatMul(*operands)

    def gemm(g: Formula, perm: list[int], bias: tuple[int, ...] | None, **attributes: Any) -> Term:
        a, b = g.Transpose(g.input(3, 3), perm=perm), g.Transpose(g.input(3, 3), perm=perm)
        return g.Transpose(g.Gemm(a, b, *([g.weight(*bias)] if bias else []), **attributes), perm=perm)

    canonical: dict[str, Drawing] = {
        "gemm": partial(gemm, perm=[1, 0], bias=(3,)),
        "gemm-result": lambda g: g.Transpose(_gemm(g, None), perm=[1, 0]),
        "scores": lambda g: g.input(2, 3, 4) @ g.Transpose(g.input(2, 3, 4), perm=[0, 2, 1]) * 0.125,
        "cast": lambda g: g.Transpose(g.input(4, 2)).to(FLOAT32) @ g.input(4, 3, dtype=FLOAT32),
        "gram": lambda g: g.Transpose(x := g.input(3, 3), perm=[1, 0]) @ x,
    }
    near_misses: dict[str, Drawing] = {
        "gemm-unmoved": partial(gemm, perm=[0, 1], bias=None),
        "gemm-flagged": partial(gemm, perm=[1, 0], bias=None, transA=1),
        "vector-first": lambda g: g.input(3) @ g.Transpose(g.input(2, 3, 3), perm=[0, 2, 1]),
        "vector-itself": lambda g: g.Transpose(g.input(3), perm=[0]) @ g.input(3, 3),
        "batches-by-matrix": lambda g: g.Transpose(g.input(3, 3, 3), perm=[1, 0, 2]) @ g.weight(3, 3),
        "reversed": lambda g: g.Transpose(g.input(3, 3, 3)) @ g.Transpose(g.input(3, 3, 3)),
    }
    for perm in [(0, 1), (1, 2, 0), (2, 0, 1), (1, 0, 3, 2), (1, 2, 0, 3), (1, 2, 3, 0), (0, 2, 3, 1)]:
        for side, name in enumerate(("left", "right")):
            near_misses[f"{name}-{''.join(map(str, perm))}"] = partial(operand, perm, side)
    return rewrites(REAL, canonical, near_misses)
