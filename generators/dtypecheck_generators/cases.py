"""Defines a case, and what is known of one before it is built."""

from __future__ import annotations

import enum
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from onnx import ModelProto

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value, encode_text, to_bytes

from .notes import Notes, SpreadExpected


class Depth(enum.IntEnum):
    """Says how many cases are asked. Each depth holds those of the one before."""

    SMOKE = 0
    STANDARD = 1
    FULL = 2


class Entry(NamedTuple):
    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str

    def variant(self, name: str) -> Entry:
        return Entry(self.id + name, self.ops, self.dtypes, self.suite)


class Rerun(NamedTuple):
    """Describes a further run of the session that has run a case's first inputs."""

    feeds: dict[str, Value]
    expected: Sequence[Allowed]


class Question(NamedTuple):
    """Holds a model, its inputs and what the spec allows it to give, or None if it must be refused."""

    model: ModelProto
    feeds: dict[str, Value]
    expected: Sequence[Allowed] | None
    operands: Mapping[str, Value]  # the feeds and the constants, to show beside a failure
    twin: Question | None = None  # of an invalid model: the same with valid types
    later: tuple[Rerun, ...] = ()
    threads: int = 1  # how many a backend should use, if it can be told
    external: ExternalData | None = (
        None  # A backend opens the model from a path, with these tensors beside it.
    )


class Plan(NamedTuple):
    entry: Entry
    build: Callable[[int, Notes], Question]  # from the seed


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str
    model: ModelProto
    feeds: dict[str, Value]
    expected: Sequence[Allowed] | None
    operands: Mapping[str, Value]
    twin: Case | None = None
    edition: int = 1
    later: tuple[Rerun, ...] = ()
    threads: int = 1
    by_spread: bool = False  # `expected` is the graph's spread, which no carried bounds may widen
    external: ExternalData | None = None  # `model` holds these tensors all the same.

    @staticmethod
    def of(entry: Entry, question: Question, edition: int = 1) -> Case:
        model, feeds, expected, operands, twin, later, threads, external = question
        valid, by_spread = twin and Case.of(entry, twin), isinstance(expected, SpreadExpected)
        return Case(
            *entry, model, feeds, expected, operands, valid, edition, later, threads, by_spread, external
        )

    @cached_property
    def model_bytes(self) -> bytes:
        return self.model.SerializeToString(deterministic=True)

    @property
    def is_network(self) -> bool:
        """Tells whether it is a generated network or a long part of one, whose spread suits any backend."""
        return isinstance(self.expected, SpreadExpected)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.model.graph.output)

    @property
    def runs(self) -> tuple[Case, ...]:
        """Gives each run as a case of its own."""
        if not self.later:
            return (self,)
        return tuple(
            replace(self, feeds=feeds, expected=expected, operands={**self.operands, **feeds}, later=())
            for feeds, expected in ((self.feeds, self.expected), *self.later)
        )

    @property
    def all_expected(self) -> tuple[Allowed, ...]:
        """Gives the allowances run after run, as a trial and a run file hold the outputs."""
        return tuple(allowed for run in self.runs for allowed in run.expected or ())

    @property
    def all_output_names(self) -> tuple[str, ...]:
        marks = ["", *(f" (run {number + 2})" for number in range(len(self.later)))]
        return tuple(name + mark for mark in marks for name in self.output_names)

    @cached_property
    def digest(self) -> str:
        """Hashes the model, its delivery and its inputs. Two runs asked the same only if this is the same."""
        digest = hashlib.blake2b(self.model_bytes, digest_size=16)
        if self.external:
            digest.update(f"\0external {self.external.value}".encode())
        for name, value in (item for run in self.runs for item in run.feeds.items()):
            digest.update(encode_text(f"\0{name}\0"))
            for tensor in tensors_in(value):
                digest.update(f"{dtype_of(tensor)}{tensor.shape}".encode())
                is_as_stored = tensor.dtype.kind in "biufc" and tensor.dtype.isbuiltin == 1
                digest.update(tensor.ravel().data if is_as_stored else content_of(tensor))
        return digest.hexdigest()


def content_of(tensor: Array) -> bytes:
    if tensor.dtype != object:
        return to_bytes(tensor)
    return b"".join(b"%d:%b" % (len(text), text) for text in map(encode_text, tensor.flat))
