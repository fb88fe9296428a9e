"""Gives the outputs of a user's model the limits of their spread, a slab at a time where they are large."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, Reason
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.nesting import each, tensors_in
from dtypecheck_reference.spread.limits import Samples, jump_count, spread_allowance
from dtypecheck_reference.tensors import Value

from ...judging.outputs.deferred import DeferredAllowance, Region
from ..evaluating.slabs import regions_of

_FEW_JUMPS = 0.25  # This is a share of the elements.
_WHOLE: Region = ()


def within_spread(
    value: Value,
    samples: Samples[Value],
    precision: int,
    rule: str,
    bounds: Allowed = None,
    slack: int = 0,
    *,
    defer: bool = False,
) -> Allowed:
    """Returns an allowance around the value that is as wide as the samples ask for.

    `precision` is that of the coarsest arithmetic behind the value, and each element may also be off by
    `slack`. What `bounds` leave open stays open. The limits take about 90 bytes an element, so those of a
    large tensor are worked out each time they are needed; `defer` asks that for small tensors too.
    """
    count, positions, known = len(tensors_in(value)), itertools.count(), tensors_in(bounds)
    lists = samples.map(lambda one: tensors_in(one) if len(tensors_in(one)) == count else None)

    def tensor_allowed(tensor: Array) -> Allowance:
        position = next(positions)
        own = lists.map(lambda one: one[position] if one[position].shape == tensor.shape else None)
        codes = _spec_codes(known[position]) if len(known) == count else None
        allowance = _tensor_allowed(tensor, own, precision, rule, codes, slack)
        if len(own.flat()) == len(samples.flat()):
            return allowance if defer else worked_out(allowance)
        allowance = worked_out(allowance)
        if not own.flat():
            allowance = Allowance(tensor, rule=rule).unspecified(True, Reason.ILL_CONDITIONED)
        # Without reason codes, only the shapes of its readings would be open.
        codes = np.zeros(tensor.shape, np.uint8) if allowance.reason is None else allowance.reason
        return replace(allowance, shape_known=False, reason=codes)

    return each(tensor_allowed, value)


def worked_out(allowance: Allowance) -> Allowance:
    """Returns the limits themselves in place of deferred ones, if the tensor is a single slab."""
    if isinstance(allowance, DeferredAllowance) and allowance.regions == (_WHOLE,):
        return allowance.slab(_WHOLE)
    return allowance


def has_few_jumps(value: Value, samples: Samples[Value]) -> bool:
    """Tells whether a sample moves some of the elements very far, but not so many that all may move so."""
    for sample in samples.flat():
        for ours, other in zip(tensors_in(value), tensors_in(sample), strict=False):
            if ours.shape == other.shape and ours.dtype.kind not in "Oc":
                with np.errstate(all="ignore"):
                    parts = (
                        (np.asarray(ours[one]), np.asarray(other[one])) for one in regions_of(ours.shape)
                    )
                    count = sum(jump_count(a, b) for a, b in parts)
                if 0 < count < _FEW_JUMPS * ours.size:
                    return True
    return False


def _spec_codes(bounds: Allowance) -> Array | None:
    """Returns where the spec leaves an element open, but not where only its bound has grown too wide."""
    codes = bounds.open_codes
    return (
        None if codes is None else codes * ~np.isin(codes, (Reason.ILL_CONDITIONED, Reason.UNCERTAIN_INPUT))
    )


def _tensor_allowed(
    value: Array, samples: Samples[Array], precision: int, rule: str, codes: Array | None, slack: int
) -> Allowance:
    def slab(region: Region) -> Allowance:
        def part(tensor: Array) -> Array:
            return np.asarray(tensor[region], tensor.dtype)

        with np.errstate(all="ignore"):
            allowance = replace(spread_allowance(part(value), samples.map(part), precision, slack), rule=rule)
        return allowance if codes is None else _opened(allowance, part(codes))

    regions = regions_of(value.shape)
    return DeferredAllowance(value, rule=rule, regions=regions if len(regions) > 1 else (_WHOLE,), slab=slab)


def _opened(allowance: Allowance, codes: Array) -> Allowance:
    """Marks the elements that the spec leaves open, and drops the check that would count them."""
    return replace(allowance.inheriting(codes), check=None) if codes.any() else allowance
