"""Gives attributes, settings and optional inputs their other values, including those that do nothing."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from onnx import helper

from dtypecheck_reference.dtypes import UINT8, Array
from dtypecheck_reference.signatures import NEWEST_OPSET, signature_of

from ...values.classes import Domain, Work, fill
from . import roles
from .fitting import fit, reshaped
from .opsets import move, opset_with
from .views import Change, ChangeDoesNotFit, NodeSite, Shape, ShapeView, require

Options: TypeAlias = Iterator[tuple[str, float, dict[str, Any]]]  # a name, a weight, the settings
Source: TypeAlias = Callable[[NodeSite], Options]

_SOURCES: defaultdict[str, list[Source]] = defaultdict(list)
_FAR = 2**63 - 1

# These values suit an attribute in any operator that has it, whatever the shapes and other settings.
_FLAGS = (
    "align_corners ceil_mode count_include_pad detect_negative detect_positive exclusive keepdims largest "
    "new_axis reverse select_last_index transA transB upper"
)
_FACTORS = (0.25, 0.0, 1.0, -1.5)
_ANYWHERE: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(_FLAGS.split(), (0, 1)),
    **dict.fromkeys(("alpha", "beta", "gamma"), _FACTORS),
    "approximate": ("none", "tanh"),
    "epsilon": (0.5, 2.0**-30),
}
_IN_ONE: dict[str, dict[str, tuple[Any, ...]]] = {
    "Celu": {"alpha": (0.25, 1.0, 3.0)},
    "DepthToSpace": {"mode": ("DCR", "CRD")},
    "GlobalLpPool": {"p": (1, 2, 3)},
    "LRN": {"alpha": (0.25, 0.0), "beta": (0.25, 1.0), "bias": (2.0,), "size": (1, 3, 5)},
    "LpNormalization": {"p": (1, 2)},
    "LpPool": {"p": (1, 2, 3)},
    "Pad": {"mode": ("constant", "edge", "reflect")},
    "ScatterElements": {"reduction": ("add", "mul")},
    "ScatterND": {"reduction": ("add", "mul")},
    "Shrink": {"bias": _FACTORS, "lambd": (0.0, 2.0)},
    "Trilu": {"k": (0, 1, -1, 50)},
}
_EXTRA_OUTPUTS = {"Dropout": 2, "LayerNormalization": 3, "MaxPool": 2}


def setting_changes(view: ShapeView) -> Iterator[Change]:
    """Changes each node alone, and all nodes of one operator together, as a fusion may need."""
    alike: defaultdict[tuple[str, str], list[tuple[int, float, int]]] = defaultdict(list)
    for site in (site for site in view.sites if site.node.output[0] not in view.frozen):
        seen = []
        for name, weight, settings in _options(site):
            opset = opset_with(site, settings)
            if opset and _differs(site, settings):
                apply = partial(_apply, [site.index], name, opset)
                yield Change(f"{site.label}.{name}", apply, 0 if settings in seen else weight, opset)
                if settings not in seen:
                    seen.append(settings)
                    alike[site.op, name].append((site.index, weight, opset))
        if len(site.node.output) < _EXTRA_OUTPUTS.get(site.op, 0):
            yield Change(f"{site.label}.all-outputs", partial(_add_outputs, site.index), 0.7)
    for (op, name), members in alike.items():
        if len(members) > 1:
            _, weight, opset = members[0]
            indices = [index for index, _, _ in members]
            yield Change(f"each-{op}.{name}", partial(_apply, indices, name, opset), weight, opset)


def _options(site: NodeSite) -> Options:
    for source in (_listed, *_SOURCES[site.op]):
        try:
            yield from source(site)
        except ChangeDoesNotFit:  # It needs a setting that the graph computes.
            continue


def _differs(site: NodeSite, settings: dict[str, Any]) -> bool:
    def current(key: str) -> Any:
        formal = site.signature.schema.attributes.get(key)
        if formal is None or not formal.default_value.type or settings[key] is None:
            return site.get(key)
        default = helper.get_attribute_value(formal.default_value)
        return site.get(key, default.decode() if isinstance(default, bytes) else default)

    if any(map(site.is_computed, settings)):
        return False
    return any(isinstance(value, np.ndarray) or value != current(key) for key, value in settings.items())


def _apply(indices: list[int], name: str, opset: int, view: ShapeView) -> None:
    """Applies an option. It is worked out anew, since an earlier change may have moved the shapes."""
    move(max(opset, view.editor.opset), view)
    for site in (view.sites[index] for index in indices):
        settings = next((settings for own, _, settings in _options(site) if own == name), {})
        require(settings)
        site.put(**settings)
        fit(view)


def _add_outputs(index: int, view: ShapeView) -> None:
    site = view.sites[index]
    while len(site.node.output) < _EXTRA_OUTPUTS[site.op]:
        site.node.output.append(name := view.editor.name("extra"))
        view.editor.graph.output.add(name=name)


def _source(*ops: str | Iterable[str]) -> Callable[[Source], Source]:
    def register(source: Source) -> Source:
        for op in (op for item in ops for op in ([item] if isinstance(item, str) else item)):
            _SOURCES[op].append(source)
        return source

    return register


def _drawn(site: NodeSite, shape: Shape) -> Array:
    dtype = site.view.dtype(site.node.input[0])
    return fill("ordinary", dtype, shape, Work.COMPUTES, Domain(nonzero=True), 9, site.view.editor.seed)


def _listed(site: NodeSite) -> Options:
    types = site.signature.attribute_types
    choices = {key: values for key, values in _ANYWHERE.items() if key in types} | _IN_ONE.get(site.op, {})
    if site.op == "Gemm" and site.view.dtype(site.node.input[0]).is_integer:  # The spec gives no rounding.
        choices |= dict.fromkeys(("alpha", "beta"), (2.0, 0.0, 1.0))
    for key, values in choices.items():
        for place, value in enumerate(values):
            is_minor = isinstance(value, float) and place > 0
            text = f"{value:.3g}" if isinstance(value, float) else value
            yield f"{key}={text}", 0.35 if is_minor else 1, {key: value}
    for attribute in site.node.attribute:
        if attribute.name in choices and not site.signature.schema.attributes[attribute.name].required:
            yield f"no-{attribute.name}", 0.7, {attribute.name: None}


@_source("ConcatFromSequence", "SplitToSequence")
@_source(roles.ALONG_AN_AXIS, roles.LAYER_NORMS, "Concat", "Flatten", "Gather", "Split")
def _axis(site: NodeSite) -> Options:
    for axis in range(site.rank + (site.op == "Flatten")):
        yield f"axis={axis}", 0.5, {"axis": axis}
    for axis in range(-site.rank, 0) if site.view.editor.opset >= 11 else ():
        yield f"axis={axis}", 0.5 if axis == -1 else 0.15, {"axis": axis}
    attribute = signature_of(site.op, NEWEST_OPSET).schema.attributes.get("axis")
    if attribute and not attribute.required:
        yield "no-axis", 0.4, {"axis": None}


@_source(roles.QUANTISERS)
def _grid(site: NodeSite) -> Options:
    scale, zero = (formal.name for formal in site.signature.inputs[1:3])
    if site.shape(1):
        if not site.get("block_size"):
            yield from ((f"axis={axis}", 0.4, {"axis": axis}) for axis in range(-1, site.rank))
        return
    for name, weight, factor in (("negated", 0.3, -1), ("tripled", 0.4, 3), ("nearly", 0.1, 1 + 2.0**-7)):
        yield f"scale-{name}", weight, {scale: site.get(scale) * factor}
    yield "scale=1", 0.1, {scale: 1.0}
    if site.has(2):
        dtype = site.view.dtype(site.node.input[2])
        is_typed = site.op == "DequantizeLinear" or dtype is UINT8
        yield "no-zero-point", 0.5, {zero: None} if is_typed else {zero: None, "output_dtype": dtype.code}
        if dtype.is_integer and dtype.bits < 32:
            for name, point in (("0", 0), ("lowest", dtype.min), ("highest", dtype.max)):
                yield f"zero-point={name}", 0.2, {zero: point}


@_source(roles.REDUCTIONS)
def _reduced_axes(site: NodeSite) -> Options:
    rank = site.rank
    yield "no-axes", 0.6, {"axes": None}
    yield "noop", 0.5, {"axes": None, "noop_with_empty_axes": 1}
    yield "noop-with-axes", 0.15, {"noop_with_empty_axes": 1}
    yield from ((f"axes={axis}", 0.5, {"axes": [axis]}) for axis in range(rank))
    if rank > 1:
        yield "axes=-2", 0.3, {"axes": [-2]}
        yield "axes=last-two", 0.5, {"axes": [-2, -1]}
        yield "axes=last-and-first", 0.3, {"axes": [-1, 0]}
        yield "axes=all", 0.2, {"axes": list(range(rank))}


@_source("Transpose")
def _perm(site: NodeSite) -> Options:
    axes = list(range(site.rank))
    yield "no-perm", 0.6, {"perm": None}
    if len(axes) > 1:
        yield "perm=same", 0.4, {"perm": axes}
        yield "perm=last-two", 0.4, {"perm": [*axes[:-2], axes[-1], axes[-2]]}
        yield "perm=first-two", 0.3, {"perm": [1, 0, *axes[2:]]}
        yield "perm=first-to-back", 0.3, {"perm": [*axes[1:], 0]}
        yield "perm=last-to-front", 0.3, {"perm": [axes[-1], *axes[:-1]]}
        yield "perm=reversed", 0.15, {"perm": axes[::-1]}


@_source("Reshape")
def _target(site: NodeSite) -> Options:
    if site.is_computed("shape"):
        yield "allowzero", 0.5, {"allowzero": 1}
        return
    shape = site.shape()
    result = list(reshaped(shape, site.get("shape"), site.get("allowzero", 0)) or ())
    plain = {"allowzero": None} if site.get("allowzero") else {}
    yield "allowzero", 0.4, {"shape": result, "allowzero": 1}
    yield "allowzero-turned", 0.15, {"shape": result[1:] + result[:1], "allowzero": 1}
    copying = [0 if shape[axis : axis + 1] == (n,) else n for axis, n in enumerate(result)]
    for name, weight, target in (
        ("spelt-out", 0.3, result),
        ("copied", 0.5, copying),
        ("first-inferred", 0.3, [-1, *result[1:]]),
        ("last-inferred", 0.3, [*copying[:-1], -1]),
        ("same", 0.3, list(shape)),
        ("all-copied", 0.2, [0] * len(shape)),
        ("reversed", 0.3, result[::-1]),
        ("flat", 0.2, [-1]),
        ("rows", 0.3, [0, -1]),
        ("leading-1", 0.2, [1, *result]),
    ):
        if reshaped(shape, target, 0) is not None:
            yield f"shape={name}", weight, {"shape": target, **plain}


@_source("Expand")
def _expansion(site: NodeSite) -> Options:
    shape, target = list(site.shape()), site.get("shape")
    yield "shape=same", 0.4, {"shape": shape}
    yield "shape=1", 0.4, {"shape": [1]}
    yield "shape=raises-rank", 0.8, {"shape": [1] * (max(len(shape), len(target)) + 1)}
    yield "shape=widens", 0.5, {"shape": [2, *[1] * (len(shape) - len(target)), *target]}
    yield "shape=empties", 0.2, {"shape": [0, *[1] * (len(shape) - len(target)), *target]}


@_source("Tile")
def _repeats(site: NodeSite) -> Options:
    if rank := site.rank:
        yield "repeats=1", 0.4, {"repeats": [1] * rank}
        yield "repeats=2", 0.3, {"repeats": [2] * rank}
        yield "repeats=first", 0.3, {"repeats": [3, *[1] * (rank - 1)]}
        yield "repeats=0", 0.2, {"repeats": [*[1] * (rank - 1), 0]}


@_source("Squeeze", "Unsqueeze")
def _unit_axes(site: NodeSite) -> Options:
    axes = site.get("axes") or []
    rank = site.rank + len(axes) if site.op == "Unsqueeze" else site.rank
    if site.op == "Squeeze":
        yield "no-axes", 0.7, {"axes": None}
        yield from ((f"axes={n}", 0.3, {"axes": [n]}) for n, extent in enumerate(site.shape()) if extent == 1)
    else:
        yield from ((f"axes={n}", 0.3, {"axes": [n]}) for n in (0, 1, -1) if n <= site.rank)
    if axes:
        yield "axes=other-sign", 0.6, {"axes": [axis - rank if axis >= 0 else axis + rank for axis in axes]}
        yield "axes=reversed", 0.4, {"axes": axes[::-1]}


@_source("Slice")
def _ranges(site: NodeSite) -> Options:
    starts, count = site.get("starts"), len(site.get("starts"))
    axes = site.get("axes", list(range(count)))
    yield "no-axes", 0.4, {"axes": None}
    yield "no-steps", 0.3, {"steps": None}
    yield "axes=other-sign", 0.5, {"axes": [n - site.rank if n >= 0 else n + site.rank for n in axes]}
    yield "axes=previous", 0.3, {"axes": [(n - 1) % site.rank for n in axes]}
    yield "steps=2", 0.6, {"steps": [2] * count}
    yield "starts=next", 0.3, {"starts": [min(start + 1, _FAR) for start in starts]}
    for name, weight, start, end, step in (
        ("whole", 0.4, 0, _FAR, 1),
        ("backwards", 0.5, -1, -_FAR - 1, -1),
        ("backwards-to-0", 0.2, _FAR, 0, -2),
        ("but-last", 0.4, 0, -1, 1),
        ("last", 0.3, -1, _FAR, 1),
        ("from-far-back", 0.2, -100, 2, 1),
        ("nothing", 0.2, 2, 1, 1),
    ):
        yield name, weight, {"starts": [start] * count, "ends": [end] * count, "steps": [step] * count}


@_source("Gather")
def _indices(site: NodeSite) -> Options:
    extent = site.shape()[site.get("axis", 0)]
    if site.node.input[1] in site.view.editor.feeds or not extent:
        return
    own, every = np.array(site.get("indices"), np.int64), list(range(min(extent, 8)))
    yield "indices=listed", 0.6, {"indices": own[None].tolist()}
    yield "indices=scalar", 0.4, {"indices": extent - 1}
    yield "indices=in-order", 0.3, {"indices": every}
    yield "indices=reversed", 0.2, {"indices": every[::-1]}
    yield "indices=none", 0.1, {"indices": []}
    if site.view.editor.opset >= 11:
        yield "indices=negative", 0.7, {"indices": np.asarray(own % extent - extent).tolist()}


@_source("Split")
def _parts(site: NodeSite) -> Options:
    extent, count = site.shape()[site.get("axis", 0)], len(site.node.output)
    even = {"num_outputs": None} if site.get("num_outputs") else {}
    if count > 1 and extent >= count:
        yield "split=uneven", 0.6, {"split": [*[1] * (count - 1), extent - count + 1], **even}
        yield "split=empty-first", 0.3, {"split": [*[0] * (count - 1), extent], **even}
        yield "by-count", 0.5, {"split": None, "num_outputs": count}


@_source("SplitToSequence")
def _chunks(site: NodeSite) -> Options:
    yield "no-split", 0.7, {"split": None}
    yield from ((f"split={length}", 0.6, {"split": length}) for length in (1, 2, 3))


@_source("SequenceAt")
def _place(site: NodeSite) -> Options:
    yield from ((f"position={place}", 0.5, {"position": place}) for place in (0, -1))


@_source("Shape")
def _shape_range(site: NodeSite) -> Options:
    yield "start=1", 0.6, {"start": 1}
    yield "start=-1", 0.3, {"start": -1}
    yield "end=-1", 0.5, {"end": -1}
    yield "end=0", 0.2, {"end": 0}
    yield "out-of-range", 0.3, {"start": -20, "end": 20}


@_source("Clip")
def _bounds(site: NodeSite) -> Options:
    yield "no-min", 0.6, {"min": None}
    yield "no-max", 0.6, {"max": None}
    yield "no-bounds", 0.2, {"min": None, "max": None}
    yield from ((f"min={bound}", 0.3, {"min": bound}) for bound in (-1, 0, 1))
    yield from ((f"max={bound}", 0.3, {"max": bound}) for bound in (-1, 0, 5))
    if site.signature.version >= 13:
        yield "crossed", 0.4, {"min": 2, "max": 1}
    if site.view.dtype(site.node.input[0]).has_infinity:
        yield "infinite", 0.15, {"min": -math.inf, "max": math.inf}


@_source("Pad")
def _padding(site: NodeSite) -> Options:
    yield "no-value", 0.4, {"constant_value": None}
    yield from ((f"value={value}", 0.4, {"constant_value": value}) for value in (0, 2))
    if site.get("axes") or not (rank := site.rank):
        return
    pads = site.get("pads")
    yield "pads=0", 0.4, {"pads": [0] * 2 * rank}
    yield "pads=negated", 0.6, {"pads": [-pad for pad in pads]}
    yield "pads=crops-last", 0.6, {"pads": [*pads[:-1], -1]}
    yield "pads=wide", 0.5, {"pads": [pad * 3 for pad in pads]}
    yield "pads=ends-swapped", 0.2, {"pads": pads[rank:] + pads[:rank]}
    for axis in range(min(rank, 2)):
        yield f"pads=also-axis-{axis}", 0.4, {"pads": [*pads[:axis], pads[axis] + 1, *pads[axis + 1 :]]}
    for name, axes in (("last", [-1]), ("reversed", list(range(rank))[::-1])):
        listed = [pads[side + axis % rank] for side in (0, rank) for axis in axes]
        yield f"axes={name}", 0.5, {"axes": axes, "pads": listed}


@_source(roles.CONVOLUTIONS, roles.POOLS)
def _window(site: NodeSite) -> Options:
    count = site.rank - 2
    for padding, weight in (("SAME_UPPER", 0.7), ("SAME_LOWER", 0.4), ("VALID", 0.6)):
        yield padding, weight, {"auto_pad": padding, "pads": None}
    yield "SAME-strided", 0.3, {"auto_pad": "SAME_UPPER", "pads": None, "strides": [2] * count}
    yield "pads=1", 0.5, {"auto_pad": None, "pads": [1] * 2 * count}
    yield "pads=at-end", 0.4, {"auto_pad": None, "pads": [0] * count + [1] * count}
    yield "no-pads", 0.3, {"auto_pad": None, "pads": None}
    yield "strides=2", 0.6, {"strides": [2] * count}
    yield "dilations=2", 0.6, {"dilations": [2] * count}
    if site.op in roles.POOLS:
        yield "kernel=1", 0.4, {"kernel_shape": [1] * count, "pads": None}
        yield "kernel=whole", 0.3, {"kernel_shape": list(site.shape()[2:])}
        yield "ceil-strided", 0.7, {"ceil_mode": 1, "strides": [2] * count, "auto_pad": None}
        return
    yield "kernel-stated", 0.15, {"kernel_shape": list(site.shape(1)[2:])}
    yield "depthwise", 1, {"group": site.shape()[1]}
    yield "group=2", 0.7, {"group": 2}
    yield "no-group", 0.4, {"group": None}
    if site.op != "ConvInteger":
        maps = site.shape(1)[0] if site.op == "Conv" else site.shape(1)[1] * site.get("group", 1)
        yield ("no-bias", 1, {"B": None}) if site.has(2) else ("bias", 1, {"B": _drawn(site, (maps,))})
    if site.op == "ConvTranspose":
        yield "output-padding", 0.5, {"strides": [2] * count, "output_padding": [1] * count}


@_source("Gemm")
def _addend(site: NodeSite) -> Options:
    width = site.shape(1)[1 - site.get("transB", 0)]
    if site.has(2):
        yield "no-bias", 1, {"C": None}
    else:
        yield "bias", 1, {"C": _drawn(site, (width,))}
        yield "scaled-bias", 1, {"C": _drawn(site, (width,)), "beta": 2.0}


@_source("LayerNormalization")
def _shift(site: NodeSite) -> Options:
    yield ("no-bias", 1, {"B": None}) if site.has(2) else ("bias", 1, {"B": _drawn(site, site.shape(1))})


@_source("Dropout")
def _idle_dropout(site: NodeSite) -> Options:
    if not site.has(2):
        yield "training-at-ratio-0", 0.5, {"ratio": np.zeros((), np.float32), "training_mode": np.array(True)}
        yield "not-training", 0.5, {"ratio": np.array(0.5, np.float32), "training_mode": np.array(False)}


@_source("Resize")
def _sampling(site: NodeSite) -> Options:
    if site.get("roi") or site.get("antialias") or site.get("axes"):
        return
    yield from ((f"mode={mode}", 0.6, {"mode": mode}) for mode in ("nearest", "linear"))
    for mode in ("asymmetric", "align_corners", "pytorch_half_pixel"):
        yield mode, 0.3, {"coordinate_transformation_mode": mode}
    yield from ((f"nearest={mode}", 0.2, {"nearest_mode": mode}) for mode in ("floor", "ceil"))
    if scales := site.get("scales"):
        sizes = [math.floor(extent * scale) for extent, scale in zip(site.shape(), scales, strict=True)]
        yield "scales=1", 0.4, {"scales": [1.0] * len(scales)}
        yield "scales=same-shape", 0.5, {"scales": [*[1.0] * (len(scales) - 1), 1.125]}
        yield "by-sizes", 0.5, {"scales": None, "sizes": sizes}
        yield "by-axes", 0.6, {"scales": scales[::-1], "axes": list(range(len(scales)))[::-1]}
