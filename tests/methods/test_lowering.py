"""The costly parts of fitting lower for accelerators. Other tests lower each `apply`, and training."""

from functools import partial

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.methods.heads import hinge as svm
from scenejax.methods.heads import ridge
from scenejax.methods.sparse import dictionary, plsa
from scenejax.ops import kernels

KEY = jax.random.key(0)
ROWS, TARGETS, RIDGES = np.ones((64, 64), np.float32), np.ones((64, 3), np.float32), np.float32([0.1, 1, 10])
SUMS = ridge.Moments(np.float32(64), ROWS[0], TARGETS[0], ROWS, TARGETS)


def learn_atoms(key, x):
    return dictionary.learn_dictionary(
        key, x, lambda x, atoms: sj.ops.working_set(x, atoms, 0.1).codes, 64, 2, 32
    )


def search_cheaply(key):
    return sj.swarm.minimize(key, lambda at: at["x"] ** 2, {"x": sj.Real(-1, 1)}, sj.MPSO()).loss


CASES = {
    "dual ridges": (
        jax.vmap(ridge.dual_ridge, (0, None, None, None)),
        (ROWS[None], TARGETS, RIDGES, ridge.LeftOut(np.arange(64), TARGETS)),
    ),
    "moments": (ridge.moments, (ROWS, TARGETS)),
    "primal ridge": (ridge.primal_ridge, (SUMS, RIDGES, ridge.Unseen(ROWS, TARGETS))),
    "nystroem": (kernels.kernel_root, (ROWS,)),
    "svm": (svm.squared_hinge, (ROWS, TARGETS, RIDGES)),
    "dictionary": (learn_atoms, (KEY, ROWS)),
    "topics": (partial(plsa.learn_topics, count=4, iterations=3), (KEY, ROWS)),
    "swarm": (search_cheaply, (KEY,)),
}


@pytest.mark.parametrize("name", CASES)
def test_it_lowers_for_cuda_and_tpu_with_no_call_to_the_host(name, lowered):
    function, arguments = CASES[name]
    module = lowered(function, *arguments)
    assert "stablehlo." in module and "callback" not in module
