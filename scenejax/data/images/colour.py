"""Bringing other colour spaces to sRGB: ICC profiles, and the PQ and HLG curves of HDR."""

import io
from functools import lru_cache

import numpy as np
from jaxtyping import Float, UInt8, UInt16
from PIL import Image, ImageCms

# Code points of ITU-T H.273.
PQ, HLG, BT2020 = 16, 18, 9
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
# In cd/m², from ITU-R BT.2408.
_PAPER_WHITE, _HLG_PEAK = 203, 1000
# Light above this share of paper white is compressed, so that highlights keep some detail.
_KNEE = 0.75
_SRGB_LIKE = 0.5
_ROWS_AT_ONCE = 64


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB or CMYK image through its ICC profile. As in a viewer, a profile that is unfit is ignored."""
    transform = _transform(profile, image.mode) if profile and isinstance(profile, bytes) else None
    return image if transform is None else transform.apply(image)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode != "RGB":
        return transform
    # The many copies of the sRGB profile differ by rounding alone, and must change no pixel.
    cube = np.mgrid[0:256:51, 0:256:51, 0:256:51].reshape(3, -1).T[None]
    change = np.asarray(transform.apply(Image.fromarray(cube.astype(np.uint8)))) - cube
    return transform if np.abs(change).mean() > _SRGB_LIKE else None


def tone_mapped(
    signal: UInt16[np.ndarray, "h w 3"], transfer: int, primaries: int
) -> UInt8[np.ndarray, "h w 3"]:
    """An HDR picture as an ordinary screen shows it."""
    pixels = np.empty(signal.shape, np.uint8)
    for top in range(0, len(signal), _ROWS_AT_ONCE):
        part = signal[top : top + _ROWS_AT_ONCE] / np.float32(65535)
        light = (_pq_light(part) if transfer == PQ else _hlg_light(part)) / _PAPER_WHITE
        light = np.maximum(light @ _BT2020_TO_SRGB.T if primaries == BT2020 else light, 0)
        excess = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
        encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        pixels[top : top + _ROWS_AT_ONCE] = np.round(255 * encoded)
    return pixels


def _pq_light(signal: Float[np.ndarray, "h w 3"]) -> Float[np.ndarray, "h w 3"]:
    """In cd/m², by table 4 of ITU-R BT.2100."""
    root = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)


def _hlg_light(signal: Float[np.ndarray, "h w 3"]) -> Float[np.ndarray, "h w 3"]:
    """In cd/m², by table 5 of ITU-R BT.2100."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return _HLG_PEAK * (scene @ _BT2020_LUMA)[..., None] ** 0.2 * scene
