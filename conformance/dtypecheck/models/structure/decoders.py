"""Recognises a decoder with a KV cache, and tells what each of its inputs says about a step."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dtypecheck_reference.dtypes import BOOL, Array
from dtypecheck_reference.graphs.loading import Graph, Port

from .caches import Cache, InputFlow, caches_of, full_op
from .foreign import is_attention, standard_op


class Length(enum.Enum):
    """Says which tokens an axis runs over."""

    NEW = enum.auto()
    PAST = enum.auto()
    TOTAL = enum.auto()


class Role(enum.Enum):
    TOKENS = enum.auto()  # These are ids or embeddings, which each step draws anew.
    CACHE = enum.auto()
    MASK = enum.auto()
    POSITIONS = enum.auto()
    PAST_LENGTH = enum.auto()
    LAST_POSITION = enum.auto()
    TOTAL_LENGTH = enum.auto()
    TRUE_WITH_A_PAST = enum.auto()  # It chooses the branch of a merged decoder.
    FALSE_WITH_A_PAST = enum.auto()


_ROLES_OF_OPERANDS = {
    "Attention": {6: Role.TOTAL_LENGTH},
    "TensorScatter": {2: Role.PAST_LENGTH},
    "com.microsoft.GroupQueryAttention": {5: Role.LAST_POSITION, 6: Role.TOTAL_LENGTH, 9: Role.POSITIONS},
    "com.microsoft.MultiHeadAttention": {8: Role.PAST_LENGTH},
}
_ROLES_OF_NAMES = {
    "seqlens": Role.LAST_POSITION,
    "(total|kv).*len": Role.TOTAL_LENGTH,
    "(past|cache).*len|start|offset": Role.PAST_LENGTH,
    r"position|(\b|_)pos(\b|_)": Role.POSITIONS,
}
_OF_AN_ENCODER = "enc|cross|memory|src|source"


@dataclass(frozen=True)
class Decoder:
    caches: Sequence[Cache]
    roles: Mapping[str, Role]  # An input without one is the same in every step.
    lengths: Mapping[tuple[str, int], Length]  # A key names an input and one of its symbolic axes.
    fixed_new: int | None  # The model takes only this many tokens at a time.
    needs_a_past: bool  # Another model runs the prefill for it.
    takes_padding: bool  # A model that sums its mask takes no padding before a token.

    @property
    def changing(self) -> set[str]:
        """These inputs differ from step to step."""
        return {*self.roles, *(name for name, _ in self.lengths)}

    @property
    def has_branches(self) -> bool:
        return not {Role.TRUE_WITH_A_PAST, Role.FALSE_WITH_A_PAST}.isdisjoint(self.roles.values())


@dataclass(frozen=True, eq=False)
class Step:
    """Describes one run of a decoder: `new` tokens follow the `past` ones in its caches."""

    decoder: Decoder
    past: int
    new: int
    number: int = 0
    count: int = 1  # It is one of this many steps.
    earlier_masks: Mapping[str, Array] | None = None  # Those of the step before say what is padding.

    @property
    def label(self) -> str:
        """Names the step, unless it is the only one."""
        if self.count == 1:
            return ""
        return f"decode-{self.number}" if self.past else "prefill"

    def length(self, which: Length) -> int:
        return {Length.NEW: self.new, Length.PAST: self.past, Length.TOTAL: self.past + self.new}[which]


def decoder_of(graph: Graph) -> Decoder | None:
    """Returns None unless the graph has attention, updates a cache, and puts out something else too."""
    if not any(node.op == "Softmax" or is_attention(node) for node in graph.walk()):
        return None
    flow = InputFlow(graph)
    caches = caches_of(graph, flow)
    if len(caches) == len(graph.outputs) or not any(cache.is_updated for cache in caches):
        return None
    return _DecoderReader(graph, flow, caches).decoder()


class _DecoderReader:
    def __init__(self, graph: Graph, flow: InputFlow, caches: Sequence[Cache]) -> None:
        self._graph, self._flow, self._caches = graph, flow, caches
        self._roles = {cache.past.name: Role.CACHE for cache in caches}
        self._ports = [
            port
            for port in graph.inputs
            if port.name not in {*self._roles, *graph.initializers} and port.type and port.shape is not None
        ]
        updated = {cache.past.name for cache in caches if cache.is_updated}
        sources = (flow.sources[cache.present.name] for cache in caches if cache.is_updated)
        # The first layer's cache follows from the new tokens and their positions, and from no mask.
        self._embedded = {name for names in sources if len(names & updated) <= 1 for name in names}
        self._batches = {
            extent
            for cache in caches
            for axis, extent in enumerate((cache.past.shape or ())[:-2])
            if isinstance(extent, str) and axis != cache.axis
        }

    def decoder(self) -> Decoder | None:
        self._roles = dict(self._operand_roles()) | self._roles
        for port in self._ports:
            if port.name not in self._roles and (role := self._role_of(port)):
                self._roles[port.name] = role
        if not (tokens := self._with_role(Role.TOKENS)):
            return None
        masks = [port for port in self._ports if port.name not in self._roles and self._is_mask(port)]
        self._roles |= {port.name: Role.MASK for port in masks}
        axis = self._sequence_axis(tokens[0])
        new = 1 if axis is None else _shape(tokens[0])[axis]
        summed = (node.inputs[0] for node in self._graph.walk() if node.op == "ReduceSum")
        others = (port for port in self._ports if port.name not in self._roles and len(_shape(port)) > 3)
        return Decoder(
            self._caches,
            self._roles,
            self._lengths(),
            new if isinstance(new, int) else None,
            needs_a_past=new == 1 or any(re.search("past|cache", port.name.lower()) for port in others),
            takes_padding=not any(x.name in self._flow.held.get(name, ()) for name in summed for x in masks),
        )

    def _with_role(self, *roles: Role) -> list[Port]:
        return [port for port in self._ports if self._roles.get(port.name) in roles]

    def _operand_roles(self) -> Iterator[tuple[str, Role]]:
        """Yields the inputs that reach a node as an operand whose meaning is known."""
        flags = {port.name for port in self._ports if port.type and port.type.dtype is BOOL}
        integers = {port.name for port in self._ports if _is_integer(port)}
        for node in self._graph.walk():
            known = _ROLES_OF_OPERANDS.get(full_op(node), {})
            for position, operand in enumerate(node.inputs):
                if position in known:
                    names = integers.intersection(self._flow.held.get(operand, ()))
                    yield from ((name, known[position]) for name in names)
            if standard_op(node) == "If":
                branches = (node.attributes.get(name) for name in ("then_branch", "else_branch"))
                then, other = (x and not self._roles.keys().isdisjoint(x.outer_names) for x in branches)
                role = Role.TRUE_WITH_A_PAST if then else Role.FALSE_WITH_A_PAST
                names = flags.intersection(self._flow.held.get(node.inputs[0], ()))
                yield from ((name, role) for name in names if then != other)

    def _role_of(self, port: Port) -> Role | None:
        name = port.name.lower()
        if "mask" in name or re.search(rf"(\b|_)({_OF_AN_ENCODER})", name):
            return None
        named = (role for pattern, role in _ROLES_OF_NAMES.items() if re.search(pattern, name))
        if _is_integer(port) and (role := next(named, None)):
            return role
        if port.name not in self._embedded or (not _is_integer(port) and len(_shape(port)) < 2):
            return None
        is_second = _is_integer(port) and (self._with_role(Role.TOKENS) or not port.shape)
        return Role.POSITIONS if is_second and not re.search("type|segment|token", name) else Role.TOKENS

    def _is_mask(self, port: Port) -> bool:
        """Tells whether the input masks the decoder's own tokens, and not an encoder's."""
        name, shape = port.name.lower(), _shape(port)
        if len(shape) < 2 or re.search(rf"(\b|_)({_OF_AN_ENCODER})", name):
            return False
        states = [cache.past for cache in self._caches if not cache.is_updated]
        states += (x for x in self._ports if x.name not in self._roles and _holds_states(x))
        if isinstance(shape[-1], str) and any(shape[-1] in _shape(x)[:-1] for x in states if x is not port):
            return False
        is_open = not isinstance(shape[-1], int)
        return "mask" in name or (is_open and (len(shape) == 2 or (len(shape) == 4 and shape[1] == 1)))

    def _sequence_axis(self, port: Port) -> int | None:
        shape = _shape(port)
        axes = (len(shape) - (1 if _is_integer(port) else 2), 0) if shape else ()
        return next((axis for axis in axes if shape[axis] not in self._batches), None)

    def _lengths(self) -> dict[tuple[str, int], Length]:
        found = {(x.past.name, x.axis): Length.PAST for x in self._caches if x.axis is not None}
        is_growing = bool(found)
        for port in self._with_role(Role.TOKENS, Role.POSITIONS):
            if (axis := self._sequence_axis(port)) is not None:
                found[port.name, axis] = Length.NEW
        for port in self._with_role(Role.MASK):
            rank = len(_shape(port))
            found |= {(port.name, rank - 1): Length.TOTAL} if is_growing else {}
            found |= {(port.name, rank - 2): Length.NEW} if rank > 2 else {}
        extents = {(x.name, axis): one for x in self._graph.inputs for axis, one in enumerate(_shape(x))}
        # Any other axis goes with its symbol. Where two lengths share one, the new tokens have it.
        symbols = {extents[key]: one for one in reversed(Length) for key in found if found[key] is one}
        for cache in self._caches:
            if cache.axis is not None and cache.present.shape:
                symbols.setdefault(cache.present.shape[cache.axis], Length.TOTAL)
        named = {key: symbols[one] for key, one in extents.items() if isinstance(one, str) and one in symbols}
        return {key: one for key, one in (named | found).items() if not isinstance(extents[key], int)}


def _shape(port: Port) -> tuple[int | str | None, ...]:
    return port.shape or ()


def _is_integer(port: Port) -> bool:
    return port.type is not None and port.type.dtype.is_integer


def _holds_states(port: Port) -> bool:
    return not _is_integer(port) and len(_shape(port)) > 2 and "mask" not in port.name.lower()
