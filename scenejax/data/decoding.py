"""From a file, a Pillow image or an array to the pixels that a model sees."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageCms, ImageOps

from scenejax.data.deep_pixels import to_8_bits
from scenejax.errors import InputError

ImageLike = str | os.PathLike | Image.Image | np.ndarray

MOST_PIXELS = 150_000_000
LARGEST_SIZE = 2048
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError)
_REDUCING_GAP = 3

pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class Preparation:
    """How every image is brought to one shape: stretched to a square, never padded, as grey or RGB."""

    size: int
    channels: int

    def __post_init__(self) -> None:
        if not 8 <= self.size <= LARGEST_SIZE:
            raise InputError(f"The image size is {self.size}; it must be from 8 to {LARGEST_SIZE}.")

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.size, self.size, self.channels)

    def __call__(self, source: ImageLike) -> UInt8[np.ndarray, "size size channels"]:
        image = read_image(source, _REDUCING_GAP * self.size).convert("L" if self.channels == 1 else "RGB")
        square = image.resize((self.size, self.size), Image.Resampling.BICUBIC, reducing_gap=_REDUCING_GAP)
        return np.asarray(square).reshape(self.shape)


def read_header(source: ImageLike) -> tuple[int, int, bool]:
    """An image's width and height, and whether it is grey. Most files need no decoding for that."""
    if isinstance(source, str | os.PathLike):
        with _opened(source) as image:
            return *image.size, image.mode in _GREY_MODES
    image = read_image(source)
    return *image.size, image.mode == "L"


def read_image(source: ImageLike, enough: int | None = None) -> Image.Image:
    """The picture that a viewer shows: upright, opaque, and 8-bit grey or RGB.

    A large JPEG may come smaller, with sides of at least `enough`, which is several times quicker.
    """
    if isinstance(source, Image.Image):
        return _as_shown(source)
    if not isinstance(source, str | os.PathLike):
        return _as_shown(_from_array(np.asarray(source)))
    with _opened(source) as image:
        if enough and image.format in ("JPEG", "MPO"):
            image.draft(None, (enough, enough))
        if _has_deep_channels(image):
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            image = _read_deep_channels(source, image.format)
            image.getexif()[ExifTags.Base.Orientation] = orientation
        return _as_shown(image)


@contextmanager
def _opened(path: str | os.PathLike) -> Iterator[Image.Image]:
    """Every fault in the block becomes a message that names the file."""
    try:
        if Path(path).is_dir():
            raise ValueError("it is a folder with no images")
        if not Path(path).is_file() or not Path(path).stat().st_size:
            raise ValueError("the file is empty" if Path(path).exists() else "there is no such file")
        try:
            image: Image.Image = Image.open(path)
        except Image.UnidentifiedImageError:
            image = _read_unusual_tiff(path)
        with image:
            _require_few_enough(image.width * image.height)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: it has more than {MOST_PIXELS // 10**6} megapixels") from error
    except _DECODER_ERRORS as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _require_few_enough(pixels: int) -> None:
    if pixels > MOST_PIXELS:
        raise Image.DecompressionBombError


def _has_deep_channels(image: Image.Image) -> bool:
    """Pillow keeps only the top byte of these."""
    layouts = [str(tile.args) for tile in getattr(image, "tile", ())[:1]]
    bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())
    return (
        image.mode in ("RGB", "RGBA", "LA")
        and (any(";16" in each for each in layouts) or 16 in bits)
        and image.format in ("PNG", "TIFF")
    )


def _read_deep_channels(path: str | os.PathLike, kind: str | None) -> Image.Image:
    import imagecodecs

    decode = imagecodecs.png_decode if kind == "PNG" else imagecodecs.tiff_decode
    values = decode(Path(path).read_bytes())
    is_planar = values.ndim == 3 and len(values) <= 4 < values.shape[-1]
    return Image.fromarray(to_8_bits(np.moveaxis(values, 0, -1) if is_planar else values))


def _read_unusual_tiff(path: str | os.PathLike) -> Image.Image:
    """Pillow does not open float colour, or 64-bit floats."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            _require_few_enough(page.size // min(page.samplesperpixel, 4))
            values = page.asarray()
    except (tifffile.TiffFileError, IndexError):
        raise ValueError("not an image, or in a format that cannot be read") from None
    return _from_array(np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values)


def _upright(image: Image.Image) -> Image.Image:
    """Pillow rewrites a photo's tags as it turns it, and fails on one of the wrong type. So it gets none."""
    bare = image.copy()
    bare.info = {key: value for key, value in image.info.items() if key in ("transparency", "icc_profile")}
    bare.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(bare, in_place=True)
    return bare


def _as_shown(image: Image.Image) -> Image.Image:
    image = _upright(image)
    if image.mode in _DEEP_MODES:
        return Image.fromarray(to_8_bits(np.asarray(image)))
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        image = converted or image
    return image.convert(mode)


def _from_array(values: np.ndarray) -> Image.Image:
    if values.ndim == 3 and values.shape[-1] == 1:
        values = values[..., 0]
    is_image = values.ndim == 2 or (values.ndim == 3 and values.shape[-1] in (3, 4))
    if not is_image or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"Got an array of {values.dtype} with shape {values.shape}; an image is numbers with shape "
            "(height, width) or (height, width, 1, 3 or 4)."
        )
    return Image.fromarray(to_8_bits(values))
