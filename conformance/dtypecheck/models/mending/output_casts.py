"""Finds the outputs whose values do not fit the type that the model declares for them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dtypecheck_reference.dtypes import BOOL, Array, DType, dtype_of

from ..element_types.reconciling import InsertedCast
from ..evaluating.fed_model import FedModel
from .changes import MendEntry, MendKind


def overflowing_outputs(fed_models: Sequence[FedModel], casts: Sequence[InsertedCast]) -> list[MendEntry]:
    """Reports each Cast to an output's declared type that wraps or overflows. Rounding is allowed."""
    last = {cast.output: cast for cast in casts if cast.operand != cast.tensor}
    found: dict[str, MendEntry] = {}
    for fed_model in fed_models if last else ():
        for index, values in fed_model.walk():
            for cast in (last[name] for name in fed_model.indexed.outputs(index) if name in last):
                if misfits := _misfits(np.asarray(values[cast.operand]), cast.target):
                    detail = f"it is declared as {cast.target}, which cannot hold its value {misfits[0]}"
                    found.setdefault(cast.output, MendEntry(MendKind.CAST, cast.output, detail))
    return list(found.values())


def _misfits(tensor: Array, target: DType) -> Sequence[float]:
    """Gives the first value that is out of range, if there is one."""
    source = dtype_of(tensor)
    if not (source.is_float or source.is_integer) or not (
        target.is_float or target.is_integer or target is BOOL
    ):
        return []
    if source.is_integer and not target.is_float:
        ends = (int(tensor.min()), int(tensor.max())) if tensor.size else ()
        return [end for end in ends if not target.min <= end <= target.max][:1]
    points = tensor.astype(np.float64)
    with np.errstate(all="ignore"):
        if not target.is_float:
            fits = (np.trunc(points) >= float(target.min)) & (points < float(target.max + 1))
        elif target.has_infinity:
            fits = np.isfinite(points.astype(target.numpy).astype(np.float64)) | ~np.isfinite(points)
        else:
            fits = ~((points < target.min) | (points > target.max))
    return list(points[~fits][:1].tolist())
