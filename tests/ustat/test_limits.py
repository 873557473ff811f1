"""Each limit in the manual, from both sides. Work that is too long to finish is only begun."""

import math

import numpy as np
import pytest

from tuplestat import simulate, ustat
from tuplestat._core._progress import Progress
from tuplestat.ustat._data import _input
from tuplestat.ustat._estimators import _sampled

X = np.random.default_rng(0).normal(size=200_001)
FOURS = ustat.blocks.fixed(4)


class BegunError(Exception):
    """The first piece of the work is done."""


@pytest.fixture
def first_piece(monkeypatch):
    def stop(self, amount):
        raise BegunError(amount)

    monkeypatch.setattr(Progress, "advance", stop)


def total(degree):
    return ustat.kernel(lambda *x: sum(x), degree, symmetric=True)


def lopsided(degree):
    return ustat.kernel(lambda *x: x[0] - x[-1] ** 2, degree)


def spearman(count, length):
    x = simulate.ar1(count * length, columns=2)
    return ustat.bootstrap(x, "spearman_u", blocks=ustat.blocks.fixed(length), n_resamples=1)


def grid(size, **options):
    return ustat.bootstrap(X[:3000], ustat.cdf("mean", np.linspace(-1, 1, size)), **options)


@pytest.mark.parametrize(
    ("call", "limit", "message"),
    [
        (lambda n: ustat.statistic(X[:n], total(2)), 200_000, "n_tuples="),
        (lambda n: ustat.statistic(X[:n], total(3)), 4933, "n_tuples="),
        (lambda n: ustat.statistic(X, lopsided(2), n_tuples=n), 10**10, "n_tuples=10_000_000_000"),
        (lambda n: ustat.bootstrap(X[:n], total(2), blocks="iid"), 30_000, "longer blocks"),
        (lambda n: ustat.bootstrap(X[:n], total(3), blocks="iid"), 422, "longer blocks"),
        (lambda m: ustat.statistic(X[:33], total(m)), 32, "at most 32"),
        (lambda m: ustat.statistic(X[:8], lopsided(m)), 7, "Symmetrise"),
        (lambda n: ustat.statistic(X[:n], ustat.quantile(total(2), 0.5)), 10_000, "n_tuples="),
        (lambda count: spearman(count, 50), 2048, "longer blocks"),
        (lambda size: grid(size, blocks=ustat.blocks.fixed(30)), 20_000, "20,000"),
        (lambda size: grid(size, blocks="iid"), 16_666, "fewer kernels"),
        (lambda size: grid(100, n_resamples=size), 500_000, "at most 500,000"),
        (lambda p: ustat.kendall_matrix(X[: 40 * p].reshape(40, p), blocks=FOURS), 200, "to 200"),
    ],
)
def test_a_limit(call, limit, message, first_piece):
    with pytest.raises(BegunError):
        call(limit)
    with pytest.raises(ValueError, match=message):
        call(limit + 1)


def test_the_most_rows(monkeypatch):
    rows = np.broadcast_to(1.0, _input.MAX_ROWS + 1)
    with pytest.raises(ValueError, match="limit is 50,000,000"):
        ustat.statistic(rows, "mean")
    monkeypatch.setattr(_input, "MAX_ROWS", 1000)
    assert ustat.statistic(rows[:1000], "mean") == 1


@pytest.mark.parametrize(("kernel", "cost"), [(lopsided(6), math.factorial(6)), (total(32), 64)])
def test_costly_tuples_are_sampled_in_small_tasks(kernel, cost, first_piece):
    # Ctrl-C waits for the tasks that are running.
    with pytest.raises(BegunError) as begun:
        ustat.statistic(X[:100], kernel, n_tuples=10**6)
    assert begun.value.args[0] * cost <= _sampled._TASK_SIZE
