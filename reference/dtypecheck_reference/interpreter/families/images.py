"""Implements the decoding of images."""

from __future__ import annotations

import io
import warnings
from typing import NamedTuple

import numpy as np

from ...allowed import Allowance, Reason
from ...dtypes import Array
from ...errors import InvalidModel, TooLarge
from ...limits import checked_shape
from ..operators import Family

family = Family("images")

_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_EIGHT_BIT_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA")
_LUMAS = ((0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3))  # BT.601, BT.709, the mean
_EMPTY_SHAPES = ((0,), (0, 0), (0, 0, 0), (0, 0, 1), (0, 0, 3))
# Two decoders may each be a level off in a transform and in upsampling, and blue takes 1.77 of the chroma.
_LOSSY_LEVELS = 8


class _DecodedImage(NamedTuple):
    colour: Array
    grey: Array
    low: Array  # with `high`, the colours that other decoders may find
    high: Array


@family.operator(
    "ImageDecoder",
    unspecified=f"lossy formats: {_LOSSY_LEVELS} levels, and in WebP the contrast with the next pixels; "
    "the grey of a colour by BT.709 or the mean; transparency over any background; the rounding of deeper "
    "colours; any value for deeper greys and other colour spaces; the rank of an empty result",
    sized_by=(0,),
)
def image_decoder(stream: Array, *, pixel_format: str) -> Allowance:
    if pixel_format not in ("RGB", "BGR", "Grayscale"):
        raise InvalidModel(f"{pixel_format!r} is not a pixel format.")
    picture = _decoded(stream.tobytes())
    if picture is None:
        result = Allowance(np.zeros((0, 0, 1 if pixel_format == "Grayscale" else 3), np.uint8))
        for shape in _EMPTY_SHAPES:
            result = result.or_else(Allowance(np.zeros(shape, np.uint8)), Reason.NOT_STATED)
        return result
    if pixel_format == "Grayscale":
        return _in_grey(picture)
    order = slice(None, None, 1 if pixel_format == "RGB" else -1)
    colour, low, high = (part[..., order] for part in (picture.colour, picture.low, picture.high))
    return Allowance(colour).or_between(low, high, Reason.NOT_STATED, low < high)


def _in_grey(picture: _DecodedImage) -> Allowance:
    result = Allowance(picture.grey)
    is_open = ((picture.low != picture.grey) | (picture.high != picture.grey)).any(-1, keepdims=True)
    for luma in _LUMAS if is_open.any() else ():
        low, high = (end @ np.array(luma, np.float64)[:, None] for end in (picture.low, picture.high))
        # Fixed-point weights cost up to a level.
        low, high = _levels(np.floor(low) - 1), _levels(np.ceil(high) + 1)
        result = result.or_between(low, high, Reason.NOT_STATED, is_open)
    return result


def _decoded(data: bytes) -> _DecodedImage | None:
    from PIL import Image  # slow to import, and few models need it

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            checked_shape((image.height, image.width, 3))
            # Pillow shows samples of another depth as 8 bits; only its decoder's settings tell.
            rescaled = any(";1" in str(tile[3]) or tile[0] in ("ppm", "ppm_plain") for tile in image.tile)
            colour, grey, with_alpha = (np.array(image.convert(m), np.uint8) for m in ("RGB", "L", "RGBA"))
            slack: Array | int = int(rescaled)
            if image.mode not in _EIGHT_BIT_MODES:
                slack = 255
            elif image.format == "WEBP" and b"VP8 " in data:  # its upsampling of the chroma is not given
                slack = _LOSSY_LEVELS + _contrast(colour)
            elif image.format in ("JPEG", "MPO", "JPEG2000") or "jpeg" in str(image.info.get("compression")):
                slack = _LOSSY_LEVELS
            elif rescaled and image.format == "BMP":  # five bits may be shifted, or scaled
                slack = 7
    except (TooLarge, Image.DecompressionBombError) as error:
        raise TooLarge(str(error)) from None
    except (OSError, SyntaxError, ValueError):
        return None
    opacity = with_alpha[..., 3:].astype(np.float64) / 255
    on_black, on_white = colour * opacity, colour * opacity + 255 * (1 - opacity)
    low, high = _levels(np.floor(on_black) - slack), _levels(np.ceil(on_white) + slack)
    return _DecodedImage(colour, grey[..., None], low, high)


def _contrast(colour: Array) -> Array:
    """Returns, for each pixel, the widest range of a channel among the pixels around it."""
    padded = np.pad(colour.astype(np.int16), ((1, 1), (1, 1), (0, 0)), "edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 1))
    return np.asarray(np.ptp(around, (3, 4, 5)).max(-1, keepdims=True))


def _levels(values: Array) -> Array:
    return np.asarray(np.clip(values, 0, 255), np.uint8)
