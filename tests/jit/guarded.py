"""Runs generated cases with every tensor against a page that kills the process if it is touched."""

import ctypes
import mmap
import resource

import numpy as np

from dtypecheck_reference import jit
from dtypecheck_reference.jit.ir import Tensor
from dtypecheck_reference.jit.native.run_state import running
from dtypecheck_reference.jit.settings import Settings
from tests.jit.models import parsed, sampled_cases

_PROTECT = ctypes.CDLL(None).mprotect
_PROTECT.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def guarded(array, side):
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    start = mmap.PAGESIZE if side == "start" else (pages + 1) * mmap.PAGESIZE - array.nbytes
    moved = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    moved[...] = array
    for page in (0, pages + 1):
        assert _PROTECT(memory.ctypes.data + page * mmap.PAGESIZE, mmap.PAGESIZE, 0) == 0
    return moved


def main():
    runs = [(case.model, case.feeds) for case in sampled_cases(("Slice", "Gather", "Conv", "ReduceSum"), 30)]
    product = parsed("(float[] a, float[] b) => (float[] c) { p = MatMul(a, b) c = Softmax(p) }")
    runs += [
        (product, [np.ones((m, 3), np.float32), np.ones((3, n), np.float32)]) for m, n in ((1, 17), (7, 70))
    ]
    of, empty = Tensor.of, Tensor.empty

    def moved(tensor, side):
        return Tensor(tensor.shape, tensor.dtype, guarded(tensor.memory(), side))

    for side in ("start", "end"):
        Tensor.of = staticmethod(lambda array, side=side: moved(of(array), side))
        Tensor.empty = staticmethod(lambda shape, dtype, side=side: moved(empty(shape, dtype), side))
        for tier in ("quick", "fast"):
            for model, feeds in runs:
                jit.prepare(model, tier=tier).run(feeds)
    print(len(runs), flush=True)
    # The guard has to work, or the above shows nothing: this reads one byte too many.
    last = Tensor.of(np.ones(4, np.int8))
    with running(Settings()):
        Tensor((5,), last.dtype, np.lib.stride_tricks.as_strided(last.memory(), (5,))).copy()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    main()
