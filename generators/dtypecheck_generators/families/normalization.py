from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64

from ..recipes.choices import FLAG, SWITCH, Isolated, choices, chosen
from ..recipes.factors import Leading
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.layers import moderate, strong
from ..recipes.layouts import (
    AXES,
    EXTENTS,
    RANKS,
    SPELLINGS,
    SUBSETS,
    Shape,
    axis_fits,
    narrowed,
    replaced,
    shape_of,
    spelled,
    subset_of,
)
from ..recipes.operands import Data
from ..recipes.pointwise import LONG
from ..values.classes import Work

_HARD = ("ordinary", "large", "offset")  # a variance that overflows, and one that cancels


@recipe("BatchNormalization", Work.COMPUTES, legacy=True)
def batch_normalization(op: Op) -> Forms:
    old: dict[str, Any] = {"is_test": 1} if op.version < 7 else {}
    old |= {"consumed_inputs": [0, 0, 0, 1, 1]} if op.version < 6 else {}

    def form(name: str, shape: Shape, channels: Shape = (), **keywords: Any) -> Form:
        each = Data(channels or shape[1:2] or (1,))
        return Form(name, Data(shape), each, each, each, Data(each.shape, low=0.25), **old, **keywords)

    yield form("main", (2, 5, 3, 3))
    if op.version >= 7:
        training: dict[str, Any] = {"outputs": 3, "training_mode": 1} if op.version >= 14 else {"outputs": 5}
        yield form("training", (2, 7, 3), values=_HARD, **training)
    x, each = Data((3, 19)), Data((19,))
    yield Form(
        "large-statistics", x, each, each, Leading((19,)), Leading((19,), low=1), values=["large"], **old
    )
    if len(set(op.types.values())) > 1:
        return
    yield form("epsilon", (2, 3, 5), epsilon=0.5)
    yield form("matrix", (5, 19))
    yield form("volume", (1, 3, 2, 3, 3))
    yield form("vector", (7,), since=9)
    yield form("empty-batch", (0, 3, 5))
    if op.version == 7:
        yield form("per-activation", (2, 3, 5), (3, 5), spatial=0)
    if op.version >= 7:
        yield form("momentum", (2, 5, 2, 2), momentum=0.25, epsilon=0.5, **training)


@recipe("InstanceNormalization", Work.COMPUTES)
def instance_normalization(op: Op) -> Forms:
    def form(name: str, shape: Shape, **keywords: Any) -> Form:
        return Form(name, Data(shape), Data(shape[1:2]), Data(shape[1:2]), **keywords)

    yield form("main", (3, 7, 5))
    yield form("image", (2, 3, 3, 5))
    yield form("volume", (1, 3, 2, 2, 3))
    yield form("epsilon", (2, 3, 5), epsilon=0.5)
    yield form("one", (2, 3, 1))
    yield form("empty-batch", (0, 3, 5))
    yield form("long", (1, 2, LONG))


@recipe("GroupNormalization", Work.COMPUTES)
def group_normalization(op: Op) -> Forms:
    def form(name: str, shape: Shape, groups: int, **keywords: Any) -> Form:
        return Form(name, Data(shape), Data(shape[1:2]), Data(shape[1:2]), num_groups=groups, **keywords)

    yield form("main", (5, 6, 3), 3)
    yield form("image", (2, 4, 3, 3), 2)
    yield form("matrix", (5, 9), 3)
    yield form("one-group", (3, 3, 3), 1)
    yield form("each-channel", (2, 3, 5), 3)
    yield form("epsilon", (2, 4, 3), 2, epsilon=0.5)
    yield form("stash-float64", (5, 6, 3), 3, stash_type=FLOAT64.code, values=_HARD)
    yield form("stash-float16", (5, 6, 3), 3, stash_type=FLOAT16.code)
    yield form("long", (1, 2, LONG), 2)


@recipe("LayerNormalization", Work.COMPUTES)
def layer_normalization(op: Op) -> Forms:
    stash = op.output_type(1).dtype

    def form(name: str, *shapes: Shape, **keywords: Any) -> Form:
        return Form(name, *map(Data, shapes), stash_type=None if stash is FLOAT32 else stash.code, **keywords)

    yield form("main", (19, 5), (5,), (5,), outputs=3)
    yield form("no-bias", (7, 5), (5,), values=_HARD)
    if stash is BFLOAT16:
        return
    yield form("one-output", (3, 37), (37,), (37,), values=_HARD)
    yield form("no-mean", (7, 5), (5,), (5,), outputs=(True, False, True))
    yield form("axis-0", (3, 5), (3, 5), (3, 5), axis=0, outputs=3)
    yield form("negative-axis", (3, 2, 5), (2, 5), (2, 5), axis=-2, outputs=2)
    yield form("broadcast", (3, 2, 5), (5,), (2, 1), axis=1)
    yield form("scale-per-row", (3, 5), (3, 5), (3, 1))
    yield form("epsilon", (7, 5), (5,), (5,), epsilon=0.5)
    yield form("one", (3, 1), (1,), (1,), outputs=3)
    yield form("empty-batch", (0, 5), (5,), (5,), outputs=3)
    yield form("long", (2, LONG), (LONG,), (LONG,))


@recipe("RMSNormalization", Work.COMPUTES)
def rms_normalization(op: Op) -> Forms:
    x, scale = Data((19, 5)), Data((5,))
    yield Form("main", x, scale)
    yield Form("stash-float64", x, scale, stash_type=FLOAT64.code)
    if op.input_type(1).dtype is not op.dtype:
        return
    yield Form("stash-float16", x, scale, stash_type=FLOAT16.code)
    yield Form("axis-0", Data((3, 5)), Data((3, 5)), axis=0)
    yield Form("negative-axis", Data((3, 2, 5)), Data((2, 5)), axis=-2)
    yield Form("broadcast", Data((3, 2, 5)), scale, axis=1)
    yield Form("epsilon", x, scale, epsilon=0.5)
    yield Form("one", Data((3, 1)), Data((1,)))
    yield Form("empty-batch", Data((0, 5)), scale)
    yield Form("long", Data((2, LONG)), Data((LONG,)), values=["ordinary", "large"])


@recipe("MeanVarianceNormalization", Work.COMPUTES)
def mean_variance_normalization(op: Op) -> Forms:
    if op.version < 29 and op.dtype is not FLOAT32:
        raise Unreachable("the function body has float32 constants, so onnx's checker rejects any other type")
    yield Form("main", Data((2, 13, 1, 3)), axes=[0, 2, 3])
    # Before that, onnx's checker cannot expand the function body without the attribute.
    yield Form("default-axes", Data((2, 3, 3, 2)), since=29)
    yield Form("axes", Data((7, 5)), axes=[1])
    yield Form("across-channels", Data((2, 3, 2, 2)), axes=[0, 1, 2, 3])
    yield Form("negative-axes", Data((3, 5, 2)), axes=[-1, 0], since=29)
    yield Form("no-axes", Data((3, 5)), axes=[], since=29)
    yield Form("epsilon", Data((7, 5)), axes=[1], epsilon=0.5)
    yield Form("long", Data((2, LONG)), axes=[1])


@recipe("LpNormalization", Work.COMPUTES)
def lp_normalization(op: Op) -> Forms:
    yield Form("main", Data((27, 5)))
    yield Form("p-1", Data((27, 5)), p=1, values=["ordinary", "large", "zeros"])
    yield Form("axis-0", Data((5, 19)), axis=0, p=2)
    yield Form("middle-axis", Data((2, 5, 3)), axis=1, p=1)
    yield Form("one", Data((7, 1)))
    yield Form("empty", Data((0, 3)))
    yield Form("long", Data((2, LONG)))


@recipe("LRN", Work.COMPUTES, legacy=True)
def lrn(op: Op) -> Forms:
    strong: dict[str, Any] = {"alpha": 0.75, "beta": 0.625, "bias": 1.5}
    yield Form("main", Data((1, 7, 3, 5)), size=3, **strong)
    yield Form("defaults", Data((2, 7, 3, 3)), size=5, values=["ordinary", "large"])
    yield Form("even-size", Data((1, 7, 1, 3)), size=4, **strong)
    yield Form("size-1", Data((1, 3, 3, 3)), size=1, **strong)
    yield Form("past-channels", Data((2, 3, 1, 3)), size=7, **strong)
    yield Form("sequence", Data((2, 5, 3)), size=3, **strong)
    yield Form("empty-batch", Data((0, 3, 3, 3)), size=3)


_EPSILONS = (None, 24.0, 0.0078125)  # the second is far above the variance
_IMAGES: dict[str, Any] = {"rank": (4, 3, 5), "extents": ("distinct", "square", "first-1", "wide")}


@choices(
    "BatchNormalization",
    lambda momentum, training_mode: training_mode or momentum is None,
    lambda rank, extents, training_mode: not training_mode or (rank, extents) != (2, "first-1"),
    rank=(4, 2, 3, 5),
    extents=EXTENTS,
    epsilon=_EPSILONS,
    training_mode=SWITCH,
    momentum=(None, 0.25, 0.0),
)
def any_batch_normalization(op: Op, rank: int, extents: str, **attributes: Any) -> Form:
    shape = shape_of(rank, extents)
    each, outputs = shape[1:2], 3 if attributes["training_mode"] else 1
    return chosen(
        Data(shape),
        strong(each, 4),
        moderate(each),
        Data(each),
        Data(each, low=0.25),
        outputs=outputs,
        **attributes,
    )


@choices("InstanceNormalization", **_IMAGES, epsilon=_EPSILONS)
def any_instance_normalization(op: Op, rank: int, extents: str, epsilon: float | None) -> Form:
    shape = shape_of(rank, extents)
    return chosen(Data(shape), strong(shape[1:2], 4), moderate(shape[1:2]), epsilon=epsilon)


@choices(
    "GroupNormalization",
    **_IMAGES,
    num_groups=(2, 1, 3, 6),
    epsilon=_EPSILONS,
    stash_type=(None, FLOAT32.code, Isolated(FLOAT64.code)),
)
def any_group_normalization(op: Op, rank: int, extents: str, **attributes: Any) -> Form:
    return chosen(
        Data(replaced(shape_of(rank, extents), 1, 6)), strong((6,), 4), moderate((6,)), **attributes
    )


_PARAMETERS = ("normalized", "full", "row", "one", "column")
_LAYERS: dict[str, Any] = {
    "rank": RANKS,
    "axis": AXES,
    "extents": _IMAGES["extents"],
    "epsilon": _EPSILONS,
    "scale": _PARAMETERS,
}


def _parameter(shape: Shape, axis: int | None, kind: str) -> Shape:
    return shape[-1 if axis is None else axis :] if kind == "normalized" else narrowed(shape, kind)


@choices(
    "LayerNormalization",
    axis_fits,
    partners=lambda op: op.output_type(1).dtype in (FLOAT32, op.dtype),
    **_LAYERS,
    bias=(None, *_PARAMETERS),
    mean=FLAG,
    deviation=FLAG,
)
def any_layer_normalization(
    op: Op,
    rank: int,
    extents: str,
    scale: str,
    bias: str | None,
    mean: bool,
    deviation: bool,
    **attributes: Any,
) -> Form:
    shape, axis, stash = shape_of(rank, extents), attributes["axis"], op.output_type(1).dtype
    return chosen(
        Data(shape),
        strong(_parameter(shape, axis, scale), 4),
        B=strong(_parameter(shape, axis, bias), 4) if bias else None,
        outputs=(True, mean, True) if deviation else 1 + mean,
        stash_type=None if stash is FLOAT32 else stash.code,
        **attributes,
    )


@choices("RMSNormalization", axis_fits, **_LAYERS, stash_type=(None, FLOAT32.code, Isolated(FLOAT64.code)))
def any_rms_normalization(op: Op, rank: int, extents: str, scale: str, **attributes: Any) -> Form:
    shape = shape_of(rank, extents)
    return chosen(Data(shape), strong(_parameter(shape, attributes["axis"], scale), 4), **attributes)


@choices(
    "MeanVarianceNormalization",
    lambda op, axes: op.version >= 29 or axes in ("ascending", "descending"),
    rank=RANKS,
    extents=("distinct", "square", "wide"),
    subset=SUBSETS,
    axes=SPELLINGS,
    epsilon=_EPSILONS,
)
def any_mean_variance_normalization(
    op: Op, rank: int, extents: str, subset: str, axes: str, epsilon: float | None
) -> Form:
    return chosen(
        Data(shape_of(rank, extents)), axes=spelled(subset_of(rank, subset), rank, axes), epsilon=epsilon
    )


@choices("LpNormalization", axis_fits, rank=RANKS, axis=AXES, extents=EXTENTS, p=(None, 1, 2))
def any_lp_normalization(op: Op, rank: int, extents: str, **attributes: Any) -> Form:
    return chosen(Data(shape_of(rank, extents)), **attributes)


@choices(
    "LRN",
    lambda alpha, beta, bias: alpha or not beta or bias,
    size=(3, 1, 5, 9, Isolated(2), Isolated(4)),
    alpha=(None, 2.0),
    beta=(None, 0.25, 1.5),
    bias=(None, 9.0),
    rank=(4, Isolated(3), Isolated(5)),
    channels=(7, 1, 3),
    batch=(1, 2),
)
def any_lrn(op: Op, rank: int, channels: int, batch: int, **attributes: Any) -> Form:
    return chosen(Data((batch, channels, *shape_of(rank - 2))), **attributes)
