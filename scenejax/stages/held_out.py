"""What a head learns from its scores for images that it did not train on."""

import numpy as np
from jaxtyping import Float, Int

from scenejax.stages.base import Info

Scores = Float[np.ndarray, "n classes"]
Labels = Int[np.ndarray, " n"]

_SHARPNESSES = np.geomspace(0.1, 200, 100)
_MOST_VALUES = 2**18


def margins(scores: Scores, labels: Labels) -> Float[np.ndarray, " n"]:
    """How far the true class's score leads the best other one."""
    is_true = np.arange(scores.shape[1]) == labels[:, None]
    return scores[is_true] - np.where(is_true, -np.inf, scores).max(1)


def smoothed_accuracy(scores: Scores, labels: Labels) -> float:
    """Accuracy in which a near miss and a near hit each count about half, so it ranks well on few images."""
    lead = margins(scores, labels)
    return float(np.mean(1 + np.tanh(4 * lead / (np.abs(lead).mean() + 1e-12))) / 2)


def sharpness(scores: Scores, labels: Labels) -> float:
    """The factor under which softmax(factor × scores) gives the true labels the highest likelihood.

    One imagined mistake keeps it finite where there are no real ones, as in Platt's method.
    """
    stride = -(-scores.size // _MOST_VALUES)
    below = (scores - scores.max(1, keepdims=True))[::stride]
    true = below[np.arange(len(below)), labels[::stride]]
    imagined = np.sort(below, 1)[:, -2].mean() / 2
    losses = [np.log(np.exp(s * below).sum(1)).sum() - s * (true.sum() + imagined) for s in _SHARPNESSES]
    return float(f"{_SHARPNESSES[np.argmin(losses)]:.3g}")


def judge(scores: Scores, labels: Labels) -> Info:
    return {
        "held_out_score": smoothed_accuracy(scores, labels),
        "held_out_accuracy": float(np.mean(scores.argmax(1) == labels)),
        "sharpness": sharpness(scores, labels),
    }
