"""What a head learns from its scores for images that it did not train on."""

import numpy as np
from jaxtyping import Bool, Int

from scenejax.data.dataset import Data
from scenejax.data.splits import folds
from scenejax.data.task import Scores
from scenejax.stages.base import Info

# It suits scores that were fitted to targets of 0 and 1.
USUAL_INVERSE_TEMPERATURE = 14.0
# The prior is Student's t on the logarithm. Its heavy tails let clear evidence overrule it.
_PRIOR_SCALE, _PRIOR_DEGREES = 0.25, 3
_INVERSE_TEMPERATURES = np.geomspace(0.1, 200, 100)
_MOST_VALUES = 2**18


def groups_per_class(data: Data) -> int:
    return round(len(np.unique(data.groups)) / len(np.unique(data.labels)))


def balanced_folds(data: Data, most: int) -> tuple[Int[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
    """Each row's fold, and whether its class is also outside that fold, so that the row can be scored.

    Leaving out one image of a tiny set would make its class the rarest, and so the least likely. Each fold
    therefore takes about as much from every class.
    """
    fold_of = folds(data, max(min(groups_per_class(data), most), 2))
    labels_by_fold = np.unique([data.labels, fold_of], axis=1)[0]
    return fold_of, np.bincount(labels_by_fold)[data.labels] > 1


def smoothed_accuracy(scores: Scores, truth: Data) -> float:
    """Accuracy in which a near miss and a near hit each count about half, so it ranks well on few images."""
    lead = truth.task.margins(scores, truth.targets)
    return float(np.mean(1 + np.tanh(4 * lead / (np.abs(lead).mean() + 1e-12))) / 2)


def inverse_temperature(scores: Scores, truth: Data, usual: float = USUAL_INVERSE_TEMPERATURE) -> float:
    """The factor under which factor × scores are calibrated logits.

    It is the posterior mean of the factor's logarithm, so with few rows it stays near `usual`.
    """
    stride = max(-(-scores.size // _MOST_VALUES), 1)
    some, targets = scores[::stride], truth.take(np.arange(0, len(truth), stride)).targets
    likelihood = [truth.task.log_likelihood(factor * some, targets) for factor in _INVERSE_TEMPERATURES]
    apart = np.log(_INVERSE_TEMPERATURES / usual) / _PRIOR_SCALE
    posterior = likelihood - (_PRIOR_DEGREES + 1) / 2 * np.log1p(apart**2 / _PRIOR_DEGREES)
    mean = np.average(np.log(_INVERSE_TEMPERATURES), weights=np.exp(posterior - posterior.max()))
    return float(f"{np.exp(mean):.3g}")


def judge(scores: Scores, truth: Data, usual: float = USUAL_INVERSE_TEMPERATURE) -> Info:
    return {
        "held_out_score": smoothed_accuracy(scores, truth),
        "held_out_accuracy": float(np.mean(truth.task.metric(scores, truth.targets))),
        "inverse_temperature": inverse_temperature(scores, truth, usual),
    }
