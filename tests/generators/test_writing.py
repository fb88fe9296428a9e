"""The ways of writing and delivering a model change what they say, and leave its results alone."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from dtypecheck_generators import build_case
from dtypecheck_reference import interpreter
from dtypecheck_reference.files.external_data import tensor_protos
from dtypecheck_reference.graphs.packaging import ExternalData, packaged
from dtypecheck_reference.graphs.walking import graphs_in, outputs_of

GEMM, PATTERN = "Gemm-13/T=float32/ordinary", "graphs/computed-shape/float32,heads/constant"
SAME_OUTPUTS = (
    "declared", "declared-types", "declared-ranks", "declared-partly", "declared-in-if", "declared-stale",
    "interleaved", "interleaved-in-if", "unused-nodes", "unused-nodes-in-if", "unused-input",
    "unused-imports", "names-shared", "names-torch", "names-tensorflow", "names-alike", "reordered",
    "external", "external-in-if",
)  # fmt: skip


@pytest.mark.parametrize("name", SAME_OUTPUTS)
def test_the_result_stays(name):
    base, case = build_case(PATTERN), build_case(f"{PATTERN}+{name}")
    assert case.digest != base.digest
    np.testing.assert_array_equal(case.expected[0].value, base.expected[0].value)
    assert list(case.feeds) == [port.name for port in case.model.graph.input if port.name in case.feeds]


def test_every_inner_value_is_declared_in_the_graph_that_makes_it():
    for name in ("declared", "declared-in-if"):
        (graph,) = (one for one in graphs_in(build_case(f"{PATTERN}+{name}").model.graph) if one.value_info)
        assert {port.name for port in (*graph.value_info, *graph.output)} >= set(outputs_of(graph.node))


def test_a_result_whose_reader_changes_its_shape_can_be_declared_in_a_branch():
    assert "Concat" in build_case("graphs/Sub-13/T=int32/ordinary+declared-in-if").ops


def test_a_declaration_fixes_no_extent_that_the_inputs_leave_open():
    graph = build_case("graphs/Gemm-13/T=float32/symbolic+declared").model.graph
    dims = [dim for info in graph.value_info for dim in info.type.tensor_type.shape.dim]
    assert dims and all(dim.dim_param for dim in dims)


def test_the_digest_covers_the_delivery():
    case = build_case(f"{GEMM}+external")
    assert len({replace(case, external=one).digest for one in (None, *ExternalData)}) == 4


@pytest.mark.parametrize(
    "case_id",
    [
        f"{GEMM}+external",
        f"{GEMM}+external-each",
        f"{GEMM}+external-attributes",
        f"graphs/{GEMM}+external-in-if",
        f"graphs/{GEMM}+external-attributes-in-if",
    ],
)
def test_onnx_reads_the_files_back(tmp_path, case_id):
    case = build_case(case_id)
    model, files = packaged(case.model, case.external)
    for name, data in {"model.onnx": model, **files}.items():
        (tmp_path / name).write_bytes(data)
    assert {one.data_location for one in tensor_protos(onnx.ModelProto.FromString(model))} == {1}
    onnx.checker.check_model(tmp_path / "model.onnx")
    (result,) = interpreter.prepare(onnx.load(tmp_path / "model.onnx")).run(case.feeds)
    np.testing.assert_array_equal(result, case.expected[0].value)
