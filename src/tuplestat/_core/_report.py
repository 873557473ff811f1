"""A result's summary, rendered as text or as HTML."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

_WIDTH = 100


def _printable(text: str) -> str:
    """Users' text cannot move a terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _escape(text: str) -> str:
    from html import escape

    return escape(text)


@dataclass(frozen=True)
class Report:
    """A title, labelled facts, a table and closing paragraphs. Every string is plain text."""

    title: str
    facts: Sequence[tuple[str, str]] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    text_columns: int = 1  # the leading columns, aligned left; numbers follow, aligned right

    @classmethod
    def of_columns(
        cls,
        title: str,
        facts: Sequence[tuple[str, str]],
        columns: Mapping[str, Sequence[str]],
        notes: Sequence[str],
    ) -> Self:
        return cls(title, facts, list(columns), list(zip(*columns.values(), strict=True)), notes)

    def text(self) -> str:
        width = max((len(label) for label, _ in self.facts), default=0) + 1
        facts = [
            _wrap(value, f"  {_printable(label) + ':':<{width}} ") for label, value in self.facts
        ]
        parts = [[_printable(self.title), *facts], self._table(), [*map(_wrap, self.notes)]]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def html(self) -> str:
        facts = "".join(
            f"<li><b>{_escape(label)}:</b> {_escape(value)}</li>" for label, value in self.facts
        )
        rows = [self._html_row("th", self.header), *(self._html_row("td", r) for r in self.rows)]
        table = f"<table>{''.join(rows)}</table>" if self.rows else ""
        notes = "".join(f"<p>{_escape(note)}</p>" for note in self.notes)
        return f"<div><b>{_escape(self.title)}</b><ul>{facts}</ul>{table}{notes}</div>"

    def _table(self) -> list[str]:
        if not self.rows:
            return []
        lines = [[*map(_printable, row)] for row in [self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return [
            "  ".join(
                cell.ljust(widths[column])
                if column < self.text_columns
                else cell.rjust(widths[column])
                for column, cell in enumerate(line)
            ).rstrip()
            for line in lines
        ]

    def _html_row(self, tag: str, cells: Sequence[str]) -> str:
        sides = ["left" if column < self.text_columns else "right" for column in range(len(cells))]
        tagged = (
            f'<{tag} style="text-align: {side}">{_escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(
        _printable(text),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
