"""Defines the parts into which a check divides a model: nodes, windows of nodes, and the whole graph."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.graphs.loading import Node, load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...findings.diagnosing import with_cause
from ...judging.examining import Examined, examine
from ...judging.outputs.deferred import DeferredAllowance
from ...judging.results import Result
from ...judging.verdicts import Verdict
from ...support.nested import flattened, mapped
from ..evaluating.evaluator import ModelEvaluator
from ..spread.drift import Drift
from ..spread.limits import worked_out
from .notes import CheckNotes


class PartScope(enum.StrEnum):
    NODE = "node"
    WINDOW = "window"
    GRAPH = "graph"


def part_label(scope: PartScope, last: int, nodes: Iterable[Node]) -> str:
    """Names a node or a window after the position of its last node, as in `window-7-Mul+Add`."""
    return f"{scope}-{last}-{'+'.join(node.op for node in nodes)}"


class GraphFacts(NamedTuple):
    """Holds what is known of a backend's run of the whole graph, besides its verdict."""

    outputs: tuple[Value, ...] | None  # This is None if the backend did not run the graph.
    drift: Drift | None = None  # This covers only the outputs that the interpreter alone decides.
    spread: float | None = None  # The noise of rounding gives those outputs this relative error.
    start: str | None = None  # The graph leaves its spread at the node with this output.
    # If this is set, later runs are held to it and not to the case.
    repeated: tuple[Allowed, ...] | None = None


@dataclass(frozen=True)
class JudgedPart:
    """Holds the result of one part of a model on one backend."""

    case: Case
    scope: PartScope
    nodes: tuple[str, ...]  # For the whole graph, this names the node where its departure starts.
    result: Result
    graph: GraphFacts | None = None  # Only the whole graph in a new session has these.
    is_stored: bool = False  # The outputs come from a test folder, not from a backend.
    is_early: bool = False  # It was judged before the nodes, and is reported after them.

    @property
    def is_an_obstacle(self) -> bool:
        return self.result.verdict.fails() or (self.graph is not None and self.graph.outputs is None)


@dataclass(frozen=True)
class CheckContext:
    """Holds what the checks of all sets of inputs share."""

    backends: Sequence[Backend]
    evaluator: ModelEvaluator
    notes: CheckNotes
    every_node: bool = False
    as_if: Collection[DType] = ()
    tick: Callable[[], None] = lambda: None  # It is called between steps, and may raise to end the check.


def examine_in_full(case: Case, backend: Backend) -> Examined:
    examined = examine(case, backend)
    if examined.result.verdict is Verdict.ERROR and (whole := with_all_bounds(case)) is not case:
        return examine(whole, backend)  # Only whole bounds can tell whether the spec excuses the error.
    return with_cause(case, examined, backend)


def with_all_bounds(case: Case) -> Case:
    """Returns the case with its bounds worked out, for code that cannot take them slab by slab.

    That needs many times the memory.
    """
    if case.by_spread:
        return replace(case, expected=tuple(mapped(worked_out, case.expected or ())))
    if not any(isinstance(tensor, DeferredAllowance) for tensor in flattened(case.expected or ())):
        return case
    return replace(case, expected=tuple(evaluate(load_model(case.model), case.feeds)))
