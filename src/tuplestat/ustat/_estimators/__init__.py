"""Statistics that are bound to a series.

An *estimator* gives one statistic's value, each row's *influence* on it, and both again under
weights on blocks. For a U-statistic that takes *block sums*: for each block, the kernel's weighted
sum over the tuples that start in it and go on through other, distinct blocks. A kernel about which
nothing is known is evaluated a *tile*, a rectangle of tuples, at a time. One that is a sum of known
*terms* needs only a *sweep*, a pass over the sorted rows, with several replicates side by side in
its *lanes*.

_estimator: the interface. _ratio turns block sums into replicates.
_replicates: runs an estimator under each set of weights.
_all_tuples, _sampled: any kernel, on every tuple or on random ones, evaluated by _tiles.
_terms: kernels of degree 2 as sums of terms, on the compiled _sweeps.
_moments, _order_based, _spearman: the named statistics.
_dependence: Hoeffding's D and the distance covariance, on the compiled _dependence_sweeps.
_smooth: functions of several statistics.
"""
