"""What every stage must do. A method's test file names a pipeline and a space for each, in its `CASES`."""

import importlib
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import scenejax as sj
from scenejax.methods import register_all
from scenejax.stages.registry import _CLASSES, to_json

KEY = jax.random.key(0)
ROOT = Path(__file__).parents[2]
FILES = [*sorted(ROOT.glob("tests/methods/*/test_*.py")), ROOT / "tests/stages/test_compose.py"]
MODULES = [importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts)) for file in FILES]
CASES = {name: case for module in MODULES for name, case in getattr(module, "CASES", {}).items()}
ALWAYS_DIFFERENTIATED = ("dcnn", "srcnn", "sparse_codes", "backbone", "few_label_elm", "svm")


@pytest.fixture(params=CASES)
def case(request, hub_weights):
    if "resnet18" in repr(CASES[request.param]):
        hub_weights("resnet18")
    return CASES[request.param]


@pytest.fixture(scope="module")
def random_labels():
    """Grey textures in four classes that mean nothing. Each is there twice, the second time brighter."""
    random = np.random.default_rng(0)
    textures = 110 + 130 * gaussian_filter(random.standard_normal((96, 32, 32)), (0, 1.2, 1.2))
    images = np.concatenate([textures, 1.1 * textures]).clip(0, 255).astype(np.uint8)
    return sj.data.split(sj.data.from_arrays(images, np.arange(192) % 4), test=1 / 3, validation=0.5)


@pytest.fixture(scope="module")
def colour(tmp_path_factory, write_classes):
    return sj.data.split(
        sj.data.load(write_classes(tmp_path_factory.mktemp("rgb"), count=10, size=32, colour=True))
    )


def test_no_stage_is_left_out():
    register_all()
    used = str([to_json(pipeline) for pipeline, _ in CASES.values()])
    own = [
        name
        for name, stage in _CLASSES.items()
        if stage.__module__.startswith("scenejax.") and name != "mean_brightness"
    ]
    assert [name for name in own if f"'stage': '{name}'" not in used] == []


def test_with_random_labels_a_search_and_its_model_score_chance(case, random_labels):
    (pipeline, space), (train, validation, test) = case, random_labels
    found = sj.search(KEY, pipeline, space, train, validation, particles=2, generations=1, rungs=1)
    assert set(found.settings) == set(space)
    assert found.score < 0.48 and sj.evaluate(found.model, test).accuracy < 0.48

    one_by_one = jax.jit(jax.vmap(sj.Model.apply, (None, 0)))(found.model, test.array()[:6, None])[:, 0]
    np.testing.assert_allclose(one_by_one, found.model.scores(test)[:6], atol=0.03)


@pytest.mark.parametrize(
    "case",
    [name if name in ALWAYS_DIFFERENTIATED else pytest.param(name, marks=pytest.mark.slow) for name in CASES],
    indirect=True,
)
def test_a_model_is_saved_differentiated_and_exported(case, colour, tmp_path):
    (pipeline, _), (train, validation, test) = case, colour
    model = sj.fit(KEY, pipeline, train, validation)
    scores, images = model.scores(test), test.array()
    assert scores.shape == (len(test), 3) and scores.std() > 0

    sj.save(model, tmp_path / "model")
    loaded = sj.load(tmp_path / "model")
    chex.assert_trees_all_equal(loaded, model)
    np.testing.assert_array_equal(loaded.scores(test), scores)
    if pipeline.on_host:
        return
    exported = jax.export.export(jax.jit(lambda x: loaded.apply(x)), platforms=["cuda", "tpu"])(images)
    assert exported.out_avals[0].shape == scores.shape

    def derivatives(model, images):
        gradients = jax.grad(lambda m: (m.apply(images) ** 2).sum())(model)
        return gradients, jax.jvp(model.apply, [images], [images])[1]

    images[0, :16] = 0.5  # Flat patches are where roots and angles have no derivative.
    assert "platform_index" not in str(jax.make_jaxpr(loaded.apply)(images))
    gradients, tangents = jax.jit(derivatives)(loaded, images[:2])
    chex.assert_tree_all_finite([gradients, tangents])
    assert any(np.any(leaf) for leaf in jax.tree.leaves(gradients))
