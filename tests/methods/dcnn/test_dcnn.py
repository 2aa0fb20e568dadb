import jax
import numpy as np
import pytest

import scenejax as sj
from tests.methods import cases

KEY = jax.random.key(0)
CASES = {
    "dcnn": (sj.chain(it=cases.DCNN, head=cases.HEAD), {"it.learning_rate": sj.LogReal(1e-3, 1e-1)}),
}


def test_training_improves_the_features(demo):
    train, validation, test = demo

    def accuracy(steps):
        pipeline = sj.chain(sj.DCNN(depth=3, width=16, steps=steps, views=1), sj.ELM(hidden=512))
        return sj.evaluate(sj.fit(KEY, pipeline, train, validation), test.join(validation)).accuracy

    assert accuracy(800) > max(accuracy(0) + 0.05, 0.6)


def test_warm_up_stops_at_the_threshold(stripes):
    _, info = sj.DCNN(depth=2, width=8, steps=200, threshold=0.7).fit(KEY, stripes[0])
    assert 5 < info["steps"] < 200
    assert 0.7 <= info["training_score"] < 0.8


@pytest.mark.parametrize("side", [8, 9, 31, 200])
@pytest.mark.parametrize("stride", [1, 3, 16])
def test_a_network_too_deep_for_the_image_is_repaired(side, stride, stripes):
    stage = sj.DCNN(depth=9, stride=stride, width=2, max_width=4).suited_to((side, side, 1))
    smallest = -(-min(side, stage.size) // stage.stride) >> stage.depth
    assert smallest == 1
    assert stage.depth >= 1


def test_a_prediction_does_not_depend_on_its_batch(stripes):
    stage = sj.DCNN(depth=2, width=8, steps=20)
    state, images = stage.fit(KEY, stripes[0])[0], stripes[2].array()
    np.testing.assert_allclose(stage.apply(state, images[:1]), stage.apply(state, images)[:1], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value"), [("kernel", 4), ("depth", 0), ("width", 2.5), ("optimizer", "sgd")]
)
def test_bad_settings_name_the_value(name, value):
    with pytest.raises(sj.InputError, match=f"DCNN.{name} is {value!r}"):
        sj.DCNN(**{name: value})


@pytest.mark.slow
def test_learns_real_scenes(scenes):
    train, validation, _ = sj.data.split(scenes)
    pipeline = sj.chain(sj.DCNN(depth=3, width=16, size=64, steps=400), sj.ELM(kernel="rbf"))
    assert sj.evaluate(sj.fit(KEY, pipeline, train), validation).accuracy > 0.55
