import numpy as np
import pytest
from scipy import stats

from reference import ustat_formulas as slow
from tuplestat import simulate, ustat
from tuplestat.ustat._data._memory import memory_of

WAITS = simulate.queue(600, 0.5)


def blocks_of(x, blocks="auto", **options):
    return ustat.bootstrap(x, "mean", blocks=blocks, n_resamples=1, **options).blocks


@pytest.mark.parametrize("n", [10, 11, 12, 13, 500])
@pytest.mark.parametrize("phi", [-0.5, 0.0, 0.95])
def test_memory_by_fft(phi, n):
    z = simulate.ar1(n, phi)
    assert memory_of(z) == pytest.approx(slow.memory(z))


def test_memory_in_single_precision():
    z = simulate.ar1(40_000, 0.9)
    assert memory_of(z) == pytest.approx(slow.memory(z), rel=1e-4)


def test_a_cycle_does_not_hide_slow_memory():
    slow_part = simulate.ar1(8760, 0.99)
    assert memory_of(slow_part + 3 * np.sin(np.arange(8760) / 4)) > memory_of(slow_part) / 2


def test_margins_are_widened_by_memory_and_kurtosis():
    x = simulate.ar1(1000, 0.8)
    auto = ustat.bootstrap(x, "mean")
    plain = ustat.bootstrap(x, "mean", blocks=auto.blocks)
    kappa = max(slow.memory(x), slow.memory(stats.rankdata(x)))
    widening = 0.95 + 3 * kappa * (stats.kurtosis(x, fisher=False) + 3) / 1000
    margins = [np.array(boot.confidence_interval()) - x.mean() for boot in (auto, plain)]
    assert margins[0] == pytest.approx(widening * margins[1])
    assert auto.standard_error == plain.standard_error
    assert widening > 1.02


@pytest.mark.parametrize("where", [0, {0.0}, [0, -1], lambda x: x == 0, WAITS == 0])
def test_a_block_ends_at_each_visit(where):
    labels = blocks_of(WAITS, ustat.blocks.atom(where)).labels
    np.testing.assert_array_equal(np.diff(labels), WAITS[:-1] == 0)


def test_dropping_the_ends():
    x = np.concatenate([[9, 9, 0], WAITS, [0, 7, 7]])
    boot = ustat.bootstrap(x, "mean", blocks=ustat.blocks.atom(0, drop_ends=True))
    assert np.flatnonzero(boot.blocks.labels < 0).tolist() == [0, 1, 2, len(x) - 2, len(x) - 1]
    assert boot.blocks.count == (x == 0).sum() - 1
    assert (boot.statistic, boot.regenerative) == pytest.approx((x.mean(), x[3:-2].mean()))


def test_auto_merges_cycles_and_says_so():
    blocks = blocks_of(WAITS)
    assert (WAITS[:-1][np.diff(blocks.labels) > 0] == 0).all()
    assert 10 <= blocks.count < (WAITS == 0).sum()
    assert "most frequent value, 0" in blocks.reason
    assert "atom" not in blocks.describe()


def test_a_sampler_that_sticks_once_has_no_cycles():
    x = simulate.ar1(2000, 0.5)
    x[700:745] = x[700]
    blocks = blocks_of(x, chains=np.arange(2000) // 500)
    assert blocks.lengths.max() < 2 * blocks.lengths.min()


def test_the_memory_left_between_blocks_is_added_back():
    x = simulate.ar1(1000, 0.9)
    auto = ustat.bootstrap(x, "mean")
    plain = ustat.bootstrap(x, "mean", blocks=auto.blocks.labels)
    assert 0.03 < auto.blocks.leftover < 0.3
    assert (auto.standard_error / plain.standard_error) ** 2 == pytest.approx(
        1 + auto.blocks.leftover
    )


def test_longer_memory_gives_fewer_blocks():
    counts = [blocks_of(simulate.ar1(5000, phi)).count for phi in (0.0, 0.6, 0.95)]
    assert 200 >= counts[0] > counts[1] > counts[2] >= 10


def test_a_higher_degree_gets_fewer_blocks():
    kernel = ustat.kernel(lambda *x: sum(x), 6, symmetric=True)
    x = simulate.ar1(40, -0.4)
    assert ustat.bootstrap(x, kernel, n_resamples=1).blocks.count == 36


@pytest.mark.parametrize(
    "blocks", ["auto", ustat.blocks.fixed(17), ustat.blocks.atom(0), np.arange(600) // 31]
)
def test_no_block_spans_two_chains(blocks):
    chains = np.repeat(["b", "a", "c", "d"], [250, 3, 147, 200])
    labels = blocks_of(WAITS, blocks, chains=chains).labels
    assert len(set(zip(labels, chains, strict=True))) == len(set(labels)) == labels.max() + 1


def test_interleaved_chains_are_gathered():
    draws = simulate.ar1(300, 0.7, columns=4)
    by_draw = ustat.bootstrap(draws.ravel(), "variance", chains=np.tile(range(4), 300))
    by_chain = ustat.bootstrap(draws.T.ravel(), "variance", chains=np.repeat(range(4), 300))
    assert by_draw.confidence_interval() == by_chain.confidence_interval()
    assert (by_draw.blocks.labels.reshape(300, 4).T.ravel() == by_chain.blocks.labels).all()


def test_clusters_give_the_sandwich_error():
    rng = np.random.default_rng(0)
    cluster = rng.integers(25, size=400)
    x = rng.normal(size=25)[cluster] + rng.normal(size=400)
    boot = ustat.bootstrap(x, "mean", blocks=[f"school {c}" for c in cluster])
    sums = np.bincount(cluster, x - x.mean())
    assert boot.standard_error == pytest.approx(np.linalg.norm(sums) / 400)
