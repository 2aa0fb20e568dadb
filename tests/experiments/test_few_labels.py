import numpy as np

import scenejax as sj
from experiments.few_labels import study
from experiments.few_labels.study import FewLabelStudy
from scenejax.apps.runs.protocol import Protocol
from scenejax.methods.few_labels import names


def test_the_study_scores_each_ingredient_outside_the_pool(tmp_path, write_classes, monkeypatch):
    head = sj.FewLabelELM(names=True, about="stripes", hidden=64)
    monkeypatch.setattr(
        study,
        "few_label_pipeline",
        lambda about: sj.chain(features=sj.SIFT(8, 6), flat=sj.concat(sj.Identity()), head=head),
    )
    monkeypatch.setattr(names, "embed_texts", lambda texts, _: np.eye(len(texts), 768, dtype=np.float32))
    data = Protocol(str(write_classes(tmp_path / "images", tuple("abcd"), count=15)), validation=0)
    uneven = FewLabelStudy(data=data, labels=(0, 3), draws=2, peers=(), tail=2, strangers=0.25)

    pool, test = uneven._pool_and_test(data.load(), 0)
    assert (
        len(pool.classes) == 3 and not pool.is_labelled.all() and not np.isin(pool.groups, test.groups).any()
    )
    results = uneven.run(tmp_path / "run")
    last = [row["accuracy"] for row in results["scores"] if row["method"].startswith("Chosen")]
    assert len(results["scores"]) == 14 and np.mean(last) > 0.7
    assert "With names and the pool" in uneven.summary(results)
    assert "Chosen labels" in (tmp_path / "run/report.html").read_text()
