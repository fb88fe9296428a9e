"""Lists the passes of onnxruntime's optimiser that can be turned off, in the order in which they run.

onnxruntime has no call that lists them, and it ignores a name that it does not know.
"""

_NAMES = """
EnsureUniqueDQForNodeUnit EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout
ExpandElimination CastElimination CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion
FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion
Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion DoubleQDQPairsRemover ConstantSharing
CommonSubexpressionElimination ConstantFolding MatMulAddFusion ReshapeFusion SliceConcatToSpaceToDepthFusion
GeluFusionL1 LayerNormFusionL1 QDQPropagationTransformer WeightBiasQuantization WhereDummyDq
TransposeOptimizer ClipQuantRewrite ReluQuantRewrite TransposeOptimizer_CPUExecutionProvider
QDQS8ToU8Transformer QDQSelectorActionTransformer GemmActivationFusion MatMulIntegerToFloatFusion
DynamicQuantizeMatMulFusion ConvActivationFusion GeluFusionL2 LayerNormFusionL2 SimplifiedLayerNormFusion
AttentionFusion EmbedLayerNormFusion GatherSliceToSplitFusion GatherToSliceFusion MatmulTransposeFusion
BiasGeluFusion GroupQueryAttentionFusion SkipLayerNormFusion BiasSkipLayerNormFusion FastGeluFusion
QuickGeluFusion SwiGluFusion BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion MatMulActivationFusion
MatMulNBitsFusion GroupQueryAttentionPreNormFusion QDQFinalCleanupTransformer NchwcTransformer
NhwcTransformer ConvAddActivationFusion
"""
PASSES = tuple(_NAMES.split())

# A pass that runs at two levels has two names, which are turned off together.
_SECOND_NAMES = {
    "GeluFusionL1": "GeluFusionL2",
    "LayerNormFusionL1": "LayerNormFusionL2",
    "TransposeOptimizer": "TransposeOptimizer_CPUExecutionProvider",
}
JOINED_PASSES = tuple(
    f"{name}+{_SECOND_NAMES[name]}" if name in _SECOND_NAMES else name
    for name in PASSES
    if name not in _SECOND_NAMES.values()
)
