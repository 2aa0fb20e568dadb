import shutil

import numpy as np
import pytest
from PIL import Image

import scenejax as sj
from scenejax.data.images import cache as image_cache
from scenejax.data.sets import demo as demo_set
from scenejax.runtime.run_folder import claim


def test_loads_labels_and_pixels(stripes_folder):
    data = sj.data.load(stripes_folder)
    assert (data.classes, data.shape, len(data)) == (("across", "down", "slant"), (24, 24, 1), 90)
    for row in (0, 45, 89):
        assert data.names[row].startswith(data.classes[data.labels[row]])
        np.testing.assert_array_equal(
            data.stored()[row, ..., 0], Image.open(stripes_folder / data.names[row])
        )


def test_junk_is_ignored_and_odd_files_are_read_once(tmp_path, write_classes):
    root = write_classes(tmp_path / "set", count=2)
    for junk in (
        ".DS_Store",
        "notes.txt",
        "down/._00.png",
        "down/Thumbs.db",
        "__MACOSX/down/x.png",
        ".ipynb/a.png",
    ):
        (root / junk).parent.mkdir(parents=True, exist_ok=True)
        (root / junk).write_text("junk")
    (root / "empty").mkdir()
    (root / "down/deep").mkdir()
    (root / "down/00.png").rename(root / "down/deep/é 森.JPG")
    (root / "down/deep/loop").symlink_to(root / "down")
    (root / "down/up").symlink_to(root)
    data = sj.data.load(root)
    assert (data.classes, len(data)) == (("across", "down", "slant"), 6)


def test_given_splits_match_classes_by_name(tmp_path, write_classes):
    write_classes(tmp_path / "Train", count=4)
    write_classes(tmp_path / "valid", count=2, seed=1)
    write_classes(tmp_path / "TEST", classes=("Slant",), count=3, seed=2)
    train, validation, test = sj.data.split(sj.data.load(tmp_path))
    assert (len(train), len(validation)) == (12, 6)
    assert [test.classes[label] for label in test.labels] == ["slant"] * 3


def test_a_class_may_be_called_train(tmp_path, write_classes):
    data = sj.data.load(write_classes(tmp_path, classes=("bus", "train"), count=2))
    assert (data.classes, data.splits) == (("bus", "train"), None)


def test_one_colour_file_makes_the_set_colour(tmp_path, write_classes):
    write_classes(tmp_path, count=2)
    Image.new("RGB", (50, 9), (200, 10, 10)).save(tmp_path / "down/red.png")
    assert sj.data.load(tmp_path).shape == (24, 24, 3)


def test_images_are_decoded_once_and_again_after_a_change_or_damage(tmp_path, write_classes, monkeypatch):
    root, decodes, decode = write_classes(tmp_path, count=2), [], image_cache._decode_into
    monkeypatch.setattr(image_cache, "_decode_into", lambda *a: decodes.append(decode(*a)))
    sj.data.load(root), sj.data.load(root)
    assert len(decodes) == 1
    Image.new("L", (24, 24), 7).save(root / "across/00.png")
    cache_file = sj.data.load(root).inputs.filename
    cache_file.write_bytes(b"damaged")
    assert (sj.data.load(root).stored()[0] == 7).all()
    assert len(decodes) == 3


def test_all_unreadable_files_are_listed_in_one_message(tmp_path, write_classes):
    root = write_classes(tmp_path, count=2)
    (root / "down/empty.jpg").touch()
    (root / "slant/cut.png").write_bytes((root / "slant/00.png").read_bytes()[:200])
    (root / "slant/gone.png").symlink_to("nowhere")
    with pytest.raises(sj.InputError, match=r"(?s)3 of 9 .*empty\.jpg.*cut\.png.*gone\.png"):
        sj.data.load(root)


def test_bad_layouts_are_named(tmp_path, stripes_folder):
    with pytest.raises(sj.InputError, match=r"no file or folder .*15scene"):
        sj.data.load(tmp_path / "missing")
    with pytest.raises(sj.InputError, match="no class folders"):
        sj.data.load(tmp_path)
    assert not sj.data.load(stripes_folder / "down").is_labelled.any()
    shutil.copytree(stripes_folder, tmp_path / "train")
    shutil.copytree(stripes_folder / "down", tmp_path / "extra")
    with pytest.raises(sj.InputError, match="'extra'"):
        sj.data.load(tmp_path)


def test_mapping_is_lazy_and_reads_only_the_rows_asked_for(stripes):
    class Counted:
        shape, dtype, reads = stripes[0].inputs.shape, stripes[0].inputs.dtype, 0

        def __getitem__(self, rows):
            self.reads += len(rows)
            return stripes[0].inputs[rows]

    inputs = Counted()
    data = sj.Data(inputs, stripes[0].labels, stripes[0].classes, stripes[0].names, stripes[0].groups)
    means = data.map(lambda factor, x: factor * x.mean((1, 2)), 2.0)
    assert (means.shape, inputs.reads) == ((1,), 0)
    rows = np.array([5, 2])
    np.testing.assert_allclose(means.take(rows).array(), 2 * stripes[0].array(rows).mean((1, 2)), atol=1e-5)
    assert inputs.reads == 2


def test_degrading_keeps_the_originals_through_splits_and_joins(stripes_folder):
    data = sj.data.load(stripes_folder)
    train, validation, _ = sj.data.split(sj.data.degrade(data, 3))
    both = train.join(validation)
    rows = np.searchsorted(data.names, both.names)
    np.testing.assert_array_equal(both.originals().stored(), data.stored(rows))
    np.testing.assert_allclose(both.array(), sj.ops.lower_resolution(data.array(rows), 3), atol=1.1 / 255)


def test_demo_splits_come_from_separate_regions(demo):
    regions = [{tuple(map(int, name.rpartition("/")[2][:2])) for name in part.names} for part in demo]
    for cells, split in zip(regions, ("train", "val", "test"), strict=True):
        assert {demo_set.REGIONS[row][column] for row, column in cells} == {split}


def test_a_run_folder_does_not_hide_the_set_that_it_is_named_after(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim("demo", "config.json", {}):
        assert len(sj.data.load("demo")) == 1792
