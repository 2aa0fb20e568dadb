import shutil

import numpy as np
import pytest

import scenejax as sj
from scenejax.data.labels.class_list import parse_classes
from scenejax.recipes.few_labels import gather


@pytest.fixture
def pile(tmp_path, write_classes):
    (folder := tmp_path / "pile").mkdir()
    for file in write_classes(tmp_path / "sorted", count=3).glob("*/*.png"):
        shutil.copy(file, folder / f"{file.parent.name}{file.name}")
    return folder


def labels_of(data):
    return {
        name: data.classes[label]
        for name, label in zip(data.labelled().names, data.labelled().labels, strict=True)
    }


@pytest.mark.parametrize(
    "given",
    [
        " forest , lot: a car park,",
        "forest; lot: a car park",
        ["forest", "lot:a car park"],
        {"forest": None, "lot": "a car park"},
        "\ufeffforest\r\n\r\nlot\ta car park\r\n".encode(),
        "forest\nlot: a car park".encode("utf-16"),
    ],
)
def test_classes_as_people_write_them(given, tmp_path):
    if isinstance(given, bytes):
        (tmp_path / "classes.txt").write_bytes(given)
        given = tmp_path / "classes.txt"
    assert parse_classes(given) == {"forest": "", "lot": "a car park"}


@pytest.mark.parametrize(
    ("given", "message"),
    [("forest", "at least two"), ("a,A", "named twice"), ("none.txt", "no file"), ("a,: b", "no class name")],
)
def test_bad_classes_are_refused(given, message):
    with pytest.raises(sj.InputError, match=message):
        parse_classes(given)


def test_a_plain_folder_has_no_labels_and_a_table_in_it_adds_some(pile):
    data = sj.data.load(pile)
    assert len(data) == 9 and data.classes == () and "(no label)" in sj.data.check(pile).text()
    (pile / "labels.csv").write_text("path,label,guess\ndown00.png,Down,across\nacross01.png,,across\n")
    data = sj.data.load(pile, classes="down,across")
    assert len(data) == 9 and labels_of(data) == {"down00.png": "down"} and data.classes == ("across", "down")
    assert len(sj.data.load(pile / "labels.csv")) == 2
    assert len(sj.data.load(pile / "labels.csv", unlabelled=pile)) == 9
    with pytest.raises(sj.InputError, match="'Down' is not among the classes"):
        sj.data.load(pile, classes="up,across")


def test_only_folders_that_are_named_after_classes_give_labels(pile):
    for name, folder in (("down00.png", "2021"), ("down01.png", "2022")):
        (pile / folder).mkdir()
        (pile / name).rename(pile / folder / name)
    assert not sj.data.load(pile, classes="car park,down").is_labelled.any()
    (pile / "2022").rename(pile / "CarPark")
    data = sj.data.load(pile, classes="car park,down")
    assert len(data) == 9 and labels_of(data) == {"CarPark/down01.png": "car park"}


def test_test_images_and_their_copies_never_reach_the_pool(pile, tmp_path):
    rows = "sorted/down/00.png,down,test\nsorted/down/01.png,,test\nsorted/across/00.png,across,train\n"
    (table := tmp_path / "table.csv").write_text(f"path,label,split\n{rows}")
    data, _ = gather(table, None, pile)
    assert data.dropped == 1 and not any(name.endswith(("down00.png", "down/01.png")) for name in data.names)
    assert labels_of(data) == {"sorted/across/00.png": "across"}


def test_a_pile_adds_only_new_images_to_loaded_data_and_none_of_its_labels(tmp_path, pile):
    some = sj.data.load(tmp_path / "sorted").take(np.array([0, 3]))
    for unlabelled in (pile, tmp_path / "sorted", sj.data.load(tmp_path / "sorted", 30)):
        data, _ = gather(some, ["Down", "across", "other"], unlabelled)
        assert list(labels_of(data).values()) == ["across", "Down"] and len(np.unique(data.groups)) == 9
