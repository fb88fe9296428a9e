"""Runs `compare`: the outputs on the backends first, and then the nodes on the set that differs most."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

from dtypecheck_reference.mapping.maps import closing_maps

from ...backends import Backend
from ...backends.spec import specs_of
from ...runner.examiner import described
from ...support.defaults import DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ...support.limits import checked
from ...support.text import listed
from ..evaluating.evaluator import ModelEvaluator
from ..loading.reading import ModelFile, read_model
from ..setups import setups_of
from ..spread.drift import error_text
from .comparison import Comparison, Run
from .examination import Examination
from .explaining import explanation_of
from .model_pair import LoadedModel, input_sets, paired_ports
from .results import CompareReport, Suspect
from .sides import Side
from .suspects import guessed_suspects, harmless_suspects, verified_suspects

DEFAULT_BACKEND = "onnxruntime"


@closing_maps()
def compare(
    first: str | PathLike[str],
    second: str | PathLike[str] | None = None,
    backends: Sequence[str] = (),
    *,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    tolerance: float | None = None,
    verify: bool = True,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT * 4,
) -> CompareReport:
    """Compares two models, or one on two backends. The first is taken to be right.

    `inputs` are the texts of `--input`. Without `verify`, suspects are ranked by their own error alone.
    """
    tolerance = tolerance and checked("tolerance", tolerance)
    specs = specs_of(backends)
    if len(specs) > 2:
        raise UsageError("compare takes at most two backends, one for each side.")
    paths = [Path(path) for path in (first, second) if path is not None]
    models = [LoadedModel(str(path), read_model(path)) for path in paths]
    with ExitStack() as stack:
        named = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
        if rewriter := next((backend for backend in named if backend.rewriter), None):
            if len(models) > 1 or sum(bool(backend.rewriter) for backend in named) > 1:
                raise UsageError(f"{rewriter.spec} writes the second model, so there cannot be another.")
            named.remove(rewriter)
            models.append(_rewritten(models[0], rewriter))
        started = named or [stack.enter_context(Backend(specs_of(DEFAULT_BACKEND)[0], timeout=timeout))]
        ports = paired_ports(models[0].graph, models[-1].graph)
        evaluators = [stack.enter_context(ModelEvaluator(one.file.model, started)) for one in models]
        sets = input_sets(
            list(zip(paths, models, strict=False)), ports, inputs, dims or {}, evaluators[0], seed
        )
        comparison = Comparison(models, evaluators, ports, sets, tolerance)
        runs = _runs(comparison, started, are_named=bool(named))
        refusals = {x.backend: x.words for x in comparison.refusals if named or not (x.is_gap and runs)}
        report = CompareReport(
            models[0].label,
            models[-1].label,
            comparison.tolerance,
            comparison.coarsest.name if tolerance is None else "",
            len(sets),
            tuple(output for run in runs for output in comparison.differences(run)),
            refusals,
            notes=(
                *(x.words for x in comparison.refusals if x.backend not in refusals),
                *_notes(comparison, runs),
            ),
            backends=tuple(map(described, started)),
            setups=(
                *setups_of(started[:-1], models[0].file.model),
                *setups_of(started[-1:], models[-1].file.model),
            ),
        )
        return _with_nodes(report, comparison, runs, verify)


def _rewritten(model: LoadedModel, rewriter: Backend) -> LoadedModel:
    outcome = rewriter.execute_runs(model.file.model.SerializeToString(), [])
    if outcome.rewritten is None:
        raise UsageError(f"{rewriter.spec} does not rewrite {model.label}: {outcome.message[:300]}")
    return LoadedModel(f"{model.label} after {rewriter.spec}", ModelFile(outcome.rewritten.model, None, ()))


def _runs(comparison: Comparison, backends: Sequence[Backend], are_named: bool) -> list[Run]:
    """Runs both sides on the backends, and two models on the interpreter too where those tell too little."""
    is_pair = len(comparison.models) > 1
    if not is_pair and comparison.random == comparison.ports.outputs.keys():
        raise UsageError("Every output of the model is random, so no two backends give the same.")
    run = comparison.on(backends[0] if is_pair or backends[1:] else None, backends[-1])
    # The default backend may hide what float16 does elsewhere.
    is_needed = run is None or comparison.random or (comparison.has_float16 and not are_named)
    return list(filter(None, [run, comparison.interpreted if is_pair and is_needed else None]))


def _notes(comparison: Comparison, runs: Sequence[Run]) -> Iterator[str]:
    is_pair = len(comparison.models) > 1
    for what, names in zip(("input", "output"), comparison.ports, strict=True):
        if pairs := [f"{first!r} with {second!r}" for second, first in names.items() if first != second]:
            yield f"By their order, it pairs the {what} {listed(pairs, 4)}."
    if extra := [
        x.name for x in comparison.models[-1].graph.outputs if x.name not in comparison.ports.outputs
    ]:
        yield f"Only the second model has the output {listed(map(repr, extra), 4)}."
    if comparison.random:
        fate = "is compared on the interpreter alone, with the same draws" if is_pair else "is not compared"
        yield f"What is random {fate}: {listed(map(repr, sorted(comparison.random)), 4)}."
    is_checked = is_pair and comparison.has_float16 and not any(map(comparison.fails, runs))
    if is_checked and not comparison.sides(0)[0].failure and comparison.fails(comparison.interpreted):
        error = error_text(comparison.interpreted.worst()[0].relative)
        yield f"With float16 after each node, as on a GPU, the error is {error}; leave out -b to see why."


def _with_nodes(
    report: CompareReport, comparison: Comparison, runs: Sequence[Run], verify: bool
) -> CompareReport:
    """Adds the suspects of each run that fails, and the error along the model for the first of them."""
    failing, notes = list(filter(comparison.fails, runs)), [*report.notes]
    suspects: dict[str, Suspect] = {}
    done: list[tuple[Side, Side]] = []
    for run in failing or runs[:1]:
        number = run.worst()[1]
        if (side := comparison.sides(number)[0]).values and side.failure:
            notes.append(f"No node is examined, since the interpreter stops: {side.failure}")
            continue
        first, second, ports, tolerance, note = explanation_of(comparison, run, number)
        if (first, second) in done:
            continue
        examination = Examination(first, second, ports, tolerance)
        if not done:
            ours, theirs = examination.unmatched()
            report = replace(
                report, nodes=tuple(examination.node_errors()), examined_set=comparison.sets[number].name
            )
            report = replace(
                report, examined_backend=run.label, unmatched_first=ours, unmatched_second=theirs
            )
        done.append((first, second))
        found, remark = _suspects(examination, run.label, bool(failing), verify)
        suspects |= {one.node: one for one in found if one.node not in suspects}
        stop = second.failure and f"The interpreter stops in the second model: {second.failure}"
        notes += [note, stop or "", remark] if failing else []
    return replace(report, suspects=tuple(suspects.values()), notes=tuple(dict.fromkeys(filter(None, notes))))


def _suspects(examination: Examination, label: str, fails: bool, verify: bool) -> tuple[list[Suspect], str]:
    if not verify:
        return guessed_suspects(examination, label) if fails else [], ""
    return verified_suspects(examination, label) if fails else (harmless_suspects(examination, label), "")
