"""Finds a decoder's KV caches: the inputs that come back as outputs, with the new tokens' part added."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.graphs.loading import Graph, Node, Port
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from .foreign import standard_op

# These inputs of an attention operator are its past. Its outputs after the first are their present.
_PASTS = {
    "Attention": (4, 5),
    "com.microsoft.Attention": (4,),
    "com.microsoft.DecoderMaskedMultiHeadAttention": (5, 6),
    "com.microsoft.DecoderMaskedSelfAttention": (4,),
    "com.microsoft.GroupQueryAttention": (3, 4),
    "com.microsoft.MultiHeadAttention": (6, 7),
    "com.microsoft.QAttention": (8,),
    "com.microsoft.SparseAttention": (3, 4),
}
_CACHE = re.compile("past|cache|kv|key|value", re.IGNORECASE)
_OLD_WORDS = {"past", "prev", "old", "in", "input"}
_NEW_WORDS = {"present", "next", "new", "updated", "out", "output"}


class Update(NamedTuple):
    """Says how a node puts new elements among those of an input."""

    axis: int | None  # They are appended on this axis. Without one, they overwrite others.


class Cache(NamedTuple):
    past: Port
    present: Port
    is_updated: bool  # Otherwise the prefill fills it once, as with an encoder's keys.
    axis: int | None  # It grows along this axis of `past`, unless its size is fixed.


def full_op(node: Node) -> str:
    """Names the operator with its domain, whether the interpreter knows it or not."""
    return f"{domain_of(node.proto.domain)}.{node.proto.op_type}".lstrip(".")


class InputFlow:
    """Follows a graph's inputs through it, and through both branches of each If."""

    def __init__(self, graph: Graph) -> None:
        names = [port.name for port in graph.inputs if port.name not in graph.initializers]
        # Each value has the elements of these inputs in it, moved or converted.
        self.held: dict[str, dict[str, Update | None]] = {name: {name: None} for name in names}
        # The elements of these inputs go into each value. Their shapes and sums do not count.
        self.sources: dict[str, set[str]] = {name: {name} for name in names}
        self._follow(graph)

    def _follow(self, graph: Graph) -> None:
        for node in graph.nodes:
            if standard_op(node) == "If":
                self._follow_branches(node)
                continue
            is_count = has_trait(node.op, Trait.MEASURES) or node.op in ("ReduceSum", "CumSum")
            sources = set() if is_count else self._sources_of(node.reads)
            self.sources |= dict.fromkeys(node.outputs, sources)
            self.held |= dict.fromkeys(node.outputs, self._passed_on(node))
            for position, present in zip(_PASTS.get(full_op(node), ()), node.outputs[1:], strict=False):
                past = node.inputs[position : position + 1]
                self.held[present] = self._held_by(past, Update(-2))
                self.sources[present] = self._sources_of([*node.inputs[:3], *past])
            self.held[""], self.sources[""] = {}, set()

    def _follow_branches(self, node: Node) -> None:
        held: dict[str, dict[str, Update | None]] = {name: {} for name in node.outputs}
        sources: dict[str, set[str]] = {name: set() for name in node.outputs}
        for branch in (one for one in node.attributes.values() if isinstance(one, Graph)):
            self._follow(branch)
            for name, port in zip(node.outputs, branch.outputs, strict=False):
                held[name] |= self._held_by([port.name])
                sources[name] |= self._sources_of([port.name])
        self.held |= held
        self.sources |= sources

    def _passed_on(self, node: Node) -> dict[str, Update | None]:
        if node.op == "Concat":
            return self._held_by(node.inputs, Update(node.attributes.get("axis", 1)))
        if has_trait(node.op, Trait.SCATTERS) or node.op == "TensorScatter":
            return self._held_by(node.inputs[:1], Update(None))
        return self._held_by(node.inputs[:1]) if has_trait(node.op, Trait.MOVES | Trait.CONVERTS) else {}

    def _held_by(self, names: Iterable[str], update: Update | None = None) -> dict[str, Update | None]:
        return {x: first or update for name in names for x, first in self.held.get(name, {}).items()}

    def _sources_of(self, names: Iterable[str]) -> set[str]:
        return {source for name in names for source in self.sources.get(name, ())}


def caches_of(graph: Graph, flow: InputFlow) -> list[Cache]:
    """Pairs inputs with outputs by what the graph does with them, and the rest by their names."""
    pasts = {port.name: port for port in graph.inputs if port.name in flow.held and len(port.shape or ()) > 2}
    found: dict[str, Cache] = {}
    for present in graph.outputs:
        updates = {name: one for name, one in flow.held.get(present.name, {}).items() if one}
        for name in sorted(updates, key=lambda name: not _are_named_alike(name, present.name)):
            if name in pasts and _may_follow(pasts[name], present):
                past, axis = pasts.pop(name), updates[name].axis
                grown = None if axis is None else _growing_axis(past, present, axis)
                found[present.name] = Cache(past, present, True, grown)
                break
    # Where other caches are seen to be updated, one that is not holds an encoder's keys.
    is_seen = bool(found)
    for past, present in _named_pairs(pasts.values(), (x for x in graph.outputs if x.name not in found)):
        is_growing = not is_seen and past.shape != present.shape
        grown = _growing_axis(past, present, -2) if is_growing else None
        found[present.name] = Cache(past, present, not is_seen, grown)
    return list(found.values())


def _named_pairs(pasts: Iterable[Port], presents: Iterable[Port]) -> Iterator[tuple[Port, Port]]:
    by_stem = {_stem(port.name, _OLD_WORDS): port for port in pasts if _CACHE.search(port.name)}
    for present in presents:
        past = by_stem.pop(_stem(present.name, _NEW_WORDS), None)
        if past and _may_follow(past, present):
            yield past, present


def _are_named_alike(past: str, present: str) -> bool:
    return _stem(past, _OLD_WORDS) == _stem(present, _NEW_WORDS)


def _stem(name: str, dropped: set[str]) -> tuple[str, ...]:
    """Gives ("0", "key") for both `past_key_values.0.key` and `present.0.key`."""
    words = re.findall("[a-z]+|[0-9]+", name.lower().replace("key_values", ""))
    return tuple(word for word in words if word not in dropped)


def _may_follow(past: Port, present: Port) -> bool:
    """Tells whether the declarations allow the output to be fed back as that input."""
    if past.type is None or past.type.sequence or present.type not in (None, past.type):
        return False
    if past.shape is None or present.shape is None:
        return past.shape is not None
    return len(past.shape) == len(present.shape) and all(
        old == new
        for old, new in zip(past.shape, present.shape, strict=True)
        if isinstance(old, int) and isinstance(new, int)
    )


def _growing_axis(past: Port, present: Port, likely: int) -> int | None:
    """Returns the likely axis if its extent is open. A Transpose or a Squeeze may have moved it."""
    shape = past.shape or ()
    open_axes = [axis for axis, extent in enumerate(shape) if not isinstance(extent, int)]
    if likely % len(shape) in open_axes:
        return likely % len(shape)
    later = present.shape or [None] * len(shape)
    changed = [axis for axis in open_axes if shape[axis] is None or shape[axis] != later[axis]]
    return max((axis for axis in changed if axis and not _is_batch(shape[axis])), default=None)


def _is_batch(extent: object) -> bool:
    return "batch" in str(extent).lower()
