import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, find, given, settings

from dtypecheck.judging.outputs.grading import constrained_share
from dtypecheck_generators import Selection, strategies
from dtypecheck_generators.fuzz import CaseSpace
from dtypecheck_generators.fuzz.chooser import Chooser
from dtypecheck_generators.fuzz.steps import STEPS
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.errors import InvalidInput

seeded = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def operators(case):
    return [node for node in case.model.graph.node if node.op_type != "Constant"]


@seeded
@given(strategies.tensors(["int4", "DOUBLE", "string"], (2, 3)))
def test_tensors_have_the_type_and_shape_asked_for(array):
    assert dtype_of(array).name in ("int4", "float64", "string")
    assert array.shape == (2, 3)


@seeded
@given(strategies.tensors())
def test_any_tensor_is_a_small_array_of_its_own(array):
    assert array.size <= 400
    assert array.flags.writeable


def test_tensors_reach_special_values_and_shrink():
    array = find(strategies.tensors("float16"), lambda x: np.isnan(x).any(), settings=seeded)
    assert array.size == 1


@seeded
@given(strategies.nodes())
def test_nodes_are_valid(case):
    onnx.checker.check_model(case.model, full_check=True)
    assert len(operators(case)) <= 1


@seeded
@given(strategies.graphs())
def test_graphs_are_valid_and_expose_only_final_results(case):
    onnx.checker.check_model(case.model, full_check=True)
    assert 2 <= len(operators(case)) <= 6
    read = {name for node in operators(case) for name in node.input}
    assert set(case.output_names) == {node.output[0] for node in operators(case)} - read
    constrained, elements = constrained_share(case.expected)
    assert constrained >= elements * 3 / 4


@settings(seeded, max_examples=20)
@given(strategies.graphs(["Mod"], ["uint16"]) | strategies.nodes(["Mod"], ["uint16"]))
def test_cases_keep_to_the_selection(case):
    assert "Mod" in case.ops
    assert "uint16" in case.dtypes


@pytest.mark.parametrize("op", STEPS)
def test_each_step_gives_a_valid_graph(op):
    space = CaseSpace(Selection(ops=(op,)))
    case = next(filter(None, (space.graph(Chooser.seeded(op, n)) for n in range(5))))
    assert op in case.ops
    onnx.checker.check_model(case.model, full_check=True)


@pytest.mark.parametrize(
    ("strategy", "arguments"),
    [
        (strategies.nodes, (["Sin"], ["bool"])),
        (strategies.nodes, (["Sine"],)),
        (strategies.graphs, (["If"],)),
    ],
)
def test_an_empty_selection_is_refused(strategy, arguments):
    with pytest.raises(InvalidInput):
        strategy(*arguments)


def test_an_example_depends_on_its_seed_and_number_alone_and_needs_no_hypothesis():
    script = (
        "import sys; from dtypecheck_generators import Selection, fuzz; space = fuzz.CaseSpace(Selection());"
        "print(*(space.example(5, n).digest for n in range(20))); assert 'hypothesis' not in sys.modules"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "77"}
    other = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    space = CaseSpace(Selection())
    assert [space.example(5, n).digest for n in reversed(range(20))] == other[::-1]
    assert {space.example(6, n).digest for n in range(20)}.isdisjoint(other)


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[2] / "docs" / "fuzzing.md").read_text("utf-8")
    names = {}
    exec(re.search("```python\n(.*?)```", text, re.DOTALL)[1], names)
    with names["backend"]:
        names["test_integer_graphs"]()
