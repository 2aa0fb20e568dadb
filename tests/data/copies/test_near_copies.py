import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from skimage import data as samples

import scenejax as sj
from benchmarks.near_copies import KINDS, combined, cropped, recall
from scenejax.data.copies import near_copies


@pytest.fixture(scope="module")
def photos():
    """The quarters of four photos. They are not square."""
    wholes = samples.astronaut(), samples.chelsea(), samples.coffee(), samples.immunohistochemistry()
    return [
        Image.fromarray(quarter).resize((160, 120))
        for whole in wholes
        for half in np.array_split(whole, 2)
        for quarter in np.array_split(half, 2, 1)
    ]


def groups_of(images, size=None, groups=None):
    """Groups are numbered in the order in which they first occur."""
    names = sj.data.from_arrays(images, [0] * len(images), groups, size).groups.tolist()
    return [list(dict.fromkeys(names)).index(name) for name in names]


@pytest.mark.parametrize(("size", "mode"), [(32, "L"), (64, "RGB"), (256, "RGB")])
@pytest.mark.parametrize("kind", KINDS)
def test_each_photo_forms_one_group_with_its_copies(photos, kind, size, mode):
    random, (first, other) = np.random.default_rng(0), KINDS[kind]
    images = [edit(photo.convert(mode), random) for photo in photos for edit in (first, other, other)]
    assert groups_of(images, size) == np.repeat(range(16), 3).tolist()


def test_all_eight_symmetries_and_shifted_shots_are_copies(photos):
    turns = [photos[0], *(photos[0].transpose(turn) for turn in Image.Transpose)]
    burst = [photos[5].crop((x, y, x + 140, y + 105)) for x, y in [(0, 0), (3, 9), (20, 2), (11, 15)]]
    assert groups_of(turns + burst) == [0] * 8 + [1] * 4


def test_two_clusters_of_many_copies_are_joined(photos):
    random = np.random.default_rng(0)
    shots = photos[0], cropped(photos[0], random).resize(photos[0].size)
    images = [
        np.asarray(shot) // 2 + random.integers(4, size=(120, 160, 3), dtype=np.uint8) for shot in shots * 15
    ]
    assert groups_of([*images, photos[1]]) == [0] * 30 + [1]


def test_an_object_on_a_plain_background(photos):
    objects = [Image.new("RGB", (128, 128), "white") for _ in range(8)]
    for image, photo in zip(objects, photos, strict=False):
        image.paste(photo.resize((56, 56)), (36, 36))
    assert groups_of(objects + [image.rotate(90).resize((100, 100)) for image in objects]) == [*range(8)] * 2


def test_a_horizon_has_enough_detail():
    random, rows = np.random.default_rng(0), np.arange(64)[:, None]
    bands = [40 * np.sin(rows / 3 + phase) for phase in range(6)]
    images = [np.uint8(128 + band + gaussian_filter(random.normal(0, 12, (64, 64)), 1)) for band in bands]
    assert groups_of(images + [image[:, ::-1] for image in images]) == [*range(6)] * 2


def test_copies_are_found_through_the_index_of_a_large_set():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(150, 48, 48)), (0, 1.2, 1.2))
    images = (128 + 120 * noise).clip(0, 255).astype(np.uint8)
    assert groups_of([*images, *(np.rot90(image[4:, :44]) for image in images)]) == [*range(150)] * 2


@pytest.mark.parametrize(("size", "colour"), [(16, False), (24, False), (32, True), (64, True)])
def test_stripes_are_different_images(tmp_path, write_classes, size, colour):
    assert len(set(sj.data.load(write_classes(tmp_path, size=size, colour=colour)).groups)) == 60


@pytest.mark.parametrize("shared", ["nothing", "watermark", "frame", "bars", "vignette"])
def test_nearly_flat_images_are_not_joined_by_what_they_share(shared):
    random, images = np.random.default_rng(0), []
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    for level in range(60, 180, 4):
        sea = level + 10 * gaussian_filter(random.normal(size=(96, 96)), 2)
        image = Image.fromarray(np.uint8(sea * (1 - 0.4 * (x**2 + y**2) * (shared == "vignette"))))
        draw = ImageDraw.Draw(image)
        if shared == "watermark":
            draw.text((8, 36), "SAMPLE", fill=230, font_size=20)
        for box in {"frame": [(0, 0, 95, 95)], "bars": [(-9, 0, 104, 17), (-9, 78, 104, 95)]}.get(shared, ()):
            draw.rectangle(box, outline=0, width=9)
        images.append(image)
    assert groups_of(images) == list(range(30))


def test_blank_images_are_not_near_copies():
    assert groups_of([np.full((8, 8), level, np.uint8) for level in (0, 1, 128, 255, 0)]) == [0, 1, 2, 3, 0]


def test_near_copies_link_given_groups_and_leave_the_declared_ones(photos):
    images = [photos[0], photos[1], photos[1].rotate(180), photos[2], photos[3]]
    data = sj.data.from_arrays(images, "ababa", groups="xxyyz")
    assert len(set(data.groups[:4])) == 1 and data.groups[4] != data.groups[0]
    assert data.declared_groups.tolist() == [
        min(data.digests[a:b]) for a, b in [(0, 2)] * 2 + [(2, 4)] * 2 + [(4, 5)]
    ]


def test_one_search_serves_any_order_and_check_and_a_damaged_entry_heals(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path))
    searches, search = [], near_copies.search_thumbnails
    monkeypatch.setattr(
        near_copies, "search_thumbnails", lambda thumbnails: searches.append(1) or search(thumbnails)
    )
    images = [*photos[:3], combined(photos[0], np.random.default_rng(0))]
    assert groups_of(images, 64) == groups_of(images[::-1], 64) == [0, 1, 2, 0]
    found = {f.kind: f.cases for f in sj.data.check(sj.data.from_arrays(images, "aabb", size=64)).findings}
    assert found["near"] == found["near_with_two_labels"] == ["image 0 and image 3"]
    assert len(searches) == 1
    next(tmp_path.rglob("pairs.json")).write_text("[[")
    assert [groups_of(images, 64) for _ in range(3)] == [[0, 1, 2, 0]] * 3
    assert len(searches) == 3


def test_no_tile_of_the_demo_set_is_dropped(demo):
    assert demo[0].dropped == 0 and sum(map(len, demo)) == 1792


def real_photos(name, pattern):
    files = sorted(Path(os.environ.get("SCENEJAX_DATA", "unset"), name).glob(pattern))
    if not files:
        pytest.skip(f"SCENEJAX_DATA is unset, or holds no {name}")
    return files


def test_recall_on_real_photos():
    photos = [Image.open(file).convert("RGB") for file in real_photos("aid150", "*/*")[::100]]
    assert min(recall(photos, [], 150).values()) >= 0.96


@pytest.mark.parametrize(("name", "pattern"), [("aid150", "[Dd]esert/*"), ("eurosat", "SeaLake/*")])
def test_deserts_and_seas_stay_apart(name, pattern):
    files = real_photos(name, pattern)
    assert len(set(groups_of(files))) == len(files)
