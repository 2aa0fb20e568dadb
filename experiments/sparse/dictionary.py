"""Pictures of what a sparse-coding model has learned."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from scenejax.data.dataset import Data
from scenejax.display.embedding import Picture
from scenejax.methods.sparse.descriptors import BINS, ORIENTATIONS
from scenejax.model.fitted import Model

_ATOMS, _TOPICS, _PATCHES, _IMAGES = 48, 50, 8, 90
_BIN_PIXELS, _PATCH_PIXELS = 15, 30


class DictionaryPictures(NamedTuple):
    """The most used atoms, and for each topic a strip of the patches that it prefers."""

    atoms: list[Picture]
    topics: list[Picture]


def dictionary_pictures(model: Model, training: Data) -> DictionaryPictures:
    encoder, images = model.pipeline["encoder"], training.sample(_IMAGES)
    sift, pixels = model.pipeline.setting("encoder.sift"), images.stored()
    topics = model.state["features"]["topics"]["plsa"]["topics"]
    topic_of_atom = (topics / topics.sum(0))[:_TOPICS]
    use, strengths, places = np.zeros(topics.shape[1]), [], []
    for [codes], _ in encoder.transform(model.state["encoder"], images).batches(1):
        codes = codes[:, :, : len(sift.sizes)] if sift.mirror and not sift.keypoints else codes
        flat = np.abs(codes).reshape(-1, codes.shape[-1])
        use += flat.sum(0)
        affinity = flat @ topic_of_atom.T
        strengths.append(affinity.max(0))
        places.append(np.transpose(np.unravel_index(affinity.argmax(0), codes.shape[:-1])))

    def patch(image: int, row: int, column: int, slot: int) -> np.ndarray:
        centres, half = sift.centres(pixels.shape[1]), sift.sizes[slot] / 2
        box = (centres[column] - half, centres[row] - half, centres[column] + half, centres[row] + half)
        whole = Image.fromarray(pixels[image].squeeze())
        # SIFT is blind to contrast, so a faint patch can be a topic's best.
        shown = ImageOps.autocontrast(whole.crop(box).resize((_PATCH_PIXELS, _PATCH_PIXELS)))
        return np.atleast_3d(np.asarray(ImageOps.expand(shown, 1, "white")))

    # A keypoint's slot does not say where it was.
    best_images = np.argsort(-np.transpose(strengths))[: 0 if sift.keypoints else None, :_PATCHES]
    strips = [
        np.hstack([patch(i, *places[i][topic]) for i in best]) for topic, best in enumerate(best_images)
    ]
    atoms = model.state["encoder"]["codes"]["dictionary"][np.argsort(-use)[:_ATOMS]]
    return DictionaryPictures([_glyph(atom) for atom in atoms], strips)


def _glyph(atom: Float[np.ndarray, "128"]) -> Picture:
    """A star for each spatial bin, whose rays are darker the more gradient points that way."""
    down, right = np.mgrid[:_BIN_PIXELS, :_BIN_PIXELS] - _BIN_PIXELS // 2
    turned = (right - 1j * down) * np.exp(-2j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)[:, None, None]
    rays = np.clip(1.2 - np.abs(turned.imag), 0, 1) * (turned.real > 0) * (np.abs(turned) < _BIN_PIXELS / 2)
    weights = np.clip(atom * np.sign(atom.sum()) / (np.abs(atom).max() + 1e-12), 0, 1)
    stars = (weights.reshape(BINS, BINS, ORIENTATIONS, 1, 1) * rays).max(2)
    return (255 * (1 - stars.transpose(0, 2, 1, 3).reshape(BINS * _BIN_PIXELS, -1, 1))).astype(np.uint8)
