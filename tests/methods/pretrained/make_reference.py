"""Writes reference.json from timm and transformers, and prints how far our features are from theirs.

Run from the checkout, with the bench extra installed: python -m tests.methods.pretrained.make_reference
"""

import json
from pathlib import Path

import jax
import numpy as np
from PIL import Image
from skimage import data

import scenejax as sj
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS

KEPT = 24
TEXTS = ["a photo of a cat.", "an aerial photo of a car park, 森林."]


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


def siglip_embeddings():
    """Of the photos, with the mean of their tokens; and of the texts, at unit length."""
    import torch
    from transformers import AutoTokenizer, SiglipModel

    source = {"pretrained_model_name_or_path": TRUNKS[SIGLIP].repository, "revision": TRUNKS[SIGLIP].revision}
    model, tokenizer = SiglipModel.from_pretrained(**source).eval(), AutoTokenizer.from_pretrained(**source)
    ids = tokenizer(TEXTS, padding="max_length", max_length=64, return_tensors="pt").input_ids
    with torch.inference_mode():
        seen = model.vision_model(torch.tensor(photos() * 2 - 1).permute(0, 3, 1, 2))
        read = torch.nn.functional.normalize(model.text_model(ids).pooler_output)
    return torch.cat([seen.pooler_output, seen.last_hidden_state.mean(1)], 1).numpy(), read.numpy()


def rounded(features):
    return [[float(f"{value:.7g}") for value in row] for row in some_of(features)]


if __name__ == "__main__":
    images, texts = siglip_embeddings()
    reference = {"texts": rounded(texts)}
    for name in TRUNKS:
        expected = images if name == SIGLIP else timm_features(name)
        errors = [
            np.linalg.norm(our_features(name, p) - expected) / np.linalg.norm(expected)
            for p in ("float32", "bfloat16")
        ]
        print(f"{name}: relative error {errors[0]:.1e} in float32, {errors[1]:.1e} in bfloat16", flush=True)
        reference[name] = rounded(expected)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(rows)}" for name, rows in reference.items())
    Path(__file__).with_name("reference.json").write_text(f"{{\n{lines}\n}}\n")
