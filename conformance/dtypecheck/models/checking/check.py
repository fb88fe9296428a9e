"""Runs `check` on a user's model, for each of its sets of inputs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.errors import InvalidInput, TooLarge, TypeConflict
from dtypecheck_reference.graphs.sorting import sort_nodes
from dtypecheck_reference.mapping.maps import closing_maps

from ...backends import Backend
from ...backends.spec import specs_of
from ...judging.health import idle_backends
from ...judging.results import Tally
from ...runner.examiner import described
from ...support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ..evaluating.evaluator import ModelEvaluator, UnknownOperator
from ..evaluating.fed_model import FedModel
from ..evaluating.sizes import with_fitting_sizes
from ..loading.inputs import data_sets, given_inputs
from ..loading.reading import DataSet, read_data_sets, read_model
from ..setups import setups_of
from ..structure.foreign import load_any_model
from .early_graphs import EarlyGraphs
from .load_refusal import refusal_of
from .node_check import NodeCheck
from .notes import UNSORTED, CheckNotes
from .overflows import with_effects
from .parts import CheckContext, JudgedPart
from .ranges import narrow_types
from .results import CheckReport, CheckResult, ResultCollector
from .sessions import OneSessionCheck
from .whole_graph import WholeGraphCheck


class Interrupted(KeyboardInterrupt):
    """The user has stopped a check. Its `report` has what had been judged by then."""

    def __init__(self, report: CheckReport) -> None:
        super().__init__()
        self.report = report


class _OutOfTime(Exception):
    pass


class CheckedModel:
    """Loads a model and its sets of inputs, so that bad files are refused before any backend starts."""

    def __init__(
        self,
        path: Path,
        inputs: Sequence[str] = (),
        dims: Mapping[str, Sequence[int]] | None = None,
        seed: int = 0,
    ) -> None:
        self.path, self.seed = path, seed
        self.file = read_model(path)
        self.model = self.file.model
        self.notes = CheckNotes(warnings=[UNSORTED] if sort_nodes(self.model) else [])
        self.graph = load_any_model(self.model)
        stored, given = read_data_sets(path, self.model), given_inputs(self.graph, inputs)
        self.data_sets = list(data_sets(self.graph, stored, given, dims or {}, seed))

    def parts(
        self,
        backends: Sequence[Backend],
        progress: Callable[[int, float], None] = lambda parts, share: None,
        *,
        every_node: bool = False,
        as_if: Collection[DType] = (),
        early: bool = False,
    ) -> Iterator[JudgedPart]:
        """Yields the judged parts and adds to `notes`. `progress` is called between steps, and may raise.

        They come in graph order, except that with `early` a rewriter's whole graph comes first.
        """
        count, number, sessions = 0, 0, OneSessionCheck()
        refused: list[tuple[DataSet, Exception]] = []
        check: NodeCheck | None = None

        def tick() -> None:
            share, step = (check.share_done, check.data.step) if check else (0.0, None)
            share = (step.number + share) / step.count if step else share
            progress(count, (number + share) / len(self.data_sets))

        self.file.point_out_to(backends)
        with ModelEvaluator(self.model, backends) as evaluator:
            context = CheckContext(backends, evaluator, self.notes, every_node, as_if, tick)
            for number, data in enumerate(self.data_sets):
                try:
                    check = None
                    data = with_fitting_sizes(self.graph, data, evaluator, self.seed, tick)
                    fed_model: FedModel | None = FedModel(self.model, self.graph, data, evaluator, self.seed)
                    while fed_model:
                        if (data := fed_model.data).sizes:
                            self.notes.sizes.append(data.sizes)
                        # Windows get only the first set that works: what is fused does not depend on it.
                        check = _node_check(context, fed_model, check, windows=number == len(refused))
                        first = EarlyGraphs(fed_model, backends if early else (), tick)
                        for part in chain(first, check, _whole_graph(check, sessions, first)):
                            count += 1
                            yield part
                            del part  # This frees its tensors.
                        fed_model = fed_model.after(check.record.values)
                except TypeConflict as error:
                    sentence = str(error).rstrip(".")
                    raise UsageError(
                        f"{sentence}; `dtypecheck inspect` shows where each type comes from."
                    ) from error
                except (InvalidInput, TooLarge) as error:
                    self.notes.sizes = [sizes for sizes in self.notes.sizes if sizes is not data.sizes]
                    if not (data.step and data.step.number):
                        refused.append((data, error.with_traceback(None)))
                    self.notes.warnings.append(f"The model cannot run on {data.id_of('')}: {error}")
        if len(refused) == len(self.data_sets):
            raise _refusal(*refused[0])
        for backend in backends:
            tick()
            yield from sessions.parts(backend)


def _node_check(
    context: CheckContext, fed_model: FedModel, before: NodeCheck | None, windows: bool
) -> NodeCheck:
    """Starts a check that asks nothing which the decoder's step `before` it has cleared."""
    step = fed_model.data.step
    # Only a merged decoder has other nodes to fuse in a later step.
    is_new = before is None or bool(step and step.decoder.has_branches and step.number == 1)
    check = NodeCheck(context, fed_model, windows=windows and is_new)
    if before:
        check.shared = replace(before.shared, runs_whole=check.shared.runs_whole)
    return check


def _whole_graph(check: NodeCheck, sessions: OneSessionCheck, first: EarlyGraphs) -> Iterator[JudgedPart]:
    context, fed_model = check.context, check.fed_model
    whole = first.whole or WholeGraphCheck(fed_model, check.record, context.tick, check.margins)
    is_any_judged = len(check.indexed.unjudged) < max(len(check.graph.nodes), 1)
    for backend in context.backends:
        if backend in first.departures:
            if (start := first.departures[backend]) is not None and not check.failed[backend]:
                yield from check.again_up_to(check.indexed.producers[start], backend)
            continue
        for number, part in enumerate(whole.parts(backend)):
            assert part.graph is not None
            if not number:
                sessions.note(part)
            if part.graph.start is not None and not check.failed[backend]:
                yield from check.again_up_to(check.indexed.producers[part.graph.start], backend)
            # With no node judged, a backend is only compared with itself.
            if is_any_judged or part.is_an_obstacle:
                yield check.with_excuse(part, backend)
    yield from whole.stored()
    context.notes.ranges += with_effects(
        check.ranges, fed_model, check.record, whole.evaluations, context.tick
    )


def _refusal(data: DataSet, error: Exception) -> Exception:
    if not (data.free and isinstance(error, InvalidInput)):
        return error
    sizes = ", ".join(f"{name}={size}" for name, size in data.sizes.items())
    return UsageError(
        f"{error} That is with {sizes}, and no sizes that fit were found; try --dim or --input."
    )


@closing_maps()
def check(
    model: str | PathLike[str],
    backends: Sequence[str] | None = None,
    *,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT * 4,
    seconds: float | None = None,
    every_node: bool = False,
    as_if: Collection[str] = (),
    progress: Callable[[int, float], None] = lambda parts, share: None,
    on_result: Callable[[CheckResult], None] = lambda result: None,
) -> CheckReport:
    """Judges backends on a model file or ONNX test folder. `inputs` are `NAME=FILE` texts.

    Each of `backends` must run the whole model; without any, one of the default backends must.
    After `seconds` it returns what it has. A KeyboardInterrupt has that as its `report`.
    """
    if math.isnan(seconds or 0):
        raise UsageError("--seconds takes a number of seconds.")
    deadline, share_done = time.monotonic() + (math.inf if seconds is None else seconds), 0.0
    specs = specs_of(DEFAULT_BACKENDS if backends is None else backends)
    narrow = narrow_types([as_if] if isinstance(as_if, str) else as_if)
    checked, collector = (
        CheckedModel(Path(model), inputs, dims, seed),
        ResultCollector(are_named=backends is not None),
    )
    if narrow and any(data.generated for data in checked.data_sets):
        checked.notes.warnings.append(
            "Ranges depend on the inputs, and some were generated; give real ones with --input."
        )

    def tick(parts: int, share: float) -> None:
        nonlocal share_done
        progress(parts, share_done := share)
        if time.monotonic() >= deadline:
            raise _OutOfTime

    def stopped(why: str) -> CheckReport:
        where = f"after {int(share_done * 100)}% of the nodes" if share_done < 1 else "after the last node"
        return replace(collector.report(checked.notes), stopped=f"{why} {where}")

    with ExitStack() as stack:
        try:
            started = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
            collector.backends = tuple(map(described, started))
            parts = checked.parts(started, tick, every_node=every_node, as_if=narrow, early=True)
            for result in filter(None, map(collector.add, parts)):
                on_result(result)
        except UnknownOperator as error:
            inputs_made = checked.data_sets[0].inputs
            refusals = [refusal_of(checked.model, inputs_made, backend) for backend in started]
            if backends is None or not any(refusals):
                raise
            for part in filter(None, refusals):
                collector.add(part)
            return replace(collector.report(checked.notes), stopped=str(error).rstrip("."))
        except _OutOfTime:
            return stopped(f"the {seconds:g} s of --seconds ended")
        except KeyboardInterrupt:
            raise Interrupted(stopped("interrupted")) from None
        report = collector.report(checked.notes)
        tallies = [Tally.of(one for one in report.judged if one.backend == str(spec)) for spec in specs]
        idle = idle_backends(zip(started, tallies, strict=True))
        return replace(report, idle=idle, setups=setups_of(started, checked.model))
