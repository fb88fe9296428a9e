"""Says what is wrong at a matched tensor, and which node is to be named for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...support.text import listed
from ..spread.drift import UNBOUNDED, difference_of, error_text
from ..structure.foreign import ForeignNode, has_vendor_node
from .lookup import CLAMPS
from .matching import Match
from .results import SuspectKind
from .sides import Side
from .storage import Limits, extent_of, held_as, quantisation_of
from .tolerances import coarsest_in, tolerance_of

# These attributes only name a type, or how to round to one.
_OF_TYPES = ("to", "dtype", "output_dtype", "stash_type", "saturate", "value")
_FEW_LEVELS = 32  # A range is too wide if the values span fewer of its levels, and a small part of it.
_FEW_BITS = 2**6  # A row underflows if its largest element is below so many of the smallest subnormal.


class Cause(NamedTuple):
    kind: SuspectKind
    position: int  # This is the node of the second model to name.
    detail: str


class Causes:
    def __init__(self, first: Side, second: Side, matched: Set[str]) -> None:
        self._first, self._second, self._matched = first, second, matched

    def noise(self, match: Match) -> float:
        """Returns the own error that the types of the match's nodes explain."""
        return tolerance_of(coarsest_in(self._second, match.nodes))

    def main_node(self, match: Match) -> int:
        """Picks the node that does the work, among those that only convert or scale for it."""

        def weight(index: int) -> tuple[bool, bool, bool, int]:
            op = (node := self._second.graph.nodes[index]).op
            is_heavy = is_product(op) or has_vendor_node(node) or isinstance(node, ForeignNode)
            return is_heavy, not has_trait(op, Trait.CONVERTS), has_trait(op, Trait.QUANTIZES), index

        return max(match.nodes, key=weight)

    def loss(self, match: Match, extent: Limits | None) -> Cause | None:
        """Tells whether the second model's type or range cannot hold the tensor, which has that extent."""
        wanted, got = self._first.tensor(match.first), self._second.tensor(match.tensor)
        if wanted is None or got is None or extent is None:
            return None
        if quantisation := quantisation_of(self._second, match.tensor):
            found = _range_loss(wanted, extent, quantisation.limits, match.own_error)
        else:
            found = _type_loss(wanted, extent, got)
        return found and Cause(found[0], self.main_node(match), f"{match.first!r} {found[1]}")

    def change(self, match: Match) -> Cause | None:
        """Tells whether the two models' nodes or constants differ by more than their types."""
        first, second = self._first, self._second
        ours, theirs = _working(first, match.first_nodes), _working(second, match.nodes)
        # A node that only adds a second result, such as a mask's length, has been judged by its first.
        theirs = {
            index: node
            for index, node in theirs.items()
            if match.tensor in node.outputs or self._matched.isdisjoint(node.outputs)
        }
        if second.backend:
            detail = f"{second.backend.spec} computes it otherwise than the interpreter"
            is_loud = match.own_error > self.noise(match)
            return Cause(SuspectKind.CHANGED_OPERATOR, self.main_node(match), detail) if is_loud else None
        if quantisation_of(second, match.tensor) and not any(node.op in CLAMPS for node in theirs.values()):
            ours = {index: node for index, node in ours.items() if node.op not in CLAMPS}
        if [node.op for node in ours.values()] != [node.op for node in theirs.values()]:
            return None if self._has_bad_range(match) else self._other_operators(match, ours, theirs)
        for old, (index, new) in zip(ours.values(), theirs.items(), strict=True):
            if words := next(self._other_settings(match, old, new), ""):
                return Cause(SuspectKind.CHANGED_OPERATOR, index, words)
            constants = (
                [x for x in old.inputs if x in first.stored],
                [x for x in new.inputs if x in second.stored],
            )
            for old_name, name in zip(*constants, strict=False):
                if found := self._other_constant(old_name, name):
                    return Cause(found[0], index, found[1])
        return self._other_scale(match)

    def other(self, match: Match) -> Cause:
        """Gives the cause of an error that no change, and no loss in the result's type, explains."""
        dtype, position = coarsest_in(self._second, match.nodes), self.main_node(match)
        if match.own_error == UNBOUNDED:
            return Cause(SuspectKind.OVERFLOW, position, f"it gives NaN or infinity in {dtype}")
        return Cause(SuspectKind.ROUNDING, position, f"it rounds to {dtype}")

    def _has_bad_range(self, match: Match) -> bool:
        wanted = self._first.tensor(match.first) if quantisation_of(self._second, match.tensor) else None
        return wanted is not None and self.loss(match, extent_of(wanted)) is not None

    def _other_operators(self, match: Match, ours: dict[int, Node], theirs: dict[int, Node]) -> Cause | None:
        dtype = coarsest_in(self._second, match.nodes)
        is_quantised = dtype.is_integer and any(map(self._reads_levels, theirs.values()))
        # Outliers make quantising within a node lose more than its type suggests.
        if match.own_error <= tolerance_of(dtype) * (3 if is_quantised else 1):
            return None
        if is_quantised and any(is_product(node.op) for node in ours.values()):
            detail = f"a weight or a scale is further off than {dtype} explains"
            return Cause(SuspectKind.CHANGED_WEIGHT, self.main_node(match), detail)
        if found := self._other_fused_weight(ours, theirs):
            return found
        old, new = ([node.op for node in nodes.values()] for nodes in (ours, theirs))
        added = Counter(new) - Counter(old)
        positions = [index for index, node in theirs.items() if node.op in added]
        if len(old) > len(new):  # A node may have been turned into an Identity, which matches its operand.
            before = (self._second.indexed.producers.get(name) for name in match.reads)
            positions += (n for n in before if n is not None and self._second.graph.nodes[n].op == "Identity")
        detail = f"the first model has {listed(old, 4) or 'nothing'} in place of {listed(new, 4) or 'a copy'}"
        return Cause(SuspectKind.CHANGED_OPERATOR, [*positions, self.main_node(match)][0], detail)

    def _reads_levels(self, node: Node) -> bool:
        dtypes = filter(None, map(self._second.dtype, node.inputs))
        return any(dtype.is_integer and dtype.bits <= 8 for dtype in dtypes)

    def _other_fused_weight(self, ours: dict[int, Node], theirs: dict[int, Node]) -> Cause | None:
        """Looks for a constant of a fused node that is like none of the same shape among the first's."""
        first, second = self._first, self._second
        known = [name for node in ours.values() for name in node.inputs if name in first.stored]
        for index, node in theirs.items():
            for name in filter(second.stored.__contains__, node.inputs) if len(ours) > len(theirs) else ():
                shape = second.shape(name)
                like = [x for x in known if first.shape(x) == shape]
                if shape and like and all(self._other_constant(one, name) for one in like):
                    return Cause(
                        SuspectKind.CHANGED_WEIGHT, index, f"the first model has nothing like {name!r}"
                    )
        return None

    def _other_settings(self, match: Match, old: Node, new: Node) -> Iterator[str]:
        before, after = _settings(old), _settings(new)
        for name in sorted(before.keys() | after.keys()) if old.version == new.version else ():
            if before.get(name) != after.get(name):
                yield f"its {name} is {after.get(name)}, not {before.get(name)}"[:120]
        if len(match.nodes) == len(match.first_nodes) == 1:
            counterparts = dict(match.sources)
            wanted = [counterparts.get(name, "") for name in old.inputs if name]
            got = [name if name in match.reads else "" for name in new.inputs if name]
            if has_trait(new.op, Trait.COMMUTES):
                wanted, got = sorted(wanted), sorted(got)
            if wanted != got and (old.version == new.version or any(map(str.__ne__, wanted, got))):
                yield f"it reads {listed(map(repr, new.inputs), 4)}, not {listed(map(repr, old.inputs), 4)}"

    def _other_constant(self, old_name: str, name: str) -> tuple[SuspectKind, str] | None:
        wanted, got = self._first.tensor(old_name), self._second.written.tensor(name)
        if wanted is None or got is None:
            return None
        if wanted.shape != got.shape:
            return SuspectKind.CHANGED_WEIGHT, f"{name!r} has the shape {[*got.shape]}, not {[*wanted.shape]}"
        if not (error := difference_of(wanted, got).relative):
            return None
        extent, quantisation = extent_of(wanted), quantisation_of(self._second, name)
        if quantisation and extent:
            found = _range_loss(wanted, extent, quantisation.limits, error)
        else:
            found = _type_loss(wanted, extent, got) if extent else None
        if found or (np.isinf(got).any() and dtype_of(got) is not dtype_of(wanted)):
            kind, words = found or (SuspectKind.OVERFLOW, f"is infinite in {dtype_of(got)}")
            return kind, f"the constant {name!r} {words}"
        if self._is_rounded(wanted, got, name):
            return None
        if wanted.size == 1:
            return SuspectKind.CHANGED_WEIGHT, f"{name!r} is {got.item():.6g}, not {wanted.item():.6g}"
        return SuspectKind.CHANGED_WEIGHT, f"{name!r} is off by {error_text(error)}"

    def _is_rounded(self, wanted: Array, got: Array, name: str) -> bool:
        """Tells whether no element of a constant is off by more than one step of its type or its scale."""
        second, dtype = self._second, dtype_of(got)
        if not dtype.is_float:
            return False
        step = 2 * dtype.smallest_subnormal
        if (index := second.indexed.producers.get(name)) is not None:
            node = second.graph.nodes[index]
            if node.op == "DequantizeLinear" and (scale := second.tensor(node.inputs[1])) is not None:
                step = float(np.abs(widened(scale)).max(initial=0.0))
            elif (narrow := coarsest_in(second, [index])).is_float:
                dtype = narrow
        ours = widened(held_as(wanted, dtype))
        with np.errstate(all="ignore"):
            return not (np.abs(ours - widened(got)) > step + np.abs(ours) * 2.0**-dtype.mantissa_bits).any()

    def _other_scale(self, match: Match) -> Cause | None:
        """Tells whether a tensor is dequantised with other constants than it was quantised with."""
        second = self._second
        nodes = [second.graph.nodes[index] for index in match.nodes]
        if [node.op for node in nodes] == ["QuantizeLinear", "DequantizeLinear"]:
            for names in zip(nodes[0].inputs[1:], nodes[1].inputs[1:], strict=False):
                old, new = map(second.tensor, names)
                if old is not None and new is not None and difference_of(old, new).relative:
                    detail = f"it dequantises with {names[1]!r} what was quantised with {names[0]!r}"
                    return Cause(SuspectKind.CHANGED_WEIGHT, match.nodes[1], detail)
        return None


def is_product(op: str) -> bool:
    return has_trait(op, Trait.WEIGHTED | Trait.RECURRENT) or op in ("QLinearConv", "QLinearMatMul", "Einsum")


def _working(side: Side, positions: tuple[int, ...]) -> dict[int, Node]:
    nodes = {index: side.graph.nodes[index] for index in positions}
    return {index: node for index, node in nodes.items() if not has_trait(node.op, Trait.CONVERTS)}


def _settings(node: Node) -> dict[str, object]:
    """Returns the attributes that are numbers or text. A node that no standard defines has only a proto."""
    plain = (int, float, str, tuple)
    given = {
        one.name: one.i or one.f or one.s or (*one.ints, *one.floats) or 0 for one in node.proto.attribute
    }
    loaded = {name: value for name, value in node.attributes.items() if isinstance(value, plain)}
    return {name: value for name, value in (given | loaded).items() if name not in _OF_TYPES}


def _type_loss(wanted: Array, extent: Limits, got: Array) -> tuple[SuspectKind, str] | None:
    dtype = dtype_of(got)
    if dtype is dtype_of(wanted) or not (dtype.is_float or dtype.is_integer):
        return None
    if extent.high > dtype.max or extent.low < dtype.min:
        size = max(extent.high, -extent.low)
        return SuspectKind.OVERFLOW, f"reaches {size:.3g}, past the {dtype.max:.5g} of {dtype}"
    if dtype.is_float and 0 < extent.smallest < (least := dtype.smallest_subnormal * _FEW_BITS):
        rows = np.atleast_1d(np.abs(widened(wanted))).max(-1)
        if (size := float(np.max(rows, initial=0.0, where=rows < least))) > 0:
            return SuspectKind.UNDERFLOW, f"is at most {size:.3g} in a row, which {dtype} hardly holds"
    return None


def _range_loss(
    wanted: Array, extent: Limits, limits: Limits, error: float
) -> tuple[SuspectKind, str] | None:
    words = f"runs from {extent.low:.3g} to {extent.high:.3g}, and its range from {limits.low:.3g}"
    words += f" to {limits.high:.3g}"
    if extent.low < limits.low - limits.smallest or extent.high > limits.high + limits.smallest:
        clipped = difference_of(wanted, np.clip(widened(wanted), limits.low, limits.high)).relative
        if 0.7 * error < clipped < 1.4 * error:
            return SuspectKind.SATURATION, words
    if 0 < extent.high - extent.low < min(_FEW_LEVELS * limits.smallest, (limits.high - limits.low) / 4):
        return SuspectKind.UNDERFLOW, f"{words}, which leaves it few levels"
    return None
