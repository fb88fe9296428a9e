"""The patterns of optimisers' rewrites: they are valid, and they reach the rewrite that they are for."""

import itertools

import onnx
import onnxruntime
import pytest

from dtypecheck_generators import build_case
from dtypecheck_generators.notes import Notes
from dtypecheck_generators.patterns.declaring import GROUPS, family
from dtypecheck_generators.patterns.formulas import Formula, Staging
from dtypecheck_generators.suites import graphs
from dtypecheck_generators.values.classes import Work
from dtypecheck_reference.dtypes import FLOAT32, INT64, UINT8


def ops_of(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_every_rewrite_is_drawn_and_valid(group):
    """It takes every lean pattern, and the first of the others, which have many cases each in the catalog."""
    patterns = GROUPS[group]()
    first = itertools.islice(patterns.items(), 3 if group == "chained" else None)  # Listing chains is slow.
    names = [name for n, (name, one) in enumerate(first) if (one.is_lean and not one.is_sampled) or n < 3]
    assert names
    for name in names:
        dtypes = (*patterns[name].dtypes, *patterns[name].rare_dtypes)
        plan = next(plan for dtype in dtypes for plan in graphs.plans(group, f"{dtype},{name}"))
        onnx.checker.check_model(plan.build(1, Notes()).model, full_check=True)


@pytest.mark.parametrize(
    ("case", "fused"),
    [
        ("layer-norm/float32,torch/constant", "LayerNormalization"),
        ("rms-norm/float32,divided/constant", "SimplifiedLayerNormalization"),
        ("norm-neighbours/float32,skip/constant", "SkipLayerNormalization"),
        ("late-fusion/float32,bias-first/constant", "SkipLayerNormalization"),
        ("late-fusion/float32,fed-range/constant", "Slice"),
        ("gelu/float32,halved-first/constant", "Gelu"),
        ("gelu/float32,tanh/constant", "FastGelu"),
        ("product-affine/float32,batches-scaled/constant", "FusedMatMul"),
        ("slices/float32,gathers/constant", "Split"),
        ("bert-layer/float32,padded/symbolic", "Attention"),
        ("bert-layer/float32,embedded/symbolic", "EmbedLayerNormalization"),
        ("dequantised-weights/int4,blocks/constant", "MatMulNBits"),
        ("quantised-layer/uint8,Gemm/constant", "QGemm"),
        ("quantised-layer/uint8,dynamic/constant", "DynamicQuantizeMatMul"),
    ],
)
def test_a_canonical_form_is_fused(case, fused, tmp_path):
    model = build_case(f"graphs/{case}").model
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    assert fused in set(ops_of(onnx.load(options.optimized_model_filepath))) - set(ops_of(model))


def test_stagings_move_a_pattern_inwards_and_to_a_later_opset():
    plain, enclosed, dynamic = (
        build_case(f"graphs/reduction-chain/float32,means/{staging}").model
        for staging in ("constant", "enclosed", "dynamic")
    )
    assert ops_of(enclosed) == ["Squeeze", *ops_of(plain), "Unsqueeze"]
    assert ops_of(dynamic) == ["Constant", "ReduceMean"] * 2
    assert dynamic.graph.input[0].type.tensor_type.shape.dim[0].dim_param


def test_each_output_of_a_node_has_its_own_type():
    g = Formula(13, FLOAT32)
    x = g.input(2, 3)
    item = g.SequenceAt(g.SplitToSequence(x), g.setting(0))
    terms = [*g.several(2, "TopK", x, g.setting([2])), g.QuantizeLinear(x, 0.5), item]
    model = g.question(terms, "ordinary", Work.ORDERS, Staging(), 0, Notes()).model
    assert [term.dtype for term in terms] == [FLOAT32, INT64, UINT8, FLOAT32]
    assert [port.type.tensor_type.elem_type for port in model.graph.output] == [w.dtype.code for w in terms]


def test_a_group_cannot_take_the_name_of_another():
    def product():
        return {}

    with pytest.raises(ValueError, match="called product"):
        family(product)
