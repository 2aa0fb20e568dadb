import shutil
import sqlite3
from dataclasses import replace

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.data.rows import Mapped
from scenejax.stages import solved
from tests.methods import cases

KEY = jax.random.key(0)
SMALL = sj.Backbone("resnet18", size=32, precision="float32")
TOKENS = sj.Backbone("dinov2_small", size=28, precision="float32")
CASES = {
    "concat": (
        sj.chain(
            it=sj.concat(
                sj.Backbone("resnet18", size=32, precision="float32"),
                sj.chain(cases.SIFT, cases.WORDS, sj.Pyramid(1)),
            ),
            head=cases.HEAD,
        ),
        {"it.0.pooling": sj.Choice(None, "max")},
    ),
}


@pytest.fixture
def computed(monkeypatch, tmp_path, hub_weights):
    """With an empty cache: how many images each pass through a trunk has computed."""
    hub_weights("resnet18")
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "cache"))
    counts, over = [], Mapped.over

    def counting(self, rows, indices):
        if self.batch_size:
            counts.append(len(indices))
        return over(self, rows, indices)

    monkeypatch.setattr(Mapped, "over", counting)
    return counts


def features(stage, data):
    return stage.transform(stage.fit(KEY, data)[0], data).array()


@pytest.mark.parametrize(
    ("stage", "width"),
    [
        (replace(SMALL, layers=(-1, -3), pooling="mean+max", flips=True, weight=2.0), 2 * (512 + 128)),
        (replace(TOKENS, layers=(-2, -1)), 4 * 384),
    ],
)
def test_cached_features_equal_the_pure_function(stage, width, stripes, hub_weights):
    hub_weights(stage.name)
    data = stripes[2].sample(5)
    expected = jax.jit(stage.apply)(stage.fit(KEY, data)[0], data.array())
    assert expected.shape == (5, width)
    for _ in range(2):
        np.testing.assert_allclose(features(stage, data), expected, atol=2e-3)
    if stage.weight:
        np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 2, rtol=1e-3)


def test_averaging_over_all_orientations_makes_features_invariant(stripes, computed):
    data = stripes[2].sample(3)
    turned = replace(data, inputs=np.rot90(data.stored(), 1, (1, 2))[:, ::-1])
    assert np.abs(features(SMALL, data) - features(SMALL, turned)).max() > 0.1
    everywhere = replace(SMALL, turns=4, flips=True)
    np.testing.assert_allclose(features(everywhere, data), features(everywhere, turned), atol=1e-3)


def test_the_cache_is_keyed_by_content_weights_and_settings(stripes, computed, tmp_path, hub_weights):
    from safetensors.numpy import load_file, save_file

    data = stripes[2].sample(6)
    features(SMALL, data)
    features(replace(SMALL, layers=(-2,), pooling="max"), data.take(np.array([4, 1])))
    assert computed == [6]
    pixels = data.stored()
    pixels[0, 0, 0] ^= 1
    features(SMALL, replace(data, inputs=pixels))
    assert computed == [6, 1]

    tensors = load_file(hub_weights("resnet18"))
    save_file(tensors | {"bn1.bias": tensors["bn1.bias"] + 1}, tmp_path / "resnet18.safetensors")
    for change in ({"size": 64}, {"precision": "bfloat16"}, {"flips": True}, {"weights": tmp_path}):
        features(replace(SMALL, **change), data)
    assert computed == [6, 1, 6, 6, 6, 6]


def test_edited_weights_do_not_poison_the_cache(stripes, computed):
    data = stripes[2].sample(4)
    state = SMALL.fit(KEY, data)[0]
    edited = SMALL.transform(jax.tree.map(lambda weights: 0.9 * weights, state), data).array()
    real = SMALL.transform(state, data).array()
    assert np.abs(edited - real).max() > 0.1
    np.testing.assert_allclose(real, SMALL.apply(state, data.array()), atol=2e-3)


def test_a_damaged_cache_is_rebuilt(stripes, computed, tmp_path):
    data = stripes[2].sample(4)
    expected = features(SMALL, data)
    [file] = (tmp_path / "cache/features").iterdir()
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("UPDATE rows SET value = zeroblob(length(value)) WHERE rowid = 1")
    database.close()
    np.testing.assert_allclose(features(SMALL, data), expected, atol=1e-4)
    file.write_bytes(b"damaged" * 1000)
    np.testing.assert_allclose(features(SMALL, data), expected, atol=1e-4)
    assert computed == [4, 1, 4]


def test_a_saved_model_holds_its_weights_and_predicting_fills_no_cache(
    stripes, computed, tmp_path, hub_weights
):
    shutil.copy(hub_weights("resnet18"), tmp_path / "mine.safetensors")
    backbone = sj.Backbone("resnet18", size=32, weights=tmp_path / "mine.safetensors")
    model = sj.fit(KEY, sj.chain(features=sj.concat(backbone), head=sj.ELM(kernel="rbf")), stripes[0])
    sj.save(model, tmp_path / "model")
    expected = model.scores(stripes[2])
    (tmp_path / "mine.safetensors").unlink()
    shutil.rmtree(tmp_path / "cache/features")
    np.testing.assert_allclose(sj.load(tmp_path / "model").scores(stripes[2].files), expected, atol=1e-3)
    assert (expected.argmax(1) == stripes[2].labels).mean() > 0.9
    assert not (tmp_path / "cache/features").exists()


def test_a_search_runs_the_trunk_once_and_solves_heads_through_the_population_map(
    stripes, computed, monkeypatch
):
    members, population_map = [], solved.population_map
    monkeypatch.setattr(
        solved, "population_map", lambda f, m, *a: members.extend(m) or population_map(f, m, *a)
    )
    space = {"features.layers": sj.Choice((-1,), (-2, -3)), "head.gamma": sj.LogReal(0.1, 2)}
    found = sj.search(
        KEY, sj.chain(features=SMALL, head=sj.ELM(kernel="rbf")), space, stripes[0], generations=2
    )
    assert computed == [len(stripes[0])]
    assert len(members) == len({repr(trial.settings) for trial in found.trials}) + 1
    assert found.score > 0.9


def test_missing_and_damaged_weights_say_what_to_do(tmp_path, hub_weights):
    with pytest.raises(sj.InputError, match=r"no weights for resnet18.*Download https://huggingface.co/timm"):
        replace(SMALL, weights=tmp_path).fit(KEY, None)
    (tmp_path / "model.safetensors").write_bytes(hub_weights("resnet18").read_bytes()[:100_000])
    with pytest.raises(sj.InputError, match=r"damaged.*Delete"):
        replace(SMALL, weights=tmp_path).fit(KEY, None)
    with pytest.raises(sj.InputError, match="does not hold resnet50"):
        sj.Backbone("resnet50", weights=hub_weights("resnet18")).fit(KEY, None)


def test_without_a_network_the_experiment_gives_one_message(python, tmp_path):
    flags = "--config=configs/aid_best.py", "--config.data.source=demo", f"--workdir={tmp_path}/run"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "SCENEJAX_WEIGHTS": ""}
    process = python("-m", "experiments.fusion", *flags, **offline)
    assert process.returncode == 2
    assert "SCENEJAX_WEIGHTS=FOLDER" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "densenet"}, "Did you mean 'densenet201'"),
        ({"name": "vgg16", "pooling": "class"}, "mean, max"),
        ({"layers": (3,)}, "from -1 to -6"),
        ({"size": 100}, "multiple of 14"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(sj.InputError, match=message):
        sj.Backbone(**settings)
