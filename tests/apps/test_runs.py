"""Going on with a run folder, and refusing to. `format1` was written by release 0.2.0, and must stay so."""

import json
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import scenejax as sj
from experiments.common.comparison import Comparison
from scenejax.apps.fit import FitStudy
from scenejax.apps.runs.protocol import Protocol
from scenejax.apps.runs.stored_split import Parts
from scenejax.runtime.run_folder import JOURNAL, claim

DATA = Protocol("photos", validation=0)
FIT = FitStudy(0, DATA, "sparse", None)
STORED = Path(__file__).parent / "format1"


@dataclass(frozen=True)
class Listing(Comparison):
    """A study whose only work is to list its splits."""

    needs_validation = False

    def perform(self, images, parts, folder):
        splits = [split.files() for split in self.repeated(images, parts, 3, folder)]
        (folder / JOURNAL).touch()
        return {"seconds": 0, "splits": splits}, lambda results: ""


@pytest.fixture(autouse=True)
def photos(tmp_path, write_classes, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in sorted(write_classes(Path("photos"), ("across", "down"), count=5).glob("*/*")):
        ImageOps.mirror(Image.open(file)).save(file.with_stem(f"{file.stem}m"))


def add(*names):
    for seed, name in enumerate(names):
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (24, 24), np.uint8)).save(
            f"photos/{name}"
        )


def refusal(study, folder="run"):
    with pytest.raises(sj.InputError) as caught:
        study.run(folder)
    assert not re.search("[0-9a-f]{16}|digest", str(caught.value).split(" holds ")[1])
    return str(caught.value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: add("down/a.png", "down/b.png"), "2 images were added, such as down/a.png"),
        (lambda: Path("photos/down/01.png").unlink(), "the image down/01.png was removed"),
        (lambda: add("down/01.png"), "the image down/01.png was edited"),
        (
            lambda: Path("photos/down/01.png").rename("photos/across/moved.png"),
            "the label of down/01.png changed from 'down' to 'across'",
        ),
    ],
)
def test_a_refusal_names_the_change_in_the_images(change, words):
    Listing(data=DATA).run("run")
    change()
    assert f"other data: {words}. Choose" in refusal(Listing(data=DATA))
    assert "other settings: seed was 0 and is now 1. Choose" in refusal(Listing(1, DATA))


def test_a_run_keeps_its_splits_when_the_same_seed_would_give_others(monkeypatch):
    first, split = Listing(data=DATA).run("run"), Protocol.split
    Path("run/results.json").unlink()
    monkeypatch.setattr(Protocol, "split", lambda self, data, seed: split(self, data, seed + 10))
    assert Listing(data=DATA).run("run")["splits"] == first["splits"]
    assert Listing(data=DATA).run("other")["splits"][0] != first["splits"][0]


def test_a_run_may_have_no_test_part(monkeypatch):
    nothing = np.zeros(0, int)
    monkeypatch.setattr(Listing, "parts", lambda _, data: Parts(data, data.take(nothing), data.take(nothing)))
    for _ in range(2):
        assert Listing(data=DATA).run("run")["data"]["summary"].startswith("20 images in 2 classes: 24×24")


def test_a_finished_run_of_format_1_opens_unchanged(monkeypatch):
    shutil.copytree(STORED, "run")
    nothing = np.zeros(0, int)
    monkeypatch.setattr(
        FitStudy, "parts", lambda _, data: Parts(data, data.take(nothing), data.take(nothing))
    )
    results = FIT.run("run")
    assert results == json.loads((STORED / "results.json").read_text()) and "%" in FIT.summary(results)
    assert all(Path("run", file.name).read_bytes() == file.read_bytes() for file in STORED.iterdir())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: add("down/a.png"), "the image down/a.png was added"),
        (lambda: shutil.copy("photos/down/01.png", "photos/down/a.png"), "the image down/a.png was added"),
        (lambda: Path("photos/down/01.png").unlink(), "the image down/01.png was removed"),
        (lambda: add("down/01.png"), "images or their labels changed"),
    ],
)
def test_a_run_of_format_1_refuses_other_images(change, words):
    shutil.copytree(STORED, "run")
    change()
    assert words in refusal(FIT)


def test_an_option_that_format_1_lacked_counts_as_unset():
    shutil.copytree(STORED, "run")
    config = json.loads(Path("run/config.json").read_text())
    del config["minutes"], config["data"]["size"]
    Path("run/config.json").write_text(json.dumps(config))
    assert FIT.run("run")["test"]
    assert "minutes was unset and is now 3" in refusal(replace(FIT, minutes=3))
    assert "data.size was unset and is now 16" in refusal(replace(FIT, data=replace(DATA, size=16)))


@pytest.mark.parametrize(
    ("nest", "was_a_default"),
    [
        (lambda minutes: {"minutes": minutes}, True),
        (lambda minutes: {"study": "MPSOStudy", "method": {"minutes": minutes}}, True),
        (lambda minutes: {"study": "FitStudy", "method": "mpso", "minutes": minutes}, False),
    ],
)
@pytest.mark.parametrize(("minutes", "is_old"), [(18, True), (1.9, True), (5, True), (18, False)])
def test_only_the_default_budgets_of_format_1_go_on_without_one(nest, was_a_default, minutes, is_old):
    def opens(settings):
        try:
            with claim("run", "record.json", settings) as folder:
                (folder / JOURNAL).touch()
        except sj.InputError:
            return False
        return True

    assert opens(nest(minutes))
    if is_old:
        Path("run/record.json").write_text(json.dumps(nest(minutes)))
    assert opens(nest(None)) == (is_old and was_a_default and minutes != 5)
    assert opens(nest(minutes))


def test_a_search_names_its_changes_and_shares_its_folder_with_no_other_run():
    search = {"key": [0, 0], "training images": "a" * 24, "validation images": None}
    with claim("run", "search.json", search) as folder:
        (folder / JOURNAL).touch()
    for change, words in (
        ({"training images": "b" * 24}, "other data: the training images or their labels changed. "),
        ({"validation images": "b" * 24}, "other data: the validation images or their labels changed. "),
        ({"key": [0, 1], "training images": "b" * 24}, "other settings: the random key changed. "),
    ):
        with pytest.raises(sj.InputError, match=words), claim("run", "search.json", search | change):
            pass
    assert "another kind of run" in refusal(FIT)
