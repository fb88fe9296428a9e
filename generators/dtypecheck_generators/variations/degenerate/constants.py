"""Makes a float constant infinite, NaN, zero, huge or tiny. Folding it into another may then be wrong."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.interpreter.traits import has_trait, sizing_inputs
from dtypecheck_reference.traits import Trait

from ...cases import Question
from ...editing import Arrival
from ..declaring import Neighbour, variation
from ..graph_edits import tensors_in
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, sites_of
from .special_numbers import special_numbers, with_number

_WEIGHTS = {"inf": 1, "-inf": 0.25, "nan": 0.35, "0": 0.15, "huge": 0.15, "tiny": 0.08}
_OF_A_WHOLE_TENSOR = 0.15  # A sum over it is mostly NaN, which hides much.
_MOST_CONSTANTS = 4  # A graph with more shares the weight of so many.
# These are positions, probabilities and steps between levels. The text gives no meaning to such a number.
_FINITE = {
    "rois", "roi", "offset", "ratio",
    "x_scale", "y_scale", "w_scale", "a_scale", "b_scale",
    "x_zero_point", "y_zero_point", "w_zero_point", "a_zero_point", "b_zero_point",
}  # fmt: skip


@variation()
def special_constants(question: Question) -> Iterator[Neighbour]:
    """`c=inf` sets all of `c`, and `c.one=inf` one element. A lone node's fed operands become constants."""
    sites = sites_of(question)
    is_alone, settings = len(sites) == 1, _settings(sites)
    read = dict.fromkeys(name for site in sites for name in site.node.input if name not in settings)
    tensors = tensors_in(question.operands)
    names = [name for name in read if name in tensors and dtype_of(tensors[name]).is_float]
    if is_alone:
        names = names if len(read) > 1 else []
    else:
        names = [name for name in names if name not in question.feeds]
    for name in (name for name in names if tensors[name].size):
        array, share = tensors[name], min(1, _MOST_CONSTANTS / len(names))
        if is_alone:
            share = 0.3 if name == sites[0].node.input[0] else 2
        for word, number in special_numbers(dtype_of(array)).items():
            weight = _WEIGHTS[word] * share
            if array.size > 1:
                yield Neighbour(f"{name}.one={word}", partial(_put, name, number, False), weight=weight)
                weight *= _OF_A_WHOLE_TENSOR
            yield Neighbour(f"{name}={word}", partial(_put, name, number, True), weight=weight)


def _settings(sites: list[Site]) -> set[str]:
    """Names the values that sizes, indices and other finite inputs are made from."""
    found = {""}
    for site in reversed(sites):
        inherits = not has_trait(site.op, Trait.MEASURES) and any(
            name in found for name in filter(None, site.node.output)
        )
        for position, name in enumerate(site.node.input):
            is_index = position == 1 and has_trait(site.op, Trait.GATHERS | Trait.SCATTERS)
            is_finite = site.signature.input(position).name in _FINITE or has_trait(site.op, Trait.RANDOM)
            if inherits or is_index or is_finite or position in sizing_inputs(site.op):
                found.add(name)
    return found


def _put(name: str, number: float, is_whole: bool, editor: NeighbourEditor) -> None:
    array = with_number(editor.tensors[name], number, is_whole)
    if name in editor.feeds:
        editor.put_operand(name, array, Arrival.INITIALIZER)
    else:
        editor.set_operand(name, array)
