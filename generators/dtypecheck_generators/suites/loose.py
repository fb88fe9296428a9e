"""The cases whose bounds are so wide that even zeros pass. They are asked only at full depth.

To tell one takes the interpreter, so they are listed here; tests/generators/test_sizes.py finds any other.
"""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.allowed import Allowance, Reason, Tier
from dtypecheck_reference.allowed.vagueness import vague
from dtypecheck_reference.interpreter.operators import tensors_of

from ..cases import Question
from ..recipes.forms import Op

_LONG_SUMS = "long long-offset long-ordinary"
_WIDE_RANGE = {"Sinh Tanh Asinh Atanh": "tiny", "Mod-28": "large", "InstanceNormalization": "offset"}
# By a case's float types and its operator: the last parts of the ids.
_LOOSE = {
    ("float16",): {
        "MatMul ReduceSum ReduceMean": "long",
        "GlobalAveragePool": "long-ordinary",
        "InstanceNormalization": "offset",
    },
    ("bfloat16",): {
        "MatMul ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceSumSquare GlobalAveragePool": _LONG_SUMS,
        "ReduceLogSum ReduceLogSumExp Softmax LogSoftmax SoftmaxCrossEntropyLoss LpNormalization": "long",
        "GlobalLpPool": "long-offset",
        "Conv": "many-channels",
        "DFT": "long prime-length",
        "Det": "singular",
        **_WIDE_RANGE,
    },
    ("bfloat16", "float32"): {
        "GridSample": "cubic-zeros-corners cubic-border cubic-reflection cubic-reflection-corners",
        "Resize": "cubic-antialias",
    },
    ("float32",): _WIDE_RANGE,
    ("float64",): _WIDE_RANGE | {"RMSNormalization": "tiny"},
    ("float64", "float32"): {"LayerNormalization": "no-bias-large one-output-large"},
    ("float64", "bfloat16"): {"LayerNormalization": "no-bias-large"},
}
_FROM_BOUNDS = (Reason.ILL_CONDITIONED, Reason.INTERMEDIATE_OVERFLOW)


def loose_variants(op: Op) -> set[str]:
    floats = tuple(dict.fromkeys(kind.dtype.name for kind in op.types.values() if kind.dtype.is_float))
    tables, own = _LOOSE.get(floats, {}), {op.name, str(op.signature)}
    return {name for ops, names in tables.items() if own & set(ops.split()) for name in names.split()}


def is_loose(question: Question) -> bool:
    """Not so of inputs that the spec leaves undefined: a runtime may still die on those."""
    tensors = [
        tensor for allowed in question.expected or () for tensor in tensors_of(allowed) if tensor.value.size
    ]
    return bool(tensors) and all(map(_says_nothing, tensors))


def _says_nothing(tensor: Allowance) -> bool:
    is_lost = False if tensor.reason is None else np.isin(tensor.reason, _FROM_BOUNDS)
    return bool((vague(tensor, Tier.PASS) | is_lost).all())
