"""The variance of each cell of a quantitative response, for a test that holds in small cells.

Take a cell of n subjects whose residuals have mean d, and squares W about it. The plain sandwich
uses the variance W / n + d^2, so the cell adds at most n to the statistic: too little for a normal
response, and too much for a skewed one, whose low values come with small W. Here the cell adds

    z^2 = (n - 1/2) log(1 + n d^2 / W'),

which is Student's t as a normal deviate. W' is W plus twice the *expected* variance, that of the
cell's margins, so that a few subjects who agree by chance prove little. On the short side of a
skewed response W first rises towards its expected value, by the skewness term of t's Edgeworth
expansion. Arrays are by set and cell.
"""

import numpy as np

from tuplestat.mdr._significance._sample import Floats, Integers

# Both are calibrated, not derived. Less of either gains a little power, and loses the size where
# rare cells vary more than their margins.
_PRIOR = 2  # in squares of the expected size
_MAX_SLOPE = 1.0  # the skewness of a long tail overstates what a small cell shows of it


def expected_variances(sizes: Floats, within: Floats, levels: Integers, total: Floats) -> Floats:
    """The pooled variance, times the excess of each of the cell's margins over it.

    ``total`` is each set's mean square, which stands in where the cells have no spread.
    """
    df = np.maximum(sizes - 1, 0)
    pooled = (within.sum(axis=1, keepdims=True) + total) / (df.sum(axis=1, keepdims=True) + 1)
    expected = np.broadcast_to(pooled, sizes.shape)
    for level in levels.T:
        margins = np.eye(level.max() + 1)[level]
        ratios = (within @ margins / pooled + _PRIOR) / (df @ margins + _PRIOR)
        expected = expected * np.maximum(ratios, 1)[:, level]
    return expected


def cell_variances(
    sizes: Floats, means: Floats, within: Floats, expected: Floats, skewness: Floats
) -> Floats:
    """The variances v that make n d^2 / v equal to z^2."""
    sizes = np.maximum(sizes, 1)
    slope = np.clip(2 / 3 * skewness, -_MAX_SLOPE, _MAX_SLOPE) * np.sqrt(expected)
    raised = np.minimum(within - (sizes - 1) * slope * means, (sizes - 1) * expected)
    squares = np.maximum(within, raised) + _PRIOR * expected
    ratio = np.maximum(sizes * np.square(means) / squares, 1e-100)
    return squares * ratio / np.log1p(ratio) / (sizes - 0.5)
