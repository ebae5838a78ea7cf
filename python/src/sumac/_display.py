"""The first rows of a result as a table, in text and in HTML."""

import decimal
import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ._errors import printable
from ._types import NUMBER

SHOWN_ROWS = 20
_CELL_LENGTH = 80


@dataclass(frozen=True)
class Preview:
    names: Sequence[str]
    sql_types: Sequence[str]
    rows: Sequence[Sequence[object]]
    footer: str

    def text(self) -> str:
        lines = [[_cell(value) for value in row] for row in (self.names, self.sql_types, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

        def padded(cell: str, width: int, sql_type: str) -> str:
            space = " " * (width - _width(cell))
            return space + cell if sql_type == NUMBER else cell + space

        lines.insert(2, ["-" * width for width in widths])
        return "\n".join(
            [*("  ".join(map(padded, line, widths, self.sql_types)).rstrip() for line in lines), self.footer]
        )

    def html(self) -> str:
        sides = ["right" if sql_type == NUMBER else "left" for sql_type in self.sql_types]

        def line(values: Sequence[object], tag: str) -> str:
            texts = ("<i>NULL</i>" if value is None else html.escape(_cell(value)) for value in values)
            cells = (
                f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in zip(sides, texts, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        head = line(self.names, "th") + line(self.sql_types, "td")
        body = "".join(line(row, "td") for row in self.rows)
        # The classes keep a notebook from setting the text between two dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{head}</thead><tbody>{body}</tbody></table>'
            f"<p>{self.footer}</p></div>"
        )


def _cell(value: object) -> str:
    text = "NULL" if value is None else format(value, "f") if isinstance(value, decimal.Decimal) else str(value)
    return printable(text if len(text) <= _CELL_LENGTH else text[: _CELL_LENGTH - 1] + "…")


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
