"""Judges a graph on one set of inputs, node by node and in short windows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.errors import InvalidInput, InvalidModel, Unsupported
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Status
from ...findings.symptoms import without_particulars
from ...judging.asking.trial import REFUSING, failure_judgement
from ...judging.outputs.deferred import DeferredAllowance, PassMargins
from ...judging.verdicts import Verdict
from ..evaluating.evaluator import refuse_endless_loops, supplied
from ..evaluating.fed_model import FedModel
from ..evaluating.indexed_graph import SHORT_GRAPH
from ..evaluating.slabs import SLAB
from ..evaluating.subgraphs import first_subgraph_run
from ..evaluating.tables import with_short_tables
from ..loading.reading import DataSet
from ..spread.records import EvaluationRecord
from ..structure.arithmetic import operations_of
from .node_trials import STOPPING, examine_node, runs_whole
from .notes import CutOutError, Unjudged
from .parts import CheckContext, JudgedPart, PartScope, examine_in_full, part_label
from .piece_keys import node_key, window_key
from .ranges import RangeNote, RangeTracker
from .windows import WINDOW, Windows

# In a graph of up to this many nodes, even those that are alike are each judged, unless they are large.
FEW_NODES = 100


@dataclass
class SharedCheckState:
    """Holds what the checks of a graph and of its subgraphs have found so far."""

    runs_whole: Callable[[Backend], bool]  # It tells whether a backend runs the model on these inputs.
    # Each backend has passed these kinds of node.
    cleared: set[tuple[Backend, Hashable]] = field(default_factory=set)
    # A backend has given no result for these kinds of node.
    missed: set[tuple[Backend, Hashable]] = field(default_factory=set)
    windows: set[Hashable] = field(default_factory=set)  # Windows with these keys have been tried.
    # These errors, known by their last words, had an excuse.
    excused: set[tuple[Backend, str]] = field(default_factory=set)
    # These backends do not run some node that is not judged.
    lacking: set[Backend] = field(default_factory=set)


class NodeCheck:
    """Yields the judged parts in graph order. `values` keeps only what a later node or window still needs."""

    def __init__(
        self, context: CheckContext, fed_model: FedModel, windows: bool = True, outer: NodeCheck | None = None
    ) -> None:
        graph, data = fed_model.graph, fed_model.data
        self.context, self.fed_model, self.graph, self.data = context, fed_model, graph, data
        self.indexed = fed_model.indexed
        self.sources: dict[str, Value] = {**graph.initializers, **data.inputs}
        self.record = EvaluationRecord(self.indexed, self.sources)
        self.values = dict(self.sources)
        self.ranges: list[RangeNote] = []  # Those of its subgraphs go straight to the notes instead.
        # Only the large outputs of the last node and of the graph keep their margins.
        self.margins: dict[str, PassMargins] = {}
        self.shared: SharedCheckState = (
            outer.shared if outer else SharedCheckState(cache(partial(runs_whole, fed_model)))
        )
        self.failed: dict[Backend, set[int]] = defaultdict(set)
        self._skipped: dict[Backend, set[int]] = defaultdict(set)
        self._missed: dict[Backend, set[int]] = defaultdict(set)  # These nodes have no verdict.
        self._has_windows = windows
        self._windows = Windows(self.indexed, WINDOW if windows else 1, not context.every_node)
        # A piece that is the whole model is judged as that.
        self._longest_piece = len(graph.nodes) - (outer is None)
        self._done, self._inner = 0, list[NodeCheck]()

    @property
    def share_done(self) -> float:
        return (self._done + sum(one.share_done for one in self._inner)) / max(len(self.graph.nodes), 1)

    def __iter__(self) -> Iterator[JudgedPart]:
        ranges, values = RangeTracker(self.context.as_if), self.values
        outputs = {port.name for port in self.graph.outputs}
        for index, node in enumerate(self.graph.nodes):
            self.context.tick()
            refuse_endless_loops(self.indexed, index, values)
            inner = yield from self._subgraph(index)
            if inner and self.indexed.has_long_branches(index):
                results = (inner.values[port.name] for port in inner.graph.outputs)
                values |= {name: x for name, x in zip(node.outputs, results, strict=False) if name}
            elif self.indexed.is_judged(index):
                yield from self._node(index)
            if not self.indexed.is_judged(index):  # Judging it may have shown that it is invalid.
                values |= self._unjudged(index, len(list(inner.graph.walk())) if inner else 0)
            if inner is None:  # A subgraph's nodes have been counted.
                self._count_arithmetic(index)
            self.record.note(index, values)
            self.ranges += ranges.at(node, values)
            yield from self._window(self._windows.ending_at(index, values))
            for name in self._windows.finished(index, values):
                del values[name]
            self.margins = {name: one for name, one in self.margins.items() if name in outputs}
            self._done += 1

    def again_up_to(self, last: int, backend: Backend) -> Iterator[JudgedPart]:
        """Judges the node where the whole graph departs, and a longer window that ends there.

        The node may have been skipped for being like another, and a fusion may reach past the usual window.
        """
        if not self.indexed.can_be_cut(last):
            return
        window = self.indexed.window(last, SHORT_GRAPH)
        needed = {*self.indexed.boundary(window), *self.graph.nodes[last].reads}
        values, live = dict(self.sources), dict(self.sources)
        for index in self.context.evaluator.run(self.indexed, live):
            self.context.tick()
            if index == last:
                break
            values |= {name: live[name] for name in needed.intersection(self.indexed.outputs(index))}
        if last in self._skipped[backend] and (question := self.indexed.cut([last], values)):
            self.context.notes.alike[str(backend.spec)] -= 1
            yield from self._try(PartScope.NODE, (last,), question, [backend])
        is_new = len(window) > 1 and not self.failed[backend]
        if is_new and (question := self.indexed.cut(window, values, self.record.shapes)):
            yield from self._try(PartScope.WINDOW, window, question, [backend])

    def with_excuse(self, whole: JudgedPart, backend: Backend) -> JudgedPart:
        """Softens an error of the whole graph if a node alone has the same one, with an excuse.

        A large graph has no bounds of its own that could excuse it.
        """
        result = whole.result
        if backend in self.shared.lacking and result.verdict in STOPPING:
            result = result._replace(verdict=Verdict.UNSUPPORTED, witness=None)
        elif result.verdict is Verdict.ERROR and (backend, _last_words(result.detail)) in self.shared.excused:
            detail = f"{result.detail} (as a node does alone, on inputs that the spec leaves open)"
            result = result._replace(verdict=Verdict.UNSPECIFIED, detail=detail)
        return replace(whole, result=result)

    def _subgraph(self, index: int) -> Generator[JudgedPart, None, NodeCheck | None]:
        if (found := first_subgraph_run(self.indexed, index, self.values)) is None:
            return None
        data = DataSet(
            self.data.id_of(part_label(PartScope.NODE, index, [self.graph.nodes[index]])), found[1]
        )
        fed_model = replace(self.fed_model, graph=found[0], data=data)
        self._inner.append(inner := NodeCheck(self.context, fed_model, self._has_windows, self))
        yield from inner
        self.context.notes.ranges += inner.ranges
        for backend in self.context.backends:
            if inner.failed[backend]:
                self.failed[backend].add(index)
        return self._inner.pop()

    def _node(self, index: int) -> Iterator[JudgedPart]:
        """Judges one node, and adds its outputs to `values`."""
        names, values = self.indexed.outputs(index), self.values
        kind = object() if self.context.every_node else node_key(self.indexed, index, values)
        backends = []
        for backend in self.context.backends:
            if (backend, kind) in self.shared.cleared:
                self._skipped[backend].add(index)
                self.context.notes.alike[str(backend.spec)] += 1
                if (backend, kind) in self.shared.missed:
                    self._missed[backend].add(index)
            elif index not in self.failed[backend]:  # It may have failed in its subgraph already.
                backends.append(backend)
        question = None
        # The evaluator raises the error again, unless it can leave the node unjudged.
        with suppress(InvalidInput, InvalidModel, Unsupported):
            question = (
                self.indexed.cut([index], values) if backends and names and self._longest_piece else None
            )
        if question is None:
            for backend in backends if self._longest_piece else ():  # A single node is judged as the graph.
                self._missed[backend].add(index)
            values |= self.context.evaluator.outputs(self.indexed, index, values)
            return
        for name, allowed in zip(names, question.expected or (), strict=True):
            values[name] = conventional(allowed)
            if isinstance(allowed, DeferredAllowance) and allowed.margins:
                self.margins[name] = allowed.margins
        # A large index may trip a runtime's kernel, so that gets the whole table.
        served = yield from self._on_short_tables(PartScope.NODE, (index,), backends, only_rewriters=True)
        if others := [one for one in backends if one not in served]:
            yield from self._try(PartScope.NODE, (index,), question, others)
        if self._is_costly(index):
            self.shared.cleared |= {(one, kind) for one in backends if index not in self.failed[one]}
            self.shared.missed |= {(one, kind) for one in backends if index in self._missed[one]}

    def _count_arithmetic(self, index: int) -> None:
        backends = self.context.backends if self.indexed.is_judged(index) else ()
        self.context.notes.arithmetic.add(
            operations_of(self.graph.nodes[index], self.values, self.indexed.static),
            (str(one.spec) for one in backends if index not in self._missed[one]),
        )

    def _on_short_tables(
        self, scope: PartScope, indices: tuple[int, ...], backends: Sequence[Backend], only_rewriters: bool
    ) -> Generator[JudgedPart, None, Sequence[Backend]]:
        """Tries a piece with only the rows that it gathers, and returns the backends that need no more.

        Only for a rewriter, which copies a table many times, is that worth a piece with fewer nodes.
        """
        if self.context.every_node or (only_rewriters and not any(one.rewriter for one in backends)):
            return ()
        kept, values = with_short_tables(self.indexed, indices, self.values)
        served = [one for one in backends if one.rewriter or (kept == indices and not only_rewriters)]
        if values is self.values or not served:
            return ()
        is_new = len(kept) > 1 or scope is PartScope.NODE
        if is_new and (question := self.indexed.cut(kept, values, self.record.shapes, self.margins)):
            yield from self._try(scope, kept, question, served)
        return served

    def _is_costly(self, index: int) -> bool:
        names = (*self.graph.nodes[index].reads, *self.indexed.outputs(index))
        sizes = (tensor.size for name in names for tensor in tensors_in(self.values[name]))
        return len(self.graph.nodes) > FEW_NODES or max(sizes, default=0) > SLAB

    def _unjudged(self, index: int, inner_nodes: int) -> Mapping[str, Value]:
        node = self.graph.nodes[index]
        answers = self.context.evaluator.ask(self.indexed, index, self.values, everyone=True)
        case_id = self.data.id_of(part_label(PartScope.NODE, index, [node]))
        invalid = self.indexed.invalid.get(index, "")
        unjudged = Unjudged.of(case_id, self._name(index), node, answers, invalid, inner_nodes)
        self.context.notes.unjudged.append(unjudged)
        for backend in self.context.backends:
            status = answers[str(backend.spec)].status if str(backend.spec) in answers else Status.RAN
            # Whatever a backend does with an invalid node is no fault.
            if status in REFUSING or (invalid and status is not Status.RAN):
                self.shared.lacking.add(backend)
        return dict(zip(self.indexed.outputs(index), supplied(answers)[1], strict=True))

    def _window(self, window: tuple[int, ...]) -> Iterator[JudgedPart]:
        """Judges a window.

        An optimiser goes by structure, so one that repeats in every layer is tried once.
        """
        backends = [backend for backend in self.context.backends if self.failed[backend].isdisjoint(window)]
        is_sound = all(map(self.indexed.can_be_cut, window)) and self.indexed.outputs(window[-1])
        if not (1 < len(window) <= self._longest_piece and backends and is_sound):
            return
        loosely = len(self.graph.nodes) > FEW_NODES and not self.context.every_node
        if (kind := window_key(self.indexed, window, self.values, loosely)) not in self.shared.windows:
            self.shared.windows.add(kind)
            served = yield from self._on_short_tables(
                PartScope.WINDOW, window, backends, only_rewriters=False
            )
            others = [one for one in backends if one not in served]
            if others and (
                question := self.indexed.cut(window, self.values, self.record.shapes, self.margins)
            ):
                yield from self._try(PartScope.WINDOW, window, question, others)

    def _try(
        self, scope: PartScope, indices: tuple[int, ...], question: Question, backends: Sequence[Backend]
    ) -> Iterator[JudgedPart]:
        nodes = [self.graph.nodes[index] for index in indices]
        case = case_of(self.data.id_of(part_label(scope, indices[-1], nodes)), nodes, question)
        names = tuple(map(self._name, indices))
        for backend in backends:
            self.context.tick()
            asked, (result, trial) = (
                examine_node(case, nodes[0], backend)
                if scope is PartScope.NODE
                else (case, examine_in_full(case, backend))
            )
            if result.verdict is Verdict.UNSPECIFIED and trial.failure:
                self.shared.excused.add((backend, _last_words(failure_judgement(trial.failure).detail)))
            del trial  # This frees the backend's outputs.
            is_only_a_note = result.verdict in STOPPING and self.shared.runs_whole(backend)
            if scope is PartScope.NODE and (is_only_a_note or result.verdict is Verdict.UNSUPPORTED):
                self._missed[backend].add(indices[-1])
            if is_only_a_note:
                self.context.notes.cut_out.append(CutOutError(case.id, result.backend, names, result.detail))
                continue
            if result.verdict.fails():
                self.failed[backend].update(indices)
            yield JudgedPart(asked, scope, names, result)

    def _name(self, index: int) -> str:
        return node_name(self.graph.nodes[index].proto)


def _last_words(message: str) -> str:
    """Returns the end of an error, since its start tends to name the node and the nodes around it."""
    return " ".join(without_particulars(message[-200:]).split()[-4:])
