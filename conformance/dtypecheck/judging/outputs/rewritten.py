"""Adds what judging a rewriter needs: a form of the case to fold, and a second look at wrong values."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_reference.allowed import Allowance, Allowed, Reason
from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.graphs.loading import Port, load_model
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ...backends.outcomes import Misdeclared, Rewritten
from ...backends.rewriting.declarations import values_of
from ...backends.rewriting.running import kept_feeds
from ...backends.rewriting.validity import checker_message
from ...support.nested import flattened
from ..verdicts import Judgement, Verdict, Witness
from .elements import Grade, grade
from .grading import judge
from .text import type_text

_MOST_NODES = 64  # A larger graph has no bounds, and folding all of it is no test of a rewriter.
# Where the result is open for one of these, our conventional answer is only a guess. The other reasons, such
# as an overflow that the original does not have, are of the rewriter's making.
_OUR_GUESSES = (
    Reason.ILL_CONDITIONED,
    Reason.UNCERTAIN_INPUT,
    Reason.ZERO_SIGN,
    Reason.NAN_ORDER,
    Reason.TIE,
    Reason.TEXT_FORMAT,
    Reason.CONTRADICTION,
    Reason.NOT_STATED,
)
_EXCUSES = (
    (Grade.PASS, Verdict.IMPRECISE, "the rewritten model's own rounding can account for it"),
    (Grade.UNSPECIFIED, Verdict.UNSPECIFIED, "the spec also lets the rewritten model give the right answer"),
)


def with_constant_inputs(case: Case, must_pass_checker: bool) -> Case | None:
    """Returns the first run with its fed tensors as initializers, or None if that asks nothing new."""
    plain = {port.name for port in case.model.graph.input if port.type.HasField("tensor_type")}
    constants = {name: x for name, x in case.feeds.items() if name in plain and isinstance(x, np.ndarray)}
    if not constants or case.expected is None or len(case.model.graph.node) > _MOST_NODES:
        return None
    editor = CaseEditor(deepcopy(case.model), case)
    for name, value in constants.items():
        editor.put_operand(name, value, Arrival.INITIALIZER)
    if must_pass_checker and checker_message(editor.model, infer=True):
        return None  # This is a fault of ONNX's inference, which tools may rely on.
    return replace(case, model=editor.model, feeds=editor.feeds, later=())


def reconsidered(
    case: Case, outputs: Sequence[Value], rewritten: Rewritten, found: Judgement, is_narrow: bool
) -> Judgement:
    """Revises `found`, which judges the interpreter's conventional outputs for the rewritten model.

    `is_narrow` says that the rewriter has declared a narrower type for float32.
    """
    if (
        found.verdict is Verdict.WRONG_VALUE
        and not case.by_spread
        and len(case.model.graph.node) <= _MOST_NODES
    ):
        found = _excused(case, outputs, rewritten.model, found, is_narrow)
    if rewritten.misdeclared is None or found.verdict.fails():
        return found
    is_open = not all(tensor.shape_known for tensor in flattened(case.all_expected))
    declared = _judge_declaration(rewritten.misdeclared, is_open)
    return max(found, declared, key=lambda judgement: judgement.verdict.severity)


def _excused(
    case: Case, outputs: Sequence[Value], model: ModelProto, found: Judgement, is_narrow: bool
) -> Judgement:
    """Softens a wrong value if the spec also lets the rewritten model give the right one."""
    if not is_narrow and _least_precision(model, case) < _least_precision(case.model, case):
        return found  # The wide bounds of a narrower type are no excuse for using it.
    graph = load_model(model)
    ports = [Port(name, None, None) for name in case.output_names]
    runs = (values_of(graph, ports, kept_feeds(graph, run.feeds), bounded=True) for run in case.runs)
    theirs = [values[name] for values in runs for name in case.output_names]
    for most, verdict, why in _EXCUSES:
        triples = zip(case.all_expected, theirs, outputs, strict=True)
        corrected = [_corrected(ours, allowed, output, most) for ours, allowed, output in triples]
        if not judge(case.all_expected, corrected, case.all_output_names).verdict.fails():
            return replace(found, verdict=verdict, detail=f"{found.detail} ({why})")
    return found


def _corrected(ours: Allowed, theirs: Allowed, output: Value, most: Grade) -> Value:
    """Returns the output, with the right answer wherever the rewritten model allows that."""
    if isinstance(ours, list) and isinstance(theirs, list) and isinstance(output, list):
        return [_corrected(*triple, most) for triple in zip(ours, theirs, output, strict=False)]
    if isinstance(ours, Map) and isinstance(theirs, Map) and isinstance(output, Map):
        return Map(output.keys, _corrected_tensor(ours.values, theirs.values, output.values, most))
    if isinstance(ours, Allowance) and isinstance(theirs, Allowance) and isinstance(output, np.ndarray):
        return _corrected_tensor(ours, theirs, output, most)
    return output


def _corrected_tensor(ours: Allowance, theirs: Allowance, output: Array, most: Grade) -> Array:
    if not ours.shape == theirs.shape == output.shape:
        return output
    if theirs.reason is not None:
        theirs = replace(theirs, reason=np.where(np.isin(theirs.reason, _OUR_GUESSES), theirs.reason, 0))
    is_allowed = np.isin(grade(theirs, ours.value), (Grade.PASS, most))
    corrected = output.copy()
    corrected[is_allowed] = ours.value[is_allowed]
    return corrected


def _least_precision(model: ModelProto, case: Case) -> int:
    """Returns the least precision of the floats that the main graph computes."""
    graph = load_model(model)
    ports = [Port(name, None, None) for node in graph.nodes for name in node.outputs if name]
    values = values_of(graph, ports, kept_feeds(graph, case.feeds)).values()
    tensors = [*flattened(map(conventional, values)), *graph.initializers.values()]
    dtypes: set[DType] = set(map(dtype_of, tensors))
    return min((dtype.precision for dtype in dtypes if dtype.is_float), default=64)


def _judge_declaration(untruth: Misdeclared, is_open: bool) -> Judgement:
    port = untruth.port
    extents = "" if port.shape is None else f"[{', '.join('?' if n is None else str(n) for n in port.shape)}]"
    name, kind = port.name, str(port.type or "")
    if port.type and port.type.sequence and untruth.aspect == "shape":
        name, kind = f"a tensor in {name}", str(port.type.dtype)
    declared, computed = kind + extents, type_text(untruth.value)
    verdict = Verdict.WRONG_DTYPE if untruth.aspect == "type" else Verdict.WRONG_SHAPE
    why = f"the result declares a {untruth.aspect} that the value does not have"
    if untruth.aspect == "shape" and (is_open or untruth.is_open):
        verdict, why = Verdict.UNSPECIFIED, "the result declares a shape where the spec leaves it open"
    witness = Witness(name, (), "", computed, declared)
    return Judgement(verdict, f"{witness.statement}: {why}", witness)
