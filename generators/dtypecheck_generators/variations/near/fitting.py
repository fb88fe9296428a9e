"""Fits the settings and the other operands of each node that a change reaches.

The rules also refuse what the spec's text forbids or leaves open, much of which the checker accepts. A node
without a rule must keep the shapes of its inputs.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from . import roles
from .views import ChangeDoesNotFit, NodeSite, Shape, ShapeView, require

Rule: TypeAlias = Callable[[NodeSite], None]
Item = TypeVar("Item")

_RULES: dict[str, Rule] = {}
_PASSES = 3  # Fitting an operand may upset an earlier node that reads it.


def fit(view: ShapeView) -> None:
    for _ in range(_PASSES):
        is_settled = True
        for site in view.sites:
            has_moved = site.shapes != site.fitted
            if has_moved or site.is_edited:
                require(site.op in _RULES or not has_moved)
                _RULES.get(site.op, _any_shape)(site)
                site.fitted, site.is_edited, is_settled = site.shapes, False, False
        if is_settled:
            return
    raise ChangeDoesNotFit("The nodes want different shapes of one operand.")


def has_rule(op: str) -> bool:
    return op in _RULES


def _rule(*ops: str | Iterable[str]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for item in ops:
            _RULES.update(dict.fromkeys([item] if isinstance(item, str) else item, rule))
        return rule

    return register


def _added_axes(site: NodeSite) -> int:
    return site.rank - len(site.fitted[0] or ())


def _moved_axis(site: NodeSite, axis: int, rank: int) -> int:
    """Follows an axis to the new rank. It keeps its sign, and if it is gone becomes the nearest left."""
    shift = 0 if site.view.at_back else _added_axes(site)
    return min(max(axis + shift, 0), rank - 1) if axis >= 0 else max(axis, -rank)


def _stretched(site: NodeSite, entries: Sequence[Item], count: int, filler: Item) -> list[Item]:
    """Fits a list that has an entry for each axis to the new number of axes."""
    more = [filler] * (count - len(entries))
    if site.view.at_back:
        return [*entries, *more][:count]
    return [*more, *entries][max(len(entries) - count, 0) :]


def _stretched_pairs(site: NodeSite, pads: Sequence[int], count: int) -> list[int]:
    half = len(pads) // 2
    return _stretched(site, pads[:half], count, 0) + _stretched(site, pads[half:], count, 0)


def _update(site: NodeSite, **settings: object) -> None:
    site.put(**{key: value for key, value in settings.items() if site.get(key) != value})


def _fit_axis(site: NodeSite, rank: int | None = None) -> int:
    """Fits the node's `axis` to the rank, and returns it counted from the front."""
    rank = site.rank if rank is None else rank
    require(rank > 0)
    formal = site.signature.schema.attributes.get("axis")
    axis = site.get("axis", formal.default_value.i if formal else 0)
    if (moved := _moved_axis(site, axis, rank)) != axis:
        site.put(axis=moved)
    return moved % rank


def _fit_axes(site: NodeSite, axes: Sequence[int], rank: int, *companions: str) -> None:
    """Fits `axes` to the rank. `companions` are the settings with an entry for each of the axes."""
    require(rank > 0)
    moved = [_moved_axis(site, axis, rank) for axis in axes]
    kept = sorted({axis % rank: place for place, axis in enumerate(moved)}.values())
    lists = {key: site.get(key) for key in companions} | {"axes": moved}
    _update(site, **{key: [entries[n] for n in kept] for key, entries in lists.items() if entries})


def _fit_into(site: NodeSite, position: int, target: Shape, may_widen: bool, skip: int = 0) -> None:
    """Makes an input broadcast with `target`, but for its last `skip` axes."""
    if not site.has(position):
        return
    whole = site.shape(position)
    own, rest = list(whole[: max(len(whole) - skip, 0)]), whole[max(len(whole) - skip, 0) :]
    if not may_widen:
        own = own[max(len(own) - len(target), 0) :]
    for back in range(1, min(len(own), len(target)) + 1):
        if own[-back] != 1 and not (may_widen and target[-back] == 1):
            own[-back] = target[-back]
    site.need(position, (*own, *rest))


def _least_changeable_first(site: NodeSite, count: int) -> list[int]:
    """Orders the inputs: first those whose shape is fixed, then the fed ones, then the constants."""

    def changeability(position: int) -> tuple[bool, bool]:
        is_free, source = site.is_free(position), site.view.source(site.node.input[position])
        return is_free, is_free and source not in site.view.editor.feeds

    return sorted(range(count), key=changeability)


@_rule("SequenceAt", "SequenceConstruct")
@_rule(roles.POINTWISE, "Shape", "Size", "Expand", "Trilu", "DepthToSpace", "SpaceToDepth")
def _any_shape(site: NodeSite) -> None:
    """Does nothing, since the checker and the interpreter refuse all that is wrong with these."""


@_rule("DynamicQuantizeLinear")
def _not_empty(site: NodeSite) -> None:
    require(all(site.shape()))


@_rule(roles.BROADCASTING)
def _broadcasting(site: NodeSite) -> None:
    shape: Shape = ()
    for position in _least_changeable_first(site, len(site.node.input)):
        _fit_into(site, position, shape, may_widen=True)
        shape = np.broadcast_shapes(shape, site.shape(position))


@_rule("PRelu")
def _prelu(site: NodeSite) -> None:
    _fit_into(site, 1, site.shape(), may_widen=False)


def _fit_depth(site: NodeSite, axes: tuple[int, int]) -> None:
    """Gives both factors one extent along the axes that are summed over."""
    leader, follower = _least_changeable_first(site, 2)
    shape = list(site.shape(follower))
    shape[axes[follower]] = site.shape(leader)[axes[leader]]
    site.need(follower, tuple(shape))


@_rule(roles.PRODUCTS)
def _product(site: NodeSite) -> None:
    require(site.shape(0) and site.shape(1) and not any(site.shapes[2:]))
    _fit_depth(site, (-1, -min(len(site.shape(1)), 2)))
    leader, follower = _least_changeable_first(site, 2)
    _fit_into(site, follower, site.shape(leader)[:-2], may_widen=True, skip=2)


@_rule("Gemm")
def _gemm(site: NodeSite) -> None:
    require(len(site.shape(0)) == len(site.shape(1)) == 2)
    left, right = site.get("transA", 0), site.get("transB", 0)
    _fit_depth(site, (1 - left, right))
    _fit_into(site, 2, (site.shape(0)[left], site.shape(1)[1 - right]), may_widen=False)


def _fit_window(site: NodeSite, kernel: Sequence[int]) -> None:
    count = site.rank - 2
    for key, filler in (("strides", 1), ("dilations", 1), ("output_padding", 0)):
        if site.get(key):
            _update(site, **{key: _stretched(site, site.get(key), count, filler)})
    if site.get("pads"):
        _update(site, pads=_stretched_pairs(site, site.get("pads"), count))
    padding, pads = site.get("auto_pad", "NOTSET"), site.get("pads", [0] * 2 * count)
    require(padding == "NOTSET" or not site.get("pads"))
    require(not site.get("output_shape") and all(kernel))
    strides, dilations = (site.get(key, [1] * count) for key in ("strides", "dilations"))
    for axis, extent in enumerate(site.shape()[2:]):
        span, before, after = (kernel[axis] - 1) * dilations[axis] + 1, pads[axis], pads[axis + count]
        if site.op == "ConvTranspose":
            require(strides[axis] * (extent - 1) + span > before + after)
            require(site.get("output_padding", [0] * count)[axis] < strides[axis])
        else:
            require(padding.startswith("SAME") or span <= extent + before + after)
        if padding.startswith("SAME"):  # The padding must not be negative.
            require(strides[axis] <= span)
        if site.op in roles.POOLS:  # No window may hold only padding.
            require(max(before, after) < kernel[axis] and dilations[axis] <= extent)


@_rule(roles.CONVOLUTIONS)
def _convolution(site: NodeSite) -> None:
    shape, weights = site.shape(), site.shape(1)
    require(len(shape) > 2 and len(weights) > 2 and all(shape[1:]) and all(weights))
    kernel = _stretched(site, weights[2:], len(shape) - 2, 2)
    if site.get("group", 1) > 1 and site.get("group") == (site.fitted[0] or shape)[1]:
        _update(site, group=shape[1])  # It stays depthwise.
    group = site.get("group", 1)
    require(shape[1] % group == 0)
    if site.op == "ConvTranspose":
        site.need(1, (shape[1], weights[1], *kernel))
        site.need(2, (weights[1] * group,))
    else:
        maps = -(-weights[0] // group) * group
        site.need(1, (maps, shape[1] // group, *kernel))
        if site.op == "Conv":
            site.need(2, (maps,))
        elif site.has(3) and site.shape(3):
            site.need(3, (maps,))
    if site.get("kernel_shape"):
        _update(site, kernel_shape=kernel)
    _fit_window(site, kernel)


@_rule(roles.POOLS)
def _pool(site: NodeSite) -> None:
    _global_pool(site)
    _update(site, kernel_shape=_stretched(site, site.get("kernel_shape"), site.rank - 2, 2))
    _fit_window(site, site.get("kernel_shape"))


@_rule("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LRN")
def _global_pool(site: NodeSite) -> None:
    require(site.rank > 2 and all(site.shape()[1:]))


@_rule("BatchNormalization", "InstanceNormalization")
def _channel_norm(site: NodeSite) -> None:
    require(site.rank >= (2 if site.op == "BatchNormalization" else 3) and all(site.shape()[1:]))
    require(all(site.shape()) or len(site.node.output) == 1)
    for position in range(1, len(site.node.input)):
        site.need(position, (site.shape()[1],))


@_rule(roles.LAYER_NORMS)
def _layer_norm(site: NodeSite) -> None:
    require(all(site.shape()[_fit_axis(site) :]))
    for position in (1, 2):
        _fit_into(site, position, site.shape(), may_widen=False)


@_rule(roles.QUANTISERS)
def _quantiser(site: NodeSite) -> None:
    if not site.shape(1):
        require(not (site.has(2) and site.shape(2)))
        return
    require(all(site.shape()) and site.rank > 1)  # The spec quantises a vector as a whole.
    axis, shape, block = _fit_axis(site), list(site.shape()), site.get("block_size", 0)
    shape[axis] = -(-shape[axis] // (block or 1))
    for position in (1, 2):
        site.need(position, tuple(shape) if block else (shape[axis],))


@_rule(roles.ALONG_AN_AXIS)
def _along_an_axis(site: NodeSite) -> None:
    extent = site.shape()[_fit_axis(site)]
    require(extent or not has_trait(site.op, Trait.CHOOSES))
    if site.op == "TopK" and site.has(1) and not site.is_computed("K"):
        _update(site, K=[min(site.get("K")[0], extent)])


@_rule(roles.REDUCTIONS)
def _reduction(site: NodeSite) -> None:
    if site.get("axes") and site.rank:
        _fit_axes(site, site.get("axes"), site.rank)
    elif site.get("axes"):
        site.put(axes=None)
    if site.op == "ReduceMean" or site.signature.version < 18:  # An empty set has no result.
        require(all(site.shape()[axis] for axis in site.get("axes") or range(site.rank)))


@_rule("Flatten")
def _flatten(site: NodeSite) -> None:
    axis = site.get("axis", 1)
    moved = _moved_axis(site, axis, site.rank + (axis >= 0))
    if moved != axis:
        site.put(axis=moved)


@_rule("Transpose")
def _transpose(site: NodeSite) -> None:
    perm, rank = site.get("perm"), site.rank
    if perm and len(perm) != rank:
        shift = 0 if site.view.at_back else rank - len(perm)
        kept = [axis + shift for axis in perm if 0 <= axis + shift < rank]
        site.put(perm=[*range(shift), *kept, *range(len(perm) + shift, rank)] or None)


@_rule("Unsqueeze")
def _unsqueeze(site: NodeSite) -> None:
    axes = site.get("axes")
    _fit_axes(site, axes, site.rank + len(axes))
    require(len(site.get("axes")) == len(axes))


@_rule("Squeeze")
def _squeeze(site: NodeSite) -> None:
    if axes := site.get("axes"):
        _fit_axes(site, axes, site.rank)
        ones = [axis for axis, extent in enumerate(site.shape()) if extent == 1][: len(axes)]
        if any(site.shape()[axis] != 1 for axis in site.get("axes")):
            require(ones)
            site.put(axes=ones)


@_rule("Concat")
def _concat(site: NodeSite) -> None:
    leader, *followers = _least_changeable_first(site, len(site.node.input))
    shape = list(site.shape(leader))
    axis = _fit_axis(site, len(shape))
    for position in followers:
        own = site.shape(position)
        shape[axis] = own[axis] if len(own) == len(shape) else 2
        site.need(position, tuple(shape))


@_rule("Split")
def _split(site: NodeSite) -> None:
    extent, count = site.shape()[_fit_axis(site)], len(site.node.output)
    if not site.get("split"):
        require(
            extent % count == 0 or (site.get("num_outputs") and -(-extent // count) * (count - 1) < extent)
        )
    elif sum(site.get("split")) != extent:
        site.put(split=[(extent + n) // count for n in range(count)])


@_rule("SplitToSequence")
def _split_to_sequence(site: NodeSite) -> None:
    extent, lengths = site.shape()[_fit_axis(site)], site.get("split")
    require(extent)
    if isinstance(lengths, list) and sum(lengths) != extent:
        site.put(split=[(extent + n) // len(lengths) for n in range(len(lengths))])


@_rule("ConcatFromSequence")
def _concat_from_sequence(site: NodeSite) -> None:
    _fit_axis(site, site.rank + site.get("new_axis", 0))


@_rule("Slice")
def _slice(site: NodeSite) -> None:
    if _added_axes(site):
        axes = site.get("axes") or range(len(site.get("starts")))
        known = [key for key in ("starts", "ends", "steps") if not site.is_computed(key)]
        _fit_axes(site, axes, site.rank, *known)


@_rule("Gather")
def _gather(site: NodeSite) -> None:
    was = site.fitted[0] or ()
    old_axis = site.get("axis", 0)
    extent = site.shape()[_fit_axis(site)]
    require(extent)
    if site.is_edited or was[old_axis] > extent:
        source = site.view.source(site.node.input[1])
        require(source in site.view.operands)
        indices = site.view.operands[source]
        site.view.set(source, np.asarray(np.fmod(indices.astype(np.int64), extent)).astype(indices.dtype))


@_rule("Pad")
def _pad(site: NodeSite) -> None:
    require(site.rank)
    if axes := site.get("axes"):
        _fit_axes(site, axes, site.rank)
        require(len(site.get("axes")) == len(axes))
    else:
        _update(site, pads=_stretched_pairs(site, site.get("pads"), site.rank))
    axes, pads, mode = site.get("axes") or range(site.rank), site.get("pads"), site.get("mode", "constant")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        extent = site.shape()[axis]
        require(extent + min(before, 0) + min(after, 0) >= 0)
        if mode != "constant":
            require(extent and min(before, after) >= 0 and (mode == "edge" or max(before, after) < extent))


@_rule("Tile")
def _tile(site: NodeSite) -> None:
    _update(site, repeats=_stretched(site, site.get("repeats"), site.rank, 1))


@_rule("Resize")
def _resize(site: NodeSite) -> None:
    require(site.rank and all(site.shape()))
    if _added_axes(site):
        require(not site.get("roi") and not site.get("axes") and site.get("scales"))
        site.put(scales=_stretched(site, site.get("scales"), site.rank, 1))
    if not site.get("axes"):
        require(all(n * scale >= 1 for n, scale in zip(site.shape(), site.get("scales", ()), strict=False)))


def reshaped(shape: Shape, target: Sequence[int], allowzero: int) -> Shape | None:
    """Returns the shape that Reshape gives, or None if the target does not fit."""
    if not allowzero and 0 in target[len(shape) :]:
        return None
    extents = [shape[axis] if n == 0 and not allowzero else n for axis, n in enumerate(target)]
    known = math.prod(n for n in extents if n != -1)
    if -1 in extents and known:
        extents[extents.index(-1)] = math.prod(shape) // known
    return tuple(extents) if -1 not in extents and math.prod(extents) == math.prod(shape) else None


@_rule("Reshape")
def _reshape(site: NodeSite) -> None:
    shape, allowzero = site.shape(), site.get("allowzero", 0)
    if site.is_computed("shape"):
        require(reshaped(shape, site.view.value(site.node.input[1]).tolist(), allowzero) is not None)
        return
    target, was = site.get("shape"), site.fitted[0] or ()
    if reshaped(shape, target, allowzero) is not None:
        return
    old = reshaped(was, target, allowzero)
    require(old and not site.is_edited)
    # One extent takes up the difference: the first that can, or else the first few together.
    singles = ([*target[:axis], -1, *target[axis + 1 :]] for axis in range(len(target)))
    merged = ([-1, *[1] * count, *(old or ())[count + 1 :]] for count in range(len(target)))
    results = (reshaped(shape, other, allowzero) for other in itertools.chain(singles, merged))
    result = next((result for result in results if result), None)
    require(result)
    is_literal = allowzero or all(result or ())
    site.put(shape=[n if n or is_literal else -1 for n in result or ()])
    require(reshaped(shape, site.get("shape"), allowzero) is not None)
