"""Decides whether a backend may raise on a case because the spec leaves its result open.

The error is excused only if it goes away once the inputs are repaired, which means made ordinary.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.editing.declarations import stale_declarations
from dtypecheck_reference.allowed import Allowed, Reason
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import STRING, Array, dtype_of
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.graphs.protos import forget_extents, remove_where
from dtypecheck_reference.graphs.walking import graphs_in
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.signatures import vendor_operators
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened
from .altering import altered, counting

Repair = Callable[[Array], Array]

MOST_BOUNDED_NODES = 64  # Bounds through a larger graph say nothing.
_MOST_SINGLE_OPERANDS = 8
# Attributes alone can leave a result open for these reasons.
_STRUCTURAL = (
    Reason.FRACTIONAL_INTEGER,
    Reason.OUTSIDE_DOMAIN,
    Reason.EMPTY_REDUCTION,
    Reason.CONTRADICTION,
    Reason.NOT_STATED,
)


class _RepairedCase(NamedTuple):
    model: ModelProto
    feeds: dict[str, Value]
    reason: Reason  # what is still open


def excuse(case: Case, takes: Callable[[bytes, dict[str, Value]], bool]) -> Reason:
    """Returns why the spec lets a backend raise on this case, or NONE. `takes` asks the backend."""
    if stale_declarations(case.model) and takes(_without_stale_declarations(case), case.feeds):
        return (
            Reason.NOT_STATED
        )  # The checker allows a `value_info` that names no value, and the text is silent.
    if not _open_reason(case.expected or ()) or len(case.model.graph.node) > MOST_BOUNDED_NODES:
        return Reason.NONE
    itself = _repaired_case(case, case.operands, lambda tensor: tensor)
    if itself is None or not itself.reason:
        return Reason.NONE
    plainest = itself
    for plainest in _repaired_cases(case, itself):
        if not plainest.reason:
            break
    # No inputs close it. But a vendor documents its valid calls, even where it leaves their results open.
    if plainest.reason in _STRUCTURAL and set(case.ops).isdisjoint(vendor_operators()):
        return plainest.reason
    repaired = [plainest]
    # Then no defined value has to be kept in, and the least change may keep the cause.
    if _is_wholly_open(case):
        repaired += filter(
            None, [_repaired_case(case, case.feeds, lambda x: counting(x.shape, dtype_of(x), period=3))]
        )
    is_cured = any(takes(one.model.SerializeToString(), one.feeds) for one in repaired)
    return itself.reason if is_cured else Reason.NONE


def _without_stale_declarations(case: Case) -> bytes:
    model, stale = deepcopy(case.model), {info.name for info in stale_declarations(case.model)}
    for graph in graphs_in(model.graph):
        remove_where(graph.value_info, lambda info: info.name in stale)
    return model.SerializeToString()


def _is_wholly_open(case: Case) -> bool:
    return all(one.open_count == one.value.size > 0 for one in flattened(case.expected or ()))


def _open_reason(expected: Sequence[Allowed]) -> Reason:
    reason = Reason.NONE
    for tensor in flattened(expected):
        # A rival rule for a whole tensor, such as another distribution, leaves no input open.
        readings = (one for one in tensor.readings if not (one.result.check and one.reason in _STRUCTURAL))
        tensor = replace(tensor, readings=tuple(readings))
        code = 0 if tensor.open_codes is None else int(tensor.open_codes.max(initial=0))
        reason = max(reason, Reason(code) if code or tensor.shape_known else Reason.NOT_STATED)
    return reason


def _repaired_cases(case: Case, itself: _RepairedCase) -> Iterator[_RepairedCase]:
    """Yields the least changes first, so that a value which the spec defines stays in where it can."""
    singles = [[name] for name in case.operands][:_MOST_SINGLE_OPERANDS]
    choices = dict.fromkeys(map(tuple, [*singles, case.feeds, case.operands]))
    for repair in _repairs(case):
        with np.errstate(all="ignore"):
            kept = {name for name, x in case.operands.items() if isinstance(x, np.ndarray) and repair(x) is x}
        for names in choices:  # Evaluating is slow, and most repairs change nothing.
            if repaired := itself if kept.issuperset(names) else _repaired_case(case, names, repair):
                yield repaired


def _repairs(case: Case) -> Iterator[Repair]:
    codes = flattened(case.expected or ())[0].open_codes
    if codes is not None:
        yield partial(_ones_at, lambda x: codes != 0 if x.shape == codes.shape else np.asarray(False))
    yield partial(_ones_at, lambda x: x != x)
    yield partial(_ones_at, lambda x: np.asarray(x.dtype.kind == "f") & (abs(x) == np.inf))
    yield partial(_ones_at, lambda x: x == 0)
    yield lambda tensor: counting(tensor.shape, dtype_of(tensor), period=3)
    yield lambda tensor: counting(tensor.shape, dtype_of(tensor), period=1)
    yield (
        lambda tensor: (
            tensor if tensor.size else counting([n or 2 for n in tensor.shape], dtype_of(tensor), period=1)
        )
    )


def _ones_at(chosen: Callable[[Array], Array], tensor: Array) -> Array:
    points = np.ones(tensor.shape, np.int8) if dtype_of(tensor) is STRING else widened(tensor)
    mask = np.broadcast_to(chosen(points), tensor.shape)
    repaired = tensor.copy()
    repaired[mask] = counting((), dtype_of(tensor), period=1)
    return repaired if mask.any() else tensor


def _repaired_case(case: Case, names: Collection[str], repair: Repair) -> _RepairedCase | None:
    """Repairs the named operands. Returns None if the model is not valid with them."""
    with np.errstate(all="ignore"):
        model, feeds = altered(case, lambda name, tensor: repair(tensor) if name in names else tensor)
    for port in model.graph.input:
        if isinstance(value := feeds.get(port.name), np.ndarray):
            for dim, extent in zip(port.type.tensor_type.shape.dim, value.shape, strict=False):
                if dim.HasField("dim_value"):
                    dim.dim_value = extent
    for port in model.graph.output:
        forget_extents(port)
    try:
        return _RepairedCase(model, feeds, _open_reason(evaluate(load_model(model), feeds)))
    except (ModelError, Unsupported):
        return None
