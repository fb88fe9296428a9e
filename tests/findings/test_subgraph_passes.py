"""A node with subgraphs loses every result that its fault does not need."""

import numpy as np
import onnx
import pytest

from dtypecheck import build_case
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.findings.diagnosing import Diagnoser
from dtypecheck.judging.examining import examine
from dtypecheck_reference import interpreter
from tests.scripted import scripted


@pytest.mark.parametrize("case_id", ["Loop-16/V=float32/ordinary", "Scan-16/V=float32/ordinary"])
def test_one_result_is_left_and_its_tensors_shrink(case_id):
    case = build_case(case_id)
    (op,) = {node.op_type for node in case.model.graph.node}

    def with_wrong_results(model, optimize, feeds):
        model = onnx.ModelProto.FromString(model)
        outputs = interpreter.prepare(model).run(feeds)
        is_struck = any(node.op_type == op for node in model.graph.node)
        return Outcome(Status.RAN, outputs=tuple(np.asarray(y + y.dtype.type(is_struck)) for y in outputs))

    backend = scripted(with_wrong_results)
    reduced = Diagnoser(backend).reduced(case, examine(case, backend).trial, seconds=60).case
    (node,) = reduced.model.graph.node
    assert (node.op_type, len(node.output)) == (op, 1)
    assert len(case.output_names) > 1
    assert all(x.size == 1 for x in reduced.operands.values())
