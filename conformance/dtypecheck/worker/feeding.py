"""Prepares feeds for bindings that take plain tensors only, and not under the name of an initializer."""

from __future__ import annotations

from typing import Any, Collection, Sequence

from .arrays import NARROW, Uncarried, Value, to_numpy
from .frames import RawTensor
from .wire import ModelPorts


def plain_tensors(feeds: dict[str, Value], taken: Collection[str], ports: ModelPorts) -> dict[str, RawTensor]:
    """Returns the feeds that the runtime has an input for. It may have dropped those that nothing reads."""
    tensors = {}
    for name, value in feeds.items():
        if not isinstance(value, RawTensor):
            raise Uncarried("The binding takes no sequences or optionals.")
        if name in taken:
            tensors[name] = value
        elif name in ports.initializers:
            raise Uncarried("The binding cannot feed an input that has an initializer.")
    return tensors


def numpy_inputs(
    feeds: dict[str, Value], names: Sequence[str], ports: ModelPorts, also: Collection[str] = ()
) -> dict[str, Any]:
    """Returns arrays by name in the order of `names`, of numpy's own numeric types or those in `also`."""
    tensors = plain_tensors(feeds, names, ports)
    for tensor in tensors.values():
        if (tensor.dtype in NARROW or tensor.dtype == "string") and tensor.dtype not in also:
            raise Uncarried(f"The binding takes no {tensor.dtype} tensors.")
    return {name: to_numpy(tensors[name]) for name in names if name in tensors}
