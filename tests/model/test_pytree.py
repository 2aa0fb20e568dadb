from dataclasses import replace

import chex
import jax
import numpy as np
import optax
import pytest

import scenejax as sj

KEY = jax.random.key(0)
PIPELINE = sj.chain(features=sj.DCNN(depth=2, width=8, steps=20, views=1), head=sj.ELM(hidden=32))


@pytest.fixture(scope="module")
def model(stripes):
    return sj.train(KEY, stripes[0], PIPELINE).model


def test_other_weights_need_no_new_trace(model, stripes):
    chex.clear_trace_counter()
    scores = jax.jit(chex.assert_max_traces(lambda m, x: m.apply(x), n=1))
    halved, images = jax.tree.map(lambda leaf: leaf * leaf.dtype.type(0.5), model), stripes[2].array()
    np.testing.assert_allclose(scores(model, images), model.scores(stripes[2]), atol=2e-3)
    assert np.abs(scores(halved, images) - scores(model, images)).max() > 0.1
    assert (halved.classes, halved.info, halved.pipeline) == (model.classes, model.info, model.pipeline)


def test_optax_can_train_a_model_which_can_then_be_saved(model, stripes, tmp_path):
    images, others = stripes[0].array(), (stripes[0].labels + 1) % 3

    @jax.jit
    def step(model):
        def loss(model):
            return optax.softmax_cross_entropy_with_integer_labels(model.apply(images), others).mean()

        # Statistics are leaves too, and a variance must not be trained.
        is_trained = jax.tree.map_with_path(lambda path, _: "beta" in jax.tree_util.keystr(path), model)
        updates = jax.tree.map(lambda slope, trained: -3 * slope * trained, jax.grad(loss)(model), is_trained)
        return optax.apply_updates(model, updates)

    for _ in range(60):
        model = step(model)
    sj.save(model, tmp_path)
    assert (
        sj.evaluate(sj.load(tmp_path), replace(stripes[2], labels=(stripes[2].labels + 1) % 3)).accuracy > 0.6
    )


def test_a_hot_path_is_traced_once_whatever_the_number_of_images(stripes):
    @sj.register("test_traced_once")
    class TracedOnce(sj.Stage):
        uses_labels = False

        @chex.assert_max_traces(n=1)
        def apply(self, state, x):
            return x.mean(1)

    chex.clear_trace_counter()
    for count in (33, 47, 64):
        assert TracedOnce().transform({}, stripes[0].take(np.arange(count) % 50)).array().shape == (
            count,
            24,
            1,
        )


def test_a_stage_that_mixes_up_rows_is_named(stripes):
    @sj.register("test_loses_rows")
    class LosesRows(sj.Stage):
        def apply(self, state, x):
            return x.mean(0)

    with pytest.raises(AssertionError, match="LosesRows"):
        LosesRows().transform({}, stripes[2]).array()
