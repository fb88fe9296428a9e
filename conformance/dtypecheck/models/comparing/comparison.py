"""Runs two models, or one on two backends, on the same sets of inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from dtypecheck_reference.dtypes import FLOAT16

from ...backends import Backend
from ...backends.outcomes import Status
from ...support.text import counted
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..loading.reading import DataSet
from ..structure.flow import random_values
from .matching import Ports
from .model_pair import LoadedModel, for_second
from .outputs import Distance, Outputs, output_difference, worst_distance
from .results import OutputDifference
from .sides import INTERPRETER, Draws, Side
from .tolerances import coarsest, coarsest_in, tolerance_of


class Run(NamedTuple):
    """Holds the outputs of the two sides for each set of inputs."""

    backends: tuple[Backend | None, Backend | None]  # None stands for the interpreter.
    outputs: list[tuple[Outputs, Outputs]]
    names: Mapping[str, str]  # These outputs are compared, and are paired as in `Ports`.

    @property
    def label(self) -> str:
        labels = (str(backend.spec) if backend else INTERPRETER for backend in self.backends)
        return " against ".join(reversed(dict.fromkeys(labels)))

    def distances(self) -> list[Distance]:
        return [worst_distance(*pair, self.names) for pair in self.outputs]

    def worst(self) -> tuple[Distance, int]:
        """Returns the greatest distance, and the number of the first set that has it."""
        distances = self.distances()
        return max(distances), distances.index(max(distances))


class Refusal(NamedTuple):
    backend: str
    words: str
    is_gap: bool  # The backend lacks an operator or a type, so the model need not be at fault.


class Comparison:
    """Holds one model or two, each with its evaluator, and the first one's sets of inputs."""

    def __init__(
        self,
        models: Sequence[LoadedModel],
        evaluators: Sequence[ModelEvaluator],
        ports: Ports,
        sets: Sequence[DataSet],
        tolerance: float | None,
        enters_branches: bool = True,
    ) -> None:
        self._enters_branches = enters_branches
        self.models, self.ports, self.sets, self._evaluators = models, ports, sets, evaluators
        self._data = [(data, for_second(data, models[-1].graph, ports)) for data in sets]
        self.sides = lru_cache(maxsize=2)(self._sides)  # Each holds all the tensors of a run.
        sides = self.sides(0)
        self.coarsest = coarsest(coarsest_in(side, side.computing) for side in reversed(sides))
        self.has_float16 = self.coarsest is FLOAT16 or any(side.has_float16 for side in sides)
        self.tolerance = tolerance_of(self.coarsest) if tolerance is None else tolerance
        self.random = random_values(models[-1].graph, self._data[0][1].inputs) & ports.outputs.keys()
        self.refusals: list[Refusal] = []

    def fails(self, run: Run) -> bool:
        return run.worst()[0].error(self.tolerance) > self.tolerance

    @cached_property
    def interpreted(self) -> Run:
        outputs = [(self._interpreted(n, 0), self._interpreted(n, 1)) for n in range(len(self.sets))]
        return Run((None, None), outputs, self.ports.outputs)

    def on(self, first: Backend | None, second: Backend) -> Run | None:
        """Returns None if every output is random, or if it has added to `refusals`."""
        names = {name: other for name, other in self.ports.outputs.items() if name not in self.random}
        ours = self._outputs(0, first) if names else None
        theirs = self._outputs(1, second) if ours else None
        return Run((first, second), list(zip(ours, theirs, strict=True)), names) if ours and theirs else None

    def differences(self, run: Run) -> Iterator[OutputDifference]:
        results = [(data.name, *pair) for data, pair in zip(self.sets, run.outputs, strict=True)]
        others = {first: second for second, first in self.ports.outputs.items()}
        graph = self.sides(0)[0].indexed
        for name in dict.fromkeys(port.name for port in graph.graph.outputs):
            if name not in others or others[name] in run.names:
                yield output_difference(name, others.get(name, ""), run.label, results, graph, self.tolerance)

    def _sides(self, number: int) -> tuple[Side, Side]:
        draws: Draws = {}
        parts = zip(self.models, self._data[number], self._evaluators, strict=False)
        sides = [Side(FedModel(x.file.model, x.graph, data, runner), draws) for x, data, runner in parts]
        sides = [side.with_taken_branches() for side in sides] if self._enters_branches else sides
        return sides[0], sides[-1]

    def _interpreted(self, number: int, place: int) -> Outputs:
        """A second model that stops has outputs missing. A first one that stops is bad input."""
        side = self.sides(number)[place]
        outputs = {name: side.values[name] for name in side.outputs if name in side.values}
        if side.failure and (place == 0 or len(self.models) == 1):
            raise side.failure
        return outputs

    def _outputs(self, place: int, backend: Backend | None) -> list[Outputs] | None:
        if backend is None:
            return [self._interpreted(number, place) for number in range(len(self.sets))]
        model = self.models[-place]
        model.file.point_out_to([backend])
        feeds, names = [pair[place].inputs for pair in self._data], [x.name for x in model.graph.outputs]
        outcome = backend.execute_runs(model.file.model.SerializeToString(), feeds)
        if outcome.status is Status.RAN and len(outcome.outputs) == len(names) * len(feeds):
            starts = range(0, len(outcome.outputs), len(names))
            return [dict(zip(names, outcome.outputs[start:], strict=False)) for start in starts]
        why = " ".join(outcome.message.split())[:300] or f"it gave {counted(len(outcome.outputs), 'output')}"
        is_gap = outcome.status in (Status.DECLINED, Status.UNCARRIED)
        self.refusals.append(
            Refusal(str(backend.spec), f"{backend.spec} does not run {model.label}: {why}", is_gap)
        )
        return None
