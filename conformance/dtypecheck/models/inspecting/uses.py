"""Surveys what backends make of the operators that a model uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from onnx import NodeProto

from dtypecheck_generators import Case, build_case
from dtypecheck_generators.building import recipe_entries
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import node_name

from ...backends import Backend
from ...judging.examining import examine
from ...judging.inferred_types import InferredTypes
from ...judging.results import Result
from ...judging.verdicts import Judgement, Verdict
from ..checking.node_trials import OUR_OWN, gives_nothing, is_obstacle, node_trials, runs_whole
from ..evaluating.fed_model import FedModel
from ..spread.records import EvaluationRecord
from ..structure.foreign import with_inner_nodes


@dataclass(frozen=True)
class OperatorUse:
    """Holds one backend's verdict on an operator version, with the types that the model uses it with."""

    op: str
    types: str
    nodes: tuple[str, ...]  # Those that fail come first.
    backend: str
    verdict: Verdict  # This is the verdict of the worst node that fails, or else `unsupported` or `pass`.
    case: str  # This names a generated case that fails, if there is one.
    detail: str
    tried: bool = True  # If no node could be run, the verdict rests on generated cases.
    note: str = ""  # This describes a fault that the model's own nodes do not meet.


@dataclass
class _NodeGroup:
    """Holds the nodes of one operator version that have the same types."""

    op: str
    types: str
    is_generated: bool
    nodes: list[NodeProto] = field(default_factory=list)
    dtypes: set[str] = field(default_factory=set)

    @cached_property
    def cases(self) -> list[Case]:
        entries = list(recipe_entries(self.op, self.types)) if self.is_generated else []
        # A type variable that the nodes leave unbound must not bring in a type that they lack.
        own = [entry for entry in entries if self.dtypes.issuperset(entry.dtypes)] or entries
        return [build_case(entry.id) for entry in own]


class UseSurvey:
    def __init__(self, types: InferredTypes, backends: Sequence[Backend]) -> None:
        self._types, self._backends = types, backends
        # A key has the backend and the node's first output.
        self._judgements: dict[tuple[str, str], Judgement] = {}
        self._folded: set[str] = set()  # These backends run the model, though not each node alone.
        self._stopped: set[str] = set()  # These give no result for a node, nor for the model.
        self.not_covered: dict[str, None] = {}

    def try_nodes(self, fed_model: FedModel) -> EvaluationRecord:
        """Tries each node on the backends. Over several calls, a node keeps its first obstacle."""
        record = EvaluationRecord(
            fed_model.indexed, {**fed_model.graph.initializers, **fed_model.data.inputs}
        )
        declining: set[str] = set()
        for trial in node_trials(fed_model, self._backends):
            if trial.fed_model is fed_model:
                record.note(trial.position, trial.values)
            node = trial.fed_model.graph.nodes[trial.position]
            for name in filter(None, node.outputs):  # onnx infers no types past a foreign node.
                if kind := type_of(trial.values[name]):
                    self._types.of.setdefault(name, kind)
            for label, judgement in trial.judgements.items():
                self._note(label, node, judgement)
            declining.update(label for label, one in trial.judgements.items() if gives_nothing(one.verdict))
        for backend in (backend for backend in self._backends if str(backend.spec) in declining):
            (self._folded if runs_whole(fed_model, backend) else self._stopped).add(str(backend.spec))
        self._folded -= self._stopped
        return record

    def _note(self, label: str, node: Node, judgement: Judgement) -> None:
        is_new_obstacle = is_obstacle(judgement.verdict)
        for one in [node] if is_new_obstacle else with_inner_nodes(node):
            known = self._judgements.setdefault((label, _key(one.proto)), judgement)
            if is_new_obstacle and not is_obstacle(known.verdict):
                self._judgements[label, _key(one.proto)] = judgement

    def uses(self) -> Iterator[OperatorUse]:
        for group in self._groups():
            found = [use for backend in self._backends if (use := self._use(group, backend))]
            if len(found) < len(self._backends):
                self.not_covered[group.op] = None
            yield from found

    def _groups(self) -> list[_NodeGroup]:
        groups: dict[tuple[str, str], _NodeGroup] = {}
        for node in self._types.nodes:
            signature = self._types.signature(node)
            bound = self._types.bindings(node, signature) if signature else {}
            label = signature and self._types.combination(node, signature)
            op = str(signature or f"{node.domain}.{node.op_type}".lstrip("."))
            types = label or ",".join(f"{variable}={kind}" for variable, kind in bound.items())
            group = groups.setdefault((op, types), _NodeGroup(op, types, bool(label)))
            group.nodes.append(node)
            group.dtypes.update(kind.dtype.name for kind in bound.values())
        return list(groups.values())

    def _use(self, group: _NodeGroup, backend: Backend) -> OperatorUse | None:
        label = str(backend.spec)
        own = [(node_name(node), self._judgements.get((label, _key(node)))) for node in group.nodes]
        faults = [(name, one) for name, one in own if one and is_obstacle(one.verdict)]
        faults.sort(key=lambda fault: -fault[1].verdict.severity)
        names = tuple(dict.fromkeys(name for name, _ in (*faults, *own)))
        start = group.op, group.types, names, label
        for _, fault in faults:
            if not (gives_nothing(fault.verdict) and label in self._folded):
                return OperatorUse(*start, fault.verdict, "", fault.detail)
        if faults:
            does = "declines" if faults[0][1].verdict is Verdict.UNSUPPORTED else "fails on"
            return OperatorUse(
                *start, Verdict.PASS, "", "", note=f"{does} the node alone, but runs the whole model"
            )
        is_tried = any(judgement for _, judgement in own)
        if not (is_tried or group.cases):
            return None
        if is_tried and backend.spec.name in OUR_OWN:
            return OperatorUse(*start, Verdict.PASS, "", "")
        results = _results(group.cases, backend, until_failure=is_tried)
        failure = next((result for result in results if result.verdict.fails()), None)
        if not is_tried and all(is_obstacle(result.verdict) for result in results):
            first = failure or results[0]
            return OperatorUse(*start, first.verdict, first.id, first.detail, tried=False)
        note = f"{failure.verdict}: {failure.detail}" if failure else ""
        return OperatorUse(*start, Verdict.PASS, failure.id if failure else "", "", is_tried, note)


def _results(cases: Sequence[Case], backend: Backend, until_failure: bool) -> list[Result]:
    results = []
    for case in cases:
        results.append(examine(case, backend, confirm=False).result)
        if until_failure and results[-1].verdict.fails():
            break
    return results


def _key(node: NodeProto) -> str:
    return next(filter(None, node.output), "")
