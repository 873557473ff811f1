import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import tuplestat
from reference import ustat_formulas as slow
from tuplestat import simulate, ustat
from tuplestat.ustat._estimators import _all_tuples, _replicates

X = simulate.ar1(400, 0.5)
XY = simulate.ar1(400, 0.5, columns=2, correlation=0.5)


def interval(x, kernel, **options):
    return np.array(ustat.bootstrap(x, kernel, n_resamples=199, **options).confidence_interval())


def test_the_interval_is_the_studentised_one():
    drawn = []

    def draw(rng, count):
        drawn.append(rng.multinomial(count, np.full(count, 1 / count)))
        return drawn[-1]

    options = {"blocks": ustat.blocks.fixed(16), "weights": ustat.weights.custom(draw, 1)}
    found = interval(X, "gini_mean_difference", workers=1, **options)
    literal = slow.studentised_interval(abs(X[:, None] - X), np.arange(400) // 16, np.array(drawn))
    assert found == pytest.approx(literal, rel=1e-10)


@pytest.mark.parametrize("side", [1, -1])
def test_only_the_side_of_a_clear_skew_is_stretched(side):
    boot = ustat.bootstrap(side * simulate.queue(1000), "mean", blocks=ustat.blocks.atom(0))
    pivots = np.sort(boot.estimates[0].pivots)
    plain = boot.regenerative - pivots[[-50, 49]] * boot.standard_error
    short, long = (side * (boot.confidence_interval() - plain))[::side]
    assert short == pytest.approx(0, abs=1e-12)
    assert long > 0.1 * boot.standard_error


def test_known_values(shared_data):
    for case in json.loads((shared_data / "series/reference.json").read_text())["cases"]:
        frame, transform = pd.read_csv(shared_data / "series" / case["file"]), case["transform"]
        if transform == "log_returns":
            frame = np.log(frame).diff().dropna()
        elif transform:
            frame = frame[frame["chain"] == 0]
            frame = frame.drop_duplicates(["mu", "tau"]) if "moves" in transform else frame
        x, y = frame[case["x"]].to_numpy(), frame[case["y"]].to_numpy()
        x, y = (x[:-1], y[1:]) if case["lag"] else (x, y)
        found = [
            *ustat.statistic(np.column_stack([x, y]), ["kendall", "distance_covariance"]),
            *ustat.statistic(x, ["gini_mean_difference", "variance"]),
        ]
        keys = ["kendall_tau_b_r", "u_dcov_sqr_dcor_naive", "gini_md_x_hmisc", "variance_x_r"]
        assert found == pytest.approx([case[key] for key in keys], rel=1e-9)


def test_values_equal_other_tools():
    from statsmodels.robust.scale import qn_scale

    tied = XY.round(1)
    expected = [stats.kendalltau(*tied.T)[0], stats.pearsonr(*tied.T)[0], np.cov(tied.T)[0, 1]]
    assert ustat.statistic(tied, ["kendall", "pearson", "covariance"]) == pytest.approx(expected)
    assert ustat.statistic(X, "qn") == pytest.approx(qn_scale(X))
    averages = ((X[:, None] + X) / 2)[np.triu_indices(len(X), 1)]
    assert ustat.statistic(X, "hodges_lehmann") == np.median(averages)
    assert ustat.statistic([0, 0, 0, 5], "gini_coefficient") == pytest.approx(1)


def test_many_ties_do_not_overflow():
    x = np.random.default_rng(0).integers(7, size=(200_000, 2))
    x[:, 1] = (x[:, 0] + x[:, 1]) // 2
    boot = ustat.bootstrap(x, "kendall", n_resamples=99)
    assert boot.statistic == pytest.approx(stats.kendalltau(*x.T)[0], rel=1e-12)
    assert boot.regenerative == pytest.approx(boot.statistic, abs=1e-4)


@pytest.mark.parametrize("kernel", ["covariance", "pearson", "variance", "gini_mean_difference"])
def test_an_offset_costs_no_accuracy(kernel):
    x = (100 * (XY if kernel in ("covariance", "pearson") else X)).round()
    assert interval(x + 1e11, kernel) == pytest.approx(interval(x, kernel), rel=1e-7)


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_units_do_not_matter(scale):
    assert interval(XY * scale, "pearson") == pytest.approx(interval(XY, "pearson"))
    assert interval(X * scale, "qn") / scale == pytest.approx(interval(X, "qn"))


def test_every_form_of_input_agrees():
    x = (10 * XY).round()
    frozen = x.copy()
    frozen.flags.writeable = False
    forms = [
        *(x.astype(kind) for kind in (np.int8, np.float32, ">f8", object)),
        frozen,
        np.repeat(x, 2, axis=0)[::2],
        np.asfortranarray(x),
        np.ma.masked_array(x),
        x.tolist(),
        {"a": x[:, 0], "b": list(x[:, 1])},
        pd.DataFrame(x, index=[0] * len(x), columns=["a", "b"]),
        pd.DataFrame(x).astype("Int64"),
        pl.DataFrame({"a": x[:, 0], "b": x[:, 1]}),
    ]
    expected = interval(x, "covariance")
    for form in forms:
        np.testing.assert_array_equal(interval(form, "covariance"), expected)
    for form in (pd.Series(X, name="a"), pl.Series("a", X)):
        assert ustat.bootstrap(form, "mean").columns == ("a",)


def test_a_negative_estimate_is_kept():
    x = np.random.default_rng(1).normal(size=(40, 2))
    values = [ustat.statistic(np.c_[x[:, 0], np.roll(x[:, 1], k)], "hoeffding") for k in range(9)]
    assert min(values) < 0


@pytest.mark.parametrize("blocks", ["auto", "iid"])
def test_threads_and_paths_change_nothing(blocks, cpu_path, monkeypatch):
    monkeypatch.setattr(_replicates, "_SECONDS_FOR_THREADS", 0)
    x = simulate.ar1(600, columns=2).round(1)
    kernels = ["kendall", "spearman_u", "distance"]
    found = ustat.bootstrap(x, kernels, blocks=blocks, n_resamples=150, workers=3)
    monkeypatch.setenv("TUPLESTAT_CPU", "portable")
    plain = ustat.bootstrap(x, kernels, blocks=blocks, n_resamples=150, workers=1)
    np.testing.assert_array_equal(found.bootstrap_distribution, plain.bootstrap_distribution)


def test_the_seed_decides():
    assert (interval(X, "mean", rng=1) == interval(X, "mean", rng=np.random.default_rng(1))).all()
    assert (interval(X, "mean", rng=1) != interval(X, "mean", rng=2)).all()


def test_many_blocks_never_form_their_matrix():
    x = simulate.ar1(40_000, columns=2)
    tracemalloc.start()
    ustat.bootstrap(x, "kendall", blocks="iid", n_resamples=200, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the weights alone would take 64 MB


def test_a_general_kernel_streams_many_blocks(monkeypatch):
    monkeypatch.setattr(_all_tuples, "MAX_BLOCK_TUPLES", 100)
    monkeypatch.setattr(_all_tuples, "_TASK_SIZE", 20_000)
    monkeypatch.setattr(_replicates, "_MOST_JOINED_WEIGHTS", 40_000)
    options = {"blocks": np.random.default_rng(0).integers(150, size=400), "n_resamples": 500}
    found = ustat.bootstrap(X, lambda a, b: abs(a - b), **options)
    expected = ustat.bootstrap(X, "gini_mean_difference", **options)
    assert found.statistic == pytest.approx(expected.statistic)
    np.testing.assert_allclose(found.estimates[0].pivots, expected.estimates[0].pivots, atol=1e-9)


def test_an_interrupt_stops_the_work():
    calls = []

    def kernel(a, b):
        calls.append(a.size * b.size)
        if sum(calls) > 1e6:
            raise KeyboardInterrupt
        return abs(a - b)

    with pytest.raises(KeyboardInterrupt):
        ustat.statistic(simulate.ar1(50_000), ustat.kernel(kernel, symmetric=True), workers=2)
    assert sum(calls) < 1e7


def test_efron_weights_of_many_blocks_sum_to_their_number():
    drawn = ustat.weights.efron().draw(np.random.default_rng(0), 2, 600_000)
    assert drawn.sum(axis=1).tolist() == [600_000] * 2


SCHEMES = [
    "efron",
    "bayesian",
    ustat.weights.bayesian(4),
    ustat.weights.jackknife(0.2),
    ustat.weights.hypergeometric(3),
    ustat.weights.custom(lambda rng, count: rng.random(count), 3**-0.5),
]


@pytest.mark.parametrize("weights", SCHEMES)
def test_each_constant_gives_the_right_spread(weights):
    boot = ustat.bootstrap(XY, "kendall", blocks=ustat.blocks.fixed(5), weights=weights)
    assert boot.bootstrap_distribution.std() == pytest.approx(boot.standard_error, rel=0.06)
    assert np.std(boot.estimates[0].pivots) == pytest.approx(1, abs=0.08)


def test_interval_methods():
    boot = ustat.bootstrap(X, "variance", blocks="iid")
    centre, replicates = boot.regenerative, np.sort(boot.bootstrap_distribution)
    percentile = np.array(boot.confidence_interval(method="percentile"))
    assert percentile == pytest.approx(replicates[[49, -50]])
    assert boot.confidence_interval(method="basic") == pytest.approx(2 * centre - percentile[::-1])
    normal = stats.norm.interval(0.9, centre, boot.standard_error)
    assert boot.confidence_interval(0.9, method="normal") == pytest.approx(normal)
    low, high = boot.confidence_interval(0.9)
    assert boot.confidence_interval(0.95, alternative="less") == (0, high)
    assert boot.confidence_interval(0.95, alternative="greater") == (low, np.inf)
    with pytest.raises(ValueError, match="too few for this level"):
        boot.confidence_interval(0.9999)


def test_a_smooth_function_follows_the_delta_method():
    x = np.exp(X / 2)
    options = {"blocks": ustat.blocks.fixed(10)}
    parts = ustat.bootstrap(x, ["gini_mean_difference", "mean"], **options)
    boot = ustat.bootstrap(x, "gini_coefficient", **options)
    spread, mean = parts.regenerative
    gradient = np.array([1 / mean, -spread / mean**2]) / 2
    assert boot.standard_error**2 == pytest.approx(gradient @ parts.covariance() @ gradient)
    spreads, means = parts.bootstrap_distribution
    np.testing.assert_allclose(boot.bootstrap_distribution, spreads / means / 2)


def test_kernels_on_named_columns():
    frame = pd.DataFrame({"a": XY[:, 0], "time": np.arange(400), "b": XY[:, 1]})
    found = interval(frame, ustat.kernel("kendall", columns=["a", "b"]))
    np.testing.assert_array_equal(found, interval(XY, "kendall"))
    gap = ustat.smooth(np.subtract, [ustat.kernel("variance", columns=c) for c in "ab"])
    assert ustat.statistic(frame, gap) == pytest.approx(frame["a"].var() - frame["b"].var())


@pytest.mark.parametrize("n_tuples", [300, 30_000])
def test_sampled_tuples_count_their_noise(n_tuples):
    rng = np.random.default_rng(0)
    kernel = ustat.kernel(lambda a, b, c: (a + b + c) / 3 + 2 * a * b * c, 3, symmetric=True)
    options = {"blocks": ustat.blocks.fixed(3), "n_resamples": 1, "n_tuples": n_tuples, "rng": rng}
    boots = [ustat.bootstrap(rng.normal(size=600), kernel, **options) for _ in range(12)]
    expected = np.sqrt(1 / 600 + (1 / 3 + 4) / n_tuples)
    assert np.mean([boot.standard_error for boot in boots]) == pytest.approx(expected, rel=0.12)
    assert abs(np.mean([boot.statistic for boot in boots])) < expected


@pytest.mark.parametrize("resampling", ["circular", "stationary"])
def test_classical_schemes_match_their_known_variance(resampling):
    options = {"resampling": resampling, "blocks": ustat.blocks.fixed(8)}
    boot = ustat.bootstrap(X, "mean", n_resamples=4000, **options)
    z, lags = X - X.mean(), np.arange(1, 400)
    survival = (
        (1 - lags / 8).clip(0) if resampling == "circular" else (1 - lags / 400) * 0.875**lags
    )
    variance = (z @ z + 2 * survival @ [z @ np.roll(z, lag) for lag in lags]) / 400**2
    assert boot.standard_error == pytest.approx(np.sqrt(variance), rel=0.04)
    assert boot.confidence_interval() == boot.confidence_interval(method="percentile")
    with pytest.raises(ValueError, match="not studentised"):
        boot.confidence_interval(method="studentized")
    low, high = interval(XY, "kendall", resampling=resampling, chains=np.arange(400) // 200)
    assert low < 1 / 3 < high


def test_results_print_pickle_and_save(tmp_path):
    boot = ustat.bootstrap({"<b>": X}, ["qn", ustat.cdf("distance", [1, 2])])
    assert "P(distance <= 1)" in repr(boot)
    assert "&lt;b&gt;" in boot._repr_html_()
    assert boot.to_frame()["low"].tolist() == boot.confidence_interval().low.tolist()
    boot.save(tmp_path / "boot")
    for copy in (pickle.loads(pickle.dumps(boot)), tuplestat.load(tmp_path / "boot")):
        assert json.dumps(copy.to_dict()) == json.dumps(boot.to_dict())
        assert copy.series is None
