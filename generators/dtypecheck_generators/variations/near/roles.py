"""What operators do with shapes, and which of their inputs are data."""

from __future__ import annotations


def _named(ops: str) -> frozenset[str]:
    return frozenset(ops.split())


POINTWISE = _named(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Dropout Elu Erf Exp Floor "
    "Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu "
    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
BROADCASTING = _named(
    "Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min "
    "Mod Mul Or Pow Sub Sum Where Xor"
)
REDUCTIONS = _named(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
CONVOLUTIONS = _named("Conv ConvInteger ConvTranspose")
POOLS = _named("AveragePool LpPool MaxPool")
PRODUCTS = _named("MatMul MatMulInteger")
QUANTISERS = _named("DequantizeLinear QuantizeLinear")
LAYER_NORMS = _named("LayerNormalization RMSNormalization")
ALONG_AN_AXIS = _named("ArgMax ArgMin CumSum Hardmax LogSoftmax LpNormalization Softmax TopK")
# Their result has the shape of their first input.
SHAPE_KEEPING = POINTWISE | QUANTISERS
# A shape or a value that follows one of these may depend on the seed.
UNFORESEEABLE = _named(
    "Bernoulli Compress Multinomial NonMaxSuppression NonZero RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike Unique"
)

_DATA_INPUTS = {
    **dict.fromkeys(CONVOLUTIONS | PRODUCTS | {"PRelu"}, 2),
    **dict.fromkeys(LAYER_NORMS | {"Gemm"}, 3),
    **dict.fromkeys(("ConstantOfShape", "OneHot", "Range"), 0),
}


def is_data(op: str, position: int) -> bool:
    """The other inputs have ranks and values that only the operator's own rules may change."""
    return op in BROADCASTING or op in ("Concat", "SequenceConstruct") or position < _DATA_INPUTS.get(op, 1)
