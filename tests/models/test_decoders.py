"""A decoder with a KV cache runs a prefill and decode steps, with no flag."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import dtypecheck
from dtypecheck.models.batch_sizes.search import BatchSearch
from dtypecheck.models.checking.check import CheckedModel
from dtypecheck.models.evaluating.evaluator import ModelEvaluator
from dtypecheck.models.evaluating.fed_model import FedModel
from dtypecheck.models.evaluating.sizes import with_fitting_sizes
from dtypecheck.models.spread.evaluations import record_evaluation
from dtypecheck.repro.writing import repro
from tests.models import decoders
from tests.models.decoders import APPEND, ATTEND, BUILT, HEADS, PAST, PLAIN, PRESENT, TOKENS

WRONG = Path(__file__).with_name("wrong_decoding.py")
NAMES = (
    "input_ids",
    "attention_mask",
    "position_ids",
    "past_key",
    "past_value",
    "present_key",
    "present_value",
)


@pytest.fixture
def saved(tmp_path):
    return lambda source, **more: decoders.saved(source, tmp_path / "decoder.onnx", **more)


def steps_of(path, inputs=(), **dims):
    """Gives the inputs and outputs of each step."""
    return [fed_model.data.inputs | outputs for fed_model, outputs in runs_of(path, inputs, **dims)]


def runs_of(path, inputs=(), **dims):
    checked, steps = CheckedModel(path, inputs, {name: [size] for name, size in dims.items()}), []
    with ModelEvaluator(checked.model) as evaluator:
        data = with_fitting_sizes(checked.graph, checked.data_sets[0], evaluator)
        fed_model = FedModel(checked.model, checked.graph, data, evaluator)
        while fed_model:
            outputs = record_evaluation(fed_model).values
            assert not fed_model.indexed.unjudged
            steps.append((fed_model, outputs))
            fed_model = fed_model.after(outputs)
    return steps


def lengths(steps):
    return [(x["past_key"].shape[2], x["input_ids"].shape[1], x["attention_mask"].shape[1]) for x in steps]


def anonymous(source):
    for number, name in enumerate(NAMES):
        source = source.replace(name, f"arg{number}")
    return re.sub(r"\b(batch|new|total|past)\b(?=[],])", "?", source)


@pytest.mark.parametrize(
    "source",
    [PLAIN, BUILT, anonymous(PLAIN), re.sub(r"\b(total|past)\b(?=[],])", "new", PLAIN), decoders.merged()],
    ids=["plain", "built", "no names", "one symbol", "merged"],
)
def test_each_step_gets_the_present_of_the_one_before(saved, source):
    steps = [
        {name: step.get(name, step.get(f"arg{number}")) for number, name in enumerate(NAMES)}
        for step in steps_of(saved(source))
    ]
    assert lengths(steps) == [(0, 16, 16), (16, 1, 17), (17, 1, 18)]
    assert [step["position_ids"].tolist() for step in steps] == [[list(range(16))], [[16]], [[17]]]
    # GroupQueryAttention takes the mask's sum for a length, so it gets no padding.
    assert steps[2]["attention_mask"].tolist() == [[1] * 15 + [int(source is BUILT), 1, 1]]
    for before, after in itertools.pairwise(steps):
        assert np.array_equal(after["past_key"], before["present_key"])
        assert np.array_equal(after["past_value"], before["present_value"])


def test_a_merged_decoder_keeps_the_encoder_s_keys_from_its_prefill(saved):
    steps = steps_of(saved(decoders.merged()))
    assert [step["flag"].item() for step in steps] == [False, True, True]
    assert np.array_equal(steps[2]["past_encoder"], -steps[0]["states"])


def test_lengths_that_are_inputs_follow_the_steps(saved):
    steps = steps_of(saved(decoders.TOLD_LENGTHS))
    assert [(step["ends"].item(), step["total"].item()) for step in steps] == [(15, 16), (16, 17), (17, 18)]


def test_a_cache_of_fixed_size_is_filled_step_by_step(saved):
    steps = steps_of(saved(decoders.FIXED_SIZE))
    assert [step["at"].item() for step in steps] == [0, 16, 17]
    assert steps[2]["attention_mask"].tolist() == [[1] * 15 + [0, 1, 1, 0, 0]]
    assert steps[2]["present_key"].any(axis=(0, 1, 3)).tolist() == [True] * 18 + [False] * 2


def test_a_mask_with_a_row_for_each_token_is_causal(saved):
    tokens = TOKENS.replace("int64[batch, total]", "float[batch, 1, new, total]")
    attend = re.sub(r"wide = .*hidden\)", "masked = Add(scores, attention_mask)", ATTEND, flags=re.DOTALL)
    steps = steps_of(saved(decoders.text(f"{HEADS} {APPEND} {attend}", tokens)), new=2)
    masks = [step["attention_mask"][0, 0].tolist() for step in steps]
    assert masks == [[[0, -10000], [0, 0]], [[0, 0, 0]], [[0, 0, 0, 0]]]


@pytest.mark.parametrize(
    ("source", "dims", "expected"),
    [
        (PLAIN, {"new": 3}, [(0, 3, 3), (3, 1, 4), (4, 1, 5)]),
        (PLAIN, {"past": 5}, [(5, 1, 6)]),
        (PLAIN, {"past": 0}, [(0, 16, 16)]),
        (PLAIN, {"new": 2, "total": 9}, [(7, 2, 9)]),
        (PLAIN.replace("new", "1"), {}, [(16, 1, 17), (17, 1, 18), (18, 1, 19)]),
    ],
    ids=["prompt", "past", "no past", "total", "one token at a time"],
)
def test_sizes_that_are_given_are_kept(saved, source, dims, expected):
    assert lengths(steps_of(saved(source), **dims)) == expected


@pytest.mark.parametrize(("table", "last"), [("Transpose(turned)", 49), ("Neg(words)", 7)])
def test_tokens_differ_where_the_table_is_computed(saved, table, last):
    source = PLAIN.replace("e = Gather(words", f"turned = Transpose(words) table = {table} e = Gather(table")
    prompt = steps_of(saved(source))[0]["input_ids"]
    assert len(np.unique(prompt)) > 5 and prompt.max() == last


@pytest.mark.parametrize(
    "body", ["a = Add(input, x) output = Softmax(a)", "a = Softmax(x) output = Concat<axis = 1>(input, a)"]
)
def test_not_every_output_that_is_like_an_input_is_a_cache(save, body):
    text = f"g (float[b, n, 4] input, float[b, n, 4] x) => (float[b, m, 4] output) {{ {body} }}"
    (step,) = steps_of(save(text))
    assert step["input"].shape == (1, 32, 4) and step["input"].any()


def test_a_model_with_few_positions_gets_a_short_prompt(saved):
    assert lengths(steps_of(saved(PLAIN, positions=17))) == [(0, 4, 4), (4, 1, 5), (5, 1, 6)]


def test_a_given_prompt_is_continued_with_its_padding(saved, tmp_path):
    mask = np.array([[0, 1, 1], [1, 1, 1]], np.int64)
    np.savez(tmp_path / "prompt.npz", input_ids=mask + 7, attention_mask=mask)
    steps = steps_of(saved(PLAIN), [str(tmp_path / "prompt.npz")])
    assert np.array_equal(steps[0]["input_ids"], mask + 7)
    assert steps[2]["attention_mask"].tolist() == [[0, 1, 1, 1, 1], [1, 1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("source", "fault", "failing"),
    [
        (BUILT, "", []),
        (BUILT, "scale-in-decoding", ["decode-1/graph", "decode-2/graph"]),
        (PLAIN, "keeps-a-position", ["one-session"]),
    ],
    ids=["sound", "scale", "session"],
)
def test_a_slight_fault_of_attention_fails(saved, source, fault, failing):
    report = dtypecheck.check(saved(source), [f"{WRONG},fault={fault}" if fault else "onnxruntime"])
    graphs = [result for result in report.results if result.scope == "graph"]
    assert [result.id for result in graphs if result.verdict.fails()] == failing
    assert (report.exit_status(), report.nodes_not_judged) == (1 if fault else 0, 0)


def test_in_float16_a_loose_bound_does_not_hide_it(save):
    ports = [f"float16[1, 2, {length}, 64] {name}" for name, length in (("q", "new"), ("past_key", "past"))]
    text = f"""{decoders.HEADER} g ({", ".join(ports)})
        => (float16[1, 2, new, 64] y, float16[1, 2, total, 64] present_key) {{ k = Neg(q)
        y, present_key, values = Attention<scale = 0.5>(q, k, k, "", past_key, past_key) }}"""
    report = dtypecheck.check(save(text), ["onnxruntime", f"{WRONG},fault=scale-in-decoding"])
    failures = [result for result in report.results if result.verdict.fails()]
    assert (failures[0].id, failures[0].verdict) == ("decode-1/node-1-Attention", "wrong-value")
    assert "the spread of this node" in failures[0].detail
    assert "onnxruntime" not in {result.backend for result in failures}


def test_inspect_finds_no_pins_and_a_fault_of_decoding(saved):
    found = dtypecheck.inspect(saved(BUILT), [f"{WRONG},fault=scale-in-decoding"])
    assert (found.batch.size, found.batch.pins, found.batch.stopped, found.batch.mixing) == (1, (), "", ())
    assert [use.op for use in found.uses if use.verdict.fails()] == ["com.microsoft.GroupQueryAttention-1"]


@pytest.mark.parametrize(
    ("source", "pins"),
    [
        (PLAIN.replace("{0, 0, 16}", "{1, -1, 16}"), ["merge"]),
        (decoders.STACKED, []),
        (decoders.merged().replace("batch", "1"), []),
    ],
    ids=["pinned", "stacked", "merged"],
)
def test_only_true_pins_are_found(saved, source, pins):
    reports = [BatchSearch(fed_model).run() for fed_model, _ in runs_of(saved(source))[:2]]
    assert [pin.constant for report in reports for pin in report.pins] == pins
    assert [(report.size, report.stopped) for report in reports] == [(1, "")] * 2


def test_a_wrong_value_of_the_whole_graph_is_shrunk(saved, tmp_path):
    made = repro(saved(PLAIN), f"{WRONG},fault=scale-among-many", tmp_path / "repro", seconds=600)
    assert made.judgement.verdict == "wrong-value" and "scores" in made.nodes
    assert len(onnx.load(tmp_path / "repro" / "model.onnx").graph.node) == 14


def test_a_wrong_declared_shape_is_named_and_shrunk(saved, tmp_path):
    """onnxruntime gives `all` the buffer of an earlier tensor that is declared with the same shape."""
    body = f"""{HEADS} {APPEND} a = Neg(q) b = Sin(a) c = ReduceMax(b) all = Mul(present_value, c)
        {ATTEND.replace("present_value", "all")}"""
    source = decoders.text(body, TOKENS, PAST, PRESENT).replace("> {", ", float[batch, 2, new, 8] all> {", 1)
    path = saved(source)
    first = next(x for x in dtypecheck.check(path, ["onnxruntime"]).results if x.verdict.fails())
    assert (first.id, first.verdict) == ("decode-1/graph", "error")
    assert "[1, 2, 17, 8] is declared as [batch, 2, new, 8], with new=1, for 'all'" in first.cause
    made = repro(path, "onnxruntime", tmp_path / "repro")
    small = onnx.load(tmp_path / "repro" / "model.onnx")
    assert len(small.graph.node) <= 5 and small.ByteSize() < 1000 and "all" in made.nodes
    assert "whoever wrote or exported" in (tmp_path / "repro" / "report.md").read_text(encoding="utf-8")
    script = subprocess.run(
        [sys.executable, tmp_path / "repro" / "repro.py"], capture_output=True, check=False
    )
    assert script.returncode == 1
