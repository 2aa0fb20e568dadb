"""Decoders for what Pillow cannot read, or reads only to 8 bits."""

import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image

from scenejax.data.images.colour import HLG, PQ, tone_mapped

_HEADER_BYTES = 2**16
_EXR_ATTRIBUTE = re.compile(rb"([^\0]+)\0[^\0]+\0(....)", re.DOTALL)
_JXL_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def deep_decoder(image: Image.Image, path: Path) -> Callable[[], np.ndarray] | None:
    """What gives all the bits of a file that Pillow has opened, if Pillow would drop some."""
    tiles: list[Any] = getattr(image, "tile", [])
    if image.format == "PNG" and image.mode in ("RGB", "RGBA", "LA") and ";16" in str(tiles[:1]):
        return lambda: _codecs().png_decode(path.read_bytes())
    if image.format == "PPM" and image.mode == "RGB" and tiles[0][0] != "raw" and tiles[0][3][-1] > 255:
        return lambda: _read_ppm(path, image.size, *tiles[0])
    if image.format == "HEIF" and image.info.get("bit_depth", 8) > 8:
        return lambda: _standard_range(np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False)), path)
    if image.format == "AVIF" and (bits := _avif_bits(path)) > 8:
        return lambda: _standard_range(
            _widened(_codecs().avif_decode(path.read_bytes(), 0), 2**bits - 1), path
        )
    return None


def _codecs() -> Any:
    import imagecodecs  # Slow to import.

    return imagecodecs


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _widened(values: np.ndarray, top: int) -> np.ndarray:
    return (
        values if values.dtype == np.uint8 else (values * np.float32(65535 / top)).round().astype(np.uint16)
    )


def _read_ppm(path: Path, size: tuple[int, int], kind: str, _: Any, offset: int, layout: tuple) -> np.ndarray:
    body, count = path.read_bytes()[offset:], 3 * size[0] * size[1]
    values = np.frombuffer(body, ">u2", count) if kind == "ppm" else np.array(body.split()[:count], int)
    return _widened(values.reshape(size[1], size[0], 3), layout[-1])


def _avif_bits(path: Path) -> int:
    """From the third byte of the AV1 configuration box."""
    box = re.search(rb"av1C..(.)", _header(path), re.DOTALL)
    return 8 if box is None or not box[1][0] & 0x40 else 12 if box[1][0] & 0x20 else 10


def _standard_range(values: np.ndarray, path: Path) -> np.ndarray:
    """HEIC and AVIF give their primaries and transfer curve in the same box."""
    box = re.search(rb"colrnclx\0(.)\0(.)", _header(path), re.DOTALL)
    if box is None or box[2][0] not in (PQ, HLG) or values.ndim < 3 or values.shape[-1] < 3:
        return values
    return np.dstack(
        [tone_mapped(values[..., :3], box[2][0], box[1][0]), (values[..., 3:] >> 8).astype(np.uint8)]
    )


def jxl_size(path: Path) -> tuple[int, int]:
    """Width and height from the size header of ISO/IEC 18181-1, since imagecodecs can only decode."""
    header = re.search(rb"(?:^|jxlc|jxlp....)\xff\x0a(.{9})", path.read_bytes(), re.DOTALL)
    if header is None:
        raise ValueError("the file is damaged or cut short")
    bits = int.from_bytes(header[1], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 2**count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), _JXL_RATIOS[take(3)]
    return (side() if ratio is None else height * ratio[0] // ratio[1]), height


def read_jxl(path: Path) -> np.ndarray:
    return _codecs().jpegxl_decode(path.read_bytes(), 0)


def exr_size(path: Path) -> tuple[int, int]:
    """Width and height. FFmpeg fills missing blocks with black, so the last one is checked too."""
    content, at, attributes = path.read_bytes(), 8, {}
    while attribute := _EXR_ATTRIBUTE.match(content, at):
        at = attribute.end() + int.from_bytes(attribute[2], "little")
        attributes[attribute[1]] = content[attribute.end() : at]
    try:
        [first] = struct.unpack_from("<Q", content, at + 1)
        last = int(np.frombuffer(content[at + 1 : first], "<u8").max()) + (
            16 if b"tiles" in attributes else 4
        )
        struct.unpack_from(f"{struct.unpack_from('<I', content, last)[0]}x", content, last + 4)
        left, top, right, bottom = struct.unpack("<4i", attributes[b"displayWindow"])
    except (struct.error, KeyError, ValueError, OverflowError):
        raise ValueError("the file is damaged or cut short, or has several parts") from None
    return right - left + 1, bottom - top + 1


def read_exr(path: Path) -> np.ndarray:
    import av  # Slow to import.

    try:
        decoder: Any = av.CodecContext.create("exr", "r")
        frame: Any = (decoder.decode(av.Packet(path.read_bytes())) + decoder.decode(None))[0]
    except (av.FFmpegError, IndexError) as error:
        raise ValueError("the file is damaged, or is a kind of EXR that cannot be read") from error
    kind = np.dtype(f"f{frame.format.components[0].bits // 8}")
    planes: list[np.ndarray] = [
        np.frombuffer(plane, kind).reshape(frame.height, -1) for plane in frame.planes
    ]
    if len(planes) == 1:
        return planes[0][:, : frame.width * len(frame.format.components)].reshape(
            frame.height, frame.width, -1
        )
    return np.dstack([planes[each.plane][:, : frame.width] for each in frame.format.components])
