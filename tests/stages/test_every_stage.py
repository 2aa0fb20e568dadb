"""One suite that takes every stage through fit, jit, vmap, export, save, load and search."""

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.stages.registry import _CLASSES, to_json

KEY = jax.random.key(0)
SRCNN = sj.SRCNN(steps=20, count1=8, count2=8, size1=3, size3=3, scale=2)
DCNN = sj.DCNN(steps=20, depth=2, width=8, views=1, optimizer="adam")
PATCHES = {"atoms": 16, "steps": 2, "samples": 2000, "scale": 2}
HEAD = sj.ELM(hidden=64)
SIFT = sj.SIFT(sizes=(8, 12), step=6)


def restoring(stage):
    return sj.chain(it=stage, small=sj.Shrink(12), head=HEAD)


def coding(stage, *rest, sift=SIFT):
    return sj.chain(
        sift=sift, it=stage, pyramid=sj.Pyramid(2, "sum"), rest=sj.chain(*rest or [sj.Normalize()]), head=HEAD
    )


WORDS = sj.Words(8, samples=500)
# For each registered stage: a pipeline that holds it, and a setting to search.
CASES = {
    "identity": (restoring(sj.Identity()), {"it": sj.Choice(sj.Identity(), sj.Shrink(16))}),
    "shrink": (restoring(sj.Shrink(16)), {"it.size": sj.Choice(12, 16)}),
    "bicubic": (restoring(sj.Bicubic(2)), {"it.scale": sj.Int(1, 2)}),
    "bilateral": (restoring(sj.Bilateral(1)), {"it.sigma_color": sj.Choice(0.2, 0.4)}),
    "clahe": (restoring(sj.CLAHE(tiles=2)), {"it.clip": sj.Choice(3, 4)}),
    "dehaze": (restoring(sj.Dehaze(patch=5, radius=8)), {"it.omega": sj.Choice(0.95, 0.5)}),
    "sc": (restoring(sj.SC(**PATCHES)), {"it.samples": sj.Choice(2000, 1900)}),
    "anr": (restoring(sj.ANR(**PATCHES, neighbours=8)), {"it.ridge": sj.LogReal(0.01, 1)}),
    "aplus": (restoring(sj.APlus(**PATCHES, neighbours=64)), {"it.ridge": sj.LogReal(0.01, 1)}),
    "srcnn": (restoring(SRCNN), {"it.learning_rate": sj.LogReal(1e-3, 1e-2)}),
    "mpso_srcnn": (restoring(sj.SearchedSRCNN(SRCNN, 1, 1, 20)), {"it.particles": sj.Int(1, 1)}),
    "joint_srcnn": (restoring(sj.JointSRCNN(SRCNN, DCNN, steps=2)), {"head.hidden": sj.Choice(64, 32)}),
    "dcnn": (sj.chain(it=DCNN, head=HEAD), {"it.learning_rate": sj.LogReal(1e-3, 1e-1)}),
    "sift": (coding(WORDS, sift=sj.SIFT(keypoints=True)), {"sift.root": sj.Choice(False, True)}),
    "sparse_codes": (coding(sj.SparseCodes(8, 500, steps=2)), {"sift.root": sj.Choice(False, True)}),
    "words": (coding(WORDS), {"it.atoms": sj.Choice(8, 12)}),
    "llc": (coding(sj.LLC(8, 500, 3)), {"it.neighbours": sj.Int(2, 3)}),
    "pyramid": (coding(WORDS), {"pyramid.pooling": sj.Choice("sum", "max")}),
    "topics": (coding(WORDS, sj.Topics(4, 5, 5)), {"rest.0.count": sj.Int(3, 4)}),
    "normalize": (coding(WORDS, sj.Normalize(0.5, True, (1, 2), True)), {"rest.0.weight": sj.Choice(1, 2)}),
    "pca": (coding(WORDS, sj.PCA(5)), {"rest.0.count": sj.Int(4, 5)}),
    "svm": (
        coding(WORDS).with_settings({"head": sj.SVM("intersection")}),
        {"head.kernel": sj.Choice("intersection", "rbf")},
    ),
    "chain_on_photos": (
        sj.chain(it=sj.learn_from("sample_photos", SIFT, WORDS), pyramid=sj.Pyramid(2), head=HEAD),
        {"pyramid.levels": sj.Int(1, 2)},
    ),
    "concat": (
        sj.chain(
            it=sj.concat(
                sj.Backbone("resnet18", size=32, precision="float32"), sj.chain(SIFT, WORDS, sj.Pyramid(1))
            ),
            head=HEAD,
        ),
        {"it.0.pooling": sj.Choice(None, "max")},
    ),
    "fusion": (
        sj.chain(
            it=sj.Fusion(
                ("resnet18",),
                size=32,
                hidden=16,
                thaw=0,
                epochs=2,
                final_epochs=1,
                views=1,
                precision="float32",
            )
        ),
        {"it.learning_rate": sj.Choice(1e-3, 1e-3)},
    ),
}
NEEDS_WEIGHTS = ("concat", "fusion")


@pytest.fixture(scope="module", params=["grey", "colour"])
def parts(request, tmp_path_factory, write_classes):
    folder = write_classes(
        tmp_path_factory.mktemp(request.param), count=10, size=32, colour=request.param == "colour"
    )
    return sj.data.split(sj.data.load(folder))


def test_no_stage_is_left_out():
    used = str([to_json(pipeline) for pipeline, _ in CASES.values()])
    own = [
        name
        for name, stage in _CLASSES.items()
        if stage.__module__.startswith("scenejax.") and name != "mean_brightness"
    ]
    assert [name for name in own if f"'stage': '{name}'" not in used] == []


@pytest.mark.parametrize("name", CASES)
def test_a_stage_composes(name, parts, tmp_path, hub_weights):
    if name in NEEDS_WEIGHTS:
        hub_weights("resnet18")
    (pipeline, space), (train, validation, test) = CASES[name], parts
    if train.shape[-1] == 1:
        found = sj.search(KEY, pipeline, space, train, validation, particles=2, generations=1, rungs=1)
        model = found.model
        assert set(found.settings) == set(space) and 0 <= found.score <= 1
    else:
        model = sj.fit(KEY, pipeline, train, validation)
    scores, images = model.scores(test), test.array()
    assert scores.shape == (len(test), 3) and scores.std() > 0

    sj.save(model, tmp_path / "model")
    loaded = sj.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.scores(test), scores)
    if train.shape[-1] == 1:
        one_by_one = jax.jit(jax.vmap(loaded.pipeline.apply, (None, 0)))(loaded.state, images[:, None])[:, 0]
        np.testing.assert_allclose(one_by_one, scores, atol=0.03)
    elif name != "sift":  # Keypoints are found on the host.
        exported = jax.export.export(jax.jit(loaded.pipeline.apply), platforms=["cuda", "tpu"])(
            loaded.state, images
        )
        assert exported.out_avals[0].shape == scores.shape
    else:
        assert pipeline["sift"].on_host
