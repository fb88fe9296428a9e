"""The tensor IR: all that a lowering needs. docs/jit.md explains it."""

from .contraction import matmul
from .folds import arg_best, fold, largest, mean, product, reduce, smallest, sum_over, total
from .host import ints, require, vector
from .maths import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    ceil,
    clamp,
    copysign,
    cos,
    cosh,
    erf,
    erfc,
    exceeds,
    exp,
    exp2,
    expm1,
    floor,
    fmod,
    from_end,
    highest,
    log,
    log1p,
    log2,
    lowest,
    maximum,
    minimum,
    power,
    rint,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
    undercuts,
    where,
)
from .sorting import argsort, order_by
from .tensor import Operand, Tensor, as_tensor, indices
from .writes import concat, full, nonzero, recurrence, scan, scatter, stack

__all__ = [
    "Operand", "Tensor", "acos", "acosh", "arg_best", "argsort", "as_tensor", "asin", "asinh", "atan",
    "atan2", "atanh", "ceil", "clamp", "concat", "copysign", "cos", "cosh", "erf", "erfc", "exceeds", "exp",
    "exp2", "expm1", "floor", "fmod", "fold", "from_end", "full", "highest", "indices", "ints", "largest",
    "log", "log1p", "log2", "lowest", "matmul", "maximum", "mean", "minimum", "nonzero", "order_by",
    "power", "product", "recurrence", "reduce", "require", "rint", "scan", "scatter", "sin", "sinh",
    "smallest", "sqrt", "stack", "sum_over", "tan", "tanh", "total", "trunc", "undercuts", "vector",
    "where",
]  # fmt: skip
