"""Maps files into memory, and keeps few of their pages resident. A map ends with the last array on it."""

from __future__ import annotations

import functools
import gc
import itertools
import math
import mmap
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from ..dtypes import Array
from ..errors import InvalidModel, TooLarge

Found = TypeVar("Found")

_MOST_READ = 2**26  # The pages are given back whenever this many bytes may have been read.
_PART = 2**18  # An array is gone through in parts of about this many bytes.
_RUN = 64  # This many elements in a row fill whole cache lines.
_SPARE_DESCRIPTORS = 256

_MAPS: WeakValueDictionary[object, mmap.mmap] = WeakValueDictionary()
_LOCK = threading.Lock()
_bytes_read = 0


def mapped_file(path: Path, key: str) -> mmap.mmap:
    """Returns the map that is open under that key, or a new one."""
    if (memory := _MAPS.get(key)) is not None:
        return memory
    try:
        with path.open("rb") as file:
            return _mapped(file.fileno(), key)
    except (OSError, ValueError) as error:
        raise InvalidModel(f"Cannot map the weights in {path}: {error}.") from error


def spilled(parts: Iterable[Array]) -> mmap.mmap:
    """Writes the arrays into a temporary file, which lasts as long as the map that is returned."""
    try:
        with tempfile.TemporaryFile(prefix="dtypecheck-") as file:
            for part in parts:
                file.write(part.view(np.uint8).data)
            file.flush()
            return _mapped(file.fileno(), object())
    except OSError as error:
        raise TooLarge(f"Cannot unpack weights into {tempfile.gettempdir()}: {error.strerror}.") from error


def note_read(size: int) -> None:
    """Counts bytes that may have come from a map, and gives all pages back once they are many.

    The system keeps them in its cache, so reading them again costs little.
    """
    global _bytes_read
    _bytes_read += size
    if _bytes_read >= _MOST_READ:
        _bytes_read = 0
        for memory in _open_maps():
            _release(memory)


def parts_of(array: Array) -> Iterator[tuple[slice, ...]]:
    """Yields indices that go through an array in the order of its memory, giving pages back on the way."""
    axes = sorted(range(array.ndim), key=lambda one: -abs(array.strides[one]))
    steps = [max(extent, 1) for extent in array.shape]
    for axis in axes:
        # A part of a transposed array is a tile, so that its copy in row order is written in runs too.
        least = min(_RUN, steps[axis]) if axis == array.ndim - 1 else 1
        steps[axis] = max(least, int(steps[axis] / max(math.prod(steps) * array.itemsize / _PART, 1)))
    for corner in itertools.product(*(range(0, array.shape[axis], steps[axis]) for axis in axes)):
        starts = dict(zip(axes, corner, strict=True))
        yield tuple(slice(starts[axis], starts[axis] + step) for axis, step in enumerate(steps))
        note_read(math.prod(steps) * array.itemsize)


def in_row_order(array: Array) -> Array:
    """Does what `np.ascontiguousarray` does, a part at a time."""
    if array.flags.c_contiguous:
        return array
    copy = np.empty(array.shape, array.dtype)
    for part in parts_of(array):
        copy[part] = array[part]
    return copy


def once_for_weights(function: Callable[[Array], Found]) -> Callable[[Array], Found]:
    """Keeps what the function gives for each view of mapped weights, for as long as their map is open."""
    known: WeakKeyDictionary[mmap.mmap, dict[Hashable, Found]] = WeakKeyDictionary()

    @functools.wraps(function)
    def remembering(array: Array) -> Found:
        owner: object = array
        while isinstance(owner, np.ndarray | memoryview):
            owner = owner.obj if isinstance(owner, memoryview) else owner.base
        if not isinstance(owner, mmap.mmap) or array.flags.writeable:
            return function(array)
        results, key = (
            known.setdefault(owner, {}),
            (array.ctypes.data, array.shape, array.strides, array.dtype),
        )
        if key not in results:
            results[key] = function(array)
        return results[key]

    return remembering


@contextmanager
def closing_maps() -> Iterator[None]:
    """Afterwards, ends the maps that only garbage holds. Windows cannot delete or replace a mapped file."""
    try:
        yield
    finally:
        if _MAPS:
            gc.collect()


def _open_maps() -> list[mmap.mmap]:
    with _LOCK:
        return list(_MAPS.values())


def _mapped(descriptor: int, key: object) -> mmap.mmap:
    _allow_descriptors(len(_MAPS) + _SPARE_DESCRIPTORS)
    with _LOCK:
        memory = _MAPS[key] = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    return memory


def _allow_descriptors(count: int) -> None:
    """Each map keeps its file open, and some models have a file for each tensor."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


def _release(memory: mmap.mmap) -> None:
    if sys.platform == "win32":
        import ctypes

        # Unlocking pages that are not locked takes them out of the working set.
        start = np.frombuffer(memory, np.uint8).ctypes.data
        ctypes.windll.kernel32.VirtualUnlock(ctypes.c_void_p(start), ctypes.c_size_t(len(memory)))
    else:
        with suppress(OSError):
            memory.madvise(mmap.MADV_DONTNEED)
