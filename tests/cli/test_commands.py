import csv
import io
import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from typer.testing import CliRunner

import scenejax as sj
from scenejax.cli.commands import app

CLASSES = ("<script>alert(1)", "$x_1$", "=1+1")


def scenejax(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert "Traceback" not in result.output
    return result


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def images(tmp_path_factory, write_classes):
    folder = write_classes(tmp_path_factory.mktemp("images"), CLASSES, count=25, size=32)
    (folder / CLASSES[0] / "03.png").rename(folder / CLASSES[1] / "stray.png")
    return folder


@pytest.fixture(scope="module")
def run(images, tmp_path_factory):
    """All images are for training, so the stray one is."""
    folder = tmp_path_factory.mktemp("fit")
    for name in CLASSES:
        (folder / "test" / name).mkdir(parents=True)
        Image.open(images / name / "00.png").transpose(Image.Transpose.ROTATE_180).save(
            folder / "test" / name / "a.png"
        )
    result = scenejax("fit", images, "--out", folder / "run", "--method", "sparse", "--test", folder / "test")
    assert result.exit_code == 0, result.output
    return folder / "run"


def test_fit_writes_a_run_folder_and_finds_the_mislabelled_image(run):
    results = json.loads((run / "results.json").read_text())
    assert results["test"]["accuracy"] == 1 and results["test"]["images"] == 3 and results["seconds"] > 0
    assert results["doubted_labels"][0] == {
        "name": "$x_1$/stray.png",
        "label": "$x_1$",
        "looks_like": CLASSES[0],
    }
    page = (run / "report.html").read_text()
    assert (
        "<script>" not in page
        and "&lt;script&gt;" in page
        and "http://" not in page.replace("http://www.w3.org", "")
    )


def test_a_run_folder_is_never_overwritten(run, images, tmp_path):
    before = (run / "model/model.json").read_bytes()
    result = scenejax("fit", images, "--out", run, "--method", "sparse", "--seed", 1)
    assert result.exit_code == 2 and "seed was 0 and is now 1" in result.stderr
    assert scenejax("evaluate", run, images, "--out", run).exit_code == 2
    assert (run / "model/model.json").read_bytes() == before
    (tmp_path / "report.html").write_text("mine")
    assert scenejax("fit", images, "--out", tmp_path).exit_code == 2
    assert (tmp_path / "report.html").read_text() == "mine"


def test_predict_goes_on_past_unreadable_files_and_keeps_text_as_text(run, images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new").mkdir()
    for name in ("new/森\u3000林.PNG", "=cmd.png"):
        shutil.copy(images / "=1+1/01.png", name)
    (tmp_path / "new/bad.jpg").write_text("text")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (32, 32), np.uint8)).save("noise.png")
    result = scenejax("predict", run, "./new/", "=cmd.png", "gone.png", "noise.png")
    rows = rows_of(result.stdout)
    assert result.exit_code == 1 and result.stdout.startswith("path,label,confidence,unsure,error")
    assert [row["path"] for row in rows] == [
        "./new/bad.jpg",
        "./new/森\u3000林.PNG",
        "./=cmd.png",
        "gone.png",
        "noise.png",
    ]
    assert [bool(row["error"]) for row in rows] == [True, False, False, True, False]
    assert (rows[1]["label"], rows[1]["unsure"], rows[4]["unsure"]) == ("'=1+1", "false", "true")
    assert rows_of(scenejax("predict", run, "=cmd.png").stdout) == [rows[2]]


def test_predict_replaces_only_its_own_files(run, images, tmp_path):
    out = tmp_path / "deep/labels.csv"
    for _ in range(2):
        assert scenejax("predict", run, images, "--out", out).exit_code == 0
    assert len(rows_of(out.read_text())) == 75
    out.write_text("path,label\nmine.png,a\n")
    assert scenejax("predict", run, images, "--out", out).exit_code == 2 and "mine" in out.read_text()


def test_a_video_gets_a_timeline_and_its_keyframes_a_table(run, images, write_video, tmp_path):
    first, second = (np.asarray(Image.open(images / name / "01.png")) for name in CLASSES[:2])
    video = write_video(tmp_path / "clip.mp4", [first] * 22 + [second] * 8)
    rows = rows_of(scenejax("predict", run, video).stdout)
    assert [(row["label"], float(row["start"]), float(row["end"])) for row in rows] == [
        (CLASSES[0], 0, 4.4),
        (CLASSES[1], 4.4, 6),
    ]

    assert scenejax("keyframes", video, "--out", tmp_path / "frames").exit_code == 0
    table = tmp_path / "frames/labels.csv"
    table.write_text(table.read_text().replace(",,", ",mine,"))
    data = sj.data.load(table)
    assert len(data) == 4 and len(set(data.groups)) == 1
    assert (
        scenejax("keyframes", video, "--out", tmp_path / "frames").exit_code == 2
        and "mine" in table.read_text()
    )


def test_evaluate_scores_a_copied_model_and_counts_skipped_files(run, images, tmp_path):
    shutil.copytree(run / "model", tmp_path / "copy")
    shutil.copytree(images, tmp_path / "data")
    (tmp_path / "data/=1+1/empty.png").touch()
    command = "evaluate", tmp_path / "copy", tmp_path / "data", "--out", tmp_path / "out"
    assert "--skip-unreadable" in scenejax(*command).stderr
    assert scenejax(*command, "--skip-unreadable").exit_code == 0
    assert json.loads((tmp_path / "out/results.json").read_text())["test"]["images"] == 75
    assert "1 unreadable files were skipped" in (tmp_path / "out/report.html").read_text()
    checked = scenejax("check", tmp_path / "data")
    assert checked.exit_code == 1 and "empty.png" in checked.stdout


def test_restore_writes_copies_and_never_its_input(images, tmp_path):
    Image.new("RGB", (30, 20), "red").save(tmp_path / "a.png")
    Image.new("L", (9, 40)).save(tmp_path / "a.jpg")
    before = (tmp_path / "a.png").read_bytes()
    assert "is an input" in scenejax("restore", tmp_path, "--out", tmp_path, "--overwrite").stderr
    command = (
        "restore",
        tmp_path / "a.png",
        tmp_path / "a.jpg",
        "--out",
        tmp_path / "out",
        "--method",
        "clahe",
        "--scale",
        3,
    )
    assert scenejax(*command).exit_code == 0 and scenejax(*command).exit_code == 2
    assert [Image.open(tmp_path / "out" / name).size for name in ("a.png", "a-2.png")] == [
        (90, 60),
        (27, 120),
    ]
    assert (tmp_path / "a.png").read_bytes() == before
    assert (
        "Did you mean 'dehaze'"
        in scenejax("restore", tmp_path / "a.png", "--out", tmp_path / "b", "--method", "dehase").stderr
    )


def test_few_labels_are_cross_validated_and_all_reach_the_model(tmp_path, write_classes, hub_weights):
    hub_weights("resnet18")
    command = "fit", write_classes(tmp_path / "two", count=2), "--out", tmp_path / "run"
    result = scenejax(*command, "--backbone", "ResNet18")
    assert "Using resnet18 at 224 pixels" in result.stderr and "2-fold cross-validation" in result.stdout
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["test"]["accuracy"] > 0.6 and results["test"]["images"] == 6
    assert results["doubted_labels"] == [] and len(sj.load(tmp_path / "run").state["head"]["support"]) == 6
    assert "Did you mean 'resnet18'" in scenejax(*command, "--backbone", "resnet-18").stderr
    one_each = write_classes(tmp_path / "one", count=1)
    result = scenejax("fit", one_each, "--out", tmp_path / "other", "--backbone", "resnet18")
    assert "accuracy is not known" in result.stdout and sj.load(tmp_path / "other").predict(
        one_each / "down"
    ) == ["down"]


@pytest.mark.parametrize("method", ["auto", "fusion"])
def test_without_weights_fit_names_the_methods_that_need_none(method, images, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_WEIGHTS", str(tmp_path))
    result = scenejax("fit", images, "--out", tmp_path / "run", "--method", method)
    assert result.exit_code == 2 and "'sparse' and 'mpso'" in result.stderr


@pytest.mark.parametrize("method", ["auto", pytest.param("mpso", marks=pytest.mark.slow)])
def test_the_other_methods_train_within_a_small_budget(method, stripes_folder, tmp_path, hub_weights):
    if method == "auto":
        hub_weights("dinov2_small")
    result = scenejax(
        "fit",
        stripes_folder,
        "--out",
        tmp_path,
        "--method",
        method,
        "--minutes",
        0.02 if method == "auto" else 0.2,
    )
    assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "results.json").read_text())["test"]["accuracy"] > 0.8
    assert sj.load(tmp_path).is_calibrated


def test_the_cache_can_be_seen_and_cleared(stripes_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path))
    (tmp_path / "mine.txt").touch()
    sj.data.load(stripes_folder, 200)
    assert "images           3.4 MiB" in scenejax("cache").stdout
    assert (
        "total            0.0 MiB" in scenejax("cache", "--clear").stdout and (tmp_path / "mine.txt").exists()
    )


def test_help_and_import_load_no_heavy_library(python):
    process = python("-X", "importtime", "-m", "scenejax", "--help")
    assert "keyframes" in process.stdout and " jax" not in process.stderr and " numpy" not in process.stderr


def test_bands_are_asked_for_kept_in_the_model_and_used_by_every_command(
    tmp_path, write_classes, hub_weights
):
    hub_weights("resnet18")
    for file in write_classes(tmp_path / "tiles", count=4).rglob("*.png"):
        bands = np.full((6, 24, 24), 900, np.uint16)
        bands[4] += 3 * np.asarray(Image.open(file), np.uint16)
        tifffile.imwrite(file.with_suffix(".tif"), bands, photometric="minisblack", planarconfig="separate")
        file.unlink()
    command = "fit", tmp_path / "tiles", "--out", tmp_path / "run", "--backbone", "resnet18"
    assert "--bands" in scenejax(*command).stderr
    assert "12 images are blank" in scenejax("check", tmp_path / "tiles", "--bands", "1").stdout
    assert "12 images are blank" in scenejax(*command, "--bands", "1").stderr
    assert scenejax(*command, "--bands", "5").exit_code == 0
    rows = rows_of(scenejax("predict", tmp_path / "run", tmp_path / "tiles/down").stdout)
    assert [row["label"] for row in rows] == ["down"] * 4
    assert (
        "100.0%" in scenejax("evaluate", tmp_path / "run", tmp_path / "tiles", "--out", tmp_path / "e").stdout
    )
