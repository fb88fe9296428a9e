"""Holds an attention node in float16 or bfloat16 to its spread, since its bounds can allow anything.

The bound of a score holds for the worst rounding of every term, and softmax raises e to that power. In a
language model's later layers it exceeds the output, so that a wrong scale or mask would pass.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.allowed.rounding import narrowed, widened
from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16, Array
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.evaluation import evaluate_node
from dtypecheck_reference.interpreter.noise import Noise, disturbed_by
from dtypecheck_reference.interpreter.operators import certain
from dtypecheck_reference.spread.limits import Samples
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...judging.examining import Examined, examine
from ...judging.verdicts import Verdict
from ..evaluating.slabs import SLAB, SlabEvaluator
from ..spread.drift import drift_of
from ..spread.limits import within_spread
from ..structure.arithmetic import operations_of
from ..structure.foreign import is_attention

_RULE = "the spread of this node"
_SAMPLES = 10
# Adding every term in the narrow type gives up to this many times the error of a sample.
_MARGIN = 4
_MOST_KEYS = 256  # A longer sum in the narrow type may stop growing, which no sample shows.


def held_to_its_spread(case: Case, node: Node, examined: Examined, backend: Backend) -> tuple[Case, Examined]:
    """Returns the case and its result as they are, unless the output passed only by a loose bound."""
    result, trial = examined
    if not is_attention(node) or not trial.outputs or result.verdict.fails() or backend.rewriter:
        return case, examined
    (allowed, *others), outputs = case.all_expected, dict(zip(case.output_names, trial.outputs, strict=True))
    if not (isinstance(allowed, Allowance) and _is_far(allowed, outputs.get(node.outputs[0]))):
        return case, examined
    operations = operations_of(node, {**case.operands, **outputs}, case.operands.keys() - case.feeds)
    if operations > 2 * _MOST_KEYS * allowed.value.size or not _has_one_answer(case, node, allowed):
        return case, examined
    samples = Samples[Value]([_sample(case, node, allowed, seed) for seed in range(_SAMPLES)])
    spread = within_spread(allowed.value, samples, allowed.dtype.precision, _RULE)
    tight = replace(case, expected=(spread, *others), by_spread=True)
    again = examine(tight, backend)
    return (tight, again) if again.result.verdict is Verdict.WRONG_VALUE else (case, examined)


def _is_far(allowed: Allowance, output: Value) -> bool:
    """Tells whether a narrow output has lost about half its bits. Whether it may overflow, the bounds say."""
    if allowed.dtype not in (FLOAT16, BFLOAT16) or not isinstance(output, np.ndarray) or output.size > SLAB:
        return False
    drift = drift_of([allowed.value], [output]) if np.isfinite(widened(output)).all() else None
    return drift is not None and drift.relative > 2 ** (-allowed.dtype.precision / 2 - 1)


def _has_one_answer(case: Case, node: Node, allowed: Allowance) -> bool:
    """Asks in float32, where no loose bound hides that the definition has another reading."""
    operands = [case.operands[name] if name else None for name in node.inputs]
    wide = [
        x.astype(np.float32) if isinstance(x, np.ndarray) and x.dtype == allowed.value.dtype else x
        for x in operands
    ]
    try:
        result = evaluate_node(node, list(map(certain, wide)))[0]
    except (ModelError, Unsupported):
        return False
    return isinstance(result, Allowance) and (result.open_codes is None or not result.open_codes.any())


def _sample(case: Case, node: Node, allowed: Allowance, seed: int) -> Array:
    with disturbed_by(Noise(seed)):
        (moved,) = SlabEvaluator([node], case.operands).allowed(node.outputs[:1], bounded=False)
    assert isinstance(moved, Allowance)
    value = widened(allowed.value)
    with np.errstate(all="ignore"):
        return narrowed(value + _MARGIN * (widened(moved.value) - value), allowed.dtype)
