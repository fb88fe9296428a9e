"""Lowers Fourier transforms to plain sums, and the windows and filters that go with them."""

from __future__ import annotations

import math

from ...dtypes import FLOAT32, FLOAT64, dtype_coded
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def _transformed(x: Tensor, length: int, inverse: bool, onesided: bool) -> Tensor:
    """Transforms along the last axis but one. The last holds the real and imaginary parts."""
    ir.require(
        length > 0 and x.shape[-1] in ((1 + inverse,) if onesided else (1, 2)),
        f"This transform of length {length} does not take values of {x.shape[-1]} parts.",
    )
    mirrored, half = inverse and onesided, length // 2 + 1
    lines = x.double().stored().reshape((math.prod(x.shape[:-2]), *x.shape[-2:]))
    lines = lines[:, : half if mirrored else length]
    turn = ir.indices([length])[0] * ((1 if inverse else -1) * math.tau / length)
    cosines, sines = ir.cos(turn).stored(), ir.sin(turn).stored()
    line, k, part = ir.indices((lines.shape[0], half if onesided and not inverse else length, 2 - mirrored))
    # The terms are scaled down, so that a partial sum cannot overflow where the result does not.
    headroom = ir.where(ir.largest(abs(lines), [1, 2]) > 2.0**900, 2.0**100, 1.0).stored()
    lines = (lines / headroom).stored()

    def term(n: Tensor) -> Tensor:
        cosine, sine = cosines[k * n % length], sines[k * n % length]
        real, imaginary = lines[line, n, 0], lines.get((line, n, 1))
        product = ir.where(part == 0, real * cosine - imaginary * sine, real * sine + imaginary * cosine)
        twins = ir.where((n > 0) & (2 * n < length), 1.0 + mirrored, 1.0)
        # The last two are zero, or make every result NaN.
        return product * twins + (real - real) + (imaginary - imaginary)

    y = ir.sum_over(lines.shape[1:2], term).expand(line.shape) / float(length if inverse else 1) * headroom
    return y.stored().reshape(x.shape[:-2] + y.shape[1:])


@lowering("DFT")
def dft(
    x: Tensor,
    dft_length: Tensor | None = None,
    given_axis: Tensor | None = None,
    *,
    inverse: int,
    onesided: int,
    axis: int = -2,
) -> Tensor:
    axis = axis_of(axis if given_axis is None else given_axis.item(), x.rank)
    ir.require(axis < x.rank - 1, "The last axis holds the parts of complex numbers.")
    natural = 2 * x.shape[axis] - 2 if inverse and onesided else x.shape[axis]
    length = natural if dft_length is None else dft_length.item()
    return _transformed(x.moveaxis(axis, -2), length, bool(inverse), bool(onesided)).moveaxis(-2, axis)


@lowering("STFT")
def stft(
    signal: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int,
) -> Tensor:
    ir.require(signal.rank == 3, f"A signal has rank 3, not {signal.rank}.")
    (batch, samples, parts), step = signal.shape, frame_step.item()
    length = frame_length.item() if frame_length is not None else samples if window is None else window.size
    ir.require(
        step > 0 and 0 < length <= samples and (window is None or window.shape == (length,)),
        f"Frames of {length} in steps of {step} do not fit the signal or the window.",
    )
    n, frame, i, part = ir.indices((batch, (samples - length) // step + 1, length, parts))
    frames = signal[n, frame * step + i, part].double()
    return _transformed(frames if window is None else frames * window[i], length, False, bool(onesided))


def _window(
    size: Tensor, periodic: int, code: int, constant: float, first: float, second: float = 0.0
) -> Tensor:
    length = size.item()
    angle = ir.indices([length])[0] * math.tau / float(length - (not periodic))
    y = (constant - first * ir.cos(angle) + second * ir.cos(2 * angle)).cast(FLOAT32)
    return y.stored().cast(dtype_coded(code))


@lowering("HannWindow")
def hann_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _window(size, periodic, output_datatype, 0.5, 0.5)


@lowering("HammingWindow")
def hamming_window(
    size: Tensor, *, periodic: int, output_datatype: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Tensor:
    return _window(size, periodic, output_datatype, alpha, beta)


@lowering("BlackmanWindow")
def blackman_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _window(size, periodic, output_datatype, 0.42, 0.5, 0.08)


@lowering("MelWeightMatrix")
def mel_weight_matrix(
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower: Tensor,
    upper: Tensor,
    *,
    output_datatype: int,
) -> Tensor:
    bands, length, rate, edges = (
        num_mel_bins.item(),
        dft_length.item(),
        sample_rate.item(),
        [lower.item(), upper.item()],
    )
    ir.require(
        rate > 0 and length >= 0 and all(-700 < edge < math.inf for edge in edges),
        f"There is no mel scale from {edges[0]} to {edges[1]} Hz at a sample rate of {rate}.",
    )
    row, band = ir.indices((length // 2 + 1, bands))
    # Even steps in mel are even ratios of 700 + hertz.
    base = ir.vector(edges, FLOAT64) + 700
    hertz = base[0] * ir.power(base[1] / base[0], ir.indices([bands + 2])[0] / float(bands + 2)) - 700
    corners = ir.floor(hertz * float(length + 1) / float(rate)).stored()
    left, peak, right = (corners[band + k] for k in range(3))
    slope = ir.where(
        row < peak, (row - left) / ir.maximum(peak - left, 1.0), (right - row) / ir.maximum(right - peak, 1.0)
    )
    return ir.where(row == peak, 1.0, ir.maximum(slope, 0.0)).stored().cast(dtype_coded(output_datatype))
