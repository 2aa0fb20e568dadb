from pathlib import Path

import jax
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from PIL import Image

import scenejax as sj

KEY = jax.random.key(0)
QUICK = sj.chain(sj.SIFT(8, 8), sj.Normalize(), sj.ELM(kernel="rbf"))


@pytest.fixture(scope="module")
def model(stripes):
    return sj.train(KEY, stripes[0], QUICK).model


def test_paths_pillow_images_and_arrays_give_one_answer_whatever_the_batch(model, stripes):
    files, pixels = list(stripes[2].files), stripes[2].stored()
    expected = model.assess(files).probabilities
    for inputs in (
        [Image.open(f) for f in files],
        pixels,
        pixels[..., 0],
        pixels / 255,
        np.float32(pixels),
        np.uint16(pixels) * 257,
    ):
        np.testing.assert_array_equal(model.assess(inputs).probabilities, expected)
    np.testing.assert_allclose(model.assess(pixels[3]).probabilities[0], expected[3], atol=1e-4)
    np.testing.assert_allclose(
        model.features(files), sj.Normalize().apply({}, sj.SIFT(8, 8).apply({}, pixels / 255)), atol=1e-5
    )


def test_balance_raises_a_rare_class():
    random = np.random.default_rng(0)

    def blobs(counts):
        labels = np.repeat([0, 1], counts)
        return sj.Data(
            np.float32(random.normal(size=(len(labels), 9)) + 2.5 * np.eye(9)[labels]),
            labels,
            ("a", "b"),
            *[np.arange(len(labels))] * 2,
        )

    train, test = blobs([500, 5]), blobs([200, 200])
    plain, balanced = (
        head.score(head.fit(KEY, train)[0], test)
        for head in (sj.ELM(kernel="rbf", balance=b) for b in (0, 0.5))
    )
    assert balanced > plain + 0.15


def test_the_heat_map_marks_the_region_that_holds_the_evidence(model, stripes):
    image = np.full((24, 24, 1), 128, np.uint8)
    image[:10, :10] = stripes[2].stored()[0, :10, :10]
    heat = sj.heat_map(model, image, stripes[2].classes[stripes[2].labels[0]])
    assert heat.values[:10, :10].mean() > 3 * np.abs(heat.values[16:, 16:]).mean()


def test_things_display_as_tables_and_pictures(model, stripes):
    data = sj.data.from_arrays(stripes[0].stored()[:2], ["<b>", "a"])
    assert "&lt;b&gt;" in data._repr_html_() and "data:image/png" in data._repr_html_()
    assert "SIFT(sizes=(8,))" in model._repr_html_()
    assert "<img" in sj.evaluate(model, stripes[2])._repr_html_()
    assert "across" in model.assess(stripes[2])._repr_html_()


@pytest.mark.parametrize("name", ["tour", pytest.param("colab", marks=pytest.mark.slow)])
def test_the_notebooks_run(name, tmp_path, monkeypatch, request):
    monkeypatch.setenv("SCENEJAX_SMALL", "1")
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    notebook = nbformat.read(Path(request.config.rootpath, "docs", f"{name}.ipynb"), 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("Accuracy" in str(cell.get("outputs")) for cell in notebook.cells)
