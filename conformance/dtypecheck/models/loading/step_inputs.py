"""Makes the inputs that tell a decoder where it stands: its mask, positions, lengths and empty caches."""

from __future__ import annotations

import numpy as np

from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import Array, DType

from ..structure.axes import Shape, row_shape
from ..structure.decoders import Length, Role, Step

_HIDDEN = -10000  # An additive mask has this where a token is hidden. It fits float16, even twice over.


def step_input(step: Step, name: str, shape: Shape, dtype: DType) -> Array | None:
    """Returns None for an input that may have any values."""
    role, total = step.decoder.roles.get(name), step.length(Length.TOTAL)
    if role is Role.MASK:
        return as_dtype(_mask(step, name, shape, dtype), dtype)
    if role is Role.POSITIONS:
        return as_dtype(np.broadcast_to(_positions(step, name, shape), shape).copy(), dtype)
    if role is Role.CACHE:
        return None if step.past else np.zeros(shape, dtype.numpy)
    numbers: dict[Role | None, int] = {
        Role.PAST_LENGTH: step.past,
        Role.LAST_POSITION: total - 1,
        Role.TOTAL_LENGTH: total,
        Role.TRUE_WITH_A_PAST: step.past > 0,
        Role.FALSE_WITH_A_PAST: step.past == 0,
    }
    return as_dtype(np.full(shape, numbers[role], np.int64), dtype) if role in numbers else None


def _positions(step: Step, name: str, shape: Shape) -> Array:
    axes = [axis for axis in range(len(shape)) if step.decoder.lengths.get((name, axis)) is Length.NEW]
    if not axes and shape[-1:] != (step.new,):
        return np.array(step.past, np.int64)
    positions = np.arange(step.past, step.past + step.new, dtype=np.int64)
    return positions.reshape(row_shape(axes[0], len(shape))) if axes else positions


def _mask(step: Step, name: str, shape: Shape, dtype: DType) -> Array:
    """Shows the tokens so far. A mask with a row for each new token is also causal."""
    columns, total = np.arange(shape[-1], dtype=np.int64), step.length(Length.TOTAL)
    if len(shape) > 2:
        last = np.arange(total - shape[-2], total, dtype=np.int64)[:, None]
        shown = np.broadcast_to(columns <= last, shape)
        return np.where(shown, 0, _HIDDEN) if dtype.is_float else shown.astype(np.int64)
    mask = np.broadcast_to(columns < total, shape).astype(np.int64)
    if step.earlier_masks and name in step.earlier_masks:
        earlier = step.earlier_masks[name][:, : min(step.past, shape[-1])]
        mask[:, : earlier.shape[-1]] = earlier != 0
    elif step.decoder.takes_padding and (prompt := step.past or step.new) > 2:
        mask[:, prompt - 1 : prompt] = 0  # Without padding, a backend could ignore the mask.
    return mask
