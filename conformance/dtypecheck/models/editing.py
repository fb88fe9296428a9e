"""Replacing nodes of a model by others, under names that it does not use yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, TensorProto
from onnx.helper import make_tensor_value_info

from dtypecheck_generators.builder import make_node
from dtypecheck_reference.dtypes import Array, DType
from dtypecheck_reference.graphs.loading import opsets_of
from dtypecheck_reference.tensors import to_proto

from .scopes import graphs_in, names_read, reads_of


class Editor:
    """The model stays as it is until `finish`, so it can be run while edits are gathered."""

    def __init__(self, model: ModelProto) -> None:
        self.model, self.opsets = model, opsets_of(model)
        self._names = names_read(model.graph)
        for graph in graphs_in(model.graph):
            self._names |= {one.name for one in (*graph.input, *graph.initializer, *graph.value_info)}
            self._names |= {name for node in graph.node for name in node.output}
        self._drafts: dict[int, tuple[NodeProto, Draft]] = {}  # holding the node keeps its id its own

    def name(self, wish: str) -> str:
        name, number = wish, 1
        while name in self._names:
            name = f"{wish}_{(number := number + 1)}"
        self._names.add(name)
        return name

    def replace(self, node: NodeProto, draft: Draft) -> None:
        self._drafts[id(node)] = node, draft

    def finish(self) -> None:
        """Also drops what only the edits have left unread."""
        if not self._drafts:
            return
        main = self.model.graph
        spared = {name for graph in graphs_in(main) for node in graph.node for name in node.output if name}
        spared = (spared | {tensor.name for tensor in main.initializer}) - names_read(main)
        for graph in reversed(list(graphs_in(main))):
            drafts = [self._drafts.get(id(node)) for node in graph.node]
            if any(drafts):
                pairs = zip(graph.node, drafts, strict=True)
                nodes = [copied(new) for old, draft in pairs for new in (draft[1].nodes if draft else [old])]
                del graph.node[:]
                graph.node.extend(nodes)
        constants = [tensor for _, draft in self._drafts.values() for tensor in draft.constants]
        main.initializer.extend(constants)
        if self.model.ir_version < 4:
            # A later version would let callers override the listed weights, and runtimes would not fuse them.
            main.input.extend(make_tensor_value_info(x.name, x.data_type, x.dims) for x in constants)
        self._drafts.clear()
        _prune(main, spared | overridable_names(self.model) | {port.name for port in main.output})


class Draft:
    """The nodes that take the place of one."""

    def __init__(self, editor: Editor, stem: str) -> None:
        self.editor, self._stem = editor, stem
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Array) -> str:
        self.constants.append(to_proto(value, self.editor.name(f"{self._stem}_constant")))
        return self.constants[-1].name

    def add(self, op: str, /, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or self.editor.name(f"{self._stem}_{op.lower()}")
        self.nodes.append(make_node(op, inputs, [output], self.editor.opsets, **attributes))
        return output

    def cast(self, name: str, dtype: DType, output: str = "") -> str:
        to = dtype.code if self.editor.opsets.get("", 1) >= 6 else dtype.onnx_name.upper()
        return self.add("Cast", name, output=output or self.editor.name(f"{name}_{dtype}"), to=to)

    def keep(self, node: NodeProto, inputs: Sequence[str], outputs: Sequence[str] = ()) -> NodeProto:
        """The node itself, on other tensors."""
        self.nodes.append(new := copied(node))
        new.input[:], new.output[:] = list(inputs), list(outputs or node.output)
        return new


def copied(node: NodeProto) -> NodeProto:
    new = NodeProto()
    new.CopyFrom(node)
    return new


def copy_of(model: ModelProto) -> ModelProto:
    new = ModelProto()
    new.CopyFrom(model)
    return new


def overridable_names(model: ModelProto) -> set[str]:
    """Gives the inputs that a caller may feed. Before IR version 4, an initializer is a constant."""
    weights = {tensor.name for tensor in model.graph.initializer} if model.ir_version < 4 else set()
    return {port.name for port in model.graph.input} - weights


def _prune(graph: GraphProto, needed: set[str]) -> None:
    gone: set[str] = set()
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(filter(None, graph.node[index].output)):
            gone.update(graph.node[index].output)
            del graph.node[index]
        else:
            needed.update(reads_of(graph.node[index]))
    gone |= {tensor.name for tensor in graph.initializer} - needed
    for entries in (graph.initializer, graph.input, graph.value_info):
        for index in reversed(range(len(entries))):
            if entries[index].name in gone:
                del entries[index]
