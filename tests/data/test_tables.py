import numpy as np
import pytest

import scenejax as sj
from scenejax.data import tables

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
        ("path,label\nNA/00.png,\n", "row 2 has no label"),
        ("path,label\nNA/00.png,a,b\n", "row 2 has more cells"),
        ("path,label,split\nNA/00.png,a,holdout\n", "row 2 has the split 'holdout'"),
        ("path,label,quality\nNA/00.png,a,good\n", "row 2 has the quality 'good'"),
        ("path,label\nNA/00.png,a\ngone.png,a\nlost.png,b\n", r"(?s)2 of 3.*gone\.png.*lost\.png"),
        ("where,what\n", "no header"),
        ("path,label\n", "lists no files"),
        (bytes(range(256)), "no header"),
    ],
)
def test_a_bad_table_names_its_fault(content, message, folder):
    with pytest.raises(sj.InputError, match=message):
        load(folder, content)


def test_limits(folder, monkeypatch):
    with pytest.raises(sj.InputError, match="5001 classes"):
        load(folder, "path,label\n" + "".join(f"{n}.png,{n}\n" for n in range(5001)))
    monkeypatch.setattr(tables, "MOST_TABLE_BYTES", 10)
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
