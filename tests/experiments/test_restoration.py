import json
import os
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from skimage import data as photos
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import scenejax as sj
from experiments.restoration.study import RestorationStudy


@pytest.mark.slow
def test_bicubic_on_set5_matches_the_published_figures(tmp_path):
    if not Path(os.environ.get("SCENEJAX_DATA", "unset"), "set5").is_dir():
        pytest.skip("SCENEJAX_DATA is unset, or holds no set5")
    scales = RestorationStudy(methods=("bicubic",)).run(tmp_path)["scales"]
    assert [scales[scale]["bicubic"]["psnr"] for scale in "234"] == pytest.approx(
        [33.66, 30.39, 28.42], abs=0.05
    )


@pytest.mark.slow
def test_the_experiment_scores_a_users_photos_as_scikit_image_does(python, tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo := photos.immunohistochemistry()[:100, :131]).save(tmp_path / "photos/a.png")
    settings = [f"data.source={tmp_path / 'photos'}", "data.training=sample_photos", "scales=(3,2)"]
    settings += [
        "methods=('bicubic','srcnn')",
        "srcnn.steps=300",
        "further_share=1.0",
        "srcnn.count1=16",
        "srcnn.count2=8",
    ]
    process = python(
        "-m",
        "experiments.restoration",
        "--config=configs/set5.py",
        *(f"--config.{s}" for s in settings),
        f"--workdir={tmp_path / 'run'}",
    )
    assert process.returncode == 0, process.stderr
    results = json.loads((tmp_path / "run/results.json").read_text())
    sharp = np.round(rgb2ycbcr(photo)[:99, :129, 0]).astype(np.uint8)
    poor = np.asarray(Image.fromarray(sharp).resize((43, 33), Image.BICUBIC).resize((129, 99), Image.BICUBIC))
    pair = sharp[3:-3, 3:-3], poor[3:-3, 3:-3]
    bicubic = results["methods"]["bicubic"]
    assert bicubic["psnr"] == pytest.approx(peak_signal_noise_ratio(*pair), abs=0.03)
    assert bicubic["ssim"] == pytest.approx(
        structural_similarity(*pair, gaussian_weights=True, use_sample_covariance=False), abs=2e-3
    )
    assert all(rows["srcnn"]["psnr"] > rows["bicubic"]["psnr"] for rows in results["scales"].values())
    assert (
        "published_psnr" not in bicubic
        and "Enlarged crops at scale 3" in (tmp_path / "run/report.html").read_text()
    )


@pytest.mark.slow
def test_the_quality_experiment_writes_every_row_and_a_model(python, stripes_folder, tmp_path):
    settings = [
        "classifiers=('dcnn',)",
        "degradations=('low_resolution','low_light')",
        "scales=(4,2)",
        "joint_steps=2",
    ]
    settings += [
        "srcnn.steps=20",
        "srcnn.count1=8",
        "srcnn.count2=8",
        "dcnn.steps=20",
        "dcnn.depth=2",
        "dcnn.width=8",
        "dcnn.views=1",
    ]
    flags = [
        f"--config.data.source={stripes_folder}",
        *(f"--config.grid.{s}" for s in settings),
        f"--workdir={tmp_path}",
    ]
    process = python("-m", "experiments.quality", "--config=configs/15scene_quality.py", *flags)
    assert process.returncode == 0, process.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results["conditions"]) == ["scale 4", "scale 2", "low_light"]
    cell = results["conditions"]["scale 4"]["dcnn"]
    rows = cell["rows"]
    assert {"clean_trained", "degraded_trained", "augmented", "srcnn", "joint_srcnn+augmented"} < set(rows)
    gain = rows["srcnn"]["gains"]["clean_trained"]
    assert gain["difference"] == pytest.approx(rows["srcnn"]["accuracy"] - rows["clean_trained"]["accuracy"])
    assert rows[cell["chosen"]]["validation"] == max(row["validation"] for row in rows.values())
    assert (
        sum(part["images"] for part in cell["breakdowns"]["sharpness"].values()) == results["test"]["images"]
    )
    test = sj.data.degrade(sj.data.split(sj.data.load(stripes_folder))[2], 4)
    assert sj.evaluate(sj.load(tmp_path), test).accuracy == results["test"]["accuracy"]
    assert "By scale" in (tmp_path / "report.html").read_text()


def test_the_study_is_a_library_function_that_takes_the_users_rating(stripes, tmp_path):
    train, validation, test = stripes
    test = replace(test, quality=np.arange(len(test)) // 5.0)
    grid = sj.QualityGrid(
        ("dcnn",), degradations=("noise",), dcnn=sj.DCNN(steps=20, depth=2, width=8, views=1)
    )
    results = sj.compare_restorers(jax.random.key(0), train, validation, test, grid, tmp_path)
    rated = results["conditions"]["noise"]["dcnn"]["breakdowns"]["rating"]
    assert (rated["better"]["images"], rated["poorer"]["images"]) == (8, 10)

    same = {"key": jax.random.key(0), "train": train, "validation": validation, "test": test, "grid": grid}
    assert sj.compare_restorers(**same, folder=tmp_path)["conditions"] == results["conditions"]
    for change, words in (
        ({"train": train.sample(30)}, "the training images or their labels changed"),
        ({"test": replace(test, labels=test.labels[::-1])}, "the test images or their labels changed"),
        ({"key": jax.random.key(1)}, "the random key changed"),
        ({"grid": replace(grid, strength=0.3)}, "grid.strength was 0.7 and is now 0.3"),
    ):
        with pytest.raises(sj.InputError, match=words):
            sj.compare_restorers(**same | change, folder=tmp_path)
