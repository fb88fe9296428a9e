"""Shrinks a fault that only the whole of a user's model shows, to a piece that is small enough to report.

Bounds through a long graph cost too much and allow anything. So the model is evaluated once, and each
experiment only runs a piece on the backend. The last piece is then judged as `check` judges a model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Outcome, Status
from ..findings.reducer import Budget
from ..findings.symptoms import symptom_of
from ..judging.asking.trial import Trial, failure_judgement
from ..judging.diagnosis import Symptom
from ..models.checking.parts import JudgedPart
from ..models.checking.whole_graph import WholeGraphCheck
from ..models.evaluating.evaluator import ModelEvaluator
from ..models.evaluating.fed_model import FedModel
from ..models.loading.reading import DataSet
from ..models.spread.drift import agrees, drift_of, have_same_forms
from ..models.spread.evaluations import record_evaluation
from ..models.structure.foreign import load_any_model
from ..support.errors import UsageError
from . import pieces
from .pieces import Piece, PieceCutter

T = TypeVar("T")


def shrunk_graph(part: JudgedPart, backend: Backend, budget: Budget) -> JudgedPart:
    """Returns the failure of a small piece, or the part itself if no piece has its fault."""
    whole = Piece(inline_local_functions(part.case.model), part.case.feeds)
    with ModelEvaluator(whole.model, [backend]) as evaluator:
        stages = {id(piece): piece for piece in _Shrinker(part, whole, backend, evaluator, budget).stages()}
    backend.restart()  # An experiment may have left damage that would pass for the fault.
    # The spec may excuse the failure of a late stage, whose values are no longer the model's.
    for piece in (piece for piece in reversed(stages.values()) if piece is not whole):
        for form in (pieces.with_short_names(piece), piece):
            if judged := _failure_of(form, backend):
                return replace(judged, nodes=tuple(map(node_name, piece.model.graph.node)))
    return part


def _failure_of(piece: Piece, backend: Backend) -> JudgedPart | None:
    with ModelEvaluator(piece.model, [backend]) as evaluator:
        fed_model = _fed(piece, evaluator)
        first = next(WholeGraphCheck(fed_model, record_evaluation(fed_model)).parts(backend))
    return first if first.result.verdict.fails() else None


def _fed(piece: Piece, evaluator: ModelEvaluator) -> FedModel:
    return FedModel(piece.model, load_any_model(piece.model), DataSet("", piece.feeds), evaluator)


class _Shrinker:
    def __init__(
        self, part: JudgedPart, whole: Piece, backend: Backend, evaluator: ModelEvaluator, budget: Budget
    ) -> None:
        self._best, self._backend, self._evaluator, self._budget = whole, backend, evaluator, budget
        facts = part.graph
        has_run = facts is not None and facts.outputs is not None
        self._symptom = None if has_run else _symptom_of(self._run(whole))
        # A piece has to be nearer to the whole graph's error than to what rounding gives, on a log scale.
        drift = min(facts.drift.relative, 1.0) if facts and facts.drift else 0.0
        self._least_drift = math.sqrt(drift * (facts.spread or 0.0)) if facts else 0.0

    def stages(self) -> Iterator[Piece]:
        """Yields the best piece after each kind of edit."""
        self._keep_first(pieces.with_a_branch_inlined(self._best))
        self._cut_nodes()
        start = self._best
        declared = [info.name for info in start.model.graph.value_info]
        self._fewest(declared, lambda names: self._keep(pieces.with_only_declared(start, set(names))))
        yield self._best
        while self._keep_first(pieces.with_shorter_axes(self._best)):
            pass
        yield self._best
        for name in self._best.tensors if self._symptom else ():
            self._keep_first([pieces.with_ones(self._best, name)])
        yield self._best

    def _cut_nodes(self) -> None:
        fed_model = _fed(self._best, self._evaluator)
        values: dict[str, Value] = {**fed_model.graph.initializers, **self._best.feeds}
        for index, live in fed_model.walk():
            values |= {name: live[name] for name in fed_model.indexed.outputs(index)}
        cutter = PieceCutter(fed_model, values)
        self._fewest(range(len(fed_model.graph.nodes)), lambda kept: self._keep(cutter.piece(kept), values))

    def _fewest(self, items: Iterable[T], is_enough: Callable[[Sequence[T]], bool]) -> None:
        """Leaves out ever shorter runs of items, the last ones first, until no single one can go."""
        kept = list(items)
        length = -(-len(kept) // 2)
        while kept and not self._budget.is_spent:
            count = len(kept)
            for start in reversed(range(0, count, length)):
                if not self._budget.is_spent and is_enough(rest := kept[:start] + kept[start + length :]):
                    kept = rest
            if length == 1 and len(kept) == count:
                return
            length = max(min(length, len(kept)) // 2, 1)

    def _keep_first(self, candidates: Iterable[Piece]) -> bool:
        """Tries pieces that may be invalid, and whose results are not known yet."""
        for piece in candidates:
            if self._budget.is_spent:
                break
            if (outputs := self._outputs_of(piece)) is not None and self._keep(piece, outputs):
                return True
        return False

    def _keep(self, piece: Piece | None, values: Mapping[str, Value] | None = None) -> bool:
        """Makes the piece the best one if it has the fault. `values` are the interpreter's."""
        if piece is None:
            return False
        outcome = self._run(piece)
        if self._symptom or outcome.status is not Status.RAN:
            has_the_fault = _symptom_of(outcome) == self._symptom
        else:
            known = values or self._outputs_of(piece) or {}
            expected = [known[port.name] for port in piece.model.graph.output if port.name in known]
            has_the_fault = any(map(self._is_far, expected, outcome.outputs))
        self._best = piece if has_the_fault else self._best
        return has_the_fault

    def _is_far(self, ours: Value, theirs: Value) -> bool:
        drift = drift_of([ours], [theirs]) if have_same_forms([ours], [theirs]) else None
        return (drift is None or drift.relative > self._least_drift) and not agrees([ours], [theirs])

    def _outputs_of(self, piece: Piece) -> Mapping[str, Value] | None:
        """Returns None if the piece breaks the spec, even where a runtime would take it."""
        try:
            record = record_evaluation(fed_model := _fed(piece, self._evaluator))
        except (ModelError, Unsupported, UsageError):
            return None
        return None if fed_model.indexed.invalid else record.values

    def _run(self, piece: Piece) -> Outcome:
        return self._backend.execute(piece.model.SerializeToString(), piece.feeds)


def _symptom_of(outcome: Outcome) -> Symptom | None:
    is_failure = outcome.status is not Status.RAN
    return symptom_of(Trial(failure_judgement(outcome), failure=outcome)) if is_failure else None
