"""Infers the type of every tensor in a model and where it comes from, even if the model is not valid."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import onnx
from onnx import ModelProto, NodeProto

from dtypecheck_generators.suites.combinations import combinations, signature_named
from dtypecheck_reference.dtypes import dtype_coded
from dtypecheck_reference.errors import InvalidModel, TypeConflict, Unsupported
from dtypecheck_reference.graphs.loading import load_type, opsets_of
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.graphs.names import repeats_names, separate_names
from dtypecheck_reference.graphs.protos import find_attribute, node_name
from dtypecheck_reference.graphs.walking import graphs_in, subgraphs
from dtypecheck_reference.signatures import Signature, ValueType, signature_in

from ..support.errors import UsageError


@dataclass(frozen=True)
class Conflict:
    node: str
    problem: str
    operands: tuple[str, ...]  # Each entry gives an operand's type, and where that comes from.


class InferredTypes:
    def __init__(self, model: ModelProto) -> None:
        model = inline_local_functions(model) if model.functions else model
        try:
            # It is not strict, so that it goes on past a conflict.
            inferred = onnx.shape_inference.infer_shapes(model)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
            raise UsageError(
                f"onnx cannot infer the model's types: {' '.join(str(error).split())[:300]}"
            ) from error
        self.opsets, self._model = opsets_of(model), model
        self.graphs = list(graphs_in(inferred.graph))
        self.nodes = [node for graph in self.graphs for node in graph.node]
        self._producers = {name: node for node in self.nodes for name in node.output}
        self.of: dict[str, ValueType] = {}
        self._sources: dict[str, str] = {}
        for graph in self.graphs:
            for info in (*graph.value_info, *graph.output, *graph.input):
                if kind := _declared(info.type):
                    self.of[info.name] = kind
            self.of |= {tensor.name: ValueType(dtype_coded(tensor.data_type)) for tensor in graph.initializer}
            self._sources |= {info.name: "input" for info in graph.input}
            self._sources |= {tensor.name: "initializer" for tensor in graph.initializer}
        for node in self.nodes:  # onnx gives up on a node whose shapes do not fit.
            for position, name in enumerate(node.output):
                if (source := self._type_source(node, position)) and name not in self.of:
                    self.of[name] = self.of[source]

    def signature(self, node: NodeProto) -> Signature | None:
        try:
            return signature_in(node, self.opsets)
        except (InvalidModel, Unsupported):
            return None

    def bindings(self, node: NodeProto, signature: Signature) -> dict[str, ValueType]:
        """Returns the type that each of the node's type variables gets first."""
        found: dict[str, ValueType] = {}
        for names, parameters, parameter in (
            (node.input, signature.inputs, signature.input),
            (node.output, signature.outputs, signature.output),
        ):
            for position, name in enumerate(names if parameters else ()):
                if name in self.of:
                    found.setdefault(parameter(position).variable, self.of[name])
        return found

    def combination(self, node: NodeProto, signature: Signature) -> str | None:
        """Names, of the combinations of types that fit the node, the one with the fewest that it lacks."""
        bound = self.bindings(node, signature)
        if signature_named(str(signature)) is None or not bound:
            return None
        fitting = {
            label: {*op.types.values()}
            for label, op in combinations(signature).items()
            if bound.items() <= op.types.items()
        }
        return min(fitting, key=lambda label: len(fitting[label] - {*bound.values()}), default=None)

    def conflicts(self) -> Iterator[Conflict]:
        if repeats_names(self._model.graph):  # Types are kept by name, so each tensor needs its own.
            separated = deepcopy(self._model)
            separate_names(separated.graph)
            yield from InferredTypes(separated).conflicts()
            return
        for node in self.nodes:
            signature = self.signature(node)
            if signature is None or (node.input and not signature.inputs):
                continue
            try:
                signature.check_types(
                    *([self.of.get(name) for name in side] for side in (node.input, node.output))
                )
            except TypeConflict as error:
                operands = (self.provenance(name) for name in dict.fromkeys(node.input) if name in self.of)
                yield Conflict(f"{signature} node {node_name(node)!r}", str(error), tuple(operands))
                continue
            for names in _sharing_a_type(node):
                known = [name for name in dict.fromkeys(names) if name in self.of]
                if len(dtypes := dict.fromkeys(self.of[name].dtype.name for name in known)) > 1:
                    problem = f"{signature} needs one type for {' and '.join(map(repr, known))}"
                    yield Conflict(
                        f"{signature} node {node_name(node)!r}",
                        f"{problem}, not {' and '.join(dtypes)}.",
                        tuple(map(self.provenance, known)),
                    )

    def provenance(self, name: str) -> str:
        """Says where a tensor's type comes from, as in `'n' is int64, from Shape node 's' through Gather`."""
        origin, through = name, list[str]()
        while (node := self._producers.get(origin)) and len(through) < len(self.nodes):
            source = self._type_source(node, list(node.output).index(origin))
            if source is None:
                break
            origin, through = source, [node.op_type, *through]
        start = (
            f"{node.op_type} node {node_name(node)!r}"
            if node
            else f"{self._sources.get(origin, 'tensor')} {origin!r}"
        )
        path = f" through {', '.join(dict.fromkeys(through))}" if through else ""
        return f"{name!r} is {self.of[name]}, from {start}{path}"

    def _type_source(self, node: NodeProto, output: int) -> str | None:
        """Returns the input from which that output takes its type."""
        signature = self.signature(node)
        if signature is None or not signature.inputs or not signature.output(output).homogeneous:
            return None
        variable = signature.output(output).variable
        sharing = (name for n, name in enumerate(node.input) if signature.input(n).variable == variable)
        return next((name for name in sharing if name in self.of), None)


def _sharing_a_type(node: NodeProto) -> list[tuple[str, ...]]:
    """Gives the groups of values that need one element type, though no type variable says so."""
    graphs = subgraphs(node)
    results = [[port.name for port in graph.output] for graph in graphs]
    if node.op_type == "If":
        return list(zip(*results, strict=False))
    if node.op_type in ("Loop", "Scan") and graphs:
        received = [port.name for port in graphs[0].input]
        given = node.input[max(len(node.input) - len(received), 0) :]  # Scan-8 starts with lengths.
        scanned = find_attribute(node, "num_scan_inputs").i
        carried = received[1:] if node.op_type == "Loop" else received[: len(received) - scanned]
        return [*zip(given, received, strict=False), *zip(carried, results[0], strict=False)]
    return [tuple(node.input[:2])] if node.op_type == "SequenceInsert" else []


def _declared(proto: onnx.TypeProto) -> ValueType | None:
    try:
        return load_type(proto)[0]
    except Unsupported:
        return None
