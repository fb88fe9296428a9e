"""Takes the last steps from an edited model to a question or a case."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Node, load_model
from dtypecheck_reference.interpreter.evaluation import count_iterations
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.limits import MAX_ITERATIONS
from dtypecheck_reference.tensors import Value

from ..cases import Case, Entry, Question, Rerun
from ..notes import Notes, SpreadExpected, outlines_of
from .extents import open_extents

_SPARE_ITERATIONS = 100


def with_later_runs(question: Question, runs: Sequence[Mapping[str, Value]], notes: Notes) -> Question:
    """Adds the runs to the question. In its model, an extent that differs between runs becomes a symbol."""
    if not runs:
        return question
    model, symbols = question.model, dict[tuple[int, ...], str]()
    for port in model.graph.input:
        open_extents(port, [feeds.get(port.name) for feeds in (question.feeds, *runs)], symbols)
    by_spread = isinstance(question.expected, SpreadExpected)
    every = [Rerun(question.feeds, question.expected or ())]
    for feeds in runs:
        repeated = next((run.expected for run in every if _are_the_same(run.feeds, feeds)), None)
        every.append(Rerun(dict(feeds), repeated or notes.expected(model, feeds, by_spread)))
    answers = zip(*(outlines_of(run.expected) for run in every), strict=True)
    for port, outlines in zip(model.graph.output, answers, strict=True):
        open_extents(port, outlines, symbols)
    return question._replace(later=tuple(every[1:]))


def _are_the_same(first: Mapping[str, Value], second: Mapping[str, Value]) -> bool:
    return first.keys() == second.keys() and all(first[name] is second[name] for name in first)


def case_of(case_id: str, nodes: Iterable[Node], question: Question) -> Case:
    """Makes a case that no suite has, with the operators of these nodes and the dtypes of its values."""
    ops = dict.fromkeys(node.op for node in nodes)
    return Case.of(Entry(case_id, tuple(ops), dtypes_in(question), "model"), question)


def dtypes_in(question: Question | Case) -> tuple[str, ...]:
    """Names the dtypes of the operands and outputs. A listed case also names those of absent ones."""
    values = [*question.operands.values(), *map(conventional, question.expected or ())]
    return tuple(dict.fromkeys(kind.dtype.name for kind in map(type_of, values) if kind))


def most_iterations(case: Case) -> int:
    """Returns how long the loops of an altered form of the case may run, since its values can decide that."""
    graph = load_model(case.model)
    if not case.expected or all(node.op != "Loop" for node in graph.walk()):
        return MAX_ITERATIONS
    return 2 * max(count_iterations(graph, run.feeds) for run in case.runs) + _SPARE_ITERATIONS
