"""What can be said of a model without inputs: backends' gaps and faults, conflicts, fragile constants."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
from onnx import NodeProto

from dtypecheck_generators import build_case
from dtypecheck_generators.suites import ops as ops_suite
from dtypecheck_generators.suites.combinations import combinations, signature_named
from dtypecheck_reference.dtypes import INT32, INT64, Array
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.model import load_model
from dtypecheck_reference.signatures import Signature, ValueType
from dtypecheck_reference.tensors import from_proto

from ..backends import Backend, BackendSpec
from ..judging.conclusions import Conclusion
from ..judging.examining import examine
from ..judging.results import Tally
from ..judging.verdicts import Verdict
from ..judging.vitals import idle_backends
from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..support.text import counted
from .batches import BatchReport, batch_pins
from .inference import Conflict, Types, node_name
from .reading import read_model


@dataclass(frozen=True)
class Use:
    """An operator version with types that the model uses, on one backend."""

    op: str
    types: str
    nodes: tuple[str, ...]
    backend: str
    verdict: Verdict  # of the worst generated case that fails; else `unsupported` or `pass`
    case: str
    detail: str


@dataclass(frozen=True)
class WideConstant:
    name: str
    value: int
    as_int32: int
    readers: tuple[str, ...]


@dataclass(frozen=True)
class Inspection:
    uses: tuple[Use, ...]
    not_covered: tuple[str, ...]
    conflicts: tuple[Conflict, ...]
    wide_constants: tuple[WideConstant, ...]
    batch: BatchReport
    idle: dict[str, str] = field(default_factory=dict)  # as in Conclusion

    def conclusion(self, strict: bool = False) -> Conclusion:
        """A gap fails: the model does not run there."""
        verdicts = [use.verdict for use in self.uses if use.verdict is not Verdict.PASS]
        own_faults = verdicts.count(Verdict.SUITE_ERROR)
        fragile = len(self.wide_constants) + len(self.batch.pins) + len(self.not_covered) if strict else 0
        count = len(verdicts) - own_faults + len(self.conflicts) + fragile
        return Conclusion([counted(count, "obstacle")], bool(count), own_faults, idle=self.idle)

    def exit_status(self, strict: bool = False) -> int:
        return self.conclusion(strict).exit_status


def inspect(
    model: str | PathLike[str],
    backends: Sequence[str] = DEFAULT_BACKENDS,
    *,
    dims: dict[str, list[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Inspection:
    specs = [BackendSpec.parse(text) for text in dict.fromkeys(backends)]
    proto = read_model(Path(model))
    types = Types(proto)
    conflicts = tuple(types.conflicts())
    try:
        batch = batch_pins(load_model(proto), dims or {})
    except (ModelError, Unsupported) as error:
        batch = BatchReport(stopped=str(error))
    folders: dict[tuple[str, str], list[str]] = {}
    not_covered: dict[str, None] = {}
    for node in types.nodes:
        signature = types.signature(node)
        label = signature and _combination(signature, types.bindings(node, signature))
        if label:
            folders.setdefault((str(signature), label), []).append(node_name(node))
        else:
            not_covered[str(signature or f"{node.domain}.{node.op_type}".lstrip("."))] = None
    with ExitStack() as stack:
        started = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
        uses = tuple(
            use for folder, nodes in folders.items() for use in _uses(*folder, tuple(nodes), started)
        )
        tallies = [Tally(Counter(use.verdict for use in uses if use.backend == str(spec))) for spec in specs]
        idle = idle_backends(zip(started, tallies, strict=True))
    return Inspection(uses, tuple(not_covered), conflicts, tuple(_wide_constants(types)), batch, idle)


def _combination(signature: Signature, bound: dict[str, ValueType]) -> str | None:
    if signature_named(str(signature)) is None:
        return None
    fitting = (label for label, op in combinations(signature).items() if bound.items() <= op.types.items())
    return next(fitting, None)


def _uses(group: str, types: str, nodes: tuple[str, ...], backends: Sequence[Backend]) -> Iterator[Use]:
    cases = [build_case(plan.entry.id) for plan in ops_suite.plans(group, types)]
    for backend in backends:
        found = [examine(case, backend).result for case in cases]
        failures = [result for result in found if result.verdict.fails()]
        lacks = all(result.verdict is Verdict.UNSUPPORTED for result in found[:1])
        if failures or lacks:
            first = failures[0] if failures else found[0]
            detail = f"{len(failures)} of {len(found)} cases fail; " * bool(failures) + first.detail
            yield Use(group, types, nodes, first.backend, first.verdict, first.id, detail)
        else:
            yield Use(group, types, nodes, str(backend.spec), Verdict.PASS, "", "")


def _wide_constants(types: Types) -> Iterator[WideConstant]:
    tensors = [
        tensor for graph in types.graphs for tensor in graph.initializer if tensor.data_type == INT64.code
    ]
    constants = [(tensor.name, from_proto(tensor)) for tensor in tensors]
    constants += [(name, values) for node in types.nodes for name, values in _integer_attributes(node)]
    for name, values in constants:
        wide = values[(values < INT32.min) | (values > INT32.max)]
        if wide.size:
            readers = (f"{node.op_type} {node_name(node)!r}" for node in types.nodes if name in node.input)
            yield WideConstant(name, int(wide[0]), int(wide[:1].astype(np.int32)[0]), tuple(readers))


def _integer_attributes(node: NodeProto) -> Iterator[tuple[str, Array]]:
    for attribute in node.attribute:
        name = (
            node.output[0]
            if node.op_type == "Constant" and node.output
            else f"{node_name(node)}.{attribute.name}"
        )
        if attribute.t.data_type == INT64.code:
            yield name, from_proto(attribute.t)
        else:
            yield name, np.array([attribute.i, *attribute.ints], np.int64)
