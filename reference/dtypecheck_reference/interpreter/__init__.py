"""Evaluates a model in numpy, and says for each element what the spec allows.

`prepare(model).run(inputs)` is the standard ONNX backend API, and gives the conventional answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnx import ModelProto

from ..graphs.loading import load_model
from ..nesting import with_dicts
from .evaluation import evaluate, evaluate_node
from .operators import OPERATORS, conventional

__all__ = ["PreparedModel", "evaluate", "evaluate_node", "prepare", "supports_device"]


class PreparedModel:
    def __init__(self, model: ModelProto) -> None:
        self._graph = load_model(model)
        for node in self._graph.walk():
            OPERATORS.find(node.signature)

    def run(self, inputs: Sequence[Any] | Mapping[str, Any], **_: Any) -> list[Any]:
        """Takes the inputs as a list or by name, and returns the outputs in graph order."""
        return [with_dicts(conventional(output)) for output in evaluate(self._graph, inputs, bounded=False)]


def prepare(model: ModelProto, device: str = "CPU", **_: Any) -> PreparedModel:
    if not supports_device(device):
        raise NotImplementedError(f"The interpreter runs on the CPU, not on {device!r}.")
    return PreparedModel(model)


def supports_device(device: str) -> bool:
    return device.partition(":")[0].upper() == "CPU"
