from dataclasses import replace

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.runtime import population
from scenejax.runtime.population import Layout, population_program, share, single_layout
from scenejax.stages.trained import Segment, train_population
from scenejax.training.weights import pad_variables

KEY = jax.random.key(0)
DCNN = sj.DCNN(depth=2, width=6, kernel=3, stride=2, steps=5, batch_size=8)
SRCNN = sj.SRCNN(size1=3, size3=3, count1=6, count2=4, steps=5, batch_size=4)
LARGEST = {"width": 8, "kernel": 7, "size1": 5, "size2": 3, "size3": 5, "count1": 8, "count2": 8}


def train(stages, static, data, layout):
    states = [stage.init(KEY, data, static) for stage in stages]
    return train_population(static, states, share(static.examples(data), layout), stages[0].steps, layout)


def assert_trees_close(first, second, atol):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol), first, second)


@pytest.mark.parametrize(
    "stage", [DCNN, replace(DCNN, optimizer="adam", learning_rate=3e-3), SRCNN, replace(SRCNN, damping=0.9)]
)
def test_masked_equals_unmasked(stage, stripes):
    data, padded = stripes[0], stage.static(LARGEST)
    plain, _ = stage.fit(KEY, data)
    [masked] = train([stage], padded, data, single_layout())
    assert jax.tree.map(np.shape, masked.variables) != jax.tree.map(np.shape, plain)
    expected = pad_variables(plain["params"], padded.variable_shapes(data)["params"])
    assert_trees_close(masked.variables["params"], expected, 3e-4)
    assert not np.allclose(
        *(jax.tree.leaves(v["params"])[1] for v in (plain, stage.init(KEY, data, stage).variables))
    )


@pytest.mark.parametrize("stage", [DCNN, SRCNN])
def test_a_vmapped_population_equals_separate_fits(stage, stripes):
    stages = [replace(stage, learning_rate=rate) for rate in (1e-3, 3e-3)]
    together = train(stages, stage.static(), stripes[0], Layout(tuple(jax.devices()[:1]), chunk=3))
    for member, state in zip(stages, together, strict=True):
        assert_trees_close(state.variables, member.fit(KEY, stripes[0])[0], 3e-4)


def test_training_on_from_kept_weights_equals_training_at_once(stripes):
    stage, layout = replace(DCNN, steps=40), single_layout()
    examples, states = (
        share(stage.examples(stripes[0]), layout),
        [stage.init(KEY, stripes[0], stage.static())],
    )
    for _ in range(2):
        states = train_population(stage.static(), states, examples, 20, layout)
    assert_trees_close(states[0].variables, stage.fit(KEY, stripes[0])[0], 1e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("stage", [DCNN, SRCNN])
def test_the_population_program_lowers_for_accelerators(stage, platform, stripes):
    program = population_program(Segment(stage.static()), Layout(tuple(jax.devices()[:1]), chunk=2))
    states = jax.tree.map(lambda x: np.stack([x, x]), stage.init(KEY, stripes[0], stage.static()))
    module = jax.export.export(program, platforms=[platform])(
        states, stage.examples(stripes[0])
    ).mlir_module()
    assert "stablehlo.convolution" in module
    assert "callback" not in module


def test_divergence_is_an_error(stripes):
    with pytest.raises(sj.InputError, match="diverged"):
        replace(SRCNN, learning_rate=1e30).fit(KEY, stripes[0])


@pytest.mark.parametrize("stage", [sj.DCNN(depth=3, width=16, stride=1), sj.DCNN(), sj.SRCNN(size2=3)])
def test_the_memory_of_a_step_is_known_within_a_small_factor(stage):
    data = sj.data.from_arrays(np.zeros((2, 64, 64), np.uint8), ["a", "b"])
    step = jax.jit(Segment(stage.static())).lower(stage.init(KEY, data, stage.static()), stage.examples(data))
    assert 0.7 < stage.step_bytes(data.shape) / step.compile().memory_analysis().temp_size_in_bytes < 4


def test_the_chunk_follows_the_devices_memory(monkeypatch):
    def chunk(memory, stage, members=40):
        monkeypatch.setattr(population, "device_memory", lambda: memory * 2**30)
        return population.population_layout(members, stage.step_bytes((256, 256, 3))).chunk

    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:1])
    small, large = sj.DCNN(size=32), sj.DCNN(size=256, width=64)
    assert chunk(0, small) == chunk(16, large) == 1 < chunk(80, large) < chunk(80, small) == 20
    assert chunk(80, small, members=6) == 6


@pytest.mark.parametrize("stage", [DCNN, SRCNN])
def test_training_reads_from_the_device_once_whatever_the_steps_and_particles(stage, stripes, monkeypatch):
    layout, static = Layout(tuple(jax.devices()[:1]), chunk=3), stage.static()
    states = [replace(stage, steps=60).init(KEY, stripes[0], static)] * 3
    examples, program = (
        share(static.examples(stripes[0]), layout),
        population_program(Segment(static), layout),
    )
    calls, reads, read = [], [], jax.device_get

    def watched(*arguments):
        calls.append(all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arguments)))
        return program(*arguments)

    monkeypatch.setattr(population, "population_program", lambda *_: watched)
    monkeypatch.setattr(jax, "device_get", lambda tree: reads.append(1) or read(tree))
    with jax.transfer_guard("disallow"):
        trained = train_population(static, states, examples, 60, layout)
    assert ([int(state.step) for state in trained], calls, reads) == ([60] * 3, [True] * 3, [1])
