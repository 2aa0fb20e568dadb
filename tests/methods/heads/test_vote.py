import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.recipes.fisher import with_fisher_vote
from tests.methods import cases

KEY = jax.random.key(0)
MEMBERS = sj.concat(a=sj.chain(small=sj.Shrink(8), head=cases.HEAD), b=sj.chain(sj.Shrink(12), cases.HEAD))
CASES = {"vote": (sj.chain(members=MEMBERS, head=sj.Vote()), {"members.a.small.size": sj.Choice(8, 10)})}


def test_it_needs_scores_in_front(stripes):
    with pytest.raises(sj.InputError, match="ends in a head"):
        sj.fit(KEY, sj.chain(sj.Shrink(8), sj.Vote()), stripes[0])


def test_fisher_vectors_join_a_model_only_if_they_score_well_enough(stripes, tmp_path):
    train, _, test = stripes
    weak = sj.fit(KEY, sj.chain(restore=sj.Identity(), features=sj.Shrink(8), head=cases.HEAD), train)
    assert with_fisher_vote(KEY, weak, train, 4, least_score=1.01) is weak
    sj.save(with_fisher_vote(KEY, weak, train, 4, least_score=0.8), tmp_path / "model")
    both = sj.load(tmp_path / "model")
    network, fisher = np.split(both.features(test), 2, 1)
    np.testing.assert_allclose(network, weak.scores(test), atol=1e-5)
    np.testing.assert_allclose(both.scores(test), (network + fisher) / 2, atol=1e-5)
    assert sj.evaluate(both, test).accuracy > 0.9 and both.is_calibrated
