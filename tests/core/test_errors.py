import ast
import pickle
from pathlib import Path
from string import Formatter

import pytest

import tuplestat
from tuplestat._core._errors import InputError, Option, Remedy

FLAGS = {"n_resamples": "--resamples", "missing": "--missing", "pooled": "--unpooled"}


@pytest.mark.parametrize(
    ("part", "python", "command"),
    [
        (Option("n_resamples"), "n_resamples=", "--resamples"),
        (Option("n_resamples", 99), "n_resamples=99", "--resamples 99"),
        (Option("missing", -9), "missing=-9", "--missing=-9"),
        (Option("missing", "NC"), "missing='NC'", "--missing NC"),
        (Option("pooled", False), "pooled=False", "--unpooled"),
        (Option("executor"), "executor=", "executor="),
        (Remedy("call rule()", "pass --rule"), "call rule()", "pass --rule"),
        (InputError("<{x}>", x=Option("missing")), "<missing=>", "<--missing>"),
        ("n_resamples={0}", "n_resamples={0}", "n_resamples={0}"),
    ],
)
def test_a_part_is_spelt_for_whoever_called(part, python, command):
    error = pickle.loads(pickle.dumps(InputError("Try {part}.", part=part)))
    assert str(error) == f"Try {python}."
    assert error.for_command(FLAGS) == f"Try {command}."


def test_every_template_is_a_literal_that_its_parts_fill():
    """Braces in a user's text would break a template that was made from it."""
    calls = [
        (path.name, node)
        for path in Path(tuplestat.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", None) in ("InputError", "InputWarning")
    ]
    assert calls
    for name, call in calls:
        assert isinstance(call.args[0], ast.Constant), (name, call.lineno)
        wanted = {field for _, field, _, _ in Formatter().parse(call.args[0].value) if field}
        assert wanted == {keyword.arg for keyword in call.keywords}, (name, call.lineno)
