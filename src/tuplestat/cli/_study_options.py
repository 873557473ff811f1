"""The options of every command that reads a study."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from tuplestat._data._quality import MAX_MISSING
from tuplestat.cli._shared import keywords
from tuplestat.io import Study, read_study
from tuplestat.io._genotypes._variants import HARD_CALL_THRESHOLD

_KEYWORDS = (
    *("response", "case", "phenotypes", "id_column", "among", "exclude", "missing", "bins"),
    *("strata", "groups", "min_maf", "max_missing", "region", "snps", "subjects"),
    *("exclude_subjects", "sheet", "decimal", "header", "sep", "autosomes"),
    *("keep_sex_chromosomes", "keep_uneven_calls", "quantitative"),
    *("exclude_region", "min_hwe", "min_info", "max_subject_missing", "keep_filtered"),
    *("hard_call_threshold", "literal_calls", "sample_file"),
)


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _header(text: str) -> bool | int:
    if text.isdecimal():
        return int(text)
    if text.lower() not in ("yes", "true", "no", "false"):
        raise ArgumentTypeError(f"expected the number of a line, yes or no, not {text!r}")
    return text.lower() in ("yes", "true")


def add_table_options(parser: ArgumentParser) -> None:
    """What any table may need, whether it holds a study or a series."""
    group = parser.add_argument_group("tables")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of an Excel workbook")
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, where it is in doubt",
    )
    group.add_argument(
        "--header",
        type=_header,
        metavar="LINE",
        help="the number of the header's line, from 1; or yes or no",
    )
    group.add_argument("--sep", metavar="MARK", help="the character between cells, or tab or space")


def add_study_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="+",
        metavar="FILE",
        help="PLINK .bed/.pgen/.ped/.raw, VCF/BCF or BGEN, in one file or several; "
        "or delimited text, Excel or Parquet",
    )
    add = parser.add_argument_group("study").add_argument
    add("--response", metavar="NAME", help="the column of cases and controls, or of a trait")
    add(
        "--quantitative",
        action="store_true",
        default=None,
        help="the response is a count or a measurement, though it has few values",
    )
    add("--case", metavar="LABEL", help="the label of the cases, where it is not plain")
    add(
        "--phenotypes",
        action="append",
        metavar="FILE",
        help="a table to join by subject ID; may be repeated",
    )
    add("--id-column", metavar="NAME", help="the column of subject IDs")
    for flag, metavar, text in (
        ("--among", "A,B", "search only these columns"),
        ("--exclude", "A,B", "leave out these columns"),
        ("--exposures", "A,B", "also search these columns of the phenotypes, or SEX"),
        ("--strata", "A,B", "compare cases and controls within these strata, crossed"),
        ("--missing", "CODE", "further codes of a missing call, as in --missing=-9"),
    ):
        add(flag, type=split_names, action="extend", metavar=metavar, help=text)
    add("--bins", type=int, metavar="N", help="cut continuous columns into N bins at quantiles")
    add("--groups", metavar="NAME", help="the column of families or other related subjects")
    add = parser.add_argument_group("filters").add_argument
    add("--min-maf", type=float, default=0.0, metavar="F", help="least minor allele frequency")
    add(
        "--max-missing",
        type=float,
        default=MAX_MISSING,
        metavar="F",
        help=f"largest share of missing calls in a factor (default {MAX_MISSING})",
    )
    for flag, metavar, default, text in (
        ("--max-subject-missing", "F", 1.0, "largest share of missing calls in a subject"),
        ("--min-hwe", "P", 0.0, "least p-value of Hardy-Weinberg equilibrium in controls"),
        ("--min-info", "R2", 0.0, "least imputation quality"),
    ):
        add(flag, type=float, default=default, metavar=metavar, help=text)
    for flag, text in (
        ("--region", "read only variants here; also 6 or 1-22; may be repeated"),
        ("--exclude-region", "leave out the variants here"),
    ):
        add(flag, action="append", metavar="CHR:FROM-TO", help=text)
    add("--snps", metavar="FILE", help="read only the variants listed in this file")
    add("--subjects", metavar="FILE", help="keep only the subjects listed in this file")
    add("--exclude-subjects", metavar="FILE", help="drop the subjects listed in this file")
    add("--autosomes", type=int, metavar="N", help="the species' number of autosomes (default 22)")
    for flag, text in (
        ("--keep-sex-chromosomes", "search X and Y though sex is not accounted for"),
        ("--keep-uneven-calls", "search factors whose call rate differs by class"),
        ("--keep-filtered", "keep the sites that fail FILTER"),
    ):
        add(flag, action="store_true", help=text)
    add = parser.add_argument_group("imputed genotypes").add_argument
    add(
        "--hard-call-threshold",
        type=float,
        default=HARD_CALL_THRESHOLD,
        metavar="D",
        help=f"a dosage farther from a whole number is missing (default {HARD_CALL_THRESHOLD})",
    )
    add(
        "--literal-calls",
        action="store_true",
        help="take calls as written: not from dosages, and haploid calls as levels of their own",
    )
    add("--sample-file", metavar="FILE", help="the .sample file of BGEN files")
    add_table_options(parser)


def load_study(arguments: Namespace, include: Sequence[str] = ()) -> Study:
    exposures = [*(arguments.exposures or ()), *include]
    return read_study(arguments.file, exposures=exposures, **keywords(arguments, *_KEYWORDS))
