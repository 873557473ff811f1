"""Attempts to rebuild a series from what was saved, pickled or printed as JSON."""

import json
import pickle
import zipfile
from dataclasses import is_dataclass
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest

import tuplestat
from tuplestat import simulate, ustat

X = simulate.ar1(150, 0.0)
WAITS = simulate.queue(300, 0.4)


def numbers_in(value):
    """Every array and number that an object holds, however deep."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        if value and all(isinstance(item, int | float) for item in value):
            return [np.array(value, dtype=float)]
        return [array for item in value for array in numbers_in(item)]
    return [np.atleast_1d(value).astype(float)] if isinstance(value, np.ndarray | float) else []


@pytest.fixture(params=["file", "pickle", "json"])
def stored(request, tmp_path):
    def stored(result):
        if request.param == "json":
            return numbers_in(json.loads(json.dumps(result.to_dict())))
        if request.param == "pickle":
            return numbers_in(pickle.loads(pickle.dumps(result)))
        result.save(tmp_path / "result")
        with zipfile.ZipFile(tmp_path / "result") as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = [np.load(BytesIO(archive.read(name))) for name in names]
            return numbers_in([arrays, json.loads(archive.read("manifest.json"))])

    return stored


def likeness(arrays, secret):
    """The largest correlation with an array of the same length."""
    rows = [row for a in arrays for row in (*np.atleast_2d(a), *np.atleast_2d(a).T)]
    alike = [row for row in rows if len(row) == len(secret) and np.ptp(row)]
    return max((abs(np.corrcoef(row, secret)[0, 1]) for row in alike), default=0.0)


@pytest.mark.parametrize("blocks", ["auto", "iid"])
@pytest.mark.parametrize("kernel", ["mean", ["mean", "variance", "wilcoxon"]])
def test_no_influence_values(stored, kernel, blocks):
    boot = ustat.bootstrap(X, kernel, blocks=blocks)
    sums = np.bincount(boot.blocks.labels, X)
    assert likeness(numbers_in(boot.estimates), sums) > 0.99  # the attempt works in memory
    assert likeness(stored(boot), sums) < 0.5


def solved(weights, arrays):
    replicates = [a for a in arrays if a.shape == (len(weights),)]
    return [np.linalg.lstsq(weights, values)[0] for values in replicates]


@pytest.mark.parametrize("options", [{"blocks": "iid"}, {"resampling": "circular"}])
def test_seeded_replicates_cannot_be_solved(stored, options):
    if "resampling" in options:
        options = {**options, "blocks": ustat.blocks.fixed(1)}
    # Whoever knows the seed gets the weights from a bootstrap of indicators.
    means = [ustat.kernel("mean", columns=j) for j in range(150)]
    weights = ustat.bootstrap(np.eye(150), means, **options).bootstrap_distribution.T
    boot = ustat.bootstrap(X, "mean", **options)
    assert likeness(solved(weights, numbers_in(boot.estimates)), X) > 0.99
    assert likeness(solved(weights, stored(boot)), X) < 0.5


def test_seeded_signs_cannot_be_solved(stored):
    signs = 2.0 * np.random.default_rng(0).integers(2, size=(999, 150), dtype=bool) - 1
    result = ustat.degenerate_test(
        X, ustat.kernel(lambda x: x, 1), projection=1, blocks="iid", n_resamples=999
    )
    assert result.null_distribution == pytest.approx(np.sort(signs @ X / 150))
    assert likeness(solved(signs, stored(result)), X) < 0.5


@pytest.mark.parametrize("n", [20, 150, 20_000])
@pytest.mark.parametrize("kernel", [ustat.quantile("mean", 0.5), "hodges_lehmann"])
def test_a_quantile_keeps_no_order_statistics(stored, kernel, n):
    x = simulate.ar1(n, 0.0)
    kept = np.concatenate([a.ravel() for a in stored(ustat.bootstrap(x, kernel))])
    secrets = x if n > 150 else (x[:, None] + x) / 2
    assert len(np.intersect1d(kept.round(12), secrets.round(12))) <= 1  # the statistic itself


@pytest.mark.parametrize(
    "blocks",
    [
        "auto",
        ustat.blocks.atom(0),
        np.unique(WAITS.round(), return_inverse=True)[1] + np.arange(300) % 3 * 50,
    ],
)
def test_labels_do_not_mark_rows(stored, blocks):
    boot = ustat.bootstrap(WAITS, "mean", blocks=blocks)
    assert boot.blocks.labels.shape == (300,)
    for array in stored(boot) + stored(ustat.symmetry_test(WAITS, blocks=boot.blocks)):
        assert array.shape != (300,)
        assert not np.array_equal(array[-boot.blocks.count :], boot.blocks.lengths)


@pytest.mark.parametrize(
    "options", [{}, {"blocks": ustat.blocks.atom(0)}, {"resampling": "circular"}]
)
def test_a_stored_result_gives_the_same_answers(tmp_path, options):
    boot = ustat.bootstrap(WAITS, ["mean", "qn", ustat.quantile("mean", 0.8)], **options)
    boot.save(tmp_path / "boot")
    for copy in (tuplestat.load(tmp_path / "boot"), pickle.loads(pickle.dumps(boot))):
        assert (repr(copy), copy.to_dict()) == (repr(boot), boot.to_dict())
        for asked in ({}, {"simultaneous": True}, {"method": "basic", "alternative": "less"}):
            np.testing.assert_array_equal(
                copy.confidence_interval(0.87, **asked), boot.confidence_interval(0.87, **asked)
            )
        np.testing.assert_array_equal(copy.covariance(), boot.covariance())
        np.testing.assert_array_equal(copy.sup_test(1).pvalues, boot.sup_test(1).pvalues)
        assert copy.plot().lines
        assert copy.plot("series", data=WAITS).lines
    plt.close("all")


def test_automatic_cycles_are_cut_again_from_the_data():
    boot = ustat.bootstrap(WAITS, "mean")
    copy = pickle.loads(pickle.dumps(boot))
    assert copy.blocks.labels is None
    cuts = [b.plot("series", data=WAITS).collections[0].get_segments() for b in (boot, copy)]
    np.testing.assert_array_equal(*cuts)
    with pytest.raises(ValueError, match="leaves out their labels"):
        ustat.bootstrap(WAITS, "mean", blocks=copy.blocks)
    plt.close("all")
