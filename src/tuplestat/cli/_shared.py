"""Options and output that every command shares."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from tuplestat._core._extras import import_extra
from tuplestat._core._report import Report
from tuplestat._core._result import Result, to_plain
from tuplestat.io._files import as_path
from tuplestat.io._genotypes._formats import files_named

_OUTPUTS = ("output", "tsv", "plot", "checkpoint")
STUDY_FILES = ("file", "phenotypes", "snps", "subjects", "exclude_subjects", "sample_file")
_INPUTS = (*STUDY_FILES, "data", "shards", "result")


def keywords(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The options of these names, for the call that takes them."""
    return {name: getattr(arguments, name) for name in names}


def add_run_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--seed",
        dest="rng",
        type=int,
        default=0,
        metavar="N",
        help="seed of the random draws (default 0)",
    )
    group.add_argument("--workers", type=int, default=-1, metavar="N", help="threads (default all)")
    group.add_argument(
        "--quiet", dest="progress", action="store_false", help="show no progress bar"
    )


def add_output_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of the summary")
    add("--output", metavar="FILE", help="save the result, for tuplestat.load")
    add("--tsv", metavar="FILE", help="write the result's table as tab-separated text")
    add("--plot", metavar="FILE", help="draw the result in a .png, .pdf or .svg file")


def check_outputs(arguments: Namespace) -> None:
    """Before any work: every output can be written, and none would destroy an input."""
    options = vars(arguments)
    taken: dict[Path, str] = {}
    for name in _INPUTS:
        given = options.get(name) or []
        for path in map(as_path, [given] if isinstance(given, str) else given):
            taken |= {file.resolve(): "an input" for file in files_named(path)}
    for name in filter(options.get, _OUTPUTS):
        path = Path(options[name]).resolve()
        if path in taken:
            raise ValueError(f"--{name} {options[name]} would overwrite {taken[path]}.")
        taken[path] = f"the file of --{name}"
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"--{name}: {options[name]} is not a file that can be written.")
    if options.get("plot"):
        canvas = import_extra("matplotlib.backend_bases", "plot").FigureCanvasBase
        if Path(arguments.plot).suffix[1:].lower() not in canvas.get_supported_filetypes():
            raise ValueError(f"--plot: end {arguments.plot} in .png, .pdf or .svg.")


def write_result(
    result: Result,
    arguments: Namespace,
    *,
    sections: Sequence[Report] = (),
    more: Mapping[str, Any] | None = None,
    draw: Callable[[], Any] | None = None,
) -> None:
    """Further answers are printed as ``sections``, or added to the JSON from ``more``."""
    try:
        if arguments.output:
            result.save(arguments.output)
        if arguments.tsv:
            result.to_tsv(arguments.tsv)
        if arguments.plot:
            _write_plot(draw or getattr(result, "plot", None), arguments.plot)
    finally:  # a file that cannot be written must not cost the answer
        if arguments.json:
            print(json.dumps(result.to_dict() | to_plain(more or {}), indent=2))
        else:
            print(result, *(section.text() for section in sections), sep="\n\n")


def _write_plot(draw: Callable[[], Any] | None, path: str) -> None:
    from tuplestat._core._storage import write_atomically

    if draw is None:
        raise ValueError("--plot: this result has no figure.")
    import_extra("matplotlib", "plot").use("agg")
    image = BytesIO()
    draw().figure.savefig(image, format=Path(path).suffix[1:], dpi=200, bbox_inches="tight")
    write_atomically(path, lambda file: file.write(image.getvalue()))
