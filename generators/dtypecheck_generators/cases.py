"""A case, and what is known of one before it is built."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from onnx import ModelProto

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.tensors import Value, encode_text, to_bytes


class Entry(NamedTuple):
    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str

    def variant(self, name: str) -> Entry:
        return Entry(self.id + name, self.ops, self.dtypes, self.suite)


class Question(NamedTuple):
    """A model with its inputs and what the spec allows it to give; None if a backend must refuse it."""

    model: ModelProto
    feeds: dict[str, Value]
    expected: tuple[Allowed, ...] | None
    operands: Mapping[str, Value]  # the feeds and the constants, to show beside a failure
    twin: Question | None = None  # of an invalid model: the same with valid types


class Plan(NamedTuple):
    entry: Entry
    build: Callable[[int], Question]  # from the seed


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    suite: str
    model: ModelProto
    feeds: dict[str, Value]
    expected: tuple[Allowed, ...] | None
    operands: Mapping[str, Value]
    twin: Case | None = None

    @staticmethod
    def of(entry: Entry, question: Question) -> Case:
        twin = question.twin and Case.of(entry, question.twin)
        return Case(*entry, question.model, question.feeds, question.expected, question.operands, twin)

    @cached_property
    def model_bytes(self) -> bytes:
        return self.model.SerializeToString(deterministic=True)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.model.graph.output)

    @cached_property
    def digest(self) -> str:
        """Of the model and its inputs: two runs asked the same question only if this is the same."""
        digest = hashlib.blake2b(self.model_bytes, digest_size=16)
        for name, value in self.feeds.items():
            digest.update(encode_text(f"\0{name}\0"))
            for tensor in value if isinstance(value, list) else [] if value is None else [value]:
                digest.update(f"{dtype_of(tensor)}{tensor.shape}".encode())
                digest.update(_content(tensor))
        return digest.hexdigest()


def _content(tensor: Array) -> bytes:
    if tensor.dtype != object:
        return to_bytes(tensor)
    return b"".join(b"%d:%b" % (len(text), text) for text in map(encode_text, tensor.flat))
