"""Each backbone beside timm with `channels_last`: seconds for one batch, once both are warm.

Ours goes through `Backbone.transform` with the cache off, from 8-bit images to pooled features. The peer gets
a tensor that is already normalised.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import torch

import scenejax as sj
from benchmarks.inputs import timm_model
from benchmarks.measure import Row, median_seconds
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.runtime.population import on_accelerator

PRECISIONS = ("float32", "bfloat16")


def run_peer(model: torch.nn.Module, batch: torch.Tensor) -> float:
    with torch.inference_mode():
        return model.forward_features(batch).float().mean().item()


def run(demo: bool) -> Iterator[Row]:
    photos = replace(sj.data.load("demo", size=224), reusable=False)
    for name in TRUNKS:
        ours, peers, model = [], [], timm_model(name, demo)
        for precision in PRECISIONS:
            backbone = sj.Backbone(name, precision=precision)
            ours.append(
                partial(backbone.transform, jax.device_put(backbone.fit(jax.random.key(0), photos)[0]))
            )
            place = {"device": "cuda" if on_accelerator() else "cpu", "dtype": getattr(torch, precision)}
            peers.append((deepcopy(model).to(**place, memory_format=torch.channels_last), place))
        for count in (1,) if demo and not on_accelerator() else (1, 32):
            pixels = photos.sample(count).stored().repeat(3, -1)
            data, tensor = (
                replace(photos.sample(count), inputs=pixels),
                torch.tensor(pixels / np.float32(255)),
            )
            sides: list[partial] = [partial(transform, data) for transform in ours]
            sides += [
                partial(run_peer, model, tensor.permute(0, 3, 1, 2).to(**place)) for model, place in peers
            ]
            median_seconds(*sides, rounds=1)
            own_float32, own_default, float32, bfloat16 = median_seconds(
                *sides, rounds=7 if count == 1 else 1
            )
            case = f"{name}, batch {count}"
            yield Row(f"{case}, our default (bfloat16)", "timm float32", own_default, float32)
            yield Row(f"{case}, our default (bfloat16)", "timm bfloat16", own_default, bfloat16)
            yield Row(f"{case}, our float32", "timm float32", own_float32, float32)
