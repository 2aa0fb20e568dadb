import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from scenejax import ops
from scenejax.ops.augment import crop_patches, enlarge_crops, fixed_boxes, mixup, random_view
from scenejax.ops.pixels import standardize

PHOTO = data.camera()[100:196, 200:290].astype(np.float32) / 255


def pillow_resize(pixels, height, width):
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("shape", [(32, 30), (200, 111)])
def test_resize_equals_pillow(shape):
    ours = ops.resize(PHOTO[None, ..., None], *shape)[0, ..., 0]
    np.testing.assert_allclose(ours, pillow_resize(PHOTO, *shape), atol=1e-4)


def test_lower_resolution_equals_shrinking_and_enlarging_in_pillow():
    small = (np.round(pillow_resize(PHOTO, 32, 30).clip(0, 1) * 255) / 255).astype(np.float32)
    ours = ops.lower_resolution(PHOTO[None, ..., None], 3)[0, ..., 0]
    np.testing.assert_allclose(ours, pillow_resize(small, 96, 90).clip(0, 1), atol=1.5 / 255)


def test_luminance_equals_pillow():
    photo = data.astronaut()[:64, :64]
    expected = np.asarray(Image.fromarray(photo).convert("L"))
    np.testing.assert_allclose(ops.luminance(photo.astype(np.float32))[..., 0], expected, atol=0.51)


def test_psnr_equals_scikit_image():
    noisy = PHOTO + np.random.default_rng(0).normal(0, 0.05, PHOTO.shape).astype(np.float32)
    ours = ops.psnr(noisy[None, ..., None], PHOTO[None, ..., None])[0]
    assert float(ours) == pytest.approx(peak_signal_noise_ratio(PHOTO, noisy, data_range=1), abs=1e-3)


def test_a_blank_image_standardizes_to_zeros():
    np.testing.assert_allclose(standardize(np.full((1, 4, 4, 1), 0.5, np.float32)), 0, atol=1e-4)


def test_random_views_are_crops_of_the_asked_size_and_half_are_mirrored():
    ramp = np.broadcast_to(np.linspace(0, 1, 40, dtype=np.float32)[None, None, :, None], (200, 30, 40, 3))
    views = np.asarray(random_view(jax.random.key(0), ramp, 0.6))
    spans = views[:, 0, -1, 0] - views[:, 0, 0, 0]
    assert 0.5 < np.abs(spans).min() < 0.65
    assert np.abs(spans).max() <= 1 + 1e-6
    assert 0.4 < (spans < 0).mean() < 0.6


def test_patches_repeat_the_edge():
    images = np.arange(50).reshape(2, 5, 5, 1)
    patch = crop_patches(jax.numpy.asarray(images), np.array([1]), np.array([[-1, 3]]), 4)[0, ..., 0]
    np.testing.assert_array_equal(patch, np.pad(images[1, ..., 0], 2, "edge")[1:5, 5:9])


def test_fixed_views_equal_pillows_crops():
    boxes = fixed_boxes(0.75, mirror=True)
    views = enlarge_crops(np.broadcast_to(PHOTO[None, ..., None], (12, *PHOTO.shape, 1)), boxes)[..., 0]
    np.testing.assert_allclose(views[:2], [PHOTO, PHOTO[:, ::-1]], atol=1e-4)
    centre = Image.fromarray(PHOTO).resize((90, 96), Image.Resampling.BILINEAR, (11.25, 12, 78.75, 84))
    np.testing.assert_allclose(views[2], centre, atol=1e-4)
    assert len(np.unique(boxes, axis=0)) == 12


def test_mixup_blends_images_and_targets_alike():
    targets = np.eye(6, dtype=np.float32)
    images, mixed = mixup(jax.random.key(0), jnp.reshape(targets, (6, 2, 3, 1)), jnp.asarray(targets), 0.5)
    np.testing.assert_allclose(images.reshape(6, 6), mixed)
    np.testing.assert_allclose(mixed.sum(1), 1, atol=1e-6)
    assert ((np.diag(mixed) >= 0.5) & (np.diag(mixed) < 1)).all()
