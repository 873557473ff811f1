"""Whether two stationary series differ: in one statistic, or in any way.

Two *samples*, x and y, are *independent* series of any lengths, or are *paired* row by row.
Independent ones have their own blocks and weights, and paired ones share theirs. The *pooled* rows
are x's and then y's. An estimator here is bound to the pooled rows, so the replicates and intervals
of one series serve it unchanged; only the labels of the blocks say whether the samples are paired.
A kernel *across* the samples takes one row of each.

_samples: reads and checks the two series.
_estimators: means and quantiles across the samples, and differences of statistics.
_differences: the compiled scan over differences across two sorted samples.
_compare, _result: `compare` and `CompareResult`.
_discrepancy: `two_sample_test`, by the energy distance or a maximum mean discrepancy.
"""
