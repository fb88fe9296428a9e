"""Makes a float attribute, or one element of a list of floats, infinite, NaN, zero, huge or tiny."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import AttributeProto

from dtypecheck_reference.dtypes import FLOAT32, Array, dtype_of
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...cases import Question
from ..declaring import Neighbour, variation
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, attribute_of, set_attributes, sites_of
from .special_numbers import special_numbers, with_number

_WEIGHTS = {"inf": 1, "-inf": 1, "nan": 1, "0": 1, "huge": 0.4, "tiny": 0.2}
_IN_A_GRAPH = 0.12
# Where an attribute's meaning rules some numbers out, it takes only these.
_ONLY = {
    "clip": ("inf", "huge"),
    "epsilon": ("0", "tiny", "huge", "inf"),
    "softcap": ("0", "huge"),
    "spatial_scale": ("0", "tiny"),
    "seed": (),
    "kernel_params": ("0",),
    "membership_values": ("inf", "-inf", "huge"),  # NaN ends a set.
    "prob_a": ("0",),
    "prob_b": ("0",),
}


@variation()
def special_attributes(question: Question) -> Iterator[Neighbour]:
    """An attribute that the node sets weighs more than one at its default, which may have no effect."""
    sites = sites_of(question)
    for site in (site for site in sites if not has_trait(site.op, Trait.RANDOM)):
        for name, kind in sorted(site.signature.attribute_types.items()):
            old = attribute_of(site.node, name)
            if (floats := _floats(site, name, kind, old)) is None:
                continue
            share = (1 if old is None else 1.25) * (1 if len(sites) == 1 else _IN_A_GRAPH)
            for word, number in special_numbers(dtype_of(floats)).items():
                if word in _ONLY.get(name, _WEIGHTS):
                    array = with_number(floats, number, False)
                    edit = partial(
                        _put, site, name, array if kind == AttributeProto.TENSOR else array.tolist()
                    )
                    yield Neighbour(f"{site.label}.{name}.is-{word}", edit, weight=_WEIGHTS[word] * share)


def _floats(site: Site, name: str, kind: int, old: Any) -> Array | None:
    """Returns None unless the attribute holds floats, or is one float with a default."""
    if kind == AttributeProto.FLOAT:
        has_value = old is not None or site.signature.schema.attributes[name].default_value.type
        return np.zeros((), FLOAT32.numpy) if has_value else None
    if kind == AttributeProto.FLOATS and old:
        return np.array(old, FLOAT32.numpy)
    return old if isinstance(old, np.ndarray) and old.size and dtype_of(old).is_float else None


def _put(site: Site, name: str, value: object, editor: NeighbourEditor) -> None:
    set_attributes(site, site.node_in(editor), editor.opsets, **{name: value})
