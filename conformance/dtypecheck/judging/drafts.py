"""A case in a form that is easy to edit, and the way back to a valid case."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, helper

from dtypecheck_generators import Case
from dtypecheck_generators.builder import Arrival, Builder, Extents, with_later_runs
from dtypecheck_reference.domains import Opsets
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Graph, Node, load_graph, load_model, load_port, opsets_of
from dtypecheck_reference.graphs.local_functions import inline_local_functions
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.limits import MAX_ITERATIONS, Limits, within
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from .node_cases import case_of, opsets_for
from .reach import most_iterations

_PLAIN_SYMBOL = re.compile(r"(?![ds]\d|out\d|unk__)[A-Za-z_]\w*", re.ASCII)  # and none of ours


@dataclass(frozen=True)
class Draft:
    opsets: Opsets
    nodes: tuple[NodeProto, ...]
    operands: Mapping[str, Value]
    arrivals: Mapping[str, Arrival]
    outputs: tuple[str, ...]
    kinds: Mapping[str, ValueType | None]  # as declared, for values that cannot tell their type
    symbolic: bool
    later: tuple[Mapping[str, Value], ...] = ()  # the feeds of further runs
    threads: int = 1
    functions: tuple[FunctionProto, ...] = ()
    ir_version: int = 0  # the least; only functions ask for one
    extents: Mapping[str, Extents] = field(default_factory=dict)  # as declared or inferred, if `symbolic`
    most_iterations: int = MAX_ITERATIONS

    @staticmethod
    def of(case: Case) -> Draft:
        graph = load_model(case.model)
        is_raw = {tensor.name: tensor.HasField("raw_data") for tensor in case.model.graph.initializer}
        inputs = {port.name for port in graph.inputs}
        arrivals = {
            name: Arrival.OVERRIDABLE
            if name in inputs
            else Arrival.INITIALIZER
            if is_raw.get(name)
            else Arrival.TYPED_INITIALIZER
            for name in graph.initializers
        }
        arrivals |= dict.fromkeys(case.feeds, Arrival.FED)
        values = {**graph.initializers, **case.feeds}
        symbolic = any(not isinstance(extent, int) for port in graph.inputs for extent in port.shape or ())
        return Draft(
            opsets_of(case.model),
            tuple(case.model.graph.node),
            {name: values[name] for name in (*(port.name for port in graph.inputs), *values)},
            arrivals,
            case.output_names,
            {port.name: port.type for port in (*graph.inputs, *graph.outputs)},
            symbolic,
            tuple(rerun.feeds for rerun in case.later),
            case.threads,
            tuple(case.model.functions),
            case.model.ir_version if case.model.functions else 0,
            _extents_in(case.model) if symbolic else {},
            most_iterations(case),
        )

    def case(self, case_id: str) -> Case | None:
        """None if the edits have made the model invalid, or let a loop run away."""
        with within(Limits(iterations=self.most_iterations)):
            return self._case(case_id)

    def _case(self, case_id: str) -> Case | None:
        try:
            used = opsets_for(self.loaded_nodes) if self.nodes else {}
            builder = Builder(used or self.opsets, symbolic=self.symbolic)
            for name, value in self.operands.items():
                if (kind := self.kinds.get(name) or type_of(value)) is None:  # an empty sequence cut loose
                    return None
                builder.operand(value, self.arrivals[name], name, kind)
            self._name_extents(builder.model.graph)
            builder.model.graph.node.extend(self.nodes)
            builder.model.functions.extend(self.functions)
            for domain in dict.fromkeys(function.domain for function in self.functions):
                builder.model.opset_import.add(domain=domain, version=_version_of(domain, self.functions))
            question = builder.finish_if_typed(
                self.outputs, kinds=[self.kinds.get(name) for name in self.outputs]
            )
            if question is None:
                return None
            question.model.ir_version = max(question.model.ir_version, self.ir_version)
            later = [
                {name: feeds.get(name, first) for name, first in question.feeds.items()}
                for feeds in self.later
            ]
            question = with_later_runs(question, later)._replace(threads=self.threads)
            onnx.checker.check_model(question.model, full_check=True)
        except (ModelError, Unsupported, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            return None
        return case_of(case_id, load_model(question.model).walk(), question)

    def declared(self, name: str) -> Extents:
        """Of a fed tensor. A number stands for any fixed extent, and None for a symbol of its own."""
        shape, known = self.tensors[name].shape, self.extents.get(name)
        if not self.symbolic or self.arrivals[name] is not Arrival.FED:
            return shape
        return known if known is not None and len(known) == len(shape) else [None] * len(shape)

    def _name_extents(self, graph: GraphProto) -> None:
        """Axes that shared a symbol go on sharing it, for as long as they have one extent."""
        symbols: dict[tuple[object, int], str] = {}
        for port in graph.input:
            if port.name not in self.tensors:
                continue
            axes = zip(port.type.tensor_type.shape.dim, self.declared(port.name), strict=False)
            for (dim, extent), size in zip(axes, self.tensors[port.name].shape, strict=False):
                if isinstance(extent, int):
                    dim.dim_value = size
                    continue
                is_plain = extent and _PLAIN_SYMBOL.fullmatch(extent) and extent not in symbols.values()
                wish = str(extent) if is_plain else f"d{len(symbols)}"
                dim.dim_param = symbols.setdefault((extent or object(), size), wish)

    def reads(self, node: NodeProto) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*filter(None, node.input), *self._loaded([node]).outer_names]))

    @property
    def loaded_nodes(self) -> tuple[Node, ...]:
        """With functions inlined."""
        return self._loaded(self.nodes).nodes

    def inlined(self) -> Draft:
        return replace(
            self, nodes=tuple(node.proto for node in self.loaded_nodes), functions=(), ir_version=0
        )

    def single_nodes(self) -> Iterator[Draft]:
        """Each node alone, on the interpreter's inputs. Nothing if it is one node already."""
        whole = self.inlined()
        nodes = [node for node in whole.nodes if node.op_type != "Constant"]
        if not nodes or len(whole.nodes) < 2:
            return
        values = whole.values()
        constants = {node.output[0] for node in whole.nodes if node.op_type == "Constant"}
        arrivals = {name: Arrival.CONSTANT if name in constants else Arrival.FED for name in values}
        for node in nodes:
            yield replace(
                whole,
                nodes=(node,),
                operands={name: values[name] for name in whole.reads(node)},
                arrivals={**arrivals, **whole.arrivals},
                outputs=tuple(filter(None, node.output)),
                later=(),
            )

    def _loaded(self, nodes: Iterable[NodeProto]) -> Graph:
        model = ModelProto(graph=GraphProto(node=nodes), functions=self.functions)
        model.opset_import.extend(helper.make_opsetid(*entry) for entry in self.opsets.items())
        return load_graph(inline_local_functions(model).graph, self.opsets)

    def values(self) -> dict[str, Value]:
        """Every tensor in the graph, as the interpreter has it."""
        values = dict(self.operands)
        for node in self.loaded_nodes:
            values |= run_node(node, values)
        return values

    def pruned(self) -> Draft:
        """Without what no output depends on."""
        needed, nodes = set(self.outputs), list[NodeProto]()
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(self.reads(node))
                nodes.insert(0, node)
        operands = {name: value for name, value in self.operands.items() if name in needed}
        return replace(self, nodes=tuple(nodes), operands=operands)

    def with_operands(self, changes: Mapping[str, Value]) -> Draft:
        return replace(self, operands={**self.operands, **changes})

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in self.operands.items() if isinstance(value, np.ndarray)}


def _extents_in(model: ModelProto) -> dict[str, Extents]:
    """Also of the tensors between the nodes, which may become inputs."""
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        graph = model.graph
    ports = map(load_port, (*graph.value_info, *graph.input))
    return {port.name: port.shape for port in ports if port.shape is not None}


def _version_of(domain: str, functions: Iterable[FunctionProto]) -> int:
    """A model has to import what its functions import."""
    imports = (entry for function in functions for entry in function.opset_import)
    return next((entry.version for entry in imports if entry.domain == domain), 1)
