"""Hypothesis tests for stationary series, one module a test.

A test sums its kernel once, over a few hundred short runs of rows, the *units*. The memory seen in
those sums decides how the units merge into blocks, and which are left as *gaps* between them. Each
replicate gives every block a *multiplier*, a random sign by default, and is then a product of small
matrices. A *verdict* sets the kernel's mean between blocks against those replicates. The
*allowance* is how many standard errors of that mean are put down to skew. A kernel's *projection*
of order r is what remains of it when all but r of its arguments are averaged out.

_symmetry, _independence, _kendall, _degenerate: the tests. Each supplies its sums over units.
_options: the resampling options that they all take, validated once.
_resampler: from units to blocks, multipliers, a verdict and the result.
_projection: the sums of a kernel's projection, for the last two tests.
_sums: arithmetic on sums over units or blocks, and their memory.
_skew: the allowance.
_gridding: the compiled spreading of values on a grid, for the symmetry test.
_result: `HypothesisResult`.
"""
