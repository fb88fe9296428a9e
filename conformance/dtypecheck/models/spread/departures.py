"""Traces an output that leaves its spread back to the node where that starts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.spread.limits import Samples
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...judging.outputs.grading import judge
from ...judging.verdicts import Verdict
from ..evaluating.slabs import SlabEvaluator
from ..structure.flow import makes_steps
from .evaluations import Evaluations
from .exposing import outputs_by_name, with_outputs
from .limits import within_spread
from .records import EvaluationRecord, summary_of

_MOST_PROBES = 24
_MOST_BYTES = 2**26  # The tensors that are asked for at once take at most this.


class Departure(NamedTuple):
    node: int  # This is its position in the graph.
    overflows: bool  # The backend has infinities there, and the interpreter has none.
    is_allowed: bool  # The spec allows its result for operands that are within their spread.


class DepartureSearch:
    """Asks for inner tensors as further outputs of the whole graph, since a part may not have the fault."""

    def __init__(
        self,
        case: Case,
        record: EvaluationRecord,
        evaluations: Evaluations,
        samples: Samples[EvaluationRecord],
        backend: Backend,
        random: Collection[str],
    ) -> None:
        self._case, self._record, self._samples, self._indexed = case, record, samples, record.indexed
        self._backend, self._evaluations, self._random = backend, evaluations, random

    def start(self, output: str) -> Departure | None:
        """Returns a node whose result departs though its ancestors' do not, if a node gives `output`."""
        indexed = self._indexed
        if (last := indexed.producers.get(output)) is None:
            return None
        suspects = {n for n in indexed.ancestry(last) - {last} if self._traceable(indexed.outputs(n))}
        names = self._traceable([name for n in sorted({*suspects, last}) for name in indexed.outputs(n)])
        if sum(map(self._record.size_of, names)) <= _MOST_BYTES and (seen := self._probe(names)):
            last = self._followed_back(last, seen)
        else:
            last = self._bisected(last, suspects)
            seen = self._probe(self._traceable([*indexed.nodes[last].reads, *indexed.outputs(last)])) or {}
        outputs = self._traceable(indexed.outputs(last))
        overflows = any(self._overflows(name, seen[name]) for name in outputs if name in seen)
        return Departure(last, overflows, bool(seen) and self._is_allowed(last, seen))

    def _followed_back(self, last: int, seen: Mapping[str, Value]) -> int:
        """Follows departing tensors back from that node, and returns the first node that it reaches.

        A tensor that departs on no path to the output, as a mask may, has done no harm.
        """
        indexed, reached, first = self._indexed, {last}, last
        for index in range(last, -1, -1):
            if index in reached:
                for name in indexed.producers.keys() & indexed.nodes[index].reads:
                    if name in seen and self._departs(name, seen[name]):
                        reached.add(indexed.producers[name])
                        first = min(first, indexed.producers[name])
                    elif name not in self._record.shapes:  # A sequence may carry the departure on.
                        reached.add(indexed.producers[name])
        return first

    def _bisected(self, last: int, suspects: set[int]) -> int:
        """Asks for one node's outputs at a time, which leaves most fusions as they are."""
        indexed = self._indexed
        for _ in range(_MOST_PROBES):
            if not suspects:
                break
            middle = sorted(suspects)[len(suspects) // 2]
            names = self._traceable(indexed.outputs(middle))
            beside = self._probe(names)
            seen = beside or self._ask(names, alone=True)
            if seen and any(self._departs(name, seen[name]) for name in names if name in seen):
                last, suspects = middle, (suspects & indexed.ancestry(middle)) - {middle}
            else:
                # Without `beside`, the node may be inside a fusion that has the fault, and so it clears no
                # other.
                suspects -= indexed.ancestry(middle) if beside else {middle}
        return last

    def _traceable(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self._record.summaries and name not in self._random]

    def _probe(self, names: Sequence[str]) -> dict[str, Value] | None:
        """Asks for these tensors too. It returns None unless the graph's own outputs still depart."""
        if (seen := self._ask(names)) is None:
            return None
        own = self._case.output_names
        return (
            seen
            if judge(self._case.all_expected, [seen[name] for name in own], own).verdict.fails()
            else None
        )

    def _ask(self, names: Sequence[str], alone: bool = False) -> dict[str, Value] | None:
        self._evaluations.tick()
        model = with_outputs(self._case.model, names, self._record)
        if alone:
            del model.graph.output[: len(self._case.output_names)]
        return outputs_by_name(model, self._case.feeds, self._backend)

    def _departs(self, name: str, value: Value) -> bool:
        ours, shape = self._record.summaries[name], self._record.shapes[name]
        if any(record.shapes.get(name) != shape for record in self._samples.flat()):
            return False
        if not isinstance(value, np.ndarray) or (value.dtype, value.shape) != (ours.dtype, shape):
            return True
        samples: Samples[Value] = self._samples.map(lambda record: record.summaries.get(name))
        allowed = within_spread(ours, samples, self._record.precision_on(self._backend, name), "")
        return judge([allowed], [summary_of(value)], [name]).verdict.fails()

    def _overflows(self, name: str, value: Value) -> bool:
        ours = self._record.summaries[name]
        if not isinstance(value, np.ndarray) or value.shape != self._record.shapes[name]:
            return False
        return dtype_of(value).is_float and bool((np.isinf(summary_of(value)) & np.isfinite(ours)).any())

    def _is_allowed(self, index: int, seen: dict[str, Value]) -> bool:
        """Tells whether the spec allows the node's result for the backend's own operands.

        Samples may miss a near tie that a sound backend meets, and what it makes of an open input.
        """
        indexed, node = self._indexed, self._indexed.nodes[index]
        names, values = (
            indexed.outputs(index),
            {**indexed.graph.initializers, **self._evaluations.fed_model.data.inputs, **seen},
        )
        try:
            for name in indexed.constants.intersection(node.reads, indexed.producers):
                values |= run_node(indexed.nodes[indexed.producers[name]], {})
            if not (indexed.can_be_cut(index) and values.keys() >= {*node.reads, *names}):
                return False
            allowed = SlabEvaluator([node], values).allowed(names)
        except ModelError:
            return False
        if any(self._departs(name, seen[name]) for name in self._traceable(node.reads)):
            return False
        verdict = judge(allowed, [values[name] for name in names], names).verdict
        return verdict is Verdict.UNSPECIFIED or (not verdict.fails() and makes_steps(node, values))
