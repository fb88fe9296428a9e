"""Which node makes each value, and which nodes read it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from onnx import NodeProto

from .walking import reads_of


class GraphIndex:
    """A node goes by its position. What its subgraphs take from outer scopes counts as read by the node.

    The index does not follow later edits of the nodes.
    """

    def __init__(self, nodes: Iterable[NodeProto]) -> None:
        self.protos = list(nodes)
        self.reads = list(map(reads_of, self.protos))
        self.producers = {name: n for n, node in enumerate(self.protos) for name in node.output if name}

    def outputs(self, position: int) -> list[str]:
        return [name for name in self.protos[position].output if name]

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, names in enumerate(self.reads):
            for name in names:
                found.setdefault(name, []).append(position)
        return found

    def parents(self, position: int) -> set[int]:
        return {self.producers[name] for name in self.reads[position] if name in self.producers}

    def ancestry(self, *positions: int) -> set[int]:
        """Returns these nodes and all that they depend on."""
        found, waiting = set[int](), set(positions)
        while waiting:
            found.add(position := waiting.pop())
            waiting |= self.parents(position) - found
        return found

    def sources(self, names: Iterable[str]) -> set[int]:
        """Returns the nodes that these values depend on."""
        return self.ancestry(*(self.producers[name] for name in names if name in self.producers))

    def boundary(self, positions: Iterable[int]) -> list[str]:
        """Returns the names that these nodes read and do not make."""
        inside = list(positions)
        made = {name for position in inside for name in self.outputs(position)}
        return list(dict.fromkeys(name for n in inside for name in self.reads[n] if name not in made))
