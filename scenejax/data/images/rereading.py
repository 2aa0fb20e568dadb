"""The pixels of loaded images under another preparation."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scenejax.data.images.cache import decode_files, read_all, refuse_faults
from scenejax.data.images.decoding import Preparation
from scenejax.data.rows import Rows
from scenejax.errors import InputError


def keeping_bands(own: Preparation | None, wanted: Preparation) -> Preparation:
    """A model that names no bands takes those that the images were loaded with."""
    return replace(wanted, bands=wanted.bands or (own.bands if own else None))


def reads_alike(own: Preparation | None, wanted: Preparation) -> bool:
    return own is None or (own.bands, own.scale) == (wanted.bands, wanted.scale)


def prepared_again(images: Rows, preparation: Preparation) -> np.ndarray:
    return np.array(read_all(lambda row: preparation(images[np.array([row])][0]), images.shape[0]))


def from_pixels_alone(images: Rows, own: Preparation, wanted: Preparation) -> np.ndarray | None:
    """For images whose sources are gone: their chosen bands, or `None` if they will do as they are."""
    if own.bands is None and own.scale is None and wanted.bands:
        return prepared_again(images, Preparation(images.shape[1], images.shape[3], wanted.bands))
    if own.bands != wanted.bands or (own.scale and wanted.scale):
        raise InputError(
            "These images were read with other bands or another scale than the training images, and "
            "cannot be read again. Load them with preparation=model.preparation or train.preparation."
        )
    return None


def read_again(sources: np.ndarray, preparation: Preparation) -> np.ndarray:
    if not len(sources):
        return np.zeros((0, *preparation.shape), np.uint8)
    if sources.dtype == object:
        return np.array(read_all(lambda row: preparation(sources[row]), len(sources)))
    decoded = decode_files([Path(file) for file in sources], **vars(preparation))
    refuse_faults(list(decoded.faults.values()), len(sources))
    return decoded.pixels
