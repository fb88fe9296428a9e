"""The one mutable form of a graph."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

from onnx import GraphProto, ModelProto, NodeProto
from onnx.helper import make_tensor_value_info

from ..domains import Opsets, domain_of, first_ir_version
from ..dtypes import Array, DType
from ..tensors import to_proto
from .index import GraphIndex
from .loading import opsets_of
from .local_functions import inline_local_functions
from .names import Names, names_in, rename
from .protos import make_node, remove_where
from .walking import defined_names, graphs_in, names_read, nodes_of, overridable_names

FIRST_IR_WITH_CONSTANTS = 4  # Before it, every initializer is an input.


def empty_model(opsets: Opsets, graph_name: str) -> ModelProto:
    """The model has the lowest IR version that fits the opsets."""
    return ModelProto.FromString(_empty_model(tuple(opsets.items()), graph_name))


@lru_cache(maxsize=256)
def _empty_model(opsets: tuple[tuple[str, int], ...], graph_name: str) -> bytes:
    model = ModelProto(producer_name="dtypecheck", ir_version=first_ir_version(dict(opsets)))
    model.graph.name = graph_name
    for domain, version in opsets:
        model.opset_import.add(domain=domain, version=version)
    return model.SerializeToString()


class GraphEditor:
    """Changes one graph of a model in place. Whatever has no method here is done on `graph` itself."""

    def __init__(self, model: ModelProto, names: Names | None = None) -> None:
        self.model, self.graph, self.opsets = model, model.graph, opsets_of(model)
        self.names = names or Names(names_in(model.graph))
        self._prefix = ""
        self._replacements: dict[int, tuple[NodeProto, GraphProto]] = {}  # Holding a node keeps its id.

    def copy(self) -> Self:
        """Returns an editor of the main graph of a copy of the model."""
        other = copy.copy(self)
        names = Names(self.names.taken, self.names.first_number)
        GraphEditor.__init__(other, copy.deepcopy(self.model), names)
        return other

    def part(self, stem: str, graph: GraphProto | None = None) -> GraphEditor:
        """Returns an editor of a subgraph, or of new nodes for `replace`. It names values after `stem`."""
        other = GraphEditor(self.model, self.names)
        other.graph, other._prefix = GraphProto() if graph is None else graph, f"{stem}_"
        return other

    @property
    def opset(self) -> int:
        """The version of the default domain."""
        return self.opsets.get("", 1)

    def set_opset(self, version: int, domain: str = "") -> None:
        imports = self.model.opset_import
        entry = next((one for one in imports if domain_of(one.domain) == domain), None)
        (imports.add(domain=domain) if entry is None else entry).version = self.opsets[domain] = version
        self.require_ir(first_ir_version({domain: version}))

    def move_to_domain(self, ops: Collection[str], domain: str, source: str = "") -> None:
        """Has the nodes of these operators name another domain, in every scope."""
        self.set_opset(self.opsets.get(domain, 1), domain)
        for node in nodes_of(self.model):
            if node.op_type in ops and domain_of(node.domain) == source:
                node.domain = domain

    def require_ir(self, version: int) -> None:
        if self.model.ir_version < version:
            self.model.ir_version = version

    def name(self, wish: str) -> str:
        """Returns a name that no scope of the model has."""
        return self.names.fresh(wish)

    def make(self, op: str, /, *inputs: str, output: str = "", **attributes: Any) -> NodeProto:
        """Returns a node with one output, which is in no graph yet."""
        output = output or self.name(self._prefix + op.lower())
        return make_node(op, inputs, [output], self.opsets, **attributes)

    def add(self, op: str, /, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Appends a node with one output, and returns the name of that."""
        self.graph.node.append(node := self.make(op, *inputs, output=output, **attributes))
        return node.output[0]

    def add_cast(self, name: str, dtype: DType, output: str = "") -> str:
        to = dtype.code if self.opset >= 6 else dtype.onnx_name.upper()
        return self.add("Cast", name, output=output or self.name(f"{name}_{dtype}"), to=to)

    def add_copy(self, node: NodeProto, inputs: Sequence[str], outputs: Sequence[str] = ()) -> NodeProto:
        """Appends the same operator and attributes on other values, and returns the new node."""
        self.graph.node.append(node)
        new = self.graph.node[-1]
        new.input[:], new.output[:] = list(inputs), list(outputs or node.output)
        return new

    def add_constant(self, array: Array, wish: str = "constant") -> str:
        self.graph.initializer.append(to_proto(array, name := self.name(self._prefix + wish)))
        return name

    def extend(self, fragment: GraphProto) -> None:
        """Appends the nodes, initializers and ports of a graph that has no name."""
        self.graph.MergeFrom(fragment)
        self.require_ir(FIRST_IR_WITH_CONSTANTS)

    def insert(self, position: int, nodes: Iterable[NodeProto]) -> None:
        for place, node in enumerate(nodes, position):
            self.graph.node.insert(place, node)

    @property
    def outputs(self) -> list[str]:
        return [port.name for port in self.graph.output]

    def set_outputs(self, names: Iterable[str]) -> None:
        """The new outputs have no types."""
        del self.graph.output[:]
        for name in names:
            self.graph.output.add(name=name)

    def rename(self, names: Mapping[str, str]) -> None:
        rename(self.graph, names)
        self.names.taken.update(names.values())

    def remove(self, names: Collection[str]) -> None:
        """Removes the inputs, initializers and nodes that define these values. Their readers stay."""
        gone, graph = set(names), self.graph
        for entries in (graph.input, graph.initializer, graph.value_info):
            remove_where(entries, lambda entry: entry.name in gone)
        remove_where(graph.sparse_initializer, lambda tensor: tensor.values.name in gone)
        remove_where(graph.node, lambda node: not gone.isdisjoint(node.output))

    def prune(self, kept: Iterable[str] = ()) -> None:
        """Removes all that neither the outputs nor the values in `kept` depend on, inputs too."""
        index, needed = GraphIndex(self.graph.node), {*self.outputs, *kept}
        for position in index.sources(needed):
            needed.update(index.reads[position], index.outputs(position))
        remove_where(self.graph.node, lambda node: not any(node.output))
        self.remove([name for name in defined_names(self.graph) if name not in needed])

    def replace(self, node: NodeProto, part: GraphEditor) -> None:
        """Notes that the part takes the place of a node of any scope. Until `apply`, the model can be run."""
        self._replacements[id(node)] = node, part.graph

    def apply(self) -> None:
        """Makes the replacements, and removes from the main graph what only they have left unread."""
        if not self._replacements:
            return
        kept = set(defined_names(self.graph)).difference(names_read(self.graph))
        for graph in list(graphs_in(self.graph)):
            for position, node in reversed(list(enumerate(graph.node))):
                if id(node) in self._replacements:
                    del graph.node[position]
                    self.part("", graph).insert(position, self._replacements[id(node)][1].node)
        constants = [tensor for _, part in self._replacements.values() for tensor in part.initializer]
        self.graph.initializer.extend(constants)
        if self.model.ir_version < FIRST_IR_WITH_CONSTANTS:
            # A later version would let callers override the listed weights, and runtimes would not fuse them.
            self.graph.input.extend(make_tensor_value_info(x.name, x.data_type, x.dims) for x in constants)
        self._replacements.clear()
        self.prune(kept | overridable_names(self.model))

    def inline_functions(self) -> None:
        self.model = inline_local_functions(self.model)
        self.graph, self.opsets = self.model.graph, opsets_of(self.model)
        self.names.taken.update(names_in(self.graph))

    def inline_subgraph(
        self, position: int, subgraph: GraphProto, outputs: Sequence[str] = ()
    ) -> dict[str, str]:
        """Puts the subgraph's nodes and initializers in the place of a node, and returns their new names.

        Its outputs get the names in `outputs`. The rest keep theirs, unless the graph has them too.
        """
        inner, made = copy.deepcopy(subgraph), self.graph.node.pop(position).output
        taken = {*names_in(self.graph), *made}
        names = {name: self.name(name) if name in taken else name for name in defined_names(inner)}
        names |= {port.name: name for port, name in zip(inner.output, outputs, strict=False) if name}
        rename(inner, names)
        self.insert(position, inner.node)
        self.graph.initializer.extend(inner.initializer)
        return names
