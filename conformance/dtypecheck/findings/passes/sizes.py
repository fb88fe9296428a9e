"""A pass that lowers the integer inputs which decide how large a result is."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.interpreter.traits import sizing_inputs

from ...support.nested import flattened
from ..operands import loaded_nodes
from ..reducer import Attempt, Reducer

_MOST_ENTRIES = 16


def smaller_results(reducer: Reducer) -> None:
    def is_smaller(form: Attempt) -> bool:
        # Runtimes have shortcuts for a node that keeps its input's shape, and those have their own bugs.
        stays_unlike = _keeps_a_shape(reducer.best) or not _keeps_a_shape(form)
        return stays_unlike and _result_size(form) < _result_size(reducer.best)

    while any(
        form and is_smaller(form) and reducer.adopt(form)
        for form in map(reducer.ask, _lowered(reducer.editor))
    ):
        pass


def _lowered(editor: CaseEditor) -> Iterator[CaseEditor]:
    nodes, tensors = loaded_nodes(editor), editor.tensors
    names = (
        name for node in nodes for place, name in enumerate(node.inputs) if place in sizing_inputs(node.op)
    )
    for name, tensor in ((name, tensors[name]) for name in names if name in tensors):
        if dtype_of(tensor).is_integer and tensor.size <= _MOST_ENTRIES:
            for place in np.flatnonzero(tensor > 1):
                lowered = tensor.copy()
                lowered.flat[place] //= 2
                yield with_values(editor, {name: lowered})


def _result_size(attempt: Attempt) -> int:
    return sum(one.value.size for one in flattened(attempt.case.all_expected))


def _keeps_a_shape(attempt: Attempt) -> bool:
    shapes = {tensor.shape for tensor in attempt.editor.tensors.values()}
    return any(one.shape in shapes for one in flattened(attempt.case.all_expected))
