"""Labelling a video: segments of time, smoothed across neighbouring keyframes."""

import os
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from scenejax.data.video import LONGEST_INTERVAL, stored_keyframes
from scenejax.model.fitted import Model
from scenejax.model.predictions import LEAST_CONFIDENCE

_KEYFRAMES_AT_ONCE = 16
# The chance that the scene is drawn afresh between two keyframes: within a shot, and at a cut.
_CHANGE, _CHANGE_AT_CUT = 0.02, 0.7
# No single frame is trusted further than this, since a spoiled one can be confidently wrong.
_DOUBT = 0.02


class Segment(NamedTuple):
    """`start` and `end` are seconds. `confidence` is the mean of its keyframes' own probabilities."""

    start: float
    end: float
    label: str
    confidence: float
    unsure: bool


def smoothed(probabilities: Float[np.ndarray, "n classes"], opens_shot: Bool[np.ndarray, " n"]) -> np.ndarray:
    """Each keyframe's probabilities given all keyframes, by a hidden Markov model."""
    count, classes = probabilities.shape
    evidence = (1 - _DOUBT) * probabilities + _DOUBT / classes
    change = np.where(opens_shot, _CHANGE_AT_CUT, _CHANGE)

    def carried(belief: np.ndarray, chance: float) -> np.ndarray:
        return (1 - chance) * belief / belief.sum() + chance / classes

    before, after = np.ones_like(evidence), np.ones_like(evidence)
    for early, late in zip(range(1, count), range(count - 1, 0, -1), strict=True):
        before[early] = carried(before[early - 1] * evidence[early - 1], change[early])
        after[late - 1] = carried(after[late] * evidence[late], change[late])
    beliefs = before * evidence * after
    return beliefs / beliefs.sum(1, keepdims=True)


def timeline(
    model: Model, video: str | os.PathLike, *, interval: float = LONGEST_INTERVAL, smooth: bool = True
) -> list[Segment]:
    """Segments that cover the video. It streams: only each keyframe's probabilities are kept."""
    return [segment for segment, _ in scored_timeline(model, video, interval, smooth)]


def scored_timeline(
    model: Model, video: str | os.PathLike, interval: float, smooth: bool = True
) -> list[tuple[Segment, Float[np.ndarray, " classes"]]]:
    """Each segment, with the mean of its keyframes' probabilities."""
    frames = ((model.preparation(image), *times) for image, *times in stored_keyframes(video, interval))
    rows: list[tuple] = []
    while some := list(islice(frames, _KEYFRAMES_AT_ONCE)):
        pixels, *times = zip(*some, strict=True)
        answers = model.assess(pixels)
        rows += zip(*times, answers.probabilities, answers.unfamiliar, strict=True)
    starts, ends, opens_shot, probabilities, unfamiliar = map(np.array, zip(*rows, strict=True))
    labels = (smoothed(probabilities, opens_shot) if smooth else probabilities).argmax(1)

    def segment(label: int, members: list[int]) -> tuple[Segment, np.ndarray]:
        chances, times = probabilities[members].mean(0), (float(starts[members[0]]), float(ends[members[-1]]))
        unsure = bool(chances[label] < LEAST_CONFIDENCE or unfamiliar[members].mean() > 0.5)
        return Segment(*times, model.classes[label], float(chances[label]), unsure), chances

    return [segment(label, list(members)) for label, members in groupby(range(len(rows)), labels.__getitem__)]
