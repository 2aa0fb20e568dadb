"""Reading loaded images again, as a model or another set reads them."""

from dataclasses import replace

from scenejax.data.dataset import Data
from scenejax.data.images.decoding import Preparation
from scenejax.data.images.rereading import keeping_bands, prepared_again, read_again, reads_alike


def preparation_of(data: Data) -> Preparation:
    """What makes other images like these: their shape, and the bands and scale they were read with."""
    size, _, channels = data.shape
    return replace(data.preparation or Preparation(size, channels), size=size, channels=channels)


def conform(data: Data, preparation: Preparation) -> Data:
    """The same images in another shape, bands or scale, read from their files again if possible."""
    wanted = keeping_bands(data.preparation, preparation)
    sources = data.sources if data.files is None and not data.edits else data.files
    if sources is not None and (data.shape != wanted.shape or not reads_alike(data.preparation, wanted)):
        return replace(data, inputs=read_again(sources, wanted), sharp=None, preparation=wanted)
    data = data.read_like(wanted)
    if data.shape == wanted.shape:
        return data
    pixels = prepared_again(data.inputs, Preparation(wanted.size, wanted.channels))
    return replace(data, inputs=pixels, sharp=None, sources=None)
