"""Duplicates nodes or constants, wholly or in part. An optimiser may merge only what is just the same."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, GraphProto, helper

from dtypecheck_reference.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    Array,
    dtype_of,
)
from dtypecheck_reference.graphs.loading import default_opset, opsets_of
from dtypecheck_reference.graphs.names import rename
from dtypecheck_reference.graphs.protos import remove_attribute, remove_where
from dtypecheck_reference.signatures import signature_in, signature_of
from dtypecheck_reference.tensors import from_proto, to_proto

from ..cases import Question
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import (
    NEGATED,
    add_output_node,
    fragment,
    hide_outputs,
    is_plain,
    plain_inputs,
    readers_of,
    store_other_inputs,
    with_new_names,
    with_redrawn_constants,
)
from .input_search import InputSearch
from .neighbour_editor import NeighbourEditor

# Both values of these are valid, and so is leaving those out, wherever the shapes then fit.
_FLAGS = """align_corners allowzero axis count_include_pad detect_negative detect_positive exclusive
    interleaved inverse is_causal keepdims largest linear_before_reset periodic reverse
    select_last_index transA transB upper"""
_DISPENSABLE = """approximate auto_pad axes coordinate_transformation_mode dilations end k mode nearest_mode
    padding_mode pads perm start strides"""
_OF_SAME_WIDTH = {FLOAT16: INT16, FLOAT32: INT32, FLOAT64: INT64, INT8: UINT8, UINT8: INT8}


class AttributeChange(NamedTuple):
    """Gives another value for an attribute of one node."""

    place: int
    name: str
    value: AttributeProto | None  # None leaves it out

    def __str__(self) -> str:
        return f"{self.place}-{self.name}"

    def applied(self, part: GraphProto) -> GraphProto:
        part = fragment(part)
        remove_attribute(part.node[self.place], self.name)
        part.node[self.place].attribute.extend([self.value] if self.value else [])
        return part


def attribute_changes(question: Question) -> list[AttributeChange]:
    found = []
    for place, node in enumerate(question.model.graph.node):
        declared = signature_in(node, opsets_of(question.model)).schema.attributes
        given = {attribute.name: attribute for attribute in node.attribute}
        for name in sorted(declared) if "seed" not in declared and node.op_type != "Constant" else ():
            now = given.get(name, declared[name].default_value)
            if now.type == AttributeProto.FLOAT:
                found.append(AttributeChange(place, name, helper.make_attribute(name, now.f * 0.5 or 0.5)))
            elif now.type == AttributeProto.INT and name in _FLAGS.split():
                found.append(AttributeChange(place, name, helper.make_attribute(name, int(not now.i))))
            elif now.type == AttributeProto.TENSOR and dtype_of(old := from_proto(now.t)) in _OF_SAME_WIDTH:
                other = to_proto(np.asarray(old == 0).astype(old.dtype))
                found.append(AttributeChange(place, name, helper.make_attribute(name, other)))
            elif name == "mode" and len(given) > 1:
                continue  # The other attributes may mean nothing in another mode.
            elif name in given and name in _DISPENSABLE.split() and not declared[name].required:
                found.append(AttributeChange(place, name, None))
    return found


def second_inputs(editor: NeighbourEditor) -> dict[str, str]:
    """Adds an input with other values beside each fed tensor."""
    feeds, tensors = InputSearch(editor).other_values(1), plain_inputs(editor.original)
    return {name: editor.add_operand(np.asarray(feeds[name]), name) for name in feeds if name in tensors}


@variation(makes_graphs=True)
def alike_but_for_an_attribute(question: Question) -> Iterator[Neighbour]:
    """Repeats the nodes with one attribute changed.

    The results are hidden, since nodes that give an output are rarely merged.
    """

    def edit(change: AttributeChange, editor: NeighbourEditor) -> None:
        hide_outputs(editor)
        editor.extend(with_new_names(editor, change.applied(fragment(editor.graph, constants=False))))

    for change, weight in with_equal_weights(attribute_changes(question) if is_plain(question) else [], 1):
        yield Neighbour(f"twin-{change}", partial(edit, change), readers_of(question), weight=weight)


@variation(makes_graphs=True)
def twice(question: Question) -> Iterator[Neighbour]:
    """Repeats the very same nodes.

    A lone node also gets a neighbour whose first copy lacks its last output.
    """

    def edit(is_shortened: bool, editor: NeighbourEditor) -> None:
        hide_outputs(editor)
        twin = with_new_names(editor, fragment(editor.graph, constants=False))
        if is_shortened:
            last = editor.graph.node[0].output.pop()
            remove_where(editor.graph.node, lambda node: last in node.input)
            editor.graph.output.pop()
        editor.extend(twin)

    nodes = question.model.graph.node
    if is_plain(question):
        yield Neighbour("twice", partial(edit, False), readers_of(question))
        formals = signature_of(nodes[0].op_type, default_opset(question.model)).outputs
        is_fixed = nodes[0].op_type == "BatchNormalization"  # Its mode says how many outputs it has.
        if len(nodes) == 1 and len(nodes[0].output) > 1 and formals[-1].optional and not is_fixed:
            yield Neighbour("twice-fewer", partial(edit, True), readers_of(question))


@variation(makes_graphs=True)
def sharing(question: Question) -> Iterator[Neighbour]:
    """Makes two chains that share operands. A rewrite of one must not change what the other reads too."""
    is_single = len(question.model.graph.node) == 1
    weights = [
        name
        for name, value in question.operands.items()
        if isinstance(value, np.ndarray)
        and (name in list(plain_inputs(question))[1:] if is_single else name not in question.feeds)
    ]

    def edit(shared: Iterable[str], has_own_inputs: bool, editor: NeighbourEditor) -> None:
        if is_single:
            store_other_inputs(editor)
        twin = with_redrawn_constants(editor, editor.graph)
        remove_where(twin.initializer, lambda tensor: tensor.name in shared)
        rename(with_new_names(editor, twin), second_inputs(editor) if has_own_inputs else {})
        editor.extend(twin)

    if is_plain(question) and weights and plain_inputs(question):
        singles = weights[:3] if len(weights) > 1 else []
        chance = (1 if is_single else 2) / (2 + len(singles))
        yield Neighbour("shared-constants", partial(edit, weights, True), weight=chance if is_single else 1)
        yield Neighbour("shared-input", partial(edit, [], False), weight=chance if is_single else 1)
        for number, name in enumerate(singles):
            yield Neighbour(f"shared-constant-{number}", partial(edit, [name], True), weight=chance)


@variation(makes_graphs=True)
def equal_constants(question: Question) -> Iterator[Neighbour]:
    """Makes constants equal. Once they are merged, a kernel or a rewrite may take one for its own."""
    is_single = len(question.model.graph.node) == 1
    kinds: dict[object, list[str]] = {}
    for name, value in question.operands.items():
        is_constant = name not in question.feeds or (is_single and name in list(plain_inputs(question))[1:])
        if is_constant and isinstance(value, np.ndarray) and dtype_of(value) in NEGATED and value.size:
            kinds.setdefault((value.dtype, value.shape), []).append(name)
    groups = [names for names in kinds.values() if len(names) > 1]

    def edit(editor: NeighbourEditor) -> None:
        if is_single:
            store_other_inputs(editor)
        tensors = editor.tensors
        for names in groups:  # The one with the highest minimum is likeliest to suit them all.
            chosen = max((tensors[name] for name in names), key=lambda array: float(array.min()))
            for name in names:
                editor.set_operand(name, chosen)
        hide_outputs(editor)

    if is_plain(question) and groups:
        yield Neighbour("equal-constants", edit, readers_of(question))


@variation(makes_graphs=True)
def lookalikes(question: Question) -> Iterator[Neighbour]:
    """Adds constants with the bytes of another: in another shape, in another type, and but for one bit."""
    names = [t.name for t in question.model.graph.initializer if 0 not in t.dims]
    dtypes = {name: dtype_of(np.asarray(question.operands[name])) for name in names}
    names = [name for name in names if dtypes[name] in (*_OF_SAME_WIDTH, INT32, INT64)][:3]

    def edit(editor: NeighbourEditor) -> None:
        tensors = editor.tensors
        for lookalike in (lookalike for name in names for lookalike in _lookalikes_of(tensors[name])):
            name = editor.add_constant(lookalike, "decoy")
            if lookalike.ndim:  # Without an input beside it, it would be folded before it is compared.
                add_output_node(
                    editor, editor.make("Concat", name, editor.add_operand(lookalike[:1]), axis=0)
                )
            else:
                add_output_node(
                    editor, editor.make("Expand", name, editor.add_operand(np.array([2], np.int64)))
                )

    if is_plain(question) and names:
        ops = ("Concat", *("Expand" for name in names if not np.ndim(np.asarray(question.operands[name]))))
        added = tuple(_OF_SAME_WIDTH[dtypes[name]].name for name in names if dtypes[name] in _OF_SAME_WIDTH)
        yield Neighbour("lookalikes", edit, ops, added)


def _lookalikes_of(array: Array) -> Iterator[Array]:
    dtype = dtype_of(array)
    yield array.reshape((1, -1) if array.ndim == 1 else -1)
    bits = array.reshape(-1).view(_OF_SAME_WIDTH.get(dtype, dtype).numpy).copy()
    if dtype in _OF_SAME_WIDTH:
        yield bits.copy().reshape(array.shape)
    if dtype.is_integer or np.isfinite(array.flat[-1]):
        is_zero = dtype.is_float and array.flat[-1] == 0
        bits[-1:] ^= np.array(np.iinfo(bits.dtype).min if is_zero else 1, bits.dtype)
        yield bits.view(array.dtype).reshape(array.shape)
