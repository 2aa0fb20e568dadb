"""Reading loaded images again, as a model or another set reads them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scenejax.data.dataset import Data
from scenejax.data.decoding import Preparation
from scenejax.data.image_cache import decode_files, read_all, refuse_faults
from scenejax.errors import InputError


def preparation_of(data: Data) -> Preparation:
    """What makes other images like these: their shape, and the bands and scale they were read with."""
    size, _, channels = data.shape
    return replace(data.preparation or Preparation(size, channels), size=size, channels=channels)


def conform(data: Data, preparation: Preparation) -> Data:
    """The same images in another shape, bands or scale, read from their files again if possible."""
    wanted = _keeping_bands(data, preparation)
    sources = data.sources if data.files is None and not data.edits else data.files
    if sources is not None and (data.shape != wanted.shape or not _reads_alike(data, wanted)):
        return replace(data, inputs=_read(sources, wanted), sharp=None, preparation=wanted)
    data = read_like(data, wanted)
    if data.shape == wanted.shape:
        return data
    pixels = _from_stored(data, Preparation(wanted.size, wanted.channels))
    return replace(data, inputs=pixels, sharp=None, sources=None)


def read_like(data: Data, preparation: Preparation) -> Data:
    """The same rows, of the same shape, with the bands and scale of `preparation`. Edits are made again."""
    own, wanted = data.preparation, _keeping_bands(data, preparation)
    if own is None or _reads_alike(data, wanted) or not len(data):
        return data
    wanted = replace(own, bands=wanted.bands, scale=wanted.scale)
    if (sources := data.files if data.sources is None else data.sources) is None:
        if own.bands is None and own.scale is None and wanted.bands:
            choose = replace(preparation_of(data), bands=wanted.bands)
            return replace(data, inputs=_from_stored(data, choose), sharp=None, preparation=wanted)
        if own.bands != wanted.bands or (own.scale and wanted.scale):
            raise InputError(
                "These images were read with other bands or another scale than the training images, and "
                "cannot be read again. Load them with preparation=model.preparation or train.preparation."
            )
        return data
    pixels = _read(sources, wanted)
    fresh = replace(data, inputs=pixels, preparation=wanted, edits=(), validation=None)
    for function, parameters, images in data.edits:
        fresh = fresh.map(function, *parameters, images=images)
    return replace(fresh, sharp=None if data.sharp is None else pixels, validation=data.validation)


def _keeping_bands(data: Data, preparation: Preparation) -> Preparation:
    """A model that names no bands takes those that the images were loaded with."""
    return replace(
        preparation, bands=preparation.bands or (data.preparation.bands if data.preparation else None)
    )


def _reads_alike(data: Data, wanted: Preparation) -> bool:
    own = data.preparation
    return own is None or (own.bands, own.scale) == (wanted.bands, wanted.scale)


def _from_stored(data: Data, preparation: Preparation) -> np.ndarray:
    return np.array(read_all(lambda row: preparation(data.stored(np.array([row]))[0]), len(data)))


def _read(sources: np.ndarray, preparation: Preparation) -> np.ndarray:
    if not len(sources):
        return np.zeros((0, *preparation.shape), np.uint8)
    if sources.dtype == object:
        return np.array(read_all(lambda row: preparation(sources[row]), len(sources)))
    decoded = decode_files([Path(file) for file in sources], **vars(preparation))
    refuse_faults(list(decoded.faults.values()), len(sources))
    return decoded.pixels
