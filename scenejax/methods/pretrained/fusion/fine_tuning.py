"""The fusion paper's training protocol: the head alone, then blocks thawed from the top."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out
from scenejax.errors import InputError
from scenejax.methods.pretrained.fusion.epochs import Epoch, epochs_since_best, next_rate
from scenejax.methods.pretrained.fusion.inputs import Activations, Augmentation
from scenejax.methods.pretrained.fusion.model import FusionModel
from scenejax.methods.pretrained.fusion.steps import Batch, optimizer_of, train_step, validation_step
from scenejax.methods.pretrained.trunks.winograd import for_this_device
from scenejax.methods.pretrained.weights import load_weights
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.hosts import is_first_host
from scenejax.runtime.population import population_layout, share, split_rows
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.seeding import host_random
from scenejax.runtime.threads import stop_if_abandoned
from scenejax.stages.base import Info
from scenejax.stages.held_out import inverse_temperature
from scenejax.stages.trained import Diverged
from scenejax.training import loop
from scenejax.training.checkpoint import read_checkpoint, write_checkpoint
from scenejax.training.weights import initial_variables, variable_shapes

_HELD_OUT = 0.1
_FINAL_FALL = 0.3
_SAMPLED_GROUPS = 32


class FineTuning:
    """One fit of a `Fusion` stage. A phase is the run of epochs with the same blocks thawed."""

    def __init__(self, stage: FusionModel, key: PRNGKeyArray, data: Data) -> None:
        data = data if data.validation is not None else hold_out(data, _HELD_OUT)
        if data.validation is None:
            raise InputError(
                "Fine-tuning needs validation images: give each class at least 2 different ones."
            )
        self.stage, self.key, self.parts = stage, key, (data, data.validation)
        self.layout = population_layout()
        self.plain = [
            load_weights(name, stage.weights, stage.size, stage.precision) for name in stage.backbones
        ]
        self.loaded = for_this_device(self.plain)
        self.depths = [len(weights["blocks"]) for weights in self.loaded]
        self.most_thawed = self._thawed_in(stage.epochs - 1)
        self.activations = [self._activations(data, stage.views), self._activations(data.validation, 1)]
        sources = [weights["digest"].tolist() for weights in self.loaded]
        identity = [
            repr(stage).replace("inverse_temperature", "sharpness"),  # As stored checkpoints spell it.
            jax.random.key_data(key).tolist(),
            sources,
            [part.digest for part in self.parts],
        ]
        self.folder = stage.checkpoints and Path(stage.checkpoints).expanduser().resolve() / fingerprint(
            identity
        )

    def _thawed_in(self, epoch: int) -> int:
        most = max(self.depths) if self.stage.thaw is None else min(self.stage.thaw, max(self.depths))
        return min(max((epoch - self.stage.head_epochs) // self.stage.thaw_every + 1, 0), most)

    def _cuts(self, thawed: int) -> list[int]:
        return [max(depth - thawed, 0) for depth in self.depths]

    def _activations(self, data: Data, views: int) -> list[Activations]:
        stage = self.stage
        fixed = [Augmentation(stage.rotation, stage.upside_down).fixed(view) for view in range(views)]
        trunks = zip(stage.backbones, self.loaded, self._cuts(self.most_thawed), strict=True)
        return [
            Activations.of(data, *trunk, stage.size, stage.precision, fixed)
            for trunk in trunks
            if stage.views
        ]

    def run(self) -> tuple[PyTree, Info]:
        stage = self.stage
        saved, facts = (self.folder and read_checkpoint(self.folder)) or (self._first_weights(), [])
        history, phase = [Epoch(*epoch) for epoch in facts], None
        while len(history) < stage.epochs and not self._has_stalled(history):
            thawed = self._thawed_in(len(history))
            if phase is None or phase[0] != thawed:
                phase = (
                    thawed,
                    [self._reader(*each, thawed) for each in zip(self.parts, self.activations, strict=True)],
                )
            goes_on = bool(history) and history[-1].thawed == thawed
            rate = next_rate(history, stage.plateau) if goes_on else stage.learning_rate
            saved, epoch = self._epoch(saved, len(history), thawed, rate, goes_on, self.parts[0], *phase[1])
            history.append(epoch)
            logging.getLogger(__name__).info(
                "Epoch %d: %.1f%% on validation images", len(history), 100 * epoch.validation_accuracy
            )
            saved["best"] = saved["params"] if epochs_since_best(history) == 0 else saved["best"]
            if self.folder and is_first_host():
                write_checkpoint(self.folder, saved, history)
        best = self._finished(saved, len(history))
        tops = zip(self.plain, self.depths, best["thawed"], strict=True)
        trunks = [[*weights["blocks"][: depth - len(top)], *top] for weights, depth, top in tops]
        info = {
            "epochs": [epoch._asdict() for epoch in history],
            "best_epoch": len(history) - epochs_since_best(history),
            "inverse_temperature": history[-1 - epochs_since_best(history)].inverse_temperature,
        }
        return {"trunks": trunks, "head": best["head"], "standard": saved["standard"]}, info

    def _finished(self, saved: PyTree, epochs_done: int) -> PyTree:
        """The best epoch's weights, after the final epochs on all images."""
        stage, saved = self.stage, {**saved, "params": saved["best"]}
        if stage.final_epochs:
            thawed, everything = self.most_thawed, self.parts[0].with_validation_joined()
            train = self._reader(everything, self._activations(everything, stage.views), thawed)
            check = self._reader(self.parts[1], self.activations[1], thawed)
            for number in range(stage.final_epochs):
                rate = stage.learning_rate * _FINAL_FALL ** (number + 0.5)
                saved, _ = self._epoch(
                    saved, epochs_done + number, thawed, rate, number > 0, everything, train, check
                )
        return saved["params"]

    def _has_stalled(self, history: list[Epoch]) -> bool:
        all_thawed = sum(epoch.thawed == self.most_thawed for epoch in history)
        return all_thawed > 0 and min(all_thawed, epochs_since_best(history)) >= self.stage.patience

    def _first_weights(self) -> PyTree:
        """A new head, and what standardises its input, from a sample of the images."""
        stage, data = self.stage, self.parts[0]
        starts = self._cuts(self.most_thawed) if stage.views else [0] * len(self.loaded)
        tops = [weights["blocks"][start:] for weights, start in zip(self.loaded, starts, strict=True)]
        each = jax.jit(stage.trunks.each)

        def features_of(rows: np.ndarray) -> list[np.ndarray]:
            if stage.views:
                return each(tops, [one.batch(rows, np.zeros_like(rows)) for one in self.activations[0]])
            images = jnp.asarray(data.array(rows))
            return each(tops, [trunk.prepare(images, stage.size) for trunk in stage.trunks.trunks])

        groups = min(_SAMPLED_GROUPS, math.ceil(len(data) / 8))
        sample = np.linspace(0, len(data) - 1, 8 * groups).astype(int).reshape(groups, 8)
        features = [np.concatenate(parts) for parts in zip(*map(features_of, sample), strict=True)]
        # Adding the trunk's mean variance keeps features that are seldom active from being blown up.
        spreads = np.concatenate([np.sqrt((x.var(0) + x.var(0).mean()) / 2 + 1e-6) for x in features])
        standard = {"centre": np.concatenate(features, 1).mean(0), "scale": 1 / spreads}
        shapes = variable_shapes(stage.dense_layers(len(data.classes)), spreads.shape)
        params = {"head": initial_variables(self.key, shapes)["params"], "thawed": [[] for _ in features]}
        return {"params": params, "best": params, "standard": standard, "moments": []}

    def _reader(self, data: Data, activations: list[Activations], thawed: int) -> Callable:
        """From row and view numbers to a batch's inputs."""
        if not self.stage.views:
            return lambda rows, _: data.stored(rows)
        trunks = zip(activations, self._cuts(thawed), self.loaded, strict=True)
        raised = [each.raised_to(cut, weights["blocks"]) for each, cut, weights in trunks]
        return lambda rows, views: [each.batch(rows, views) for each in raised]

    def _batches(self, data: Data, read: Callable, order: np.ndarray, views: np.ndarray) -> Any:
        """Batches of one shape, which divides among the devices."""
        size, devices = self.stage.batch_size, len(self.layout.devices)
        padded = math.ceil(size / devices) * devices
        for start in range(0, len(order), size):
            stop_if_abandoned()
            real = order[start : start + size]
            rows, counts = np.resize(real, padded), (np.arange(padded) < len(real)).astype(np.float32)
            yield split_rows(
                Batch(read(rows, views[rows]), data.take(rows).targets, counts, data.task), self.layout
            )

    def _epoch(
        self,
        saved: PyTree,
        number: int,
        thawed: int,
        rate: float,
        goes_on: bool,
        data: Data,
        train: Callable,
        check: Callable,
    ) -> tuple[PyTree, Epoch]:
        stage, validation, cuts = self.stage, self.parts[1], self._cuts(thawed)
        blocks = [weights["blocks"] for weights in self.loaded]
        tops = saved["params"]["thawed"]
        if not goes_on and thawed:
            exact = [load_weights(name, stage.weights, stage.size, "float32") for name in stage.backbones]
            tops = [
                [*each["blocks"][cut : depth - len(top)], *top]
                for each, cut, depth, top in zip(exact, cuts, self.depths, tops, strict=True)
            ]
        below: list[list] = [
            [] if stage.views else each[:cut] for each, cut in zip(blocks, cuts, strict=True)
        ]
        frozen = share({"blocks": below, "standard": saved["standard"]}, self.layout)
        key, params = jax.random.fold_in(self.key, number), {**saved["params"], "thawed": tops}
        state = loop.start(key, {"params": params}, None, optimizer_of(stage), 1, rate)
        if goes_on:
            state = state._replace(
                moments=jax.tree.unflatten(jax.tree.structure(state.moments), saved["moments"])
            )
        state = share(state, self.layout)

        order = host_random(key).permutation(len(data))
        views = (np.arange(len(data)) + number) % max(stage.views, 1)
        with progress_bar(
            f"Epoch {number + 1} of at most {stage.epochs + stage.final_epochs}",
            math.ceil(len(data) / stage.batch_size),
        ) as bar:
            for batch in self._batches(data, train, order, views):
                state = jax.block_until_ready(train_step(stage, state, frozen, batch))
                bar.update()
        params, everything = state.variables["params"], np.arange(len(validation))
        batches = self._batches(validation, check, everything, np.zeros_like(everything))
        sums, logits = zip(*(validation_step(stage, params, frozen, batch) for batch in batches), strict=True)
        loss, hits = np.sum(sums, 0).tolist()
        if not math.isfinite(loss):
            raise Diverged(
                f"Fine-tuning diverged in epoch {number + 1}. Lower learning_rate or thawed_share."
            )
        saved = {**saved, **jax.device_get({"params": params, "moments": jax.tree.leaves(state.moments)})}
        scores = np.concatenate([each[: stage.batch_size] for each in logits])[: len(validation)]
        results = float(state.score), hits / len(validation), loss / len(validation)
        return saved, Epoch(*results, rate, thawed, inverse_temperature(scores, validation, usual=1))
