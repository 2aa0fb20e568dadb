import csv
import io

import numpy as np
import pytest

import scenejax as sj
from scenejax.data.labels import cells
from scenejax.data.sets.named import list_source

CLEAN = "path,label,split,group,quality\n"
CLEAN += "NA/00.png,NA,train,x,1.5\nNA/01.png,NA,test,y,2\ncafé/00.png,007,val,z,\n"
VARIANTS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows code page": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5").encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "header spelling": CLEAN.replace("path,label,split", "File Name,CLASS,Split").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n").encode(),
    "title": f"Labels, 2026\n\n{CLEAN}".encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "letter case": CLEAN.replace("NA/01.png,NA,test", "na/01.PNG,na,Testing").encode(),
    "full-width letters and a full stop": CLEAN.replace("NA,test", "NA.,ｔｅｓｔ").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "another order, and a repeat": (
        CLEAN.replace("NA/00.png,NA,train,x,1.5\n", "") + "./NA/00.png,NA,train,x,1.5\n" * 2
    ).encode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, write_classes):
    return write_classes(tmp_path_factory.mktemp("table"), ("NA", "café"), count=12)


def load(folder, content):
    (folder / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return sj.data.load(folder / "labels.csv")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_gives_the_same_data(variant, folder):
    data = load(folder, VARIANTS[variant])
    assert data.names.tolist() == ["NA/00.png", "NA/01.png", "café/00.png"]
    assert [data.classes[label] for label in data.labels] == ["NA", "NA", "007"]
    assert data.splits.tolist() == ["train", "test", "val"]
    np.testing.assert_array_equal(data.quality, [1.5, 2, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\nNA/00.png,a\n\nNA\\00.png,b\n", "'a' in row 2 and 'b' in row 4"),
        ("path,label\nNA/00.png,a,b\n", "row 2 has more cells"),
        ("path,label,split\nNA/00.png,a,holdout\n", "row 2 has the split 'holdout'"),
        ("path,label,quality\nNA/00.png,a,good\n", "row 2 has the quality 'good'"),
        ("path,label\nNA/00.png,a\ngone.png,a\nlost.png,b\n", r"(?s)2 of 3.*gone\.png.*lost\.png"),
        ("where,what\n", "no header"),
        ("path,label\n", "lists no files"),
        (bytes(range(256)), "Save it as UTF-8"),
    ],
)
def test_a_bad_table_names_its_fault(content, message, folder):
    with pytest.raises(sj.InputError, match=message):
        load(folder, content)


def test_limits(folder, monkeypatch):
    with pytest.raises(sj.InputError, match="5001 classes"):
        load(folder, "path,label\n" + "".join(f"file{n}.png,{n}\n" for n in range(5001)))
    monkeypatch.setattr(cells, "MOST_TABLE_BYTES", 10)
    with pytest.raises(sj.InputError, match="the most for a label table"):
        load(folder, CLEAN)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("across_classes", [False, True])
def test_a_group_never_straddles_a_split(seed, across_classes, folder):
    group_of = {
        f"{c}/{n:02}.png": f"{c * (not across_classes)}{n // 4}" for c in ("NA", "café") for n in range(12)
    }
    data = load(folder, "path,label,group\n" + "".join(f"{p},{p[:2]},{g}\n" for p, g in group_of.items()))
    parts = sj.data.split(data, seed)
    groups = [{group_of[name] for name in part.names} for part in parts]
    assert sum(map(len, groups)) == len(set(group_of.values()))
    assert all(set(part.labels) == {0, 1} for part in parts)


def listed(folder, files, rows, name="table.csv", encoding="utf-8"):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    csv.writer(text := io.StringIO()).writerows(rows)
    (folder / name).write_bytes(text.getvalue().encode(encoding))
    return [(entry.name, entry.label) for entry in list_source(folder / name)]


@pytest.mark.parametrize(
    ("heading", "cell", "file"),
    [
        ("id", "007", "007.jpg"),
        ("id", "007", "train/007.PNG"),
        ("id", "007.jpg", "train/train/007.jpg"),
        ("image_id", "north/v1.2", "images/north/v1.2.tif"),
        ("file_name", "../input/set/north/a.jpg", "north/a.jpg"),
        ("path", r"C:\Users\me\north\a.jpg", "north/a.jpg"),
        ("image", "https://bucket.invalid/north/a%20b.jpg?signature=" + "0" * 300, "north/a b.jpg"),
        ("image", "/data/local-files/?d=photos/north/for%C3%AAt%201.jpg", "north/forêt 1.jpg"),
        ("image", "/data/upload/3/1a2b3c4d-my_photo_1.jpg", "photos/my photo (1).jpg"),
        ("image", "/data/upload/3/1a2b3c4d-a.jpg", "media/1a2b3c4d-a.jpg"),
    ],
)
def test_a_cell_finds_its_file(heading, cell, file, tmp_path):
    rows = [(heading, "label"), (cell, "forest")]
    assert listed(tmp_path, [file, "south/a.jpg"], rows) == [(file, "forest")]


@pytest.mark.parametrize(
    "rows",
    [
        [("annotation_id", "choice", "id", "image"), (1, "forest", 9, "/data/upload/1/0123abcd-a.jpg")],
        [("image", "choice"), ("a.jpg", '{"choices": ["forest"]}')],
        [("id", "breed"), ("a", "forest")],
        [("id", "target", "site"), ("a", "forest;", "north")],
        [("filename", "field", "forest"), ("a.jpg", 0, 1)],
        [("a.jpg", "forest")],
    ],
)
def test_other_tools_headers_are_read(rows, tmp_path):
    assert listed(tmp_path, ["a.jpg"], rows) == [("a.jpg", "forest")]


@pytest.mark.parametrize("files", [("a.jpg", "a.png"), ("test/a.jpg", "train/a.jpg")])
def test_an_id_that_two_files_match_names_both(files, tmp_path):
    with pytest.raises(sj.InputError, match=f"row 2 names 'a', which could be {files[0]} or {files[1]}"):
        listed(tmp_path, files, [("id", "label"), ("a", "forest")])


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path):
    rows = [("path", "label"), ("field/a.jpg", "field"), ("gone/b.jpg", "field")]
    found = listed(tmp_path, ["a.jpg", "forest/a.jpg", "field/b.jpg"], rows)
    assert found == [("field/a.jpg", "field"), ("gone/b.jpg", "field")]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("label", "field;forest"),
        ("label", "field, forest"),
        ("label", "field|forest"),
        ("label", "['field', 'forest']"),
        ("choice", '{"choices": ["field", "forest"]}'),
        ("tags", "field forest"),
    ],
)
def test_several_tags_are_refused(heading, cell, tmp_path):
    with pytest.raises(sj.InputError, match="row 4 has several tags: 'field', 'forest'"):
        listed(tmp_path, [], [("path", heading), ("a.jpg", "field"), ("b.jpg", "forest"), ("c.jpg", cell)])


def test_a_class_may_have_punctuation_in_its_name(tmp_path):
    rows = [
        (f"{n}.jpg", c) for n, c in enumerate(["forest", "road", "forest road", "forest, old", "[other]"])
    ]
    assert listed(tmp_path, [], [("path", "label"), *rows]) == rows


WESTERN = [
    "café",
    "forêt à côté",
    "Größe",
    "montaña",
    "região",
    "sjö",
    "jää",
    "créée",
    "fjörður",
    "5 m² – 9 °C",
]
OTHERS = {
    "gbk": ["森林", "海"],
    "shift_jis": ["駐車場", "森"],
    "big5": ["農田"],
    "euc_kr": ["숲"],
    "cp1251": ["лес"],
    "cp1253": ["δάσος"],
    "cp1256": ["غابة"],
    "cp1250": ["łąka"],
    "cp850": ["Wälder"],
    "utf-16-le": ["forest"],
    "utf-32": ["forest"],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("count", [1, 200])
def test_the_promised_encodings_are_read(encoding, count, tmp_path):
    for label in WESTERN + [labels[0] for labels in OTHERS.values()] * (encoding != "cp1252"):
        rows = [(f"{number:03}.jpg", label) for number in range(count)]
        assert listed(tmp_path, [], [("path", "label"), *rows], encoding=encoding) == rows


@pytest.mark.parametrize("encoding", OTHERS)
def test_other_encodings_are_refused_as_such(encoding, tmp_path):
    for label in OTHERS[encoding]:
        with pytest.raises(sj.InputError, match=r"its encoding .* Save it as UTF-8"):
            listed(tmp_path, [], [("path", "label"), ("a.jpg", label), ("b.jpg", "road")], encoding=encoding)
