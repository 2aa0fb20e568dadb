import json
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

import scenejax as sj
from scenejax.methods.pretrained import text
from scenejax.recipes import suggesting
from tests.cli.test_commands import rows_of, scenejax

CLASSES = "=across,down,slant"


@pytest.fixture
def pile(tmp_path, write_classes, monkeypatch):
    quick = sj.chain(sj.SIFT(8, 8), sj.FewLabelELM(hidden=64))
    monkeypatch.setattr(suggesting, "few_label_pipeline", lambda **_: quick)
    (folder := tmp_path / "pile").mkdir()
    for file in write_classes(tmp_path / "sorted", CLASSES.split(","), count=8).glob("*/*.png"):
        shutil.copy(file, folder / f"{file.parent.name}_{file.name}")
    return folder


def truth(path):
    return path.split("/")[-1].split("_")[0]


def fill_in(table, separator=",", encoding="utf-8"):
    lines = [f"{row['path']},{truth(row['path'])},{row['guess']},é" for row in rows_of(table.read_text())]
    table.write_bytes("\r\n".join(["Path,Label,Guess,Note", *lines]).replace(",", separator).encode(encoding))


def test_suggest_goes_on_in_the_table_that_the_user_filled_in(pile):
    command = "suggest", pile, "--count", 6, "--out", (table := pile / "mine.csv"), "--classes", CLASSES
    for _ in range(2):
        assert scenejax(*command).exit_code == 0
        first = rows_of(table.read_text())
        assert len(first) == 6 and {row["label"] for row in first} == {""}
    assert list(first[0]) == ["path", "label", "guess"] and not any(row["path"][0] == "=" for row in first)

    fill_in(table, ";", "cp1252")
    before = table.read_bytes().decode("cp1252")
    assert "Labels so far: 6" in scenejax(*command).stdout
    after = table.read_bytes().decode("utf-8-sig")
    added = [line.split(";") for line in after.removeprefix(before).split()]
    assert len(added) == 6 and not any(label or guess[0] == "=" for _, label, guess in added)
    assert np.mean([guess.lstrip("'") == truth(path) for path, _, guess in added]) > 0.6
    loaded = sj.data.load(table)
    assert (len(loaded), loaded.is_labelled.sum()) == (12, 6)


def test_suggest_keeps_other_files_and_says_when_nothing_is_left(pile, tmp_path):
    (other := tmp_path / "other.csv").write_text("name,age\n")
    assert "so it is kept" in scenejax("suggest", pile, "--count", 1, "--out", other).stderr
    assert other.read_text() == "name,age\n"
    assert "Ask for 1 to" in scenejax("suggest", pile, "--count", 0, "--out", tmp_path / "a.csv").stderr
    result = scenejax("suggest", tmp_path / "sorted", "--count", 1, "--out", tmp_path / "a.csv")
    assert result.exit_code == 2 and "nothing to suggest" in result.stderr


def test_fit_learns_from_the_pool_and_scores_only_real_labels(pile, tmp_path, hub_weights):
    hub_weights("resnet18")
    for name, flags in (("chosen.csv", ["--count", 9]), ("fair.csv", ["--count", 6, "--random"])):
        scenejax("suggest", pile, "--out", tmp_path / name, *flags)
        fill_in(tmp_path / name)
    command = "fit", tmp_path / "chosen.csv", "--unlabelled", pile, "--backbone", "resnet18", "--out"
    assert "rests on the labelled images alone" in scenejax(*command, tmp_path / "a").stdout
    results = json.loads((tmp_path / "a/results.json").read_text())
    assert results["test"]["images"] <= 9 and results["few_labels"]["unlabelled"] == 15

    assert scenejax(*command, tmp_path / "b", "--test", tmp_path / "fair.csv").exit_code == 0
    results, split = (
        json.loads((tmp_path / "b" / name).read_text()) for name in ("results.json", "split.json")
    )
    trained, tested = (
        {name.split("/")[-1].split()[-1] for name in split[part]} for part in ("train", "test")
    )
    assert (len(trained), len(tested), trained & tested) == (18, 6, set()) and results["test"][
        "accuracy"
    ] > 0.8


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--classes"),
        (["--classes", "a,b", "--method", "sparse"], "no labelled images"),
        (["--classes", "a,b", "--backbone", "resnet18"], "can know a class by its name"),
        (["--unlabelled", ".", "--method", "mpso"], "cannot learn from unlabelled"),
    ],
)
def test_a_pile_that_cannot_be_learned_from_is_refused(flags, message, pile, tmp_path):
    result = scenejax("fit", pile, "--out", tmp_path / "run", *flags)
    assert result.exit_code == 2 and message in result.stderr


def test_names_alone_give_a_model_that_needs_no_text_tower_and_claims_no_accuracy(
    tmp_path, hub_weights, monkeypatch
):
    hub_weights("siglip2_base")
    (pile := tmp_path / "pile").mkdir()
    subjects = {"<cat>": photos.chelsea(), "cup of coffee": photos.coffee(), "x1": photos.astronaut()}
    for number, photo in enumerate(subjects.values()):
        Image.fromarray(photo).save(pile / f"{number}.jpg")
    flags = "--classes", "<cat>,cup of coffee,x1: an astronaut", "--about", "photos"
    assert "accuracy is not known" in scenejax("fit", pile, "--out", tmp_path / "run", *flags).stdout
    results, page = (
        json.loads((tmp_path / "run/results.json").read_text()),
        (tmp_path / "run/report.html").read_text(),
    )
    assert "test" not in results and results["guessed"] == dict.fromkeys(subjects, 1)
    assert "Surest" in page and "<cat>" not in page and "&lt;cat&gt;" in page

    monkeypatch.setattr(text, "find_weights", None)
    assert sj.load(tmp_path / "run").predict([photo[:, ::-1] for photo in subjects.values()]) == list(
        subjects
    )
