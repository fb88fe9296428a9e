"""Builds the whole networks of the graphs suite, such as `graphs/network-bert/float16,dynamo18/symbolic`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dtypecheck_reference.errors import TypeConflict, Unsupported

from ..cases import Entry, Plan
from ..networks import convolutional, recurrent, transformers  # noqa: F401  They register the networks.
from ..networks.declaring import NETWORKS, Outputs
from ..networks.network import Network
from ..networks.styles import PRECISIONS, Exporter, Precision

# A symbolic case has a later run at other sizes. An exposed one also puts out the result of each block.
FIXED, SYMBOLIC, EXPOSED = VARIANTS = ("fixed", "symbolic", "exposed")
# In these opsets operators gained types or attributes. A network takes the first that admits it.
_OPSETS = (13, 14, 16, 21, 22, 23)


class NetworkCase(NamedTuple):
    plan: Plan
    opset: int


def plans(group: str, types: str) -> Iterator[Plan]:
    for precision in PRECISIONS:
        for exporter in (one for one in NETWORKS[group].exporters if types == f"{precision.dtype},{one}"):
            yield from (network_case(group, precision, exporter, variant).plan for variant in VARIANTS)


def network_case(group: str, precision: Precision, exporter: Exporter, variant: str) -> NetworkCase:
    g, outputs = _drawn(group, precision, exporter, variant == SYMBOLIC)
    if variant == EXPOSED:
        inner = (term for term in g.block_results if term not in outputs.values())
        outputs |= {f"block_{number}": term for number, term in enumerate(inner)}
    entry = Entry(f"graphs/{group}/{precision.dtype},{exporter}/{variant}", g.ops, g.dtypes, "graphs")
    return NetworkCase(Plan(entry, partial(g.written, outputs)), g.opset)


def _drawn(
    group: str, precision: Precision, exporter: Exporter, is_symbolic: bool
) -> tuple[Network, Outputs]:
    layers, runs, _ = NETWORKS[group]
    for opset in (exporter.opset, *(one for one in _OPSETS if one > exporter.opset)):
        g = Network(opset, exporter, precision, runs if is_symbolic else runs[:1])
        try:
            return g, layers(g)
        except (TypeConflict, Unsupported) as error:
            refusal = error
    raise refusal
