"""What a control-flow node and its subgraph must agree on, whoever runs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..dtypes import DType
from ..errors import InvalidModel, TooLarge, Unsupported
from ..limits import MAX_ITERATIONS
from .loading import Graph, Port


def check_arity(graph: Graph, inputs: int, outputs: int) -> None:
    """Inputs past those that the node gives need an initializer."""
    unset = [port for port in graph.inputs[inputs:] if port.name not in graph.initializers]
    if unset or len(graph.inputs) < inputs or len(graph.outputs) != outputs:
        raise InvalidModel(
            f"The subgraph must have {inputs} inputs and {outputs} outputs, "
            f"not {len(graph.inputs)} and {len(graph.outputs)}."
        )


def iterations(trips: int | None, can_stop: bool) -> Iterator[int]:
    """The iteration numbers of a loop. One that cannot stop within the limit is refused before it starts."""
    if trips is not None and trips <= MAX_ITERATIONS:
        yield from range(trips)
        return
    yield from range(MAX_ITERATIONS if can_stop else 0)
    raise TooLarge(f"The loop does not end within the limit of {MAX_ITERATIONS:,} iterations.")


def flags(given: Sequence[int] | None, count: int) -> Sequence[int]:
    """The axis or direction of each scan input or output."""
    if given is not None and len(given) != count:
        raise InvalidModel(f"The axes or directions {list(given)} must number {count}.")
    return given or (0,) * count


def declared_element(port: Port) -> tuple[DType, tuple[int, ...]]:
    """All that is known of a scan output if the body never runs. Unknown extents count as 0."""
    if port.type is None:
        raise Unsupported(f"The scan output {port.name!r} has no elements and no declared type.")
    return port.type.dtype, tuple(extent if isinstance(extent, int) else 0 for extent in port.shape or ())
