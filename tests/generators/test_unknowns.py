"""What the variations hide from an optimiser is really hidden, and what they override really differs."""

import numpy as np
import onnx
import pytest

from dtypecheck_generators import Selection, build_case
from dtypecheck_generators.fuzz.chooser import Chooser
from dtypecheck_generators.fuzz.space import CaseSpace
from dtypecheck_generators.lookup import exists
from dtypecheck_generators.notes import Notes
from dtypecheck_generators.patterns import extent_arithmetic
from dtypecheck_generators.patterns.formulas import Formula, Staging
from dtypecheck_generators.values.classes import Work
from dtypecheck_reference.dtypes import FLOAT32
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.tensors import from_proto

PADDED = "graphs/automatic-padding/float32,after-pad/constant"


def inferred_operands(case, op):
    """Returns the type that shape inference finds for each input of the last such node."""
    graph = onnx.shape_inference.infer_shapes(case.model, data_prop=True).graph
    types = {port.name: port.type.tensor_type for port in (*graph.input, *graph.value_info)}
    return [types.get(name) for name in [node for node in graph.node if node.op_type == op][-1].input]


def result(case, position=0):
    return case.expected[position].value


def test_one_operand_loses_its_rank_and_the_other_keeps_it():
    base = build_case(PADDED)
    weights = base.model.graph.node[-1].input[1]
    case = build_case(f"{PADDED}+{weights}.rank-unknown")
    assert [kind.HasField("shape") for kind in inferred_operands(case, "Conv")] == [True, False]
    assert np.array_equal(result(case), -result(base))
    assert not inferred_operands(build_case(f"{PADDED}+ranks-unknown"), "Pad")[0].HasField("shape")


def test_unnamed_extents_have_neither_numbers_nor_symbols():
    graph = build_case(f"{PADDED}+extents-unnamed").model.graph
    assert [dim.WhichOneof("value") for dim in graph.input[0].type.tensor_type.shape.dim] == [None] * 4
    assert all(dim.dim_param for dim in graph.output[0].type.tensor_type.shape.dim)


def test_a_computed_constant_is_neither_stored_nor_an_input():
    base = build_case(PADDED)
    pads = base.model.graph.node[0].input[1]
    case = build_case(f"{PADDED}+{pads}.computed")
    assert pads in GraphIndex(case.model.graph.node).producers
    assert np.array_equal(result(case), result(base))


@pytest.mark.parametrize("base_id", [PADDED, "graphs/neutral/float32,plus-zero/constant"])
def test_an_override_changes_the_result_and_keeps_the_default(base_id):
    base = build_case(base_id)
    default = base.model.graph.initializer[0]
    case = build_case(f"{base_id}+{default.name}.overridden")
    assert default in case.model.graph.initializer
    assert not np.array_equal(case.feeds[default.name], from_proto(default))
    assert not np.array_equal(result(case), result(base))


def test_references_to_omitted_attributes_leave_the_defaults():
    case = build_case(f"{PADDED}+function-omitted")
    assert "strides" in {one.name for one in case.model.functions[0].node[-1].attribute if one.ref_attr_name}
    assert not case.model.graph.node[0].attribute
    assert np.array_equal(result(case), result(build_case(PADDED)))


def test_each_call_gives_the_function_other_constants():
    case = build_case(f"{PADDED}+function-values")
    assert not case.model.graph.initializer
    assert np.array_equal(result(case), result(build_case(PADDED)))
    assert not np.array_equal(result(case, 1), result(case))


@pytest.mark.parametrize("form", extent_arithmetic.FORMS)
def test_each_expression_of_extents_has_its_stated_value(form):
    for expression, (value, _) in extent_arithmetic.EXPRESSIONS.items():
        g = Formula(14, FLOAT32)
        outputs = g.outputs(extent_arithmetic.draw(expression, form, "output", g))
        question = g.question(outputs, "ordinary", Work.ORDERS, Staging(symbolic=True), 0, Notes())
        assert question.expected[0].value.tolist() == value, expression


def test_any_chain_is_drawn_from_its_name_with_no_node_between_its_links():
    name = "activation.leaky-relu+automatic-padding.after-pad,1"
    dtype, variant = next(
        (dtype, variant)
        for dtype in ("float32", "float16")
        for variant in ("constant", "dynamic")
        if exists(f"graphs/chained/{dtype},{name}/{variant}")
    )
    case = build_case(f"graphs/chained/{dtype},{name}/{variant}")
    first = build_case("graphs/activation/float32,leaky-relu/constant")
    assert case.ops == (*first.ops, "Pad", "Conv")
    assert [x.shape for x in case.feeds.values()] == [(1, 2, 4, 5)]
    assert not exists(f"graphs/chained/{dtype},{name[:-1]}2/{variant}")
    assert not exists(f"graphs/chained/{dtype},no-such.link+{name}/{variant}")


def test_the_fuzzer_draws_chains_within_the_selection():
    space = CaseSpace(Selection(dtypes=("float16",), opset=18))
    cases = list(filter(None, (space.chain(Chooser.seeded(number)) for number in range(8))))
    assert len({case.digest for case in cases}) >= 4
    assert all("float16" in case.dtypes and case.model.opset_import[0].version == 18 for case in cases)
