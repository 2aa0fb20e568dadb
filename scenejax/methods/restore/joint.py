"""Restoration for the classifier's sake."""

from dataclasses import field, replace
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.task import Task
from scenejax.methods.dcnn.stage import DCNN
from scenejax.methods.heads.elm import ELM
from scenejax.methods.restore.filters import Restorer
from scenejax.methods.restore.srcnn import SRCNN
from scenejax.ops.pixels import from_uint8
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.seeding import host_random
from scenejax.runtime.threads import stop_if_abandoned
from scenejax.stages.base import Cost, Info, Shape, Stage
from scenejax.stages.compose import chain
from scenejax.stages.features import standardized
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_positive, require_whole
from scenejax.stages.trained import Diverged
from scenejax.training import loop, optimizers

# A head that fits its training images closely would leave no loss to learn from.
_HEAD = ELM(kernel="linear", ridge=3.0)
# The head's scores lie between about 0 and 1.
_INVERSE_TEMPERATURE = 8
_RUINED = 2


@register("joint_srcnn")
class JointSRCNN(Restorer):
    """An SRCNN that is trained for PSNR, and then further by the loss of a frozen classifier behind it.

    The classifier is `features` under a linear head. It learns from the sharp originals if the data has them,
    and otherwise from the restored images. Only the SRCNN is kept.

    The second loss is cross-entropy + imitation × ‖features − the classifier's own‖². The shape is kept.

    >>> features = sj.DCNN()
    >>> sj.chain(restore=sj.JointSRCNN(features=features), features=features, head=sj.ELM()).uses_labels
    True

    Attributes:
        restore: The SRCNN, and its first training.
        features: A `Backbone` or a `DCNN`: usually the stage that follows in the pipeline.
        steps, batch_size, learning_rate: The second training.
        imitation: The weight of a second loss, the distance from the features that the classifier learned on.
    """

    uses_labels: ClassVar[bool] = True

    restore: SRCNN = field(default_factory=SRCNN)
    features: Stage = field(default_factory=lambda: DCNN(steps=600, views=1))
    steps: int = 300
    batch_size: int = 4
    learning_rate: float = 5e-4
    imitation: float = 4

    def __post_init__(self) -> None:
        require_whole(self, "steps", "batch_size")
        require_positive(self, "learning_rate")
        require(self, "imitation", self.imitation >= 0, "at least 0")
        require(self, "features", not self.features.on_host, "a stage that can be differentiated")

    def fit(self, key: PRNGKeyArray, data: Data, start: PyTree = None) -> tuple[PyTree, Info]:
        """`start` is the state of `restore`, if that has been fitted already."""
        first, data = start or self.restore.fit(key, data)[0], replace(data, validation=None)
        taught = self.restore.transform(first, data).cached() if data.sharp is None else data.originals()
        features = chain(self.features).suited_to(data.shape).fit(key, taught)[0]["0"]
        wanted = self.features.transform(features, taught).cached()
        classifier = jax.device_put({"features": features, "head": _HEAD.fit(key, wanted)[0]})

        state = untrained = loop.start(key, first, None, optimizers.adam(), self.steps, self.learning_rate)
        batches = np.resize(host_random(key).permutation(len(data)), (self.steps, self.batch_size))

        def step(state: loop.TrainState, rows: np.ndarray) -> loop.TrainState:
            stop_if_abandoned()
            batch = data.stored(rows), wanted.array(rows), data.take(rows).targets, data.task
            return jax.block_until_ready(_step(self, state, classifier, *batch))

        def loss_of(variables: PyTree) -> float:
            return -sum(
                float(step(untrained._replace(variables=variables), rows).score) for rows in batches[:4]
            )

        with progress_bar("Training for the classifier", self.steps) as bar:
            for rows in batches:
                state = step(state, rows)
                bar.update()
        # Clipping keeps a ruined network's outputs finite, so only its loss shows what happened.
        if not loss_of(state.variables) <= _RUINED * loss_of(first):
            raise Diverged(f"JointSRCNN diverged at learning_rate={self.learning_rate}. Lower it.")
        return jax.device_get(state.variables), {"loss": -float(state.score)}

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        return self.restore.apply(state, x)

    def cost(self, shape: Shape, count: int) -> Cost:
        own, behind = self.restore.cost(shape, count), self.features.cost(shape, count)
        steps = 3 * self.steps * self.batch_size * (own.apply + behind.apply)
        return Cost(own.fit + behind.fit + count * behind.apply + steps, own.apply)


@partial(jax.jit, static_argnums=0)
def _step(
    stage: JointSRCNN,
    state: loop.TrainState,
    classifier: PyTree,
    images: Array,
    wanted: Array,
    targets: Array,
    task: Task,
) -> loop.TrainState:
    def loss(variables: PyTree) -> tuple[Array, loop.Aux]:
        restored = stage.restore.unrounded(variables, from_uint8(images))
        features, head = stage.features.apply(classifier["features"], restored), classifier["head"]
        logits = _INVERSE_TEMPERATURE * _HEAD.apply(head, features)
        distance = jnp.square(standardized(head, features) - standardized(head, wanted)).sum(1)
        total = (task.loss(logits, targets) + stage.imitation * distance).mean()
        return total, loop.Aux({}, -total)

    return loop.take_step(state, loss, optimizers.adam())
