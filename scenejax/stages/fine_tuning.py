"""The fusion paper's training protocol: the head alone, then blocks thawed from the top."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out
from scenejax.errors import InputError
from scenejax.nets.weights import initial_variables, variable_shapes
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.population import population_layout, share, split_rows
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.threads import stop_if_abandoned
from scenejax.stages.base import Info
from scenejax.stages.fusion_inputs import Activations, Augmentation
from scenejax.stages.fusion_steps import Batch, optimizer_of, train_step, validation_step
from scenejax.stages.pretrained import load_weights
from scenejax.stages.trained import Diverged
from scenejax.training import loop
from scenejax.training.checkpoint import read_checkpoint, write_checkpoint
from scenejax.training.plateau import Epoch, epochs_since_best, next_rate

if TYPE_CHECKING:
    from scenejax.stages.fusion import Fusion

_HELD_OUT = 0.1


class FineTuning:
    """One fit of a `Fusion` stage. A phase is the run of epochs with the same blocks thawed."""

    def __init__(self, stage: "Fusion", key: PRNGKeyArray, data: Data) -> None:
        data = data if data.validation is not None else hold_out(data, _HELD_OUT)
        if data.validation is None:
            raise InputError(
                "Fine-tuning needs validation images: give each class at least 2 different ones."
            )
        self.stage, self.key, self.parts = stage, key, (data, data.validation)
        self.layout = population_layout()
        self.loaded = [
            load_weights(name, stage.weights, stage.size, stage.precision) for name in stage.backbones
        ]
        self.depths = [len(weights["blocks"]) for weights in self.loaded]
        self.most_thawed = self._thawed_in(stage.epochs - 1)
        self.activations = [
            self._activations(*pair) for pair in zip(self.parts, (stage.views, 1), strict=True)
        ]
        sources = [weights["digest"].tolist() for weights in self.loaded]
        identity = [
            repr(stage),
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
                phase = thawed, self._readers(thawed)
            goes_on = bool(history) and history[-1].thawed == thawed
            rate = next_rate(history, stage.plateau) if goes_on else stage.learning_rate
            saved, epoch = self._epoch(saved, len(history), thawed, rate, goes_on, *phase[1])
            history.append(epoch)
            saved["best"] = saved["params"] if epochs_since_best(history) == 0 else saved["best"]
            if self.folder:
                write_checkpoint(self.folder, saved, history)
        tops = zip(self.loaded, self.depths, saved["best"]["thawed"], strict=True)
        trunks = [[*weights["blocks"][: depth - len(top)], *top] for weights, depth, top in tops]
        info = {
            "epochs": [epoch._asdict() for epoch in history],
            "best_epoch": len(history) - epochs_since_best(history),
        }
        return {"trunks": trunks, "head": saved["best"]["head"], "scales": saved["scales"]}, info

    def _has_stalled(self, history: list[Epoch]) -> bool:
        all_thawed = sum(epoch.thawed == self.most_thawed for epoch in history)
        return all_thawed > 0 and min(all_thawed, epochs_since_best(history)) >= self.stage.patience

    def _first_weights(self) -> PyTree:
        """A new head, and a scale for each trunk that gives its features a like share of the head's input."""
        stage, data, count = self.stage, self.parts[0], 8
        rows = np.linspace(0, len(data) - 1, count).astype(int)
        inputs: list[Any]
        if stage.views:
            inputs = [each.batch(rows, np.zeros(count, int)) for each in self.activations[0]]
        else:
            inputs = [
                trunk.prepare(jnp.asarray(data.array(rows)), stage.size) for trunk in stage.trunks.trunks
            ]
        starts = self._cuts(self.most_thawed) if stage.views else [0] * len(self.loaded)
        tops = [weights["blocks"][start:] for weights, start in zip(self.loaded, starts, strict=True)]
        features = jax.device_get(jax.jit(stage.trunks.each)(tops, inputs))
        widths = [trunk.widths[-1] for trunk in stage.trunks.trunks]
        scales = np.sqrt(np.divide(widths, [(x**2).sum() / count + 1e-6 for x in features])).astype(
            np.float32
        )
        shapes = variable_shapes(stage.head(len(data.classes)), (sum(x.shape[1] for x in features),))
        params = {"head": initial_variables(self.key, shapes)["params"], "thawed": [[] for _ in features]}
        return {"params": params, "best": params, "scales": scales, "moments": []}

    def _readers(self, thawed: int) -> list[Callable[[np.ndarray, np.ndarray], Any]]:
        """For training and for validation: from row and view numbers to a batch's inputs."""
        if not self.stage.views:
            return [lambda rows, _, part=part: part.stored(rows) for part in self.parts]  # type: ignore[misc]
        raised = [
            [
                each.raised_to(cut, w["blocks"])
                for each, cut, w in zip(side, self._cuts(thawed), self.loaded, strict=True)
            ]
            for side in self.activations
        ]
        return [lambda rows, views, side=side: [each.batch(rows, views) for each in side] for side in raised]  # type: ignore[misc]

    def _batches(self, data: Data, read: Callable, order: np.ndarray, views: np.ndarray) -> Any:
        """Batches of one shape, which divides among the devices."""
        size, devices = self.stage.batch_size, len(self.layout.devices)
        padded = math.ceil(size / devices) * devices
        for start in range(0, len(order), size):
            stop_if_abandoned()
            real = order[start : start + size]
            rows, counts = np.resize(real, padded), (np.arange(padded) < len(real)).astype(np.float32)
            yield split_rows(Batch(read(rows, views[rows]), data.labels[rows], counts), self.layout)

    def _epoch(
        self,
        saved: PyTree,
        number: int,
        thawed: int,
        rate: float,
        goes_on: bool,
        train: Callable,
        check: Callable,
    ) -> tuple[PyTree, Epoch]:
        stage, (data, validation), cuts = self.stage, self.parts, self._cuts(thawed)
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
        frozen = share({"blocks": below, "scales": saved["scales"]}, self.layout)
        key, params = jax.random.fold_in(self.key, number), {**saved["params"], "thawed": tops}
        state = loop.start(key, {"params": params}, None, optimizer_of(stage), 1, rate)
        if goes_on:
            state = state._replace(
                moments=jax.tree.unflatten(jax.tree.structure(state.moments), saved["moments"])
            )
        state = share(state, self.layout)

        order = np.random.default_rng(np.asarray(jax.random.key_data(key))).permutation(len(data))
        views = (np.arange(len(data)) + number) % max(stage.views, 1)
        with progress_bar(
            f"Epoch {number + 1} of at most {stage.epochs}", math.ceil(len(data) / stage.batch_size)
        ) as bar:
            for batch in self._batches(data, train, order, views):
                state = jax.block_until_ready(train_step(stage, state, frozen, batch))
                bar.update()
        params, everything = state.variables["params"], np.arange(len(validation))
        batches = self._batches(validation, check, everything, np.zeros_like(everything))
        loss, hits = np.sum([validation_step(stage, params, frozen, batch) for batch in batches], 0).tolist()
        if not math.isfinite(loss):
            raise Diverged(
                f"Fine-tuning diverged in epoch {number + 1}. Lower learning_rate or thawed_share."
            )
        saved = {**saved, **jax.device_get({"params": params, "moments": jax.tree.leaves(state.moments)})}
        return saved, Epoch(float(state.score), hits / len(validation), loss / len(validation), rate, thawed)
