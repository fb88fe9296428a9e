"""Records the kernel calls of one run, to repeat them on other inputs without lowering anything."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...dtypes import Array
from .buffers import allocate

_MOST_CALLS = 20_000
_BYTE = np.dtype(np.uint8)


class KernelCall(NamedTuple):
    perform: Callable[[Sequence[int]], bool]  # given the words; says whether it failed
    words: Sequence[int]
    arrays: Mapping[int, Array]  # by the position of the word that is their address
    written: Array


@dataclass(eq=False)
class _Buffer:
    """Memory that varies with the inputs is allocated afresh for each replay. Other memory is kept."""

    size: int
    address: int
    original: weakref.ref[Array]
    kept: Array | None


class _RecordedCall(NamedTuple):
    perform: Callable[[Sequence[int]], bool]
    words: Sequence[int]
    buffers: Mapping[int, _Buffer]
    written: _Buffer


class _RecordedOutput(NamedTuple):
    buffer: _Buffer
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Recording:
    """It cannot be replayed if Python reads a value that depends on the inputs: the calls may differ."""

    def __init__(self, inputs: Sequence[Array]) -> None:
        """Each input is dense, and is no view of another array."""
        self._cannot_replay = False
        self._buffers: dict[int, _Buffer] = {}
        self._steps: list[_RecordedCall] = []
        self._inputs = [self._buffer(array) for array in inputs]
        for buffer in self._inputs:
            buffer.kept = None

    def add(self, call: KernelCall, failed: bool) -> None:
        self._cannot_replay |= failed or len(self._steps) >= _MOST_CALLS
        if not self._cannot_replay:
            buffers = {position: self._buffer(array) for position, array in call.arrays.items()}
            written = self._buffer(call.written)
            if any(buffer.kept is None for buffer in buffers.values()):
                written.kept = None
            self._steps.append(_RecordedCall(call.perform, call.words, buffers, written))

    def note_read(self, array: Array) -> None:
        self._cannot_replay = self._cannot_replay or self._buffer(array).kept is None

    def replay(self, results: Sequence[Array]) -> CallReplay | None:
        """`results` are dense."""
        outputs = []
        for array in results:
            buffer = self._buffer(array)
            outputs.append(
                _RecordedOutput(buffer, array.ctypes.data - buffer.address, array.shape, array.dtype)
            )
        if self._cannot_replay or any(
            out.buffer.kept is not None or out.buffer in self._inputs for out in outputs
        ):
            return None
        return CallReplay(self._inputs, [step for step in self._steps if step.written.kept is None], outputs)

    def _buffer(self, array: Array) -> _Buffer:
        while isinstance(array.base, np.ndarray):
            array = array.base
        known = self._buffers.get(id(array))
        if known is None or known.original() is not array:
            known = _Buffer(array.nbytes, array.ctypes.data, weakref.ref(array), array)
            self._buffers[id(array)] = known
        return known


class CallReplay:
    def __init__(
        self, inputs: Sequence[_Buffer], steps: Sequence[_RecordedCall], outputs: Sequence[_RecordedOutput]
    ) -> None:
        self._inputs, self._steps, self._outputs = inputs, steps, outputs
        self._last_use = {buffer: step for step in steps for buffer in step.buffers.values()}
        for output in outputs:
            self._last_use.pop(output.buffer, None)

    def run(self, inputs: Sequence[Array]) -> list[Array] | None:
        """Takes inputs laid out like the recorded ones.

        Returns None if a call perform_call, and an ordinary run then says why.
        """
        live = {
            buffer: (array, array.ctypes.data) for buffer, array in zip(self._inputs, inputs, strict=True)
        }
        for step in self._steps:
            if step.written not in live:
                fresh = allocate((step.written.size,), _BYTE)
                live[step.written] = fresh, fresh.ctypes.data
            words = list(step.words)
            for position, buffer in step.buffers.items():
                if buffer.kept is None:
                    words[position] += live[buffer][1] - buffer.address
            if step.perform(words):
                return None
            for buffer in step.buffers.values():
                if self._last_use.get(buffer) is step:
                    live.pop(buffer, None)
        return [np.ndarray(out.shape, out.dtype, live[out.buffer][0], out.offset) for out in self._outputs]
