"""Evaluates a few nodes on large tensors slab by slab, since an element with bounds takes hundreds of bytes.

A slab of an output is traced back to the parts of the inputs that it follows from, so it gets exactly the
bounds that it would get as part of the whole.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, carry
from dtypecheck_reference.graphs.loading import Graph, Node, Port
from dtypecheck_reference.interpreter.evaluation import Scope, evaluate_node, run_graph
from dtypecheck_reference.interpreter.operators import certain
from dtypecheck_reference.limits import checked_shape
from dtypecheck_reference.tensors import Value

from ...judging.outputs.deferred import DeferredAllowance, PassMargins, Region
from ..structure.axes import Links, Shape, inner_size, links_of

SLAB = 2**20  # A slab has at most this many elements, over all the tensors that take part in it.
_MOST_CARRIED = 2**21  # The bounds of a tensor with more elements are not carried to a later node.
_WORTH_A_CUT = 0.9
_WORTH_ANOTHER = 0.6  # Smaller slabs stay in the processor's cache, but repeat the operands that they share.
_MOST_REPEATED = 2  # Slabs may cost this many times the work of taking the tensors whole.
# In a link, this replaces an input's position if the node itself leaves the rest of its output out.
_OUTPUT = -1
_TAPS = 4  # Interpolating holds this many tensors of the output's size.

_Cuts: TypeAlias = tuple[tuple[int, int, int], ...]  # Each cut has an axis, a start and a stop.


class SlabEvaluator:
    """Evaluates some nodes, given in graph order, on `values`.

    `shapes` has the known shapes of their results.
    """

    def __init__(
        self, nodes: Sequence[Node], values: Mapping[str, Value], shapes: Mapping[str, Shape] | None = None
    ) -> None:
        self._nodes = tuple(nodes)
        self._producers = {name: node for node in nodes for name in node.outputs if name}
        self._values = {x: values[x] for node in nodes for x in node.reads if x not in self._producers}
        self._shapes = {name: shapes[name] for name in self._producers if shapes and name in shapes}
        self._shapes |= {name: x.shape for name, x in self._values.items() if isinstance(x, np.ndarray)}
        self._links = {node: self._links_of(node) for node in nodes}
        self._whole: dict[bool, dict[tuple[str, _Cuts], Allowed]] = {True: {}, False: {}}

    def allowed(
        self, names: Sequence[str], bounded: bool = True, known: Mapping[str, PassMargins] = {}
    ) -> list[Allowed]:
        """Returns what the spec allows for these results.

        `known` has the margins of the last node alone. What passes there passes here, since the other nodes
        may be exact.
        """
        plans = {name: self._regions(name) for name in names}
        if any(plans.values()):
            return [self._output(name, plans[name], bounded, known.get(name)) for name in names]
        graph = Graph((), tuple(Port(name, None, None) for name in names), {}, self._nodes)
        return run_graph(graph, {name: certain(x) for name, x in self._values.items()}, bounded)

    def can_carry_bounds(self, names: Sequence[str]) -> bool:
        """Tells whether bounds can be carried without holding a large tensor's, or repeating much work."""
        for name in names:
            regions = self._regions(name)
            sizes = self._sizes(name, _cuts_of(regions[0], self._shapes[name]) if regions else ())
            if any(size > _MOST_CARRIED for (one, _), size in sizes.items() if one in self._producers):
                return False
            each_slab = sum(size for (_, cuts), size in sizes.items() if cuts)
            if (
                each_slab * len(regions)
                > _MOST_REPEATED * sum(self._sizes(name, ()).values()) + _MOST_CARRIED
            ):
                return False
        return True

    def _links_of(self, node: Node) -> Links:
        """Returns the node's links, and notes the output's extents that they tell, with 1 for the rest."""
        if any(name and name not in self._shapes for name in node.inputs) or not node.outputs:
            return []
        shapes, known = self._input_shapes(node), self._shapes.get(node.outputs[0])
        if _takes_a_window(node):
            return self._window_links(node)
        links = links_of(node, shapes, known, self._values)
        if links and known is None:
            extents = (next((shapes[n][axis] for n, axis in link.items()), 1) for link in links)
            self._shapes[node.outputs[0]] = tuple(extents)
        return links

    def _window_links(self, node: Node) -> Links:
        """Links each axis of a resizing node to its output, unless the spec leaves the shape open."""
        if not all(name in self._values for name in node.inputs[1:] if name) or any(node.outputs[1:]):
            return []
        shape = self._shapes[node.inputs[0]]
        # Its nearest neighbours in bytes have the same shape, and cost next to nothing.
        probe = replace(node, attributes={**node.attributes, "mode": "nearest"})
        operands = [
            Allowance(np.zeros(shape, np.uint8)),
            *(certain(self._values.get(x)) for x in node.inputs[1:]),
        ]
        (result,) = evaluate_node(probe, operands, Scope({}, bounded=False))
        if not (isinstance(result, Allowance) and result.shape_known):
            return []
        self._shapes[node.outputs[0]] = result.shape
        return [{_OUTPUT: axis} if extent > 1 else {} for axis, extent in enumerate(result.shape)]

    def _input_shapes(self, node: Node) -> list[Shape]:
        return [self._shapes.get(name, ()) for name in node.inputs]

    def _regions(self, name: str) -> tuple[Region, ...]:
        """Returns the slabs of a result, or none if it is best taken whole.

        It keeps halving the axis that saves most.
        """
        node = self._producers.get(name)
        if node is None or not self._links[node] or (len(self._nodes), node.op) == (1, "Transpose"):
            return ()
        shape = self._shapes[name]

        def cost(steps: Shape) -> int:
            return sum(self._sizes(name, _cuts_of([slice(0, step) for step in steps], shape)).values())

        steps = shape
        while (now := cost(steps)) > (SLAB if steps == shape else SLAB // 4) and all(shape):
            axes = (axis for axis, link in enumerate(self._links[node]) if link)
            halved = ((*steps[:axis], -(-steps[axis] // 2), *steps[axis + 1 :]) for axis in axes)
            best = min(halved, key=cost, default=steps)
            if cost(best) > now * (_WORTH_A_CUT if now > SLAB else _WORTH_ANOTHER):
                break
            steps = best
        if steps == shape:
            return ()
        checked_shape(shape)
        return tuple(itertools.product(*map(_slices, shape, steps)))

    def _sizes(self, name: str, cuts: _Cuts) -> dict[tuple[str, _Cuts], int]:
        """Returns the size of each tensor, or part of one, that goes into that part of a result."""
        found: dict[tuple[str, _Cuts], int] = {}
        pending = [(name, cuts)]
        while pending:
            name, cuts = pending.pop()
            node = self._producers.get(name)
            cuts = self._passed(node, cuts) if node else cuts
            if (name, cuts) not in found:
                found[name, cuts] = math.prod(self._shape(name, cuts))
                if node:
                    operands = self._operands(node, cuts)
                    found[name, cuts] *= _TAPS if _takes_a_window(node) else 1
                    found[name, cuts] += inner_size(node, [self._shape(*one) for one in operands])
                    pending += operands + [(outer, ()) for outer in node.reads if outer not in node.inputs]
        return found

    def _shape(self, name: str, cuts: _Cuts) -> Shape:
        lengths = {axis: stop - start for axis, start, stop in cuts}
        return tuple(lengths.get(axis, extent) for axis, extent in enumerate(self._shapes.get(name, ())))

    def _passed(self, node: Node, cuts: _Cuts) -> _Cuts:
        """Returns the cuts that the node hands on to its inputs."""
        return tuple(cut for cut in cuts if self._links[node] and self._links[node][cut[0]])

    def _operands(self, node: Node, cuts: _Cuts) -> list[tuple[str, _Cuts]]:
        links = self._links[node]
        return [
            (name, tuple((links[axis][n], *ends) for axis, *ends in cuts if n in links[axis]))  # type: ignore[misc]
            for n, name in enumerate(node.inputs)
        ]

    def _output(
        self, name: str, regions: tuple[Region, ...], bounded: bool, margins: PassMargins | None
    ) -> Allowed:
        first = self._slab(name, bounded, regions[0]) if regions else None
        # It cannot be judged element by element.
        if first is None or not first.shape_known or first.check or first.joint:
            return self._part(name, (), bounded, {})
        links = self._links[self._producers[name]]
        shape = checked_shape(
            [self._shapes[name][n] if links[n] else first.shape[n] for n in range(len(links))]
        )
        self._shapes[name] = shape
        regions = tuple(
            tuple(part if link else slice(0, n) for part, link, n in zip(region, links, shape, strict=True))
            for region in regions
        )
        slab = partial(self._slab, name, bounded)
        if margins is None:
            value = np.empty(shape, first.value.dtype)
            margins = PassMargins(value) if bounded else None
            for region, part in zip(regions, itertools.chain([first], map(slab, regions[1:])), strict=True):
                value[region] = part.value
                if margins:
                    margins.note(region, part)
            if margins is None:
                return Allowance(value)
        return DeferredAllowance(margins.value, rule=first.rule, regions=regions, slab=slab, margins=margins)

    def _slab(self, name: str, bounded: bool, region: Region) -> Allowance:
        slab = self._part(name, _cuts_of(region, self._shapes[name]), bounded, {})
        assert isinstance(slab, Allowance)
        return slab

    def _part(self, name: str, cuts: _Cuts, bounded: bool, made: dict[tuple[str, _Cuts], Allowed]) -> Allowed:
        node = self._producers.get(name)
        if node is None:
            return _cut(certain(self._values.get(name)), cuts)
        passed = self._passed(node, cuts)
        kept = made if passed else self._whole[bounded]  # What is needed whole serves every slab.
        if (name, passed) not in kept:
            inputs = [self._part(*operand, bounded, made) for operand in self._operands(node, passed)]
            if passed and node.op == "Reshape":
                inputs[1] = Allowance(np.array(self._shape(name, passed), np.int64))
            if passed and _takes_a_window(node):
                node = replace(node, attributes={**node.attributes, "window": passed})
            outer = () if self._links[self._producers[name]] else node.reads
            scope = Scope({one: self._part(one, (), bounded, made) for one in outer}, bounded)
            results = evaluate_node(node, inputs, scope)
            kept |= {(one, passed): result for one, result in zip(node.outputs, results, strict=False)}
        return _cut(kept[name, passed], tuple(cut for cut in cuts if cut not in passed))


def _takes_a_window(node: Node) -> bool:
    return node.op == "Resize" or (node.op == "Upsample" and node.version >= 7)


def regions_of(shape: Shape) -> tuple[Region, ...]:
    """Divides a tensor of this shape into slabs."""
    steps = list(shape)
    while math.prod(steps) > SLAB:
        axis = next(axis for axis, step in enumerate(steps) if step > 1)
        steps[axis] = -(-steps[axis] // 2)
    return tuple(itertools.product(*map(_slices, shape, steps))) or (tuple(slice(0, n) for n in shape),)


def _slices(extent: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, extent)) for start in range(0, extent, step or 1))


def _cuts_of(region: Sequence[slice], shape: Shape) -> _Cuts:
    return tuple((n, part.start, part.stop) for n, part in enumerate(region) if part != slice(0, shape[n]))


def _cut(allowed: Allowed, cuts: _Cuts) -> Allowed:
    if not cuts:
        return allowed
    assert isinstance(allowed, Allowance)
    parts = {axis: slice(start, stop) for axis, start, stop in cuts}
    index = tuple(parts.get(axis, slice(None)) for axis in range(len(allowed.shape)))
    part = carry(itemgetter(index), allowed.onward or allowed)
    return part if allowed.shape_known else replace(part, shape_known=False)
