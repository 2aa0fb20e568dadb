import shlex
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import scenejax as sj
from scenejax.apps.output_folder import SortedCopies
from scenejax.data.labels.folders import image_files
from scenejax.report.next_steps import next_steps
from tests.cli.test_commands import rows_of, scenejax


@pytest.fixture(scope="module")
def model(stripes, tmp_path_factory):
    pipeline = sj.chain(sift=sj.SIFT(8, 8), head=sj.ELM(kernel="rbf"))
    sj.save(
        sj.train(jax.random.key(0), stripes[0], pipeline).model,
        folder := tmp_path_factory.mktemp("m") / "model",
    )
    return folder


@pytest.fixture
def photos(tmp_path, write_classes):
    """Each class has a `00.png` and an `01.png`."""
    return write_classes(tmp_path / "photos", count=2, seed=5)


def test_top_adds_the_runners_up_of_images_and_videos(model, photos, write_video):
    frame = np.asarray(Image.open(photos / "down/00.png").convert("RGB"))
    write_video(photos / "slant/z.mp4", [frame] * 5)
    *rows, video = rows_of(scenejax("predict", model, photos, "--top", 9).stdout)
    answers = sj.load(model).assess(photos)
    for row, chances in zip(rows, answers.probabilities, strict=True):
        given = {row[f"label{rank}"]: float(row[f"confidence{rank}"]) for rank in ("", "_2", "_3")}
        assert given == pytest.approx(dict(zip(answers.classes, chances, strict=True)), abs=1e-4)
        assert list(given.values()) == sorted(given.values(), reverse=True) and "label_4" not in row
    assert {video["label"], video["label_2"], video["label_3"]} == set(answers.classes)


def test_sorting_copies_each_file_once_and_replaces_none(model, photos):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (24, 24), np.uint8)).save(
        photos / "down/noise.png"
    )
    before = {file: file.read_bytes() for file in image_files(photos)}
    for _ in range(2):
        rows = rows_of(scenejax("predict", model, photos, "--sort-into", out := photos / "sorted").stdout)
        assert len(rows) == len(before) == len(list(out.rglob("*.png")))
    for row, (file, content) in zip(rows, before.items(), strict=True):
        folder = out / ("unsure" if row["unsure"] == "true" else "") / row["label"]
        assert file.read_bytes() == content and content in [copy.read_bytes() for copy in folder.iterdir()]
    assert list(out.glob("unsure/*/noise.png")) and "unsure" not in sj.data.load(out).classes
    assert len(sj.data.load(photos)) == len(before)


def test_any_class_gets_a_folder_of_its_own_inside_the_output(photos, tmp_path):
    classes = ["../up", "a/b", "a_b", "A_B", "..", "unsure", "x" * 300]
    copies = SortedCopies(out := tmp_path / "deep/out", classes)
    (mine := out / "unsure/00.png").parent.mkdir()
    shutil.copy(photos / "slant/01.png", mine)
    for name in classes:
        copies.add(photos / "down/00.png", name, False)
    assert len({folder.name.lower() for folder in out.iterdir() if folder.is_dir()}) == len(classes)
    assert len(list(out.glob("*/*.png"))) == len(list(out.parent.rglob("*.png"))) == len(classes) + 1
    assert mine.read_bytes() == (photos / "slant/01.png").read_bytes()


def test_explain_writes_a_heat_map_for_each_image(model, photos, tmp_path):
    assert scenejax("predict", model, photos / "down", "--explain", tmp_path / "why").exit_code == 0
    files = image_files(tmp_path / "why")
    assert [file.name for file in files] == ["00.png.png", "01.png.png"]
    assert np.ptp(np.asarray(Image.open(files[0]).convert("RGB"), int), axis=2).max() > 50


def test_the_report_has_words_heat_maps_and_next_steps(model, photos, tmp_path):
    (photos / "down/00.png").rename(photos / "slant/wrong.png")
    scenejax("evaluate", model, photos, "--out", tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text()
    assert "described by their edges" in page and "ELM(" not in page and "SIFT(" not in page
    assert page.count("<b>Right.</b>") == 2 and "<b>Wrong:</b> it is slant" in page
    assert "down and slant are confused in 1 of their 4" in page.split("<h2>What to do next")[1]


def test_the_command_for_labelling_more_keeps_names_as_text():
    data = {"source": "/home/me/-my $(pile)", "classes": ["it's", "a, b"], "unlabelled": 5}
    [step] = next_steps({"data": data})
    assert shlex.split(step.command)[2:] == ["./-my $(pile)", "--out", "labels.csv", "--classes=it's;a, b"]
