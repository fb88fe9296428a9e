"""Hides ranks and extents from shape inference. A rewrite that needs one has to notice that it is unknown.

ONNX's checker wants a rank on every input of the main graph, so a rank is hidden behind a Reshape.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import INT64, dtype_of
from dtypecheck_reference.graphs.loading import default_opset

from ..cases import Question
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import hide_outputs, is_plain, plain_inputs, readers_of, takes
from .neighbour_editor import NeighbourEditor
from .opaque_constants import constants_of, fed_through, keep_measuring

ALL_RANKS, ALL_EXTENTS = "ranks-unknown", "extents-unnamed"

_OLDEST_OPSET = 7  # Earlier opsets broadcast by other rules.


@variation(makes_graphs=True)
def unknown_ranks(question: Question) -> Iterator[Neighbour]:
    """Hides the ranks of all inputs, or that of one input or weight."""
    opset, ops = default_opset(question.model), ("Reshape", *readers_of(question))
    arrays = {**plain_inputs(question), **constants_of(question)}
    names = [name for name in _shaped_operands(question) if takes("Reshape", opset, arrays[name])]
    for label, hidden, weight in _choices(question, names):
        name = f"{label}.rank-unknown" if label else ALL_RANKS
        yield Neighbour(name, partial(_hide_ranks, hidden), ops, weight=weight)


@variation()
def unnamed_extents(question: Question) -> Iterator[Neighbour]:
    """Declares extents with neither a number nor a symbol. Two of those look equal, and need not be."""
    arrays = {**plain_inputs(question), **constants_of(question)}
    names = [name for name in _shaped_operands(question) if arrays[name].ndim]
    for label, hidden, weight in _choices(question, names):
        name = f"{label}.{ALL_EXTENTS}" if label else ALL_EXTENTS
        yield Neighbour(name, partial(_hide_extents, hidden), weight=weight)


def _shaped_operands(question: Question) -> list[str]:
    """Names the inputs, and the constants that are neither single numbers nor lists of axes or extents."""
    if not is_plain(question) or default_opset(question.model) < _OLDEST_OPSET:
        return []
    constants = constants_of(question)
    weights = (name for name, x in constants.items() if x.ndim > (1 if dtype_of(x) is INT64 else 0))
    return [*plain_inputs(question), *weights]


def _choices(question: Question, names: Sequence[str]) -> Iterator[tuple[str, list[str], float]]:
    """Yields a label, the operands to hide and a weight: first for all inputs, with no label."""
    if inputs := [name for name in names if name in question.feeds]:
        yield "", inputs, 1
    alone = [name for name in names if [name] != inputs]
    for name, weight in with_equal_weights(alone, min(len(alone), 2)):
        yield name, [name], weight


def _hide_ranks(names: Sequence[str], editor: NeighbourEditor) -> None:
    """The results become inner values, since an output has to declare its rank."""
    keep_measuring(editor)
    for name in names:
        array = editor.tensors[name]
        shape = editor.add_operand(np.array(array.shape, np.int64), f"{name}_shape")
        editor.graph.input[-1].type.tensor_type.shape.dim[0].dim_param = f"{name}_rank"
        fed_through(editor, name, array, "Reshape", shape)
    hide_outputs(editor)


def _hide_extents(names: Sequence[str], editor: NeighbourEditor) -> None:
    for name in (name for name in names if name not in editor.feeds):
        editor.put_operand(name, editor.tensors[name])
    for port in (port for port in editor.graph.input if port.name in names):
        for dim in port.type.tensor_type.shape.dim:
            dim.Clear()
    editor.is_symbolic = True
