"""TIFF and JPEG 2000 through rasterio, from what the file says about itself.

Importing this module imports GDAL, which is slow.
"""

import math
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from scenejax.data.images.bands import Bands, shown_bands
from scenejax.data.images.deep_pixels import Samples
from scenejax.data.images.pictures import Picture

# With these, one driver, and no use of overviews, GDAL opens no file or address that a file names.
_THIS_FILE_ONLY = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}
_BLOCK_CACHE = 2**26
_PIXELS_AT_ONCE, _MOST_DEEP_PIXELS = 2**20, 2**24
_TAGS = (
    Tag.PhotometricInterpretation,
    Tag.Orientation,
    Tag.ColorMap,
    Tag.ExtraSamples,
    Tag.InterColorProfile,
)
_WHITE_IS_ZERO, _CMYK, _YCBCR, _LAB, _PREMULTIPLIED = 0, 5, 6, 8, 1

warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning, module="rasterio")


@contextmanager
def opened_raster(
    path: Path, driver: str, bands: Bands | None, enough: int | None
) -> Iterator[Picture | None]:
    """`None` for what is left to Pillow: colours that must be converted to RGB, and 8-bit JPEG 2000."""
    tags = _tiff_tags(path) if driver == "GTiff" else {}
    if tags.get(Tag.PhotometricInterpretation) in (_CMYK, _YCBCR, _LAB):
        yield None
        return
    try:
        with rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE, **_THIS_FILE_ONLY), ExitStack() as stack:
            # GDAL takes only names in UTF-8, and rasterio reads some signs as parts of an address.
            name = str(path.absolute())
            is_plain = name.isprintable() and not set(name) & set("!?#")
            file = name if is_plain else stack.enter_context(path.open("rb"))
            raster = stack.enter_context(rasterio.open(file, driver=driver, GEOREF_SOURCES="NONE"))
            is_deep = raster.dtypes[0] != "uint8" and not _has_palette(raster, tags)
            if driver != "GTiff" and not is_deep and raster.count <= 4:
                yield None
                return
            own = _own_bands(raster)
            is_grey = len(own or raster.indexes) < 3 and not _has_palette(raster, tags)

            def decode() -> Image.Image | Samples:
                return _decode(raster, tags, shown_bands(raster.count, bands, own), enough)

            yield Picture(raster.width, raster.height, is_grey, is_deep, decode)
    except rasterio.errors.RasterioError as error:
        if "missing codec" in str(error):
            raise ValueError("its compression cannot be read. Save it with Deflate or LZW") from error
        raise ValueError("the file is damaged or cut short") from error


def _tiff_tags(path: Path) -> Mapping[int, Any]:
    """GDAL does not pass on the orientation. Pillow's parser reads it from any TIFF."""
    with path.open("rb") as file:
        start = file.read(16)
        try:
            tags = TiffImagePlugin.ImageFileDirectory_v2(start if start[2] == ord("+") else start[:8])
            file.seek(tags.next)
            tags.load(file)
            return {tag: tags[tag] for tag in _TAGS if tag in tags}
        except (SyntaxError, ValueError, OverflowError, struct.error):
            return {}


def _has_palette(raster: Any, tags: Mapping[int, Any]) -> bool:
    return Tag.ColorMap in tags and raster.colorinterp[0].name == "palette"


def _own_bands(raster: Any) -> Bands | None:
    """The colours and alpha, by the file's colour interpretation or its names for the bands."""
    meanings = [meaning.name for meaning in raster.colorinterp]
    alpha = tuple(band for band in raster.indexes if meanings[band - 1] == "alpha")[:1]
    for names in ([(name or "").strip().lower() for name in raster.descriptions], meanings):
        if {"red", "green", "blue"} <= set(names):
            return (*(names.index(colour) + 1 for colour in ("red", "green", "blue")), *alpha)
    others = tuple(band for band in raster.indexes if band not in alpha)
    return (*others, *alpha) if len(others) in (1, 3) else None


def _decode(raster: Any, tags: Mapping[int, Any], bands: Bands, enough: int | None) -> Samples:
    if "complex" in raster.dtypes[0]:
        raise ValueError("the file holds complex numbers. Save their magnitude instead")
    is_deep = raster.dtypes[0] != "uint8" and not _has_palette(raster, tags)
    step = math.ceil(math.sqrt(raster.width * raster.height / _MOST_DEEP_PIXELS)) if is_deep and enough else 1
    step = max(min(step, min(raster.shape) // (enough or 1)), 1)
    rows = step * math.ceil(max(_PIXELS_AT_ONCE / raster.width, min(raster.block_shapes[0][0], 1024)) / step)
    shape = (math.ceil(raster.height / step), math.ceil(raster.width / step))
    values, missing = None, np.zeros(shape, bool) if is_deep else None
    for top in range(0, raster.height, rows):
        window = Window(0, top, raster.width, min(rows, raster.height - top))
        stored = np.empty((window.height, window.width, len(bands)), raster.dtypes[0])
        raster.read(bands, window=window, out=np.moveaxis(stored, -1, 0))
        part, place = (
            _as_meant(stored[::step, ::step], raster, tags, bands),
            slice(top // step, (top + rows) // step),
        )
        values = np.empty((*shape, part.shape[-1]), part.dtype) if values is None else values
        values[place] = part
        if missing is not None and {MaskFlags.all_valid, MaskFlags.alpha}.isdisjoint(
            raster.mask_flag_enums[0]
        ):
            masks = raster.read_masks(bands[: 1 if len(bands) < 3 else 3], window=window)[:, ::step, ::step]
            # A fill of 0 is also a true value in one band of a dark pixel.
            missing[place] = ~(masks.any(0) if raster.nodata == 0 else masks.all(0))
    assert values is not None
    profile = tags.get(Tag.InterColorProfile) if bands[:3] in ((1, 2, 3), (1,)) else None
    return Samples(values, missing, profile, tags.get(Tag.Orientation, 1))


def _as_meant(values: np.ndarray, raster: Any, tags: Mapping[int, Any], bands: Bands) -> np.ndarray:
    """Stored numbers as brightness, by the palette, bit depth, polarity, kind of alpha, gain and offset."""
    colours = 1 if len(bands) < 3 else 3
    if _has_palette(raster, tags) and colours == 1:
        palette = (np.reshape(tags[Tag.ColorMap], (3, -1)).T >> 8).astype(np.uint8)
        return np.dstack([palette.take(values[..., 0], 0, mode="clip"), values[..., 1:].astype(np.uint8)])
    bits = int(raster.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8 * values.itemsize))
    if bits < 8:
        values = (values.astype(np.uint16) * 255 // (2**bits - 1)).astype(np.uint8)
    if tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        white = {"u": 2 ** max(bits, 8) - 1, "i": -1, "f": 1}[values.dtype.kind]
        values[..., :colours] = white - values[..., :colours]
    if len(bands) > colours and _PREMULTIPLIED in tags.get(Tag.ExtraSamples, ()):
        opaque = 1.0 if values.dtype.kind == "f" else float(np.iinfo(values.dtype).max)
        straight = values[..., :colours] * opaque / np.maximum(values[..., colours:], opaque / 65535)
        values[..., :colours] = np.minimum(straight, opaque)
    gains, offsets = (
        np.array(each, np.float32)[np.subtract(bands, 1)] for each in (raster.scales, raster.offsets)
    )
    return (
        values * gains + offsets
        if values.dtype != np.uint8 and ((gains != 1) | (offsets != 0)).any()
        else values
    )
