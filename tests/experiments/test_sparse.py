import json

import jax
import numpy as np
import pytest

import scenejax as sj
from experiments.common.flags import parse_flags
from experiments.common.schema import to_study
from experiments.sparse.recipe import BASELINES, MAIN
from experiments.sparse.study import SparseStudy
from scenejax.methods.sparse.codes import Coder
from scenejax.methods.sparse.pooled import Topics

SMALL = ["splits=2", "sweep_topics=(2,3)", "sweep_levels=(1,)", "data.per_class=12"]
SMALL += [
    f"method.{s}"
    for s in (
        "codes.atoms=16",
        "codes.steps=2",
        "codes.samples=500",
        "words=6",
        "topics.count=3",
        "pyramid.levels=2",
    )
]


def arguments(config, source, *more):
    return [
        f"--config=configs/{config}",
        *(f"--config.{s}" for s in (f"data.source={source}", *SMALL, *more)),
    ]


@pytest.mark.slow
def test_the_experiment_compares_every_method(python, stripes_folder, tmp_path):
    process = python(
        "-m", "experiments.sparse", *arguments("15scene_sparse.py", stripes_folder), f"--workdir={tmp_path}"
    )
    assert process.returncode == 0, process.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results["methods"]) == [MAIN, *BASELINES]
    assert results["test"]["accuracy"] == np.mean(results["methods"][MAIN]["accuracies"]) > 0.9
    assert len(results["sweep"]) == 2 and "“without_topics”" in process.stdout
    page = (tmp_path / "report.html").read_text()
    assert "most used atoms" in page and "Topic 3" in page
    files = [stripes_folder / name for name in json.loads((tmp_path / "split.json").read_text())["test"]]
    right = np.mean(
        [
            label == file.parent.name
            for label, file in zip(sj.load(tmp_path).predict(files), files, strict=True)
        ]
    )
    assert right == results["methods"][MAIN]["accuracies"][0]


def test_dictionary_and_topics_see_no_test_image_and_match_a_plain_fit(
    stripes_folder, tmp_path, monkeypatch, request
):
    seen = []
    for stage in (Coder, Topics):
        monkeypatch.setattr(
            stage,
            "fit",
            lambda self, key, data, fit=stage.fit: (seen.append(set(data.names)), fit(self, key, data))[1],
        )
    monkeypatch.chdir(request.config.rootpath)
    flags = arguments(
        "caltech101.py:paper",
        stripes_folder,
        "method.baselines=('topics_only',)",
        "sweep_levels=()",
        "few_labels=()",
    )
    study = to_study(parse_flags(flags, "")[0], [SparseStudy])
    study.run(tmp_path)
    first = json.loads((tmp_path / "split.json").read_text())
    training = [set(split["train"] + split["validation"]) for split in (first, *first["repeats"])]
    assert seen == [training[0], training[0], training[1], training[1]]

    train, validation, test = study.parts(study.data.load())
    plain = sj.fit(jax.random.key(0), study.method.pipeline(), train.join(validation))
    np.testing.assert_allclose(sj.load(tmp_path).scores(test), plain.scores(test), atol=0.02)


@pytest.mark.slow
def test_13_scene_is_15_scene_less_two_classes(scenes):
    assert set(scenes.classes) - set(sj.data.load("13scene", 16).classes) == {"Industrial", "Store"}


@pytest.mark.parametrize("config", ["13scene_sparse", "15scene_sparse", "caltech101"])
@pytest.mark.parametrize("variant", ["", ":paper"])
def test_the_configs_are_valid(config, variant, monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)
    study = to_study(parse_flags([f"--config=configs/{config}.py{variant}"], "")[0], [SparseStudy])
    assert study.splits == 10 and (study.method.photos is None) == bool(variant)
