import io

import cv2
import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data as photos

import scenejax as sj
from scenejax.methods.restore import filtering as filters
from scenejax.methods.restore import patch_regression
from scenejax.ops.resample import gaussian_blur

KEY = jax.random.key(0)
COLOUR = photos.astronaut()[:136, 100:412]
GREY = photos.camera()[60:196, 100:412, None]


def levels(stage, pixels):
    return np.round(255 * np.asarray(jax.jit(stage.apply)({}, pixels[None] / np.float32(255)))[0])


def error(a, b):
    return float(np.sqrt(np.mean((np.float32(a) - np.float32(b)) ** 2)))


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_bilateral_is_within_one_level_of_opencv_across_tiles(pixels):
    theirs = np.atleast_3d(cv2.bilateralFilter(pixels, 7, 0.2 * 255, 1.5))
    assert np.abs(levels(sj.Bilateral(), pixels) - theirs).max() <= 1


def test_clahe_is_within_one_level_of_opencv():
    pixels = photos.camera()[..., None]
    difference = np.abs(levels(sj.CLAHE(), pixels)[..., 0] - cv2.createCLAHE(3, (8, 8)).apply(pixels))
    assert difference.max() <= 1


def test_the_guided_filter_equals_its_formula():
    guide, source = GREY[..., 0] / 255, COLOUR[..., 0] / 255

    def mean(x):
        return ndimage.uniform_filter(x, 9)

    slope = (mean(guide * source) - mean(guide) * mean(source)) / (mean(guide**2) - mean(guide) ** 2 + 0.01)
    expected = mean(slope) * guide + mean(mean(source) - slope * mean(guide))
    ours = filters.guided_filter(*(np.float32(x)[None, :, :, None] for x in (guide, source)), 4, 0.01)
    np.testing.assert_allclose(ours[0, 8:-8, 8:-8, 0], expected[8:-8, 8:-8], atol=1e-4)


def test_gaussian_blur_equals_scipy():
    expected = ndimage.gaussian_filter(COLOUR / 255, (2, 2, 0))
    np.testing.assert_allclose(
        gaussian_blur(COLOUR / np.float32(255), 2)[10:-10, 10:-10], expected[10:-10, 10:-10], atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "restorer"),
    [("haze", sj.Dehaze()), ("noise", sj.Bilateral(sigma_color=0.6)), ("low_light", sj.CLAHE())],
)
def test_each_filter_undoes_much_of_its_degradation(name, restorer):
    sharp = photos.coffee()[::2, ::2]
    poor = np.round(255 * sj.ops.degrade_images(KEY, sharp[None] / np.float32(255), name, 0.6)[0]).astype(
        np.uint8
    )
    assert error(levels(restorer, poor), sharp) < 0.75 * error(poor, sharp)


@pytest.mark.parametrize("name", sj.ops.DEGRADATIONS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_degradations_grow_with_strength_and_ignore_the_rest_of_the_batch(name, pixels):
    images = np.stack([pixels[:45, :50], pixels[60:105, :50]]) / np.float32(255)
    degrade = jax.jit(sj.ops.degrade_images, static_argnums=(2, 3))
    none, mild, strong = (np.asarray(degrade(KEY, images, name, strength)) for strength in (0, 0.3, 1))
    assert error(none, images) == 0 < error(mild, images) < error(strong, images)
    assert strong.shape == images.shape and 0 <= strong.min() <= strong.max() <= 1
    np.testing.assert_array_equal(degrade(KEY, images[::-1], name, 1)[::-1], strong)


def test_the_seed_decides_the_noise():
    first, second = (
        sj.ops.degrade_images(jax.random.key(n), GREY[None] / np.float32(255), "noise", 1) for n in (0, 1)
    )
    assert error(first, second) > 0.1


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_simulated_jpeg_is_close_to_real_jpeg(pixels):
    Image.fromarray(pixels.squeeze()).save(content := io.BytesIO(), "jpeg", quality=5, subsampling=0)
    real = np.atleast_3d(Image.open(content))
    ours = 255 * sj.ops.degrade_images(KEY, pixels[None] / np.float32(255), "jpeg", 1)[0]
    assert error(ours, real) < 0.25 * error(pixels, real)


@pytest.mark.parametrize("scale", [2, 3])
def test_patches_that_are_predicted_exactly_rebuild_the_sharp_image(scale):
    poor, sharp = np.random.default_rng(0).random((2, 1, 10 * scale, 12 * scale, 1), np.float32)
    windows, details = patch_regression.training_patches(poor, sharp, scale)
    np.testing.assert_array_equal(windows[1], poor[0, : 5 * scale, scale : 6 * scale].ravel())
    basis = patch_regression.gradient_basis(scale)
    scaled = details / np.linalg.norm(windows @ basis, axis=1, keepdims=True)
    inner = slice(3 * scale, -3 * scale)
    rebuilt = patch_regression.restore_patches(poor, scale, basis, lambda features: scaled)
    np.testing.assert_allclose(rebuilt, sharp[:, inner, inner], atol=1e-5)
