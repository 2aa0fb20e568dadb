import shutil

from PIL import Image
from skimage import data as photos

import scenejax as sj


def cases(source):
    return {finding.kind: finding.cases for finding in sj.data.check(source).findings}


def test_clean_data_has_no_fault(tmp_path):
    for number in range(12):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(photos.astronaut()[number // 4 * 128 :, number % 4 * 128 :][:128, :128]).save(
            folder / f"{number}.png"
        )
    assert cases(tmp_path) == {} and "No fault" in repr(sj.data.check(tmp_path))

    shutil.copy(tmp_path / "a/0.png", tmp_path / "b/copy.png")
    Image.open(tmp_path / "a/2.png").resize((90, 90)).point(lambda value: 0.8 * value).save(
        tmp_path / "a/small.jpg"
    )
    (tmp_path / "b/empty.png").touch()
    found = cases(tmp_path)
    assert found["identical"] == found["identical_with_two_labels"] == ["a/0.png and b/copy.png"]
    assert found["near"] == ["a/2.png and a/small.jpg"]
    assert "1 pair of identical images has two different labels." in repr(sj.data.check(tmp_path))
    assert len(found["unreadable"]) == 1 and "empty.png" in found["unreadable"][0]


def test_sizes_and_colour_that_give_the_class_away(tmp_path, write_classes):
    write_classes(tmp_path, ["small"], count=6, size=20)
    write_classes(tmp_path, ["large"], count=6, size=30, colour=True)
    write_classes(tmp_path, ["rare"], count=2, size=30, seed=3)
    found = cases(tmp_path)
    assert any(case.startswith("20×20 is usual in small") for case in found["telling_size"])
    assert found["telling_colour"] and found["small_classes"] == ["rare: 2"]
    assert "1 class has fewer than 5 training images: rare. Add more" in repr(sj.data.check(tmp_path))


def test_it_finds_the_known_faults_of_15_scene(scenes):
    found = cases(scenes)
    assert (len(found["identical"]), len(found["identical_across_splits"])) == (18, 11)
    assert found["identical_with_two_labels"] == [
        "test/TallBuilding/image_0300.jpg and train/InsideCity/image_0305.jpg"
    ]
    assert any(case.startswith("256×256 is usual in Coast, Forest") for case in found["telling_size"])
