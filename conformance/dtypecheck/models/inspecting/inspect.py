"""Runs `inspect`, which finds backends' gaps and faults, type conflicts and fragile constants in a model."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck_reference.dtypes import INT32, INT64, Array
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.graphs.sorting import sort_nodes
from dtypecheck_reference.mapping.maps import closing_maps
from dtypecheck_reference.tensors import from_proto

from ...backends import Backend
from ...backends.spec import specs_of
from ...judging.conclusions import Conclusion
from ...judging.health import idle_backends
from ...judging.inferred_types import Conflict, InferredTypes
from ...judging.results import Tally
from ...judging.verdicts import Verdict
from ...support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ...support.text import counted
from ..batch_sizes.pins import BatchReport
from ..batch_sizes.search import BatchSearch
from ..checking.load_refusal import refusal_of
from ..checking.node_trials import OUR_OWN
from ..checking.notes import UNSORTED
from ..checking.results import CheckResult, ResultCollector
from ..checking.whole_graph import WholeGraphCheck
from ..element_types.reconciling import reconcile
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..evaluating.sizes import with_fitting_sizes
from ..loading.inputs import data_sets, given_inputs
from ..loading.reading import DataSet, read_data_sets, read_model
from ..setups import BackendSetup, setups_of
from ..spread.records import EvaluationRecord
from ..structure.foreign import load_any_model
from .uses import OperatorUse, UseSurvey


@dataclass(frozen=True)
class WideConstant:
    name: str
    value: int
    as_int32: int
    readers: tuple[str, ...]


@dataclass(frozen=True)
class Inspection:
    uses: tuple[OperatorUse, ...]
    not_covered: tuple[str, ...]
    conflicts: tuple[Conflict, ...]
    wide_constants: tuple[WideConstant, ...]
    batch: BatchReport
    idle: dict[str, str] = field(default_factory=dict)  # This says why a backend ran no case.
    warnings: tuple[str, ...] = ()
    sizes: dict[str, int] = field(default_factory=dict)  # The symbolic dimensions were tried at these sizes.
    graphs: tuple[CheckResult, ...] = ()  # These say what each backend makes of the whole model.
    setups: tuple[BackendSetup, ...] = ()

    @property
    def blocked_graphs(self) -> list[CheckResult]:
        """Each backend has its first result that fails, since a decoder has one for each step."""
        firsts: dict[str, CheckResult] = {}
        for graph in (graph for graph in self.graphs if graph.verdict.fails() or not graph.has_run):
            firsts.setdefault(graph.backend, graph)
        return list(firsts.values())

    def conclusion(self, strict: bool = False) -> Conclusion:
        """Counts the obstacles. A gap is one, since the model does not run on that backend."""
        verdicts: list[Verdict] = [use.verdict for use in self.uses if use.verdict is not Verdict.PASS]
        troubled = {use.backend for use in self.uses if use.verdict is not Verdict.PASS}
        verdicts += [graph.verdict for graph in self.blocked_graphs if graph.backend not in troubled]
        own_faults = verdicts.count(Verdict.SUITE_ERROR)
        fragile = len(self.wide_constants) + len(self.batch.pins) + len(self.not_covered) if strict else 0
        count = len(verdicts) - own_faults + len(self.conflicts) + fragile
        return Conclusion([counted(count, "obstacle")], bool(count), own_faults, idle=self.idle)

    def exit_status(self, strict: bool = False) -> int:
        return self.conclusion(strict).exit_status


@closing_maps()
def inspect(
    model: str | PathLike[str],
    backends: Sequence[str] | None = None,
    *,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Inspection:
    """Inspects a model file or test folder.

    Each of `backends` must run all of it; the default JIT need not.
    """
    specs = specs_of(DEFAULT_BACKENDS if backends is None else backends)
    file = read_model(Path(model))
    proto = file.model
    warnings = [UNSORTED] if sort_nodes(proto) else []
    proto = inline_local_functions(proto) if proto.functions else proto
    stored, types = read_data_sets(Path(model), proto), InferredTypes(proto)
    conflicts, wide = tuple(types.conflicts()), tuple(wide_constants(types))
    if conflicts:  # They are resolved, so that the nodes after them can be tried as well.
        casts = {cast.output for cast in reconcile(proto)}
        types = InferredTypes(proto)
        types.nodes = [node for node in types.nodes if casts.isdisjoint(node.output)]
    with ExitStack() as stack:
        started = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
        if not conflicts:
            file._replace(model=proto).point_out_to(started)
        survey, sizes = UseSurvey(types, started), {}
        fed_model = _fed_model(
            proto, stored, inputs, dims or {}, stack.enter_context(ModelEvaluator(proto, started))
        )
        steps, reason = ([], fed_model) if isinstance(fed_model, str) else _tried_steps(survey, fed_model)
        if reason:
            warnings.append(f"Generated cases stand in for the nodes that could not be run: {reason}")
        batch, collector = BatchReport(stopped=reason), ResultCollector()
        asked = [one for one in started if backends is not None or one.spec.name not in OUR_OWN]
        if not steps:
            parts = [] if any(types.conflicts()) else [refusal_of(proto, {}, backend) for backend in asked]
        else:
            wholes = (WholeGraphCheck(*step) for step in steps)
            parts = [part for whole in wholes for backend in asked for part in whole.parts(backend)]
            fed_model = steps[0][0]
            batch, sizes = _batch_report([one for one, _ in steps]), fed_model.data.sizes
            for index, how in fed_model.indexed.invalid.items():
                warnings.append(
                    f"{fed_model.graph.nodes[index]} breaks the spec, though onnxruntime takes it: {how}"
                )
        uses, graphs = tuple(survey.uses()), tuple(filter(None, map(collector.add, filter(None, parts))))
        tallies = [Tally(Counter(use.verdict for use in uses if use.backend == str(spec))) for spec in specs]
        idle = idle_backends(pair for pair in zip(started, tallies, strict=True) if pair[1].verdicts)
        setups = setups_of(started, proto)
    not_covered = tuple(survey.not_covered)
    return Inspection(uses, not_covered, conflicts, wide, batch, idle, tuple(warnings), sizes, graphs, setups)


def _fed_model(
    model: ModelProto,
    stored: Sequence[DataSet],
    inputs: Sequence[str],
    dims: Mapping[str, Sequence[int]],
    evaluator: ModelEvaluator,
) -> FedModel | str:
    """Feeds the model with the first sizes that it takes, or returns the reason why it cannot be run."""
    try:
        graph = load_any_model(model)
        candidates = list(data_sets(graph, stored, given_inputs(graph, inputs), dims, 0))
    except (ModelError, Unsupported, UsageError) as error:
        if inputs or (dims and isinstance(error, UsageError)):
            raise
        return str(error)
    reasons = []
    for data in candidates:
        try:
            fed_model = FedModel(model, graph, with_fitting_sizes(graph, data, evaluator), evaluator)
            if data is not candidates[-1]:
                deque(fed_model.walk(), maxlen=0)
            return fed_model
        except (ModelError, Unsupported, UsageError) as error:
            reasons.append(str(error))
    return reasons[0]


def _tried_steps(survey: UseSurvey, first: FedModel) -> tuple[list[tuple[FedModel, EvaluationRecord]], str]:
    """Tries the model's nodes, and a decoder's again in one decode step.

    It returns the runs that reached the last node, and the reason if one did not.
    """
    steps: list[tuple[FedModel, EvaluationRecord]] = []
    try:
        steps.append((first, record := survey.try_nodes(first)))
        if second := first.after(record.values):
            steps.append((second, survey.try_nodes(second)))
    except (ModelError, Unsupported, UsageError) as error:
        return steps, str(error)
    return steps, ""


def _batch_report(steps: Sequence[FedModel]) -> BatchReport:
    """Searches the first step, and the next too if it takes another branch."""
    step = steps[0].data.step
    report = BatchReport()
    for fed_model in steps if step and step.decoder.has_branches else steps[:1]:
        try:
            report = BatchSearch(fed_model).run()
        except (ModelError, Unsupported, UsageError) as error:
            return BatchReport(stopped=str(error))
        if report.pins:
            break
    return report


def wide_constants(types: InferredTypes) -> Iterator[WideConstant]:
    tensors = [
        tensor for graph in types.graphs for tensor in graph.initializer if tensor.data_type == INT64.code
    ]
    constants = [(tensor.name, from_proto(tensor)) for tensor in tensors]
    constants += [(name, values) for node in types.nodes for name, values in _integer_attributes(node)]
    for name, values in constants:
        wide = values[(values < INT32.min) | (values > INT32.max)]
        if wide.size:
            readers = (f"{node.op_type} {node_name(node)!r}" for node in types.nodes if name in node.input)
            yield WideConstant(name, int(wide[0]), int(wide[:1].astype(np.int32)[0]), tuple(readers))


def _integer_attributes(node: NodeProto) -> Iterator[tuple[str, Array]]:
    for attribute in node.attribute:
        name = (
            node.output[0]
            if node.op_type == "Constant" and node.output
            else f"{node_name(node)}.{attribute.name}"
        )
        if attribute.t.data_type == INT64.code:
            yield name, from_proto(attribute.t)
        else:
            yield name, np.array([attribute.i, *attribute.ints], np.int64)
