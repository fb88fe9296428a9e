"""Whole networks pass on sound runtimes, fail with a planted fault, and are blamed on the right operator."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from dtypecheck import build_case
from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.cli import main
from dtypecheck.findings.diagnosing import Diagnoser
from dtypecheck.judging.asking.trial import trial_of
from dtypecheck.judging.examining import examine
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import single_nodes
from dtypecheck_reference.graphs.checking import check_model
from dtypecheck_reference.spread import evaluation
from tests.networks import faulty_layers

FAULTY = Path(faulty_layers.__file__)
# Together they have every network, precision and exporter.
SAMPLE = [
    "resnet/int8,torchscript13/fixed",
    "mobilenet/bfloat16,tf2onnx15/fixed",
    "bert/float16,dynamo18/fixed",
    "vit/int4,dynamo23/symbolic",
    "llama/float32,torchscript17/fixed",
    "gpt/uint8,dynamo18/fixed",
    "unet/float32,tf2onnx15/symbolic",
    "detector/float16,dynamo23/exposed",
    "lstm/float32,torchscript13/symbolic",
    "gru/int8,dynamo18/symbolic",
    "unrolled/bfloat16,dynamo23/fixed",
]
WITH_RESIDUALS = SAMPLE[:6]


def network(name, seed=0):
    return build_case(f"graphs/network-{name}", seed)


def verdict_with(case, fault, **declared):
    model = faulty_layers.prepare(case.model, fault=fault)
    outputs = tuple(output for run in case.runs for output in model.run(run.feeds))
    return trial_of(case, Outcome(Status.RAN, outputs=outputs), **declared).judgement.verdict


@pytest.fixture(scope="module")
def runtime():
    with Backend("onnxruntime") as backend:
        yield backend


@pytest.mark.parametrize("name", SAMPLE)
def test_a_network_is_valid_and_onnxruntime_is_within_its_spread(name, runtime):
    case = network(name, seed=1)
    check_model(case.model)
    expected = {"bfloat16": Verdict.UNSUPPORTED, "int4": Verdict.IMPRECISE}
    verdict = examine(case, runtime).result.verdict
    assert verdict in (Verdict.PASS, *(one for dtype, one in expected.items() if dtype in case.dtypes))


def test_the_jit_is_within_the_spread_of_bfloat16():
    with Backend("jit") as backend:
        assert examine(network(SAMPLE[-1]), backend).result.verdict is Verdict.PASS


@pytest.mark.parametrize("name", SAMPLE)
def test_a_planted_fault_is_a_wrong_value(name):
    case = network(name)
    faults = ["middle", "residual", "buffer"] if name in WITH_RESIDUALS else ["middle"]
    assert verdict_with(case, "") is Verdict.PASS
    assert {fault: verdict_with(case, fault) for fault in faults} == dict.fromkeys(
        faults, Verdict.WRONG_VALUE
    )


@pytest.mark.parametrize("name", ["resnet/float32,dynamo18/fixed", "gru/int4,tf2onnx15/symbolic"])
def test_float32_in_float16_is_wrong_unless_the_backend_declares_it(name):
    assert verdict_with(network(name), "half") is Verdict.WRONG_VALUE
    assert verdict_with(network(name), "half", float32="float16") is Verdict.PASS
    assert verdict_with(network(name), "middle", float32="float16") is Verdict.WRONG_VALUE


def test_a_close_result_takes_no_samples(monkeypatch):
    monkeypatch.delattr(evaluation, "Noise")
    case = network("gru/float32,dynamo18/fixed")
    outputs = tuple(np.nextafter(one.value, np.float32(9)) for one in case.expected)
    assert trial_of(case, Outcome(Status.RAN, outputs=outputs)).judgement.verdict is Verdict.PASS


def test_a_symbolic_network_runs_again_at_other_sizes():
    first, later = network("llama/float32,dynamo23/symbolic").runs
    assert [run.feeds["input_ids"].shape for run in (first, later)] == [(2, 4), (2, 1)]
    assert later.feeds["past_key_values.0.key"].shape == first.expected[1].shape
    assert later.is_network


def test_a_long_part_has_a_spread_and_one_node_has_bounds():
    editor = CaseEditor.from_case(network("gru/float32,dynamo18/fixed"))
    assert editor.case("whole").by_spread
    assert not next(single_nodes(editor)).case("part").by_spread


@pytest.mark.parametrize(
    ("name", "fused"),
    [
        ("bert/float32,torchscript11/symbolic", {"Attention", "EmbedLayerNormalization", "BiasGelu"}),
        ("vit/float32,dynamo18/fixed", {"SkipLayerNormalization"}),
        ("mobilenet/int8,torchscript13/fixed", {"QLinearConv", "QLinearAdd", "QGemm"}),
        ("llama/int4,torchscript13/fixed", {"MatMulNBits", "SimplifiedLayerNormalization"}),
    ],
)
def test_onnxruntime_fuses_the_layers(name, fused, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    onnxruntime.InferenceSession(network(name).model_bytes, options, ["CPUExecutionProvider"])
    assert fused <= {node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node}


def test_a_network_joins_the_finding_of_the_operator_at_fault(tmp_path):
    ids = ["Softmax-13/T=float32/ordinary", "graphs/network-vit/float32,dynamo18/symbolic"]
    report = tmp_path / "results.json"
    assert (
        main(["run", *ids, "-b", f"{FAULTY},fault=operator,op=Softmax", "-j", "1", "--json", str(report)])
        == 1
    )
    single, whole = json.loads(report.read_bytes())["results"]
    assert single["verdict"] == whole["verdict"] == "wrong-value"
    assert single["finding"] == whole["finding"]


def test_a_fault_between_layers_is_reduced_to_one_block():
    case = network("resnet/float32,dynamo18/fixed")
    with Backend(f"{FAULTY},fault=buffer") as backend:
        result, trial = examine(case, backend)
        diagnosis = Diagnoser(backend).diagnosed(result, case, trial).diagnosis
    assert "Add" in diagnosis.ops
    assert set(diagnosis.ops) <= {"Conv", "Relu", "Add"}
