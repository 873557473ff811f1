"""U-statistics of dependent data, with intervals and tests from a weighted block bootstrap."""

from tuplestat.ustat import blocks, weights
from tuplestat.ustat._api import bootstrap, statistic
from tuplestat.ustat._autocorrelation import autocorrelation
from tuplestat.ustat._data._transform import Transformed, transform
from tuplestat.ustat._hypothesis._degenerate import degenerate_test
from tuplestat.ustat._hypothesis._independence import independence_test
from tuplestat.ustat._hypothesis._kendall import kendall_test
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._symmetry import symmetry_test
from tuplestat.ustat._kernels._catalog import cdf, kernel, quantile, smooth
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._matrix import KendallMatrix, kendall_matrix
from tuplestat.ustat._result import BootstrapResult, SupTest
from tuplestat.ustat._shifts._change import change_test
from tuplestat.ustat._shifts._change_result import ChangeResult
from tuplestat.ustat._shifts._trend import trend_test
from tuplestat.ustat._shifts._trend_result import TrendResult
from tuplestat.ustat._two_samples._compare import compare
from tuplestat.ustat._two_samples._discrepancy import two_sample_test
from tuplestat.ustat._two_samples._result import CompareResult

__all__ = [
    "BootstrapResult",
    "ChangeResult",
    "CompareResult",
    "HypothesisResult",
    "KendallMatrix",
    "Kernel",
    "SupTest",
    "Transformed",
    "TrendResult",
    "autocorrelation",
    "blocks",
    "bootstrap",
    "cdf",
    "change_test",
    "compare",
    "degenerate_test",
    "independence_test",
    "kendall_matrix",
    "kendall_test",
    "kernel",
    "quantile",
    "smooth",
    "statistic",
    "symmetry_test",
    "transform",
    "trend_test",
    "two_sample_test",
    "weights",
]
