"""If a model runs again on the same shapes, the second run is recorded and later ones replay it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..dtypes import Array
from ..graphs.loading import Graph
from ..tensors import Value
from .driver import run_model
from .native.recording import CallReplay, Recording
from .native.run_state import current_run


class ReplayingRunner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # One tuple, so that no thread sees a replay beside another layout. The flag: recording was tried.
        self._last: tuple[Hashable, bool, CallReplay | None] = (None, False, None)

    def run(self, feeds: Mapping[str, Value]) -> list[Value]:
        arrays = {name: value for name, value in feeds.items() if isinstance(value, np.ndarray)}
        layout = tuple((name, array.shape, array.dtype) for name, array in arrays.items())
        last_layout, tried, replay = self._last
        if len(arrays) < len(feeds) or not all(map(_is_plain, arrays.values())):
            return run_model(self._graph, feeds)
        if layout != last_layout:
            self._last = layout, False, None
        elif not tried and self._is_repeatable:
            outputs, replay = self._recorded(arrays)
            self._last = layout, True, replay
            return outputs
        elif replay is not None and (replayed := replay.run(list(arrays.values()))) is not None:
            return list(replayed)
        return run_model(self._graph, feeds)

    @cached_property
    def _is_repeatable(self) -> bool:
        """The schemas mark the random operators and control flow."""
        schemas: list[Any] = [node.signature.schema for node in self._graph.nodes]
        return all(schema.node_determinism.name != "NonDeterministic" for schema in schemas)

    def _recorded(self, arrays: Mapping[str, Array]) -> tuple[list[Value], CallReplay | None]:
        feeds = {name: _detached(array) for name, array in arrays.items()}
        recording = current_run().recording = Recording(list(feeds.values()))
        outputs = run_model(self._graph, feeds)
        plain = [output for output in outputs if isinstance(output, np.ndarray) and _is_plain(output)]
        return outputs, recording.replay(plain) if len(plain) == len(outputs) else None


def _is_plain(array: Array) -> bool:
    return array.dtype != object and array.flags.c_contiguous and array.size > 0


def _detached(array: Array) -> Array:
    """Returns the same memory, in an array that numpy does not know as a view of the caller's."""
    return (
        np.frombuffer(array.reshape(-1).view(np.uint8).data, np.uint8).view(array.dtype).reshape(array.shape)
    )
