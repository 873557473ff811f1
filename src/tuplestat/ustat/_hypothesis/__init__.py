"""Hypothesis tests for stationary series, one module a test.

A kernel that is not degenerate is tested through its interval. A degenerate one is summed once,
over a few hundred short runs of rows, the *units*, and the memory seen in those sums decides how
they merge into blocks. The paper's replicates give every block a *multiplier*, a random sign by
default, and are products of small matrices. A *verdict* holds the kernel's mean between blocks, its
replicates and the p-value. A kernel's *projection* of order r is what remains of it when all but r
of its arguments are averaged out.

_symmetry, _independence, _kendall, _degenerate: the tests.
_options: the resampling options that they all take, validated once.
_resampler: from units to blocks, multipliers, a verdict and the result.
_first_order: the verdict on a kernel that is not degenerate.
_saddlepoint: the p-value of a degenerate one, and its allowance for memory.
_projection: the sums of a degenerate kernel's projection.
_sums: arithmetic on sums over units or blocks, and their memory.
_gridding: the compiled spreading of values on a grid, for the symmetry test.
_result: `HypothesisResult`.
"""
