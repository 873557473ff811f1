import numpy as np
import pytest

from tuplestat import ustat


@pytest.mark.parametrize("change", [None, "difference", "log_returns"])
@pytest.mark.parametrize("lag", [None, 1, 3])
@pytest.mark.parametrize("width", [1, 2])
def test_interleaved_chains_are_transformed_one_by_one(change, lag, width):
    rng = np.random.default_rng(0)
    x, chains = rng.uniform(1, 2, (60, width)), rng.choice(list("abc"), 60)
    found = ustat.transform(x, change, lag=lag, chains=chains)
    assert (np.diff(found.rows) > 0).all()
    for number, label in enumerate(dict.fromkeys(chains)):
        rows = np.flatnonzero(chains == label)
        values = np.log(x[rows]) if change == "log_returns" else x[rows]
        if change:
            values, rows = np.diff(values, axis=0), rows[1:]
        if lag:
            values, rows = np.c_[values[:-lag, 0], values[lag:, -1]], rows[lag:]
        own = found.chains == number
        assert np.array_equal(found.rows[own], rows)
        assert np.array_equal(np.column_stack([*found.columns.values()])[own], values)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 0, 2], {"change": "log_returns"}, "row 1 .*change='difference'"),
        ([1, 2, 3], {"change": "ratio"}, "change must be one of"),
        ([1, 2, 3], {"lag": 0}, "^lag must be at least 1"),
        ([1, 2, 3], {"lag": 2, "chains": [0, 0, 1]}, "2 apart"),
        (np.eye(3), {"lag": 1}, "^lag needs one or two columns"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(ValueError, match=message):
        ustat.transform(x, **options)
