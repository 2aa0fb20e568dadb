"""From a file, a Pillow image or an array to the pixels that a model sees."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageCms, ImageOps

from scenejax.errors import InputError

ImageLike = str | os.PathLike | Image.Image | np.ndarray

MOST_PIXELS = 150_000_000
LARGEST_SIZE = 2048
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)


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
        image = read_image(source).convert("L" if self.channels == 1 else "RGB")
        square = image.resize((self.size, self.size), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(square).reshape(self.shape)


def read_header(path: Path) -> tuple[int, bool]:
    """An image's longer side and whether it is grey, without decoding it."""
    try:
        with Image.open(path) as image:
            return max(image.size), image.mode in _GREY_MODES
    except _DECODER_ERRORS as error:
        raise _unreadable(path, error) from error


def read_image(source: ImageLike) -> Image.Image:
    """The picture that a viewer shows: upright, opaque, and 8-bit grey or RGB."""
    if isinstance(source, Image.Image):
        return _as_shown(source)
    if not isinstance(source, str | os.PathLike):
        return _as_shown(_from_array(np.asarray(source)))
    try:
        with Image.open(source) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS // 10**6} megapixels")
            return _as_shown(image)
    except _DECODER_ERRORS as error:
        raise _unreadable(source, error) from error


def _unreadable(path: str | os.PathLike, error: Exception) -> InputError:
    if isinstance(error, Image.UnidentifiedImageError):
        return InputError(f"{path}: not an image, or in a format that Pillow cannot read")
    return InputError(f"{path}: {getattr(error, 'strerror', None) or error}")


def _as_shown(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        return Image.fromarray(_window(np.asarray(image)))
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        image = converted or image
    return image.convert(mode)


def _window(values: np.ndarray) -> np.ndarray:
    """Stretches deep pixels between robust percentiles, so that dead ones cannot flatten the rest."""
    values = values.astype(np.float32)
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError("the image has no finite pixel")
    low, middle, high = np.percentile(finite, [0.5, 50, 99.5])
    values = np.where(np.isfinite(values), values, middle)
    return np.round(np.clip((values - low) / ((high - low) or 1), 0, 1) * 255).astype(np.uint8)


def _from_array(values: np.ndarray) -> Image.Image:
    if values.ndim == 3 and values.shape[-1] == 1:
        values = values[..., 0]
    is_image = values.ndim == 2 or (values.ndim == 3 and values.shape[-1] in (3, 4))
    if not is_image or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"Got an array of {values.dtype} with shape {values.shape}; an image is numbers with shape "
            "(height, width) or (height, width, 1, 3 or 4)."
        )
    if values.dtype == np.uint8:
        return Image.fromarray(values)
    if values.dtype == np.uint16 or not -0.5 <= np.nanmin(values) <= np.nanmax(values) <= 255.5:
        return Image.fromarray(_window(values))
    # Resampled 0–1 images overshoot a little.
    top = 1 if np.nanmax(values) <= 1.5 and values.dtype.kind in "bf" else 255
    scaled = np.nan_to_num(values * (255 / top), nan=np.nanmedian(values * (255 / top)))
    return Image.fromarray(np.round(np.clip(scaled, 0, 255)).astype(np.uint8))
