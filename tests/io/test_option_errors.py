"""Errors spell an option as a keyword in Python, and as a flag for the command."""

from argparse import ArgumentParser

import pytest

from tuplestat import mdr
from tuplestat._core._errors import InputError
from tuplestat.cli._study_options import add_study_options, load_study

PLAIN = "a,y\n0,0\n1,1\n"
WIDE = "{a},y\n" + "".join(f"{k}.5,{k % 2}\n" for k in range(40))


@pytest.mark.parametrize(
    ("text", "options", "python", "command"),
    [
        ("a,y\n0,p\n1,q\n", [], "with case=.", "with --case."),
        (PLAIN, ["--case", "z"], "case='z' is not", "--case 'z' is not"),
        (PLAIN + "1,2\n", [], "with missing=.", "with --missing."),
        ("a,y\n0,1\n1,1\n", [], "response= or phenotypes=", "--response or --phenotypes"),
        ("a,b\n0,0\n1,1\n", [], "with response=.", "with --response."),
        (PLAIN + "-9,1\n", [], "pass missing=[].", "pass --missing=NA."),
        (PLAIN + "-9,1\n", [], "pass missing=-9.", "pass --missing=-9."),
        (WIDE, [], "'{a}'. Cut them at quantiles with bins=3,", "with --bins 3,"),
        (WIDE + "x,1\n", ["--bins", "3"], "with exclude=.", "with --exclude."),
        (PLAIN, ["--region", "6"], "region= cannot apply. Use snps=", "--region cannot apply"),
        (PLAIN, ["--region", "6:9-1"], "give a list.", "repeat the flag."),
        (PLAIN, ["--min-maf", "2"], "min_maf must", "--min-maf must"),
        (PLAIN, ["--phenotypes", "p.csv"], "with id_column=.", "with --id-column."),
        ("a;y\n1,234;0\n2,345;1\n", [], "decimal='.' or", "--decimal . or"),
    ],
)
def test_both_spellings(tmp_path, text, options, python, command):
    (tmp_path / "study.csv").write_text(text)
    parser = ArgumentParser()
    add_study_options(parser)
    arguments = parser.parse_args([str(tmp_path / "study.csv"), *options])
    with pytest.raises(InputError) as caught:
        mdr.search(load_study(arguments), order=1)
    assert python in str(caught.value)
    assert "--" not in str(caught.value)
    flags = {x.dest: x.option_strings[-1] for x in parser._actions if x.option_strings}
    assert command in caught.value.for_command(flags)
