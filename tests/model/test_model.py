import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import scenejax as sj
from scenejax.model.consistency import check_shapes

KEY = jax.random.key(0)
PIPELINE = sj.chain(
    restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=20),
    features=sj.DCNN(depth=2, width=8, steps=60),
    head=sj.ELM(hidden=32),
)


@pytest.fixture(scope="module")
def model(stripes):
    return sj.fit(KEY, PIPELINE, stripes[0])


def test_paths_pictures_arrays_and_data_score_the_same(model, stripes):
    test = stripes[2]
    expected = model.scores(test)
    pictures = [Image.open(file).convert("RGB") for file in test.files]
    for inputs in (list(test.files), test.files, pictures, test.stored(), test.array()[..., 0]):
        np.testing.assert_allclose(model.scores(inputs), expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(model.apply)(test.array()), expected, atol=2e-3)
    assert model.predict(test.files[0]) == model.predict(test.stored()[0]) == [test.classes[test.labels[0]]]
    assert model.predict([]) == []


def test_colour_images_train_and_grey_ones_are_accepted(tmp_path, write_classes, stripes):
    train, _, test = sj.data.split(sj.data.load(write_classes(tmp_path, colour=True)))
    model = sj.fit(KEY, PIPELINE, train)
    assert model.preparation.channels == 3
    assert min(sj.evaluate(model, test).accuracy, sj.evaluate(model, stripes[2]).accuracy) > 0.75


def test_data_of_another_size_and_fewer_classes_is_matched_by_name(model, stripes_folder, tmp_path):
    shutil.copytree(stripes_folder / "slant", tmp_path / "slant")
    evaluation = sj.evaluate(model, sj.data.load(tmp_path, size=50))
    np.testing.assert_allclose(evaluation.scores, model.scores(tmp_path), atol=1e-5)
    assert evaluation.per_class["slant"]["recall"] > 0.9
    (tmp_path / "slant").rename(tmp_path / "other")
    with pytest.raises(sj.InputError, match="'other' is not among"):
        sj.evaluate(model, sj.data.load(tmp_path))


def test_a_model_trained_on_degraded_images_never_degrades_its_input(stripes):
    model = sj.fit(KEY, PIPELINE, sj.data.degrade(stripes[0], 3))
    sharp, poor = stripes[2], sj.data.degrade(stripes[2], 3)
    np.testing.assert_allclose(model.scores(list(sharp.files)), model.apply(sharp.array()), atol=2e-3)
    assert np.abs(model.scores(sharp) - model.scores(poor)).max() > 0.02


def test_saved_equals_loaded_in_a_new_process(model, stripes, tmp_path, python, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.save(model, "model")
    loaded = sj.load("model")
    assert (loaded.pipeline, loaded.classes, loaded.info) == (model.pipeline, model.classes, model.info)
    jax.tree.map(np.testing.assert_array_equal, loaded.state, model.state)
    files = stripes[2].files.tolist()
    code = f"import scenejax as sj; print(sj.load({str(tmp_path / 'model')!r}).scores({files}).tolist())"
    np.testing.assert_allclose(json.loads(python("-c", code).stdout), model.scores(files), atol=5e-3)


def test_saving_replaces_only_a_model_and_only_when_asked(model, tmp_path):
    sj.save(model, tmp_path / "model")
    renamed = replace(model, classes=("x", "y", "z"))
    with pytest.raises(sj.InputError, match="overwrite=True"):
        sj.save(renamed, tmp_path / "model")
    sj.save(renamed, tmp_path / "model", overwrite=True)
    assert sj.load(tmp_path / "model").classes == ("x", "y", "z")
    with pytest.raises(sj.InputError, match="something other than a model"):
        sj.save(model, tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "Upgrade"),
        ('"stage": "elm"', '"stage": "os.system"', "unknown"),
        ('"crc32": ', '"crc32": 1', "damaged"),
        ("{", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_gives_a_message(model, tmp_path, old, new, message):
    sj.save(model, tmp_path)
    description = tmp_path / "model.json"
    description.write_text(description.read_text().replace(old, new, 1))
    with pytest.raises(sj.InputError, match=message):
        sj.load(tmp_path)


def edit_description(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def first_stage(description):
    return description["pipeline"]["settings"]["parts"][0][1]["settings"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["classes"].reverse(), r"classes differ .* \['across', 'down', 'slant'\]"),
        (lambda d: d["classes"].append("more"), "classes differ"),
        (lambda d: d.pop("classes"), "classes differ"),
        (lambda d: d["preparation"].update(size=48), "preparing images differ"),
        (lambda d: first_stage(d).update(scale=4), "stages or their settings differ"),
        (lambda d: first_stage(d).pop("scale"), "stages or their settings differ"),
    ],
)
def test_a_description_that_was_edited_is_refused(model, tmp_path, change, message):
    sj.save(model, tmp_path)
    edit_description(tmp_path, lambda description: description["info"].update(note="Notes are free."))
    assert sj.load(tmp_path).classes == model.classes
    edit_description(tmp_path, change)
    with pytest.raises(sj.InputError, match=message):
        sj.load(tmp_path)


def test_another_models_arrays_are_refused(model, tmp_path):
    sj.save(model, tmp_path / "one")
    sj.save(replace(model, state=jax.tree.map(np.negative, model.state)), tmp_path / "other")
    shutil.copy(tmp_path / "one/model.json", tmp_path / "other")
    with pytest.raises(sj.InputError, match="arrays differ"):
        sj.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["classes"].pop(), "names 2 classes, and the weights score 3"),
        (lambda d: d["classes"].append("more"), "names 4 classes"),
        (lambda d: d.update(classes=["a", "a", "b"]), "not distinct"),
        (lambda d: d["preparation"].update(channels=3), "do not fit"),
        (lambda d: d["pipeline"]["settings"]["parts"].pop(1), "do not fit"),
        (lambda d: d.pop("preparation"), "damaged"),
    ],
)
def test_an_unsealed_description_is_checked_against_the_weights(tmp_path, change, message):
    folder = shutil.copytree(Path(__file__).parent / "format1/mpso", tmp_path / "model")
    sj.load(folder)
    edit_description(folder, change)
    for _ in range(2):
        with pytest.raises(sj.InputError, match=message):
            sj.load(folder)


def test_a_stored_model_needs_no_head(model, tmp_path):
    for count, classes in ((1, ()), (2, model.classes)):
        front = replace(model, pipeline=sj.chain(**dict(model.pipeline.parts[:count])), classes=classes)
        check_shapes(tmp_path, front, f"front of {count}")
        sj.save(front, tmp_path, overwrite=True)
        assert sj.load(tmp_path).pipeline == front.pipeline


def test_overwriting_keeps_hidden_files_and_other_libraries_models(model, tmp_path):
    sj.save(model, tmp_path)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/arrays").write_text("mine")
    sj.save(model, tmp_path, overwrite=True)
    assert (tmp_path / ".git/arrays").read_text() == "mine"
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/model.json").write_text('{"learner": {}}')
    with pytest.raises(sj.InputError, match="something other than a model"):
        sj.save(model, tmp_path / "theirs", overwrite=True)
