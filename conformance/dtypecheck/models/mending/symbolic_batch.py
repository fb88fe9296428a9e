"""Makes a frozen batch size symbolic, by computing what pins it from the first extent of an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck_reference.dtypes import INT64, Array, dtype_of
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.graphs.walking import graphs_in

from ...judging.outputs.text import value_text
from ..batch_sizes.growth import Growth, Repeat, Scale, Shift, one_at, shifted_part
from ..batch_sizes.search import BatchSearch
from ..evaluating.fed_model import FedModel
from ..structure.axes import row_shape
from .changes import MendEntry, MendKind

_FIRST_OPSET, _FIRST_WITH_RANGE = 7, 11  # Arithmetic broadcasts from opset 7 on.


def obstacles(fed_model: FedModel, search: BatchSearch) -> list[MendEntry]:
    """Returns what keeps the batch size from being freed."""
    found = [
        MendEntry(
            MendKind.BATCH,
            pin.constant,
            f"{pin.node} holds for one batch size only, and nothing tells another",
        )
        for pin in dict.fromkeys(search.unresolved)
    ]
    for index, (growths, _) in search.growths.items():
        node = fed_model.graph.nodes[index]
        needed = _FIRST_WITH_RANGE if any(isinstance(one, Shift) for one in growths) else _FIRST_OPSET
        if node.opset < needed and _plain_target(fed_model, search, index) is None:
            found.append(
                MendEntry(MendKind.BATCH, growths[0].operand, f"freeing {node} needs opset {needed} or later")
            )
    if not search.batched:
        found.append(MendEntry(MendKind.BATCH, "", "no input has an axis that could be the batch"))
    return found


def free_batch(fed_model: FedModel, search: BatchSearch) -> list[MendEntry]:
    """Edits `fed_model.model` in place."""
    editor, changes = GraphEditor(fed_model.model), []
    count = ""
    for index, (growths, operands) in search.growths.items():
        node = fed_model.graph.nodes[index]
        part = editor.part(node_name(node.proto))
        if (target := _plain_target(fed_model, search, index)) is not None:
            _drop_allowzero(part.add_copy(node.proto, [node.inputs[0], part.add_constant(target)]))
            words = f"now has the target {target.tolist()}, not {operands[node.inputs[1]].tolist()}"
        else:
            count = count or _extent(part, search.batched[0], 0)
            names = _Grower(part, count, search.size, operands).grown(growths)
            part.add_copy(node.proto, [names.get(name, name) for name in node.inputs])
            words = "gets " + "; ".join(
                _described(one, operands[one.operand]) for one in _last_of_each(growths)
            )
        editor.replace(node.proto, part)
        changes.append(MendEntry(MendKind.BATCH, node_name(node.proto), f"{node.op} {words}"))
    editor.apply()
    return _declare(fed_model.model, search, bool(changes)) + changes


def _plain_target(fed_model: FedModel, search: BatchSearch, index: int) -> Array | None:
    """Returns a constant shape with 0 or -1 for the batch, which compilers follow best, if there is one."""
    node, ((growth, *_), operands) = fed_model.graph.nodes[index], search.growths[index]
    if (
        node.op != "Reshape"
        or not isinstance(growth, Scale)
        or growth.operand not in fed_model.indexed.constants
    ):
        return None
    target = operands[growth.operand].copy()
    is_copied = (
        target[growth.place] == search.extents[node.inputs[0]]
        and search.layouts[node.inputs[0]].axis == growth.place
    )
    if not is_copied and -1 in target:
        return None
    target[growth.place] = 0 if is_copied else -1
    return target


def _drop_allowzero(node: NodeProto) -> None:
    """Removes a Reshape's `allowzero`. Its result has elements, so no 0 in its target stood for an extent."""
    del node.attribute[:]


class _Grower:
    """Does in the graph what `growth.grown` does to values. `count` is the batch size, as an int64[1]."""

    def __init__(self, part: GraphEditor, count: str, size: int, operands: Mapping[str, Array]) -> None:
        self._part, self._count, self._size, self._operands = part, count, size, operands

    def grown(self, growths: Sequence[Growth]) -> dict[str, str]:
        names: dict[str, str] = {}
        for growth in growths:
            name, tensor = names.get(growth.operand, growth.operand), self._operands[growth.operand]
            match growth:
                case Scale(_, place):
                    name = self._scaled(name, tensor, place)
                case Repeat(_, axis):
                    name = self._repeated(name, tensor, axis)
                case Shift():
                    name = self._shifted(name, tensor, growth, names.get(growth.data, growth.data))
            names[growth.operand] = name
        return names

    def _scaled(self, name: str, tensor: Array, place: int) -> str:
        part, chosen = self._part, one_at(place, tensor.size)
        if self._size > 1:
            name = part.add(
                "Div", name, part.add_constant((1 + chosen * (self._size - 1)).astype(tensor.dtype))
            )
        return part.add("Mul", name, self._like(self._factors(chosen), tensor))

    def _repeated(self, name: str, tensor: Array, axis: int) -> str:
        if self._size > 1:
            first_row = np.arange(tensor.shape[axis] // self._size, dtype=np.int64)
            name = self._part.add("Gather", name, self._part.add_constant(first_row), axis=axis)
        return self._part.add("Tile", name, self._factors(one_at(axis, tensor.ndim)))

    def _shifted(self, name: str, tensor: Array, shift: Shift, data: str) -> str:
        part = self._part
        count = part.add("Gather", self._count, self._integers(0))
        rows = part.add("Range", self._integers(0), count, self._integers(1))
        stride = part.add("Div", _extent(part, data, shift.data_axis), self._count)
        rows = part.add("Reshape", rows, self._integers(row_shape(shift.axis, tensor.ndim)))
        if shift.may_be_negative:
            is_negative = part.add("Less", name, part.add_constant(np.zeros((), tensor.dtype)))
            rows = part.add("Add", rows, part.add_cast(is_negative, INT64))
        starts = part.add("Mul", rows, stride)
        if shift.component is not None:
            starts = part.add("Mul", starts, part.add_constant(shifted_part(shift, tensor)))
        return part.add("Add", name, self._like(starts, tensor))

    def _factors(self, chosen: Array) -> str:
        """Adds a tensor that is the batch size where `chosen` is 1, and 1 elsewhere."""
        part = self._part
        return part.add(
            "Add", part.add("Mul", self._count, part.add_constant(chosen)), part.add_constant(1 - chosen)
        )

    def _integers(self, values: int | Sequence[int]) -> str:
        return self._part.add_constant(np.array(values, np.int64))

    def _like(self, name: str, tensor: Array) -> str:
        return name if dtype_of(tensor) is INT64 else self._part.add_cast(name, dtype_of(tensor))


def _extent(part: GraphEditor, name: str, axis: int) -> str:
    return part.add("Gather", part.add("Shape", name), part.add_constant(np.array([axis], np.int64)))


def _last_of_each(growths: Sequence[Growth]) -> list[Growth]:
    return list({growth.operand: growth for growth in growths}.values())


def _described(growth: Growth, tensor: Array) -> str:
    match growth:
        case Scale(name, place):
            return f"{name!r} = {value_text(tensor)} with element {place} scaled to the batch"
        case Repeat(name, axis):
            return f"{name!r} once for each row, along axis {axis}"
    return f"indices {growth.operand!r} that point at each row in turn"


def _declare(model: ModelProto, search: BatchSearch, is_edited: bool) -> list[MendEntry]:
    graph = model.graph
    firsts = {
        port.name: port.type.tensor_type.shape.dim[search.layouts[port.name].axis]
        for port in graph.input
        if port.name in search.batched
    }
    fixed = [name for name, dim in firsts.items() if dim.HasField("dim_value") and dim.dim_value >= 0]
    if not (fixed or is_edited):
        return []
    taken = {
        dim.dim_param for port in (*graph.input, *graph.output) for dim in port.type.tensor_type.shape.dim
    }
    fresh = next(name for name in ("batch" + "_" * n for n in range(len(taken) + 1)) if name not in taken)
    symbol = firsts[search.batched[0]].dim_param or fresh
    for name in fixed:
        firsts[name].dim_param = symbol
    for port in graph.output:
        dims, layout = port.type.tensor_type.shape.dim, search.layouts.get(port.name)
        if layout and layout.axis < len(dims) and search.extents[port.name] == search.size:
            dims[layout.axis].dim_param = symbol
        elif layout and layout.axis < len(dims):
            dims[layout.axis].dim_param = f"{search.extents[port.name] // search.size}*{symbol}"
    for inner in graphs_in(graph):  # Runtimes plan by these shapes, which hold the old size.
        for info in (*inner.value_info, *(() if inner is graph else (*inner.input, *inner.output))):
            for dim in info.type.tensor_type.shape.dim:
                dim.ClearField("dim_value")
    return [
        MendEntry(MendKind.BATCH, name, f"its first extent is {symbol!r}, not {search.size}")
        for name in fixed
    ]
