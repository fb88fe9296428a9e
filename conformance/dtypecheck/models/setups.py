"""Says how each backend was set up for a user's model, and which of its providers ran which nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from onnx import ModelProto

from ..backends import Backend
from ..backends.requests import PlacedNode
from ..support.text import counted, listed
from ..terminal.indented import Line

_MOST_OPERATORS = 8


@dataclass(frozen=True)
class BackendSetup:
    backend: str
    settings: str  # This is the backend's own account, in a few words.
    float32: str  # Its float32 results were judged by the bounds of this type.
    # These are the nodes of the graph as the runtime has optimised it, if the backend names a provider.
    nodes: tuple[PlacedNode, ...] | None = None

    def lines(self, everything: bool = False) -> Iterator[Line]:
        """With `everything`, each node is named."""
        if self.settings:
            yield Line(f"On {self.backend}, {self.settings}.")
        if self.float32 != "float32":
            yield Line(f"On {self.backend}, float32 is judged as {self.float32}.")
        if self.nodes == ():
            yield Line("The optimiser left no node for a provider to run.", 1)
        by_provider = defaultdict(list)
        for node in self.nodes or ():
            by_provider[node.provider].append(node)
        for provider, own in sorted(by_provider.items(), key=lambda pair: -len(pair[1])):
            ops = [f"{op} ({count:,})" for op, count in Counter(node.op for node in own).most_common()]
            share = f"{len(own):,} of {counted(len(self.nodes or ()), 'node')}"
            shown = listed(ops, len(ops) if everything else _MOST_OPERATORS)
            yield Line(f"{provider} took {share}: {shown}", 1)
            yield from (Line(f"{node.op} {node.name!r}", 2) for node in own if everything and node.name)


def setups_of(backends: Iterable[Backend], model: ModelProto | None = None) -> tuple[BackendSetup, ...]:
    """Describes the backends of which there is something to say. Each with a provider loads the model."""
    setups = []
    for backend in backends:
        info, nodes = backend.info, None
        if model is not None and backend.names_a_provider:
            nodes = backend.placement(model.SerializeToString())
        if info.setup or info.float32 != "float32":
            setups.append(BackendSetup(str(backend.spec), info.setup, info.float32, nodes))
    return tuple(setups)
