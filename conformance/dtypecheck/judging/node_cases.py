"""Some nodes as a case of their own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dtypecheck_generators import Case, Entry
from dtypecheck_generators.cases import Question
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.signatures import ValueType


def opsets_for(nodes: Sequence[Node]) -> dict[str, int]:
    """A runtime may refuse a model for a domain that it only imports."""
    inner = Graph((), (), {}, tuple(nodes)).walk()
    used = {"", *(node.signature.domain for node in inner)}
    return {domain: version for domain, version in sorted(nodes[0].opsets.items()) if domain in used}


def case_of(case_id: str, nodes: Iterable[Node], question: Question) -> Case:
    values = [*question.operands.values(), *map(conventional, question.expected or ())]
    kinds: list[ValueType] = [kind for kind in map(type_of, values) if kind]
    ops, dtypes = dict.fromkeys(node.op for node in nodes), dict.fromkeys(kind.dtype.name for kind in kinds)
    return Case.of(Entry(case_id, tuple(ops), tuple(dtypes), "model"), question)
