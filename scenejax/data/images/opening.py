"""Opening a file, a Pillow image or an array with the decoder that keeps all its values."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from scenejax.data.images.bands import Bands, array_samples, bands_last, with_bands
from scenejax.data.images.deep_formats import deep_decoder, exr_size, jxl_size, read_exr, read_jxl
from scenejax.data.images.deep_pixels import Samples
from scenejax.data.images.pictures import Picture
from scenejax.errors import InputError

ImageLike = str | os.PathLike | Image.Image | np.ndarray

MOST_PIXELS = 150_000_000
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError)
_RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2")
_DRIVERS = {
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "GTiff",
    (b"\0\0\0\x0cjP  ", b"\xffO\xffQ"): "JP2OpenJPEG",
}
_OTHER_DECODERS = {
    (b"\xff\x0a", b"\0\0\0\x0cJXL "): (jxl_size, read_jxl),
    (b"v/1\x01",): (exr_size, read_exr),
}

pillow_heif.register_heif_opener()


@contextmanager
def opened(source: ImageLike, bands: Bands | None = None, enough: int | None = None) -> Iterator[Picture]:
    """Every fault in the block becomes a message that names the file.

    A large JPEG or deep TIFF may decode smaller, with sides of at least `enough`.
    """
    if isinstance(source, Image.Image):
        yield _pillow_picture(source, bands)
    elif not isinstance(source, str | os.PathLike):
        values = bands_last(source)
        height, width, count = values.shape
        yield Picture(
            width, height, count == 1, values.dtype != np.uint8, lambda: array_samples(values, bands)
        )
    else:
        try:
            with _opened_file(Path(source), bands, enough) as picture:
                _require_few_enough(picture.width, picture.height)
                yield picture
        except Image.DecompressionBombError as error:
            raise InputError(f"{source}: it has more than {MOST_PIXELS // 10**6} megapixels") from error
        except Image.UnidentifiedImageError as error:
            raise InputError(f"{source}: not an image, or in a format that cannot be read") from error
        except _DECODER_ERRORS as error:
            raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error


def orientation_of(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _require_few_enough(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Image.DecompressionBombError


@contextmanager
def _opened_file(path: Path, bands: Bands | None, enough: int | None) -> Iterator[Picture]:
    if not path.is_file():
        raise ValueError("it is a folder with no images" if path.is_dir() else "there is no such file")
    if path.suffix.lower() in _RAW_SUFFIXES:
        raise ValueError("camera raw files cannot be read. Export it as JPEG or TIFF")
    with path.open("rb") as file:
        if not (start := file.read(8)):
            raise ValueError("the file is empty")
        for signatures, (size_of, read) in _OTHER_DECODERS.items():
            if start.startswith(signatures):
                yield _decoded_picture(path, size_of(path), read, bands)
                return
        for driver in (name for signatures, name in _DRIVERS.items() if start.startswith(signatures)):
            from scenejax.data.images.rasters import opened_raster  # Slow to import.

            with opened_raster(path, driver, bands, enough) as picture:
                if picture is not None:
                    yield picture
                    return
        with Image.open(file) as image:
            _require_few_enough(*image.size)
            if enough and image.format in ("JPEG", "MPO"):
                image.draft(None, (enough, enough))
            try:
                yield _pillow_picture(image, bands, deep_decoder(image, path))
            finally:
                image.close()  # Frees the pixels now, whoever still refers to the image.


def _decoded_picture(
    path: Path, size: tuple[int, int], read: Callable[[Path], np.ndarray], bands: Bands | None
) -> Picture:
    """The header of these formats is not read further than the size, so they count as deep and in colour."""
    return Picture(*size, False, True, lambda: with_bands(Samples(np.atleast_3d(read(path))), bands))


def _pillow_picture(
    image: Image.Image, bands: Bands | None, read_deep: Callable[[], np.ndarray] | None = None
) -> Picture:
    is_grey, is_deep = image.mode in GREY_MODES, read_deep is not None or image.mode in _DEEP_MODES

    def decode() -> Image.Image | Samples:
        if not is_deep and bands is None:
            return image
        if read_deep is not None:
            values = read_deep()
        elif is_deep or image.mode in ("L", "LA", "RGB", "RGBA"):
            values = np.asarray(image)
        else:
            values = np.asarray(image.convert("L" if is_grey else "RGB"))
        profile = image.info.get("icc_profile")
        return with_bands(Samples(np.atleast_3d(values), None, profile, orientation_of(image)), bands)

    return Picture(*image.size, is_grey, is_deep, decode)
