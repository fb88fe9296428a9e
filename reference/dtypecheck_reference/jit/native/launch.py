"""Choosing a tier for a loop nest, and running it."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from ...errors import InvalidInput
from ..expressions import ZERO, Store, axes_for, variable, walk
from ..settings import current_run
from .emitter import Emitter
from .engine import Target, compiled
from .loops import Accesses, Loop

FAST_FROM = 1 << 17  # steps of the innermost loop


def launch(shape: Sequence[int], stores: Sequence[Store]) -> None:
    """Carry out the stores at every index of the shape, in row-major order."""
    if 0 in shape:
        return
    settings = current_run().settings
    roots = [part for store in stores for part in store if part is not None]
    nodes = walk(roots)
    accesses = Accesses(nodes, roots)
    loops = [
        Loop(index, extent) for index, extent in zip(axes_for(shape), shape, strict=True) if index is not ZERO
    ]
    loops = accesses.merged(loops) or [Loop(variable(), 1)]
    inner = (
        math.prod(index.bound or 1 for index in node.data.indices) for node in nodes if node.op == "fold"
    )
    work = math.prod(shape) * max(inner, default=1)
    optimised = settings.tier == "fast" or (settings.tier == "auto" and work >= FAST_FROM)
    emitter = Emitter(accesses, optimised=optimised)
    text = emitter.kernel(loops, stores)
    kernel = compiled(text, emitter.routines, Target(optimised, settings.cpu))
    if kernel.call(struct.pack(f"{len(emitter.words)}Q", *emitter.words), 0, loops[0].extent):
        raise InvalidInput("An index is out of range.")
