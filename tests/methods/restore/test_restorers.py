import jax
import numpy as np
import pytest
from skimage import data as photos

import scenejax as sj
from scenejax.methods.restore import tiles
from scenejax.methods.restore.fidelity import mean_psnr
from tests.methods import cases

KEY = jax.random.key(0)
SMALL = {"atoms": 32, "steps": 10, "samples": 30_000, "scale": 2, "photos": "sample_photos"}
TINY_SRCNN = sj.SRCNN(steps=20, count1=8, count2=8, size1=3, size3=3, scale=2)
PATCHES = {"atoms": 16, "steps": 2, "samples": 2000, "scale": 2}
CASES = {
    "bicubic": (cases.restoring(sj.Bicubic(2)), {"it.scale": sj.Int(1, 2)}),
    "bilateral": (cases.restoring(sj.Bilateral(1)), {"it.sigma_color": sj.Choice(0.2, 0.4)}),
    "clahe": (cases.restoring(sj.CLAHE(tiles=2)), {"it.clip": sj.Choice(3, 4)}),
    "dehaze": (cases.restoring(sj.Dehaze(patch=5, radius=8)), {"it.omega": sj.Choice(0.95, 0.5)}),
    "sc": (cases.restoring(sj.SC(**PATCHES)), {"it.samples": sj.Choice(2000, 1900)}),
    "anr": (cases.restoring(sj.ANR(**PATCHES, neighbours=8)), {"it.ridge": sj.LogReal(0.01, 1)}),
    "aplus": (cases.restoring(sj.APlus(**PATCHES, neighbours=64)), {"it.ridge": sj.LogReal(0.01, 1)}),
    "srcnn": (cases.restoring(TINY_SRCNN), {"it.learning_rate": sj.LogReal(1e-3, 1e-2)}),
    "mpso_srcnn": (cases.restoring(sj.SearchedSRCNN(TINY_SRCNN, 1, 1, 20)), {"it.particles": sj.Int(1, 1)}),
    "joint_srcnn": (
        cases.restoring(sj.JointSRCNN(TINY_SRCNN, cases.DCNN, steps=2)),
        {"head.hidden": sj.Choice(64, 32)},
    ),
}


@pytest.fixture(scope="module")
def unseen():
    return sj.data.degrade(
        sj.data.from_arrays([photos.coins()[:150, :150], photos.text()[:150, :150]], "ab"), 2
    )


@pytest.mark.parametrize(
    "stage",
    [sj.SC(**SMALL), sj.ANR(**SMALL, neighbours=24), sj.APlus(**SMALL)],
    ids=lambda s: type(s).__name__,
)
def test_patch_restorers_beat_bicubic_on_other_photos_and_leave_no_seams(stage, unseen, monkeypatch):
    state, _ = stage.fit(KEY, unseen)
    assert stage.score(state, unseen) > mean_psnr(unseen) + 0.7
    image = unseen.array()[:1, :75, :61]
    whole = jax.jit(stage.apply)(state, image)
    monkeypatch.setattr(tiles, "_CPU_TILE", (24, 24))
    assert np.abs(jax.jit(lambda *arguments: stage.apply(*arguments))(state, image) - whole).max() < 2.5 / 255


def test_joint_training_lowers_the_classifiers_loss(stripes):
    """The DCNN shrinks and rounds its input, which must not stop the gradient."""
    poor = sj.data.simulate(stripes[0], "noise", 1)
    srcnn, dcnn = sj.SRCNN(steps=0, count1=8, count2=8), sj.DCNN(steps=40, depth=2, width=8, views=1, size=16)
    idle, trained = (
        sj.JointSRCNN(srcnn, dcnn, 120, 8, rate).fit(KEY, poor)[1]["loss"] for rate in (1e-9, 5e-4)
    )
    assert trained < 0.8 * idle
    with pytest.raises(sj.InputError, match="diverged"):
        sj.JointSRCNN(srcnn, dcnn, 120, 8, 10).fit(KEY, stripes[0])


def test_a_search_picks_the_restorer_that_helps():
    """The class is a faint pattern under each image's own brightness and contrast, which CLAHE removes."""
    random, (y, x) = np.random.default_rng(0), np.mgrid[:32, :32]
    patterns = np.sin(np.array([x, y]) / 3)[np.arange(80) % 2]
    images = random.uniform(30, 220, (80, 1, 1)) + 3 * patterns
    train, validation, _ = sj.data.split(sj.data.from_arrays(images.astype(np.uint8), np.arange(80) % 2))
    pipeline = sj.chain(restore=sj.Identity(), head=sj.ELM(kernel="rbf", gamma=200, ridge=1))
    space = {"restore": sj.any_restorer("bicubic", "clahe")}
    found = sj.search(KEY, pipeline, space, train, validation, particles=6, generations=1)
    scores = {type(trial.settings["restore"]["0"]).__name__: trial.score for trial in found.trials}
    assert set(scores) == {"Bicubic", "CLAHE"}
    assert type(found.model.pipeline["restore"]["0"]).__name__ == max(scores, key=scores.get)
    assert len(sj.any_restorer().options) == 9


def test_augmented_copies_stay_in_their_originals_group(stripes):
    train = stripes[0]
    both = sj.data.augment(train, "haze", "blur")
    assert len(both) == 2 * len(train)
    assert (np.unique(both.groups, return_counts=True)[1] == 2).all()
    copies = both.take(np.arange(len(train), len(both)))
    np.testing.assert_array_equal(copies.originals().stored(), train.stored(train.rows_of(copies)))
    assert 10 < mean_psnr(copies) < 25
    with pytest.raises(sj.InputError, match="Allowed: low_resolution"):
        sj.data.simulate(train, "fog")
