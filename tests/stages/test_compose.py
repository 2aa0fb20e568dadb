import jax
import numpy as np
import pytest

import scenejax as sj
from tests.methods import cases

KEY = jax.random.key(0)
SEEN = {}
CASES = {
    "identity": (cases.restoring(sj.Identity()), {"it": sj.Choice(sj.Identity(), sj.Shrink(16))}),
    "shrink": (cases.restoring(sj.Shrink(16)), {"it.size": sj.Choice(12, 16)}),
    "chain_on_photos": (
        sj.chain(
            it=sj.learn_from("sample_photos", cases.SIFT, cases.WORDS), pyramid=sj.Pyramid(2), head=cases.HEAD
        ),
        {"pyramid.levels": sj.Int(1, 2)},
    ),
}


@sj.register("test_spy")
class Spy:
    """Gives each row's mean, and notes what it was fitted on. It is a plain class, as a user may write."""

    tag: str
    offset: float = 0.0

    def fit(self, key, data):
        SEEN[self.tag] = data
        return (np.float32(1), None), {}

    def apply(self, state, x):
        return state[0] * x.mean(2).reshape(len(x), -1) + self.offset


def test_a_stage_that_sees_labels_is_kept_from_the_rows_that_choose_the_ridge(stripes):
    train = stripes[0]
    model = sj.fit(KEY, sj.chain(Spy("held"), sj.ELM(kernel="rbf")), train)
    seen = SEEN["held"]
    assert 0 < len(seen.validation) == len(train) - len(seen)
    assert not set(seen.names) & set(seen.validation.names)
    assert len(model.state["1"]["support"]) == len(train)


def test_nothing_is_held_out_when_there_is_no_choice_to_make(stripes):
    sj.fit(KEY, sj.chain(Spy("all"), sj.ELM(hidden=16, ridge=1)), stripes[0])
    assert len(SEEN["all"]) == len(stripes[0])


def test_concat_joins_outputs_and_nested_settings_have_paths(stripes):
    both = sj.chain(features=sj.concat(Spy("a"), b=Spy("b"))).with_settings({"features.b.offset": 2.0})
    images = stripes[0].array()
    out = both.apply(both.fit(KEY, stripes[0])[0], images)
    np.testing.assert_allclose(
        out, np.concatenate([images.mean(2), images.mean(2) + 2], 1)[..., 0], atol=1e-5
    )


def test_a_users_stage_saves_and_loads(stripes, tmp_path):
    model = sj.fit(KEY, sj.chain(sj.concat(Spy("saved", 0.5)), sj.ELM(hidden=16)), stripes[0])
    sj.save(model, tmp_path / "model")
    loaded = sj.load(tmp_path / "model")
    assert loaded.pipeline == model.pipeline
    np.testing.assert_array_equal(loaded.scores(stripes[2]), model.scores(stripes[2]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sj.chain(features=sj.DCNN).parts, "with brackets"),
        (lambda: sj.chain(features=sj.DCNN()).with_settings({"features.dept": 2}), "Did you mean 'depth'"),
        (lambda: sj.chain(features=sj.DCNN()).with_settings({"feature.depth": 2}), "Did you mean 'features'"),
        (lambda: sj.register("dcnn")(type("Mine", (), {})), "belongs to"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(sj.InputError, match=message):
        make()


def test_a_chain_is_on_the_host_if_any_part_is():
    keypoints = sj.chain(sj.Shrink(16), sj.concat(sj.SIFT(keypoints=True)))
    assert keypoints.on_host and not sj.chain(sj.SIFT()).on_host
    with pytest.raises(sj.InputError, match="differentiated"):
        sj.JointSRCNN(features=keypoints)
