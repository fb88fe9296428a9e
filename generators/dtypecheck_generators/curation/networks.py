"""Decides which depth asks for each case of a whole network."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import lru_cache

from dtypecheck_reference.dtypes import FLOAT32, INT8

from ..cases import Depth
from ..catalog.selection import Opset
from ..networks.declaring import NETWORKS
from ..networks.styles import PRECISIONS, Exporter, Precision
from ..suites.networks import EXPOSED, FIXED, SYMBOLIC, VARIANTS, network_case
from ..values.draws import stable_hash
from .candidates import Candidate

# In each other precision, `standard` asks these of one exporter after another.
_IN_TURN = (FIXED, SYMBOLIC, FIXED)


def unvaried(group: str, opset: Opset) -> Iterator[Candidate]:
    """No variation starts from a network."""
    return (one for one in _candidates(group) if one.fits(opset))


@lru_cache(maxsize=1)
def _candidates(group: str) -> list[Candidate]:
    found = []
    for precision, exporter, variant in itertools.product(PRECISIONS, NETWORKS[group].exporters, VARIANTS):
        plan, opset = network_case(group, precision, exporter, variant)
        found.append(Candidate(plan, _depth(group, precision, exporter, variant), opset=opset))
    return found


def _depth(group: str, precision: Precision, exporter: Exporter, variant: str) -> Depth:
    """`standard` has all of float32, where runtimes optimise most. `smoke` has float32 and int8 once."""
    exporters = NETWORKS[group].exporters
    turn = (exporters.index(exporter) + PRECISIONS.index(precision) + stable_hash(group)) % len(exporters)
    if turn == 0 and variant == FIXED and precision.dtype in (FLOAT32, INT8):
        return Depth.SMOKE
    if precision.dtype is FLOAT32:
        return Depth.STANDARD if variant != EXPOSED or turn == 1 else Depth.FULL
    return Depth.STANDARD if _IN_TURN[turn : turn + 1] == (variant,) else Depth.FULL
