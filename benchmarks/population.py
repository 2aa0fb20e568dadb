"""Training a population of three-block networks, beside PyTorch training them one by one.

Both sides run 5×5×16, 3×3×32, 3×3×64 with max pooling, batch norm and AdamW, on batches of 25 grey 64×64
images. Ours also augments each batch; the peer is spared that.
"""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
import torch
from torch import nn

import scenejax as sj
from benchmarks.measure import Row, median_seconds, seconds
from scenejax.runtime.population import on_accelerator, population_layout, run_calls, share
from scenejax.stages.trained import train_population

NETWORK = sj.DCNN(depth=3, width=16, kernel=5, stride=1, optimizer="adam", steps=100)


def train_ours(data: sj.Data, rates: list[float], steps: int) -> object:
    """The calls that the search makes for one group of shapes."""
    layout, static = population_layout(), NETWORK.static()
    examples = share(static.examples(data), layout)
    networks = [replace(NETWORK, learning_rate=rate, steps=steps) for rate in rates]

    def train(some: list[sj.DCNN]) -> object:
        states = [network.init(jax.random.key(0), data, static) for network in some]
        return train_population(static, states, examples, steps, layout)

    return run_calls(train, layout.calls(networks), layout)


def train_peer(data: sj.Data, rates: list[float], steps: int) -> float:
    device = "cuda" if on_accelerator() else "cpu"
    torch.backends.cudnn.benchmark = True
    images = torch.tensor(data.array(), device=device).permute(0, 3, 1, 2)
    labels = torch.tensor(data.labels, device=device).long()
    for rate in rates:
        layers, channels = [], 1
        for width, size in zip(NETWORK.net.widths, (5, 3, 3), strict=True):
            convolution = nn.Conv2d(channels, width, size, padding=size // 2, bias=False)
            layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels = width
        head = [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4 * channels, len(data.classes))]
        network = nn.Sequential(*layers, *head).to(device, memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(
            network.parameters(), rate, weight_decay=NETWORK.weight_decay, fused=True
        )
        for rows in torch.randint(len(data), (steps, NETWORK.batch_size), device=device):
            batch = images[rows].contiguous(memory_format=torch.channels_last)
            loss = nn.functional.cross_entropy(network(batch), labels[rows], label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return loss.item()


def run() -> Iterator[Row]:
    data = sj.data.load("demo", size=64).cached()
    peer = f"PyTorch {torch.__version__.partition('+')[0]} channels_last"
    for particles, steps in [(8, 100), (40, 200)] if on_accelerator() else [(8, 100)]:
        rates = np.geomspace(1e-3, 1e-2, particles).tolist()
        sides = [
            lambda train=train, r=rates, s=steps: train(data, r, s) for train in (train_ours, train_peer)
        ]
        case = f"{particles} particles × {steps} steps"
        if particles == 8:
            yield Row(f"{case}, first call with compilation", peer, seconds(sides[0]), seconds(sides[1]))
        ours, theirs = median_seconds(*sides, rounds=3 if particles == 8 else 1)
        yield Row(case, peer, ours, theirs)
