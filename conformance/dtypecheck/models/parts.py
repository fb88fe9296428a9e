"""The pieces into which a check divides a model, and what their makers share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.model import load_model
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..judging.deferred import Deferred
from ..judging.examining import Examined, examine
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from .computing import Computer
from .notes import Notes

STORED = "stored outputs"


@dataclass(frozen=True)
class Part:
    """One piece of a model on one backend."""

    case: Case
    scope: str  # "node", "window" or "graph"
    nodes: tuple[str, ...]  # by name, or where they have none, by first output; empty for the graph
    result: Result
    drift: float | None = None  # of the graph: the largest difference from the interpreter
    outputs: tuple[Value, ...] | None = None  # of the graph
    precisions: tuple[int, ...] | None = None  # of the outputs of a graph that is judged only on its drift


@dataclass(frozen=True)
class Setting:
    """What the checks of all sets of inputs share."""

    model: ModelProto
    backends: Sequence[Backend]
    computer: Computer
    notes: Notes
    every_node: bool = False
    as_if: Collection[DType] = ()
    tick: Callable[[], None] = lambda: None  # called between steps; it may raise to end the check


def examine_in_full(case: Case, backend: Backend) -> Examined:
    examined = examine(case, backend)
    if examined.result.verdict is Verdict.ERROR and (whole := with_all_bounds(case)) is not case:
        return examine(whole, backend)  # only they can tell whether the spec excuses it
    return examined


def with_all_bounds(case: Case) -> Case:
    """For what cannot take them slab by slab. It needs many times the memory."""
    if not any(isinstance(tensor, Deferred) for tensor in flattened(case.expected or ())):
        return case
    return replace(case, expected=tuple(evaluate(load_model(case.model), case.feeds)))
