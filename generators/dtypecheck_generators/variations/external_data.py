"""Has a backend open the model from a path, with its tensors in files beside it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from dtypecheck_reference.errors import Unsupported
from dtypecheck_reference.graphs.packaging import ExternalData

from ..cases import Question
from ..editing import Arrival
from .declaring import Neighbour, variation
from .graph_edits import is_plain, is_simple, store_other_inputs
from .neighbour_editor import NeighbourEditor
from .nesting import OPSET, at_opset, into_fed_branch, negations


@variation()
def external_data(question: Question) -> Iterator[Neighbour]:
    """Every input but the first is stored, so axes and shapes lie outside as well as weights."""
    if is_simple(question):
        yield Neighbour("external", partial(_store_outside, ExternalData.ONE_FILE), weight=1)
        yield Neighbour("external-each", partial(_store_outside, ExternalData.FILE_EACH), weight=0.2)
        yield Neighbour("external-attributes", _in_attributes, weight=0.3)


@variation(makes_graphs=True)
def external_in_branches(question: Question) -> Iterator[Neighbour]:
    def edit(external: ExternalData, editor: NeighbourEditor) -> None:
        if external is ExternalData.ATTRIBUTES:
            _in_attributes(editor)
        else:
            _store_outside(external, editor)
        into_fed_branch(editor)

    forms = {"external-in-if": ExternalData.ONE_FILE, "external-attributes-in-if": ExternalData.ATTRIBUTES}
    for name, external in forms.items() if is_plain(question) else ():
        ops = ("If", *negations(question))
        yield Neighbour(name, at_opset(partial(edit, external)), ops, weight=0.5, opset=OPSET)


def _store_outside(external: ExternalData, editor: NeighbourEditor) -> None:
    store_other_inputs(editor)
    if external is not ExternalData.ATTRIBUTES:
        _store_constants(editor, (Arrival.CONSTANT, Arrival.TYPED_CONSTANT), Arrival.INITIALIZER)
    if next(external.tensors_of(editor.model), None) is None:
        raise Unsupported("The model stores no tensor that can be external.")
    editor.external = external


def _in_attributes(editor: NeighbourEditor) -> None:
    _store_outside(ExternalData.ATTRIBUTES, editor)
    _store_constants(editor, (Arrival.INITIALIZER, Arrival.TYPED_INITIALIZER), Arrival.CONSTANT)


def _store_constants(editor: NeighbourEditor, old: tuple[Arrival, ...], new: Arrival) -> None:
    tensors = editor.tensors
    for name in [name for name, arrival in editor.arrivals.items() if arrival in old]:
        editor.put_operand(name, tensors[name], new)
