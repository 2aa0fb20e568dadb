import shutil

import pytest

import scenejax as sj
from scenejax.apps.label import learner
from scenejax.recipes import automatic

CLASSES = ("across", "down", "slant")


@pytest.fixture
def pile(tmp_path, write_classes):
    """Sixty loose images, each named after its class."""
    (folder := tmp_path / "pile").mkdir()
    for file in write_classes(tmp_path / "source", CLASSES).glob("*/*.png"):
        shutil.copy(file, folder / f"{file.parent.name}_{file.name}")
    return folder


@pytest.fixture
def serve(pile, monkeypatch):
    """Starts the page, with quick features in place of SigLIP 2."""
    quick, pages = sj.chain(sift=sj.SIFT(8, 8), head=sj.FewLabelELM(hidden=64)), []
    monkeypatch.setattr(learner, "few_label_pipeline", lambda **_: quick)
    monkeypatch.setattr(automatic, "_with_few_labels", lambda _: quick)

    def start(source=pile, classes=CLASSES):
        pages.append(sj.LabellingPage(source, pile.parent / "labels.csv", classes=classes))
        return pages[-1]

    yield start
    for page in pages:
        page.close()
