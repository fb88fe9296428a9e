"""Walking, renaming, sorting, editing and lifting, on graphs with subgraphs."""

from copy import deepcopy

import numpy as np
import onnx
import onnx.parser
import pytest

from dtypecheck_reference import interpreter
from dtypecheck_reference.graphs.constants import overwrite, small_constants, stored_tensors
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.graphs.lifting import LoopBody, first_run
from dtypecheck_reference.graphs.names import Names, names_in, rename, repeats_names, separate_names
from dtypecheck_reference.graphs.sorting import sort_nodes
from dtypecheck_reference.graphs.walking import nodes_in, reads_of, subgraphs

# The loop's body has an `a` of its own, and its inner If reads `b` from two scopes up.
NESTED = """g (float[2] x, bool c, float[2] unread) => (float[2] y) <int64 n = {2}, float[2] w = {5, 7}> {
    a = Neg(x)
    b = Mul(x, w)
    y = Loop(n, "", x) <body = body (int64 i, bool go, float[2] a) => (bool on, float[2] r) {
        on = Identity(go)
        r = If(c) <
            then_branch = one () => (float[2] t) { t = Add(a, b) },
            else_branch = other () => (float[2] t) { t = Abs(a) }>
    }>
}"""
FEEDS = {"x": np.array([1, -2], np.float32), "c": np.array(True), "unread": np.zeros(2, np.float32)}
RESULT = [11, -30]


def parsed(text, opset=18, ir_version=8):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}]> {text}')


def result_of(model, feeds=FEEDS):
    wanted = {port.name: feeds[port.name] for port in model.graph.input if port.name in feeds}
    return interpreter.prepare(model).run(wanted)[0].tolist()


def ops_of(graph):
    return [node.op_type for node in nodes_in(graph.node)]


def test_a_node_reads_what_its_subgraphs_take_from_outside_but_no_name_that_they_hide():
    graph = parsed(NESTED).graph
    assert ops_of(graph) == ["Neg", "Mul", "Loop", "Identity", "If", "Add", "Abs"]
    assert reads_of(graph.node[2]) == ["n", "x", "c", "b"]
    index = GraphIndex(graph.node)
    assert (index.readers["b"], index.readers["x"], "a" in index.readers) == ([2], [0, 1, 2], False)
    assert index.ancestry(2) == index.sources(["y", "x"]) == {1, 2}
    assert index.boundary([1, 2]) == ["x", "w", "n", "c"]


def test_renaming_reaches_every_scope_and_keeps_omitted_inputs():
    model = parsed(NESTED)
    rename(model.graph, {"b": "product", "a": "z"} | {name: name for name in FEEDS}, prefix="p_")
    assert reads_of(model.graph.node[2]) == ["p_n", "x", "c", "product"]
    assert model.graph.node[2].input[1] == ""
    assert result_of(model) == RESULT


def test_scopes_that_share_names_get_their_own():
    model = parsed(NESTED)
    assert repeats_names(model.graph)
    separate_names(model.graph)
    assert not repeats_names(model.graph)
    assert {"a", "a_2", "t", "t_2"} <= set(names_in(model.graph))
    onnx.checker.check_model(model, full_check=True)
    assert result_of(model) == RESULT


@pytest.mark.parametrize(("first", "wanted"), [(1, "x_1"), (2, "x_4"), (None, "x_4")])
def test_a_taken_name_gets_a_free_number(first, wanted):
    names = Names(["x", "x_2", "x_3"], first)
    assert (names.fresh("x"), names.fresh("y")) == (wanted, "y")
    assert names.fresh("x") != wanted


def test_sorting_follows_reads_from_subgraphs():
    model = parsed(NESTED)
    assert not sort_nodes(model)
    model.graph.node.reverse()
    assert sort_nodes(model)
    assert [node.op_type for node in model.graph.node] == ["Mul", "Loop", "Neg"]


def test_pruning_keeps_what_only_a_subgraph_reads_and_drops_what_it_hides():
    editor = GraphEditor(parsed(NESTED))
    pruned = editor.copy()
    pruned.prune()
    assert [node.op_type for node in pruned.graph.node] == ["Mul", "Loop"]
    assert [port.name for port in pruned.graph.input] == ["x", "c"]
    assert result_of(pruned.model) == RESULT
    assert editor.model == parsed(NESTED)


def test_a_replacement_in_a_subgraph_drops_only_what_it_leaves_unread():
    editor = GraphEditor(parsed(NESTED))
    node = next(node for node in nodes_in(editor.graph.node) if node.op_type == "Add")
    part = editor.part("new")
    part.add("Sub", part.add("Abs", "a"), part.add_constant(np.ones(2, np.float32)), output="t")
    editor.replace(node, part)
    assert result_of(editor.model) == RESULT
    editor.apply()
    assert [node.op_type for node in editor.graph.node] == ["Neg", "Loop"]
    assert [tensor.name for tensor in editor.graph.initializer] == ["n", "new_constant"]
    assert len(editor.graph.input) == 3
    assert result_of(editor.model) == [-1, 0]


def test_a_new_constant_is_listed_as_an_input_before_ir_version_4():
    editor = GraphEditor(parsed("g (float[2] x) => (float[2] y) { y = Neg(x) }", opset=7, ir_version=3))
    part = editor.part("y")
    part.add("Mul", "x", part.add_constant(np.full(2, -1, np.float32)), output="y")
    editor.replace(editor.graph.node[0], part)
    editor.apply()
    onnx.checker.check_model(editor.model, full_check=True)
    assert (editor.model.ir_version, result_of(editor.model)) == (3, [-1, 2])


def test_an_inlined_branch_gives_way_to_the_names_around_it():
    model = parsed("""g (float[2] x, bool c) => (float[2] z) {
        y = If(c) <
            then_branch = one () => (float[2] t) <float k = {3}> { z = Mul(x, k) y = Neg(z) t = Add(y, x) },
            else_branch = other () => (float[2] t) { t = Abs(x) }>
        z = Add(y, y)
    }""")
    editor = GraphEditor(deepcopy(model))
    editor.inline_subgraph(0, subgraphs(model.graph.node[0])[0], ["y"])
    assert ops_of(editor.graph) == ["Mul", "Neg", "Add", "Add"]
    onnx.checker.check_model(editor.model, full_check=True)
    assert result_of(editor.model) == result_of(model) == [-4, 8]


def test_constants_are_read_however_they_are_stored():
    graph = parsed("""g () => (float[3] y) <int64[1] s = {3}, float[3] w = {1, 2, 3}> {
        a = Constant<value = float {4}>()
        b = Constant<value_ints = [5, 6]>()
        y = ConstantOfShape<value = float[1] {7}>(s)
    }""").graph
    assert [name for name, _ in stored_tensors(graph)] == ["s", "w", "a"]
    assert [name for name, _ in stored_tensors(graph, of_any_node=True)] == ["s", "w", "a", "y"]
    overwrite(tensor := dict(stored_tensors(graph))["a"], np.array(8, np.float32))
    assert list(tensor.float_data) == [8]
    assert {name: x.tolist() for name, x in small_constants(graph, 2).items()} == {
        "s": [3],
        "a": 8,
        "b": [5, 6],
    }


@pytest.mark.parametrize(
    ("attributes", "elements"),
    [
        ("", [[0, 1, 2], [3, 4, 5]]),
        (", scan_input_directions = [1]", [[3, 4, 5], [0, 1, 2]]),
        (", scan_input_axes = [1]", [[0, 3], [1, 4], [2, 5]]),
        (", scan_input_axes = [-1], scan_input_directions = [1]", [[2, 5], [1, 4], [0, 3]]),
    ],
)
def test_a_step_of_a_scan_follows_its_axis_and_direction(attributes, elements):
    model = parsed(f"""g (float s, float[2, 3] x) => (float[?, ?] y) {{
        last, y = Scan(s, x) <num_scan_inputs = 1{attributes},
            body = b (float old, float[?] e) => (float new, float[?] f) {{ new = Neg(old) f = Identity(e) }}>
    }}""")
    outer = {"s": np.array(9, np.float32), "x": np.arange(6, dtype=np.float32).reshape(2, 3)}
    body = LoopBody.of(model.graph.node[0])
    assert [body.inputs(outer, n)["e"].tolist() for n in range(len(elements))] == elements
    assert result_of(model, outer) == elements
    assert body.inputs(outer, len(elements)) is None
    assert (body.inputs(outer)["old"], body.inputs(outer, 1, {"new": -9})["old"]) == (9, -9)


def test_the_first_run_is_the_branch_that_is_taken_or_a_step_that_is_made():
    loop = parsed(NESTED).graph.node[2]
    name, inputs = first_run(loop, FEEDS | {"n": np.array(2)})
    assert (name, inputs["i"], inputs["go"], inputs["a"].tolist()) == ("body", 0, True, [1, -2])
    assert first_run(loop, FEEDS | {"n": np.array(0)}) is None
    assert first_run(subgraphs(loop)[0].node[1], {"c": np.array(False)}) == ("else_branch", {})
