"""The formats of genotypes. A file whose suffix has no row here is read as a sheet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tuplestat._data._table import Table
from tuplestat.io._files import companion, format_of, spellings, uncompressed_name
from tuplestat.io._genotypes._bed import read_bed
from tuplestat.io._genotypes._ped import read_ped, read_raw
from tuplestat.io._genotypes._variants import VariantFilter
from tuplestat.io._genotypes._vcf import read_bcf, read_vcf

Reader = Callable[[Path, VariantFilter], Table]


@dataclass(frozen=True)
class Format:
    suffix: str
    read: Reader
    companions: tuple[str, ...] = ()


def _ask_to_convert(path: Path, selection: VariantFilter) -> Table:
    raise ValueError(f"{path.name} cannot be read. Convert it with plink2 --make-bed.")


# Where two file sets have the same start, the earlier row is meant.
FORMATS = (
    Format(".bed", read_bed, companions=(".bim", ".fam")),
    Format(".ped", read_ped, companions=(".map",)),
    Format(".raw", read_raw),
    Format(".vcf", read_vcf),
    Format(".bcf", read_bcf),
    Format(".pgen", _ask_to_convert),
    *(Format(x, _ask_to_convert) for x in (".bgen", ".gen", ".lgen", ".tped", ".traw")),
)


def reader_of(path: Path) -> Reader | None:
    return next((row.read for row in FORMATS if row.suffix == format_of(path)), None)


def main_file(path: Path) -> Path:
    """A file set can be named by any of its files, or by their common start."""
    for row in FORMATS:
        if format_of(path) in row.companions:
            return companion(path, row.suffix)
    mains = (Path(f"{path}{row.suffix}") for row in FORMATS if row.companions)
    return path if path.is_file() else next(filter(Path.is_file, mains), path)


def files_of_set(path: Path) -> list[Path]:
    """Every file that a reader may open for ``path``, which can name a whole file set."""
    suffixes = [x for row in FORMATS if row.companions for x in (row.suffix, *row.companions)]
    start = uncompressed_name(path).with_suffix("") if format_of(path) in suffixes else path
    others = (file for suffix in suffixes for file in spellings(start, suffix))
    return [path, *filter(Path.exists, others)]
