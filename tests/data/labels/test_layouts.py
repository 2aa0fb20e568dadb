"""Which level of a folder gives the class and the split. Listing decodes nothing, so the files are empty."""

import json
import random

import pytest

import scenejax as sj
from scenejax.data.sets.named import list_source

CLASSES = ("field", "forest")
ITEMS = [(split, label, f"{split[:2]}{n}") for split in ("test", "train") for n, label in enumerate(CLASSES)]


def make(root, files, tables=()):
    for name, text in (dict.fromkeys(files, "") | dict(tables)).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def read(root):
    return {entry.name: (entry.label, entry.split) for entry in list_source(root)}


def laid_out(pattern):
    return {pattern.format(s=s, S=s.title(), c=c, i=i): (c, s) for s, c, i in ITEMS}


def table(header, row, split=None):
    rows = [row.format(s=s, c=c, i=i) for s, c, i in ITEMS if split in (None, s)]
    return "\n".join([header, *rows] if header else rows)


@pytest.mark.parametrize(
    "above",
    [
        "{s}",
        "{s}_set",
        "{S}ing Data",
        "{s}2017",
        "{s}set",
        "{s}_v2",
        "xray{S}",
        "seg_{s}/seg_{s}",
        "{s}/images",
        "archive/my scenes/{s}",
    ],
)
def test_split_folders_are_known_by_many_names(above, tmp_path):
    expected = laid_out(above + "/{c}/{i}.jpg")
    assert read(make(tmp_path, expected)) == expected


@pytest.mark.parametrize(
    "extra", ["seg_pred/seg_pred/a.jpg", "test/a.jpg", "test/test/a.jpg", "unlabeled/a.jpg"]
)
def test_images_without_labels_beside_a_split_are_left_out_aloud(extra, tmp_path, capsys):
    expected = {f"train/{label}/a.jpg": (label, "train") for label in CLASSES}
    assert read(make(tmp_path, [*expected, extra])) == expected
    assert f"Left out 1 file with no label or split, such as {extra}." in capsys.readouterr().err


JSON_ROW = '{{"file_name": "{i}.jpg", "label": "{c}"}}'
TABLES = {
    "metadata.csv in each split": (
        "{s}/{i}.jpg",
        {f"{s}/metadata.csv": table("file_name,label", "{i}.jpg,{c}", s) for s in ("train", "test")},
    ),
    "metadata.jsonl in each split": (
        "data/{s}/{i}.jpg",
        {f"data/{s}/metadata.jsonl": table("", JSON_ROW, s) for s in ("train", "test")},
    ),
    "metadata at the top": ("{s}/{i}.jpg", {"metadata.csv": table("file_name,label", "{s}/{i}.jpg,{c}")}),
    "metadata over other folders": (
        "{s}/north/{i}.jpg",
        {"metadata.csv": table("file_name,label", "{s}/north/{i}.jpg,{c}")},
    ),
    "a table for each split": (
        "images/{i}.jpg",
        {f"{s}Labels.csv": table("id,label", "{i},{c}", s) for s in ("train", "test")},
    ),
    "one table of ids": ("{s}/{s}/{i}.jpg", {"labels.csv": table("id,label", "{i},{c}")}),
    "a split column": ("{i}.jpg", {"labels.csv": table("id,label,split", "{i},{c},{s}")}),
    "a column for each class": (
        "{s}/{i}_jpg.rf.0a1b.jpg",
        {
            f"{s}/_classes.csv": f"filename, field, forest\n{s[:2]}0_jpg.rf.0a1b.jpg, 1, 0\n"
            f"{s[:2]}1_jpg.rf.0a1b.jpg, 0, 1\n"
            for s in ("train", "test")
        },
    ),
}


@pytest.mark.parametrize("layout", TABLES)
def test_tables_in_a_folder_give_labels_and_splits(layout, tmp_path):
    pattern, tables = TABLES[layout]
    assert read(make(tmp_path, laid_out(pattern), tables)) == laid_out(pattern)


def test_a_competition_gives_only_its_true_labels(tmp_path):
    tables = {
        "train.csv": "id,label\n1,field\n2,forest\n",
        "test.csv": "id\n1\n",
        "sample_submission.csv": "id,label\n1,field\n",
    }
    make(tmp_path, ["train/1.jpg", "train/2.jpg", "test/1.jpg"], tables)
    expected = {"train/1.jpg": ("field", None), "train/2.jpg": ("forest", None)}
    assert read(tmp_path) == read(tmp_path / "train.csv") == expected
    (tmp_path / "train/1.jpg").unlink()
    assert set(read(tmp_path)) == {"1", "train/2.jpg"}


def test_one_split_may_have_folders_and_another_a_table(tmp_path):
    expected = {"train/a/1.jpg": ("a", "train"), "train/b/2.jpg": ("b", "train"), "val/3.jpg": ("b", "val")}
    assert read(make(tmp_path, expected, {"val.csv": "id,label\n3,b\n"})) == expected


@pytest.mark.parametrize(
    "tables",
    [
        {"metadata.csv": "file_name,text\nfield/a.jpg,a view\nforest/a.jpg,a view\n"},
        {"metadata.jsonl": json.dumps({"file_name": "field/a.jpg", "label": 0})},
        {"labels.txt": "field\nforest\n"},
        {"labels.csv": "path,label\nfield/a.jpg,\nforest/a.jpg,forest\n"},
        {"predictions.csv": "path,label\nfield/a.jpg,x\nforest/a.jpg,x\n"},
    ],
)
def test_other_tables_beside_class_folders_change_nothing(tables, tmp_path):
    expected = {f"{label}/a.jpg": (label, None) for label in CLASSES}
    assert read(make(tmp_path, expected, tables)) == expected


@pytest.mark.parametrize(
    ("files", "level"),
    [
        ("bus/a.jpg|train/a.jpg", 0),
        ("control/a.jpg|test/a.jpg", 0),
        ("test tube/a.jpg|train/a.jpg|train_station/inside/a.jpg", 0),
        ("bus/a.jpg|road/a.jpg|test track/a.jpg|train track/a.jpg", 0),
        ("test/train/a.jpg|train/bus/a.jpg|train/train/a.jpg", 1),
        ("test/bus/clip1/a.jpg|train/bus/a.jpg|train/car/a.jpg", 1),
        ("a/clip1/a.jpg|a/clip2/a.jpg|b/clip1/a.jpg|b/clip2/a.jpg", 0),
        ("bus/test/a.jpg|bus/train/a.jpg|car/test/a.jpg|car/train/a.jpg", 0),
        ("bus/london/a.jpg|bus/paris/a.jpg|car/rome/a.jpg", 0),
        ("bus/a.jpg", 0),
        ("download/2750/bus/a.jpg|download/2750/car/a.jpg", 2),
    ],
)
def test_the_class_is_found_at_its_level(files, level, tmp_path):
    entries = list_source(make(tmp_path, names := files.split("|")))
    assert [(entry.name, entry.label) for entry in entries] == [(n, n.split("/")[level]) for n in names]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ("train/a.jpg test/a.jpg", "'test' and 'train' are named like splits"),
        ("train/a.jpg test/a.jpg extra/a.jpg", "named like splits"),
        ("train/a.jpg eval/a.jpg", "named like splits"),
        ("train/a.jpg test/a.jpg extra/a.jpg more/a.jpg", "named like splits"),
        ("cats_train/a.jpg cats_test/a.jpg", "named like splits"),
        ("train/train/a.jpg test/test/a.jpg", "have no class"),
        ("train/train/a/1.jpg train/val/a/1.jpg test/a/1.jpg", "named like splits"),
        ("part1/a.jpg part2/a.jpg", "named like parts"),
        ("learn/a/1.jpg learn/b/1.jpg check/a/1.jpg check/b/1.jpg", "either level could be meant"),
        ("grey/0/1.jpg grey/1/1.jpg colour/0/1.jpg colour/1/1.jpg", "either level could be meant"),
        ("images/a/1.jpg images/b/1.jpg figures/1.jpg", "'images' is not named like a class"),
        ("x/train/a/1.jpg x/train/b/1.jpg x/val/a/1.jpg x/val/b/1.jpg y/1.jpg", "'x' holds a whole set"),
        ("train/a/1.jpg train/b/1.jpg holdout/a/1.jpg", "'holdout', which is not a split"),
        ("field/1.jpg field;forest/1.jpg", "several tags"),
    ],
)
def test_a_doubtful_level_is_refused_with_the_reason(files, reason, tmp_path):
    with pytest.raises(sj.InputError, match=reason):
        list_source(make(tmp_path, files.split()))


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("labels.csv", "id,label\n1,a\n2,b\n3,a\n", "lies in the folder 'north', but a table"),
        ("metadata.jsonl", '{"file_name": "north/1.jpg", "label": ["a", "b"]}', "row 1 has several tags"),
        ("metadata.jsonl", "\n[1]\n", "row 2 is not a JSON object"),
    ],
)
def test_a_table_that_casts_doubt_on_the_folders_stops_the_reading(name, text, reason, tmp_path):
    with pytest.raises(sj.InputError, match=reason):
        list_source(make(tmp_path, ["north/1.jpg", "north/2.jpg", "south/3.jpg"], {name: text}))


@pytest.mark.parametrize("seed", range(5))
def test_spellings_of_a_folder_are_one_class(seed, tmp_path):
    choose = random.Random(seed).choice
    spellings = [str.upper, str.title, "{} ".format, " {}".format, lambda s: s.replace("ê", "e\u0302")]
    files = {f"{label}/{n}.jpg": label for label in ("forêt", "tall grass") for n in range(3)}
    files |= {
        f"{choose(spellings)(label)}/{n}.jpg": label for label in ("forêt", "tall grass") for n in (3, 4)
    }
    entries = list_source(make(tmp_path, files))
    assert sorted(entry.label for entry in entries) == sorted(files.values())
