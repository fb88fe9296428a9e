"""Writes images in lossless formats itself, because encoders differ from release to release."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Computed, Given, Slot
from ..values.classes import Work

_HEIGHT, _WIDTH = 5, 7  # rows that BMP has to pad


@recipe("ImageDecoder", Work.MOVES)
def image_decoder(op: Op) -> Forms:
    yield Form("main", _image(_png, 3))
    yield Form("png-bgr", _image(_png, 3), pixel_format="BGR")
    yield Form("png-grey", _image(_png, 1), pixel_format="Grayscale")
    yield Form("grey-to-rgb", _image(_png, 1), pixel_format="RGB")
    yield Form("colour-to-grey", _image(_png, 3), pixel_format="Grayscale")
    yield Form("bmp", _image(_bmp, 3))
    yield Form("bmp-bgr", _image(_bmp, 3), pixel_format="BGR")
    yield Form("ppm", _image(_pnm, 3))
    yield Form("pgm", _image(_pnm, 1), pixel_format="Grayscale")
    yield Form("not-an-image", Given(list(b"not an image"), fed=True))


def _image(encode: Callable[[Array], bytes], channels: int) -> Computed:
    def make(slot: Slot) -> Array:
        samples = slot.draw(channels).integers(0, 255, _HEIGHT * _WIDTH * channels).astype(np.uint8)
        return np.frombuffer(encode(samples.reshape(_HEIGHT, _WIDTH, channels)), np.uint8)

    return Computed(make)


def _pnm(pixels: Array) -> bytes:
    return b"P%d\n%d %d\n255\n" % (6 if pixels.shape[2] == 3 else 5, _WIDTH, _HEIGHT) + pixels.tobytes()


def _bmp(pixels: Array) -> bytes:
    rows = b"".join(row.tobytes() + bytes(-row.size % 4) for row in pixels[::-1, :, ::-1])
    info = struct.pack("<IiiHHII16x", 40, _WIDTH, _HEIGHT, 1, 24, 0, len(rows))
    start = 14 + len(info)
    return struct.pack("<2sI4xI", b"BM", start + len(rows), start) + info + rows


def _png(pixels: Array) -> bytes:
    def chunk(tag: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))

    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    stored_block = struct.pack("<BHH", 1, len(rows), len(rows) ^ 0xFFFF) + rows
    deflated = b"\x78\x01" + stored_block + struct.pack(">I", zlib.adler32(rows))
    header = struct.pack(">IIBB3x", _WIDTH, _HEIGHT, 8, 2 if pixels.shape[2] == 3 else 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", deflated) + chunk(b"IEND", b"")
