"""Checks whether a rewritten model is valid, and can still be called as the original was."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

import onnx
from onnx import ModelProto

from dtypecheck_reference.graphs.loading import load_type
from dtypecheck_reference.graphs.walking import nodes_of, stored_names
from dtypecheck_reference.mapping.references import reference_in

_SOURCE_LINE = re.compile(
    r"\S+\.(?:h|cc):\d+: \w+: |\[(?:Shape|Type)InferenceError\] |Inference error\(s\): "
)


def checker_message(model: ModelProto, *, infer: bool) -> str:
    """Returns what ONNX's checker has against the model, if anything."""
    try:
        onnx.checker.check_model(model, full_check=infer)
    except Exception as error:  # C++ exceptions of every kind come through
        return " ".join(_SOURCE_LINE.sub("", str(error)).split()) or type(error).__name__
    return ""


def interface_changes(before: ModelProto, after: ModelProto) -> Iterator[str]:
    """Yields the ports, weights and functions that were lost or added, which the checker cannot know."""
    had, has = ({(one.domain, one.name) for one in model.functions} for model in (before, after))
    for node in nodes_of(after):
        if (node.domain, node.op_type) in had - has:
            yield f"has lost the function {node.op_type!r}, which it still calls"
    wanted, given = (Counter(port.name for port in model.graph.output) for model in (before, after))
    yield from (f"has lost the output {name!r}" for name in wanted if name not in given)
    yield from (f"has an extra output {name!r}" for name in given - wanted)
    fed, weights = _required(before), {tensor.name for tensor in before.graph.initializer}
    for name in _required(after):
        if name not in fed:
            yield f"has lost the weight {name!r}" if name in weights else f"needs a new input {name!r}"
    for tensor in after.graph.initializer:
        if tensor.data_location == tensor.EXTERNAL and not reference_in(tensor):
            yield f"has lost the weight {tensor.name!r} to an external file"


def changed_input(before: ModelProto, after: ModelProto) -> str:
    kinds = {port.name: load_type(port.type)[0] for port in before.graph.input}
    for port in after.graph.input:
        if kinds.get(port.name) and (kind := load_type(port.type)[0]) != kinds[port.name]:
            return f"takes {port.name!r} as {kind or 'a value of no type'}, not as {kinds[port.name]}"
    return ""


def _required(model: ModelProto) -> list[str]:
    defaults = set(stored_names(model.graph))
    return [port.name for port in model.graph.input if port.name not in defaults]
