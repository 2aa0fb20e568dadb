import jax
import numpy as np
import optax
import pytest

from scenejax.training import loop, optimizers

KEY = jax.random.key(0)


@pytest.mark.parametrize(("count", "size"), [(100, 25), (103, 25), (7, 25)])
def test_an_epoch_visits_every_row(count, size):
    steps = -(-count // size)
    first, second = (
        np.stack([loop.batch_indices(KEY, epoch * steps + step, count, size) for step in range(steps)])
        for epoch in (0, 1)
    )
    assert set(first.ravel()) == set(second.ravel()) == set(range(count))
    assert not np.array_equal(first, second)


def test_the_loop_equals_optax_adamw_and_stops_at_its_schedules_end():
    params = {"w": np.float32([[1, -2], [3, 0.5]])}

    def loss(variables, key, rows):
        return (variables["params"]["w"] ** 4).sum(), loop.Aux({}, 0.0)

    optimizer = optimizers.adam(0.1)
    state = loop.start(KEY, {"params": params}, jax.tree.map(np.ones_like, params), optimizer, 10, 0.05)
    state = loop.advance(state, loss, optimizer, count=4, batch_size=2, steps=15)

    rates = 0.05 * np.interp(np.arange(10) + 0.5, [0, 1, 10], [0, 1, 0])
    reference = optax.adamw(lambda step: rates[step], b2=0.99, weight_decay=0.1)
    moments = reference.init(params)
    for _ in range(10):
        updates, moments = reference.update({"w": 4 * params["w"] ** 3}, moments, params)
        params = optax.apply_updates(params, updates)
    assert state.step == 10
    np.testing.assert_allclose(state.variables["params"]["w"], params["w"], rtol=1e-5)


def test_the_papers_sgd_is_ten_times_slower_in_the_last_layer():
    gradients = {"map": {"kernel": np.ones(2)}, "output": {"kernel": np.ones(2)}}
    direction = optimizers.sgd("output").direction
    step, _ = direction.update(gradients, direction.init(gradients))
    np.testing.assert_allclose([step["map"]["kernel"], step["output"]["kernel"]], [[1, 1], [0.1, 0.1]])
