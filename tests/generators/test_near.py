"""Near misses: each kind of change does what its name says, and the rest of the graph follows it."""

from __future__ import annotations

import numpy as np
import onnx
import pytest

from dtypecheck_generators.catalog.selection import Selection
from dtypecheck_generators.editing import REJECTIONS
from dtypecheck_generators.lookup import build_case, select
from dtypecheck_generators.variations.near.views import ChangeDoesNotFit
from dtypecheck_generators.variations.near_misses import near_misses
from dtypecheck_generators.variations.neighbour_editor import NeighbourEditor

SCALED = "graphs/product/float32,scaled-after/constant"
BIASED = "graphs/product/float32,bias-of-batches/constant"
GEMM = "graphs/product/float32,gemm-Relu/constant"
CONV = "graphs/conv-then/float32,BatchNormalization/constant"
PADDED = "graphs/pad-then/float32,zeros,MaxPool/constant"
NORM = "graphs/decomposed-layer-norm/float32/constant"
RESHAPES = "graphs/movement-pair/float32,Reshape+Reshape/constant"
TRANSPOSES = "graphs/movement-pair/float32,Transpose+Pad/constant"


def shapes_read(case, op):
    node = next(node for node in case.model.graph.node if node.op_type == op)
    return [case.operands[name].shape for name in node.input if name in case.operands]


@pytest.mark.parametrize(
    ("stem", "name", "shape"),
    [
        (SCALED, "c_3.raises-rank", (1, 5, 7)),
        (SCALED, "rank-1", (7,)),
        (SCALED, "square", (3, 3)),
        (SCALED, "empty-axis-0", (0, 7)),
        (BIASED, "c_3.widens", (2, 2, 5, 7)),
        (GEMM, "Gemm.transA=1", (3, 7)),
        (CONV, "last-axis-dropped", (1, 3, 3)),
        (CONV, "Conv.SAME_UPPER", (1, 3, 4, 4)),
        (PADDED, "last-axis-doubled", (1, 2, 4, 4, 3)),
        (NORM, "rank-1", (8,)),
        (TRANSPOSES, "rank-4", (2, 4, 8, 4)),
        (RESHAPES, "empty-axis-0,Reshape2.allowzero-turned", (12, 2, 0)),
    ],
)
def test_the_result_has_the_shape_that_the_change_implies(stem, name, shape):
    assert build_case(f"{stem}+{name}").expected[0].shape == shape


def test_parameters_follow_the_channels():
    case = build_case(f"{CONV}+Conv.depthwise")
    assert shapes_read(case, "Conv") == [(1, 2, 4, 4), (4, 1, 2, 2), (4,)]
    assert shapes_read(case, "BatchNormalization") == [(4,)] * 4


def test_an_attribute_at_its_default_is_varied():
    case = build_case(f"{GEMM}+Gemm.beta=0.25")
    x, weights, bias = (case.operands[name] for name in case.model.graph.node[0].input)
    np.testing.assert_allclose(case.expected[0].value, np.maximum(x @ weights + bias / 4, 0), atol=1e-5)


def test_a_widened_scalar_is_not_uniform():
    assert len(set(build_case(f"{SCALED}+c_3.along-1").operands["c_3"].tolist())) > 1


@pytest.mark.parametrize(("opset", "inputs"), [(11, 1), (18, 2)])
def test_settings_move_to_where_the_opset_has_them(opset, inputs):
    case = build_case(f"{NORM}+opset-{opset}")
    assert {len(node.input) for node in case.model.graph.node if node.op_type == "ReduceMean"} == {inputs}
    np.testing.assert_array_equal(case.expected[0].value, build_case(NORM).expected[0].value)


@pytest.mark.parametrize(("stem", "name"), [(CONV, "rank-2"), (GEMM, "rank-3"), (PADDED, "empty-axis-1")])
def test_what_the_text_forbids_or_leaves_open_is_refused(stem, name):
    case = build_case(stem)
    neighbour = next(neighbour for neighbour in near_misses(case) if neighbour.name == name)
    with pytest.raises(ChangeDoesNotFit):
        neighbour.edit(NeighbourEditor(case, 0))


@pytest.mark.parametrize("stem", [GEMM, PADDED, "graphs/embedding/float32/constant"])
def test_a_neighbour_that_is_kept_is_valid_at_another_seed(stem):
    first, other = build_case(stem), build_case(stem, seed=1)
    neighbours, kept = list(near_misses(first)), 0
    assert len({neighbour.name.lower() for neighbour in neighbours}) == len(neighbours)
    for neighbour in neighbours:
        try:
            neighbour.edit(editor := NeighbourEditor(first, 0))
            editor.checked_question()
        except REJECTIONS:
            continue
        neighbour.edit(editor := NeighbourEditor(other, 1))
        onnx.checker.check_model(editor.checked_question().model, full_check=True)
        kept += 1
    assert kept > len(neighbours) / 2


def test_the_likeliest_are_standard_and_need_no_later_opset_than_is_named():
    def listed(**options):
        wanted = Selection(suites=("graphs",), dtypes=("float32",), keyword=f"{SCALED}+", **options)
        return {entry.id.rpartition("+")[2] for entry in select(wanted, "graphs/product")}

    assert {"c_3.raises-rank", "rank-1", "MatMul.swapped"} <= listed()
    assert not any("opset-2" in name or "opset-18" in name for name in listed(opset=13, depth="full"))
