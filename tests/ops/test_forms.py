"""Each operation gives the same with and without `jit`, on NumPy and JAX arrays, and in each of its forms."""

import chex
import jax
import jaxtyping
import numpy as np
import pytest

import scenejax as sj
from scenejax.methods.pretrained.trunks.attention import attention
from scenejax.ops.conv import conv, max_pool
from scenejax.ops.forms import plain_forms, training_forms

RANDOM = np.random.default_rng(0)
IMAGES, KERNEL = RANDOM.random((2, 12, 12, 3), np.float32), RANDOM.standard_normal((3, 3, 3, 4), np.float32)
SIGNALS, ATOMS = RANDOM.standard_normal((2, 70, 16), np.float32) / 4
OPS = {
    "resize": lambda x: sj.ops.resize(x, 5, 20),
    "lower_resolution": lambda x: sj.ops.lower_resolution(x, 2),
    "luminance": sj.ops.luminance,
    "psnr": lambda x: sj.ops.psnr(x, x[::-1]),
    "conv": lambda x: conv(x, KERNEL, 1, 2),
    "max_pool": max_pool,
    "attention": lambda x: attention(x, x, x),
    "bilateral": lambda x: sj.Bilateral(1).apply({}, x),
}


class Variants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True)
    def test_every_form_gives_the_plain_result(self):
        for name, op in OPS.items():
            with plain_forms():
                expected = jax.jit(op)(IMAGES)
            with self.subTest(name):
                np.testing.assert_allclose(self.variant(op)(IMAGES), expected, atol=5e-3)


def test_a_compiled_program_is_not_reused_for_another_form():
    convolve = jax.jit(OPS["conv"])
    with training_forms():
        assert "custom_vjp" in str(jax.make_jaxpr(convolve)(IMAGES))
    np.testing.assert_allclose(jax.jvp(convolve, [IMAGES], [IMAGES])[1], convolve(IMAGES), atol=1e-5)


@pytest.mark.parametrize("solver", ["fista", "omp"])
def test_the_derivative_of_sparse_codes_equals_finite_differences(solver):
    stage, step = sj.SparseCodes(70, penalty=0.3, solver=solver, nonzeros=3), 1e-2
    solve = (
        (lambda x, d: sj.ops.fista(x, d, 0.3, tolerance=1e-7).codes) if solver == "fista" else stage.encode
    )
    x_change, atoms_change = np.random.default_rng(1).standard_normal((2, 70, 16), np.float32) / 20
    before, after = (solve(SIGNALS + s * x_change, ATOMS + s * atoms_change) for s in (-step, step))
    codes, change = jax.jvp(stage.encode, [SIGNALS, ATOMS], [x_change, atoms_change])
    same_atoms = (((before != 0) == (after != 0)) & ((codes != 0) == (after != 0))).all(1)
    assert same_atoms.mean() > 0.5 and np.abs(change[same_atoms]).max() > 0.05
    np.testing.assert_allclose(change[same_atoms], (after - before)[same_atoms] / (2 * step), atol=0.03)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sj.ops.resize(IMAGES[0], 4, 4),
        lambda: sj.ops.luminance(IMAGES[..., :2]),
        lambda: sj.ops.psnr(IMAGES, IMAGES[..., :1]),
        lambda: sj.ops.fista(SIGNALS, ATOMS[:, :5], 0.1),
        lambda: conv(IMAGES[..., :1], KERNEL),
    ],
)
def test_a_wrong_shape_is_stopped_at_the_door(call, monkeypatch):
    monkeypatch.setattr(jaxtyping.config, "jaxtyping_disable", True)  # Users have no such check.
    with pytest.raises(AssertionError, match="Chex"):
        call()
