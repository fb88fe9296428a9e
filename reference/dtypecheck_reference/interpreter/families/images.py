"""Decoding images, which needs the `images` extra."""

from __future__ import annotations

import io
import warnings

import numpy as np

from ...allowed import Allowance, Reason
from ...dtypes import Array
from ...errors import InvalidModel, TooLarge, Unsupported
from ...limits import checked_shape
from ..operators import operator

_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_ALWAYS_LOSSLESS = ("BMP", "PNG", "PPM")
_PLAIN_MODES = ("1", "L", "P", "RGB")


@operator(
    "ImageDecoder",
    unspecified="lossy formats; the grey of a colour; transparency; samples that are not 8 bits; "
    "the shape of the empty result for a stream that cannot be decoded",
)
def image_decoder(stream: Array, *, pixel_format: str) -> Allowance:
    if pixel_format not in ("RGB", "BGR", "Grayscale"):
        raise InvalidModel(f"{pixel_format!r} is not a pixel format.")
    decoded = _decoded(stream.tobytes())
    if decoded is None:
        return Allowance(
            np.zeros((0, 0, 1 if pixel_format == "Grayscale" else 3), np.uint8), shape_known=False
        )
    colour, grey, is_defined = decoded
    if pixel_format == "Grayscale":
        result = Allowance(grey).unspecified((colour != grey).any(-1, keepdims=True), Reason.NOT_STATED)
    else:
        result = Allowance(colour if pixel_format == "RGB" else colour[..., ::-1])
    return result.unspecified(not is_defined, Reason.NOT_STATED)


def _decoded(data: bytes) -> tuple[Array, Array, bool] | None:
    """The pixels in colour and in grey, and whether every decoder must find these very colours."""
    try:
        from PIL import Image
    except ImportError:
        raise Unsupported("ImageDecoder needs pillow: install dtypecheck[images].") from None
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            checked_shape((image.height, image.width, 3))
            lossless = image.format in _ALWAYS_LOSSLESS or image.info.get("compression") == "raw"
            plain = image.mode in _PLAIN_MODES and "transparency" not in image.info
            # Pillow shows samples of another depth as 8 bits; only its decoder's settings tell.
            rescaled = any(";1" in str(tile[3]) or tile[0] in ("ppm", "ppm_plain") for tile in image.tile)
            colour, grey = (np.array(image.convert(mode), np.uint8) for mode in ("RGB", "L"))
            return colour, grey[..., None], lossless and plain and not rescaled
    except (TooLarge, Image.DecompressionBombError) as error:
        raise TooLarge(str(error)) from None
    except (OSError, SyntaxError, ValueError):
        return None
