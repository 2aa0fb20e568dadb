"""Writes reference.json from timm, and prints how far our float32 features are from all of timm's.

Run from the checkout, with the bench extra installed: python -m tests.methods.pretrained.make_reference
"""

import json
from pathlib import Path

import jax
import numpy as np
from PIL import Image
from skimage import data

import scenejax as sj
from scenejax.methods.pretrained.trunks.catalog import TRUNKS

KEPT = 24


def photos():
    resized = [Image.fromarray(photo).resize((224, 224)) for photo in (data.astronaut(), data.chelsea())]
    return np.stack(resized).astype(np.float32) / 255


def some_of(features):
    return features[:, np.linspace(0, features.shape[1] - 1, KEPT).astype(int)]


def our_features(name, precision="float32"):
    backbone = sj.Backbone(name, precision=precision)
    return np.asarray(jax.jit(backbone.apply)(backbone.fit(jax.random.key(0), None)[0], photos()))


def timm_features(name):
    import timm
    import torch

    trunk = TRUNKS[name]
    options = {"img_size": 224} if trunk.has_class_token else {}
    model = timm.create_model(
        f"hf_hub:{trunk.repository}@{trunk.revision}", pretrained=True, **options
    ).eval()
    normalised = (photos() - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.inference_mode():
        output = model.forward_features(torch.tensor(normalised).float().permute(0, 3, 1, 2)).numpy()
    if trunk.has_class_token:
        return np.concatenate([output[:, 0], output[:, 1:].mean(1)], 1)
    return output.mean((1, 2) if name == "swin_t" else (2, 3))


if __name__ == "__main__":
    reference = {}
    for name in TRUNKS:
        expected = timm_features(name)
        errors = [
            np.linalg.norm(our_features(name, p) - expected) / np.linalg.norm(expected)
            for p in ("float32", "bfloat16")
        ]
        print(f"{name}: relative error {errors[0]:.1e} in float32, {errors[1]:.1e} in bfloat16", flush=True)
        reference[name] = [[float(f"{value:.7g}") for value in row] for row in some_of(expected)]
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(rows)}" for name, rows in reference.items())
    Path(__file__).with_name("reference.json").write_text(f"{{\n{lines}\n}}\n")
