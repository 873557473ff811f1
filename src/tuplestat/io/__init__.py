"""Studies and series from PLINK, VCF, text, Excel and Parquet, and studies from arrays."""

from tuplestat._data._study import Study
from tuplestat.io._make_study import make_study
from tuplestat.io._read_series import read_series
from tuplestat.io._read_study import read_study

__all__ = ["Study", "make_study", "read_series", "read_study"]
