import json
import re

import numpy as np
import pytest

import scenejax as sj
from experiments.common.scene_kinds import accuracy_by_kind


@pytest.fixture
def run(python, tmp_path, stripes_folder, hub_weights):
    hub_weights("resnet18")

    def run(experiment, config, *overrides):
        flags = [
            f"--config.{override}" for override in (f"data.source={stripes_folder}", "draws=2", *overrides)
        ]
        process = python(
            "-m", f"experiments.{experiment}", f"--config=configs/{config}", f"--workdir={tmp_path}", *flags
        )
        assert process.returncode == 0, process.stderr
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
        return json.loads((tmp_path / "results.json").read_bytes()), page

    return run


@pytest.mark.slow
def test_the_fusion_papers_whole_protocol_at_a_tiny_size(run, tmp_path, stripes):
    shrunk = ["backbones=('resnet18',)", "size=32", "hidden=8", "head_epochs=1", "thaw_every=1", "epochs=2"]
    results, page = run(
        "fusion", "aid.py:paper", "method.baselines=()", *(f"method.fusion.{s}" for s in shrunk)
    )
    methods = results["methods"]
    assert {name: row["training"] for name, row in methods.items()} == {
        "fusion": "fine-tuned",
        "fusion_frozen": "frozen",
        "resnet18": "fine-tuned",
    }
    assert methods["fusion"]["parameters"] == pytest.approx(11.18e6, rel=0.01)
    assert sj.evaluate(sj.load(tmp_path), stripes[2]).accuracy == results["test"]["accuracy"]
    assert [point["labels"] for point in results["few_labels"]["resnet18"]] == [1, 5, 10, 20]
    assert all(heading in page for heading in ("<h2>Training", "<h2>Few labels", "<h2>Sample predictions"))
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.slow
def test_the_pretrained_search_repeats_splits_beside_a_linear_probe(run, tmp_path):
    shrunk = ["backbones=('resnet18',)", "size=32", "turns=2", "restore.steps=20", "effort.particles=3"]
    results, _ = run(
        "mpso", "15scene_pretrained.py", "splits=2", "few_labels=(1,3)", *(f"method.{s}" for s in shrunk)
    )
    assert results["test"]["accuracy"] == np.mean(results["methods"]["searched"]["accuracies"]) > 0.9
    assert len(results["methods"]["linear_probe"]["accuracies"]) == len(results["settings"]) == 2
    split = json.loads((tmp_path / "split.json").read_bytes())
    assert split["test"] != split["repeats"][0]["test"]


def test_a_config_for_another_experiment_is_refused(python):
    process = python("-m", "experiments.mpso", "--config=configs/aid.py")
    assert (process.returncode, "is for FusionStudy" in process.stderr) == (2, True)


def test_accuracy_by_kind_pools_the_splits_and_knows_only_15_scene():
    def split(classes, predictions):
        return sj.Evaluation(classes, np.array([0, 0, 1]), np.eye(2)[predictions])

    known = ("Bedroom", "Coast")
    assert accuracy_by_kind(split(known, [0, 1, 1]), split(known, [0, 0, 0])) == {
        "indoor": 0.75,
        "outdoor": 0.5,
    }
    assert accuracy_by_kind(split(("Bedroom", "Airport"), [0, 1, 1])) == {}
