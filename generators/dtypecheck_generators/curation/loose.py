"""Lists the cases whose bounds are so wide that even zeros pass. They are asked only at full depth.

To tell one takes the interpreter, so they are listed here; tests/generators/test_sizes.py finds any other.
"""

from __future__ import annotations

from ..recipes.forms import Op

_LONG_SUMS = "long long-offset long-ordinary"
_WIDE_RANGE = {"Sinh Tanh Asinh Atanh": "tiny", "Mod-28": "large", "InstanceNormalization": "offset"}
# The last parts of the ids are listed by a case's float types and its operator.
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
    ("float64", "float32"): {
        "LayerNormalization": "no-bias-large one-output-large",
        "com.microsoft.LayerNormalization SimplifiedLayerNormalization": "large one-output-large",
    },
    ("float64", "bfloat16"): {"LayerNormalization": "no-bias-large"},
}


def loose_variants(op: Op) -> set[str]:
    floats = tuple(dict.fromkeys(kind.dtype.name for kind in op.types.values() if kind.dtype.is_float))
    tables, own = _LOOSE.get(floats, {}), {op.name, str(op.signature)}
    return {name for ops, names in tables.items() if own & set(ops.split()) for name in names.split()}
