import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import softmax

import scenejax as sj
from scenejax.methods.pretrained.fusion import fine_tuning
from scenejax.methods.pretrained.fusion.epochs import Epoch, epochs_since_best, next_rate
from scenejax.methods.pretrained.fusion.steps import train_step
from scenejax.methods.pretrained.weights import load_weights
from scenejax.ops.augment import flip_and_rotate

KEY = jax.random.key(0)
TINY = sj.Fusion(
    ("resnet18",), size=32, hidden=16, head_epochs=1, thaw_every=1, epochs=3, views=2, batch_size=16
)
CASES = {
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


@pytest.fixture(autouse=True)
def weights(hub_weights):
    hub_weights("resnet18")


def fit(stage, stripes):
    return sj.fit(KEY, sj.chain(model=stage), *stripes[:2])


@pytest.mark.parametrize(
    "stage",
    [
        replace(TINY, thaw=2),
        pytest.param(replace(TINY, thaw=2, views=0, mode="flatten", size=64), marks=pytest.mark.slow),
    ],
)
def test_blocks_thaw_from_the_top_and_the_best_epoch_is_kept(stage, stripes):
    model = fit(replace(stage, precision="float32", final_epochs=0, flips=False), stripes)
    epochs, best = model.info["model"]["epochs"], model.info["model"]["best_epoch"]
    assert [epoch["thawed"] for epoch in epochs] == [0, 1, 2]
    before, [after] = (
        load_weights("resnet18", None, stage.size, "float32")["blocks"],
        model.state["model"]["trunks"],
    )
    changed = [
        not jax.tree.all(jax.tree.map(np.array_equal, a, b)) for a, b in zip(before, after, strict=True)
    ]
    assert best > 1
    assert changed == [False] * (6 - best) + [True] * (best - 1)
    likelihoods = softmax(model.scores(stripes[1]), 1)[np.arange(len(stripes[1])), stripes[1].labels]
    assert -np.log(likelihoods).mean() == pytest.approx(epochs[best - 1]["validation_loss"], abs=5e-3)
    assert sj.evaluate(model, stripes[2]).accuracy > 0.8


def test_final_epochs_learn_the_validation_images_and_flips_ignore_mirroring(stripes):
    """Only the validation images have the third class."""
    train, validation, test = stripes[0].take(stripes[0].labels < 2), *stripes[1:]
    stage = replace(TINY, thaw=0, hidden=64, learning_rate=1e-2)
    without, model = (fit(replace(stage, final_epochs=count), (train, validation)) for count in (0, 3))
    third = [softmax(each.scores(test), 1)[test.labels == 2, 2].mean() for each in (without, model)]
    assert third[1] > 3 * third[0]
    np.testing.assert_allclose(model.scores(test.stored()[:, :, ::-1]), model.scores(test), atol=0.2)


def test_frozen_blocks_cost_no_gradient_arithmetic(stripes, monkeypatch):
    operations, step = {}, fine_tuning.train_step

    def counting(stage, state, *rest):
        if (thawed := len(state.variables["params"]["thawed"][0])) not in operations:
            operations[thawed] = str(step.trace(stage, state, *rest).lower().as_text()).count(
                "stablehlo.convolution"
            )
        return state

    monkeypatch.setattr(fine_tuning, "train_step", counting)
    fit(replace(TINY, views=0, epochs=2, precision="float32"), stripes)
    # ResNet-18 has 17 convolutions larger than 1 × 1, four in its last block. The first of those needs no
    # gradient for its input.
    assert operations == {0: 17, 1: 17 + 4 + 3}


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators do not repeat bit for bit")
def test_resumed_equals_unbroken_and_saved_equals_loaded(stripes, tmp_path, monkeypatch):
    unbroken, written, write = fit(TINY, stripes), [], fine_tuning.write_checkpoint

    def write_and_die(*arguments):
        written.append(write(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(fine_tuning, "write_checkpoint", write_and_die)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            fit(replace(TINY, checkpoints=tmp_path / "checkpoints"), stripes)
    resumed = fit(replace(TINY, checkpoints=tmp_path / "checkpoints"), stripes)
    assert (len(written), resumed.info) == (3, unbroken.info)
    sj.save(resumed, tmp_path / "model")
    assert not [
        p for p in (tmp_path / "model").rglob("*.*") if p.is_file() and bytes(tmp_path) in p.read_bytes()
    ]
    jax.tree.map(np.testing.assert_array_equal, sj.load(tmp_path / "model").state, unbroken.state)


@pytest.mark.slow
def test_batches_split_unevenly_across_devices_give_the_same_training(stripes, stripes_folder, python):
    stage = replace(TINY, dropout=0, epochs=2, batch_size=13)
    code = f"""
import json, jax, scenejax as sj
from scenejax import Fusion
sj.enable_compilation_cache()
train, validation, _ = sj.data.split(sj.data.load({str(stripes_folder)!r}))
model = sj.fit(jax.random.key(0), {stage!r}, train, validation)
print(json.dumps([jax.device_count(), [epoch["validation_loss"] for epoch in model.info["0"]["epochs"]]]))
"""
    devices, losses = json.loads(python("-c", code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="3").stdout)
    expected = [epoch["validation_loss"] for epoch in sj.fit(KEY, stage, *stripes[:2]).info["0"]["epochs"]]
    assert (devices, losses) == (3, pytest.approx(expected, rel=0.02))


def test_training_stops_early_and_lowers_its_rate_on_a_plateau(stripes):
    misleading = replace(stripes[1], labels=(stripes[1].labels + 1) % 3)
    info = fit(replace(TINY, thaw=0, epochs=50, plateau=2, patience=5), (stripes[0], misleading)).info[
        "model"
    ]
    assert len(info["epochs"]) == info["best_epoch"] + 5
    assert [epoch["learning_rate"] for epoch in info["epochs"][-5:]] == pytest.approx(
        [1e-3] * 2 + [1e-4] * 2 + [1e-5]
    )


def test_a_lower_loss_breaks_a_tie_and_a_thaw_restarts_the_plateau():
    history = [
        Epoch(0, 0.9, 0.5, 1, 0),
        Epoch(0, 0.9, 0.4, 1, 0),
        Epoch(0, 0.8, 0.1, 1, 0),
        Epoch(0, 0.8, 1, 1, 1),
    ]
    assert (epochs_since_best(history), next_rate(history, 2), next_rate(history[:3], 1)) == (2, 1, 0.1)


def test_flips_and_a_quarter_turn_equal_numpys():
    image = np.random.default_rng(0).random((6, 6, 3), np.float32)
    np.testing.assert_allclose(
        flip_and_rotate(image, np.array([True, False]), 90.0), np.rot90(image[::-1]), atol=1e-4
    )


def test_a_step_of_fine_tuning_lowers_for_accelerators(stripes, monkeypatch, lowered):
    def lower_and_stop(stage, *arguments):
        raise KeyboardInterrupt(lowered(lambda *rest: train_step(stage, *rest), *jax.device_get(arguments)))

    monkeypatch.setattr(fine_tuning, "train_step", lower_and_stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        fit(replace(TINY, head_epochs=0, views=0), stripes)
    assert "stablehlo.convolution" in str(stopped.value) and "callback" not in str(stopped.value)


def test_a_search_does_not_score_it_on_images_that_it_trained_on(stripes, monkeypatch):
    def note_and_stop(stage, key, data):
        raise KeyboardInterrupt(set(data.with_validation_joined().names))

    monkeypatch.setattr(sj.Fusion, "fit", note_and_stop)
    space = {"model.learning_rate": sj.Choice(1e-3, 1e-2)}
    with pytest.raises(KeyboardInterrupt) as stopped:
        sj.search(KEY, sj.chain(model=TINY), space, *stripes[:2], particles=1, generations=1)
    [seen] = stopped.value.args
    assert seen and seen.isdisjoint(stripes[1].names)
