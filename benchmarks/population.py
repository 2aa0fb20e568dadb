"""Training populations, beside PyTorch with `channels_last`: one by one, and through `torch.func.vmap`.

All sides run in float32 with AdamW. Ours also augments or crops each batch; the peer is spared that. The
share of the peak compares the arithmetic of the convolutions with what a large matrix product reaches in JAX.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor, func, nn

import scenejax as sj
from benchmarks.measure import Row, cold_and_warm, median_seconds, timed
from benchmarks.peers import networks
from scenejax.runtime.population import on_accelerator, population_layout, run_calls, share
from scenejax.stages.trained import train_population

Stage = sj.DCNN | sj.SRCNN

PATCH = 24
# Each network, the side of its images, and on a CPU its particles and steps.
CASES: dict[str, tuple[Stage, int, int, int]] = {
    "DCNN 16-32, 32×32": (sj.DCNN(depth=2, width=16, stride=1, optimizer="adam"), 32, 8, 300),
    "DCNN 16-32-64, 64×64": (sj.DCNN(depth=3, width=16, stride=1, optimizer="adam"), 64, 4, 160),
    "DCNN 32-64-128-256, 128×128": (sj.DCNN(optimizer="adam"), 128, 2, 60),
    "SRCNN 9-1-5, 64 and 32": (sj.SRCNN(), 64, 4, 200),
    "SRCNN 7-3-5, 32 and 16": (sj.SRCNN(size1=7, size2=3, count1=32, count2=16), 64, 4, 200),
}


def train_ours(stage: Stage, data: sj.Data, rates: list[float]) -> object:
    """The calls that the search makes for one group of shapes."""
    layout, static = population_layout(len(rates), stage.step_bytes(data.shape)), stage.static()
    examples = share(static.examples(data), layout)

    def train(some: list[float]) -> object:
        states = [replace(stage, learning_rate=rate).init(jax.random.key(0), data, static) for rate in some]  # type: ignore[arg-type]
        return train_population(static, states, examples, stage.steps, layout)

    return run_calls(train, layout.calls(rates))


class Peer:
    """The same training in PyTorch. An SRCNN gets patches that are already cut."""

    def __init__(self, stage: Stage, data: sj.Data, rates: list[float]) -> None:
        self.stage, self.rates = stage, rates
        self.inputs, self.targets = networks.as_tensors(data)
        self.loss: Callable = partial(nn.functional.cross_entropy, label_smoothing=0.1)
        if isinstance(stage, sj.DCNN):
            self.network: Callable = partial(networks.dcnn, stage, data.shape[-1], len(data.classes))
        else:
            side = PATCH + 2 * stage.net.margin
            self.inputs, self.targets = (self.inputs[..., :n, :n].contiguous() for n in (side, PATCH))
            self.network, self.loss = (
                lambda keep_statistics: networks.srcnn(stage),
                nn.functional.mse_loss,
            )

    def batches(self, *particles: int) -> Tensor:
        shape = (self.stage.steps, *particles, self.stage.batch_size)
        return torch.randint(len(self.inputs), shape, device=networks.DEVICE)

    def one_by_one(self) -> float:
        for rate in self.rates:
            network = self.network(keep_statistics=True)
            optimizer = torch.optim.AdamW(network.parameters(), rate, fused=True)
            for rows in self.batches():
                batch = self.inputs[rows].contiguous(memory_format=torch.channels_last)
                (loss := self.loss(network(batch), self.targets[rows])).backward()
                optimizer.step()
                optimizer.zero_grad()
        return loss.item()

    def vmapped(self) -> float:
        """It is spared running statistics, and a rate for each particle."""
        members = [self.network(keep_statistics=False) for _ in self.rates]
        weights, _ = func.stack_module_state(members)
        optimizer = torch.optim.AdamW(weights.values(), self.rates[0], fused=True)

        def loss_of(own: dict[str, Tensor], inputs: Tensor, targets: Tensor) -> Tensor:
            return self.loss(func.functional_call(members[0], own, inputs), targets)

        for rows in self.batches(len(members)):
            (loss := func.vmap(loss_of)(weights, self.inputs[rows], self.targets[rows]).sum()).backward()
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    def operations(self) -> float:
        """Of all steps of all particles, as PyTorch counts them."""
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            self.network(keep_statistics=True)(self.inputs[: self.stage.batch_size]).sum().backward()
        return counter.get_total_flops() * self.stage.steps * len(self.rates)


def matmul_peak() -> float:
    """Operations a second."""
    side = 8192 if on_accelerator() else 2048
    matrix: Any = jax.numpy.ones((side, side))
    return 2 * side**3 / min(timed(lambda: matrix @ matrix).seconds for _ in range(8))


def run(demo: bool) -> Iterator[Row]:
    peak = matmul_peak()
    for name, (stage, side, particles, steps) in CASES.items():
        particles, steps = (40, 200) if on_accelerator() else (2, 20) if demo else (particles, steps)
        stage, data = (
            replace(stage, steps=steps),
            sj.data.degrade(sj.data.load("demo", side).sample(500), 2).cached(),
        )
        rates = np.geomspace(1e-3, 1e-2, particles).tolist()
        ours, peer = partial(train_ours, stage, data, rates), Peer(stage, data, rates)
        first = {cache: each.seconds for cache, each in cold_and_warm(ours).items()}
        compiled, one_by_one = median_seconds(ours, peer.one_by_one)
        vmapped = min(timed(peer.vmapped).seconds for _ in range(1 + on_accelerator()))

        floor, case = peer.operations() / peak, f"{name}, {particles} × {steps} steps"
        rows = [
            (state, own, "one by one", one_by_one) for state, own in (first | {"compiled": compiled}).items()
        ]
        for state, own, way, theirs in [*rows, ("compiled", compiled, "vmap", vmapped)]:
            shares = floor / own, floor / theirs
            yield Row(
                f"{case}, {state}", f"{networks.NAME}, {way}", own, theirs, "share of the peak", *shares
            )
