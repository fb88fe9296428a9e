"""Editing a case, and its simpler forms."""

import numpy as np
import pytest

from dtypecheck_generators import build_case
from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import single_nodes, with_plain_names, without_one_scope

GEMM = "Gemm-13/T=float32/ordinary"


def results_of(case):
    return [one.value.tolist() for one in case.all_expected]


@pytest.mark.parametrize("arrival", Arrival)
def test_an_operand_keeps_its_arrival_through_edits_of_a_copy(arrival):
    case = build_case("Add-14/T=float32/ordinary")
    editor = CaseEditor.from_case(case)
    edited = editor.copy()
    edited.put_operand("B", editor.operands["B"], arrival)
    edited.set_operand("B", np.zeros(1, np.float32))
    again = CaseEditor.from_case(edited.case("edited"))
    assert again.arrivals == {"A": Arrival.FED, "B": arrival}
    assert [node.op_type for node in again.nodes] == ["Add"]
    assert again.values()["C"].tolist() == case.feeds["A"].tolist()
    assert editor.case(case.id).digest == case.digest


def test_an_invalid_edit_gives_no_case_until_every_run_has_it():
    editor = CaseEditor.from_case(build_case("Abs-13/T=float32/ordinary+later-values"))
    first_only = editor.copy()
    first_only.set_operand("X", editor.operands["X"].astype(np.float64))
    assert first_only.case("mixed") is None
    editor.map_operand("X", lambda x: x.astype(np.float64))
    assert editor.case("wide").dtypes == ("float64",)


def test_a_constant_under_test_is_no_operand():
    editor = CaseEditor.from_case(build_case("Constant-13/T=float32/one"))
    assert (editor.operands, len(editor.nodes)) == ({}, 1)


@pytest.mark.parametrize("name", ["if-nested", "loop-carried", "function-nested"])
def test_plain_names_reach_subgraphs_and_later_runs(name):
    case = build_case(f"graphs/{GEMM}+{name}")
    renamed = with_plain_names(CaseEditor.from_case(case)).case("plain")
    assert all(name[0] == "x" for run in renamed.runs for name in run.feeds)
    assert results_of(renamed) == results_of(case)


def test_each_node_of_a_function_is_a_case_without_it():
    case = build_case(f"graphs/{GEMM}+function-0-alpha")
    parts = [editor.case("alone") for editor in single_nodes(CaseEditor.from_case(case))]
    assert [results_of(part)[0] for part in parts] == results_of(case)
    assert all(len(part.model.opset_import) == 1 and not part.model.functions for part in parts)


def test_the_steps_of_a_scan_are_lifted_along_its_axes_with_their_state():
    case = build_case("Scan-16/V=float32/axes")
    _, backwards, forwards = (case.feeds[name] for name in case.model.graph.node[0].input)
    columns = backwards.T[::-1]
    steps = [editor.case("step").feeds for editor in without_one_scope(CaseEditor.from_case(case))]
    np.testing.assert_equal([feeds["body_in1"] for feeds in steps], columns[:3])
    np.testing.assert_equal([feeds["body_in2"] for feeds in steps], forwards[:3])
    np.testing.assert_equal([feeds["body_in0"] for feeds in steps[1:]], columns[:2])
