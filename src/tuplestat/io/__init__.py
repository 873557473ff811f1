"""Readers of studies and series: PLINK, VCF, delimited text, Excel and Parquet."""

from tuplestat._data._study import Study
from tuplestat.io._read_series import read_series
from tuplestat.io._read_study import read_study

__all__ = ["Study", "read_series", "read_study"]
