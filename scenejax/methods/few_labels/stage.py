"""A kernel ELM that also learns from class names and from unlabelled images."""

import os
from dataclasses import replace
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import folds
from scenejax.data.task import Task
from scenejax.errors import InputError
from scenejax.methods.few_labels.names import class_vectors, kinds_of, prompts, unit_embeddings
from scenejax.methods.few_labels.solving import Labels, learn_labels, learn_pool, nystrom_map
from scenejax.methods.pretrained.trunks.siglip import WIDTH
from scenejax.ops.kernels import kernel_among, rbf_kernel
from scenejax.ops.products import exact_matmul
from scenejax.runtime.batching import call_padded, padded_length
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Info
from scenejax.stages.features import flat_rows, standardization, standardized, support_rows
from scenejax.stages.head import Head
from scenejax.stages.held_out import inverse_temperature
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_positive, require_whole

# From cosines to logits. SigLIP's own factor is 113, which leaves the pool and the labels too little say.
_TEXT_GAIN = 75
# Scores are logits over this, and so about as large as an `ELM`'s.
_LOGITS_PER_SCORE = 20
# These factors calibrate the logits before the pool's fit. That fit then makes them larger, by about this
# share of its gain.
_USUAL_WITH_LABELS, _USUAL_WITHOUT_LABELS, _GROWTH = 1.6, 1.2, 0.145
_FOLDS, _MOST_FITTED_LABELS = 5, 4096
_SAMPLED_ROWS = _ROWS_AT_ONCE = 1024


@register("few_label_elm")
class FewLabelELM(Head):
    """A head for few labels, or none. Rows without a label form a pool that it learns from as well.

    It maps `(n, features)` to `(n, classes)` scores, and needs neither the pool nor a text tower to do so.

    >>> few = train.with_labels(np.arange(0, len(train), 2), None)
    >>> sj.fit(key, sj.chain(sj.Shrink(8), sj.FewLabelELM()), few).scores(images).shape
    (4, 8)

    Attributes:
        names: Compare the images with the names of the classes. The features must then begin with SigLIP 2's
            embedding, as those of `Backbone("siglip2_base")` do.
        about: What the images are, such as "aerial photos". `None` finds that from the images.
        descriptions: Pairs of a class and more words about it.
        pool_gain: How much the other images' opinion counts for each image. 0 learns nothing from them.
        balance: How strongly classes that get few of the pool's images are lifted. 0 is not at all.
        rounds: How often the pool's guesses are revised.
        ridge: The penalty of the pool's fit, as in `ELM`.
        gamma, hidden: The RBF kernel's width as in `ELM`, and the number of rows that approximate it.
        weights: As for `Backbone`, for the text tower.
        inverse_temperature: As in `Head`.
    """

    takes_unlabelled: ClassVar[bool] = True

    names: bool = False
    about: str | None = None
    descriptions: tuple[tuple[str, str], ...] = ()
    pool_gain: float = 16
    balance: float = 2.5
    rounds: int = 8
    ridge: float = 0.3
    gamma: float = 0.5
    hidden: int = 1024
    weights: str | os.PathLike | None = None
    inverse_temperature: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "descriptions", tuple(dict(self.descriptions).items()))
        require_whole(self, "hidden", most=8192)
        require_whole(self, "rounds", most=100)
        require_positive(self, "ridge", "gamma")
        for name in ("pool_gain", "balance"):
            require(self, name, 0 <= getattr(self, name) < np.inf, "0 or more")

    @property
    def chooses(self) -> bool:
        return self.inverse_temperature is None

    def settled(self, info: Info) -> Self:
        return replace(self, inverse_temperature=info["inverse_temperature"])

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        self._check(data)
        random, known = host_random(key), np.flatnonzero(data.is_labelled)
        state, info = self._layer(random, data)
        root = nystrom_map(kernel_among("rbf", state["support"], self.gamma))
        hidden, text, centre = _pool_rows(state, root, data, self.gamma)
        spread = np.float32(np.einsum("nh,nh->n", hidden, hidden).sum() / len(data) + 1e-6)

        fitted = known[np.sort(_evenly(random, data.labels[known], _MOST_FITTED_LABELS))]
        labels = _padded_labels(data, fitted)
        is_real = np.arange(len(labels.rows))[:, None] < len(fitted)
        trust, beta, held_out = jax.device_get(
            learn_labels(hidden[labels.rows] * is_real, text[labels.rows], labels, spread)
        )
        trust = trust if len(known) else np.float32(1)
        targets = np.zeros_like(text)
        targets[known] = data.take(known).targets
        start = trust * text + np.asarray(exact_matmul(on_device := jax.device_put(hidden), beta))
        in_pool = np.arange(len(hidden)) < len(data)
        settings = self.ridge * spread, float(self.pool_gain), float(self.balance), self.rounds
        pool = jax.device_get(learn_pool(on_device, start, targets, in_pool, *settings))

        beta = (beta + pool.beta) / _LOGITS_PER_SCORE
        state |= {"beta": np.asarray(exact_matmul(root, beta))}
        state |= {"bias": pool.shift / _LOGITS_PER_SCORE - centre @ beta}
        if self.names:
            state["text"] *= trust / _LOGITS_PER_SCORE
            info["trust_in_names"] = round(float(trust), 2)
        temperature = self._calibration(state, data, held_out[: len(fitted)], data.take(fitted))
        counts = {"labelled": len(known), "unlabelled": len(data) - len(known)}
        return state, info | counts | {"inverse_temperature": temperature}

    def _check(self, data: Data) -> None:
        if len(data.classes) < 2 or data.task != Task():
            raise InputError("FewLabelELM needs at least two classes, and one class for each image.")
        if self.names and (len(data.shape) != 1 or data.shape[0] < WIDTH):
            raise InputError("With names=True, FewLabelELM must follow Backbone('siglip2_base').")
        if not self.names and not data.is_labelled.any():
            raise InputError(
                "No image has a label. To start from the names of the classes, use the backbone "
                "siglip2_base, with FewLabelELM(names=True) behind it."
            )

    def _layer(self, random: np.random.Generator, data: Data) -> tuple[dict[str, np.ndarray], Info]:
        """The scaling, the rows that stand for the kernel, and the class vectors."""
        some = data.take(np.sort(random.permutation(len(data))[:_SAMPLED_ROWS])).cached()
        state, info = standardization(some, False), {}
        if self.names:
            rows = flat_rows(some)
            state["scale"] = _half_for_the_embedding(rows, state["scale"])
            kinds = (self.about,) if self.about else kinds_of(unit_embeddings(rows), self.weights)
            described = dict(self.descriptions)
            texts = [prompts(name, described.get(name, ""), kinds) for name in data.classes]
            state["text"], info["about"] = (
                _TEXT_GAIN * class_vectors(texts, self.weights).T,
                " or ".join(kinds),
            )
        # Labelled rows come first, up to half of the places, so that the fit to them is exact.
        order, known = random.permutation(len(data)), np.flatnonzero(data.is_labelled)
        first = known[_evenly(random, data.labels[known], self.hidden // 2)]
        chosen = np.concatenate([first, order[~np.isin(order, first)]])
        support = np.resize(chosen, min(self.hidden, padded_length(len(data))))
        return state | {"support": support_rows(data.take(np.sort(support)), state)}, info

    def _calibration(self, state: PyTree, data: Data, held_out: np.ndarray, labelled: Data) -> float:
        if self.inverse_temperature is not None:
            return self.inverse_temperature
        reach = len(data) / (len(data) + 2 * len(data.classes))
        factor = _LOGITS_PER_SCORE / (1 + _GROWTH * self.pool_gain * reach)
        usual = factor * (_USUAL_WITH_LABELS if len(labelled) else _USUAL_WITHOUT_LABELS)
        if data.validation is not None and len(held := data.validation.labelled()):
            return inverse_temperature(self.transform(state, held).array(), held, usual)
        # The held-out logits of the labels' fit stand for the whole, which would take a pool's fit a fold.
        return inverse_temperature(held_out / factor, labelled, usual) if len(labelled) else round(usual, 2)

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        kernel = rbf_kernel(standardized(state, x), state["support"], self.gamma)
        return exact_matmul(kernel, state["beta"]) + state["bias"][None] + _text_logits(state, x)


def _text_logits(state: PyTree, x: Array) -> Array:
    """Each row's mean is 0."""
    if "text" not in state:
        return jnp.zeros((len(x), 1))
    logits = exact_matmul(unit_embeddings(x), state["text"])
    return logits - logits.mean(1, keepdims=True)


def _half_for_the_embedding(rows: np.ndarray, scale: np.ndarray) -> Float[np.ndarray, " features"]:
    """It tells more than any other features beside it, so it gets as much weight as all of them."""
    parts = np.split(rows.var(0) * scale**2, [WIDTH])
    shares = np.concatenate([np.full(len(part), part.sum() + 1e-12, np.float32) for part in parts])
    return scale / np.sqrt(shares * (1 + (len(scale) > WIDTH)))


def _evenly(random: np.random.Generator, labels: np.ndarray, most: int) -> np.ndarray:
    """At most so many places in `labels`, with the rarest classes complete."""
    order = np.lexsort((random.random(len(labels)), labels))
    rank = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return order[np.argsort(rank, kind="stable")[:most]]


def _padded_labels(data: Data, rows: np.ndarray) -> Labels:
    """Few lengths occur, so that one more label seldom compiles anything."""
    padding, some = (0, max(padded_length(len(rows)), 256) - len(rows)), data.take(rows)
    fold_of = folds(some, _FOLDS) if len(rows) else rows
    return Labels(np.pad(rows, padding), np.pad(some.targets, [padding, (0, 0)]), np.pad(fold_of, padding))


@jax.jit
def _kernel_and_text(state: PyTree, gamma: float, x: Array) -> tuple[Array, Array]:
    return rbf_kernel(standardized(state, x), state["support"], gamma), _text_logits(state, x)


def _pool_rows(state: PyTree, root: Array, data: Data, gamma: float) -> tuple[np.ndarray, ...]:
    """Every row's centred hidden units and its logits by the names, both padded; and the centre."""
    length, on_device = padded_length(len(data)), jax.device_put(state)
    hidden, text = (np.zeros((length, width), np.float32) for width in (len(root), len(data.classes)))

    def hidden_and_text(x: np.ndarray) -> Array:
        kernel, logits = _kernel_and_text(on_device, gamma, x)
        # Compiled as one program with a square kernel, this product is thirty times as slow on a CPU.
        return jnp.concatenate([exact_matmul(kernel, root), logits], 1)

    for start in range(0, len(data), size := min(length, _ROWS_AT_ONCE)):
        rows = np.arange(start, min(start + size, len(data)))
        both = call_padded(hidden_and_text, flat_rows(data.take(rows)), size)
        hidden[rows], text[rows] = np.split(both, [len(root)], 1)
    centre = hidden[: len(data)].mean(0, dtype=np.float64).astype(np.float32)
    hidden[: len(data)] -= centre
    return hidden, text, centre
