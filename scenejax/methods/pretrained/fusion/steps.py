"""The compiled steps of fine-tuning, on one batch that is split across devices."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from scenejax.data.task import Task
from scenejax.methods.pretrained.fusion.inputs import Augmentation
from scenejax.methods.pretrained.fusion.model import FusionModel
from scenejax.ops.pixels import from_uint8
from scenejax.training import loop
from scenejax.training.optimizers import Optimizer, adam_with_slow_part


class Batch(NamedTuple):
    """`inputs` is one array of images, or each trunk's activations. Padding rows count 0."""

    inputs: Any
    targets: Any
    counts: Any
    task: Task


def optimizer_of(stage: FusionModel) -> Optimizer:
    return adam_with_slow_part("thawed", stage.thawed_share)


def _logits(
    stage: FusionModel, params: PyTree, frozen: PyTree, inputs: Any, key: PRNGKeyArray | None
) -> Array:
    dropout_key = None
    if key is not None:
        view_key, dropout_key = jax.random.split(key)
    if not stage.views:
        images = from_uint8(inputs)
        if key is not None:
            images = Augmentation(stage.rotation, stage.upside_down).at_random(view_key, images)
        inputs = [trunk.prepare(images, stage.size) for trunk in stage.trunks.trunks]
    trunks = [[*below, *top] for below, top in zip(frozen["blocks"], params["thawed"], strict=True)]
    return stage.logits(
        {"trunks": trunks, "head": params["head"], "standard": frozen["standard"]}, inputs, dropout_key
    )


def _sums(logits: Array, batch: Batch) -> Array:
    """The total loss and the number of hits."""
    each = [batch.task.loss(logits, batch.targets), batch.task.metric(logits, batch.targets)]
    return (jnp.stack(each) * batch.counts[None]).sum(1)


@partial(jax.jit, static_argnums=0)
def train_step(stage: FusionModel, state: loop.TrainState, frozen: PyTree, batch: Batch) -> loop.TrainState:
    """Frozen blocks are not among the parameters, so no gradient is computed for or through them."""
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)

    def loss(variables: PyTree) -> tuple[Array, loop.Aux]:
        params = variables["params"]
        error, accuracy = _sums(_logits(stage, params, frozen, batch.inputs, key), batch) / batch.counts.sum()
        penalty = sum((layer["kernel"] ** 2).sum() for layer in params["head"].values())
        return error + stage.l2 * penalty, loop.Aux({}, accuracy)

    return loop.take_step(state, loss, optimizer_of(stage))


@partial(jax.jit, static_argnums=0)
def validation_step(stage: FusionModel, params: PyTree, frozen: PyTree, batch: Batch) -> tuple[Array, Array]:
    logits = _logits(stage, params, frozen, batch.inputs, None)
    return _sums(logits, batch), logits
