from dataclasses import replace

import jax
import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

import scenejax as sj
from scenejax.methods.restore.fidelity import mean_psnr

KEY = jax.random.key(0)
SMALL = sj.SRCNN(size1=5, size3=3, count1=16, count2=8, steps=300, learning_rate=1e-2, scale=2)


@pytest.mark.parametrize("teacher", ["sharp originals", "own pairs", "photos"])
def test_restoring_beats_bicubic(teacher, demo, tmp_path):
    train, stage = demo[0], SMALL
    if teacher == "sharp originals":
        # Its own scale is wrong on purpose: the originals must take precedence.
        train, stage = sj.data.degrade(train, 2), replace(SMALL, scale=8)
    if teacher == "photos":
        Image.fromarray(photos.coffee()).save(tmp_path / "coffee.png")
        Image.fromarray(photos.camera()).save(tmp_path / "camera.png")
        train, stage = train.map(jax.numpy.zeros_like), replace(SMALL, photos=tmp_path)
    poor = sj.data.degrade(demo[1], 2)
    assert stage.score(stage.fit(KEY, train)[0], poor) > mean_psnr(poor) + 0.3


def test_an_untrained_network_leaves_sharp_input_sharp(demo):
    stage, images = replace(SMALL, steps=0), demo[2].array(np.arange(8))
    assert np.abs(stage.apply(stage.fit(KEY, demo[0])[0], images) - images).max() < 0.03


def test_colour_keeps_its_chroma_and_gets_the_luminance_of_grey(demo):
    state, _ = SMALL.fit(KEY, demo[0])
    colour = (0.3 + 0.4 * photos.astronaut()[None, 100:148, 200:248] / 255).astype(np.float32)
    restored = SMALL.apply(state, colour)
    assert np.abs(restored - colour).max() > 0.02
    np.testing.assert_allclose(np.diff(restored), np.diff(colour), atol=1.1 / 255)
    np.testing.assert_allclose(
        sj.ops.luminance(restored), SMALL.apply(state, sj.ops.luminance(colour)), atol=1.1 / 255
    )


def test_the_papers_sgd_without_a_residual_learns(demo):
    stage = replace(SMALL, optimizer="sgd", residual=False, learning_rate=0.1)
    before, after = (stage.score(replace(stage, steps=n).fit(KEY, demo[0])[0], demo[1]) for n in (0, 300))
    assert after > before + 3


def test_a_folder_without_large_photos_is_refused(stripes, stripes_folder):
    with pytest.raises(sj.InputError, match="no photo of at least"):
        replace(SMALL, photos=stripes_folder).fit(KEY, stripes[0])
