"""Takes one constant at a time out of an optimiser's sight. A rewrite may rely only on what is constant."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import BOOL, Array, dtype_of
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.walking import is_standard, names_read
from dtypecheck_reference.tensors import to_initializer

from ..cases import Question
from ..values.limits import as_dtype
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import is_plain, replace_with_nodes, setting, takes, tensors_in
from .input_search import InputSearch
from .neighbour_editor import NeighbourEditor

_MOST_ASKED = 4  # of one case's constants
_MOST_STEPPED = 100  # Larger integers stand for "to the end", or are near a type's limit.


def constants_of(question: Question) -> dict[str, Array]:
    """Returns the stored tensors that a node reads."""
    graph = question.model.graph
    read = set(names_read(graph)).difference(port.name for port in graph.output)
    return {n: x for n, x in tensors_in(question.operands).items() if n in read and n not in question.feeds}


def fed_through(editor: NeighbourEditor, name: str, array: Array, op: str, *others: str) -> None:
    """Makes an operand the result of a node, whose first input is this array, fed."""
    source = editor.add_operand(array, f"{name}_fed")
    replace_with_nodes(editor, name, [editor.make(op, source, *others)])


def keep_measuring(editor: NeighbourEditor) -> None:
    """Gives the inputs symbols if the graph reads extents. Fixed ones are folded before a rule sees them."""
    if any(is_standard(node, "Shape", "Size") for node in editor.graph.node):
        for dim in (dim for port in editor.graph.input for dim in port.type.tensor_type.shape.dim):
            if dim.dim_value > 1:
                dim.dim_param = f"n{dim.dim_value}"


@variation(makes_graphs=True)
def computed_constants(question: Question) -> Iterator[Neighbour]:
    """Computes a constant from an input, so that it is neither stored nor an input itself."""
    opset = default_opset(question.model)
    for name, weight in _weighted(question, partial(takes, "Gather", opset)):
        yield Neighbour(f"{name}.computed", partial(_compute, name), ("Gather",), weight=weight)


@variation()
def overridden_constants(question: Question) -> Iterator[Neighbour]:
    """Leaves a constant as an input's default, and feeds other values in its place."""
    for name, weight in _weighted(question, lambda array: array.size > 0):
        yield Neighbour(f"{name}.overridden", partial(_override, name), weight=weight * 0.6)


def _weighted(question: Question, is_wanted: Callable[[Array], bool]) -> list[tuple[str, float]]:
    names = [name for name, array in constants_of(question).items() if is_wanted(array)]
    return with_equal_weights(names, min(len(names), _MOST_ASKED)) if is_plain(question) else []


def _compute(name: str, editor: NeighbourEditor) -> None:
    keep_measuring(editor)
    fed_through(editor, name, editor.tensors[name][np.newaxis], "Gather", setting(editor, 0))
    editor.require_ir(FIRST_IR_WITH_CONSTANTS)
    editor.is_symbolic = True  # The outputs' extents would tell what the constant was.


def _override(name: str, editor: NeighbourEditor) -> None:
    """If the model takes no other values, it is fed those of the default."""
    default = editor.tensors[name]
    editor.put_operand(name, default)
    search = InputSearch(editor)
    others = (other for other in _other_values(editor, name) if not np.array_equal(other, default))
    editor.set_operand(name, next((x for x in others if search.admits({**search.feeds, name: x})), default))
    editor.graph.initializer.append(to_initializer(default, name, raw=True))
    editor.require_ir(FIRST_IR_WITH_CONSTANTS)
    editor.is_symbolic = True  # The outputs' extents have to hold for the default too.


def _other_values(editor: NeighbourEditor, name: str) -> Iterator[Array]:
    """Yields those of another seed, and then some that are no longer 0, 1 or whatever a rewrite looks for."""
    array = tensors_in(editor.original.operands)[name]
    dtype = dtype_of(array)
    yield tensors_in(editor.redrawn(1))[name]
    if dtype is BOOL:
        yield np.asarray(~array)
    elif dtype.is_float and dtype.bits >= 16:
        with np.errstate(all="ignore"):  # A fraction stays one, since it may be a probability.
            wide = array.astype(np.float64)
            other = as_dtype(np.where(np.abs(wide) < 1, wide / 2 + 0.3125, wide + 1), dtype)
        yield np.asarray(other)
    elif dtype.is_integer and dtype.bits >= 8:
        is_small = np.abs(array.astype(np.float64)) < _MOST_STEPPED
        for stepped, is_safe in ((np.add, is_small), (np.subtract, is_small & (array > 0))):
            yield np.asarray(stepped(array, is_safe.astype(array.dtype)))
    yield np.array(np.flip(array), array.dtype)
