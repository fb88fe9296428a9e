"""Adds later runs of one session. A kernel may keep a result or a plan for one shape, or spoil a constant."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..cases import Question
from .declaring import Neighbour, variation
from .graph_edits import (
    hide_outputs,
    is_plain,
    is_simple,
    plain_inputs,
    readers_of,
    store_other_inputs,
    tensors_in,
)
from .input_search import Feeds, InputSearch
from .neighbour_editor import NeighbourEditor

_MOST_SETTING = 8  # elements


@variation()
def later_values(question: Question) -> Iterator[Neighbour]:
    def edit(editor: NeighbourEditor) -> None:
        search = InputSearch(editor)
        others = [search.other_values(1), *search.other_contents(), *search.telling_values()]
        if _are_alike(others[0], editor.feeds):  # Its inputs are all fixed, as a size or a limit is.
            small = [name for name, array in tensors_in(editor.feeds).items() if array.size <= _MOST_SETTING]
            others += search.other_settings(small)[:1]
        editor.later += [editor.feeds, *others, editor.feeds]

    if not question.later:
        yield Neighbour("later-values", edit)


@variation()
def later_shapes(question: Question) -> Iterator[Neighbour]:
    is_a_file = question.model.graph.node[-1].op_type == "ImageDecoder"  # It cannot be cut or repeated.
    if is_simple(question) and not is_a_file and any(array.ndim for array in plain_inputs(question).values()):
        yield Neighbour("later-shapes", _add_shapes)


@variation()
def later_batches(question: Question) -> Iterator[Neighbour]:
    """Changes only the batch size, as in most exported models, so that fusions still apply."""
    if is_plain(question) and any(array.ndim > 1 for array in plain_inputs(question).values()):
        yield Neighbour("later-batches", lambda editor: _add_shapes(editor, batch_only=True))


@variation(makes_graphs=True)
def later_with_weights(question: Question) -> Iterator[Neighbour]:
    """Stores operands and runs again. Kernels repack constants, and may write an inner value over one."""

    def edit(editor: NeighbourEditor) -> None:
        store_other_inputs(editor)
        hide_outputs(editor)
        editor.later.append(editor.feeds)
        _add_shapes(editor)

    if is_plain(question) and len(plain_inputs(question)) > 1:
        yield Neighbour("later-weights", edit, readers_of(question))


@variation()
def later_settings(question: Question) -> Iterator[Neighbour]:
    """Feeds the axes, shapes and scales, and changes them between runs."""
    sizes = {tensor.name: math.prod(tensor.dims) for tensor in question.model.graph.initializer}
    names = [name for name, size in sizes.items() if 0 < size <= _MOST_SETTING]

    def edit(editor: NeighbourEditor) -> None:
        for name, array in editor.original.operands.items():
            if name in sizes:
                editor.put_operand(name, array)
        editor.later += [*InputSearch(editor).other_settings(names), editor.feeds]

    if is_plain(question) and names:
        yield Neighbour("later-settings", edit)


def _are_alike(first: Feeds, second: Feeds) -> bool:
    pairs = zip(tensors_in(first).values(), tensors_in(second).values(), strict=True)
    return all(a.dtype != object and a.tobytes() == b.tobytes() for a, b in pairs)


def _add_shapes(editor: NeighbourEditor, batch_only: bool = False) -> None:
    search = InputSearch(editor)
    editor.later += [*(search.other_shapes(batch_only=batch_only) or [search.other_values(1)]), editor.feeds]
