"""Makes the near misses of ai.onnx.ml's models: one attribute changes, and the rest stay.

Runtimes guess what a converter meant from the signs of the weights and from the labels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import AttributeProto

from dtypecheck_reference.attributes.forests import AGGREGATES
from dtypecheck_reference.attributes.ml import TRANSFORMS
from dtypecheck_reference.dtypes import Array

from ..cases import Question
from .declaring import Neighbour, variation
from .degenerate.nodes import Site, attribute_of, set_attributes, sites_of
from .neighbour_editor import NeighbourEditor

_WORDS = {"post_transform": TRANSFORMS, "aggregate_function": AGGREGATES, "norm": ("MAX", "L1", "L2")}
_NEEDS_PROBABILITIES = "PROBIT"
_WEIGHTS = (
    "class_weights",
    "target_weights",
    "leaf_weights",
    "coefficients",
    "intercepts",
    "base_values",
    "rho",
)
_SIGNS: dict[str, Callable[[Array], Array]] = {
    "positive": np.abs,
    "negative": lambda weights: -np.abs(weights),
    "zeros": np.zeros_like,
}


@variation()
def predictor_changes(question: Question) -> Iterator[Neighbour]:
    for site in (site for site in sites_of(question) if site.signature.domain == "ai.onnx.ml"):
        for name, word, value in _changes(site):
            if not np.array_equal(value, attribute_of(site.node, name)):
                yield Neighbour(f"{site.label}.{name}={word}", partial(_put, site, name, value), weight=1)


def _changes(site: Site) -> Iterator[tuple[str, str, Any]]:
    """Yields an attribute, a word for its new value, and that value."""
    types = site.signature.attribute_types
    for name in sorted(_WORDS.keys() & types):
        for number, word in enumerate(_WORDS[name]):
            if word != _NEEDS_PROBABILITIES:
                yield name, word, number if types[name] == AttributeProto.INT else word.encode()
    for name in (attribute.name for attribute in site.node.attribute):
        old = attribute_of(site.node, name)
        if name.startswith(_WEIGHTS):
            for word, change in _SIGNS.items():
                new = change(np.asarray(old))
                yield name, word, new if isinstance(old, np.ndarray) else new.tolist()
        if name.startswith(("classlabels_", "cats_", "keys_")) or name.endswith("_vocabulary"):
            yield name, "reversed", old[::-1]
        if name.startswith("classlabels_int"):
            yield name, "from-0", list(range(len(old)))
            yield name, "from-1", list(range(1, len(old) + 1))
            yield name, "down-to-0", list(range(len(old)))[::-1]
        if name == "nodes_featureids":
            yield "nodes_missing_value_tracks_true", "all", [1] * len(old)
            if types["nodes_hitrates"] == AttributeProto.FLOATS:
                yield "nodes_hitrates", "halves", [0.5] * len(old)


def _put(site: Site, name: str, value: object, editor: NeighbourEditor) -> None:
    set_attributes(site, site.node_in(editor), editor.opsets, **{name: value})
