"""Errors and warnings that name options, in the spelling of whoever called.

A message is a literal template with its parts beside it, so users' text is never searched or
formatted again:

    raise InputError("Too few cases in {name!r} for {folds}.", name=name, folds=Option("folds", 10))

Python's callers read ``folds=10``, and the command's read ``--folds 10``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# By keyword, the flags of the command that is running.
Flags = Mapping[str, str]


@dataclass(frozen=True)
class Option:
    """A keyword, with or without a value. ``{option:name}`` leaves out the equals sign."""

    name: str
    value: Any = ...

    def __format__(self, style: str) -> str:
        if style == "name":
            return self.name
        return f"{self.name}={'' if self.value is ... else repr(self.value)}"

    def for_command(self, flags: Flags) -> Any:
        if self.name not in flags:
            return self
        flag, value = flags[self.name], self.value
        if value is ... or isinstance(value, bool):
            return _Spelt(flag)
        return _Spelt(f"{flag}{'=' if str(value).startswith('-') else ' '}{value}")


@dataclass(frozen=True)
class Remedy:
    """Advice that takes other words on the command line."""

    python: str
    command: str

    def __format__(self, style: str) -> str:
        return self.python

    def for_command(self, flags: Flags) -> Any:
        return self.command


class _Spelt(str):
    def __format__(self, style: str) -> str:
        return str(self)


class _Templated(Exception):
    def __init__(self, template: str, /, **parts: Any) -> None:
        super().__init__(template.format_map(parts))
        self.template, self.parts = template, parts

    def for_command(self, flags: Flags) -> str:
        """The message, for the user of a command that has these flags."""
        spelt = (Option, Remedy, _Templated)
        return self.template.format_map(
            {k: x.for_command(flags) if isinstance(x, spelt) else x for k, x in self.parts.items()}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling would take the finished message for a template.
        return _rebuilt, (type(self), self.template, self.parts)


def _rebuilt(kind: type[_Templated], template: str, parts: dict[str, Any]) -> _Templated:
    return kind(template, **parts)


class InputError(_Templated, ValueError):
    """Bad input. A part may be an `Option`, a `Remedy`, another such error, or any value."""


class InputWarning(_Templated, UserWarning):
    """As `InputError`, where the work can go on."""


def for_command(error: object, flags: Flags) -> str:
    return error.for_command(flags) if isinstance(error, _Templated) else str(error)
