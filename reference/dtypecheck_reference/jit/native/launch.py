"""Chooses a tier for a loop nest, and runs it."""

from __future__ import annotations

import itertools
import math
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from ...errors import InvalidInput
from ..expressions import Store, variable, walk
from . import nest
from .code_cache import code_cache_at
from .element_kernels import ElementCall
from .emitter import Emitter
from .engine import Kernel, Target, compiled
from .loops import IndexUses, Loop, fold_steps
from .recording import KernelCall
from .run_state import current_run
from .vectors import LANES, VectorEmitter, can_vectorise

# In steps of the innermost loop
FAST_FROM = 1 << 16
_OWN_LOOPS_IF_RECORDED_FROM = 1 << 12  # a recorded call is written once and may run often
_STEPS_PER_THREAD = 1 << 18


def is_fast(steps: int) -> bool:
    tier = current_run().settings.tier
    return tier == "fast" or (tier == "auto" and steps >= FAST_FROM)


def launch(loops: Sequence[Loop], store: Store, *, in_order: bool = False) -> None:
    """Carries out the store at every step of the loops. Unless `in_order`, each writes its own element."""
    elements = math.prod([loop.extent for loop in loops])
    if elements == 0:
        return
    call = _element_call(loops, store, elements) or _loop_call(loops, store, elements, in_order)
    if perform_call(call):
        raise InvalidInput("An index is out of range.")


def _element_call(loops: Sequence[Loop], store: Store, elements: int) -> KernelCall | None:
    """Returns None if there is enough work to pay for a kernel with loops of its own."""
    limit = FAST_FROM if current_run().recording is None else _OWN_LOOPS_IF_RECORDED_FROM
    if elements >= limit or is_fast(elements):
        return None
    element = ElementCall(loops, store)
    if elements * element.steps >= limit:
        return None
    kernel, first_loop = kernel_for(*element.text(), fast=False), element.first_loop
    entry = _compiled(nest.TEXT, {}, fast=True) if loops else kernel

    def perform(words: Sequence[int]) -> bool:
        scratch = array("q", words)  # the nest writes to its words
        scratch[0] = kernel.address
        return bool(entry.call(scratch.buffer_info()[0], first_loop, len(scratch)))

    return KernelCall(perform, element.words, element.arrays, store.address.data)


def _loop_call(loops: Sequence[Loop], store: Store, elements: int, in_order: bool) -> KernelCall:
    roots = [part for part in store if part is not None]
    nodes = walk(roots)
    index_uses = IndexUses(nodes, roots)
    loops = index_uses.merged(loops) or [Loop(variable(), 1)]
    steps = elements * max((fold_steps(node) for node in nodes if node.op == "fold"), default=1)
    fast = is_fast(steps)
    if fast and not in_order and can_vectorise(loops[-1], store, nodes, index_uses):
        emitter: Emitter = VectorEmitter(index_uses, loops[-1].index)
    else:
        emitter = Emitter(index_uses, optimised=fast)
    kernel = kernel_for(emitter.kernel(loops, store), emitter.routines, fast)
    extent = loops[0].extent
    parts = 1 if in_order else min(steps // _STEPS_PER_THREAD, extent // (LANES if len(loops) == 1 else 1))

    def perform(words: Sequence[int]) -> bool:
        return in_parallel(partial(kernel.call, packed(words)), extent, parts)

    return KernelCall(perform, emitter.words, emitter.arrays, store.address.data)


def perform_call(call: KernelCall) -> bool:
    """Makes the call, records it if the run is being recorded, and returns whether it failed."""
    failed, recording = call.perform(call.words), current_run().recording
    if recording is not None:
        recording.add(call, failed)
    return failed


def kernel_for(text: str, routines: Mapping[str, str], fast: bool) -> Kernel:
    run = current_run()
    if run.listing is not None:
        run.listing += (*routines.values(), text)
    return _compiled(text, routines, fast)


def _compiled(text: str, routines: Mapping[str, str], fast: bool) -> Kernel:
    settings = current_run().settings
    code_cache = code_cache_at(settings.cache) if settings.cache else None
    return compiled(text, routines, Target(fast, settings.cpu), code_cache)


def packed(words: Sequence[int]) -> bytes:
    return struct.pack(f"{len(words)}q", *words)


def in_parallel(work: Callable[[int, int], int], extent: int, most_parts: int) -> bool:
    """Returns whether any part of the range reported a failure. Kernels run without the GIL."""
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
