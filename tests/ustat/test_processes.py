"""Families of kernels: bands, sup tests, quantiles, the Kendall matrix and their plots."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import tuplestat
from tuplestat import simulate, ustat

X = simulate.ar1(800, 0.4)
FRAME = pd.DataFrame(simulate.ar1(800, 0.4, columns=4), columns=["a", "$b_$", "c", "d"])
FRAME["d"] += FRAME["a"]


def test_a_member_does_not_depend_on_its_companions():
    frame = {"quick": X, "slow": simulate.ar1(800, 0.9, rng=1), "waits": simulate.queue(800)}
    kernels = [ustat.kernel("gini_mean_difference", columns=name) for name in frame]
    family, alone = ustat.bootstrap(frame, kernels), [ustat.bootstrap(frame, k) for k in kernels]
    assert len({boot.blocks.count for boot in alone}) > 1
    assert [*zip(*family.confidence_interval(), strict=True)] == [
        boot.confidence_interval() for boot in alone
    ]
    own = np.array([boot.sup_test(1.2).pvalue for boot in alone])
    assert family.sup_test(1.2).pvalues == pytest.approx(multipletests(own, method="holm")[1])


def test_members_with_their_own_blocks_keep_their_correlation():
    frame = {"a": X, "b": X + 0.3 * simulate.ar1(800, 0.9, rng=1)}
    boot = ustat.bootstrap(frame, [ustat.kernel("mean", columns=name) for name in frame])
    expected = boot.covariance()[0, 1] / boot.standard_error.prod()
    assert np.corrcoef(boot.bootstrap_distribution)[0, 1] == pytest.approx(expected, abs=0.03)
    assert expected > 0.5


def test_a_curve_of_a_users_kernel_takes_one_pass():
    pairs = []

    def gap(a, b):
        pairs.append(np.broadcast(a, b).size)
        return abs(a - b)

    x, grid = simulate.ar1(4000, 0.8), np.linspace(0.1, 3, 6)
    found = ustat.bootstrap(x, ustat.cdf(ustat.kernel(gap, symmetric=True), grid))
    assert len({estimate.count for estimate in found.estimates}) > 2
    assert sum(pairs) < 2 * 4000**2 / 2
    assert found.statistic == pytest.approx(ustat.statistic(x, ustat.cdf("distance", grid)))
    last = ustat.bootstrap(x, ustat.cdf(ustat.kernel(gap, symmetric=True), 3))
    assert found.confidence_interval().low[-1] == pytest.approx(last.confidence_interval().low)


@pytest.mark.parametrize(
    ("kernel", "null"), [("wilcoxon", 0.5), ("hodges_lehmann", 0), ("concordance", 0.5)]
)
def test_the_default_null_is_the_kernels_own(kernel, null):
    boot = ustat.bootstrap(FRAME[["a", "c"]] if kernel == "concordance" else X, kernel)
    assert boot.sup_test().settings["null"] == null
    assert boot.sup_test().pvalue == boot.sup_test(null).pvalue > 0.01


@pytest.mark.parametrize(
    "kernel", ["variance", "qn", ustat.cdf("mean", 0), ustat.quantile("mean", 0.9), np.maximum]
)
def test_a_kernel_with_no_null_asks(kernel):
    with pytest.raises(ValueError, match=r"sup_test\(null="):
        ustat.bootstrap(X, kernel).sup_test()


def test_a_family_on_given_blocks_shares_its_weights():
    options = {"blocks": ustat.blocks.fixed(20)}
    family = ustat.bootstrap(X, ["mean", lambda a, b: abs(a - b)], **options)
    alone = ustat.bootstrap(X, "gini_mean_difference", **options)
    np.testing.assert_allclose(family.bootstrap_distribution[1], alone.bootstrap_distribution)
    assert np.diag(family.covariance()) == pytest.approx(family.standard_error**2)


def test_the_band_holds_its_share_of_the_replicates():
    boot = ustat.bootstrap(X, ustat.cdf("distance", [0.5, 1, 2]), blocks=ustat.blocks.fixed(8))
    low, high = boot.confidence_interval(0.9, simultaneous="bootstrap")
    reach = (high - low) / 2 / boot.standard_error
    pivots = np.abs([estimate.pivots for estimate in boot.estimates])
    assert (pivots <= reach[:, None]).all(axis=0).mean() == pytest.approx(0.9, abs=0.002)


def test_the_sup_test_inverts_the_band():
    boot = ustat.bootstrap(X, ["mean", "variance", "qn"])
    high = boot.confidence_interval(simultaneous=True).high
    for k in range(3):
        for shift, rejected in ((0.03, True), (-0.03, False)):
            null = boot.regenerative
            null[k] = high[k] + shift * boot.standard_error[k]
            test = boot.sup_test(null)
            assert (test.pvalue <= 0.05) == rejected
            assert test.pvalues.argmin() == k
    assert boot.sup_test([0, 2, 1], alternative="less").pvalue < 0.001
    assert boot.sup_test([1, 2, 2], alternative="greater").pvalue > 0.9


def test_the_band_contains_the_pointwise_intervals():
    boot = ustat.bootstrap(simulate.queue(800), ["mean", "gini_mean_difference"])
    band, pointwise = boot.confidence_interval(simultaneous=True), boot.confidence_interval()
    assert (band.low <= pointwise.low).all()
    assert (band.high >= pointwise.high).all()


def test_a_quantile_interval_inverts_the_distribution_function():
    options = {"blocks": ustat.blocks.fixed(10)}
    boot = ustat.bootstrap(X, ustat.quantile("distance", 0.3), **options)
    share = ustat.bootstrap(X, ustat.cdf("distance", boot.statistic), **options)
    shares = ustat.statistic(X, ustat.cdf("distance", boot.confidence_interval()))
    expected = 0.3 + share.statistic - np.array(share.confidence_interval())[::-1]
    assert shares == pytest.approx(expected, abs=0.05 * share.standard_error)


def test_a_quantile_on_a_tied_value_reaches_to_its_neighbours():
    boot = ustat.bootstrap((2 * X).round(), "hodges_lehmann")
    assert (boot.statistic, *boot.confidence_interval(0.5)) == (0, -0.5, 0.5)


def test_the_kendall_matrix(tmp_path):
    found = ustat.kendall_matrix(FRAME)
    pd.testing.assert_frame_equal(found.statistic, FRAME.corr("kendall"))
    assert found.to_frame().query("pvalue < 0.05")[["first", "second"]].values.tolist() == [
        ["a", "d"]
    ]
    assert found.pvalue.loc["d", "a"] == found.sup_test().pvalue < 1e-20
    assert found.sup_test(method="bootstrap").pvalue == 2 / 2000
    alone = ustat.kendall_test(FRAME["a"], FRAME["d"])
    assert np.log(found.sup_test().pvalue) == pytest.approx(np.log(6 * alone.pvalue))
    low, high = found.confidence_interval(simultaneous=True)
    assert 0 < low.loc["a", "d"] < found.statistic.loc["a", "d"] < high.loc["a", "d"]
    found.save(tmp_path / "matrix")
    assert json.dumps(tuplestat.load(tmp_path / "matrix").to_dict()) == json.dumps(found.to_dict())
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    with pytest.raises(ValueError, match="from 2 to 200 columns"):
        ustat.kendall_matrix(X)


def test_plots_draw_users_text_as_text():
    boot = ustat.bootstrap(FRAME, ustat.kernel("mean", columns="$b_$"))
    matrix = ustat.kendall_matrix(FRAME, n_resamples=199)
    curve = ustat.bootstrap(FRAME, ustat.cdf(ustat.kernel("distance", columns="$b_$"), [1, 2]))
    axes = [boot.plot(), boot.plot("series"), matrix.plot(), matrix.pairs.plot(), curve.plot()]
    for ax in axes:
        ax.figure.draw_without_rendering()  # "$b_$" is not valid mathtext
    assert len(axes[1].collections[0].get_segments()) == boot.blocks.count - 1
    assert sum("*" in text.get_text() for text in axes[2].texts) == 2
    with pytest.raises(ValueError, match="Pass data="):
        pickle.loads(pickle.dumps(boot)).plot("series")
    plt.close("all")


def test_only_points_of_one_function_are_drawn_as_a_curve():
    curve = ustat.cdf(ustat.kernel("distance", columns=0), [1, 2])
    assert ustat.bootstrap(X, curve).plot().get_ylabel() == "P(distance <= t)(0)"
    mixed = ustat.bootstrap(X, [curve, ustat.quantile("mean", 0.5)])
    curve_axes, row_axes = mixed.plot().figure.axes
    assert curve_axes.get_ylabel() == "P(distance <= t)(0)"
    assert [label.get_text() for label in row_axes.get_yticklabels()] == [mixed.names[2]]
    plt.close("all")


def test_html_keeps_users_text_as_text():
    matrix = ustat.kendall_matrix({"<script>": X[1:], "b": X[:-1]}, n_resamples=199)
    for result in (matrix, matrix.pairs, matrix.sup_test()):
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize("name", ["mean", "walsh_average", "gini_mean_difference", "distance"])
def test_a_kernel_can_be_renamed_and_pickled(name):
    renamed = pickle.loads(pickle.dumps(ustat.quantile(ustat.kernel(name, name="mine"), 0.3)))
    assert ustat.statistic(X, renamed) == ustat.statistic(X, ustat.quantile(name, 0.3))


def test_threads_across_the_pairs_change_nothing():
    x = simulate.ar1(5000, columns=4).round(2)
    one, three = (ustat.kendall_matrix(x, n_resamples=300, workers=k).pairs for k in (1, 3))
    np.testing.assert_array_equal(one.bootstrap_distribution, three.bootstrap_distribution)
