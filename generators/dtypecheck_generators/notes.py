"""Notes what building a case learns from the interpreter, so that the next build need not ask it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import ModelProto

from dtypecheck_reference.allowed import Allowance, Allowed
from dtypecheck_reference.dtypes import Array, DType, dtype_named
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.nesting import Map, Nested, each
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

T = TypeVar("T")


class Outline(NamedTuple):
    """Holds all that a generator may know of an output tensor. Its values can differ by platform."""

    dtype: DType
    shape: tuple[int, ...]
    shape_known: bool
    is_judged_whole: bool  # as a random tensor is

    @staticmethod
    def of(allowance: Allowance) -> Outline:
        return Outline(allowance.dtype, allowance.shape, allowance.shape_known, allowance.check is not None)

    @staticmethod
    def type_of(outline: Nested[Outline]) -> ValueType | None:
        """Returns None for an empty sequence or optional."""
        return (
            ValueType(outline.dtype)
            if isinstance(outline, Outline)
            else type_of(each(Outline.zeros, outline))
        )

    def zeros(self) -> Array:
        return np.zeros(self.shape, self.dtype.numpy)


class LazyExpected(Sequence[Allowed]):
    """Holds what the spec allows for each output. The interpreter runs when one of them is first read."""

    def __init__(self, model: ModelProto, feeds: Mapping[str, Value], outlines: list[Nested[Outline]]):
        self._model, self._feeds, self.outlines = model, feeds, outlines

    @cached_property
    def _allowed(self) -> tuple[Allowed, ...]:
        return _interpreted(self._model, self._feeds)

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, position: Any) -> Any:
        return self._allowed[position]

    def __iter__(self) -> Iterator[Allowed]:
        return iter(self._allowed)


class SpreadExpected(LazyExpected):
    """Allows each output its spread, since bounds that are carried through a long graph allow anything."""

    @cached_property
    def _allowed(self) -> tuple[Allowed, ...]:
        return _interpreted(self._model, self._feeds, by_spread=True)


def outlines_of(expected: Sequence[Allowed] | None) -> list[Nested[Outline]]:
    if isinstance(expected, LazyExpected):
        return expected.outlines
    return [each(Outline.of, allowed) for allowed in expected or ()]


def written_outlines(expected: Sequence[Allowed] | None) -> list[Any]:
    return list(map(_written, outlines_of(expected)))


class Notes:
    """Holds the answers to one build's questions, in their order.

    New notes work out each answer and keep it. Notes that are made from an earlier `text` repeat its answers.
    """

    def __init__(self, text: str = "") -> None:
        self.is_replay = bool(text)
        self._answers: list[Any] = json.loads(text) if text else []
        self._asked = 0

    @property
    def text(self) -> str:
        return json.dumps(self._answers, separators=(",", ":"))

    def recall(self, find: Callable[[], T]) -> T:
        """Returns the next answer. `find` must give something that JSON can hold."""
        if not self.is_replay:
            self._answers.append(find())
        self._asked += 1
        return self._answers[self._asked - 1]

    def expected(
        self, model: ModelProto, feeds: Mapping[str, Value], by_spread: bool = False
    ) -> Sequence[Allowed]:
        """Returns what the spec allows for each output. Only the outlines are noted."""
        if by_spread:
            spread = SpreadExpected(model, feeds, [])
            spread.outlines = list(map(_read, self.recall(lambda: written_outlines(tuple(spread)))))
            return spread
        allowed = () if self.is_replay else _interpreted(model, feeds)
        noted = self.recall(lambda: written_outlines(allowed))
        return LazyExpected(model, feeds, list(map(_read, noted))) if self.is_replay else allowed


def _interpreted(
    model: ModelProto, feeds: Mapping[str, Value], by_spread: bool = False
) -> tuple[Allowed, ...]:
    """The interpreter is slow to import, and listing cases does not need it."""
    from dtypecheck_reference.interpreter import evaluate
    from dtypecheck_reference.spread.evaluation import evaluate_by_spread

    graph = load_model(model)
    return tuple(evaluate_by_spread(graph, feeds) if by_spread else evaluate(graph, feeds))


def _written(outline: Nested[Outline]) -> Any:
    """A tensor is written as `float32 3x5`, and then ` open` and ` whole` where they apply."""
    if isinstance(outline, list):
        return list(map(_written, outline))
    if isinstance(outline, Map):
        return {"keys": _written(outline.keys), "values": _written(outline.values)}
    if outline is None:
        return None
    flags = ("" if outline.shape_known else " open") + (" whole" if outline.is_judged_whole else "")
    return f"{outline.dtype.name} {'x'.join(map(str, outline.shape))}{flags}"


def _read(noted: Any) -> Nested[Outline]:
    if isinstance(noted, list):
        return list(map(_read, noted))
    if isinstance(noted, dict):
        return Map(_read_tensor(noted["keys"]), _read_tensor(noted["values"]))
    return None if noted is None else _read_tensor(noted)


@lru_cache(maxsize=4096)
def _read_tensor(text: str) -> Outline:
    dtype, extents, *flags = text.split(" ")
    shape = tuple(map(int, extents.split("x"))) if extents else ()
    return Outline(dtype_named(dtype), shape, "open" not in flags, "whole" in flags)
