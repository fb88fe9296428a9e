"""Shows, on the interpreter, that a new model computes what the old one did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import FLOAT16
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.spread.limits import Samples
from dtypecheck_reference.tensors import Value

from ...judging.outputs.grading import judge
from ...judging.verdicts import Verdict
from ..comparing.examination import Examination
from ..comparing.matching import Ports
from ..comparing.sides import Draws, Side
from ..comparing.suspects import guessed_suspects
from ..evaluating.fed_model import FedModel
from ..spread.drift import agrees, are_same, drift_of, error_text, have_same_forms
from ..spread.evaluations import USUAL_RUNS, Evaluations, record_evaluation
from ..spread.float32 import is_float16, with_float32
from ..spread.limits import within_spread
from ..spread.records import EvaluationRecord
from ..structure.flow import makes_steps, random_values
from .changes import MendEntry, MendKind


class Disagreement(Exception):
    pass


class EvaluatedOutputs(NamedTuple):
    values: dict[str, Value]
    precisions: dict[str, int]  # These are the bits of the coarsest arithmetic that went into each.


def outputs_of(fed_model: FedModel) -> EvaluatedOutputs:
    record, names = record_evaluation(fed_model), [port.name for port in fed_model.graph.outputs]
    return EvaluatedOutputs(
        {name: record.values[name] for name in names}, {name: record.precision(name) for name in names}
    )


class Closeness:
    """Sums up how close all the pairs of values are that were added to it."""

    def __init__(self, graph: Graph) -> None:
        self._random, self._is_drawn, self._is_exact, self._error = random_values(graph), False, True, 0.0

    def add(
        self, name: str, old: Value, new: Value, precision: int, part: str = "", is_near: bool = False
    ) -> None:
        """Raises if the two values disagree.

        `is_near` says that they are known to differ only by rounding.
        """
        what = f"{part}the output {name!r}"
        if not have_same_forms([old], [new]):
            raise Disagreement(f"{what} has another type or shape")
        if are_same([old], [new]):
            return
        if name in self._random:
            self._is_drawn = True
            return
        error = drift.relative if (drift := drift_of([old], [new])) else 0.0
        if not (is_near or agrees([old], [new], precision)):
            raise Disagreement(
                f"{what} differs" + (f", with a relative error of {error_text(error)}" if error else "")
            )
        self._is_exact, self._error = False, max(self._error, error)

    def __str__(self) -> str:
        words = (
            "bit for bit" if self._is_exact else f"with a relative error of at most {error_text(self._error)}"
        )
        return f"{words}, but for random outputs, which agree in type and shape" if self._is_drawn else words


def same_outputs(old: Sequence[FedModel], new: Sequence[FedModel]) -> tuple[Closeness, list[MendEntry]]:
    """Compares the models' outputs, and raises if they disagree.

    It also returns a note for each node that rounding tips another way in the old model's wider type.
    """
    closeness, notes = Closeness(old[0].graph), list[MendEntry]()
    for before, after in zip(old, new, strict=True):
        ties = _NearTies(before.graph, after.graph)
        ours = record_evaluation(after, ties.note)
        theirs = record_evaluation(before, ties.follow)
        notes += ties.notes
        for name in (port.name for port in after.graph.outputs):
            wanted, precision = _like(ours.values[name], theirs.values[name]), ours.precision(name)
            is_near = agrees([wanted], [ours.values[name]], precision) or _is_in_spread(
                wanted, name, after, ours
            )
            try:
                closeness.add(name, wanted, ours.values[name], precision, is_near=is_near)
            except Disagreement as error:
                raise Disagreement(f"{error}{_cause(before, after, name, ties.notes)}") from None
    return closeness, list(dict.fromkeys(notes))


class _NearTies:
    """Makes the old model in float32 take the steps that the new one takes at near ties, as in float16."""

    def __init__(self, old: Graph, new: Graph) -> None:
        self._old, self._new = old, new
        self._taken: dict[tuple[str, ...], tuple[list[Value], dict[str, Value]]] = {}
        self.notes: list[MendEntry] = []

    def note(self, index: int, values: Mapping[str, Value], outputs: dict[str, Value]) -> dict[str, Value]:
        node = self._new.nodes[index]
        if any(is_float16(values[name]) for name in node.reads) and makes_steps(node, values):
            self._taken[node.outputs] = _operands(node, values), outputs
        return outputs

    def follow(self, index: int, values: Mapping[str, Value], outputs: dict[str, Value]) -> dict[str, Value]:
        node = self._old.nodes[index]
        if node.outputs not in self._taken:
            return outputs
        operands, taken = self._taken[node.outputs]
        taken = {name: _like(outputs[name], value) for name, value in taken.items()}
        is_near_tie = agrees(_operands(node, values), operands, FLOAT16.precision)
        if not is_near_tie or agrees([*outputs.values()], [*taken.values()], FLOAT16.precision):
            return outputs
        detail = (
            f"{node.op} is near a tie, and flips between float16 and float32; it keeps its float16 result"
        )
        self.notes.append(MendEntry(MendKind.FLOAT16, node_name(node.proto), detail))
        return taken


def _operands(node: Node, values: Mapping[str, Value]) -> list[Value]:
    return [with_float32(values[name]) for name in node.inputs if name]


def _like(model: Value, value: Value) -> Value:
    """Returns the value in the float type of `model`, where one of the two is float16."""
    if (
        isinstance(model, np.ndarray)
        and isinstance(value, np.ndarray)
        and (is_float16(model) or is_float16(value))
    ):
        with np.errstate(all="ignore"):
            return value.astype(model.dtype)
    return value


def _is_in_spread(wanted: Value, name: str, fed_model: FedModel, record: EvaluationRecord) -> bool:
    """Tells whether a value is within the spread of a float16 output, with no element left open.

    A long float16 graph loses more than half its bits to rounding.
    """
    if record.precision(name) > FLOAT16.precision:
        return False
    *_, samples = islice(Evaluations(fed_model).growing(), USUAL_RUNS)
    values: Samples[Value] = samples.map(lambda one: one.values.get(name))
    allowed = within_spread(record.values[name], values, record.precision(name), "")
    return judge([allowed], [wanted], [name]).verdict is Verdict.PASS


def _cause(old: FedModel, new: FedModel, output: str, ties: Sequence[MendEntry]) -> str:
    """Names the first suspect of `compare` for that output, other than a near tie."""
    draws: Draws = {}
    ports = Ports({name: name for name in new.data.inputs}, {output: output})
    examination = Examination(Side(old, draws), Side(new, draws), ports, tolerance=0.0)
    known = {note.place for note in ties}
    found = [one for one in guessed_suspects(examination, "") if one.node not in known]
    return f"; the likeliest cause is {found[0]}" if found else ""
