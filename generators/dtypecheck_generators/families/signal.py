from __future__ import annotations

from typing import Any

from ..recipes.choices import FLAG, SWITCH, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import replaced
from ..recipes.operands import Data, Given
from ..values.classes import Work


@recipe("DFT", Work.COMPUTES)
def dft(op: Op) -> Forms:
    real, pairs = Data((3, 8, 1)), Data((3, 8, 2))
    yield Form("main", Data((11, 4, 2)), Given(4))
    yield Form("real", real)
    yield Form("inverse", pairs, inverse=1)
    yield Form("inverse-odd", Data((3, 7, 2)), inverse=1)
    yield Form("inverse-real", real, inverse=1)
    yield Form("onesided", real, onesided=1)
    yield Form("onesided-odd", Data((3, 7, 1)), onesided=1)
    yield Form("onesided-inverse", Data((3, 5, 2)), onesided=1, inverse=1)
    yield Form("onesided-inverse-odd", Data((3, 4, 2)), Given(7), onesided=1, inverse=1)
    yield Form("padded", Data((3, 5, 2)), Given(8))
    yield Form("truncated", pairs, Given(4))
    yield Form("prime-length", Data((2, 37, 2)))
    yield Form("long", Data((1, 256, 1)))
    yield Form("one-point", Data((3, 1, 2)))
    yield Form("default-axis", Data((2, 4, 2, 2)))
    yield Form("first-axis", Data((4, 3, 2)), axis=0)
    yield Form("negative-axis", Data((2, 4, 3, 2)), axis=-3)
    yield Form("empty-batch", Data((0, 4, 2)))


@recipe("STFT", Work.COMPUTES)
def stft(op: Op) -> Forms:
    signal, window = Data((2, 23, 1)), Data((4,))
    yield Form("main", signal, Given(3), window, Given(4))
    yield Form("window-alone", signal, Given(5), Data((8,)))
    yield Form("length-alone", signal, Given(2), None, Given(8))
    yield Form("odd-length", signal, Given(4), Data((7,)))
    yield Form("two-sided", signal, Given(3), window, onesided=0)
    yield Form("complex", Data((2, 11, 2)), Given(3), window, onesided=0)
    yield Form("complex-no-window", Data((2, 11, 2)), Given(3), None, Given(4), onesided=0)
    yield Form("one-frame", Data((2, 8, 1)), Given(3))
    yield Form("empty-batch", Data((0, 8, 1)), Given(2), window)


@recipe("HannWindow HammingWindow BlackmanWindow", Work.MOVES)
def window(op: Op) -> Forms:
    dtype = op.output_type().dtype
    typed: dict[str, Any] = {"output_datatype": dtype.code}
    yield Form("main", Given(37, fed=True), **typed)
    yield Form("symmetric", Given(10), periodic=0, **typed)
    yield Form("coefficients", Given(19), alpha=60.3, beta=51.7, **typed)
    if dtype.is_float:
        yield Form("long", Given(2051), **typed)
        yield Form("one-point", Given(1), **typed)
    if dtype.name == "float32":
        yield Form("default-type", Given(8))


@recipe("MelWeightMatrix", Work.MOVES)
def mel_weight_matrix(op: Op) -> Forms:
    dtype = op.output_type().dtype
    typed: dict[str, Any] = {"output_datatype": dtype.code}
    edges = Given(0, fed=True), Given(4096, fed=True)
    yield Form("main", Given(3, fed=True), Given(32, fed=True), Given(8192, fed=True), *edges, **typed)
    yield Form("narrow-bands", Given(8), Given(16), Given(8192), *edges, **typed)
    yield Form("speech", Given(5), Given(65), Given(44100), Given(300), Given(14336), **typed)
    if dtype.name == "float32":
        yield Form("default-type", Given(3), Given(16), Given(8192), *edges)


@choices(
    "DFT",
    lambda rank, axis: axis is None or -rank <= axis <= rank - 2,
    lambda op, rank, axis: axis is not None or rank > 2 or op.version >= 20,
    lambda onesided, inverse, real: not onesided or real != bool(inverse),
    # The text gives two counts for how many values of a half spectrum are used.
    lambda onesided, inverse, extent, dft_length: (
        not (onesided and inverse and dft_length) or extent <= dft_length // 2 + 1
    ),
    rank=(3, 2, 4),
    axis=(None, 0, 1, 2, -2, -3),
    real=FLAG,
    inverse=SWITCH,
    onesided=SWITCH,
    extent=(4, 2, 3, 6),
    dft_length=(None, 2, 4, 5, 8),
)
def any_dft(op: Op, rank: int, real: bool, extent: int, **keywords: Any) -> Form:
    axis = (1 if op.version < 20 else -2) if keywords["axis"] is None else keywords["axis"]
    return chosen(Data(replaced((*(2, 3, 2)[4 - rank :], 2 - real), axis, extent)), **keywords)


@choices(
    "STFT",
    lambda real, onesided: real or onesided == 0,
    lambda windowed, stated: windowed or stated,
    real=(True, False),
    onesided=(None, 0, 1),
    windowed=FLAG,
    stated=(True, False),
    length=(4, 3, 8),
    step=(2, 1, 5),
    samples=(13, 8),
    batch=(1, 2),
)
def any_stft(
    op: Op,
    real: bool,
    onesided: int | None,
    windowed: bool,
    stated: bool,
    length: int,
    step: int,
    samples: int,
    batch: int,
) -> Form:
    return chosen(
        Data((batch, samples, 2 - real)),
        Given(step),
        window=Data((length,)) if windowed else None,
        frame_length=length if stated else None,
        onesided=onesided,
    )


@choices(
    "HannWindow HammingWindow BlackmanWindow",
    lead="T2",
    partners=lambda op: op.output_type().dtype.is_float,
    size=(8, 2, 5),
    periodic=(None, 0, 1),
    alpha=(None, 2.0),
    beta=(None, 1.5),
)
def any_window(op: Op, size: int, **attributes: Any) -> Form:
    return chosen(Given(size, fed=True), output_datatype=op.output_type().dtype.code, **attributes)
