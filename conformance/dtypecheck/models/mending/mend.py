"""Runs the steps of `mend` in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.sorting import sort_nodes
from dtypecheck_reference.limits import MAX_RANK
from dtypecheck_reference.mapping.maps import closing_maps

from ...backends import Backend
from ...backends.spec import specs_of
from ...judging.inferred_types import InferredTypes
from ...support.defaults import DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ...support.files import check_writable
from ...support.limits import checked
from ...support.text import counted
from ..checking.whole_graph import WholeGraphCheck
from ..element_types.reconciling import InsertedCast, reconcile
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..evaluating.sizes import with_fitting_sizes
from ..inspecting.inspect import wide_constants
from ..loading.inputs import data_sets, given_inputs, resized, unnamed_dimension
from ..loading.reading import DataSet, is_text, own_files, read_data_sets, read_model
from ..loading.saving import save_model
from ..setups import setups_of
from ..spread.drift import distance_text
from ..spread.evaluations import record_evaluation
from ..spread.float32 import all_in_float32, with_float32
from ..structure.foreign import load_any_model
from .batch_size import free_batch_size
from .changes import MendEntry, MendKind, MendReport
from .evidence import Disagreement, outputs_of, same_outputs
from .float16_overflow import has_float16, keep_in_float32
from .output_casts import overflowing_outputs
from .precision import PrecisionGoal, near_original
from .replacing import rename_numbers, replace_obstacles
from .sentinels import clamp_sentinels


@closing_maps()
def mend(
    model: str | PathLike[str],
    output: str | PathLike[str],
    backends: Sequence[str] = (),
    *,
    free_batch: bool = False,
    float16: bool = False,
    original: str | PathLike[str] | None = None,
    tolerance: float | None = None,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT * 4,
) -> MendReport:
    """Writes the mended model to `output`, unless it cannot be shown to compute what `model` does.

    With `float16` it is converted, and with `original` its suspects are restored, to within `tolerance`.
    """
    if float16 and original:
        raise UsageError("--float16 converts the model itself, so it cannot go with --original.")
    if tolerance is not None and not (float16 or original):
        raise UsageError("--tolerance needs --float16 or --original.")
    tolerance = tolerance and checked("tolerance", tolerance)
    source = Path(original) if original else None
    path, target, report = Path(model), Path(output), MendReport()
    specs, (proto, _, external) = specs_of(backends), read_model(path)
    if is_text(target):
        raise UsageError(f"mend writes a binary model, so {target} should end in .onnx.")
    refuse_overwriting(target, [path, source], inputs)
    stored, (proto, casts) = read_data_sets(path, proto), _made_valid(proto, report)
    if report.not_mended:
        return report
    with ExitStack() as stack:
        started = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
        if is_narrowed := float16 or bool(source):
            goal = PrecisionGoal(source, tolerance, inputs, dims or {}, seed, timeout)
            proto, sets = near_original(path, proto, goal, started, report)
            graph = load_any_model(proto)
        else:
            graph = load_any_model(proto)
            sets = list(data_sets(graph, stored, given_inputs(graph, inputs), dims or {}, seed))
        before = [port.name for port in graph.inputs]
        if renamings := rename_numbers(proto, started):
            report.changes += renamings
            graph = load_any_model(proto)
            sets = [
                _renamed(x, dict(zip(before, (port.name for port in graph.inputs), strict=True)))
                for x in sets
            ]
        evaluator = stack.enter_context(ModelEvaluator(proto, started))
        if not is_narrowed:
            sets = [with_fitting_sizes(graph, data, evaluator, seed) for data in sets]
            sets += _second_set(FedModel(proto, graph, sets[0], evaluator, seed))
        originals = [FedModel(proto, graph, data, evaluator, seed) for data in sets]
        report.not_mended += (overflowing := list(overflowing_outputs(originals, casts)))
        mended = None if overflowing else _Mender(originals, started, report, is_narrowed).run(free_batch)
        report.setups = setups_of(started, mended)
    if mended is not None:
        data = save_model(mended, target, _input_files([path, source], inputs), bool(external))
        report.written, report.external_data = True, str(data) if data else None
    return report


def _second_set(first: FedModel) -> list[DataSet]:
    """Returns a decoder's next step, since its prefill reads no cache, or else other generated inputs."""
    data = first.data
    if data.step and data.step.count > 1 and (second := first.after(outputs_of(first).values)):
        return [second.data]
    return [resized(first.graph, data, {}, first.seed + 1)] if data.generated else []


def refuse_overwriting(target: Path, models: Sequence[Path | None], inputs: Sequence[str]) -> None:
    if target.exists() and any(file.samefile(target) for file in _input_files(models, inputs)):
        raise UsageError(f"{target} is one of the inputs, which mend never overwrites.")
    check_writable(target)


def _input_files(models: Sequence[Path | None], inputs: Sequence[str]) -> list[Path]:
    files = [Path(text[n + 1 :]) for text in inputs for n in range(-1, len(text)) if n < 0 or text[n] == "="]
    files += [file for folder in files if folder.name and folder.is_dir() for file in folder.iterdir()]
    files += (file for model in models if model for file in own_files(model))
    return [file for file in files if file.is_file()]


def _made_valid(model: ModelProto, report: MendReport) -> tuple[ModelProto, list[InsertedCast]]:
    if sort_nodes(model):
        report.changes.append(MendEntry(MendKind.FORM, "", "the nodes are in topological order"))
    if model.functions:
        report.changes.append(
            MendEntry(MendKind.FORM, "", f"{counted(len(model.functions), 'local function')} inlined")
        )
        model = inline_local_functions(model)
    for cast in (casts := reconcile(model)):
        detail = f"{cast.tensor!r} is cast from {cast.source} to {cast.target}"
        report.changes.append(MendEntry(MendKind.CAST, cast.node, detail))
    for conflict in InferredTypes(model).conflicts():
        detail = f"{conflict.node}: {conflict.problem} No Cast resolves that without loss"
        report.not_mended.append(MendEntry(MendKind.CAST, "", detail))
    return model, casts


def _renamed(data: DataSet, names: Mapping[str, str]) -> DataSet:
    inputs = {names[name]: value for name, value in data.inputs.items()}
    axes = {
        unnamed_dimension(old, n): unnamed_dimension(new, n)
        for old, new in names.items()
        for n in range(MAX_RANK)
    }
    sizes = {axes.get(symbol, symbol): size for symbol, size in data.sizes.items()}
    free = tuple(axes.get(symbol, symbol) for symbol in data.free)
    return DataSet(data.name, inputs, {}, sizes, free, tuple(names[name] for name in data.generated))


class _Mender:
    def __init__(
        self,
        originals: Sequence[FedModel],
        backends: Sequence[Backend],
        report: MendReport,
        is_narrowed: bool,
    ) -> None:
        self._is_narrowed = is_narrowed  # Then `originals` have been brought near their own original.
        self._originals, self._backends, self._report = originals, backends, report
        self._model = deepcopy(originals[0].model)
        self._batch: FedModel | None = None

    def run(self, free_batch: bool) -> ModelProto | None:
        report = self._report
        report.changes += clamp_sentinels(self._model)
        for one in wide_constants(InferredTypes(self._model)):
            detail = f"{one.value} would wrap in int32, and is not known to mean 'to the end'"
            report.notes.append(MendEntry(MendKind.SENTINEL, one.name, detail))
        for original in self._originals if not self._is_narrowed and has_float16(self._originals[0]) else ():
            keep_in_float32(original.with_model(self._model), report)
        if free_batch and (batch := free_batch_size(self._fed_models()[0], report)):
            self._batch, self._model = batch, batch.model
        if self._backends:
            self._model = replace_obstacles(self._fed_models()[0], self._backends, report)
        report.not_mended = list(dict.fromkeys(report.not_mended))
        try:
            if not self._is_narrowed:
                report.evidence.insert(0, self._compared())
            elif self._model != self._originals[0].model:
                report.evidence.append(self._compared())
        except (Disagreement, ModelError) as error:
            report.not_mended.append(
                MendEntry(MendKind.PROOF, "", f"the changes do not keep the results: {error}")
            )
            return None
        self._run_on_backends()
        return self._model

    def _fed_models(self) -> list[FedModel]:
        first = self._originals[0].with_model(self._model)
        return [replace(first, data=original.data) for original in self._originals]

    def _compared(self) -> str:
        kinds, old = {change.kind for change in self._report.changes}, list(self._originals)
        sets = f"on {counted(len(old), 'set')} of inputs"
        subject = "the old model with its Casts" if MendKind.CAST in kinds else "the old model"
        subject = "the model before the later changes" if self._is_narrowed else subject
        if self._model == old[0].model:
            for fed_model in old:
                outputs_of(fed_model)
            return f"the interpreter runs the model {sets}"
        if MendKind.FLOAT16 in kinds:
            wide, subject = old[0].with_model(all_in_float32(old[0].model)), f"{subject} in float32"
            inputs = ({name: with_float32(x) for name, x in one.data.inputs.items()} for one in old)
            old = [wide.with_inputs(one) for one in inputs]
        closeness, notes = same_outputs(old, self._fed_models())
        self._report.notes += notes
        return f"{sets}, the new model gives what {subject} gives, {closeness}"

    def _run_on_backends(self) -> None:
        """Notes whether each backend runs the whole new model within its spread, as `check` asks."""
        subjects = {"the new model": self._fed_models()[0]}
        if self._batch:
            subjects["that batch"] = self._batch.with_model(self._model)
        for what, fed_model in subjects.items() if self._backends else ():
            whole = WholeGraphCheck(fed_model, record_evaluation(fed_model))
            for backend in self._backends:
                parts = list(whole.parts(backend))
                part = next((part for part in parts if part.is_an_obstacle), parts[-1])
                result, facts = part.result, part.graph
                if part.is_an_obstacle:
                    detail = f"{backend.spec} gets {result.verdict} on the whole of {what}: {result.detail}"
                    self._report.not_mended.append(MendEntry(MendKind.BACKEND, "".join(part.nodes), detail))
                elif facts and facts.drift and result.constrained:
                    distance = distance_text(facts.drift.relative, facts.spread)
                    self._report.evidence.append(f"{backend.spec} runs {what}, with {distance}")
                else:
                    remark = f"; {result.detail}" if result.detail else ""
                    self._report.evidence.append(f"{backend.spec} runs {what}{remark}")
