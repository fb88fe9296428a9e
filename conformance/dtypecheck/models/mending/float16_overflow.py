"""Keeps in float32 the nodes whose values leave the range of float16."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, Array
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ..checking.ranges import RangeLoss, RangeNote, RangeTracker
from ..evaluating.fed_model import FedModel
from ..spread.float32 import is_float16
from .changes import MendEntry, MendKind, MendReport

# Other inputs give other values, so float32 goes on until they are this far inside the range.
_HEADROOM = 256


def has_float16(fed_model: FedModel) -> bool:
    tensors = [*fed_model.graph.initializers.values(), *fed_model.data.inputs.values()]
    attributes = [value for node in fed_model.graph.nodes for value in node.attributes.values()]
    casts = (node.attributes.get("to") for node in fed_model.graph.nodes)
    return any(map(is_float16, (*tensors, *attributes))) or FLOAT16.code in casts


def keep_in_float32(fed_model: FedModel, report: MendReport) -> None:
    """Edits `fed_model.model` in place."""
    widener, graph = _Widener(fed_model, report), fed_model.graph
    for index in range(len(graph.nodes)):
        widener.step(index)
    widener.editor.apply()


class _Widener:
    def __init__(self, fed_model: FedModel, report: MendReport) -> None:
        self._fed_model, self._report, self._ranges = fed_model, report, RangeTracker()
        self.editor = GraphEditor(fed_model.model)
        self._values: dict[str, Any] = {**fed_model.graph.initializers, **fed_model.data.inputs}
        # A tensor that needs a float32 form maps to the name and value of that form.
        self._float32_forms: dict[str, tuple[str, Array]] = {}

    def step(self, index: int) -> None:
        graph = self._fed_model.graph
        node, outputs = graph.nodes[index], self._run(index, self._values)
        self._values |= outputs
        losses = [note for note in self._ranges.at(node, self._values) if note.tensor in outputs]
        fed = [name for name in node.reads if name in self._float32_forms]
        if (losses or fed) and not has_trait(node.op, Trait.MEASURES):
            reason = _reason(losses[0]) if losses else f"it reads {fed[0]!r}"
            if self._widen(index, outputs):
                self._report.changes.append(
                    MendEntry(MendKind.FLOAT16, node_name(node.proto), f"{node.op} runs in float32: {reason}")
                )
            elif losses or any(_is_lost(self._float32_forms[name][1]) for name in fed):
                detail = f"{node.op} cannot be made to run in float32, though {reason}"
                self._report.not_mended.append(MendEntry(MendKind.FLOAT16, node_name(node.proto), detail))
        for name in {port.name for port in graph.outputs} & outputs.keys() & self._float32_forms.keys():
            if _is_lost(self._float32_forms[name][1]):
                self._report.not_mended.append(
                    MendEntry(MendKind.FLOAT16, name, "this output does not fit its float16")
                )
        for name in graph.last_uses[index]:
            self._values.pop(name, None)
            self._float32_forms.pop(name, None)

    def _run(self, index: int, values: Mapping[str, Any]) -> dict[str, Any]:
        return self._fed_model.evaluator.outputs(self._fed_model.indexed, index, values)

    def _widen(self, index: int, narrow: Mapping[str, Any]) -> bool:
        node = self._fed_model.graph.nodes[index]
        if node.op == "BitCast" or any(isinstance(one, Graph) for one in node.attributes.values()):
            return False
        float16_names = [name for name in node.reads if is_float16(self._values[name])]
        operands = {name: self._values[name] for name in node.reads}
        operands |= {
            x: self._float32_forms[x][1] if x in self._float32_forms else operands[x].astype(np.float32)
            for x in float16_names
        }
        is_narrowing = node.op == "Cast" and is_float16(narrow[node.outputs[0]])
        try:
            wide = self._run(index, operands)
        except ModelError:
            return False
        if is_narrowing:
            wide = {node.outputs[0]: operands[node.inputs[0]].astype(np.float32)}
        if any(map(is_float16, wide.values())) or not all(isinstance(x, np.ndarray) for x in wide.values()):
            return False
        self._rewrite(node, float16_names, narrow, wide, is_narrowing)
        return True

    def _rewrite(
        self,
        node: Node,
        float16_names: list[str],
        narrow: Mapping[str, Any],
        wide: Mapping[str, Any],
        is_cast: bool,
    ) -> None:
        part = self.editor.part(node_name(node.proto))
        inputs = {
            x: self._float32_forms[x][0] if x in self._float32_forms else part.add_cast(x, FLOAT32)
            for x in float16_names
        }
        outputs = {x: self.editor.name(f"{x}_float32") for x in narrow if is_float16(narrow[x])}
        if is_cast:
            part.add_cast(inputs.get(node.inputs[0], node.inputs[0]), FLOAT32, outputs[node.outputs[0]])
        else:
            part.add_copy(
                node.proto, [inputs.get(x, x) for x in node.inputs], [outputs.get(x, x) for x in node.outputs]
            )
        self._values |= wide
        for name, wide_name in outputs.items():
            part.add_cast(wide_name, FLOAT16, name)  # It is dropped if nothing reads it.
            with np.errstate(all="ignore"):
                self._values[name] = wide[name].astype(np.float16)
            if not _fits_with_room(wide[name]):
                self._float32_forms[name] = wide_name, wide[name]
        self.editor.replace(node.proto, part)


def _reason(note: RangeNote) -> str:
    size = "infinity" if note.size is None else f"{note.size:.3g}"
    return f"{note.tensor!r} " + (
        f"reaches {size}" if note.kind is RangeLoss.OVERFLOWS else f"vanishes, at {size}"
    )


def _row_sizes(tensor: Array) -> Array:
    sizes = np.atleast_1d(np.abs(tensor))
    return np.asarray(sizes.max(-1, initial=0.0, where=np.isfinite(sizes)))


def _fits_with_room(tensor: Array) -> bool:
    sizes = _row_sizes(tensor)
    return not ((sizes > FLOAT16.max / _HEADROOM) | ((sizes > 0) & (sizes < FLOAT16.smallest_normal))).any()


def _is_lost(tensor: Array) -> bool:
    """Tells whether a value is past the range of float16. One below it merely rounds, as any result does."""
    return bool((_row_sizes(tensor) > FLOAT16.max).any())
