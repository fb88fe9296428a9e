"""Reads what a backend says that it supports, and tells which cases lie outside that."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.catalog.selection import known, known_operator
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.errors import InvalidInput, ModelError, Unsupported
from dtypecheck_reference.graphs.loading import Graph, Node, default_opset, load_model
from dtypecheck_reference.signatures import ValueType, operator_versions, signature_of

from ..support.text import counted, listed

_ANSWERS = {"true": True, "yes": True, "false": False, "no": False}


class Feature(enum.StrEnum):
    SEQUENCES = "sequences"
    OPTIONALS = "optionals"
    MAPS = "maps"
    SUBGRAPHS = "subgraphs"
    FUNCTIONS = "functions"


@dataclass(frozen=True)
class Scope:
    """A field that is empty rules nothing out."""

    ops: frozenset[str] = frozenset()
    dtypes: frozenset[str] = frozenset()
    opsets: tuple[int, int] | None = None
    lacks: frozenset[Feature] = frozenset()

    @staticmethod
    def of(declarations: Iterable[str]) -> Scope:
        """Takes texts such as `ops=Add,Mul`, `opsets=13-21` and `sequences=no`, or raises InvalidInput."""
        given: dict[str, list[str]] = {key: [] for key in ("ops", "dtypes", "opsets", *Feature)}
        for text in declarations:
            key, _, value = text.partition("=")
            if not (words := value.replace(",", " ").split()):
                raise InvalidInput(f"The scope gives {key!r} no value, as in ops=Add,Mul or sequences=no.")
            given[known("key of a scope", key, given)] += words
        return Scope(
            frozenset(map(known_operator, given["ops"])),
            frozenset(dtype_named(name).name for name in given["dtypes"]),
            _range_of(" ".join(given["opsets"])) if given["opsets"] else None,
            frozenset(
                one for one in Feature for word in given[one] if not _ANSWERS[known("answer", word, _ANSWERS)]
            ),
        )

    def __bool__(self) -> bool:
        return self != Scope()

    def __str__(self) -> str:
        parts = [
            counted(len(self.ops), "operator") if self.ops else "",
            listed(sorted(self.dtypes), 8),
            "opsets {} to {}".format(*self.opsets) if self.opsets else "",
            ", ".join(f"no {one}" for one in Feature if one in self.lacks),
        ]
        return "; ".join(filter(None, parts))

    def first_unlisted(self, ops: Iterable[str], dtypes: Iterable[str]) -> str:
        """Names an operator or dtype that is out of scope. A case's row is enough for this."""
        outside = [op for op in ops if self.ops and op not in self.ops]
        return next(iter(outside + [name for name in dtypes if self.dtypes and name not in self.dtypes]), "")

    def first_outside(self, case: Case) -> str:
        """Names what puts the case out of scope, if anything does."""
        unlisted = self.first_unlisted(case.ops, case.dtypes)
        return unlisted or (self._first_lacking(case.model) if self else "")

    def _first_lacking(self, model: ModelProto) -> str:
        """Names an operator, feature or opset of the model that is out of scope."""
        if Feature.FUNCTIONS in self.lacks and model.functions:
            return Feature.FUNCTIONS
        if self.opsets and default_opset(model) > self.opsets[1]:
            return f"opset {default_opset(model)}"
        with suppress(ModelError, Unsupported):  # An invalid case may not load.
            graph = load_model(model)
            outdated = (str(node.signature) for node in graph.walk() if self._is_outdated(node))
            # A case does not list the nodes that only deliver its operands.
            unlisted = self.first_unlisted((node.op for node in graph.walk()), ())
            return unlisted or next(iter([*sorted(self.lacks & _features(graph)), *outdated]), "")
        return ""

    def _is_outdated(self, node: Node) -> bool:
        """A case has the lowest opset that fits, and counts for every later one with the same operators."""
        later = (version for version in operator_versions()[node.op] if version > node.version)
        oldest = self.opsets[0] if self.opsets else 0
        return any(signature_of(node.op, version).first_opset <= oldest for version in later)


def as_declarations(table: Mapping[str, object]) -> list[str]:
    """Turns a table, as a backend or the settings have it, into the texts that `Scope.of` takes."""
    return [
        f"{key}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in table.items()
    ]


def _range_of(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,4})[- ]+([0-9]{1,4})", text)) or int(found[1]) > int(found[2]):
        raise InvalidInput(
            f"The scope gives the opsets as {text!r}, and not as the first and last, like 13-21."
        )
    return int(found[1]), int(found[2])


def _features(graph: Graph) -> set[Feature]:
    found = {one for port in (*graph.inputs, *graph.outputs) if port.type for one in _features_of(port.type)}
    for node in graph.walk():
        if any(isinstance(value, Graph) for value in node.attributes.values()):
            found.add(Feature.SUBGRAPHS)
        for kinds in filter(None, node.signature.constraints.values()):
            found |= set.intersection(*map(_features_of, kinds))
    return found


def _features_of(kind: ValueType) -> set[Feature]:
    flags = {Feature.SEQUENCES: kind.sequence, Feature.OPTIONALS: kind.optional, Feature.MAPS: kind.key}
    return {feature for feature, is_used in flags.items() if is_used}
