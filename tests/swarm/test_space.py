from collections import Counter

import jax.numpy as jnp
import numpy as np
import pytest

import scenejax as sj

SPACE = sj.Space(
    {"r": sj.Real(-1, 3), "l": sj.LogReal(1e-4, 0.1), "i": sj.Int(3, 9, 2), "c": sj.Choice([8, 1, 4])}
)


def test_settings_survive_encoding_and_agree_with_their_traced_form():
    for position in [np.zeros(4), np.ones(4), *np.random.default_rng(0).random((50, 4))]:
        settings = SPACE.decode(position)
        assert SPACE.decode(SPACE.encode(settings)) == settings
        traced = {name: float(value) for name, value in SPACE.traced(jnp.asarray(position)).items()}
        assert traced == pytest.approx(settings, rel=0.01, abs=1e-3 * (abs(settings["r"]) < 1))


def test_each_integer_gets_an_equal_share():
    counts = Counter(sj.Int(2, 5).value(unit) for unit in np.linspace(0, 1, 400))
    assert counts == {2: 100, 3: 100, 4: 100, 5: 100}


def test_settings_outside_the_space_encode_to_its_edge():
    outside = {"r": 9, "l": 0, "i": 1, "c": 77}
    assert SPACE.decode(SPACE.encode(outside)) == {"r": 3, "l": 1e-4, "i": 3, "c": 1}


@pytest.mark.parametrize(
    "make",
    [
        lambda: sj.Real(2, 1),
        lambda: sj.LogReal(0, 1),
        lambda: sj.Int(1.5, 3),
        lambda: sj.Choice([]),
        lambda: sj.Space({}),
        lambda: sj.Space({"a": (1, 2)}),
    ],
)
def test_bad_dimensions_are_refused(make):
    with pytest.raises(sj.InputError):
        make()
