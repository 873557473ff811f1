import numpy as np
import pytest

from tuplestat import simulate, ustat
from tuplestat.ustat._blocks._splitting import regeneration_chances
from tuplestat.ustat._data._series import as_series


def density(x, y):
    return np.exp(-((y - 0.7 * x) ** 2) / (2 * 0.51))


def blocks_of(x, rule, **options):
    return ustat.bootstrap(x, "mean", blocks=rule, n_resamples=99, **options).blocks


def test_chances_equal_the_minimum_over_the_whole_small_set():
    x = simulate.ar1(600, 0.7)
    chances, share = regeneration_chances(as_series(x), density)
    inside = np.flatnonzero(chances)
    small_set = x[inside]
    assert len(inside) == round(share * 599)
    assert np.sum((x[:-1] >= small_set.min()) & (x[:-1] <= small_set.max())) == len(inside)
    least = density(small_set[:, None], x[inside + 1]).min(axis=0)
    np.testing.assert_allclose(chances[inside], least / density(small_set, x[inside + 1]))


@pytest.mark.parametrize(("given", "tolerance"), [(density, 0.05), (None, 0.1)])
def test_the_chain_forgets_its_state_at_a_regeneration(given, tolerance):
    x = simulate.ar1(30_000, 0.7)
    labels = blocks_of(x, ustat.blocks.nummelin(given, merge=False)).labels
    ends = np.flatnonzero(np.diff(labels))
    assert len(ends) > 3000
    assert abs(np.corrcoef(x[ends], x[ends + 1])[0, 1]) < tolerance
    visits = np.flatnonzero(np.abs(x[:-1]) <= np.abs(x[ends]).max())
    assert np.corrcoef(x[visits], x[visits + 1])[0, 1] > 0.3


def test_independent_rows_regenerate_at_every_step():
    rule = ustat.blocks.nummelin(lambda x, y: np.exp(-(y**2) / 2), merge=False)
    assert blocks_of(simulate.ar1(200, 0.0), rule).count == 200


def test_vectors_chains_and_seeds():
    x, chains = simulate.ar1(2000, 0.7, columns=2), np.arange(2000) // 500
    for given in (None, lambda x, y: density(x, y).prod(axis=-1)):
        rule = ustat.blocks.nummelin(given)
        first, again, other = (
            ustat.bootstrap(x, "kendall", blocks=rule, chains=chains, rng=seed).blocks
            for seed in (0, 0, 1)
        )
        assert first.method == "nummelin"
        assert 10 <= first.count <= 200
        assert (np.diff(first.labels)[499::500] == 1).all()
        np.testing.assert_array_equal(first.labels, again.labels)
        assert not np.array_equal(first.labels, other.labels)


def test_bad_densities_are_refused():
    x = simulate.ar1(200)
    with pytest.raises(TypeError, match="callable"):
        ustat.blocks.nummelin(0.5)
    with pytest.raises(ValueError, match="logarithm"):
        blocks_of(x, ustat.blocks.nummelin(lambda x, y: -((x - y) ** 2)))
    with pytest.raises(ValueError, match="one value for each pair"):
        blocks_of(x, ustat.blocks.nummelin(lambda x, y: 1.0))
    with pytest.raises(ValueError, match="Too few blocks"):
        blocks_of(x, ustat.blocks.nummelin(lambda x, y: 0 * x * y))
