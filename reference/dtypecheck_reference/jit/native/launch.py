"""Choosing a tier for a loop nest, and running it."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from ...errors import InvalidInput
from ..expressions import ZERO, Expr, Store, axes_for, variable, walk
from ..settings import current_run
from .emitter import Emitter
from .engine import Kernel, Target, compiled
from .loops import Accesses, Loop
from .recording import Call
from .store import store_at
from .vectors import LANES, VectorEmitter, can_vectorise

# In steps of the innermost loop
FAST_FROM = 1 << 16
_STEPS_PER_THREAD = 1 << 18


def is_fast(steps: int) -> bool:
    tier = current_run().settings.tier
    return tier == "fast" or (tier == "auto" and steps >= FAST_FROM)


def launch(shape: Sequence[int], store: Store, *, in_order: bool = False) -> None:
    """Carry out the store at every index of the shape. Unless `in_order`, each writes its own element."""
    if 0 in shape:
        return
    roots = [part for part in store if part is not None]
    nodes = walk(roots)
    accesses = Accesses(nodes, roots)
    loops = [Loop(*pair) for pair in zip(axes_for(shape), shape, strict=True) if pair[0] is not ZERO]
    loops = accesses.merged(loops) or [Loop(variable(), 1)]
    steps = math.prod(shape) * max((_steps(node) for node in nodes if node.op == "fold"), default=1)
    fast = is_fast(steps)
    if fast and not in_order and can_vectorise(loops[-1], store, nodes, accesses):
        emitter: Emitter = VectorEmitter(accesses, loops[-1].index)
    else:
        emitter = Emitter(accesses, optimised=fast)
    kernel = kernel_for(emitter.kernel(loops, store), emitter.routines, fast)
    extent = loops[0].extent
    parts = 1 if in_order else min(steps // _STEPS_PER_THREAD, extent // (LANES if len(loops) == 1 else 1))

    def perform(words: Sequence[int]) -> bool:
        return in_parallel(partial(kernel.call, packed(words)), extent, parts)

    if fails(Call(perform, emitter.words, emitter.arrays, store.address.data)):
        raise InvalidInput("An index is out of range.")


def fails(call: Call) -> bool:
    """Makes the call."""
    failed, recording = call.perform(call.words), current_run().recording
    if recording is not None:
        recording.add(call, failed)
    return failed


def kernel_for(text: str, routines: Mapping[str, str], fast: bool) -> Kernel:
    run = current_run()
    if run.listing is not None:
        run.listing += (*routines.values(), text)
    store = store_at(run.settings.cache) if run.settings.cache else None
    return compiled(text, routines, Target(fast, run.settings.cpu), store)


def packed(words: Sequence[int]) -> bytes:
    return struct.pack(f"{len(words)}Q", *words)


def in_parallel(work: Callable[[int, int], int], extent: int, most_parts: int) -> bool:
    """Whether any part of the range reported a failure. Kernels run without the interpreter's lock."""
    threads = current_run().settings.threads
    parts = min(threads, most_parts)
    if parts <= 1:
        return bool(work(0, extent))
    first, *others = itertools.pairwise(extent * part // parts for part in range(parts + 1))
    pending = [_pool(threads - 1).submit(work, *bounds) for bounds in others]
    try:
        failed = work(*first)
    finally:  # no kernel may outlive the arrays that it writes
        statuses = [future.result() for future in pending]
    return bool(failed or any(statuses))


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "jit")


def _steps(fold: Expr) -> int:
    return math.prod(index.bound or 1 for index in fold.data.indices)
