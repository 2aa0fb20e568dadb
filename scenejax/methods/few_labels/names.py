"""From class names to vectors that SigLIP 2 can compare with images."""

import os
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from scenejax.data.task import Table
from scenejax.methods.pretrained.text import embed_texts
from scenejax.methods.pretrained.trunks.siglip import WIDTH

_PHOTO = "a photo"
_FROM_ABOVE = ("an aerial photo", "a satellite image")
_KINDS = (
    *(_PHOTO, *_FROM_ABOVE, "a black and white photo", "a microscope image", "an x-ray image"),
    *(
        "a thermal infrared image",
        "an underwater photo",
        "a drawing",
        "a painting",
        "a screenshot",
        "a scanned document",
    ),
)
# Another kind must fit the images this much better than "a photo", which fits everything a little.
_LEAST_LEAD = 0.015


def unit_embeddings(features: Table) -> Table:
    """SigLIP 2's embedding of each image, with which its features begin."""
    return features[:, :WIDTH] / ((features[:, :WIDTH] ** 2).sum(1, keepdims=True) + 1e-12) ** 0.5


def kinds_of(embeddings: Float[np.ndarray, "n 768"], weights: str | os.PathLike | None) -> tuple[str, ...]:
    """What the images seem to be, such as "a photo", from their unit embeddings."""
    fit = embed_texts([f"{kind}." for kind in _KINDS], weights) @ embeddings.mean(0)
    best = _KINDS[fit.argmax()] if fit.max() > fit[0] + _LEAST_LEAD else _PHOTO
    return _FROM_ABOVE if best in _FROM_ABOVE else (best,)


def in_words(name: str) -> str:
    """A folder's name as text.

    >>> in_words("DenseResidential"), in_words("03_car-park"), in_words("TVStudio")
    ('dense residential', 'car park', 'tv studio')
    """
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_/-]", " ", name)
    return " ".join(re.sub(r"^\d+[ .]+(?=\D)", "", apart).lower().split())


def prompts(name: str, description: str, kinds: Sequence[str]) -> list[str]:
    """The texts that stand for one class.

    >>> prompts("Airport", "", ["a photo"])
    ['a photo of an airport.', 'a photo of an airport scene.']
    """
    words = in_words(name)
    subject = f"{'an' if words.startswith(tuple('aeiou')) else 'a'} {words}"
    # The name may be a mere code, so a description also stands alone.
    subjects = [f"{subject}, {description}", description] if description else [subject, f"{subject} scene"]
    return [f"{kind} of {subject.rstrip('.')}." for kind in kinds for subject in subjects]


def class_vectors(
    texts: Sequence[Sequence[str]], weights: str | os.PathLike | None
) -> Float[np.ndarray, "classes 768"]:
    """The mean direction of each class's texts."""
    vectors = embed_texts([text for own in texts for text in own], weights)
    sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, texts[:-1])]))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
