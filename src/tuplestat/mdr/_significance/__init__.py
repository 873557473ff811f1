"""Hypothesis tests of listed sets. This layer knows no search, and imports `_core` and `_data`.

The *null model* explains the response by the covariates and strata alone: logistic for a binary
response, and linear for a quantitative one. A *design* adds effects of a set's cells to it, and
each test asks whether the *full* design, with an effect for every cell, explains more than:

    joint          no effect of the set
    conditional    the set less one factor; the least significant of these counts
    interaction    all those smaller sets at once

A set is tested on the subjects that have all its calls, and every model is fitted again on them.
Strata are *absorbed*: subjects are sorted by stratum, and columns are centred within each, so no
stratum is ever a column. Small strata of a binary response are *conditioned* on their numbers of
cases, since an intercept for each would up to double the statistic.

    _sample       the subjects that carry information, in the order of their strata
    _null         the null model
    _designs      sets in batches of one shape, with their cells and designs
    _fits         compiled: logistic fits, Williams's factor, and orthonormal bases
    _likelihood   a binary response: likelihood ratios
    _sandwich     a quantitative response, or groups: score tests with empirical variances
    _variances    for those, each cell's variance; `_moments`, compiled, sums powers by cell
    _tails        chi-squared tails as logarithms, and Holm's adjustment
    _sets         `test_sets`, which chooses among these, and its result
"""

from tuplestat.mdr._significance._designs import TESTS
from tuplestat.mdr._significance._null import NullModel
from tuplestat.mdr._significance._sets import SetTests, test_sets
from tuplestat.mdr._significance._tails import holm, log_chi2_tail

__all__ = ["TESTS", "NullModel", "SetTests", "holm", "log_chi2_tail", "test_sets"]
