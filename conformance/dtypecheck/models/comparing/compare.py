"""Runs `compare`: the outputs on the backends first, and then the nodes on the set that differs most."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from dtypecheck_reference.mapping.maps import closing_maps

from ...backends import Backend
from ...backends.outcomes import Status
from ...backends.spec import specs_of
from ...support.defaults import DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ...support.text import counted, listed
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..loading.reading import DataSet, ModelFile, read_model
from ..setups import setups_of
from ..spread.drift import error_text
from ..structure.flow import random_values
from .examination import Examination
from .matching import Ports
from .model_pair import LoadedModel, for_second, input_sets, paired_ports
from .outputs import Distance, Outputs, output_difference, worst_distance
from .results import CompareReport, OutputDifference, Suspect
from .sides import INTERPRETER, Draws, Side
from .suspects import guessed_suspects, verified_suspects
from .tolerances import coarsest, coarsest_in, tolerance_of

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
    check_tolerance(tolerance)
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
        started = named or [stack.enter_context(Backend(DEFAULT_BACKEND, timeout=timeout))]
        ports = paired_ports(models[0].graph, models[-1].graph)
        evaluators = [stack.enter_context(ModelEvaluator(one.file.model, started)) for one in models]
        sets = input_sets(
            list(zip(paths, models, strict=False)), ports, inputs, dims or {}, evaluators[0], seed
        )
        comparison = Comparison(models, evaluators, ports, sets, tolerance)
        one_side = None if len(models) == len(started) == 1 else started[0]
        report = comparison.report(one_side, started[-1], are_named=bool(named), verify=verify)
        return replace(report, setups=setups_of(started, models[-1].file.model))


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UsageError(f"--tolerance takes a relative error of 0 or more, such as 0.001, not {tolerance}.")


def _rewritten(model: LoadedModel, rewriter: Backend) -> LoadedModel:
    outcome = rewriter.execute_runs(model.file.model.SerializeToString(), [])
    if outcome.rewritten is None:
        raise UsageError(f"{rewriter.spec} does not rewrite {model.label}: {outcome.message[:300]}")
    return LoadedModel(f"{model.label} after {rewriter.spec}", ModelFile(outcome.rewritten.model, None, ()))


class Run(NamedTuple):
    """Holds the outputs of the two sides for each set of inputs. None stands for the interpreter."""

    backends: tuple[Backend | None, Backend | None]
    outputs: list[tuple[Outputs, Outputs]]
    names: Mapping[str, str]  # These outputs are compared, as `Ports` has them.

    @property
    def label(self) -> str:
        labels = (str(backend.spec) if backend else INTERPRETER for backend in self.backends)
        return " against ".join(reversed(dict.fromkeys(labels)))

    def worst(self) -> tuple[Distance, int]:
        """Returns the greatest distance, and the number of the first set that has it."""
        distances = [worst_distance(*pair, self.names) for pair in self.outputs]
        return max(distances), distances.index(max(distances))


class Comparison:
    """Holds one model or two, with their sets of inputs."""

    def __init__(
        self,
        models: Sequence[LoadedModel],
        evaluators: Sequence[ModelEvaluator],
        ports: Ports,
        sets: Sequence[DataSet],
        tolerance: float | None,
    ) -> None:
        self.models, self.ports, self.sets, self._evaluators = models, ports, sets, evaluators
        self._data = [(data, for_second(data, models[-1].graph, ports)) for data in sets]
        self.sides = lru_cache(maxsize=2)(self._sides)  # Each holds all the tensors of a run.
        self._dtype = coarsest(coarsest_in(side, side.computing) for side in reversed(self.sides(0)))
        self.tolerance = tolerance_of(self._dtype) if tolerance is None else tolerance
        self._is_given = tolerance is not None
        self._notes: list[str] = []
        self._not_run: dict[str, str] = {}

    def _sides(self, number: int) -> tuple[Side, Side]:
        parts = zip(self.models, self._data[number], self._evaluators, strict=False)
        draws: Draws = {}
        sides = [
            Side(FedModel(x.file.model, x.graph, data, evaluator), draws) for x, data, evaluator in parts
        ]
        return sides[0], sides[-1]

    def report(self, first: Backend | None, second: Backend, are_named: bool, verify: bool) -> CompareReport:
        runs = self.runs(first, second, are_named)
        self._note_ports()
        report = CompareReport(
            self.models[0].label,
            self.models[-1].label,
            self.tolerance,
            "" if self._is_given else self._dtype.name,
            len(self.sets),
            tuple(output for run in runs for output in self._differences(run)),
            self._not_run,
        )
        failing = [run for run in runs if self.fails(run)]
        if not runs and len(self.models) > 1:  # The interpreter may show why a backend refuses a model.
            runs = [self._interpreted()]
            failing = [run for run in runs if self.fails(run)]
        examined: list[Examination] = []
        suspects: dict[str, Suspect] = {}
        for run in failing or runs[:1]:
            number = run.worst()[1]
            if (examination := self._examination(run, number, examined)) is None:
                continue
            if not examined:
                nodes, (ours, theirs) = tuple(examination.node_errors()), examination.unmatched()
                report = replace(report, examined_set=self.sets[number].name, nodes=nodes)
                report = replace(report, unmatched_first=ours, unmatched_second=theirs)
            examined.append(examination)
            for suspect in self._suspects(examination, run.label, verify) if failing else ():
                suspects.setdefault(suspect.node, suspect)
        return replace(report, suspects=tuple(suspects.values()), notes=tuple(dict.fromkeys(self._notes)))

    def fails(self, run: Run) -> bool:
        return run.worst()[0].error(self.tolerance) > self.tolerance

    def runs(self, first: Backend | None, second: Backend, are_named: bool) -> list[Run]:
        """Runs both sides on the backends, and on the interpreter too where those do not tell enough."""
        is_pair, names = len(self.models) > 1, dict(self.ports.outputs)
        drawn = random_values(self.models[-1].graph, self._data[0][1].inputs) & names.keys()
        if drawn:
            names = {name: other for name, other in names.items() if name not in drawn}
            fate = (
                "is compared on the interpreter alone, with the same draws" if is_pair else "is not compared"
            )
            self._notes.append(f"What is random {fate}: {listed(map(repr, sorted(drawn)), 4)}.")
            if not (names or is_pair):
                raise UsageError("Every output of the model is random, so no two backends give the same.")
        may_decline = is_pair and not are_named
        ours = self._outputs(0, first, may_decline) if names else None
        theirs = self._outputs(1, second, may_decline) if ours else None
        runs = [Run((first, second), list(zip(ours, theirs, strict=True)), names)] if ours and theirs else []
        is_narrow = is_pair and any(side.has_float16 for side in self.sides(0))
        if is_pair and (drawn or (may_decline and (is_narrow or not (runs or self._not_run)))):
            runs.append(self._interpreted())
        elif is_narrow and runs and not self.fails(runs[0]):
            strict = self._interpreted().worst()[0].error(self.tolerance)
            if strict > self.tolerance:
                self._notes.append(
                    f"Where every node rounds to float16, as on a GPU, the error is {error_text(strict)}."
                    " Leave out -b to see why."
                )
        return runs

    def _interpreted(self) -> Run:
        outputs = [
            (self._of(first), self._of(second)) for first, second in map(self.sides, range(len(self.sets)))
        ]
        return Run((None, None), outputs, self.ports.outputs)

    def _of(self, side: Side) -> Outputs:
        outputs = {name: side.values[name] for name in side.outputs if name in side.values}
        if side.failure and side.graph is self.models[0].graph:
            raise side.failure
        return outputs

    def _outputs(self, place: int, backend: Backend | None, may_decline: bool) -> list[Outputs] | None:
        """Runs one side on all sets, or notes why it does not run."""
        if backend is None:
            return [self._of(self.sides(number)[place]) for number in range(len(self.sets))]
        model = self.models[-place]
        model.file.point_out_to([backend])
        feeds, names = [pair[place].inputs for pair in self._data], [x.name for x in model.graph.outputs]
        outcome = backend.execute_runs(model.file.model.SerializeToString(), feeds)
        if outcome.status is Status.RAN and len(outcome.outputs) == len(names) * len(feeds):
            starts = range(0, len(outcome.outputs), len(names))
            return [dict(zip(names, outcome.outputs[start:], strict=False)) for start in starts]
        message = (
            " ".join(outcome.message.split())[:300] or f"it gave {counted(len(outcome.outputs), 'output')}"
        )
        words = f"{backend.spec} does not run {model.label}: {message}"
        if may_decline and outcome.status in (Status.DECLINED, Status.UNCARRIED):
            self._notes.append(words)
        else:
            self._not_run[str(backend.spec)] = words
        return None

    def _differences(self, run: Run) -> Iterator[OutputDifference]:
        results = [(data.name, *pair) for data, pair in zip(self.sets, run.outputs, strict=True)]
        others = {first: second for second, first in self.ports.outputs.items()}
        first = self.sides(0)[0]
        for name in dict.fromkeys(first.outputs):
            if name not in others or others[name] in run.names:
                yield output_difference(
                    name, others.get(name, ""), run.label, results, first.indexed, self.tolerance
                )

    def _note_ports(self) -> None:
        for what, names in zip(("input", "output"), self.ports, strict=True):
            pairs = [f"{first!r} with {second!r}" for second, first in names.items() if first != second]
            if pairs:
                self._notes.append(f"By their order, it pairs the {what} {listed(pairs, 4)}.")
        if extra := [x.name for x in self.models[-1].graph.outputs if x.name not in self.ports.outputs]:
            self._notes.append(f"Only the second model has the output {listed(map(repr, extra), 4)}.")

    def _examination(self, run: Run, number: int, done: Sequence[Examination]) -> Examination | None:
        """Chooses two sides whose difference is the one that the run shows.

        That is either how the two models compute on the interpreter, or how a backend departs from it.
        """
        sides, observed = self.sides(number), run.outputs[number]
        if sides[0].failure:
            self._notes.append(f"No node is examined, since the interpreter stops: {sides[0].failure}")
            return None

        def departure(reading: Side, outputs: Outputs, place: int) -> Distance:
            names = run.names.keys() if place else run.names.values()
            return worst_distance(reading.values, outputs, {name: name for name in names})

        def reading(place: int) -> Side:
            side, outputs = sides[place], observed[place]
            if run.backends[place] is None or not side.has_float16:
                return side
            return min(side, side.widened, key=lambda one: departure(one, outputs, place))

        first, second = reading(0), reading(1)
        ports = Ports(self.ports.inputs, run.names)
        shown = worst_distance(*observed, run.names).error(self.tolerance)
        explained = worst_distance(first.values, second.values, run.names).error(self.tolerance)
        is_explained = explained > min(shown / 2, 0.5) and explained > self.tolerance
        if is_explained and len(self.models) == 1:
            first, second = sides[0].widened, sides[0]
        elif not is_explained and (shown > self.tolerance or len(self.models) == 1):
            readings = (first, second)
            places = [place for place in (1, 0) if run.backends[place]]
            place = max(places, key=lambda place: departure(readings[place], observed[place], place))
            backend, side = run.backends[place], sides[place]
            assert backend is not None
            first, second = readings[place], side.on(backend)
            outputs = run.names.keys() if place else run.names.values()
            ports = Ports({x: x for x in side.fed.data.inputs}, {x: x for x in outputs})
            if shown > self.tolerance and (len(self.models) > 1 or all(run.backends)):
                where = f" on {self.models[-place].label}" if len(self.models) > 1 else ""
                self._notes.append(f"It is {backend.spec} that departs from the interpreter{where}.")
        if any((one.first, one.second) == (first, second) for one in done):
            return None
        if second.written is not second and not second.backend and shown > self.tolerance:
            self._notes.append(
                f"{run.backends[1] and run.backends[1].spec} keeps float32 between float16 nodes."
                " The interpreter rounds after each, as a GPU does."
            )
        return Examination(first, second, ports, self.tolerance)

    def _suspects(self, examination: Examination, label: str, verify: bool) -> list[Suspect]:
        if not verify:
            return guessed_suspects(examination, label)
        suspects, count = verified_suspects(examination, label)
        if count > 2 * max(len(suspects), 4):
            self._notes.append(
                f"On {label}, the error is spread over many nodes: putting right these few is not enough."
            )
        return suspects
