from dataclasses import replace

import jax
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data as photos

import scenejax as sj
from experiments.common.schema import to_config
from scenejax.apps.predict import label_files
from scenejax.apps.runs.protocol import Protocol
from scenejax.data.blank import blank_rows
from scenejax.model.fitted import as_validation

KEY = jax.random.key(0)
PIPELINE = sj.chain(small=sj.Shrink(8), head=sj.ELM(hidden=16, ridge=0.1))
CORNERS = np.random.default_rng(0).random((12, 3, 3), np.float32)
TEXTURES = [np.asarray(Image.fromarray(corners).resize((16, 16)), float) for corners in CORNERS]
TEXTURES = [(texture - texture.min()) / np.ptp(texture) for texture in TEXTURES]
LEVELS = {"dark": 1000, "bright": 2500}


def write_set(root, count=6, offset=0, levels=LEVELS):
    """Six bands, of which the fourth, third and second hold the scene."""
    for name, level in levels.items():
        (root / name).mkdir(parents=True)
        for number, texture in enumerate(TEXTURES[:count]):
            scene = offset + level + 900 * texture
            bands = np.stack([0 * scene + 9, scene, scene + 50, scene + 100, 60_000 - scene, 0 * scene + 7])
            tifffile.imwrite(
                root / name / f"{number}.tif",
                bands.astype(np.uint16),
                photometric="minisblack",
                planarconfig="separate",
            )
    return root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("bands"), offset=5000)


@pytest.fixture(scope="module")
def train(folder, private_cache):
    return Protocol(str(folder), bands="4, 3, 2").load()


@pytest.fixture(scope="module")
def model(train):
    return sj.fit(KEY, PIPELINE, train)


def test_a_set_has_one_linear_scale(train):
    values = np.stack([np.moveaxis(tifffile.imread(file)[[3, 2, 1]], 0, -1) for file in train.files])
    low, high = np.percentile(values, [0.5, 99.5])
    np.testing.assert_allclose(train.array(), np.clip((values - low) / (high - low), 0, 1), atol=0.01)


def test_a_given_test_split_has_no_say_in_the_scale(folder, train, tmp_path):
    both = sj.data.load(folder, test=write_set(tmp_path, offset=20_000), bands=(4, 3, 2))
    assert both.preparation == train.preparation


def test_the_model_keeps_its_bands_and_scale_on_every_route(model, train, tmp_path):
    sj.save(model, tmp_path / "model")
    loaded, dark = sj.load(tmp_path / "model"), write_set(tmp_path / "new", 3, 5000, {"dark": 1000})
    assert loaded.preparation == train.preparation
    files, expected = sorted(dark.glob("*/*")), model.scores(train)[6:9]
    arrays, alone = [tifffile.imread(file) for file in files], sj.data.load(dark, bands=[4, 3, 2])
    assert alone.preparation.scale != model.preparation.scale
    for inputs in (
        dark,
        arrays,
        np.stack(arrays),
        alone,
        sj.data.load(dark, preparation=loaded.preparation),
        sj.data.from_arrays(arrays, "aaa", bands=5),
        [loaded.preparation(file) for file in files],
    ):
        np.testing.assert_allclose(loaded.scores(inputs), expected, atol=1e-4)
    poor = model.scores(sj.data.degrade(train, 2))[6:9]
    np.testing.assert_allclose(loaded.scores(sj.data.degrade(alone, 2)), poor, atol=1e-4)
    np.testing.assert_array_equal(
        train.join(alone.relabelled(train.classes)).stored()[12:], train.stored()[6:9]
    )
    np.testing.assert_array_equal(as_validation(alone, train).stored(), train.stored()[6:9])
    assert [row.label for row in label_files(loaded, [str(dark)], 2)] == ["dark"] * 3
    assert sj.heat_map(loaded, files[0]).label == "dark"


def test_a_model_of_degraded_images_keeps_the_scale(train):
    poor = sj.data.augment(sj.data.degrade(train, 2), "haze")
    assert sj.fit(KEY, PIPELINE, poor).preparation == train.preparation


def test_a_set_of_many_bands_asks_for_them_once(folder):
    with pytest.raises(sj.InputError, match=r"^\S+tif: the image has 6 bands.*--bands 3,2,1.*$"):
        sj.data.load(folder)
    assert to_config(Protocol(bands="3,2,1")).bands == "3,2,1"


@pytest.mark.parametrize("bands", ["", "1,2", "0", "red", (1, 2, 3, 4), -1, 1.5])
def test_bad_bands_are_refused(bands, folder):
    with pytest.raises(sj.InputError, match="Name one band or three, counted from 1"):
        sj.data.load(folder, bands=bands)


def test_frames_whose_level_drifts_keep_their_contrast():
    offsets = np.random.default_rng(0).uniform(20_000, 40_000, 12)
    frames = [
        (offset + 300 * texture).astype(np.uint16) for offset, texture in zip(offsets, TEXTURES, strict=True)
    ]
    data = sj.data.from_arrays(frames, "ab" * 6)
    assert np.abs(data.array()[..., 0] - TEXTURES).mean() < 0.03
    np.testing.assert_allclose(data.preparation(frames[0] - 15_000), data.stored()[0], atol=1)


def test_classes_at_distant_levels_keep_both_their_order_and_their_contrast():
    frames = [
        (20_000 + 9000 * (n % 2) + 300 * texture).astype(np.uint16) for n, texture in enumerate(TEXTURES)
    ]
    shown = sj.data.from_arrays(frames, "ab" * 6).array()[..., 0]
    expected = 0.6 * np.array(TEXTURES) + 0.4 * (np.arange(12) % 2)[:, None, None]
    assert np.abs(shown - expected).mean() < 0.03


@pytest.mark.parametrize("drift", [-400, 250, 9000])
def test_a_frame_that_has_left_the_scale_keeps_its_contrast(drift):
    prepare = sj.data.from_arrays([29_000 + 300 * texture for texture in TEXTURES], "ab" * 6).preparation
    assert np.abs(prepare(29_000 + drift + 300 * TEXTURES[0])[..., 0] / 255 - TEXTURES[0]).mean() < 0.03


def test_8_bit_and_deep_images_suit_each_others_models(train):
    picture = np.round(255 * TEXTURES[0]).astype(np.uint8)[..., None]
    deep_model = replace(train.preparation, channels=1, bands=None)
    for same in (picture, picture / 255, picture * np.uint16(257)):
        np.testing.assert_array_equal(deep_model(same), picture)
    shallow_model = sj.data.from_arrays([picture, picture[::-1]], "ab").preparation
    assert shallow_model == sj.data.Preparation(size=16, channels=1)
    assert np.abs(shallow_model(29_000 + picture.astype(int)).astype(int) - picture).mean() < 3


def test_channels_first_arrays_are_read_rightly_or_refused():
    pictures = np.stack([photos.astronaut()[30 * n : 30 * n + 16, 200:216] for n in range(5)])
    first = np.moveaxis(pictures, -1, 1)
    data = sj.data.from_arrays(first, "ababa")
    np.testing.assert_array_equal(data.stored(), pictures)
    model = sj.fit(KEY, PIPELINE, data)
    for inputs in (first, list(first), jax.numpy.asarray(first)):
        np.testing.assert_allclose(model.scores(inputs), model.scores(pictures), atol=1e-5)
    assert len(model.predict(pictures[..., 0])) == 5
    with pytest.raises(sj.InputError, match="channels first, or 3 grey images"):
        model.predict(first[0])
    with pytest.raises(sj.InputError, match="has 6 bands"):
        model.predict(np.dstack(pictures[:2]))


def test_blank_images_are_found_and_calm_water_is_not():
    water = np.random.default_rng(0).normal((38, 62, 80), 0.5, (32, 32, 3)).round().astype(np.uint8)
    dark = np.random.default_rng(0).integers(0, 3, (32, 32), np.uint8)
    images = [water, Image.new("RGBA", (32, 32)), photos.camera(), Image.new("RGB", (9, 9), "teal"), dark]
    assert blank_rows(sj.data.from_arrays(images, "aaabb", size=32)).tolist() == [1, 3, 4]
