"""Describes what a model holds beyond its plainest form, so that an edited one can be written alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto

from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS, GraphEditor
from dtypecheck_reference.graphs.loading import opsets_of
from dtypecheck_reference.graphs.walking import defined_names
from dtypecheck_reference.tensors import Value, from_proto, to_initializer

from ..notes import Notes
from .declarations import Detail, declarations_of


@dataclass(frozen=True)
class Extras:
    """It covers the main graph. A subgraph keeps its own `value_info` through any edit."""

    details: Mapping[str, Detail] = field(default_factory=dict)  # of the inner values that are declared
    stale: tuple[ValueInfoProto, ...] = ()
    imports: Mapping[str, int] = field(default_factory=dict)  # that no node uses
    ir_version: int = 0  # if it is later than need be
    defaults: Mapping[str, TensorProto] = field(
        default_factory=dict
    )  # the initializers of inputs that are fed

    @staticmethod
    def of(model: ModelProto, plainest: ModelProto) -> Extras:
        live, used = set(defined_names(model.graph)), opsets_of(plainest)
        fed = {port.name for port in plainest.graph.input} - {one.name for one in plainest.graph.initializer}
        return Extras(
            {info.name: Detail.of(info) for info in model.graph.value_info if info.name in live},
            tuple(info for info in model.graph.value_info if info.name not in live),
            {domain: version for domain, version in opsets_of(model).items() if domain not in used},
            model.ir_version if model.ir_version > plainest.ir_version else 0,
            {one.name: one for one in model.graph.initializer if one.name in fed},
        )

    def renamed(self, names: Mapping[str, str]) -> Extras:
        return replace(
            self,
            details={names.get(name, name): one for name, one in self.details.items()},
            defaults={names.get(name, name): one for name, one in self.defaults.items()},
        )

    def write(self, editor: GraphEditor, runs: Sequence[Mapping[str, Value]]) -> None:
        """Declares the values as they are now, since an edit may have changed their types and shapes."""
        if self.details:
            editor.graph.value_info.extend(declarations_of(editor.model, runs, self.details, Notes()))
        editor.graph.value_info.extend(info for info in self.stale if info.name not in editor.names.taken)
        for domain, version in self.imports.items():
            editor.set_opset(version, domain)
            editor.model.opset_import.insert(0, editor.model.opset_import.pop())
        for name, tensor in self.defaults.items():
            fed, default = runs[0].get(name), from_proto(tensor)
            if isinstance(fed, np.ndarray) and (fed.dtype, fed.shape) == (default.dtype, default.shape):
                editor.graph.initializer.append(to_initializer(default, name, raw=True))
                editor.require_ir(FIRST_IR_WITH_CONSTANTS)
        editor.require_ir(self.ir_version)
