"""Stored models. Each folder was written once, by `sj.save`, and must never be written again."""

import json
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.methods.pretrained.trunks.catalog import TRUNKS, Trunk
from scenejax.methods.pretrained.trunks.convolutional import VGGBlock

HERE = Path(__file__).parent
Y, X = np.mgrid[:24, :24]
STRIPES = np.round(128 + 50 * np.sin(0.7 * np.stack([Y, X, X + Y]))).astype(np.uint8)
BLENDS = np.concatenate([STRIPES, STRIPES // 2 + np.roll(STRIPES, 1, 0) // 2])


@pytest.fixture
def tiny_backbone(monkeypatch):
    """Real weights are too large to store. This has random ones, and a kernel that became tiles."""
    blocks = VGGBlock((0,), 256), VGGBlock((1,), 8), VGGBlock((2,), 256)
    monkeypatch.setitem(TRUNKS, "tiny", Trunk(blocks, "", "", 0))


@pytest.mark.parametrize("recipe", ["mpso", "sparse", "restorers"])
def test_format_1_opens(recipe):
    model = sj.load(HERE / "format1" / recipe)
    assert model.predict(STRIPES) == ["across", "down", "slant"]
    expected = json.loads((HERE / "format1/scores.json").read_text())[recipe]
    np.testing.assert_allclose(model.scores(STRIPES), expected, atol=0.02)
    assert model.is_calibrated and model.assess(np.zeros((24, 24))).unfamiliar[0]


@pytest.mark.parametrize("recipe", ["auto", "fusion"])
def test_winograd_tiles_of_format_1_become_plain_kernels(recipe, tiny_backbone, tmp_path):
    assert '"tiles"' in (HERE / "format1" / recipe / "model.json").read_text()
    model = sj.load(HERE / "format1" / recipe)
    expected = json.loads((HERE / "format1/probabilities.json").read_text())[recipe]
    np.testing.assert_allclose(model.assess(BLENDS).probabilities, expected, atol=0.01)
    assert model.predict(BLENDS) == [model.classes[label] for label in np.argmax(expected, 1)]

    sj.save(model, tmp_path)
    assert '"tiles"' not in (tmp_path / "model.json").read_text()
    chex.assert_trees_all_equal(sj.load(tmp_path), model)
    chex.assert_tree_all_finite(jax.jit(jax.grad(lambda m: m.apply(BLENDS[..., None] / 255).sum()))(model))


def test_format_2_opens(tiny_backbone):
    expected = json.loads((HERE / "format1/probabilities.json").read_text())["auto"]
    np.testing.assert_allclose(sj.load(HERE / "format2").assess(BLENDS).probabilities, expected, atol=0.01)
