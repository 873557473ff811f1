"""Parses the command line, runs a command and turns its errors into messages."""

import argparse
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from types import ModuleType
from typing import Any

from tuplestat._core._errors import for_command
from tuplestat._version import __version__
from tuplestat.cli import _discover, _hypothesis, _mdr, _replicate, _shifts, _two_samples, _ustat
from tuplestat.cli._shared import check_outputs

# Each has add_commands(commands), which adds parsers whose default `run` takes the arguments.
COMMAND_MODULES: tuple[ModuleType, ...] = (
    _discover,
    _mdr,
    _replicate,
    _ustat,
    _hypothesis,
    _shifts,
    _two_samples,
)


class _Store(argparse.Action):
    """A repeated flag adds to its list, or is an error. argparse would keep only the last value."""

    seen = False

    def __call__(
        self, parser: Any, namespace: Any, values: Any, option_string: str | None = None
    ) -> None:
        if self.seen and self.nargs not in ("+", "*"):
            raise argparse.ArgumentError(self, "given twice, but it can have only one value")
        setattr(
            namespace, self.dest, getattr(namespace, self.dest) + values if self.seen else values
        )
        self.seen = True


class _Parser(argparse.ArgumentParser):
    """The commands' parsers and their groups inherit its default action."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, _Store)


def _note_flags(parser: argparse.ArgumentParser) -> None:
    """A flag's ``dest`` is the keyword that it feeds, so errors can name the one for the other."""
    actions = parser._actions
    parser.set_defaults(flags={a.dest: a.option_strings[-1] for a in actions if a.option_strings})
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _note_flags(command)


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="tuplestat", description="MDR searches, and U-statistics of dependent data."
    )
    parser.add_argument("--version", action="version", version=f"tuplestat {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMAND_MODULES:
        module.add_commands(commands)
    _note_flags(parser)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):
        # Windows redirects output in a code page, which may lack a letter of some name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        check_outputs(arguments)
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError as error:
        print(f"tuplestat: error: out of memory. {error}", file=sys.stderr)
        return 1
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}." if error.filename else error
        print(f"tuplestat: error: {reason}", file=sys.stderr)
        return 1
    except (ValueError, TypeError, ImportError) as error:
        print(f"tuplestat: error: {for_command(error, arguments.flags)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tuplestat: interrupted", file=sys.stderr)
        return 130
    return 0
