"""From a file, a Pillow image or an array to the pixels that a model sees."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from scenejax.data.images.bands import Bands, parse_bands
from scenejax.data.images.colour import in_srgb
from scenejax.data.images.deep_pixels import Samples, Scale, to_8_bits
from scenejax.data.images.memory_budget import reserved
from scenejax.data.images.opening import GREY_MODES, opened, orientation_of
from scenejax.data.images.opening import ImageLike as ImageLike
from scenejax.errors import InputError

LARGEST_SIZE = 2048
_REDUCING_GAP = 3
_PIXELS_AT_ONCE = 2**22
_TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}


class _BandsChosen(np.ndarray):
    """Marks prepared pixels, so that preparing them again does not choose among their bands again."""


@dataclass(frozen=True)
class Preparation:
    """How every image is brought to one shape: stretched to a square, never padded, as grey or RGB.

    Attributes:
        bands: The one or three bands to read, counted from 1. `None` means each file's own colours.
        scale: How 16-bit and float values become 8 bits. With `None`, each image is judged on its own.
    """

    size: int
    channels: int
    bands: Bands | None = None
    scale: Scale | None = None

    def __post_init__(self) -> None:
        if not 8 <= self.size <= LARGEST_SIZE:
            raise InputError(f"The image size is {self.size}; it must be from 8 to {LARGEST_SIZE}.")
        # JSON gives a list and a dictionary.
        object.__setattr__(self, "bands", parse_bands(self.bands))
        if self.scale is not None and not isinstance(self.scale, Scale):
            object.__setattr__(self, "scale", Scale(**self.scale))

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.size, self.size, self.channels)

    def __call__(self, source: ImageLike) -> UInt8[np.ndarray, "size size channels"]:
        bands = None if isinstance(source, _BandsChosen) else self.bands
        with _decoded(source, _REDUCING_GAP * self.size, bands, self.scale) as image:
            square = _square(image, self.size, "L" if self.channels == 1 else "RGB")
        pixels = np.asarray(square).reshape(self.shape)
        return pixels.view(_BandsChosen) if self.bands else pixels


def read_header(source: ImageLike) -> tuple[int, int, bool]:
    """An image's width and height, and whether it is grey, without decoding it."""
    with opened(source) as picture:
        return picture.width, picture.height, picture.is_grey


def read_image(
    source: ImageLike, enough: int | None = None, bands: Bands | None = None, scale: Scale | None = None
) -> Image.Image:
    """The picture that a viewer shows: upright, opaque, and 8-bit grey or sRGB.

    A large file may come smaller, with sides of at least `enough`, which is several times quicker.
    """
    with _decoded(source, enough, bands, scale) as image:
        shown = _as_shown(image)
        shown = shown.copy() if shown is image else shown
    shown.info = {}  # The orientation and the profile have been applied.
    return shown


@contextmanager
def _decoded(
    source: ImageLike, enough: int | None, bands: Bands | None, scale: Scale | None
) -> Iterator[Image.Image]:
    """The upright image in 8 bits. Its memory is reserved for as long as the block runs."""
    with ExitStack() as reservation, opened(source, bands, enough) as picture:
        reservation.enter_context(reserved(picture.memory))
        yield _upright(picture.decode(), scale)


def _upright(decoded: Image.Image | Samples, scale: Scale | None) -> Image.Image:
    if isinstance(decoded, Samples):
        pixels = to_8_bits(decoded, scale)
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        image.info["icc_profile"], orientation = decoded.profile, decoded.orientation
    else:
        decoded.load()  # Some decoders turn the image themselves, and then drop the tag.
        image, orientation = decoded, orientation_of(decoded)
    return image.transpose(Image.Transpose[_TURNS[orientation]]) if orientation in _TURNS else image


def _as_shown(image: Image.Image) -> Image.Image:
    mode, profile = "L" if image.mode in GREY_MODES else "RGB", image.info.get("icc_profile")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode == "CMYK":
        return in_srgb(image, profile).convert(mode)
    image = image if image.mode == mode else image.convert(mode)
    return image if mode == "L" else in_srgb(image, profile)


def _square(image: Image.Image, size: int, mode: str) -> Image.Image:
    """Pillow's `resize` with a reducing gap, a strip at a time, so that no large image is copied."""
    width, height = image.size
    across, down = (max(side // (_REDUCING_GAP * size), 1) for side in image.size)
    rows = down * math.ceil(_PIXELS_AT_ONCE / (width * down))

    def reduced(strip: Image.Image) -> Image.Image:
        shown = _as_shown(strip)
        shown = shown if shown.mode == mode else shown.convert(mode)
        return shown if across == down == 1 else shown.reduce((across, down))

    if rows >= height:
        small = reduced(image)
    else:
        small = Image.new(mode, (math.ceil(width / across), math.ceil(height / down)))
        for top in range(0, height, rows):
            small.paste(reduced(image.crop((0, top, width, min(top + rows, height)))), (0, top // down))
    return small.resize((size, size), Image.Resampling.BICUBIC, (0, 0, width / across, height / down))
