"""An operator states every input whose values decide the shape of an output."""

import numpy as np
import pytest

from dtypecheck_generators import Selection
from dtypecheck_generators.fuzz.nodes import typings
from dtypecheck_generators.notes import Notes
from dtypecheck_generators.recipes.calls import calls_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.loading import Graph, load_model
from dtypecheck_reference.interpreter.evaluation import all_values, run_node
from dtypecheck_reference.interpreter.traits import operators_with, sizing_inputs
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.signatures import operator_versions, signature_of, standard_operators
from dtypecheck_reference.traits import Trait

OPS = sorted(set(standard_operators()) - operators_with(Trait.ELEMENTWISE))


def other_values(tensor):
    yield np.full_like(tensor, tensor.flat[0])
    if tensor.dtype.kind in "iuf":
        yield np.asarray(tensor + 1, tensor.dtype)
        yield np.asarray(tensor // 2, tensor.dtype)


def shapes(node, values):
    return [tensor.shape for value in run_node(node, values).values() for tensor in tensors_in(value)]


def changes_a_shape(node, values, name):
    usual = shapes(node, values)
    for other in other_values(values[name]):
        try:
            if shapes(node, values | {name: other}) != usual:
                return True
        except ModelError:
            continue
    return False


@pytest.mark.parametrize("op", OPS)
def test_no_other_input_changes_a_shape(op):
    tried = set(sizing_inputs(op))
    for call in calls_of(next(typings(signature_of(op, operator_versions()[op][-1]), Selection()))):
        positions = {position for position, operand in enumerate(call.inputs) if operand} - tried
        if not positions:
            continue
        tried |= positions
        question = call.question("ordinary", 0, Notes())
        graph = load_model(question.model)
        node, values = graph.nodes[-1], all_values(graph, question.feeds)
        if any(isinstance(one, Graph) for one in node.attributes.values()):
            return  # A subgraph may take a shape from any value.
        for name in (node.inputs[position] for position in positions):
            if isinstance(values[name], np.ndarray) and values[name].size:
                assert not changes_a_shape(node, values, name), name
