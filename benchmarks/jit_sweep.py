"""A sweep of Cast float32 to float16 on onnxruntime. Target: 4 times a loop that only feeds it the chunks."""

import argparse
import time

import numpy as np
from jit_timing import session

from dtypecheck.backends import Backend
from dtypecheck.sweep.running import CHUNK, run_sweep, shard_of
from dtypecheck.sweep.space import space_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--every", type=int, default=1, help="take only every Nth of 8 shards")
shards = range(1, 9, parser.parse_args().every)
space = space_of("Cast", "float32", ["to=float16"])
runtime = session(space.model)


def bare(numbers):
    chunk = np.arange(numbers.start, numbers.start + CHUNK, dtype=np.uint32)
    for _ in numbers[::CHUNK]:
        runtime.run(None, {"x": chunk.view(np.float32)})
        chunk += np.uint32(CHUNK)


with Backend("onnxruntime") as backend:
    run_sweep(space, backend, range(CHUNK))  # starts the worker
    swept = fed = 0.0
    for shard in shards:
        start = time.perf_counter()
        assert run_sweep(space, backend, shard_of(space, (shard, 8))).stop is None
        middle = time.perf_counter()
        bare(shard_of(space, (shard, 8)))
        swept, fed = swept + middle - start, fed + time.perf_counter() - middle
print(f"sweep: {swept:.2f} s, bare loop {fed:.2f} s: {swept / fed:.2f} times its time (target: 4)")
