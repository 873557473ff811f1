"""The formats of genotypes. A file whose suffix has no row here is read as a sheet."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tuplestat._core._text import listing, some
from tuplestat._data._catalogue._names import Names
from tuplestat._data._table import Table
from tuplestat.io._files import (
    PathLike,
    as_path,
    companion,
    format_of,
    spellings,
    uncompressed_name,
)
from tuplestat.io._genotypes._bed import read_bed
from tuplestat.io._genotypes._bgen import read_bgen
from tuplestat.io._genotypes._combine import combine_tables
from tuplestat.io._genotypes._isolated import isolated
from tuplestat.io._genotypes._ped import read_ped, read_raw
from tuplestat.io._genotypes._pgen import read_pgen
from tuplestat.io._genotypes._variants import VariantFilter, distinct_names
from tuplestat.io._genotypes._vcf import read_bcf, read_vcf

Reader = Callable[[Path, VariantFilter], Table]
Paths = PathLike | Iterable[PathLike]

# Logs and indexes, which a pattern matches along with the files that are meant.
_BYSTANDERS = (".log", ".nosex", ".hh", ".tbi", ".csi", ".bgi", ".pgi", ".md5")


@dataclass(frozen=True)
class Format:
    suffix: str
    read: Reader
    companions: tuple[str, ...] = ()
    # Whether the reader calls a C library, which may crash on a damaged file.
    is_isolated: bool = False


def _ask_to_convert(path: Path, selection: VariantFilter) -> Table:
    raise ValueError(f"{path.name} cannot be read. Convert it with plink2 --make-pgen.")


# Where two file sets have the same start, the earlier row is meant.
FORMATS = (
    Format(".bed", read_bed, (".bim", ".fam")),
    Format(".ped", read_ped, (".map",)),
    Format(".pgen", read_pgen, (".pvar", ".psam", ".bim", ".fam"), is_isolated=True),
    Format(".bgen", read_bgen, (".sample",), is_isolated=True),
    Format(".raw", read_raw),
    Format(".vcf", read_vcf),
    Format(".bcf", read_bcf, is_isolated=True),
    *(Format(x, _ask_to_convert) for x in (".gen", ".lgen", ".tped", ".traw")),
)


def holds_genotypes(path: Path) -> bool:
    return any(row.suffix == format_of(path) for row in FORMATS)


def read_genotypes(paths: list[Path], selection: VariantFilter) -> Table:
    """The table has no factor if no variant is wanted."""
    tables, names = {}, [path.name for path in paths]
    for path, name in zip(paths, names if len({*names}) == len(names) else paths, strict=True):
        row = next(row for row in FORMATS if row.suffix == format_of(path))
        tables[str(name)] = (
            isolated(row.read, path, selection) if row.is_isolated else row.read(path, selection)
        )
    table = combine_tables(tables, selection.autosomes)
    if table.variants is not None:
        table = replace(table, names=distinct_names(Names.of(table.names), table.variants))
    return table if table.chromosomes else replace(table, variants=None)


def _main_file(path: Path) -> Path:
    """A file set can be named by any of its files, or by their common start."""
    if suffixes := [row.suffix for row in FORMATS if format_of(path) in row.companions]:
        return companion(path, *suffixes)
    mains = (Path(f"{path}{row.suffix}") for row in FORMATS if row.companions)
    return path if path.is_file() else next(filter(Path.is_file, mains), path)


def _matches(path: Path) -> list[Path]:
    """A name that exists is no pattern, whatever it holds."""
    text = str(path)
    if path.exists() or glob.escape(text) == text or files_of_set(path)[1:]:
        return [path]
    folder = next(filter(Path.is_dir, path.parents), Path())
    return [folder / x for x in glob.glob(str(path.relative_to(folder)), root_dir=folder)]


def _natural(path: Path) -> list[str | int]:
    parts = re.split("([0-9]{1,18})", os.path.abspath(path))
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]


def study_files(given: Paths) -> list[Path]:
    """The main files that a path, a pattern or a list of them names: chr2 before chr10."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    is_list = is_list and not hasattr(given, "columns")
    paths = []
    for path in map(as_path, given if is_list else [given]):  # type: ignore[arg-type]
        if not (found := _matches(path)):
            raise FileNotFoundError(f"No file matches {str(path)!r}.")
        paths += found
    if not paths:
        raise ValueError("The list of the study's files is empty.")
    if len(paths) > 1:
        # One .sample may serve many files, under a name of its own.
        paths = [x for x in paths if format_of(x) not in (*_BYSTANDERS, ".sample")] or paths
    mains = sorted({x.resolve(): x for x in map(_main_file, paths)}.values(), key=_natural)
    if len(mains) > 1 and (sheets := [x.name for x in mains if not holds_genotypes(x)]):
        raise ValueError(
            f"Only PLINK, VCF and BGEN files can be combined, not {listing(sheets, 3)}. "
            "A table of the subjects' other data is given as the phenotypes."
        )
    return mains


def source_name(paths: list[Path]) -> str:
    return some([path.name for path in paths], ", ", 1)


def files_of_set(path: Path) -> list[Path]:
    """Every file that a reader may open for ``path``, which can name a whole file set."""
    suffixes = [x for row in FORMATS if row.companions for x in (row.suffix, *row.companions)]
    start = uncompressed_name(path).with_suffix("") if format_of(path) in suffixes else path
    others = (file for suffix in suffixes for file in spellings(start, suffix))
    return [path, *filter(Path.exists, others)]


def files_named(path: Path) -> list[Path]:
    """As `files_of_set`, where ``path`` may be a pattern."""
    return [file for match in _matches(path) for file in files_of_set(match)]
