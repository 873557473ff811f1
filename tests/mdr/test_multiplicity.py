"""The allowance for a search."""

import numpy as np
import pytest
from scipy import optimize, stats

from tuplestat import mdr, simulate
from tuplestat.mdr._inference._multiplicity import Multiplicity, share_looks


def test_the_orders_shares_add_up_to_the_error_rate():
    n_by_order = {1: 100, 2: 4950, 3: 161_700}
    looks = share_looks(n_by_order)
    assert sum(n / looks[order] for order, n in n_by_order.items()) == pytest.approx(1)
    assert looks[1] < 600
    assert share_looks({2: 4950}) == {2: pytest.approx(4950)}


@pytest.mark.parametrize("lead", [0.5, 2, 3, 8])
def test_a_leader_gets_the_conditional_tail_or_bonferronis(lead):
    selection = Multiplicity(np.full(2, 1e6), np.ones(2), np.array([0]), np.array([lead]))
    root = optimize.brentq(lambda z: stats.norm.sf(z) / stats.norm.sf(z - lead) - 0.0125, 0, 20)
    exact = max(2 * stats.norm.sf(root), 0.025e-6)
    leader, other = selection.alphas(0.05)
    assert 0.9 * exact < leader <= exact * (1 + 1e-9)
    assert other == pytest.approx(0.025e-6)


def test_a_pair_that_stands_clear_of_a_large_search_shows_its_gain():
    penetrance = [[0.1, 0.2, 0.1], [0.2, 0.1, 0.2], [0.1, 0.2, 0.1]]
    shown = 0
    for seed in range(10):
        data = simulate.study(1000, 1000, 500, penetrance=penetrance, rng=seed)
        low = mdr.search(data.X, data.y).gain_interval().low
        assert low[0] <= data.true_balanced_accuracy((0, 1)) - 0.5
        assert not low[1:].any()
        shown += low[0] > 0
    assert shown >= 6
