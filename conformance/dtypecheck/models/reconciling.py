"""Resolving type conflicts with Casts that lose nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck_reference.dtypes import BOOL, FLOAT32, Array, DType, dtype_coded
from dtypecheck_reference.limits import MAX_NESTING
from dtypecheck_reference.signatures import Signature, ValueType
from dtypecheck_reference.tensors import from_proto

from .editing import Draft, Editor
from .inference import Types, graphs_in, node_name

_LARGEST_NARROWED = 1024  # elements of a constant that may take the type of the other operands


@dataclass(frozen=True)
class InsertedCast:
    node: str
    tensor: str
    source: DType
    target: DType
    output: str  # of the Cast


def reconcile(model: ModelProto) -> list[InsertedCast]:
    """In place, in a sorted model without functions. What no such Cast resolves stays a conflict."""
    declared = {port.name: port.type.tensor_type.elem_type for port in model.graph.output}
    made = {name for node in model.graph.node for name in node.output}
    ports = [port for port in model.graph.output if declared[port.name] and port.name in made]
    types = Types(model)
    if next(types.conflicts(), None):  # then the types that the model notes for its tensors are stale
        standard = {name for node in types.nodes if types.signature(node) for name in node.output}
        for graph in graphs_in(model.graph):
            for index in reversed(range(len(graph.value_info))):
                if graph.value_info[index].name in standard:
                    del graph.value_info[index]
    casts: list[InsertedCast] = []
    for port in ports:
        port.type.tensor_type.elem_type = 0
    for _ in range(MAX_NESTING):  # a subgraph's new types reach the nodes after it only in the next round
        types, editor = Types(model), Editor(model)
        found = list(_operand_casts(types, editor))
        editor.finish()
        casts += found
        if not found:
            break
    for port in ports:
        port.type.tensor_type.elem_type = declared[port.name]
    editor = Editor(model)
    casts += _output_casts(types, editor, {port.name: dtype_coded(declared[port.name]) for port in ports})
    editor.finish()
    return casts


def holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` is one of `wide`."""
    if wide is narrow or not (wide.is_float or wide.is_integer):
        return wide is narrow
    if narrow.is_float:
        is_fine = wide.precision >= narrow.precision and wide.smallest_subnormal <= narrow.smallest_subnormal
        return wide.has_infinity and is_fine and wide.max >= narrow.max
    if narrow is BOOL or narrow.is_integer:
        is_exact = wide.is_integer or (wide.has_infinity and 2**wide.precision > narrow.max)
        return is_exact and wide.min <= narrow.min and wide.max >= narrow.max
    return False


def _operand_casts(types: Types, editor: Editor) -> Iterator[InsertedCast]:
    constants = _small_constants(editor.model)
    for node in [node for graph in graphs_in(editor.model.graph) for node in graph.node]:
        signature = types.signature(node)
        if signature is None or not signature.inputs:
            continue
        draft, inputs = Draft(editor, node_name(node)), list(node.input)
        for variable, positions in _positions(node, signature, types).items():
            operands = [(types.of[inputs[n]].dtype, constants.get(inputs[n])) for n in positions]
            allowed = [kind.dtype for kind in signature.constraints[variable] if kind.is_tensor]
            if (target := _common_type(operands, allowed)) is None:
                continue
            for n, (source, _) in zip(positions, operands, strict=True):
                if source is not target:
                    inputs[n] = draft.cast(node.input[n], target)
                    yield InsertedCast(node_name(node), node.input[n], source, target, inputs[n])
            for n, name in enumerate(node.output):
                if signature.output(n).variable == variable and signature.output(n).homogeneous:
                    types.of[name] = ValueType(target)
        if draft.nodes:
            draft.keep(node, inputs)
            editor.replace(node, draft)


def _output_casts(types: Types, editor: Editor, declared: Mapping[str, DType]) -> Iterator[InsertedCast]:
    """A caller relies on an output's declared type. Its other readers go on with the computed one."""
    renamed: dict[str, str] = {}
    for node in editor.model.graph.node:
        kinds = {name: types.of[name] for name in node.output if name in declared and name in types.of}
        odd = {name: kind.dtype for name, kind in kinds.items() if kind != ValueType(declared[name])}
        renamed |= {name: editor.name(f"{name}_{dtype}") for name, dtype in odd.items()}
        if renamed.keys() & {*node.input, *node.output}:
            draft = Draft(editor, node_name(node))
            draft.keep(node, *([renamed.get(x, x) for x in side] for side in (node.input, node.output)))
            for name, dtype in odd.items():
                draft.cast(renamed[name], declared[name], name)
                yield InsertedCast(node_name(node), name, dtype, declared[name], name)
            editor.replace(node, draft)


def _positions(node: NodeProto, signature: Signature, types: Types) -> dict[str, list[int]]:
    """Of the tensors among its inputs, by the type variable that they share."""
    found: dict[str, list[int]] = {}
    for n, name in enumerate(node.input):
        if name in types.of and types.of[name].is_tensor and signature.input(n).homogeneous:
            found.setdefault(signature.input(n).variable, []).append(n)
    return found


def _common_type(operands: Sequence[tuple[DType, Array | None]], allowed: Sequence[DType]) -> DType | None:
    """That of the computed operands if the constants fit it; else the narrowest that holds all."""
    given = [dtype for dtype, _ in operands]
    computed = [dtype for dtype, value in operands if value is None and dtype in allowed]
    for target in computed:
        if all(holds(target, dtype) or _fits(value, target) for dtype, value in operands):
            return target
    holding = [one for one in allowed if all(holds(one, dtype) for dtype in given)]
    holding = holding or [one for one in allowed if all(_fits(value, one) for _, value in operands)]
    floats = any(dtype.is_float for dtype in given)
    # Few runtimes compute in a type under 32 bits that the model does not have already.
    return min(
        holding,
        key=lambda one: (one not in given, one.is_float != floats, one.bits < FLOAT32.bits, one.bits),
        default=None,
    )


def _fits(value: Array | None, dtype: DType) -> bool:
    if value is None or value.dtype.kind not in "biuf" or dtype.numpy.kind not in "biuf":
        return False
    with np.errstate(all="ignore"):
        return value.astype(dtype.numpy).tolist() == value.tolist()


def _small_constants(model: ModelProto) -> dict[str, Array]:
    graph, fed = model.graph, {port.name for port in model.graph.input}
    tensors = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in fed}
    for node in graph.node:
        if node.op_type == "Constant" and node.output:
            tensors.update((node.output[0], one.t) for one in node.attribute if one.name == "value")
    small = (
        name for name, one in tensors.items() if np.prod(one.dims, dtype=np.float64) <= _LARGEST_NARROWED
    )
    return {name: from_proto(tensors[name]) for name in small}
