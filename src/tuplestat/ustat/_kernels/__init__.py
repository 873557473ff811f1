"""The statistics that users name or build.

A *kernel* is a function of a tuple of rows, and its *degree* is the size of the tuple. A `Kernel`
describes one statistic, usually such a function's mean, and holds no data. To *bind* it to a series
is to choose the estimator that computes it. A *family* is a list of kernels, such as a
distribution function on a grid. A kernel's *null* is its value when there is no effect.

_kernel: the interface.
_catalog: `kernel`, `smooth`, `cdf` and `quantile`, and the reading of the ``kernel`` argument.
_builtin: the kernels that have names.
_user: users' functions, choices of columns, and smooth functions of kernels.
_distribution: distribution functions and quantiles of a kernel, whose values _values orders.
_kendall_null: the standard error of Kendall's tau at its null.
_rare: a floor under the standard error, for rare events that hardly ever coincide.
"""
