"""Turns the model that a rewriter returned into an outcome, as if a runtime had run the original."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from google.protobuf.message import DecodeError
from onnx import ModelProto

from dtypecheck_reference.errors import ModelError, TooLarge, Unsupported
from dtypecheck_reference.graphs.checking import in_own_domain
from dtypecheck_reference.graphs.loading import Graph, Port, load_model
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.tensors import Value

from ..outcomes import Misdeclared, Outcome, RewriterInfo, Rewritten, Status
from ..requests import Runs
from .declarations import declared_ports, misdeclared, values_of
from .equivalence import is_alike
from .validity import changed_input, checker_message, interface_changes


class _Unrunnable(Exception):
    """The result cannot be run in place of the original."""

    def __init__(self, status: Status, clause: str) -> None:
        self.outcome = Outcome(status, "rewrite", message=f"the result {clause}")


def outcome_of(original: bytes, result: bytes, runs: Runs, tool: RewriterInfo) -> Outcome:
    try:
        after = ModelProto.FromString(result)
    except DecodeError:
        return Outcome(Status.INVALID, "rewrite", message="the result is no ONNX model")
    try:
        return _run(ModelProto.FromString(original), after, runs, tool)
    except _Unrunnable as unfit:
        return replace(unfit.outcome, rewritten=Rewritten(after))


def kept_feeds(graph: Graph, feeds: Mapping[str, Value]) -> dict[str, Value]:
    """A rewriter may drop an input that nothing needs."""
    return {port.name: feeds[port.name] for port in graph.inputs if port.name in feeds}


def _run(before: ModelProto, after: ModelProto, runs: Runs, tool: RewriterInfo) -> Outcome:
    if loss := next(interface_changes(before, after), ""):
        raise _Unrunnable(Status.INVALID, loss)
    is_checked = not tool.only_annotates and before != after
    if is_checked:
        _check(before, after, tool, infer=False)
    _check_overrides(before, after, runs)
    try:
        if change := changed_input(before, after):
            raise _Unrunnable(Status.INVALID, change)
        graph = load_model(after)
        outputs, misdeclarations = _interpret(before, after, graph, runs)
    except (Unsupported, TooLarge) as error:
        raise _Unrunnable(Status.UNCARRIED, f"is beyond the interpreter: {error}") from None
    except ModelError as error:
        _check(before, after, tool, infer=True)
        raise _Unrunnable(Status.INVALID, f"cannot be run: {error}") from None
    if is_checked:
        _check(before, after, tool, infer=True)
    if tool.only_annotates:
        is_unchanged = all(port.shape is None for port in graph.outputs)
    else:
        is_unchanged = len(before.functions) == len(after.functions) and is_alike(load_model(before), graph)
        if misdeclarations and _interpret(before, before, load_model(before), runs)[1]:
            misdeclarations = []  # the original's own declarations do not hold either
    misdeclaration = min(misdeclarations, key=lambda one: one.is_open, default=None)
    return Outcome(Status.RAN, outputs=outputs, rewritten=Rewritten(after, is_unchanged, misdeclaration))


def _check(before: ModelProto, after: ModelProto, tool: RewriterInfo, *, infer: bool) -> None:
    words = checker_message(in_own_domain(after, tool.own_operators), infer=infer)
    if words and not checker_message(in_own_domain(before, tool.own_operators), infer=infer):
        raise _Unrunnable(Status.INVALID, f"is rejected by ONNX's checker: {words}")


def _check_overrides(before: ModelProto, after: ModelProto, runs: Runs) -> None:
    """Tools differ on whether an input's default is a constant. One that takes the input away has said so."""
    frozen = {one.name for one in before.graph.initializer} - {port.name for port in after.graph.input}
    for name in (name for feeds in runs for name in feeds if name in frozen):
        raise _Unrunnable(Status.UNCARRIED, f"no longer takes {name!r} in place of its default")


def _interpret(
    before: ModelProto, after: ModelProto, graph: Graph, runs: Runs
) -> tuple[tuple[Value, ...], list[Misdeclared]]:
    ports = declared_ports(after, graph)
    outputs: list[Value] = []
    misdeclarations: list[Misdeclared] = []
    for feeds in runs:
        feeds = kept_feeds(graph, feeds)
        values = values_of(graph, ports, feeds)
        outputs += (conventional(values[port.name]) for port in before.graph.output)
        if any(misdeclared(graph, ports, values)):
            misdeclarations += _with_open_shapes_marked(graph, ports, feeds)
    return tuple(outputs), misdeclarations


def _with_open_shapes_marked(
    graph: Graph, ports: list[Port], feeds: Mapping[str, Value]
) -> list[Misdeclared]:
    return list(misdeclared(graph, ports, values_of(graph, ports, feeds, bounded=True)))
