"""Implements the random operators. The conventional answer is one sound sample, and any other passes."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Band, Joint, Real, Reason, Tier
from ...allowed.distributions import counts_fit, follows
from ...allowed.rounding import downward, narrowed, nearest, ulp, upward, widened
from ...dtypes import BOOL, FLOAT32, Array, DType, dtype_coded
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...signatures import ValueType
from ...traits import Trait
from ..casting.conversion import convert
from ..operators import Family
from .functions import erf_of

family = Family("random")

_SAMPLE = "range and distribution"
_FURTHEST = 9.0  # standard deviations: the largest tensor gets there once in 10^10 runs
_GROUPS = 8  # of like probabilities, whose outcomes are counted together

Check = Callable[[Array], str | None]


@family.operator(
    "RandomUniform", _SAMPLE, unspecified="low above high; a range past the type's", traits=Trait.RANDOM
)
def random_uniform(
    *, shape: Sequence[int], dtype: int, low: float, high: float, node: Node, seed: float | None = None
) -> Allowance:
    kind, width = _output_type(node, dtype), high - low
    sample = low + width * _uniform(node, shape)
    blur = float(4 * ulp(np.array(max(abs(low), abs(high), width)), kind))

    def check(actual: Array) -> str | None:
        points = np.sort(widened(actual), None)
        fits = width == 0 or follows(points, lambda x: np.clip((x - low) / width, 0, 1), np.array(blur), 0.0)
        return None if fits else f"the values are not uniform from {low:g} to {high:g}"

    ends = downward(np.array(low), kind), upward(np.array(high), kind)
    result = _drawn(sample, kind, *ends, check)
    result = result.also(low - blur, Tier.IMPRECISE).also(high + blur, Tier.IMPRECISE)
    return _open_unless(0 <= width <= kind.max and max(-low, high) <= kind.max, result)


@family.operator(
    "RandomNormal", _SAMPLE, unspecified="a negative scale; a range past the type's", traits=Trait.RANDOM
)
def random_normal(
    *, shape: Sequence[int], dtype: int, mean: float, scale: float, node: Node, seed: float | None = None
) -> Allowance:
    kind, reach = _output_type(node, dtype), _FURTHEST * abs(scale)
    length = np.sqrt(-2 * np.log1p(-_uniform(node, shape)))
    sample = mean + scale * length * np.cos(2 * np.pi * _uniform(node, shape, stream=1))

    def cdf(x: Array) -> Array:
        return (1 + erf_of((x - mean) / (scale * math.sqrt(2)))) / 2

    def check(actual: Array) -> str | None:
        points = np.sort(widened(actual), None)
        blur = 2 * ulp(np.maximum(np.abs(points), abs(mean)), kind)
        fits = scale == 0 or follows(points, cdf, blur, _slack(kind))
        return None if fits else f"the values are not normal with mean {mean:g} and deviation {scale:g}"

    ends = downward(np.array(mean - reach), kind), upward(np.array(mean + reach), kind)
    return _open_unless(scale >= 0 and abs(mean) + reach <= kind.max, _drawn(sample, kind, *ends, check))


@family.operator(
    "RandomUniformLike", _SAMPLE, unspecified="as RandomUniform", traits=Trait.RANDOM | Trait.FILLS
)
def random_uniform_like(x: Allowance, *, node: Node, dtype: int | None = None, **options: Any) -> Allowance:
    return random_uniform(shape=x.shape, dtype=dtype or x.dtype.code, node=node, **options)


@family.operator(
    "RandomNormalLike", _SAMPLE, unspecified="as RandomNormal", traits=Trait.RANDOM | Trait.FILLS
)
def random_normal_like(x: Allowance, *, node: Node, dtype: int | None = None, **options: Any) -> Allowance:
    return random_normal(shape=x.shape, dtype=dtype or x.dtype.code, node=node, **options)


@family.operator(
    "Bernoulli",
    _SAMPLE,
    unspecified="p outside [0, 1]; ones with probability 1 - p, which is what the function body gives",
    traits=Trait.RANDOM,
)
def bernoulli(x: Allowance, *, node: Node, dtype: int | None = None, seed: float | None = None) -> Allowance:
    kind, p = _output_type(node, dtype or x.dtype.code), widened(x.value)
    valid = (p >= 0) & (p <= 1)
    judged = valid & ~x.uncertain()
    group = (p[judged] * _GROUPS).astype(np.intp)
    trials = np.bincount(group)
    chance = np.bincount(group, p[judged]) / np.maximum(trials, 1)

    def drawn(is_inverted: bool) -> Allowance:
        def check(actual: Array) -> str | None:
            outcomes = widened(actual).astype(np.float64)
            if not np.isin(outcomes[valid & (x.reason is None or x.reason == 0)], (0, 1)).all():
                return "a value is neither 0 nor 1"
            ones = np.bincount(group, outcomes[judged])
            fits = counts_fit(trials - ones if is_inverted else ones, trials, chance, _slack(x.dtype))
            return None if fits else "the ones do not come with the given probabilities"

        share = 1 - p if is_inverted else p
        sample = _uniform(node, p.shape) < share
        return _drawn(
            sample, kind, judged & (p == int(not is_inverted)), ~judged | (p != int(is_inverted)), check
        )

    result = drawn(False).or_else(drawn(True), Reason.CONTRADICTION, valid)
    return result.unspecified(~valid, Reason.OUTSIDE_DOMAIN).inheriting(x.reason)


@family.operator("Multinomial", _SAMPLE, unspecified="a row with no finite maximum", traits=Trait.RANDOM)
def multinomial(
    x: Allowance, *, dtype: int, sample_size: int, node: Node, seed: float | None = None
) -> Allowance:
    if len(x.shape) != 2 or x.shape[1] == 0:
        raise InvalidInput(
            f"A tensor of shape {list(x.shape)} is not a batch of outcomes' log-probabilities."
        )
    kind, logits, (rows, classes) = _output_type(node, dtype), widened(x.value), x.shape
    top = logits.max(1, keepdims=True)
    powers = np.where(np.isfinite(top), np.exp(logits - top), 1.0)
    chance = powers / powers.sum(1, keepdims=True)
    sample = np.zeros(checked_shape((rows, sample_size)), np.int64)
    for row, (draws, ends) in enumerate(zip(_uniform(node, sample.shape), powers.cumsum(1), strict=True)):
        sample[row] = np.searchsorted(ends, draws * ends[-1], side="right")
    judged = np.flatnonzero(np.isfinite(top[:, 0]) & ~x.uncertain().any(1))

    def check(actual: Array) -> str | None:
        hits = np.zeros(x.shape, np.int64)
        np.add.at(hits, (judged[:, np.newaxis], actual[judged]), 1)
        if hits[logits == -np.inf].any():
            return "an outcome of probability 0 was drawn"
        hits, own, slack = hits[judged], chance[judged], classes * _slack(x.dtype) / 2
        overall = hits.sum(0), sample_size * len(judged), own.sum(0) / max(len(judged), 1)
        fits = counts_fit(hits, sample_size, own, slack) and counts_fit(*overall, slack)
        return None if fits else "the outcomes do not come with the given probabilities"

    return _drawn(sample, kind, 0, classes - 1, check).unspecified(~np.isfinite(top), Reason.OUTSIDE_DOMAIN)


@family.operator(
    "Dropout",
    f"exact; in training, {_SAMPLE}",
    unspecified="a mask of zeros outside training; before version 7, any mask there",
)
def old_dropout(
    data: Allowance, *, ratio: float, node: Node, is_test: int = 1, **legacy: object
) -> tuple[Allowance, Allowance]:
    output, mask = dropout(data, Allowance(np.array(ratio, np.float32)), np.array(not is_test), node=node)
    if node.version < 10:
        numbers = convert(mask.onward or mask, data.dtype)
        if mask.check:
            numbers = replace(_mask(widened(numbers.value), data.dtype, ratio), joint=mask.joint)
        mask = numbers
    if node.version < 7:
        return output, mask.unspecified(bool(is_test), Reason.NOT_STATED)
    unset = Allowance(np.zeros_like(mask.value), check=lambda actual: "it is set" if actual.any() else None)
    return output, mask.or_else(unset, Reason.NOT_STATED)


@family.operator(
    "Dropout",
    f"exact; in training, {_SAMPLE}",
    since=12,
    unspecified="in training, an element that is not finite, or that leaves the type's range when scaled",
)
def dropout(
    data: Allowance,
    ratio: Allowance | None = None,
    training_mode: Array | None = None,
    *,
    node: Node,
    seed: int | None = None,
) -> tuple[Allowance, Allowance]:
    everything = Allowance(np.ones(data.shape, np.bool_))
    if training_mode is None or not training_mode.item():
        return data, everything
    ratio = ratio or Allowance(narrowed(np.array(0.5), data.dtype))
    share = widened(ratio.value).item()
    if not 0 <= share < 1:
        raise InvalidInput(f"The ratio {share} is not in [0, 1).")
    results = data, everything
    if share:
        kept = _uniform(node, data.shape) >= share
        output = _dropped_out(data, ratio, kept)
        joint = output.joint and Joint(output.joint.check, 1)
        results = output, replace(_mask(kept, BOOL, share), joint=joint)
    is_settled = not ratio.uncertain().any()
    return _open_unless(is_settled, results[0]), _open_unless(is_settled, results[1])


def _mask(kept: Array, dtype: DType, share: float) -> Allowance:
    def check(actual: Array) -> str | None:
        fits = counts_fit(np.array(np.count_nonzero(actual)), kept.size, 1 - share, _slack(FLOAT32))
        return None if fits else f"the share of dropped elements is not {share:g}"

    return _drawn(kept, dtype, 0, 1, check)


def _dropped_out(data: Allowance, ratio: Allowance, kept: Array) -> Allowance:
    """Each element is zero or scaled, and the share of zeros is the ratio."""
    own, ratios = (item.dtype if item.dtype.bits > 8 else FLOAT32 for item in (data, ratio))
    share = Real.of(ratio, min(own, ratios, key=lambda dtype: dtype.precision)).reshape(())
    product = Real.of(data, own) * (1 / (1 - share)).to(own)
    scaled = convert(product.allowance().without_readings(), data.dtype)
    scaled = scaled.unspecified(np.abs(product.value) > data.dtype.max, Reason.OUT_OF_RANGE)
    judged = np.isfinite(product.value) & (scaled.open_codes is None or scaled.open_codes == 0)
    low, high = scaled.spans[-1]
    telling = judged & ((low > 0) | (high < 0))

    def check(actual: Array) -> str | None:
        points = widened(actual)
        if (judged & (points != 0) & ~((low <= points) & (points <= high))).any():
            return "an element is neither dropped nor scaled by 1 / (1 - ratio)"
        dropped, trials = np.count_nonzero(telling & (points == 0)), np.count_nonzero(telling)
        fits = counts_fit(np.array(dropped), int(trials), share.value, _slack(share.dtype))
        return None if fits else f"the share of dropped elements is not {share.value:g}"

    def fits_mask(actual: Array, mask: Array) -> str | None:
        is_zero, is_kept = widened(actual) == 0, widened(mask) != 0
        is_wrong = np.where(is_kept, telling & is_zero, judged & ~is_zero)
        return "the mask is not that of the elements that were kept" if is_wrong.any() else None

    # What is not finite may become NaN when dropped, so the conventional answer keeps it.
    value = np.where(kept | ~np.isfinite(product.value), widened(scaled.value), 0.0)
    either = scaled.also(0.0, Tier.PASS).also(-0.0, Tier.PASS)
    either = either.or_else(0.0, Reason.NOT_A_NUMBER, ~judged).or_else(np.nan, Reason.NOT_A_NUMBER, ~judged)
    value = narrowed(value, data.dtype)
    return _uncertain(replace(either, value=value, precision=None, check=check, joint=Joint(fits_mask, 0)))


def _uniform(node: Node, shape: Sequence[int], stream: int = 0) -> Array:
    """Draws from [0, 1). PCG64's raw output is the same in every version of numpy."""
    shape, name = checked_shape(shape), ascii((node.attributes.get("seed"), node.outputs, stream))
    bits = np.random.PCG64(zlib.crc32(name.encode())).random_raw(math.prod(shape))
    return ((bits >> np.uint64(11)) * 2.0**-53).reshape(shape)


def _output_type(node: Node, code: int) -> DType:
    dtype = dtype_coded(code)
    node.signature.check_types([], [ValueType(dtype)])
    return dtype


def _slack(dtype: DType) -> float:
    """Returns how far a probability may move if the runtime draws its own uniform numbers in that type."""
    return 2.0 ** (2 - dtype.precision)


def _drawn(sample: Array, dtype: DType, low: Array | int, high: Array | int, check: Check) -> Allowance:
    def held(values: Array | int) -> Array:
        numbers = np.broadcast_to(np.asarray(values, np.float64), np.shape(sample))
        return narrowed(nearest(numbers, dtype) if dtype.is_float else numbers, dtype)

    start, stop = widened(held(low)), widened(held(high))
    band = Band(np.asarray(-(0.0 - start)), np.asarray(stop + 0.0)) if dtype.is_float else Band(start, stop)
    return _uncertain(Allowance(held(sample), (band,) * len(Tier), check=check))


def _uncertain(result: Allowance) -> Allowance:
    return replace(result, onward=Allowance(result.value).unspecified(True, Reason.UNCERTAIN_INPUT))


def _open_unless(is_defined: bool, result: Allowance) -> Allowance:
    if is_defined:
        return result
    return replace(result.unspecified(True, Reason.OUTSIDE_DOMAIN), check=None, joint=None)
