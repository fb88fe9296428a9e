"""Implements Fourier transforms, and the windows and filters that go with them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, ErrorBudget, Real, Reason, monotone
from ...allowed.rounding import widened
from ...dtypes import FLOAT32, FLOAT64, Array, DType, dtype_coded, dtype_of
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axis_of
from ...signatures import ValueType
from ...traits import Trait
from ..casting.conversion import convert
from ..combinators.branches import picking
from ..operators import FORMULA, Family
from ..spatial.sampling import narrowest

family = Family("signal")

_TRANSFORM = (
    "a sum in any order of the signal's magnitudes, and 8 + 8 log2(n) more roundings for the twiddle factors"
)
_WILD = "a signal with an infinity or NaN"
_HEADROOM = 2.0**64
_COSINE = ErrorBudget(4, floor=1)
_IN_FLOAT32 = f"{FORMULA}, in float32 as in the function body; then as Cast"
_ONE_POINT = "a symmetric window of one point"


def _transformed(x: Real, length: int, inverse: bool, onesided: bool) -> Real:
    """Transforms along the axis before the last. The last one holds the real and imaginary parts."""
    if length < 1 or x.shape[-1] not in (1, 2) or (onesided and x.shape[-1] != 1 + inverse):
        raise InvalidInput(f"This transform of length {length} does not take values of {x.shape[-1]} parts.")
    checked_shape((*x.shape[:-2], length, 2))
    halved = inverse and onesided
    x = x[..., : length // 2 + 1 if halved else length, :].rounded
    if not (finite := np.isfinite(x.value)).all():
        # A fast algorithm does not multiply by a twiddle factor's zero part, so some results stay finite.
        rest = _transformed(x.move(picking(finite), Real.constant(0.0, x.dtype)), length, inverse, onesided)
        non_finite = np.asarray(~finite.all((-2, -1), keepdims=True))
        y = replace(rest, value=np.where(non_finite, np.nan, rest.value))
        return y.or_else(rest, Reason.NOT_A_NUMBER, np.asarray(non_finite))
    scale = np.where(
        np.abs(x.value).max((-2, -1), keepdims=True, initial=0) > FLOAT64.max / _HEADROOM, _HEADROOM, 1.0
    )
    signal = np.zeros((*x.shape[:-2], length, 2))
    signal[..., : x.shape[-2], : x.shape[-1]] = x.value / scale
    points = signal.view(np.complex128)
    if halved:
        value = np.fft.irfft(points, length, -2, norm="forward")
    else:
        spectrum = np.fft.ifft(points, axis=-2, norm="forward") if inverse else np.fft.fft(points, axis=-2)
        value = np.concatenate([spectrum.real, spectrum.imag], -1)[
            ..., : length // 2 + 1 if onesided else length, :
        ]
    value = value / (length if inverse else 1) * scale
    # Fast algorithms mix every element into every result, so each is bounded by the whole signal.
    spare = 8 + math.ceil(8 * math.log2(length))
    terms = length * x.shape[-1] + spare
    bound = abs(x).bilinear(
        lambda a, b: (a * b).sum((-2, -1), keepdims=True), Real.constant(1 + halved, x.dtype), terms, spare
    )
    bound = bound / length if inverse else bound
    return replace(bound.move(lambda part: np.broadcast_to(part, value.shape)), value=value)


@family.operator("DFT", _TRANSFORM, unspecified=_WILD, sized_by=(1, 2))
def dft(
    x: Real,
    dft_length: Array | None = None,
    given_axis: Array | None = None,
    *,
    inverse: int,
    onesided: int,
    axis: int = -2,
) -> Real:
    axis = axis_of(axis if given_axis is None else given_axis.item(), x.ndim)
    if axis == x.ndim - 1:
        raise InvalidInput("The last axis holds the parts of complex numbers, and cannot be transformed.")
    length = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    length = length if dft_length is None else dft_length.item()
    return _transformed(x.swapaxes(axis, -2), length, bool(inverse), bool(onesided)).swapaxes(axis, -2)


@family.operator("STFT", _TRANSFORM, unspecified=_WILD, sized_by=(1, 3))
def stft(
    signal: Real,
    frame_step: Array,
    window: Real | None = None,
    frame_length: Array | None = None,
    *,
    onesided: int,
) -> Real:
    if signal.ndim != 3:
        raise InvalidInput(f"A signal has rank 3, not {signal.ndim}.")
    step, length = frame_step.item(), signal.shape[1] if window is None else window.value.size
    length = length if frame_length is None else frame_length.item()
    if step < 1 or not 1 <= length <= signal.shape[1] or (window is not None and window.shape != (length,)):
        raise InvalidInput(f"Frames of {length} in steps of {step} do not fit the signal or the window.")
    count = checked_shape([(signal.shape[1] - length) // step + 1, length, *signal.shape[::2]])[0]
    frames = signal[:, np.arange(count, dtype=np.int64)[:, None] * step + np.arange(length, dtype=np.int64)]
    return _transformed(frames if window is None else frames * window[:, None], length, False, bool(onesided))


def _output_type(code: int, node: Node) -> DType:
    dtype = dtype_coded(code)
    node.signature.check_types([None] * len(node.inputs), [ValueType(dtype)])
    return dtype


def _cosine_window(size: Array, periodic: int, dtype: DType, *coefficients: float) -> Allowance:
    """Adds to the first coefficient each later one times the cosine of that multiple of the angle."""
    (length,) = checked_shape([size.item()])
    points = Real.constant(np.arange(length, dtype=np.float64), FLOAT32)
    angle = points * (Real.constant(math.tau, FLOAT32) / (length - (not periodic)))
    y = Real.constant(coefficients[0], FLOAT32)
    for multiple, coefficient in enumerate(coefficients[1:], 1):
        y = y + (angle * multiple).apply(np.cos, _COSINE) * coefficient
    if length == 1 and not periodic:  # 0 / 0: the point is the window's middle, or its end
        y = y.or_else(1.0, Reason.DIVISION_BY_ZERO).or_else(
            _end_of_window(coefficients), Reason.DIVISION_BY_ZERO
        )
    if dtype.is_float:
        return y.to(dtype).allowance()
    window = y.allowance().without_readings()
    if dtype.min == 0:  # no window is negative, so a rounding error at its ends does not leave the type
        window = monotone(lambda values: np.maximum(values, 0.0), window)
    return convert(window, dtype)


def _end_of_window(coefficients: tuple[float, ...]) -> Real:
    return Real.constant(coefficients, FLOAT32).sum(0)


@family.operator("HannWindow", _IN_FLOAT32, unspecified=_ONE_POINT, traits=Trait.SETTING_FIRST, sized_by=(0,))
def hann_window(size: Array, *, periodic: int, output_datatype: int, node: Node) -> Allowance:
    return _cosine_window(size, periodic, _output_type(output_datatype, node), 0.5, -0.5)


@family.operator(
    "HammingWindow", _IN_FLOAT32, unspecified=_ONE_POINT, traits=Trait.SETTING_FIRST, sized_by=(0,)
)
def hamming_window(
    size: Array,
    *,
    periodic: int,
    output_datatype: int,
    node: Node,
    alpha: float = 25 / 46,
    beta: float = 21 / 46,
) -> Allowance:
    return _cosine_window(size, periodic, _output_type(output_datatype, node), alpha, -beta)


@family.operator(
    "BlackmanWindow", _IN_FLOAT32, unspecified=_ONE_POINT, traits=Trait.SETTING_FIRST, sized_by=(0,)
)
def blackman_window(size: Array, *, periodic: int, output_datatype: int, node: Node) -> Allowance:
    return _cosine_window(size, periodic, _output_type(output_datatype, node), 0.42, -0.5, 0.08)


@family.operator(
    "MelWeightMatrix",
    "a division; the triangles stand on whole bins, as in ONNX's own test",
    unspecified="a triangle whose corner rounding decides; a fraction in an integer type; "
    "edges outside 0 to half the sample rate",
    traits=Trait.SETTING_FIRST,
    sized_by=(0, 1),
)
def mel_weight_matrix(
    num_mel_bins: Array,
    dft_length: Array,
    sample_rate: Array,
    lower_edge_hertz: Array,
    upper_edge_hertz: Array,
    *,
    output_datatype: int,
    node: Node,
) -> Allowance:
    dtype, length, rate = _output_type(output_datatype, node), dft_length.item(), sample_rate.item()
    rows, bands = checked_shape((length // 2 + 1, num_mel_bins.item()))
    edges = np.array([widened(edge).item() for edge in (lower_edge_hertz, upper_edge_hertz)], np.float64)
    if rate < 1 or length < 0 or not (np.isfinite(edges) & (edges > -700)).all():
        raise InvalidInput(
            f"There is no mel scale from {edges[0]} to {edges[1]} Hz at a sample rate of {rate}."
        )
    low, high = 2595 * np.log10(1 + edges / 700)
    hertz = 700 * (
        10 ** ((low + np.arange(bands + 2, dtype=np.float64) * (high - low) / (bands + 2)) / 2595) - 1
    )
    place = (length + 1) * hertz / rate
    unit = 2.0 ** -narrowest(dtype_of(lower_edge_hertz), FLOAT32).precision
    position_error = (hertz != 0) * 8 * unit * (hertz + 700) * (length + 1) / rate
    corners, unsure = np.floor(place), np.floor(place - position_error) != np.floor(place + position_error)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    row = np.arange(rows, dtype=np.float64)[:, None]
    rise = np.where(row == peak, 1.0, np.maximum(np.where(row < peak, row - left, right - row), 0.0))
    run = np.where(row == peak, 1.0, np.maximum(np.where(row < peak, peak - left, right - peak), 1.0))
    if dtype.is_float:
        y = (Real.constant(rise, dtype) / run).allowance()
    else:
        y = Allowance((rise // run).astype(dtype.numpy)).or_else(
            1, Reason.FRACTIONAL_INTEGER, rise % run != 0
        )
    within = (row >= np.floor(place - position_error)[:-2]) & (row <= np.floor(place + position_error)[2:])
    y = y.or_between(0, 1, Reason.TIE, within & (unsure[:-2] | unsure[1:-1] | unsure[2:]))
    return y.or_between(0, 1, Reason.OUTSIDE_DOMAIN, not 0 <= edges[0] < edges[1] <= rate / 2)
