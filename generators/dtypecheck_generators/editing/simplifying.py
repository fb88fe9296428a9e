"""Makes simpler forms of a case. Each is a new editor, whose `case` tells whether it is valid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.lifting import LoopBody
from dtypecheck_reference.graphs.names import names_in
from dtypecheck_reference.graphs.walking import is_standard, nodes_in, outputs_of, reads_of, subgraphs
from dtypecheck_reference.tensors import Value

from .editor import Arrival, CaseEditor

_MOST_STEPS = 3


def with_outputs(editor: CaseEditor, names: Iterable[str]) -> CaseEditor:
    """Keeps only what these values depend on."""
    edited = editor.copy()
    edited.set_outputs(names)
    edited.prune()
    return edited


def with_values(editor: CaseEditor, values: Mapping[str, Value]) -> CaseEditor:
    """Gives operands other values, shapes or dtypes in the first run."""
    edited = editor.copy()
    for name, value in values.items():
        edited.set_operand(name, value)
    return edited


def with_results(editor: CaseEditor, results: Mapping[str, Value], arrival: Arrival) -> CaseEditor:
    """Puts these values in the place of the nodes that make them, and drops what only those needed."""
    edited = editor.copy()
    edited.remove(results)
    for name, value in results.items():
        edited.put_operand(name, value, arrival)
    edited.prune()
    return edited


def with_plain_names(editor: CaseEditor) -> CaseEditor:
    """Calls the operands x0, x1 and so on, and all other values y0, y1 and so on. Nodes lose their names."""
    edited, operands = editor.copy(), editor.operands
    others = (name for name in names_in(editor.graph) if name not in operands)
    edited.rename({x: f"x{n}" for n, x in enumerate(operands)} | {y: f"y{n}" for n, y in enumerate(others)})
    for node in nodes_in(edited.graph.node):
        for field in ("name", "doc_string", "metadata_props"):
            node.ClearField(field)
    return edited


def without_functions(editor: CaseEditor) -> CaseEditor:
    edited = editor.copy()
    edited.inline_functions()
    return edited


def single_nodes(editor: CaseEditor) -> Iterator[CaseEditor]:
    """Yields each node alone, on the interpreter's inputs, or nothing if the case is one node already."""
    whole = without_functions(editor) if editor.model.functions else editor
    if len(nodes := whole.nodes) < 2:
        return
    values = whole.values()
    for node in (node for node in nodes if not is_standard(node, "Constant")):
        alone = whole.cut([node], {name: values[name] for name in reads_of(node)}, outputs_of([node]))
        alone.later = []
        yield alone


def without_one_scope(editor: CaseEditor) -> Iterator[CaseEditor]:
    """Yields the case with its functions inlined, with a branch for an If, and as one step of a loop."""
    if editor.model.functions:
        yield without_functions(editor)
    for position, node in enumerate(editor.graph.node):
        for branch in subgraphs(node) if is_standard(node, "If") else ():
            edited = editor.copy()
            edited.inline_subgraph(position, branch, node.output)
            edited.prune()
            yield edited
        if body := LoopBody.of(node):
            with suppress(ModelError):  # A step that the loop does not take need not be valid.
                yield from _first_steps(editor, position, body)


def _first_steps(editor: CaseEditor, position: int, body: LoopBody) -> Iterator[CaseEditor]:
    """Yields the body alone, with the nodes that make what it reads from outside."""
    outer, before, lifted = editor.values(), None, editor.copy()
    names = lifted.inline_subgraph(position, body.graph)
    results = {port.name: names.get(port.name, port.name) for port in body.graph.output}
    lifted.set_outputs(results.values())
    for step in range(_MOST_STEPS):
        if (inputs := body.inputs(outer, step, before)) is None:
            return
        yield (one := with_results(lifted, {names[port]: x for port, x in inputs.items()}, Arrival.FED))
        values = one.values()
        before = {old: values[new] for old, new in results.items()}
