"""Writes the narrow model that is near enough to its original, by putting few of its nodes right."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto, version_converter

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.dtypes import FLOAT16
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS, GraphEditor
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.names import Names
from dtypecheck_reference.graphs.protos import node_name, remove_where
from dtypecheck_reference.graphs.walking import nodes_in, overridable_names, stored_names
from dtypecheck_reference.tensors import to_initializer

from ...backends import Backend
from ...support.errors import UsageError
from ...support.text import counted, listed
from ..comparing.compare import DEFAULT_BACKEND
from ..comparing.comparison import Comparison, Run
from ..comparing.examination import Examination
from ..comparing.kinds import is_product
from ..comparing.model_pair import LoadedModel, for_second, input_sets, paired_ports
from ..comparing.restoring import Restoration
from ..comparing.sides import Side
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..loading.inputs import resized
from ..loading.reading import DataSet, ModelFile, read_model
from ..spread.drift import error_text
from ..structure.foreign import standard_op, with_inner_nodes
from .changes import MendEntry, MendKind, MendReport
from .fewest import Choice, fewest_choices, precautions, tensors_of
from .float16_conversion import in_float16

_MOST_ROUNDS = 6
_FIRST_SETS = 2  # The search starts with the sets that differ most, and takes in each other one that fails.


@dataclass(frozen=True)
class PrecisionGoal:
    """Says what the new model has to come near to. Without an `original`, the model itself is converted."""

    original: Path | None
    tolerance: float | None
    inputs: Sequence[str]
    dims: Mapping[str, Sequence[int]]
    seed: int
    timeout: float


def near_original(
    path: Path, model: ModelProto, goal: PrecisionGoal, backends: Sequence[Backend], report: MendReport
) -> tuple[ModelProto, list[DataSet]]:
    """Returns the new model, and the sets of inputs for it."""
    given = LoadedModel(str(path), ModelFile(model, None, ()))
    original = _original(goal.original, model) if goal.original else given
    ports = paired_ports(original.graph, given.graph)
    required = (port.name for port in original.graph.inputs if port.name not in original.graph.initializers)
    if missing := [name for name in required if name not in ports.inputs.values()]:
        raise UsageError(f"The model lacks the original's input {listed(map(repr, missing), 4)}.")
    with ExitStack() as stack:
        runners = [one for one in backends if not one.rewriter]
        runners = runners or [stack.enter_context(Backend(DEFAULT_BACKEND, timeout=goal.timeout))]

        def evaluator(one: LoadedModel) -> ModelEvaluator:
            return stack.enter_context(ModelEvaluator(one.file.model, runners))

        own = evaluator(original)
        files = [(goal.original or path, original), (path, given)]
        sets = input_sets(files, ports, goal.inputs, goal.dims, own, goal.seed)
        if sets[0].generated:
            sets.append(resized(original.graph, sets[0], {}, goal.seed + 1))

        def compared(new: LoadedModel, tolerance: float | None) -> Comparison:
            return Comparison(
                [original, new], [own, evaluator(new)], ports, sets, tolerance, enters_branches=False
            )

        narrow = given if goal.original else _converted(Side(FedModel(model, given.graph, sets[0], own), {}))
        start = compared(narrow, goal.tolerance)
        search = _Search(start, is_converted=not goal.original)
        for _ in range(_MOST_ROUNDS):
            new = LoadedModel("the new model", ModelFile(search.best_model(), None, ()))
            result = compared(new, start.tolerance)
            runs = [*filter(None, (result.on(one, one) for one in runners)), result.interpreted]
            if not (failing := [run for run in runs if result.fails(run)]) or not search.aim_at(failing):
                break
        report.changes += search.changes(result.sides(0)[1])
        _note_evidence(result, runs, report)
        report.not_mended += () if goal.original else _unconverted(new)
        return new.file.model, [for_second(data, new.graph, ports) for data in sets]


def _original(path: Path, model: ModelProto) -> LoadedModel:
    """Reads the original at the model's opset, since some of its nodes will stand there."""
    file, opset = read_model(path), default_opset(model)
    if default_opset(file.model) != opset:
        try:
            file = ModelFile(version_converter.convert_version(file.model, opset), None, ())
        except (RuntimeError, ValueError, version_converter.ConvertError) as error:
            words = " ".join(str(error).split())[-200:].rstrip(".")
            raise UsageError(f"{path} cannot be brought to the model's opset {opset}: {words}.") from error
    return LoadedModel(str(path), file)


def _converted(side: Side) -> LoadedModel:
    if side.values and side.failure:
        raise side.failure
    return LoadedModel("the model in float16", ModelFile(in_float16(side), None, ()))


class _Search:
    """Keeps the runs on the interpreter that the new model has to pass, and the error to aim at."""

    def __init__(self, comparison: Comparison, is_converted: bool) -> None:
        self._comparison, self._is_converted = comparison, is_converted
        self._target, self._numbers = comparison.tolerance, set[int]()
        self._trials: list[Examination] = []
        self._fixed: dict[frozenset[str], Choice] = {}
        self._chosen: list[Choice] = []
        distances = comparison.interpreted.distances()
        for number in sorted(range(len(distances)), key=distances.__getitem__, reverse=True)[:_FIRST_SETS]:
            self._add_set(number)

    def _add_set(self, number: int) -> None:
        comparison, (first, second) = self._comparison, self._comparison.sides(number)
        self._numbers.add(number)
        for pair in dict.fromkeys([(first, second), (first.widened, second.widened)]):
            self._trials.append(trial := Examination(*pair, comparison.ports, comparison.tolerance))
            if self._is_converted and pair[1] is second:
                self._fixed = {one.tensors: one for one in precautions(trial)} | self._fixed

    def best_model(self) -> ModelProto:
        fixed, trial = list(self._fixed.values()), self._trials[0]
        self._chosen = fixed + fewest_choices(self._trials, self._target, fixed)
        if not self._chosen:
            return trial.second.fed.model
        restoration = Restoration(trial.first, trial.second, trial.matches, tensors_of(self._chosen))
        return _model_of(restoration, trial.second.fed.model, trial.first.fed.model)

    def aim_at(self, failing: Sequence[Run]) -> bool:
        """Takes in what the last model still gets wrong, and tells whether another search may help."""
        if any(trial.error_with(tensors_of(self._chosen)) > self._target for trial in self._trials):
            return False
        distance, number = max(run.worst() for run in failing)
        if number not in self._numbers:
            self._add_set(number)
        else:  # A backend rounds otherwise than the interpreter, so this leaves it room.
            reached = max(trial.error_with(tensors_of(self._chosen)) for trial in self._trials)
            self._target = reached * max(0.95 * self._comparison.tolerance / (distance.relative or 1), 0.5)
        return self._target > 0

    def changes(self, new: Side) -> Iterator[MendEntry]:
        trial, done = self._trials[0], "stays in float32" if self._is_converted else "is as in the original"
        if self._is_converted:
            products = [index for index in new.computing if is_product(new.graph.nodes[index].op)]
            detail = f"{_count_in_float16(new, new.computing)} float nodes run in float16"
            detail += f", and {_count_in_float16(new, products)} products" if products else ""
            yield MendEntry(MendKind.PRECISION, "", detail)
        for one in self._chosen:
            if not one.is_rounding:
                count = len(trial.nodes_of(one.tensors)) - 1
                others = f", with {counted(count, 'node')} beside it" if count else ""
                yield MendEntry(MendKind.PRECISION, one.node, f"{one.op} {done}{others}; {one.reason}")
        for op in dict.fromkeys(one.op for one in self._chosen if one.is_rounding):
            names = [repr(one.node) for one in self._chosen if one.is_rounding and one.op == op]
            detail = f"{op} {done} where its rounding adds too much error: {', '.join(names)}"
            yield MendEntry(MendKind.PRECISION, "", detail)


def _unconverted(model: LoadedModel) -> Iterator[MendEntry]:
    for node in model.graph.nodes:
        if products := sum(is_product(inner.op) for inner in list(with_inner_nodes(node))[1:]):
            detail = (
                f"{standard_op(node)} stays in float32, with the {counted(products, 'product')} inside it"
            )
            yield MendEntry(MendKind.PRECISION, node_name(node.proto), detail)


def _count_in_float16(side: Side, positions: Sequence[int]) -> str:
    nodes = (side.graph.nodes[index] for index in positions)
    dtypes = [side.dtype(node.outputs[0]) for node in nodes if node.op != "Cast"]
    return f"{dtypes.count(FLOAT16):,} of {sum(bool(one and one.is_float) for one in dtypes):,}"


def _model_of(restoration: Restoration, second: ModelProto, first: ModelProto) -> ModelProto:
    editor = GraphEditor(deepcopy(second))
    graph, inputs = editor.graph, overridable_names(second)
    if second.ir_version < FIRST_IR_WITH_CONSTANTS:
        weights = set(stored_names(graph))
        remove_where(graph.input, lambda port: port.name in weights)
    editor.require_ir(max(first.ir_version, FIRST_IR_WITH_CONSTANTS))
    del graph.node[:]
    graph.node.extend(node.proto for node in restoration.nodes)
    graph.initializer.extend(to_initializer(x, name) for name, x in restoration.constants.items())
    editor.prune(inputs)
    for node in restoration.originals:
        for domain in {domain_of(one.domain) for one in nodes_in([node.proto])} - editor.opsets.keys():
            editor.set_opset(node.opsets[domain], domain)
    names = Names()
    for proto in graph.node:  # A node and its restored copy may both be needed.
        proto.name = proto.name and names.fresh(proto.name)
    return editor.model


def _note_evidence(result: Comparison, runs: Sequence[Run], report: MendReport) -> None:
    for run in runs:
        distance = run.worst()[0]
        words = f"on {counted(len(result.sets), 'set')} of inputs on {run.label}, the relative error from the"
        words += f" original is at most {error_text(distance.relative)}"
        if result.fails(run):
            why = (
                f"an output {distance.problem}" if distance.problem else f"that is past {result.tolerance:g}"
            )
            report.not_mended.append(MendEntry(MendKind.PRECISION, "", f"{words}; {why}"))
        else:
            report.evidence.append(f"{words}, within {result.tolerance:g}")
    if result.sets[0].generated:
        words = "ranges depend on the inputs, and some were generated; give real ones with --input"
        report.notes.append(MendEntry(MendKind.PRECISION, "", words))
    report.notes += (MendEntry(MendKind.PRECISION, "", one.words) for one in result.refusals)
